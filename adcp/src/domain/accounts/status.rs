//! What an account's status allows.

use crate::types::{AccountStatus, AccountStatusChangedWebhookReasonCode as Reason, ErrorCode};
#[cfg(feature = "media-buy")]
use crate::types::{ControlMediaBuyRequest, PackageControl, PackageUpdate, UpdateMediaBuyRequest};
use crate::{Error, Result};

/// What a request does, as far as the account's status is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// It reads what is running, or does nothing but pause or cancel it.
    Oversee,
    ReadFinancials,
    /// It reads anything else that the account already has.
    Read,
    ReportUsage,
    SyncGovernance,
    /// It looks for something to buy, or changes something with no new spend.
    Manage,
    Spend,
}

/// Refuses an operation that the status does not allow.
///
/// Suspending or closing an account does not by itself stop an ad server, so the buyer can still see and stop what runs.
pub(crate) fn check(status: &AccountStatus, operation: Operation) -> Result<()> {
    use AccountStatus::{Active, Closed, PaymentRequired, PendingApproval, Rejected, Suspended};
    use Operation::{Oversee, Read, ReadFinancials, ReportUsage, Spend, SyncGovernance};
    let (code, why) = match (status, operation) {
        (Active, _) | (Closed, Oversee) => return Ok(()),
        (Closed | Rejected, _) => (ErrorCode::AccountNotFound, "can no longer be used"),
        (_, ReadFinancials) | (PendingApproval, SyncGovernance) => return Ok(()),
        (PendingApproval, _) => (ErrorCode::AccountSetupRequired, "cannot be used yet"),
        (PaymentRequired, Spend) => (ErrorCode::AccountPaymentRequired, "can take on no new spend"),
        (PaymentRequired, _) | (_, Oversee) | (Suspended, Read | ReportUsage) => return Ok(()),
        _ => {
            (ErrorCode::AccountSuspended, "can only be read, and its media buys paused or canceled")
        }
    };
    Err(Error::new(code, format!("the account's status is {status}, so it {why}"))
        .at(pointer!(ListAccountsRequest.account)))
}

/// Why a status changed, as far as the two statuses show.
pub(crate) fn reason(from: &AccountStatus, to: &AccountStatus) -> Reason {
    match (from, to) {
        (AccountStatus::PendingApproval, AccountStatus::Active) => Reason::SellerApproved,
        (_, AccountStatus::Rejected) => Reason::SellerRejected,
        (_, AccountStatus::PaymentRequired) => Reason::PaymentRequired,
        (_, AccountStatus::Closed) => Reason::SellerClosed,
        _ => Reason::Other,
    }
}

/// What an update does. It is compared with a copy that has only its pauses and cancellations,
/// so a field that a release adds counts as a change.
#[cfg(feature = "media-buy")]
pub(crate) fn of_update(request: UpdateMediaBuyRequest) -> Operation {
    if request.new_packages.is_some() {
        return Operation::Spend;
    }
    let stop_package = |package: &PackageUpdate| {
        let mut stop = PackageUpdate::new(&package.package_id);
        stop.paused = package.paused.filter(|paused| *paused);
        stop.canceled = package.canceled;
        stop.cancellation_reason.clone_from(&package.cancellation_reason);
        stop.context.clone_from(&package.context);
        stop
    };
    let sent = request.clone();
    let mut stop = UpdateMediaBuyRequest::new(sent.account, sent.media_buy_id);
    stop.packages = sent.packages.map(|packages| packages.iter().map(stop_package).collect());
    stop.paused = sent.paused.filter(|paused| *paused);
    stop.canceled = sent.canceled;
    stop.cancellation_reason = sent.cancellation_reason;
    stop.revision = sent.revision;
    stop.idempotency_key = sent.idempotency_key;
    stop.governance_context = sent.governance_context;
    stop.push_notification_config = sent.push_notification_config;
    stop.context = sent.context;
    stop.ext = sent.ext;
    stop.adcp_version = sent.adcp_version;
    stop.adcp_major_version = sent.adcp_major_version;
    if stop == request { Operation::Oversee } else { Operation::Manage }
}

/// Like [`of_update`], for `control_media_buy`.
#[cfg(feature = "media-buy")]
pub(crate) fn of_control(request: ControlMediaBuyRequest) -> Operation {
    let stop_package = |package: &PackageControl| {
        let mut stop = PackageControl::new(&package.package_id);
        stop.paused = package.paused.filter(|paused| *paused);
        stop.canceled = package.canceled;
        stop.cancellation_reason.clone_from(&package.cancellation_reason);
        stop
    };
    let sent = request.clone();
    let mut stop = ControlMediaBuyRequest::new(sent.account, sent.media_buy_id, sent.revision);
    stop.packages = sent.packages.map(|packages| packages.iter().map(stop_package).collect());
    stop.paused = sent.paused.filter(|paused| *paused);
    stop.canceled = sent.canceled;
    stop.cancellation_reason = sent.cancellation_reason;
    stop.idempotency_key = sent.idempotency_key;
    stop.governance_context = sent.governance_context;
    stop.push_notification_config = sent.push_notification_config;
    stop.context = sent.context;
    stop.ext = sent.ext;
    stop.adcp_version = sent.adcp_version;
    stop.adcp_major_version = sent.adcp_major_version;
    if stop == request { Operation::Oversee } else { Operation::Manage }
}
