//! A signals agent: it sells a marketplace's audience cohorts, and activates them where the buyer asks.
//!
//! ```sh
//! adcp mock-server signal-marketplace &
//! cargo run --example signals_agent -- --config adcp/examples/signals_agent.toml
//! ```

mod marketplace;

use std::collections::HashMap;
use std::time::Duration;

use adcp::prelude::*;
use serde::Deserialize;
use serde_json::json;

use marketplace::{Activation, Cohort, Cohorts, Outlet, Outlets};

/// The waits, in milliseconds, between looks at a new activation. After them it is reported as not yet live.
const WAITS: [u64; 4] = [100, 200, 400, 800];

struct Marketplace {
    directory: Directory,
    operators: HashMap<String, Operator>,
}

/// One operator's settings, from `[adapter.OPERATOR]` in the configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operator {
    /// The operator's own names for platforms, each with the marketplace's code of that platform.
    platform_names: HashMap<String, String>,
}

#[adcp::platform]
impl Platform for Marketplace {
    /// The marketplace's id of the operator.
    type Account = String;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        let account = Account::new(found.account_id, found.mode, found.tenant.clone());
        Ok(account.with_header("x-operator-id", &found.tenant))
    }

    /// Each write carries the request's key, by which the upstream spots a repeat, so a lost one can be sent again.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Signals for Marketplace {
    /// Offers every cohort, the best match first. The SDK looks up, filters and pages.
    ///
    /// The marketplace does not say in which countries a cohort may be used.
    #[refuses(countries)]
    async fn get_signals(&self, req: GetSignalsRequest, cx: &Ctx<Self>) -> Reply<GetSignals> {
        let Cohorts { mut cohorts } = cx.upstream().get(["v2", "cohorts"]).await?;
        let outlets: Outlets = cx.upstream().get(["v2", "destinations"]).await?;
        let brief = req.signal_spec.unwrap_or_default().to_lowercase();
        cohorts.sort_by_cached_key(|cohort| std::cmp::Reverse(cohort.relevance(&brief)));

        let is_narrowed = req.destinations.is_some();
        let asked = req.destinations.unwrap_or_else(|| outlets.all());
        let reachable: Vec<(&Destination, &Outlet)> =
            asked.iter().filter_map(|to| Some((to, self.outlet(to, &outlets, cx)?))).collect();
        if is_narrowed && reachable.is_empty() {
            cohorts.clear();
        }
        let activations = current_activations(&reachable, cx).await?;
        let signals = cohorts.iter().map(|cohort| {
            let deployments = reachable.iter().filter_map(|(to, outlet)| {
                let activation = activations.get(&place(&cohort.cohort_id, &outlet.destination_id));
                marketplace::deployment(to, activation)
            });
            cohort.signal(deployments)
        });
        // Each operator has its own cohorts and prices, so the response keeps the default `cache_scope`, `account`.
        done(GetSignalsResponse::new().signals(signals))
    }

    /// The marketplace delivers to the operator's one seat at each platform, and cannot end an activation
    /// early. So this declares neither `destinations(account)` nor `action`, and the SDK refuses both.
    async fn activate_signal(
        &self,
        req: ActivateSignalRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ActivateSignal> {
        let cohort = find_cohort(&req.signal_agent_segment_id, cx).await?;
        let Some(price) = cohort
            .pricing
            .iter()
            .find(|price| req.pricing_option_id.as_deref() == Some(&price.pricing_id))
        else {
            return Err(Error::invalid(
                "/pricing_option_id",
                "choose one of the signal's pricing_options",
            ));
        };
        // Every destination is checked before any is paid for.
        let outlets: Outlets = cx.upstream().get(["v2", "destinations"]).await?;
        let mut chosen = Vec::new();
        for (index, to) in req.destinations.iter().enumerate() {
            let unknown = || {
                Error::invalid(
                    format!("/destinations/{index}"),
                    "the marketplace does not deliver there",
                )
            };
            chosen.push((to, self.outlet(to, &outlets, cx).ok_or_else(unknown)?));
        }
        // The SDK has verified a governed account's approval, all but its amount.
        cx.check_price(price.minimum(chosen.len())?)?;

        let mut deployments = Vec::new();
        for (to, outlet) in chosen {
            let order = json!({
                "cohort_id": cohort.cohort_id,
                "destination_id": outlet.destination_id,
                "pricing_id": price.pricing_id,
                "client_request_id": cx.idempotency_key().map(|key| place(key, &outlet.destination_id)),
            });
            let mut activation: Activation =
                cx.upstream().post(["v2", "activations"], &order).await?;
            remember(&activation, cx).await?;
            for wait in WAITS {
                if activation.is_pending() {
                    tokio::time::sleep(Duration::from_millis(wait)).await;
                    activation = refresh(&activation, cx).await?;
                }
            }
            deployments.extend(marketplace::deployment(to, Some(&activation)));
        }
        done(ActivateSignalSuccess::new(deployments))
    }
}

impl Marketplace {
    fn outlet<'a>(&self, to: &Destination, all: &'a Outlets, cx: &Ctx<Self>) -> Option<&'a Outlet> {
        match to {
            Destination::Agent(to) => all.of_agent(&to.agent_url),
            Destination::Platform(to) => {
                let operator = self.operators.get(cx.account().as_str());
                let code = operator.and_then(|own| own.platform_names.get(&to.platform));
                all.of_platform(code.unwrap_or(&to.platform))
            }
            _ => None,
        }
    }
}

async fn find_cohort(id: &str, cx: &Ctx<Marketplace>) -> Result<Cohort> {
    cx.upstream().get(["v2", "cohorts", id]).await.map_err(|error| match error.upstream_status() {
        // Another operator's cohort must look like one that does not exist.
        Some(403 | 404) => Error::new(ErrorCode::ReferenceNotFound, "no such signal")
            .at("/signal_agent_segment_id"),
        _ => error,
    })
}

/// The account's activations at these outlets, as the marketplace reports them now.
///
/// The marketplace cannot list activations, so their ids are kept in the agent's store.
async fn current_activations(
    outlets: &[(&Destination, &Outlet)],
    cx: &Ctx<Marketplace>,
) -> Result<HashMap<String, Activation>> {
    let mut current = HashMap::new();
    for known in cx.records::<Activation>("activation").all().await? {
        let is_asked = outlets.iter().any(|(_, own)| own.destination_id == known.destination_id);
        if is_asked && !known.has_expired() {
            let place = place(&known.cohort_id, &known.destination_id);
            current.insert(place, refresh(&known, cx).await?);
        }
    }
    Ok(current)
}

async fn refresh(known: &Activation, cx: &Ctx<Marketplace>) -> Result<Activation> {
    cx.upstream().get(["v2", "activations", &known.activation_id]).await
}

async fn remember(activation: &Activation, cx: &Ctx<Marketplace>) -> Result<()> {
    cx.records("activation")
        .put(&place(&activation.cohort_id, &activation.destination_id), activation)
        .await
}

fn place(what: &str, destination: &str) -> String {
    format!("{what}@{destination}")
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    let agent = Marketplace { directory: config.directory(), operators: config.adapter()? };
    Server::new(agent, config.api_keys())
        .claim(SignalMarketplace)
        .capabilities(SignalsCapabilities::new().discovery_modes([
            SignalsCapabilitiesDiscoveryMode::Brief,
            SignalsCapabilitiesDiscoveryMode::Wholesale,
        ]))
        .checks_price::<ActivateSignal>()
        .configure(&config)
        .serve(config.listen())
        .await
}
