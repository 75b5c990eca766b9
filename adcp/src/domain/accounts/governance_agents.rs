//! Which governance agents a seller accepts.

use crate::types::{
    AcceptedGovernanceAgents, AcceptedGovernanceAgentsAnyOfItem as Matcher, ErrorCode,
    GovernanceAgentNotAccepted as Details, GovernanceAgentNotAcceptedDisclosed,
    GovernanceAgentNotAcceptedOpaque, Url, Wire,
};
use crate::{Error, Result};

/// Whether some matcher is not an address, so that only the adopter can apply it.
pub(crate) fn needs_handler(accepted: &AcceptedGovernanceAgents) -> bool {
    accepted.any_of.iter().any(|own| !matches!(own, Matcher::AgentUrl(_)))
}

/// Refuses an agent that no matcher can accept. The error never repeats more of its address than the origin.
pub(crate) fn check(accepted: &AcceptedGovernanceAgents, agent: &Url) -> Result<()> {
    let is_listed =
        |own: &Matcher| matches!(own, Matcher::AgentUrl(own) if own.agent_url == *agent);
    if needs_handler(accepted) || accepted.any_of.iter().any(is_listed) {
        return Ok(());
    }
    let details: Details = match agent.parse().ok().filter(|url| url.scheme() == "https") {
        Some(url) => {
            let origin = url.origin().ascii_serialization();
            GovernanceAgentNotAcceptedDisclosed::new(origin, accepted.clone()).into()
        }
        None => GovernanceAgentNotAcceptedOpaque::new().into(),
    };
    let message = "this seller does not accept that governance agent";
    Err(Error::new(ErrorCode::GovernanceAgentNotAccepted, message).details(details.to_value()))
}
