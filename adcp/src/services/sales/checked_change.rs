//! A change to a buy that has passed its checks, as it is kept until it is made.

use super::inline_creatives::assign_inline;
use crate::domain::buy::BuyRecord;
use crate::domain::buy::plan::Footing;
use crate::domain::buy::precedence::ChangeKind;
use crate::domain::order::Order;
use crate::domain::reports::Subscription;
use crate::domain::stored;
use crate::domain::terms::CancellationCharge;
use crate::server::Call;
use crate::services::creatives::follow_up::Versions;
use crate::services::governance::buys::Approval;
use crate::types::tools::SyncCreatives;
use crate::types::{PackageId, UpdateMediaBuyRequest, Warning};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::Arc;

pub(super) const PACKAGES: &str = pointer!(UpdateMediaBuyRequest.packages);
pub(super) const NEW_PACKAGES: &str = pointer!(UpdateMediaBuyRequest.new_packages);

#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    /// The request as the handler gets it, without secrets and new packages.
    #[serde(with = "stored")]
    pub request: UpdateMediaBuyRequest,
    /// The new packages, and the ids of those that the buy had before them.
    pub order: Arc<Order>,
    pub earlier: Vec<PackageId>,
    pub warnings: Vec<Warning>,
    pub charge: Option<CancellationCharge>,
    pub approval: Option<Approval>,
    pub kind: ChangeKind,
    /// The revision that it was checked against. It is none if only the handler knows the buy.
    pub revision: Option<i64>,
    /// Whether it changes nothing, so that the handler is not called.
    pub is_idle: bool,
    pub versions: Versions,
    #[serde(default)]
    pub subscription: Option<Subscription>,
    /// How the packages stood when it was checked. A read may see the change before it is entered.
    #[serde(default)]
    pub footings: Vec<Footing>,
    /// The buy as it was checked. It is not stored.
    #[serde(skip)]
    pub buy: Option<BuyRecord>,
}

impl Change {
    pub fn of(request: &UpdateMediaBuyRequest, call: Call<'_>) -> Change {
        let (kind, mut request) = (ChangeKind::of(request), request.clone());
        (request.push_notification_config, request.reporting_webhook, request.new_packages) =
            (None, None, None);
        request.invoice_recipient.iter_mut().for_each(|recipient| recipient.bank = None);
        for update in request.packages.iter_mut().flatten() {
            let inline = update.creatives.take().filter(|_| call.handles::<SyncCreatives>());
            assign_inline(inline.as_deref(), &mut update.creative_assignments);
        }
        Change {
            request,
            order: Arc::default(),
            earlier: Vec::new(),
            warnings: Vec::new(),
            charge: None,
            approval: None,
            kind,
            revision: None,
            is_idle: false,
            versions: Versions::default(),
            subscription: None,
            footings: Vec::new(),
            buy: None,
        }
    }

    /// The packages whose creatives it sets.
    pub fn assigned_packages(&self) -> HashSet<PackageId> {
        let packages = self.request.packages.as_deref().unwrap_or_default().iter();
        packages
            .filter(|own| own.creative_assignments.is_some())
            .map(|own| own.package_id.clone())
            .collect()
    }
}
