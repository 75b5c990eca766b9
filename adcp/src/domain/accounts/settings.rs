//! An account's plain settings, and how an entry of `sync_accounts` changes them.

use crate::types::{
    AccountIdentityChangePreview, AccountIdentityChangePreviewImpact as Impact,
    AccountIdentityChangePreviewImpactArea as Area,
    AccountIdentityChangePreviewImpactEffect as Effect, AccountIdentityChangePreviewWouldApply,
    AccountToSync, AccountWithAuthorization, Conflict, ConflictCurrentVersion,
    ConflictExpectedVersion, ErrorCode, OperatorIdentity, SyncedAccount, Wire,
};
use crate::{Error, Result};

/// The wire's account, without the fields that are kept apart: status, revision, subscribers and governance agent.
pub(crate) type Settings = AccountWithAuthorization;

/// Applies an entry to the settings of an account that is at `revision`. A refusal changes nothing.
pub(crate) fn apply(
    entry: &AccountToSync,
    settings: &mut Settings,
    revision: i64,
    at: &str,
) -> Result<()> {
    let revision_at = [at, pointer!(AccountToSync.revision)].concat();
    if let Some(seen) = entry.revision.filter(|seen| *seen != revision) {
        let details = Conflict::new()
            .expected_version(ConflictExpectedVersion::Number(seen as f64))
            .current_version(ConflictCurrentVersion::Number(revision as f64));
        return Err(Error::new(ErrorCode::Conflict, "the account has changed since that revision")
            .at(revision_at)
            .details(details.to_value()));
    }
    if let Some(identity) = &entry.operator_identity {
        if entry.revision.is_none() {
            return Err(Error::invalid(revision_at, "a change of identity needs the revision"));
        }
        rename_unit(identity, settings, at)?;
    }
    replace(&mut settings.operator_unit, &entry.operator_unit);
    replace(&mut settings.billing, &entry.billing);
    replace(&mut settings.billing_entity, &entry.billing_entity);
    replace(&mut settings.payment_terms, &entry.payment_terms);
    Ok(())
}

/// Keeps what an adapter's own `sync_accounts` says of the account, for `list_accounts`.
pub(crate) fn adopt(stated: &SyncedAccount, settings: &mut Settings) {
    if let Some(name) = &stated.name {
        settings.name.clone_from(name);
    }
    replace(&mut settings.timezone, &stated.timezone);
    replace(&mut settings.account_scope, &stated.account_scope);
    replace(&mut settings.setup, &stated.setup);
    replace(&mut settings.rate_card, &stated.rate_card);
    replace(&mut settings.payment_terms, &stated.payment_terms);
    replace(&mut settings.credit_limit, &stated.credit_limit);
}

/// Removes what a buyer may write and never read: bank details and credentials.
pub(crate) fn redact(account: &mut AccountWithAuthorization) {
    if let Some(entity) = &mut account.billing_entity {
        entity.bank = None;
    }
    for subscriber in account.notification_configs.iter_mut().flatten() {
        if let Some(authentication) = &mut subscriber.authentication {
            authentication.credentials = None;
        }
    }
}

/// What a dry run says of a new name for the operator's unit, which affects nothing else.
pub(crate) fn preview(identity: &OperatorIdentity) -> AccountIdentityChangePreview {
    let areas = [
        Area::AccountId,
        Area::MediaBuys,
        Area::Reporting,
        Area::Approval,
        Area::Billing,
        Area::Grants,
    ];
    let impacts = areas.map(|area| Impact::new(area, Effect::Preserved));
    AccountIdentityChangePreviewWouldApply::new(identity.clone(), impacts).into()
}

fn replace<T: Clone>(kept: &mut Option<T>, given: &Option<T>) {
    if given.is_some() {
        kept.clone_from(given);
    }
}

/// The operator and its unit's id are part of the key that the resolver knows the account by, so
/// only the unit's name can change.
fn rename_unit(identity: &OperatorIdentity, settings: &mut Settings, at: &str) -> Result<()> {
    let old_unit = settings.operator_unit.as_ref().map(|unit| &unit.id);
    let new_unit = identity.operator_unit.as_ref().map(|unit| &unit.id);
    if settings.operator.as_ref() != Some(&identity.operator) || old_unit != new_unit {
        let message = "only the name of the operator's unit can be changed";
        return Err(Error::new(ErrorCode::UnsupportedFeature, message).at([
            at,
            pointer!(AccountToSync.operator_identity),
        ]
        .concat()));
    }
    settings.operator_unit.clone_from(&identity.operator_unit);
    Ok(())
}
