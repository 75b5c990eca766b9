//! Turns drafts into committed proposals, each backed by a hold that the adapter has taken.

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::plans::{self, Named};
use super::{Supplied, accepted};
use crate::Result;
use crate::domain::buy::actions;
use crate::domain::offer::Offer;
use crate::domain::proposals::{Hold, HoldRequest, Plan, amendment, change_terms, purchase};
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::services::sales::supported_actions;
use crate::types::AccountRefId;
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};

pub(super) const ABORTED: &str = "Another proposal of this request could not be finalized.";

/// Stands in for the adapter's `hold`, for accounts that have an overlay.
#[derive(Clone)]
pub(crate) struct HoldWrapper(
    pub for<'a> fn(&'a HoldRequest, Call<'a>) -> BoxFuture<'a, Result<Option<Hold>>>,
);

pub(super) enum Finalized {
    /// The committed proposals, in the order of their drafts.
    All(Vec<Plan>),
    /// None is committed, because the draft at this place cannot be, for this reason.
    Unable(usize, &'static str),
}

/// What backs one draft.
struct Reservation {
    hold: Hold,
    offers: Vec<Offer>,
    until: Timestamp,
}

impl Reservation {
    fn commit(&self, plan: &mut Plan) {
        plan.commit(self.hold.clone(), self.offers.clone(), self.until);
    }
}

/// Commits a successor of each draft, as the compact tools do.
pub(super) async fn as_successors(
    call: Call<'_>,
    named: &[Named<'_>],
    drafts: &[Plan],
) -> Result<Finalized> {
    // An earlier attempt at this request may have committed them and lost its response.
    let key = call.scope().trail.idempotency_key();
    let own = |draft: &Plan| {
        draft.finalized_as.clone().filter(|own| Some(&*own.0) == key).map(|own| own.1)
    };
    if let Some(ids) = drafts.iter().map(own).collect::<Option<Vec<_>>>()
        && let Some(held) = plans::table(call).get_many(ids).await?.into_iter().collect()
    {
        return Ok(Finalized::All(held));
    }
    let succeed = |draft: &mut Plan, reservation: &Reservation, now| {
        let mut held = draft.successor(draft.terms().clone(), draft.fingerprints.clone(), now)?;
        reservation.commit(&mut held);
        draft.held_until = held.expires_at();
        draft.finalized_as = key.map(|key| (key.to_owned(), held.id().clone()));
        Ok(Some(held))
    };
    finalize(call, named, drafts, succeed).await
}

/// Commits each draft under its own id, as `get_products` does. `drafts` may have gained a brand.
pub(super) async fn in_place(
    call: Call<'_>,
    named: &[Named<'_>],
    drafts: &[Plan],
) -> Result<Finalized> {
    let commit = |stored: &mut Plan, reservation: &Reservation, _| {
        if let Some(draft) = drafts.iter().find(|draft| draft.id() == stored.id()) {
            stored.set_terms(draft.terms().clone())?;
        }
        reservation.commit(stored);
        Ok(None)
    };
    finalize(call, named, drafts, commit).await
}

/// Holds all of the drafts or none. `commit` changes a stored draft, and gives its successor if it has one.
async fn finalize(
    call: Call<'_>,
    named: &[Named<'_>],
    drafts: &[Plan],
    commit: impl Fn(&mut Plan, &Reservation, Timestamp) -> Result<Option<Plan>> + Sync,
) -> Result<Finalized> {
    for (draft, (_, at)) in drafts.iter().zip(named) {
        draft.check_draft(at, Timestamp::now())?;
    }
    if !drafts.is_empty() && !Supplied::of(call).is_some_and(|own| own.holds) {
        return Ok(Finalized::Unable(
            0,
            "This seller cannot reserve inventory. Buy the products directly.",
        ));
    }
    let mut requests = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        match request_for(call, draft, index).await? {
            Ok(request) => requests.push(request),
            Err(reason) => return Ok(Finalized::Unable(index, reason)),
        }
    }

    let mut taken = Vec::new();
    let finalized = async {
        for (index, (request, offers)) in requests.into_iter().enumerate() {
            let Some(hold) = take(call, &request).await? else {
                return Ok(Finalized::Unable(index, "The inventory cannot be reserved."));
            };
            let is_met = request.is_met_by(&hold, Timestamp::now());
            taken.push(Reservation { hold, offers, until: request.until });
            if !is_met {
                return Ok(Finalized::Unable(
                    index,
                    "The inventory cannot be held at these prices.",
                ));
            }
        }
        let commit_all = |plans: &mut Vec<Plan>| {
            let now = Timestamp::now();
            for (index, ((_, at), reservation)) in named.iter().zip(&taken).enumerate() {
                plans[index].check_draft(at, now)?;
                let successor = commit(&mut plans[index], reservation, now)?;
                plans.extend(successor);
            }
            Ok(())
        };
        let mut plans = plans::change(call, named, commit_all).await?;
        Ok(Finalized::All(plans.split_off(plans.len() - named.len())))
    };
    let finalized = finalized.await;
    if !matches!(finalized, Ok(Finalized::All(_))) {
        for reservation in &taken {
            release(call, &reservation.hold).await;
        }
    }
    finalized
}

/// What must be held for `draft`, with the offers that it buys. The inner error says why it cannot be.
async fn request_for(
    call: Call<'_>,
    draft: &Plan,
    index: usize,
) -> Result<Result<(HoldRequest, Vec<Offer>), &'static str>> {
    let account = AccountRefId::new(call.scope().account.id.as_str()).into();
    // Nothing is promised that the handler would refuse when it is accepted.
    let (offers, applicable): (Option<Vec<Offer>>, _) = if draft.has_buy() {
        let buy = accepted::in_force(call, draft).await?.map(|(buy, _)| buy);
        let base = draft.proposal.base_media_buy_revision;
        let Some(buy) = buy.filter(|buy| Some(buy.revision()) == base) else {
            return Ok(Err("The buy has changed since this amendment was drafted."));
        };
        let packages = amendment::by_id(&buy);
        let offers = draft.packages.iter().map(|id| buy.offer(packages.get(id)?).cloned());
        let update = amendment::update(draft, &buy, account);
        if actions::check(&buy, &update).is_err() {
            return Ok(Err("The buy's products do not allow this change, or not one so large."));
        }
        (offers.collect(), call.check_fields::<UpdateMediaBuy>(&update).is_ok())
    } else {
        let mut order = purchase::order(draft.terms(), account)?;
        order.packages = Some(purchase::packages(&draft.terms().purchases)?);
        (standing_offers(call, draft).await?, call.check_fields::<CreateMediaBuy>(&order).is_ok())
    };
    if !applicable {
        return Ok(Err("This seller cannot apply one of the proposal's terms, such as its start."));
    }
    let grants_its_terms = |offers: &Vec<Offer>| {
        let (terms, products) = (draft.terms(), offers.iter().map(|own| &*own.product));
        let granted =
            change_terms::of(&terms.purchases, products, supported_actions(call).as_ref());
        draft.has_buy() || terms.change_terms.is_none() || terms.change_terms == granted
    };
    let Some(offers) = offers.filter(grants_its_terms) else {
        return Ok(Err("A product is not offered on the proposal's terms."));
    };

    let key = match call.scope().trail.idempotency_key() {
        Some(key) => format!("{key}-hold-{index}"),
        None => uuid::Uuid::new_v4().simple().to_string(),
    };
    let now = Timestamp::now();
    let until = super::required_settings(call)?.longest_hold(now);
    let request = HoldRequest::of(draft, &offers, key, now, until)?;
    Ok(request
        .map(|request| (request, offers))
        .ok_or("The proposal has no budget or flight to hold."))
}

/// The offer of each of the plan's purchases, if all are still as they were drafted.
pub(super) async fn standing_offers(call: Call<'_>, plan: &Plan) -> Result<Option<Vec<Offer>>> {
    let ids: Vec<_> = plan.product_ids().collect();
    let current = catalog::find_fresh(call, &ids).await?;
    let now = Timestamp::now();
    let offers = plan.terms().purchases.iter().zip(&plan.fingerprints).map(|(own, drafted)| {
        let offer = current.get(&own.product_id)?;
        purchase::stands_as_proposed(offer, own, drafted, now).then(|| offer.clone())
    });
    Ok(offers.collect())
}

async fn take(call: Call<'_>, request: &HoldRequest) -> Result<Option<Hold>> {
    match call.setting::<HoldWrapper>() {
        Some(HoldWrapper(wrapper)) => wrapper(request, call).await,
        None => call.session.hold(call.engine, request).await,
    }
}

/// Lets a hold go. It expires anyway, so a failure is only logged.
pub(super) async fn release(call: Call<'_>, hold: &Hold) {
    if let Err(error) = call.session.release(call.engine, hold).await {
        tracing::warn!(%error, hold = hold.reference, "a hold stays until it expires");
    }
}
