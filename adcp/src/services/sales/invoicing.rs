//! How a buy is invoiced, and who may be invoiced for it.

use crate::domain::buy::Billing;
use crate::server::Call;
use crate::services::accounts::Registered;
use crate::types::{BusinessEntity, CreateMediaBuyRequest, ErrorCode, Tool};
use crate::{Error, Result};

/// What a request says for its buy's invoices, without bank details.
pub(crate) fn billing(request: &CreateMediaBuyRequest) -> Billing {
    let mut billing = Billing {
        brand: Some(request.brand.clone()),
        po_number: request.po_number.clone(),
        agency_estimate_number: request.agency_estimate_number.clone(),
        advertiser_industry: request.advertiser_industry.clone(),
        invoice_recipient: None,
    };
    request.invoice_recipient.iter().for_each(|recipient| billing.invoice(recipient));
    billing
}

/// The spec has the seller authorize a buy's recipient. The SDK can do that only for the account's
/// own billing entity, so any other is for a handler that declares the field.
pub(super) async fn check<T: Tool>(
    call: Call<'_>,
    recipient: Option<&BusinessEntity>,
) -> Result<()> {
    let field = pointer!(CreateMediaBuyRequest.invoice_recipient);
    let Some(recipient) = recipient.filter(|_| !call.fields::<T>().declares(field)) else {
        return Ok(());
    };
    let account = Box::pin(Registered::of(call)).await?;
    let entity = account.as_ref().and_then(|account| account.settings.billing_entity.as_deref());
    if entity.is_some_and(|own| is_same(recipient, own)) {
        return Ok(());
    }
    let message = "this seller invoices only the account's own billing entity";
    Err(Error::new(ErrorCode::UnsupportedFeature, message)
        .at(field)
        .suggestion("Leave the field out, or register that entity with sync_accounts."))
}

/// Whether all that a `recipient` states is as the account's `own` entity has it.
fn is_same(recipient: &BusinessEntity, own: &BusinessEntity) -> bool {
    macro_rules! agree {
        ($($field:ident),+) => { $((recipient.$field.is_none() || recipient.$field == own.$field))&&+ };
    }
    recipient.legal_name == own.legal_name
        && agree!(vat_id, tax_id, registration_number, address, contacts, bank)
}
