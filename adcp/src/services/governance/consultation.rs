//! One execution check: the call to the account's governance agent, and the check of its token.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{no_context, verification};
use crate::domain::governance::Decision;
use crate::governance::{Expected, Phase};
use crate::server::Call;
use crate::services::peer::{Credentials, Peer};
use crate::store::Table;
use crate::types::tools::CheckGovernance;
use crate::types::{
    CheckGovernanceRequest, ErrorCode, GovernanceAgentRegistration, GovernancePhase, PlanId,
    PlannedDelivery, Wire,
};
use crate::wire::signing::Legacy;
use crate::{Error, Money, Result};

/// What ties a check to the buyer's plan. The latest one of each buy is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Binding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub governance_context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<PlanId>,
    /// The URL by which the agent knows this seller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// The agent's id of the action, if the buyer's approval named its request. Each later token must have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// When the agent wants to hear of the buy's delivery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_check: Option<Timestamp>,
    /// The end of the last period that it has heard of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_until: Option<Timestamp>,
}

impl Binding {
    pub fn table(call: Call<'_>) -> Table<'_, Binding> {
        call.of_account("governance_approval")
    }

    /// The fields that every check has.
    pub fn check(
        &self,
        call: Call<'_>,
        phase: GovernancePhase,
        planned: &PlannedDelivery,
    ) -> Result<CheckGovernanceRequest> {
        let caller = self.audience.clone().map_or_else(|| call.engine.agent_url(), Ok)?;
        let mut check =
            CheckGovernanceRequest::new(caller).phase(phase).planned_delivery(planned.clone());
        check.governance_context.clone_from(&self.governance_context);
        check.plan_id.clone_from(&self.plan_id);
        Ok(check)
    }

    /// Succeeds only if the agent approves `check`, in a token that covers `price`. That token then takes the last one's place.
    pub async fn consult(
        &mut self,
        call: Call<'_>,
        agent: &GovernanceAgentRegistration,
        check: &CheckGovernanceRequest,
        price: Option<Money>,
    ) -> Result<()> {
        let (token, next_check) = ask(call, agent, check).await?;
        if let Some(token) = &token {
            let audiences = [check.caller.as_str()];
            let phase = match check.phase {
                Some(GovernancePhase::Modification) => Phase::Modification,
                Some(GovernancePhase::Delivery) => Phase::Delivery,
                _ => Phase::Purchase,
            };
            let mut expected = Expected::new(agent.url.as_str(), &audiences, phase);
            expected.caller = Some(check.caller.as_str());
            expected.subject = self.subject.as_deref();
            expected.media_buy_id =
                check.planned_delivery.as_ref().and_then(|own| own.media_buy_id.as_deref());
            let claims = verification::verify(call, token, &expected).await.map_err(unavailable)?;
            if let Some(price) = price {
                let covered = match self.subject {
                    Some(_) => claims.covers(price),
                    None => verification::check_price(&claims, price),
                };
                covered.map_err(unavailable)?;
            }
        } else if self.subject.is_some() {
            return Err(unavailable("its approval has no governance_context"));
        }
        self.governance_context = token.or(self.governance_context.take());
        self.next_check = next_check;
        Ok(())
    }
}

/// The token of the agent's approval, and when it wants the next check.
async fn ask(
    call: Call<'_>,
    agent: &GovernanceAgentRegistration,
    check: &CheckGovernanceRequest,
) -> Result<(Option<String>, Option<Timestamp>)> {
    let secret = Legacy::from_block(&agent.authentication.to_value()).map_err(unavailable)?;
    let peer = Peer {
        url: agent.url.as_str(),
        destinations: call.engine.outbox.destinations(),
        credentials: Credentials::Registered(secret),
    };
    let response = match peer.call::<CheckGovernance>(call, check).await.map_err(unavailable)? {
        Ok(response) => response,
        Err(error) if *error.code() == ErrorCode::PermissionDenied => return Err(no_context()),
        // The agent will not judge by a plan's id alone, and a retry cannot change that.
        Err(error) if check.governance_context.is_none() && !error.is_transient() => {
            return Err(no_context());
        }
        Err(error) => return Err(unavailable(format!("it answered {}", error.code().as_str()))),
    };
    match Decision::read(&response, Timestamp::now()) {
        Decision::Approved { renewed_context, next_check } => Ok((renewed_context, next_check)),
        Decision::Refused(error) => Err(error),
        Decision::Unusable(why) => Err(unavailable(why)),
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    let message = "the account's governance agent gave no decision";
    Error::new(ErrorCode::GovernanceUnavailable, message).cause(cause)
}
