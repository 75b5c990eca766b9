//! Asks the buyer's governance agent before money is committed, for an agent that opts in.

#[cfg(feature = "media-buy")]
pub(crate) mod buys;

use super::Rules;
use super::accounts::Registered;
use crate::platform::Platform;
use crate::server::{Call, Server};
use crate::types::ErrorCode;
use crate::types::json::Node;
use crate::{Error, Result};

/// The adopter's choice to honour `sync_governance`.
#[derive(Clone, Copy)]
struct Aware;

impl<P: Platform> Server<P> {
    /// Holds an account that has a governance agent to it.
    ///
    /// A buy, and a change that commits more, need a `governance_context` and then that agent's
    /// approval of the planned delivery. If it cannot be reached, nothing is booked.
    ///
    /// The protocol has no such call for `activate_signal` and `acquire_rights`. Those are refused
    /// without a `governance_context`, but the SDK does not verify one: the handler must.
    pub fn governance_aware(mut self) -> Self {
        self.settings.insert(Aware);
        self
    }
}

#[cfg(feature = "media-buy")]
fn is_aware(rules: &Rules) -> bool {
    rules.setting::<Aware>().is_some()
}

pub(super) fn install(rules: &mut Rules) {
    // Declaring the capability or the specialism opts in too, so that it is never claimed and not done.
    if rules.claims("governance-aware-seller")
        || rules.capability("/media_buy/governance_aware") == Some(&true.into())
    {
        rules.settings.insert(Aware);
    } else if rules.setting::<Aware>().is_none() {
        return;
    }
    #[cfg(feature = "media-buy")]
    buys::install(rules);
    rules.gate(|call| Box::pin(require_context(call)));
}

async fn require_context(call: Call<'_>) -> Result<()> {
    let text = |member| call.input.get(member).and_then(Node::as_str);
    let commits = match call.tool.name {
        "activate_signal" => text("action") != Some("deactivate"),
        name => name == "acquire_rights",
    };
    if !commits || text("governance_context").is_some() {
        return Ok(());
    }
    let governed = |account: &Registered| account.governance.is_some();
    if call.scope().key.is_some() {
        return Registered::of(call).await?.filter(governed).map_or(Ok(()), |_| Err(no_context()));
    }
    // Leaving the account out must not be a way around its agent.
    if Registered::table(call).all().await?.iter().any(governed) {
        let message = "some of this caller's accounts have a governance agent, so name the account";
        return Err(Error::new(ErrorCode::AccountRequired, message).at("/account"));
    }
    Ok(())
}

fn no_context() -> Error {
    Error::new(ErrorCode::PermissionDenied, "this account's governance agent has not approved this")
        .at("/governance_context")
        .suggestion(
            "Call check_governance on that agent, and send the governance_context that it gives.",
        )
}
