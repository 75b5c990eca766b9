//! All test state: the controller's scenarios, its fixtures, and the allowances that storyboards need.
//!
//! The overlay wraps the adapter's handlers from outside, for the accounts that have one. A service
//! cannot tell that it is there, so the storyboards test the rules that live accounts get.

mod accounts;
#[cfg(feature = "media-buy")]
mod compact;
#[cfg(feature = "media-buy")]
mod creatives;
#[cfg(feature = "media-buy")]
mod discovery;
mod dispatch;
pub(crate) mod fixtures;
#[cfg(any(feature = "media-buy", feature = "signals"))]
pub(crate) mod forced_response;
pub(crate) mod json;
#[cfg(feature = "media-buy")]
mod measurement;
#[cfg(feature = "media-buy")]
mod provenance;
mod refusal;
mod runs;
#[cfg(feature = "media-buy")]
mod sales;
#[cfg(feature = "sponsored-intelligence")]
mod sessions;
#[cfg(feature = "signals")]
mod signals;
#[cfg(feature = "media-buy")]
mod studio;
#[cfg(feature = "media-buy")]
mod syncs;
mod tasks;
#[cfg(feature = "media-buy")]
mod terms;
mod traffic;
#[cfg(feature = "media-buy")]
mod upstream_only;

use futures_util::future::BoxFuture;
use serde_json::Value;

pub(crate) use self::refusal::{Refusal, text};
use self::traffic::Traffic;
use crate::Result;
use crate::mode::Mode;
use crate::platform::{Caller, Scope, Step};
use crate::server::envelope::Sealed;
use crate::server::overlay::TestController;
use crate::server::{Call, Engine, Registry, Work};
use crate::store::Table;
use crate::types::json::Node;
use crate::wire::Version;

/// Runs a scenario on the request's `params`, and gives the members of its answer other than `success`.
type Scenario = for<'a> fn(Node<'a>, Call<'a>) -> BoxFuture<'a, Result<Value, Refusal>>;

const TRAFFIC: &str = "query_upstream_traffic";

pub(crate) struct Controller {
    /// The scenarios of the accounts that have an overlay.
    scenarios: Vec<(&'static str, Scenario)>,
    sandbox_overlay: bool,
    /// Whether the agent governs plans and sells nothing. A buyer and its sellers then work on one plan.
    only_governs: bool,
    traffic: Traffic,
}

/// Wraps the handlers that the agent has, and offers their scenarios.
pub(crate) fn install(registry: &mut Registry, sandbox_overlay: bool) -> Controller {
    let mut controller = Controller {
        scenarios: Vec::new(),
        sandbox_overlay,
        only_governs: only_governs(registry),
        traffic: Traffic::default(),
    };

    accounts::install(registry, &mut controller);
    tasks::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    discovery::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    sales::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    creatives::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    provenance::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    measurement::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    compact::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    studio::install(registry, &mut controller);
    #[cfg(feature = "media-buy")]
    syncs::install(registry, &mut controller);
    #[cfg(feature = "signals")]
    signals::install(registry, &mut controller);
    #[cfg(feature = "sponsored-intelligence")]
    sessions::install(registry, &mut controller);
    controller
}

/// Whether an adapter handles the tool of this name, which the build's features may leave out.
fn handles(registry: &Registry, name: &str) -> bool {
    crate::types::TOOLS.iter().any(|tool| tool.name == name && registry.handles(tool))
}

fn only_governs(registry: &Registry) -> bool {
    handles(registry, "check_governance") && !handles(registry, "create_media_buy")
}

impl Controller {
    /// Offers a scenario to the accounts that have an overlay.
    fn scenario(&mut self, name: &'static str, run: Scenario) {
        self.scenarios.push((name, run));
    }

    /// Whether accounts in `mode` may be seeded and forced.
    fn has_overlay(&self, mode: Mode) -> bool {
        mode == Mode::Mock || (mode == Mode::Sandbox && self.sandbox_overlay)
    }

    /// The SDK's own scenarios for the overlay of an account in `mode`.
    fn defaults(
        &self,
        engine: &Engine,
        mode: Mode,
    ) -> impl Iterator<Item = (&'static str, Scenario)> {
        let offered = self.has_overlay(mode) && !engine.own_scenarios.replace_defaults;
        self.scenarios.iter().copied().filter(move |_| offered)
    }
}

impl TestController for Controller {
    /// A storyboard books under one of a caller's accounts and reads under another.
    fn pool(&self, caller: &Caller, mode: Mode) -> Option<String> {
        self.has_overlay(mode).then(|| format!("tests-of-{}", caller.name()))
    }

    /// Storyboards validate input under the prerelease that brought the tool.
    fn release_for(&self, tool: &crate::types::ToolInfo, pin: &str) -> Option<Version> {
        let (release, _) = pin.split_once('-').filter(|_| tool.name == "validate_input")?;
        Version::negotiate(Some(release), None).ok()
    }

    fn wrap_account<'a>(
        &'a self,
        scope: &'a mut Scope,
        work: &'a Work,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            // With a holder for each caller, a seller could not find its buyer's plan.
            if self.only_governs && scope.account.mode == Mode::Sandbox {
                scope.pool = Some(scope.account.id.clone());
            }
            scope.runs_storyboards = runs::is_on(scope).await?;
            accounts::wrap_account(scope, work).await
        })
    }

    #[cfg(feature = "media-buy")]
    fn read_upstream<'a>(&'a self, call: Call<'a>) -> Option<BoxFuture<'a, Result<Step>>> {
        upstream_only::is_asked(call)
            .then(|| Box::pin(upstream_only::read(call, &self.traffic)) as _)
    }

    fn scenarios(&self, engine: &Engine, mode: Mode) -> Vec<&'static str> {
        let mut names: Vec<_> = self.defaults(engine, mode).map(|(name, _)| name).collect();
        names.extend((!engine.own_scenarios.replace_defaults).then_some(TRAFFIC));
        names.extend(engine.own_scenarios.names);
        names.sort_unstable();
        names.dedup();
        names
    }

    fn serve<'a>(
        &'a self,
        engine: &'a Engine,
        caller: &'a Caller,
        input: Node<'a>,
        version: Version,
    ) -> BoxFuture<'a, Result<Sealed>> {
        Box::pin(self.control(engine, caller, input, version))
    }

    fn shares_task(&self, call: Call<'_>, deferred: &crate::platform::Deferred) -> bool {
        tasks::is_shared(call, deferred)
    }

    fn waives_operation_id(
        &self,
        call: Call<'_>,
        webhook: &crate::types::PushNotificationConfig,
    ) -> bool {
        tasks::waives_operation_id(call, webhook)
    }

    fn observe(&self, scope: &Scope) {
        self.traffic.record(scope);
    }
}

/// The overlay's records of one kind, which a caller's test accounts share. Wrappers and scenarios
/// run only for accounts that have an overlay.
fn table<'a, T>(call: Call<'a>, kind: &'static str) -> Table<'a, T> {
    call.of_caller(kind)
}
