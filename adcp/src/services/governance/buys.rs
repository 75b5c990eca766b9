//! The approval of a media buy, and of a change that commits more.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::consultation::Binding;
use super::renewal::{self, Asked};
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
        let renewed = Asked::earlier(call)?.map(|own| own.binding);
        let binding = renewed.as_ref().unwrap_or(&self.binding);
        call.stage(Binding::table(call).write(buy, binding)?);
        if let Some(due) = binding.next_check {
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
    let binding = Box::pin(bind(call, &agent, token, total, by_plan)).await?;

    let mut check = binding.check(call, GovernancePhase::Purchase, &planned_delivery)?;
    check.invoice_recipient = without_bank(&request.invoice_recipient);
    let binding = Box::pin(Asked { binding, check, price: total }.ask(call, &agent)).await?;
    Ok(Some(Approval { binding, planned_delivery }))
}

/// Asks again about a new buy that has waited. Its account may have had no agent when it came.
pub(crate) async fn renew_purchase(
    call: Call<'_>,
    request: &CreateMediaBuyRequest,
    order: &Order,
) -> Result<()> {
    if renewal::is_due(call) {
        Box::pin(purchase(call, request, order)).await?;
    }
    Ok(())
}

/// Asks again about a change that was approved, and has waited since.
pub(crate) async fn renew_modification(call: Call<'_>) -> Result<()> {
    if renewal::is_due(call)
        && let Some(asked) = Asked::earlier(call)?
        && let Some(agent) = agent_to_ask(call, None).await?
    {
        Box::pin(asked.ask(call, &agent)).await?;
    }
    Ok(())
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
    let binding = Box::pin(bind(call, &agent, token, more, stored)).await?;

    let commitment = CheckGovernanceRequestExecutionCommitment::new(more.to_f64(), more.currency());
    let mut check = binding
        .check(call, GovernancePhase::Modification, &planned_delivery)?
        .execution_commitment(commitment)
        .modification_summary(format!("Changes {}.", Vec::from_iter(raised).join(", ")));
    check.invoice_recipient = without_bank(&request.invoice_recipient);
    let binding = Box::pin(Asked { binding, check, price: more }.ask(call, &agent)).await?;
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
    // The buyer's token may have expired while the request waited. The seller's own then stands for it.
    if let Some(asked) = Asked::earlier(call)? {
        return Ok(asked.binding);
    }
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
