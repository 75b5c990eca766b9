//! A governance agent: it holds an advertiser's buyers to its campaign plans, and watches what sellers deliver.
//!
//! ```sh
//! cargo run --example governance_agent -- --config adcp/examples/governance_agent.toml
//! ```

mod adjustments;
mod audit;
mod execution;
mod intent;
mod ledger;
mod outcomes;
mod plans;
mod rules;

use std::collections::HashMap;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use adcp::governance::Issuer;
use adcp::prelude::*;
use adcp::wire::signing::{Algorithm, SigningKey};
use serde::Deserialize;
use serde_json::json;

struct Governor {
    directory: Directory,
    issuer: Issuer,
    settings: Settings,
}

/// `[adapter]` in the configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    key_file: PathBuf,
    check_every_seconds: u32,
    callers: HashMap<String, Party>,
}

/// What a caller's credential proves.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Party {
    /// The agents that it may speak as. The first owns the plans that it sets.
    agent_urls: Vec<String>,
    /// Whether it is the advertiser's staff, and not an agent that a plan is meant to limit.
    #[serde(default)]
    is_manager: bool,
}

impl Party {
    fn is(&self, agent_url: &str) -> bool {
        self.agent_urls.iter().any(|own| own == agent_url)
    }
}

#[adcp::platform]
impl Platform for Governor {
    type Account = Party;
    type Upstream = NoUpstream;

    /// The advertiser is the account, so its buyers and their sellers see the same records.
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        let party = self.settings.callers.get(who.name()).ok_or_else(Error::account_not_found)?;
        Ok(Account::new(found.tenant, found.mode, party.clone()))
    }

    /// Each change to a ledger is one write, and is known again when it is repeated.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Governance for Governor {
    async fn sync_plans(&self, req: SyncPlansRequest, cx: &Ctx<Self>) -> Reply<SyncPlans> {
        done(plans::sync(req, cx).await?)
    }

    async fn check_governance(
        &self,
        req: CheckGovernanceRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CheckGovernance> {
        if !cx.account().is(req.caller.as_str()) {
            return Err(forbidden("this credential is not that agent's").at("/caller"));
        }
        done(match req.tool {
            Some(_) => intent::check(self, &req, cx).await?,
            None => execution::check(self, &req, cx).await?,
        })
    }

    async fn report_plan_outcome(
        &self,
        req: ReportPlanOutcomeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ReportPlanOutcome> {
        done(outcomes::report(self, &req, cx).await?)
    }

    async fn report_plan_adjustment(
        &self,
        req: ReportPlanAdjustmentRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ReportPlanAdjustment> {
        done(adjustments::report(&req, cx).await?)
    }

    #[applies(include_entries)]
    async fn get_plan_audit_logs(
        &self,
        req: GetPlanAuditLogsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetPlanAuditLogs> {
        done(audit::logs(&req, cx).await?)
    }
}

fn forbidden(why: &str) -> Error {
    Error::new(ErrorCode::PermissionDenied, why)
}

fn invalid(at: &str, why: &str) -> Error {
    Error::new(ErrorCode::ValidationError, why).at(at)
}

fn conflict(why: &str) -> Error {
    Error::new(ErrorCode::Conflict, why)
}

/// The key in `file`, which is made if there is none.
fn signing_key(file: &Path) -> Result<SigningKey> {
    let failed = |why: &dyn std::fmt::Display| Error::config(format!("{}: {why}", file.display()));
    if !file.exists() {
        let (_, pem) = SigningKey::generate(Algorithm::Ed25519).map_err(|why| failed(&why))?;
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let made = options.write(true).create_new(true).open(file);
        made.and_then(|mut file| file.write_all(pem.as_bytes())).map_err(|why| failed(&why))?;
    }
    let pem = std::fs::read_to_string(file).map_err(|why| failed(&why))?;
    SigningKey::from_pem(&pem).map_err(|why| failed(&why))
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    let settings: Settings = config.adapter()?;
    let issuer = Issuer::new(config.public_url() + "/mcp", signing_key(&settings.key_file)?)?;
    let agent = Governor { directory: config.directory(), issuer: issuer.clone(), settings };
    Server::new(agent, config.api_keys())
        .claim(GovernanceSpendAuthority)
        .claim(GovernanceDeliveryMonitor)
        .capabilities(json!({
            "experimental_features": ["governance.campaign"],
            "governance": { "aggregation_window_days": rules::WINDOW_DAYS },
        }))
        .issuer(issuer)
        // The released storyboards seed an account before their first step.
        .sandbox_overlay()
        .configure(&config)
        .serve(config.listen())
        .await
}
