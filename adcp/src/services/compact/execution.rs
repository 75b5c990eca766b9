//! What `create_media_buy` does for a proposal: turns it into packages, and executes it once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{accepted, finalize, plans};
use crate::domain::offer::Offer;
use crate::domain::proposals::{Hold, Plan, purchase, routes, scalable};
use crate::platform::Step;
use crate::server::Call;
use crate::types::tools::CreateMediaBuy;
use crate::types::{
    CreateMediaBuyRequest, CreateMediaBuySuccess, ErrorCode, IoAcceptance, OpportunityContext,
    ProposalId,
};
use crate::{Error, Result};

const PROPOSAL: &str = pointer!(CreateMediaBuyRequest.proposal_id);

/// The offers that `buy_products` has found to be as they were listed.
#[derive(Clone)]
pub(super) struct Listed(pub Vec<Offer>);

/// A proposal, and the request that executes it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Taken {
    pub id: ProposalId,
    key: String,
    hold: Option<Hold>,
}

/// What a `create_media_buy` owes to a proposal, a listing or a planning cycle.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Execution {
    proposal: Option<Taken>,
    #[serde(skip)]
    offers: Vec<Offer>,
}

/// Turns a request's `proposal_id` into packages, or refuses it.
pub(crate) async fn expand(
    request: &mut CreateMediaBuyRequest,
    call: Call<'_>,
) -> Result<Option<Execution>> {
    let Some(id) = request.proposal_id.clone() else {
        if request.io_acceptance.is_some() {
            let at = pointer!(CreateMediaBuyRequest.io_acceptance);
            return Err(Error::invalid(at, "only a proposal has an insertion order to accept"));
        }
        let listed = call.scope().handed_on.lock().remove().map(|Listed(offers)| offers);
        let owes = listed.is_some() || request.opportunity.is_some();
        return Ok(owes.then(|| Execution { proposal: None, offers: listed.unwrap_or_default() }));
    };
    let Some(settings) = super::settings(call) else {
        // An adapter that makes its own proposals executes them too.
        let own = call.fields::<CreateMediaBuy>().declares(PROPOSAL);
        return if own { Ok(None) } else { Err(plans::not_found(PROPOSAL)) };
    };

    let plan = plans::executed(call, &id).await?;
    plan.check_executable(&request.idempotency_key, PROPOSAL, Timestamp::now())?;
    scalable::validate(&plan, request)?;
    check_closing(&plan, request.opportunity.as_deref(), request.io_acceptance.as_deref())?;
    let purchases = scalable::scaled(&plan, request, settings)?;
    let offers = match plan.hold {
        Some(_) => plan.held_offers.clone(),
        None => unheld_offers(call, &plan).await?,
    };
    rewrite(request, &plan, &purchases)?;
    Ok(Some(Execution { proposal: Some(Taken::new(&plan, &request.idempotency_key)), offers }))
}

/// As [`expand`], for a request that has taken effect.
pub(crate) async fn recover(
    request: &mut CreateMediaBuyRequest,
    call: Call<'_>,
) -> Result<Option<Execution>> {
    let Some((id, settings)) = request.proposal_id.as_ref().zip(super::settings(call)) else {
        let owes = request.opportunity.is_some();
        return Ok(owes.then(|| Execution { proposal: None, offers: Vec::new() }));
    };
    let Some(plan) = plans::table(call).get(id).await? else { return Ok(None) };
    let purchases = scalable::scaled(&plan, request, settings);
    rewrite(request, &plan, purchases.as_ref().unwrap_or(&plan.terms().purchases))?;
    let proposal = Some(Taken::new(&plan, &request.idempotency_key));
    Ok(Some(Execution { proposal, offers: plan.held_offers }))
}

fn rewrite(
    request: &mut CreateMediaBuyRequest,
    plan: &Plan,
    purchases: &[crate::types::ProductPurchase],
) -> Result<()> {
    request.packages = Some(purchase::packages(purchases)?);
    request.frequency_cap = plan.terms().frequency_cap.clone().or(request.frequency_cap.take());
    request.proposal_id = None;
    Ok(())
}

/// The first release committed proposals with no hold. Such a one is bought only while its offers stand.
async fn unheld_offers(call: Call<'_>, plan: &Plan) -> Result<Vec<Offer>> {
    match finalize::standing_offers(call, plan).await? {
        Some(offers) => Ok(offers),
        // After an attempt of this request's own the order may exist, whatever has become of the offer.
        None if plan.is_used() => Ok(Vec::new()),
        None => {
            let message = "a product of the proposal is no longer offered on its terms";
            let error = Error::new(ErrorCode::ProductUnavailable, message).at(PROPOSAL);
            Err(error.suggestion("Ask for a new proposal."))
        }
    }
}

/// Refuses a planning cycle or a signature that is not the proposal's.
pub(super) fn check_closing(
    plan: &Plan,
    opportunity: Option<&OpportunityContext>,
    signed: Option<&IoAcceptance>,
) -> Result<()> {
    let at = pointer!(CreateMediaBuyRequest.opportunity.opportunity_id);
    plans::check_opportunity(plan, opportunity, at)?;
    signed.map_or(Ok(()), |signed| plan.check_signature(signed))
}

/// Closes the planning cycle that the request names, or else the proposal's own.
pub(super) async fn close(
    call: Call<'_>,
    plan: &Plan,
    named: Option<&OpportunityContext>,
) -> Result<()> {
    let own = || plan.proposal.opportunity_id.as_ref().map(OpportunityContext::new);
    match named.cloned().or_else(own) {
        Some(opportunity) => plans::close_opportunity(call, opportunity).await,
        None => Ok(()),
    }
}

impl Execution {
    /// The products and prices that stand in for the catalog's, in the order of the packages. There may be none.
    pub fn offers(&self) -> &[Offer] {
        &self.offers
    }

    /// Moves an error's places out of the packages, if the buyer wrote none.
    pub fn relocate(&self, error: Error) -> Error {
        let packages = pointer!(CreateMediaBuyRequest.packages);
        let moved = |pointer: &str| routes::within(pointer, packages).map(|_| PROPOSAL.to_owned());
        if self.proposal.is_some() { routes::relocated(error, moved) } else { error }
    }

    /// Runs the handler with the proposal taken.
    pub async fn once(
        &self,
        call: Call<'_>,
        handler: impl Future<Output = Result<Step>>,
    ) -> Result<Step> {
        match &self.proposal {
            Some(taken) => taken.once(call, handler).await.map_err(|error| self.relocate(error)),
            None => handler.await,
        }
    }

    /// Shows a resumed job the hold.
    pub fn resuming(&self, call: Call<'_>) {
        self.proposal.iter().for_each(|taken| taken.show_hold(call));
    }

    /// Marks the proposal as accepted for the buy that was `made`.
    pub async fn executed(&self, call: Call<'_>, made: &mut CreateMediaBuySuccess) -> Result<()> {
        let mut request = call.request::<CreateMediaBuy>()?;
        let Some(taken) = &self.proposal else {
            let Some(opportunity) = request.opportunity else { return Ok(()) };
            return plans::close_opportunity(call, *opportunity).await;
        };
        made.proposal_id = Some(taken.id.clone());
        let mut plan = plans::executed(call, &taken.id).await?;
        close(call, &plan, request.opportunity.as_deref()).await?;
        if plan.is_accepted() {
            call.remember(field!(CreateMediaBuyRequest.proposal_id), plan.id());
            return Ok(());
        }
        if plan.scalable {
            let purchases = scalable::scaled(&plan, &request, super::required_settings(call)?)?;
            rewrite(&mut request, &plan, &purchases)?;
            let mut terms = purchase::as_booked(&request, purchases, made, Timestamp::now())?;
            terms.change_terms.clone_from(&plan.terms().change_terms);
            plan.set_terms(terms)?;
        }
        plan.io_acceptance = request.io_acceptance.map(|signed| *signed);
        accepted::bind(&mut plan, made);
        accepted::store(call, &plan).await
    }

    /// Gives the proposal back, after its task has failed.
    pub async fn release(&self, call: Call<'_>) -> Result<()> {
        match &self.proposal {
            Some(taken) => taken.give_back(call).await,
            None => Ok(()),
        }
    }
}

impl Taken {
    pub fn new(plan: &Plan, key: &str) -> Taken {
        Taken { id: plan.id().clone(), key: key.to_owned(), hold: plan.hold.clone() }
    }

    /// Runs `execute` with the proposal taken. It is given back only if surely nothing was booked.
    pub async fn once(
        &self,
        call: Call<'_>,
        execute: impl Future<Output = Result<Step>>,
    ) -> Result<Step> {
        let mut first_attempt = true;
        let take = |plan: &mut Plan| {
            plan.check_executable(&self.key, PROPOSAL, Timestamp::now())?;
            first_attempt = plan.taken_by.replace(self.key.clone()).is_none();
            Ok(())
        };
        // The journal comes first, so that the SDK can give the proposal back after a crash.
        let journal = &call.scope().journal;
        journal.save().await?;
        self.change(call, take).await?;
        self.show_hold(call);

        let step = execute.await;
        let unbooked = match &step {
            Ok(step) => matches!(step, Step::NeedsInput(_)),
            Err(_) if journal.attempt().awaits.is_some() => false,
            Err(error) if call.is_unfinished(Some(error)) => false,
            // Without a journal of its calls, an earlier attempt may have booked what this one could not reach.
            Err(error) => journal.keeps_calls() || first_attempt || !error.is_transient(),
        };
        if unbooked && let Err(error) = self.give_back(call).await {
            tracing::warn!(%error, "a proposal stays taken, so only the same request can execute it");
        }
        step
    }

    /// Lets the handler read the hold from its context.
    pub fn show_hold(&self, call: Call<'_>) {
        if let Some(hold) = &self.hold {
            call.scope().handed_on.lock().insert(hold.clone());
        }
    }

    pub async fn give_back(&self, call: Call<'_>) -> Result<()> {
        let give_back = |plan: &mut Plan| {
            plan.taken_by.take_if(|key| *key == self.key);
            Ok(())
        };
        self.change(call, give_back).await
    }

    async fn change(
        &self,
        call: Call<'_>,
        mut change: impl FnMut(&mut Plan) -> Result<()>,
    ) -> Result<()> {
        let named = [(&self.id, PROPOSAL.to_owned())];
        plans::change(call, &named, |plans| plans.iter_mut().try_for_each(&mut change)).await?;
        Ok(())
    }
}
