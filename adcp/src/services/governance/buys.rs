//! The execution check of a media buy, and of a change that commits more.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Registered, is_aware, no_context};
use crate::domain::buy::BuyRecord;
use crate::domain::governance::{self, Decision};
use crate::domain::order::Order;
use crate::mode::Mode;
use crate::server::Call;
use crate::services::peer::{Credentials, Peer};
use crate::store::Table;
use crate::types::tools::CheckGovernance;
use crate::types::{
    BusinessEntity, CheckGovernanceRequest, CheckGovernanceRequestExecutionCommitment,
    CreateMediaBuyRequest, ErrorCode, GovernanceAgentRegistration, GovernancePhase, MediaBuyId,
    PlanId, PlannedDelivery, UpdateMediaBuyRequest, Wire,
};
use crate::wire::Version;
use crate::wire::destination::Refusal;
use crate::wire::signing::Legacy;
use crate::{Error, Result};

/// From this release on, each commitment needs a `governance_context` of its own.
const CONTEXT_EACH_TIME: Version = Version::new(3, 2);

/// A governance agent's approval of a purchase or a change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(super) binding: Binding,
    /// What was approved.
    pub planned_delivery: PlannedDelivery,
}

/// What ties a check to the buyer's plan. The latest one of each buy is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Binding {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    governance_context: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    plan_id: Option<PlanId>,
}

impl Approval {
    /// Stores the approval for `buy`, together with the response.
    pub fn keep(&self, call: Call<'_>, buy: &MediaBuyId) -> Result<()> {
        call.stage(bindings(call).write(buy, &self.binding)?);
        Ok(())
    }
}

fn bindings(call: Call<'_>) -> Table<'_, Binding> {
    call.of_account("governance_approval")
}

/// Asks about a new buy. There is no approval if the account has no agent to ask.
pub(crate) async fn purchase(
    call: Call<'_>,
    request: &CreateMediaBuyRequest,
    order: &Order,
) -> Result<Option<Approval>> {
    let Some(agent) = agent_of(call).await? else { return Ok(None) };
    let planned_delivery = governance::planned_purchase(request, order, Timestamp::now())?;
    let binding = Binding {
        governance_context: request.governance_context.clone(),
        plan_id: request.plan_id.clone(),
    };
    let asked = Approval { binding, planned_delivery };
    let check = check_of(call, &asked, request.invoice_recipient.as_deref())?;
    Box::pin(consult(call, &agent, check.phase(GovernancePhase::Purchase), asked)).await.map(Some)
}

/// Asks about a change, unless all of it lessens the commitment. So a buyer can pause, cut or
/// cancel while its agent is down.
pub(crate) async fn modification(
    call: Call<'_>,
    before: &BuyRecord,
    after: &BuyRecord,
    request: &UpdateMediaBuyRequest,
) -> Result<Option<Approval>> {
    if !is_aware(&call.engine.registry) {
        return Ok(None);
    }
    let raised = governance::commits_more(before, request);
    if raised.is_empty() {
        return Ok(None);
    }
    let Some(agent) = agent_of(call).await? else { return Ok(None) };
    let planned_delivery = governance::planned_buy(after)?;
    let more = governance::added_commitment(before, after)?;

    let mut binding = Binding::default();
    if call.scope().version < CONTEXT_EACH_TIME {
        binding = bindings(call).get(before.id()).await?.unwrap_or_default();
    }
    binding.governance_context = request.governance_context.clone().or(binding.governance_context);
    let asked = Approval { binding, planned_delivery };
    let commitment = CheckGovernanceRequestExecutionCommitment::new(more.to_f64(), more.currency());
    let check = check_of(call, &asked, request.invoice_recipient.as_deref())?
        .phase(GovernancePhase::Modification)
        .execution_commitment(commitment)
        .modification_summary(format!("Changes {}.", Vec::from_iter(raised).join(", ")));
    Box::pin(consult(call, &agent, check, asked)).await.map(Some)
}

/// The account's governance agent, if it is to be asked.
async fn agent_of(call: Call<'_>) -> Result<Option<GovernanceAgentRegistration>> {
    if !is_aware(&call.engine.registry) {
        return Ok(None);
    }
    let Some(agent) = Registered::of(call).await?.and_then(|account| account.governance) else {
        return Ok(None);
    };
    let destinations = call.engine.outbox.destinations();
    if call.mode() == Mode::Mock && !destinations.contacts(Mode::Mock, agent.url.as_str()) {
        let why = Refusal::NotContacted;
        tracing::info!("the account's governance agent is not contacted: {why}");
        return Ok(None);
    }
    Ok(Some(agent))
}

/// The fields that every check has. The agent is never sent bank details.
fn check_of(
    call: Call<'_>,
    asked: &Approval,
    recipient: Option<&BusinessEntity>,
) -> Result<CheckGovernanceRequest> {
    let Binding { governance_context, plan_id } = asked.binding.clone();
    let by_plan = call.scope().version < CONTEXT_EACH_TIME && plan_id.is_some();
    if governance_context.is_none() && !by_plan {
        return Err(no_context());
    }
    let mut check = CheckGovernanceRequest::new(call.engine.agent_url()?)
        .planned_delivery(asked.planned_delivery.clone());
    check.governance_context = governance_context;
    check.plan_id = plan_id;
    if let Some(recipient) = recipient {
        check.invoice_recipient.insert(Box::new(recipient.clone())).bank = None;
    }
    Ok(check)
}

/// Succeeds only if the agent approves what is `asked`.
async fn consult(
    call: Call<'_>,
    agent: &GovernanceAgentRegistration,
    check: CheckGovernanceRequest,
    mut asked: Approval,
) -> Result<Approval> {
    let secret = Legacy::from_block(&agent.authentication.to_value()).map_err(unavailable)?;
    let peer = Peer {
        url: agent.url.as_str(),
        destinations: call.engine.outbox.destinations(),
        credentials: Credentials::Registered(secret),
    };
    let answer = peer.call::<CheckGovernance>(call, &check).await.map_err(unavailable)?;
    let response = match answer {
        Ok(response) => response,
        Err(error) if *error.code() == ErrorCode::PermissionDenied => return Err(no_context()),
        Err(error) => return Err(unavailable(format!("it answered {}", error.code().as_str()))),
    };
    match Decision::read(&response, Timestamp::now()) {
        Decision::Approved { renewed_context } => {
            asked.binding.governance_context = renewed_context.or(asked.binding.governance_context);
            Ok(asked)
        }
        Decision::Refused(error) => Err(error),
        Decision::Unusable(why) => Err(unavailable(why)),
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    let message = "the account's governance agent gave no decision";
    Error::new(ErrorCode::GovernanceUnavailable, message).cause(cause)
}
