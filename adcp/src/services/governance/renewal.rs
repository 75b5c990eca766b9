//! A request that waits, for staff or for a retry, is put to its governance agent again before it writes.
//!
//! Meanwhile the plan may have been cut, or the approval withdrawn and its amount given to another buy.

use serde::{Deserialize, Serialize};

use super::consultation::Binding;
use crate::platform::journal::{CallEntry, CallState, Target};
use crate::server::Call;
use crate::types::{CheckGovernanceRequest, GovernanceAgentRegistration};
use crate::{Money, Result};

/// The journal's entry for the request's last approved check.
const ASKED: &str = "governance check";

/// The check of a purchase or a change.
#[derive(Serialize, Deserialize)]
pub(super) struct Asked {
    pub binding: Binding,
    pub check: CheckGovernanceRequest,
    pub price: Money,
}

/// Marks an attempt in which the agent has approved.
#[derive(Clone)]
struct Approved;

impl Asked {
    /// The request's last approved check, with the binding that it gave.
    pub fn earlier(call: Call<'_>) -> Result<Option<Asked>> {
        call.scope().journal.recall(ASKED)
    }

    /// Succeeds only if the agent approves, and gives the new binding.
    pub async fn ask(
        mut self,
        call: Call<'_>,
        agent: &GovernanceAgentRegistration,
    ) -> Result<Binding> {
        let promised = self.binding.next_check;
        self.check.governance_context.clone_from(&self.binding.governance_context);
        self.binding.consult(call, agent, &self.check, Some(self.price)).await?;
        self.binding.next_check = self.binding.next_check.or(promised);
        call.scope().journal.keep(ASKED, &self)?;
        call.scope().handed_on.lock().insert(Approved);
        Ok(self.binding)
    }
}

/// Whether an earlier attempt made the request's checks, and its handler has yet to write.
///
/// One that has begun to write is finished on the approval that it has, since a refusal would leave it half made.
pub(super) fn is_due(call: Call<'_>) -> bool {
    let journal = &call.scope().journal;
    let has_waited = {
        let attempt = journal.attempt();
        attempt.is_resumed && !attempt.may_repeat
    };
    let has_begun = |(name, own): &(String, CallEntry)| {
        let is_own = matches!(&own.target, Target::Handler(frame) if frame.tool == call.tool.name);
        let is_open = own.has_steps && matches!(own.state, CallState::Open);
        let steps = journal.steps(Some(name));
        let has_written = steps.iter().any(|(_, step)| step.stands() || step.is_in_doubt());
        is_own && !own.is_follow_up && (has_written || !is_open)
    };
    has_waited
        && call.scope().handed_on.lock().get::<Approved>().is_none()
        && !journal.calls().iter().any(has_begun)
}
