//! `accept_proposal`: executes a committed proposal once, as a new buy or as a change to one.

use jiff::Timestamp;

use super::execution::{self, Taken};
use super::handover::{self, Handover};
use super::{accepted, plans};
use crate::domain::proposals::{
    Plan, amendment, invalid_state, mapping, purchase, routes, scalable,
};
use crate::platform::Step;
use crate::server::{Call, Either, Service};
use crate::services::sales::ledger::Ledger;
use crate::types::tools::{AcceptProposal, CreateMediaBuy, UpdateMediaBuy};
use crate::types::{
    AcceptProposalRequest, AcceptProposalSuccess, CreateMediaBuySuccess, ErrorCode, IoAcceptance,
    UpdateMediaBuySuccess,
};
use crate::{Error, Result};

const PROPOSAL: &str = pointer!(AcceptProposalRequest.proposal_id);

pub(super) struct Acceptance;

impl Service for Acceptance {
    type Tool = AcceptProposal;
    type Prepared = Taken;
    type Outcome = Either<CreateMediaBuySuccess, UpdateMediaBuySuccess>;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut AcceptProposalRequest, call: Call<'_>) -> Result<Taken> {
        Handover::<AcceptProposal>::check(call)?;
        let plan = plans::executed(call, &request.proposal_id).await?;
        plan.check_executable(&request.idempotency_key, PROPOSAL, Timestamp::now())?;
        if request.proposal_terms_digest != plan.proposal.terms_digest {
            let message = "this is not the digest of the proposal's terms";
            let at = pointer!(AcceptProposalRequest.proposal_terms_digest);
            return Err(Error::new(ErrorCode::Conflict, message).at(at));
        }
        if request.total_budget.is_some() && request.total_budget != plan.terms().total_budget {
            return Err(scalable::fixed(pointer!(AcceptProposalRequest.total_budget)));
        }
        Ok(Taken::new(&plan, &request.idempotency_key))
    }

    async fn execute(
        request: AcceptProposalRequest,
        taken: &Taken,
        call: Call<'_>,
    ) -> Result<Step> {
        let plan = plans::executed(call, &request.proposal_id).await?;
        let step = match plan.is_amendment() {
            true => amend(request, &plan, taken, call).await,
            false => book(request, &plan, call).await,
        };
        step.map_err(|error| routes::relocated(error, own_place))
    }

    async fn finish(
        taken: Taken,
        outcome: Self::Outcome,
        call: Call<'_>,
    ) -> Result<AcceptProposalSuccess> {
        let request = call.request::<AcceptProposal>()?;
        let signed = signature(&request)?;
        let mut plan = plans::executed(call, &taken.id).await?;
        let made = match outcome {
            Either::First(made) => made,
            Either::Second(changed) => {
                plan.accept(&changed.media_buy_id, changed.revision.unwrap_or(1), Timestamp::now());
                plan.io_acceptance = signed;
                accepted::store(call, &plan).await?;
                execution::close(call, &plan, request.opportunity.as_deref()).await?;
                return Ok(accepted::amendment_receipt(call, plan, changed));
            }
        };
        // `create_media_buy` has done this, unless the first release began the task.
        if !plan.is_accepted() {
            accepted::bind(&mut plan, &made);
            accepted::store(call, &plan).await?;
        }
        Ok(accepted::receipt(call, plan, made))
    }

    async fn recover(call: Call<'_>) -> Result<Taken> {
        let request = call.request::<AcceptProposal>()?;
        Ok(Taken::new(
            &plans::executed(call, &request.proposal_id).await?,
            &request.idempotency_key,
        ))
    }

    fn resuming(taken: Taken, call: Call<'_>) {
        taken.show_hold(call);
    }

    async fn failed(taken: Taken, call: Call<'_>) -> Result<()> {
        taken.give_back(call).await
    }
}

/// The buyer wrote none of the terms, so a fault in one is the proposal's.
fn own_place(pointer: &str) -> Option<String> {
    let shared = [
        pointer!(AcceptProposalRequest.account),
        pointer!(AcceptProposalRequest.governance_context),
        pointer!(AcceptProposalRequest.push_notification_config),
        pointer!(AcceptProposalRequest.purchase_order_ref),
        pointer!(AcceptProposalRequest.ext),
    ];
    let shared = shared.iter().any(|own| routes::within(pointer, own).is_some());
    (!shared).then(|| routes::back(routes::ACCEPT_PROPOSAL, pointer).unwrap_or(PROPOSAL.to_owned()))
}

fn signature(request: &AcceptProposalRequest) -> Result<Option<IoAcceptance>> {
    let at = pointer!(AcceptProposalRequest.io_acceptance);
    request.io_acceptance.as_deref().map(|signed| mapping::whole(signed, at)).transpose()
}

/// Books the proposal through `create_media_buy`, which takes it and marks it as accepted.
async fn book(request: AcceptProposalRequest, plan: &Plan, call: Call<'_>) -> Result<Step> {
    let mut order = purchase::order(plan.terms(), mapping::account(&request.account)?)?;
    order.io_acceptance = signature(&request)?.map(Box::new);
    order.proposal_id = Some(request.proposal_id);
    order.po_number = request.purchase_order_ref;
    order.idempotency_key = request.idempotency_key;
    order.adcp_version = request.adcp_version;
    order.governance_context = request.governance_context;
    order.push_notification_config = request.push_notification_config;
    order.reporting_webhook = request.reporting_webhook;
    order.context = request.context;
    order.ext = request.ext;
    order.name = request.name;
    order.daily_budget_cap = request.daily_budget_cap;
    order.budget_cap_timezone = request.budget_cap_timezone;
    order.opportunity = request.opportunity;
    handover::to::<CreateMediaBuy>(call, order).await
}

/// Brings the proposal's buy to its terms through `update_media_buy`.
async fn amend(
    request: AcceptProposalRequest,
    plan: &Plan,
    taken: &Taken,
    call: Call<'_>,
) -> Result<Step> {
    if request.purchase_order_ref.is_some() {
        let error = Error::new(ErrorCode::UnsupportedFeature, "a buy keeps its purchase order");
        return Err(error.at(pointer!(AcceptProposalRequest.purchase_order_ref)));
    }
    execution::check_closing(plan, request.opportunity.as_deref(), signature(&request)?.as_ref())?;
    let id = plan.proposal.media_buy_id.as_deref().unwrap_or_default();
    let buy = Ledger::of(call).get(id).await?;
    let buy = buy.ok_or_else(|| invalid_state(PROPOSAL, "the proposal's buy is gone"))?;

    let mut update = amendment::update(plan, &buy, mapping::account(&request.account)?);
    update.idempotency_key = request.idempotency_key;
    update.adcp_version = request.adcp_version;
    update.governance_context = request.governance_context;
    update.push_notification_config = request.push_notification_config;
    update.reporting_webhook = request.reporting_webhook;
    update.context = request.context;
    update.ext = request.ext;
    update.name = request.name;
    if let Some(cap) = request.daily_budget_cap {
        update = update.daily_budget_cap(cap);
    }
    if let Some(zone) = request.budget_cap_timezone {
        update = update.budget_cap_timezone(zone);
    }
    taken.once(call, handover::to::<UpdateMediaBuy>(call, update)).await
}
