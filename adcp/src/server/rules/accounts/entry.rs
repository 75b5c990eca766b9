//! Whether the agent accepts what one entry of `sync_accounts` asks for.

use serde_json::{Value, json};

use super::{Granted, Registered};
use crate::server::Call;
use crate::types::{ErrorCode, PaymentTerms};
use crate::{Error, Result};

/// The [`Caller`](crate::platform::Caller) attribute that lists the billing parties it may choose.
const PERMITTED_BILLING: &str = "billing";

fn capability<'a>(call: Call<'a>, pointer: &str) -> &'a Value {
    call.engine.registry.capability(pointer).unwrap_or(&Value::Null)
}

fn lists(list: &Value, wanted: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(wanted))
}

fn unsupported(at: String, message: &str) -> Error {
    Error::new(ErrorCode::UnsupportedFeature, message).at(at)
}

/// The checks that need no account. They come first, so that nothing is provisioned in vain.
pub(super) fn check(call: Call<'_>, entry: &Value, at: &str) -> Result<()> {
    if entry["reporting_delivery_configs"].as_array().is_some_and(|configs| !configs.is_empty())
        && !call.engine.registry.handles(call.tool)
    {
        let at = format!("{at}/reporting_delivery_configs");
        return Err(unsupported(at, "this agent has no managed reporting delivery"));
    }
    if entry.get("account").is_some() {
        return Ok(());
    }
    if capability(call, "/account/require_operator_auth") == true {
        let message = "this agent assigns account ids; find them with list_accounts";
        return Err(Error::new(ErrorCode::UnsupportedProvisioning, message).at(at));
    }
    billing(call, &entry["billing"]).map_err(|error| error.at(format!("{at}/billing")))?;

    let (mode, message) = match entry.get("currency") {
        Some(_) => ("fixed", "an account of this agent has no fixed currency; leave it out"),
        None => ("per_media_buy", "an account of this agent needs a fixed currency"),
    };
    if !lists(capability(call, "/account/supported_account_currency_modes"), &mode.into()) {
        return Err(Error::invalid(format!("{at}/currency"), message));
    }

    let (zones, zone) = (capability(call, "/account/timezone"), &entry["timezone"]);
    let message = match zones["account_selection"].as_str() {
        Some("buyer_selected") if lists(&zones["supported_timezones"], zone) => return Ok(()),
        Some("buyer_selected") => "choose one of the capabilities' `supported_timezones`",
        _ if zone.is_null() || *zone == zones["fixed_timezone"] => return Ok(()),
        _ => "this agent sets an account's time zone; leave it out",
    };
    Err(Error::invalid(format!("{at}/timezone"), message))
}

/// The agent's own gate, and then that of the caller's commercial relationship.
fn billing(call: Call<'_>, party: &Value) -> Result<()> {
    let supported = capability(call, "/account/supported_billing");
    if !lists(supported, party) {
        return Err(Error::new(
            ErrorCode::BillingNotSupported,
            "this agent does not invoice that party",
        )
        .details(json!({ "scope": "capability", "supported_billing": supported })));
    }
    let permitted = call.scope().caller.attribute(PERMITTED_BILLING);
    let Some(permitted) = permitted.filter(|permitted| !lists(permitted, party)) else {
        return Ok(());
    };
    // The spec allows one suggestion, and nothing else about the relationship.
    let mut details = json!({ "rejected_billing": party });
    if let Some(other) =
        permitted.as_array().into_iter().flatten().find(|one| lists(supported, one))
    {
        details["suggested_billing"] = other.clone();
    }
    let message = "this caller may not have that party invoiced";
    Err(Error::new(ErrorCode::BillingNotPermittedForAgent, message).details(details))
}

/// Accepts the entry's payment terms as they are, or refuses them.
pub(super) fn payment_terms(call: Call<'_>, entry: &Value, live: bool, at: &str) -> Result<()> {
    const USUAL: &[PaymentTerms] =
        &[PaymentTerms::Prepay, PaymentTerms::Net15, PaymentTerms::Net30];
    let stated = call.engine.registry.setting::<Granted>().map(|granted| granted.0.as_slice());
    match (entry["payment_terms"].as_str(), stated.or(live.then_some(USUAL))) {
        (Some(asked), Some(granted)) if !granted.contains(&asked.into()) => {
            let granted: Vec<&str> = granted.iter().map(PaymentTerms::as_str).collect();
            let message = format!("these payment terms are not granted; choose from {granted:?}");
            Err(Error::new(ErrorCode::PaymentTermsNotSupported, message)
                .at(format!("{at}/payment_terms")))
        }
        _ => Ok(()),
    }
}

/// Applies the entry's settings to the account.
pub(super) fn apply(entry: &Value, account: &mut Registered, at: &str) -> Result<()> {
    if entry["revision"].as_f64().is_some_and(|seen| seen != account.revision as f64) {
        let details =
            json!({ "expected_version": entry["revision"], "current_version": account.revision });
        return Err(Error::new(ErrorCode::Conflict, "the account has changed since that revision")
            .at(format!("{at}/revision"))
            .details(details));
    }
    if let Some(identity) = entry.get("operator_identity") {
        rename_unit(identity, entry, account, at)?;
    }
    for name in ["operator_unit", "billing", "billing_entity", "payment_terms"] {
        account.info.extend(entry.get(name).map(|value| (name.to_owned(), value.clone())));
    }
    Ok(())
}

/// The operator and its unit's id are part of the key that the resolver knows the account by, so
/// only the unit's name can change.
fn rename_unit(identity: &Value, entry: &Value, account: &mut Registered, at: &str) -> Result<()> {
    if entry.get("revision").is_none() {
        return Err(Error::invalid(
            format!("{at}/revision"),
            "a change of identity needs the revision",
        ));
    }
    let unit = identity.get("operator_unit");
    if account.info.get("operator") != identity.get("operator")
        || account.info.get("operator_unit").map(|unit| &unit["id"]) != unit.map(|unit| &unit["id"])
    {
        let at = format!("{at}/operator_identity");
        return Err(unsupported(at, "only the name of the operator's unit can be changed"));
    }
    account.info.extend(unit.map(|unit| ("operator_unit".to_owned(), unit.clone())));
    Ok(())
}
