//! Accounts: their settings, status and subscribers, and the tools that name several at once.

mod list_accounts;
#[cfg(feature = "media-buy")]
mod others;
mod register;
mod report_usage;
mod status;
pub(crate) mod subscribers;
mod sync_accounts;
mod sync_agent_notification_configs;
mod sync_governance;
mod watch;

#[cfg(feature = "media-buy")]
pub(crate) use self::others::{others, readable};
pub(crate) use self::register::Registered;
pub(crate) use self::status::require_usable;
use super::declare_at;
use crate::domain::accounts::policy::Policy;
pub(crate) use crate::domain::accounts::renumbered;
use crate::platform::AccountKey;
use crate::server::{Call, GrantedPaymentTerms, Registry};
use crate::types::json::Doc;
use crate::types::tools::{ListAccounts, ReportUsage, SyncAccounts, SyncGovernance};
use crate::types::{
    AccountCapabilitiesIdentityUpdatesSupported as IdentityUpdates,
    AccountCapabilitiesIdentityUpdatesSupportedChange as IdentityChange,
    AccountCapabilitiesNotifications as Notifications, AccountCapabilitiesNotificationsSupported,
    AccountCapabilitiesNotificationsSupportedEventType, AccountCurrencyMode,
    AccountTimezoneCapability, AccountTimezoneCapabilityMode, BillingParty, ErrorInfo,
    NotificationConfigEventType as Event, PaymentTerms, Tool, Wire,
};
use crate::upstream::Effect;
use crate::{Error, Result};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    let policy = declare_policy(registry)?;
    registry.settings.insert(policy);
    registry.gate(|call| Box::pin(status::gate(call)));
    registry.background(|engine| Box::pin(watch::run(engine)));

    registry.service::<sync_accounts::SyncAccountsService>();
    registry.tolerate::<SyncAccounts>(subscribers::is_unknown_event);
    registry.serve::<ListAccounts>(|request, call| Box::pin(list_accounts::serve(request, call)));
    registry
        .serve::<SyncGovernance>(|request, call| Box::pin(sync_governance::serve(request, call)));
    if registry.handles(ReportUsage::INFO) {
        registry.serve::<ReportUsage>(|request, call| Box::pin(report_usage::serve(request, call)));
    }
    sync_governance::install(registry)?;
    sync_agent_notification_configs::install(registry);
    Ok(())
}

/// Declares each account capability that the adopter has not, and gives the policy that they state.
fn declare_policy(registry: &mut Registry) -> Result<Policy> {
    use AccountCurrencyMode::{Fixed, PerMediaBuy};
    macro_rules! declared_or {
        ($field:ident, $default:expr) => {
            declared_or(registry, pointer!(GetAdcpCapabilitiesResponse.account.$field), $default)?
        };
    }
    let utc = AccountTimezoneCapability::new(AccountTimezoneCapabilityMode::SellerFixed)
        .fixed_timezone("UTC");
    let status_changes = AccountCapabilitiesNotificationsSupported::new([
        AccountCapabilitiesNotificationsSupportedEventType::AccountStatusChanged,
    ]);
    let renames: crate::types::AccountCapabilitiesIdentityUpdates =
        IdentityUpdates::new([IdentityChange::OperatorUnitName]).into();
    declared_or!(identity_updates, renames);

    let mut events = Vec::new();
    if let Some(Notifications::Supported(_)) =
        declared_or!(notifications, Notifications::from(status_changes))
    {
        events.push(Event::AccountStatusChanged);
    }
    #[cfg(feature = "media-buy")]
    if registry.handles(crate::types::tools::SyncCreatives::INFO) {
        events.push(Event::CreativeStatusChanged);
    }
    let subscribers = pointer!(SyncAccountsRequest.accounts.notification_configs);
    let adapter_sends = registry.fields::<SyncAccounts>().declares(subscribers);

    let usual_terms = vec![PaymentTerms::Prepay, PaymentTerms::Net15, PaymentTerms::Net30];
    let stated_terms = registry.setting::<GrantedPaymentTerms>().map(|terms| terms.0.clone());
    Ok(Policy {
        assigns_ids: declared_or!(require_operator_auth, false).unwrap_or_default(),
        billing: declared_or!(supported_billing, vec![BillingParty::Operator]).unwrap_or_default(),
        currency_modes: declared_or!(supported_account_currency_modes, vec![PerMediaBuy, Fixed])
            .unwrap_or_default(),
        timezone: declared_or!(timezone, utc),
        payment_terms: Some(stated_terms.unwrap_or(usual_terms)),
        events: Some(events).filter(|_| !adapter_sends),
    })
}

/// The capability at `pointer`, which is declared as `default` unless the adopter has declared or removed it.
fn declared_or<T>(registry: &mut Registry, pointer: &str, default: T) -> Result<Option<T>>
where
    T: serde::Serialize + serde::de::DeserializeOwned,
{
    if let Some(declared) = registry.capability(pointer) {
        return serde_json::from_value(declared.clone())
            .map_err(|fault| Error::config(format!("the capability {pointer}: {fault}")));
    }
    declare_at(registry, pointer, serde_json::to_value(&default)?);
    Ok(Some(default))
}

/// What the agent grants to the call's account.
fn policy(call: Call<'_>) -> Result<&Policy> {
    call.setting().ok_or_else(|| Error::internal("the account policy is not installed"))
}

/// Refuses a buy in another currency than the account's fixed one.
#[cfg(feature = "media-buy")]
pub(crate) fn check_currency(call: Call<'_>, currency: &str) -> Result<()> {
    let Some(AccountKey::Natural(key)) = &call.scope().key else { return Ok(()) };
    match key.currency.as_ref().filter(|fixed| *fixed != currency) {
        Some(fixed) => {
            let message = format!("the account is in {fixed}, and the buy in {currency}");
            let at = [pointer!(ListAccountsRequest.account), pointer!(AccountRefNatural.currency)];
            Err(Error::new(crate::types::ErrorCode::ValidationError, message).at(at.concat()))
        }
        None => Ok(()),
    }
}

/// The call's account for a request of the SDK's making: as the buyer named it, or else by its id.
#[cfg(feature = "media-buy")]
pub(super) fn reference(call: Call<'_>) -> crate::types::AccountRef {
    let by_id = || crate::types::AccountRefId::new(&call.scope().account.id).into();
    call.named_account().unwrap_or_else(by_id)
}

/// The account that a reference, or an object with the same fields, names.
pub(crate) fn key_of(reference: &impl Wire) -> Result<AccountKey> {
    let text = reference.to_vec();
    let doc = Doc::parse_written(&text).map_err(Error::internal)?;
    AccountKey::read(doc.root()).ok_or_else(Error::account_not_found)
}

/// An error of the entry at the pointer `at`, ready for that entry's result.
fn placed(error: Error, at: &str) -> ErrorInfo {
    let unplaced =
        error.field_path().is_none_or(|path| path == field!(ListAccountsRequest.account));
    if unplaced { error.at(at).into() } else { error.into() }
}

/// Whether the handler that failed with `error` may have acted all the same.
pub(super) fn is_in_doubt(call: Call<'_>, error: &Error) -> bool {
    match call.effect() {
        Effect::Unknown => true,
        Effect::Written => error.is_transient(),
        Effect::None => false,
    }
}

/// Whether an upstream write was sent whose outcome is not known, so that no entry may be shown as refused.
fn lost_a_write(call: Call<'_>) -> bool {
    call.effect() == Effect::Unknown
}
