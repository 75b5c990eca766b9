//! The approval of a media buy, and of a change that commits more.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::consultation::Binding;
use super::verification::{self, BOUND_SINCE};
use super::{agent_of, delivery, is_out_of_reach, no_agent, no_context};
use crate::domain::buy::BuyRecord;
use crate::domain::governance;
use crate::domain::order::Order;
use crate::governance::Token;
use crate::mode::Mode;
use crate::server::Call;
use crate::types::{
    BusinessEntity, CheckGovernanceRequestExecutionCommitment, CreateMediaBuyRequest, ErrorCode,
    GovernanceAgentRegistration, GovernancePhase, MediaBuyId, PlannedDelivery,
    UpdateMediaBuyRequest,
};
use crate::{Error, Money, Result};

/// A governance agent's approval of a purchase or a change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(super) binding: Binding,
    /// What was approved.
    pub planned_delivery: PlannedDelivery,
}

impl Approval {
    /// Stores the approval for `buy` together with the response, and the timer of any delivery check that it asks for.
    pub fn keep(&self, call: Call<'_>, buy: &MediaBuyId) -> Result<()> {
        call.stage(Binding::table(call).write(buy, &self.binding)?);
        if let Some(due) = self.binding.next_check {
            call.stage(delivery::timer(call, buy, due)?);
        }
        Ok(())
    }
}

/// Asks about a new buy. There is no approval if the account has no agent to ask.
pub(crate) async fn purchase(
    call: Call<'_>,
    request: &CreateMediaBuyRequest,
    order: &Order,
) -> Result<Option<Approval>> {
    let token = request.governance_context.as_deref();
    let Some(agent) = agent_to_ask(call, token).await? else { return Ok(None) };
    let (planned_delivery, total) = governance::planned_purchase(request, order, Timestamp::now())?;
    let by_plan = Binding { plan_id: request.plan_id.clone(), ..Binding::default() };
    let mut binding = Box::pin(bind(call, &agent, token, total, by_plan)).await?;

    let mut check = binding.check(call, GovernancePhase::Purchase, &planned_delivery)?;
    check.invoice_recipient = without_bank(&request.invoice_recipient);
    Box::pin(binding.consult(call, &agent, &check, Some(total))).await?;
    Ok(Some(Approval { binding, planned_delivery }))
}

/// Asks about a change, unless all of it lessens the commitment. So a buyer can pause, cut or
/// cancel while its agent is down.
pub(crate) async fn modification(
    call: Call<'_>,
    before: &BuyRecord,
    after: &BuyRecord,
    request: &UpdateMediaBuyRequest,
) -> Result<Option<Approval>> {
    let raised = governance::commits_more(before, request);
    if raised.is_empty() {
        return Ok(None);
    }
    let token = request.governance_context.as_deref();
    let Some(agent) = agent_to_ask(call, token).await? else { return Ok(None) };
    let planned_delivery = governance::planned_buy(after)?;
    let more = governance::added_commitment(before, after)?;
    let stored = Binding::table(call).get(before.id()).await?.unwrap_or_default();
    let mut binding = Box::pin(bind(call, &agent, token, more, stored)).await?;

    let commitment = CheckGovernanceRequestExecutionCommitment::new(more.to_f64(), more.currency());
    let mut check = binding
        .check(call, GovernancePhase::Modification, &planned_delivery)?
        .execution_commitment(commitment)
        .modification_summary(format!("Changes {}.", Vec::from_iter(raised).join(", ")));
    check.invoice_recipient = without_bank(&request.invoice_recipient);
    let promised = binding.next_check;
    Box::pin(binding.consult(call, &agent, &check, Some(more))).await?;
    binding.next_check = binding.next_check.or(promised);
    Ok(Some(Approval { binding, planned_delivery }))
}

/// Lets a governed account only stop a buy of which the server has no record, since no other change can be priced.
pub(crate) async fn unknown_buy(call: Call<'_>, request: &UpdateMediaBuyRequest) -> Result<()> {
    let token = request.governance_context.as_deref();
    if governance::only_stops(request) || agent_to_ask(call, token).await?.is_none() {
        return Ok(());
    }
    let message = "this seller cannot tell the account's governance agent what this buy would become, so it can only be paused or canceled";
    Err(Error::new(ErrorCode::UnsupportedFeature, message)
        .at(pointer!(UpdateMediaBuyRequest.media_buy_id)))
}

/// The account's governance agent, if it is to be asked.
///
/// A buyer that sends a signed approval counts on its check, so that is refused if there is no agent to make it.
/// A mock account is told nothing of the kind, since its agent may be one that is never contacted.
async fn agent_to_ask(
    call: Call<'_>,
    token: Option<&str>,
) -> Result<Option<GovernanceAgentRegistration>> {
    let is_signed = token.is_some_and(|token| Token::parse(token).is_ok());
    match agent_of(call).await? {
        None if is_signed && call.mode() != Mode::Mock => Err(no_agent()),
        agent => Ok(agent.filter(|agent| !is_out_of_reach(call, agent))),
    }
}

/// The binding of a request whose `token` approves `price`.
///
/// A buyer of an earlier release may send none and rely on the `earlier` binding, which its agent then judges.
async fn bind(
    call: Call<'_>,
    agent: &GovernanceAgentRegistration,
    token: Option<&str>,
    price: Money,
    earlier: Binding,
) -> Result<Binding> {
    let Some(token) = token else {
        let is_bound = earlier.governance_context.is_some() || earlier.plan_id.is_some();
        // A buy that was approved request by request stays so, whichever release a change names.
        let may_rely = call.scope().version < BOUND_SINCE && earlier.subject.is_none();
        return if is_bound && may_rely { Ok(earlier) } else { Err(no_context()) };
    };
    let claims = verification::intent(call, agent.url.as_str(), token).await?;
    verification::check_price(&claims, price)?;
    Ok(Binding {
        governance_context: Some(token.to_owned()),
        audience: Some(claims.aud),
        subject: claims.authorized_task.map(|_| claims.sub),
        ..earlier
    })
}

/// The agent is never sent bank details.
fn without_bank(recipient: &Option<Box<BusinessEntity>>) -> Option<Box<BusinessEntity>> {
    let mut recipient = recipient.clone()?;
    recipient.bank = None;
    Some(recipient)
}
