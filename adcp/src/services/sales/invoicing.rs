//! Who may be invoiced for a buy.

use crate::server::Call;
use crate::services::accounts::Registered;
use crate::types::{BusinessEntity, ErrorCode, Tool};
use crate::{Error, Result};

/// The spec has the seller authorize a buy's recipient. The SDK can do that only for the account's
/// own billing entity, so any other is for a handler that declares the field.
pub(super) async fn check<T: Tool>(call: Call<'_>, recipient: Option<&BusinessEntity>) -> Result<()> {
    let field = pointer!(CreateMediaBuyRequest.invoice_recipient);
    let Some(recipient) = recipient.filter(|_| !call.fields::<T>().declares(field)) else { return Ok(()) };
    let account = Box::pin(Registered::of(call)).await?;
    let entity = account.as_ref().and_then(|account| account.billing_entity());
    if entity.is_some_and(|own| own.legal_name == recipient.legal_name) {
        return Ok(());
    }
    let message = "this seller invoices only the account's own billing entity";
    Err(Error::new(ErrorCode::UnsupportedFeature, message)
        .at(field)
        .suggestion("Leave the field out, or register that entity with sync_accounts."))
}
