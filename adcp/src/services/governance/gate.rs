//! The approval of a tool whose price only its handler knows: a signal, rights, a paid build, or a
//! compact tool that the adapter writes itself.

use serde::{Deserialize, Serialize};

use super::verification::{self, Sent};
use super::{agent_of, is_priced, no_agent, no_context};
use crate::governance::Claims;
use crate::platform::{Ctx, Pass, Platform};
use crate::server::{Call, Registry};
use crate::services::accounts::Registered;
use crate::types::json::Node;
use crate::types::{ErrorCode, Tool, ToolInfo, tools};
use crate::{Error, Money, Result};

/// The journal's entry for the [`Cover`] of a governed request.
const COVER: &str = "governance cover";

/// What a governed account's request came with.
#[derive(Serialize, Deserialize)]
enum Cover {
    Approved(Box<Claims>),
    /// No approval, so the request may go on only if it commits nothing.
    Nothing,
}

/// Whether a request commits money, as far as its fields show.
#[derive(PartialEq)]
enum Commits {
    Yes,
    /// That depends on a state or a price that only the handler has.
    Perhaps,
    No,
}

type Rule = fn(Call<'_>) -> Result<Commits>;

const RULES: &[(&ToolInfo, Rule)] = &[
    #[cfg(feature = "signals")]
    (tools::ActivateSignal::INFO, |call| {
        let deactivate = Some(crate::types::ActivateSignalRequestAction::Deactivate);
        let ends = call.request::<tools::ActivateSignal>()?.action == deactivate;
        Ok(if ends { Commits::No } else { Commits::Yes })
    }),
    #[cfg(feature = "brand")]
    (tools::AcquireRights::INFO, |_| Ok(Commits::Yes)),
    #[cfg(feature = "brand")]
    (tools::UpdateRights::INFO, |call| {
        let change = call.request::<tools::UpdateRights>()?;
        let only_pauses = change.paused == Some(true)
            && change.end_date.is_none()
            && change.impression_cap.is_none()
            && change.pricing_option_id.is_none();
        Ok(if only_pauses { Commits::No } else { Commits::Perhaps })
    }),
    #[cfg(feature = "media-buy")]
    (tools::BuildCreative::INFO, |call| {
        let build = call.request::<tools::BuildCreative>()?;
        let is_estimate = build.mode == Some(crate::types::BuildCreativeRequestMode::Estimate);
        let is_retrieval = build.creative_id.is_some() && build.message.is_none();
        // An agent states a price in a transformer, and is told of billable use by `report_usage`.
        let may_cost = build.transformer_id.is_some()
            || is_priced(&call.engine.registry, call.tool)
            || (call.handles::<tools::ReportUsage>() && !is_retrieval);
        Ok(if may_cost && !is_estimate { Commits::Perhaps } else { Commits::No })
    }),
    #[cfg(feature = "media-buy")]
    (tools::BuyProducts::INFO, |_| Ok(Commits::Yes)),
    #[cfg(feature = "media-buy")]
    (tools::AcceptProposal::INFO, |_| Ok(Commits::Perhaps)),
    #[cfg(feature = "media-buy")]
    (tools::ControlMediaBuy::INFO, |call| {
        let control = call.request::<tools::ControlMediaBuy>()?;
        let only_stops = crate::domain::governance::only_stops(&control);
        Ok(if only_stops { Commits::No } else { Commits::Perhaps })
    }),
];

/// The tools that this gate guards.
pub(super) fn tools(registry: &Registry) -> impl Iterator<Item = &'static ToolInfo> {
    RULES.iter().map(|(tool, _)| *tool).filter(|tool| registry.handles(tool))
}

/// The tools whose buys the server prices itself, and asks the governance agent about.
pub(super) fn consulted(registry: &Registry) -> impl Iterator<Item = &'static ToolInfo> {
    const BUYING: &[&ToolInfo] = &[
        #[cfg(feature = "media-buy")]
        tools::CreateMediaBuy::INFO,
        #[cfg(feature = "media-buy")]
        tools::UpdateMediaBuy::INFO,
        #[cfg(feature = "media-buy")]
        tools::BuyProducts::INFO,
        #[cfg(feature = "media-buy")]
        tools::AcceptProposal::INFO,
        #[cfg(feature = "media-buy")]
        tools::ControlMediaBuy::INFO,
    ];
    let is_gated = |tool: &ToolInfo| tools(registry).any(|own| own.index == tool.index);
    BUYING.iter().copied().filter(move |tool| registry.offers(tool) && !is_gated(tool))
}

pub(super) async fn check(call: Call<'_>) -> Result<()> {
    let registry = &call.engine.registry;
    let token = call.input.get(field!(CheckGovernanceRequest.governance_context));
    let token = token.and_then(Node::as_str);
    if token.is_some() && consulted(registry).any(|tool| tool.index == call.tool.index) {
        Sent::of(call).await?;
    }
    let rule = RULES.iter().find(|(tool, _)| tool.index == call.tool.index);
    match rule.filter(|_| registry.handles(call.tool)).map(|(_, rule)| rule(call)).transpose()? {
        None | Some(Commits::No) => Ok(()),
        // A later attempt would take any entry in the journal to mean that the gate was passed.
        Some(commits) => Box::pin(require_approval(call, token, commits))
            .await
            .inspect_err(|_| call.scope().journal.remove(Sent::NAME)),
    }
}

async fn require_approval(call: Call<'_>, token: Option<&str>, commits: Commits) -> Result<()> {
    let cover = match (agent_of(call).await?, token) {
        (None, _) if call.scope().key.is_none() && has_governed_account(call).await? => {
            // Leaving the account out must not be a way around its agent.
            let message =
                "some of this caller's accounts have a governance agent, so name the account";
            let at = pointer!(ListAccountsRequest.account);
            return Err(Error::new(ErrorCode::AccountRequired, message).at(at));
        }
        (None, None) => return Ok(()),
        (None, Some(_)) => return Err(no_agent()),
        (Some(agent), Some(token)) => {
            Cover::Approved(Box::new(verification::intent(call, agent.url.as_str(), token).await?))
        }
        (Some(_), None)
            if commits == Commits::Perhaps && is_priced(&call.engine.registry, call.tool) =>
        {
            Cover::Nothing
        }
        (Some(_), None) => return Err(no_context()),
    };
    call.scope().journal.keep(COVER, &cover)
}

async fn has_governed_account(call: Call<'_>) -> Result<bool> {
    Ok(Registered::table(call).all().await?.iter().any(|account| account.governance.is_some()))
}

impl<P: Platform> Ctx<P> {
    /// Succeeds if the account has no governance agent, or if that agent's approval of this request covers `price`.
    ///
    /// Call it in the handler of a tool that you name to [`Server::checks_price`](crate::server::Server::checks_price),
    /// before any write, whenever the request commits more: for a change, with the increase. Do not call it for a cut.
    pub fn check_price(&self, price: Money) -> Result<()> {
        match self.scope().journal.recall(COVER)? {
            Some(Cover::Approved(claims)) => Ok(verification::check_price(&claims, price)?),
            Some(Cover::Nothing) => Err(no_context()),
            None if Pass::current().is_some_and(|pass| pass.call.starts_with("job ")) => {
                Err(Error::config("`check_price` belongs in the handler, not in its job"))
            }
            None => Ok(()),
        }
    }
}
