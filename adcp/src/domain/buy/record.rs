//! What the SDK stores of a media buy.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::precedence::ChangeKind;
use super::statement::Closing;
use super::status::is_called_off;
use crate::Money;
use crate::domain::flight::Dates;
use crate::domain::offer::Offer;
use crate::domain::stored;
use crate::domain::terms::{CancellationCharge, RaisedBreach};
use crate::types::{
    AdvertiserIndustry, BrandRef, BusinessEntity, CanceledBy, CancellationPolicy,
    CreativeAssignment, CreativeId, DateTime, MediaBuyAvailableAction, MediaBuyCancellation,
    MediaBuyId, MediaBuyState, MediaBuyStatus, Package, PackageState, PricingOption,
};

/// How many of a buy's revisions its history keeps.
const HISTORY: usize = 100;

/// What the history calls a booking.
pub(crate) const CREATED: &str = "created";

/// Gives `$own` each of these optional fields of `$other` that it lacks.
macro_rules! fill {
    ($own:expr, $other:expr; $($field:ident),+) => {$(
        if $own.$field.is_none() {
            $own.$field.clone_from(&$other.$field);
        }
    )+};
}
pub(super) use fill;

/// A media buy: what the upstream last reported, and what was agreed that it does not report.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct BuyRecord {
    /// The buy's own fields. Its `packages` are empty, and so are a status and a currency that nobody has stated.
    #[serde(with = "stored")]
    pub state: MediaBuyState,
    pub packages: Vec<PackageRecord>,
    /// The packages that the upstream no longer has. One that comes back gets its terms again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gone: Vec<PackageRecord>,
    /// The products that the packages were bought from, each once.
    pub offers: Vec<Offer>,
    #[serde(default)]
    pub billing: Billing,
    /// Whether the buyer has asked for a pause, which a pending status does not show.
    #[serde(default)]
    pub paused: bool,
    /// The actions that the handler itself last listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<MediaBuyAvailableAction>>,
    /// The charge for each cancellation, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cancellations: Vec<CancellationCharge>,
    /// Oldest first.
    pub history: Vec<Revision>,
    /// Whether the budgets are as the upstream reported them, and not just as they were asked for.
    #[serde(default)]
    pub reported: bool,
    /// The changes that have been submitted and have not ended, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<WaitingChange>,
    /// The terms that were missed, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub breaches: Vec<RaisedBreach>,
    /// Its delivery as it was read after its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing: Option<Box<Closing>>,
}

/// A change that waits for the seller's staff or for a job.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WaitingChange {
    /// Its task's reference, as text.
    pub task: String,
    /// When it was submitted, in Unix milliseconds.
    pub since: i64,
    pub kind: ChangeKind,
    /// The [fields that it sets](super::precedence::fields_set).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<String>,
    /// Whether the SDK made it from a creative's sync. A later one of those includes what it adds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_sync: bool,
    /// The assignments that it adds, which the buy's packages have in advance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adds: Vec<(crate::types::PackageId, CreativeId)>,
}

/// One package of a buy.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PackageRecord {
    #[serde(with = "stored")]
    pub package: Package,
    /// Its place in the buy's `offers`, if its product is known.
    pub offer: Option<usize>,
    /// The product's policy at the time of the purchase. The protocol's package has no field for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation_policy: Option<CancellationPolicy>,
    /// Whether the upstream has ever listed it.
    #[serde(default)]
    pub listed: bool,
    /// The creatives that the upstream last reported on it, if it reports those, and whether each is still pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placed: Option<BTreeMap<CreativeId, bool>>,
    #[serde(default, skip_serializing_if = "Plan::is_blank")]
    pub plan: Plan,
}

/// Who a buy is for and how it is invoiced. None of it affects delivery or price.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Billing {
    /// The advertised brand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brand: Option<BrandRef>,
    /// The campaign's industry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advertiser_industry: Option<AdvertiserIndustry>,
    /// The buyer's purchase order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub po_number: Option<String>,
    /// The agency's estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agency_estimate_number: Option<String>,
    /// Who is invoiced in place of the account's billing entity, without bank details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invoice_recipient: Option<Box<BusinessEntity>>,
}

impl Billing {
    pub(crate) fn invoice(&mut self, recipient: &BusinessEntity) {
        let kept = self.invoice_recipient.insert(Box::new(recipient.clone()));
        kept.bank = None;
    }
}

/// An entry of a buy's history.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub revision: i64,
    pub timestamp: String,
    pub actor: String,
    pub action: String,
    /// The id of the journal of the request that made it, and what kind of change that was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<(String, ChangeKind)>,
}

impl BuyRecord {
    /// A buy of which only the id is known.
    pub fn new(id: impl Into<MediaBuyId>) -> BuyRecord {
        let packages = Vec::<PackageState>::new();
        BuyRecord {
            state: MediaBuyState::new(id, "", "", 0.0, None, 1, packages),
            packages: Vec::new(),
            gone: Vec::new(),
            offers: Vec::new(),
            billing: Billing::default(),
            paused: false,
            actions: None,
            cancellations: Vec::new(),
            history: Vec::new(),
            reported: false,
            waiting: Vec::new(),
            breaches: Vec::new(),
            closing: None,
        }
    }

    pub fn id(&self) -> &MediaBuyId {
        &self.state.media_buy_id
    }

    pub fn status(&self) -> &MediaBuyStatus {
        &self.state.status
    }

    /// The status, if a handler has stated one.
    pub fn known_status(&self) -> Option<&MediaBuyStatus> {
        Some(self.status()).filter(|status| !status.as_str().is_empty())
    }

    /// Whether it is paused, or is to be once it is no longer pending.
    pub fn is_paused(&self) -> bool {
        self.paused || *self.status() == MediaBuyStatus::Paused
    }

    pub fn revision(&self) -> i64 {
        self.state.revision.unwrap_or(1).max(1)
    }

    pub fn currency(&self) -> Option<&str> {
        Some(self.state.currency.as_str()).filter(|currency| !currency.is_empty())
    }

    /// An amount of the buy's as money, if its currency is known.
    pub fn money(&self, amount: f64) -> Option<Money> {
        Money::rounded(amount, self.currency()?).ok()
    }

    pub fn total(&self) -> Option<Money> {
        self.money(self.state.total_budget)
    }

    /// The sum of the budgets of the packages that are not canceled.
    pub fn allocated(&self) -> Option<Money> {
        let budgets = self.running().filter_map(|own| self.money(own.package.budget?));
        Money::sum(budgets, self.currency()?).ok()
    }

    pub fn dates(&self) -> Dates {
        Dates::of(self.state.start_time.as_ref(), self.state.end_time.as_ref())
    }

    /// The packages that are not canceled.
    pub fn running(&self) -> impl Iterator<Item = &PackageRecord> {
        self.packages.iter().filter(|own| !own.is_canceled())
    }

    /// The package `id`. For many of them, use [`places`](Self::places).
    pub fn package(&self, id: &str) -> Option<&PackageRecord> {
        self.packages.iter().find(|own| own.package.package_id == id)
    }

    /// Where each package is in `packages`, by its id.
    pub fn places(&self) -> HashMap<crate::types::PackageId, usize> {
        self.packages.iter().map(|own| own.package.package_id.clone()).zip(0..).collect()
    }

    /// What one of the packages was bought from.
    pub fn offer(&self, package: &PackageRecord) -> Option<&Offer> {
        self.offers.get(package.offer?)
    }

    /// The price that one of the packages was bought at.
    pub fn price(&self, package: &PackageRecord) -> Option<&PricingOption> {
        self.offer(package)?.price(package.package.pricing_option_id.as_ref()?)
    }

    /// The creative assignments in force, each with its package. Cancellation and rejection release them.
    pub fn assignments(&self) -> impl Iterator<Item = (&PackageRecord, &CreativeAssignment)> {
        let kept = !is_called_off(self.status());
        self.running().filter(move |_| kept).flat_map(|own| {
            own.package.creative_assignments.iter().flatten().map(move |each| (own, each))
        })
    }

    /// Takes over what happened to a buy that the upstream listed while its booking was still deferred.
    pub fn inherit(&mut self, earlier: BuyRecord) {
        let (agreed, places) = (std::mem::replace(&mut self.state, earlier.state), self.places());
        fill!(self.state, agreed; name, daily_budget_cap, frequency_cap, budget_cap_timezone,
            budget_allocation, pacing, bidding, start_time, end_time, creative_deadline, context);
        for mut own in earlier.packages {
            match places.get(&own.package.package_id).map(|at| &mut self.packages[*at]) {
                Some(agreed) => {
                    fill_package(&mut own.package, &agreed.package);
                    (agreed.package, agreed.listed, agreed.placed) =
                        (own.package, own.listed, own.placed);
                }
                None => self.packages.push(PackageRecord { offer: None, ..own }),
            }
        }
        (self.history, self.cancellations) = (earlier.history, earlier.cancellations);
        (self.paused, self.reported) = (self.paused || earlier.paused, earlier.reported);
        self.state.revision = self.state.revision.max(agreed.revision);
        self.confirm(self.state.confirmed_at.value().or(agreed.confirmed_at.value()).cloned());
    }

    /// The entry of its booking by a buyer, while the history still has one.
    pub fn booking(&self) -> Option<&Revision> {
        self.history.iter().find(|own| own.action == CREATED && own.actor != "seller")
    }

    /// Begins the next revision.
    pub fn revise(&mut self, actor: &str, action: &str, now: &DateTime) {
        self.state.revision = Some(self.revision().saturating_add(1));
        self.log(actor, action, now);
    }

    /// Adds the present revision to the history.
    pub fn log(&mut self, actor: &str, action: &str, now: &DateTime) {
        self.state.updated_at = Some(now.clone());
        self.history.push(Revision {
            revision: self.revision(),
            timestamp: now.as_str().into(),
            actor: actor.into(),
            action: action.into(),
            request: None,
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }

    /// Notes which request made the latest entry of the history.
    pub fn sign(&mut self, request: Option<&str>, kind: ChangeKind) {
        if let Some(latest) = self.history.last_mut() {
            latest.request = request.map(|request| (request.to_owned(), kind));
        }
    }

    /// Whether an earlier attempt at `request` has entered this `action`.
    pub fn has_entry(&self, request: Option<&str>, action: &str) -> bool {
        let is_own = |own: &Revision| {
            own.request.as_ref().is_some_and(|(id, _)| Some(id.as_str()) == request)
        };
        self.history.iter().any(|own| own.action == action && is_own(own))
    }

    /// Moves to `status`, with the fields that go with it.
    pub fn enter(&mut self, status: MediaBuyStatus, by: CanceledBy, now: &DateTime) {
        self.note_status(&status, now);
        let state = &mut self.state;
        if status != MediaBuyStatus::Canceled {
            state.cancellation = None;
        } else if state.cancellation.is_none() {
            state.cancellation = Some(Box::new(MediaBuyCancellation::new(now, by)));
        }
        if status == MediaBuyStatus::Active && !self.is_confirmed() {
            self.confirm(Some(now.clone()));
        }
        if matches!(status, MediaBuyStatus::Active | MediaBuyStatus::Paused) {
            self.paused = status == MediaBuyStatus::Paused;
        }
        self.state.status = status;
    }
}

impl PackageRecord {
    /// A package whose product is not known.
    pub fn new(package: Package) -> PackageRecord {
        PackageRecord {
            package,
            offer: None,
            cancellation_policy: None,
            listed: false,
            placed: None,
            plan: Plan::default(),
        }
    }

    pub fn is_canceled(&self) -> bool {
        self.package.canceled == Some(true)
    }

    /// Whether one of its assigned creatives is on it upstream, as far as is known.
    pub fn has_placed(&self, creative: &CreativeId) -> bool {
        self.placed.as_ref().is_none_or(|placed| placed.contains_key(creative))
    }

    /// Whether the upstream is known to lack one of its assigned creatives, or to have it pending.
    pub fn awaits(&self, creative: &CreativeId) -> bool {
        self.placed.as_ref().is_some_and(|placed| placed.get(creative) != Some(&false))
    }

    /// The dates that the package has of its own.
    pub fn dates(&self) -> Dates {
        Dates::of(self.package.start_time.as_ref(), self.package.end_time.as_ref())
    }
}

/// Gives a package that a handler has stated each field of the `agreed` one that it left out.
pub(crate) fn fill_package(stated: &mut Package, agreed: &Package) {
    // The buyer may know the product by another id than the handler does.
    stated.product_id = agreed.product_id.clone().or(stated.product_id.take());
    stated.context = agreed.context.clone().or(stated.context.take());
    // A package has a bid in one form or the other.
    if stated.bid_price.is_none() && stated.bidding.is_none() {
        fill!(stated, agreed; bid_price, bidding);
    }
    fill!(stated, agreed; audience_evidence_selections, budget, min_spend_target, daily_budget_cap,
        pacing, pricing_option_id, price_breakdown, impressions, catalogs, format_ids,
        format_option_refs, format_kind, params, targeting_overlay, targeting_resolution,
        measurement_terms, performance_standards, committed_metrics, creative_assignments,
        formats_to_provide, format_ids_to_provide, optimization_goals, start_time, end_time, paused,
        canceled, cancellation, agency_estimate_number, creative_deadline, ext);
}
