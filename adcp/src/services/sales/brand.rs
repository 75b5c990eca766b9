//! Whose advertising a buy may be.

use crate::platform::AccountKey;
use crate::server::Call;
use crate::types::{BrandRef, ErrorCode};
use crate::{Error, Result};

/// The setting under which an account may buy for any brand.
#[derive(Clone, Copy)]
pub(crate) struct AnyBrand;

/// Whether the account is named for another brand. One that covers a whole house may buy for each brand of it.
pub(crate) fn is_foreign(call: Call<'_>, brand: &BrandRef) -> bool {
    let Some(AccountKey::Natural(own)) = &call.scope().key else { return false };
    let is_sibling = own.brand_id.as_deref().zip(brand.brand_id.as_deref());
    !own.brand.eq_ignore_ascii_case(&brand.domain) || is_sibling.is_some_and(|(own, it)| own != it)
}

/// The upstream books a buy under the account's advertiser, so a buy for another brand would run as the wrong one.
pub(super) fn check(call: Call<'_>, brand: &BrandRef) -> Result<()> {
    if !is_foreign(call, brand) || call.setting::<AnyBrand>().is_some() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::ValidationError, "the account is for another brand than the buy")
        .at(pointer!(CreateMediaBuyRequest.brand))
        .suggestion("Name the account of the brand that is advertised."))
}
