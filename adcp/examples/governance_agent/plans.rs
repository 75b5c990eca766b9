//! `sync_plans`. A plan with a limit that this agent cannot enforce is refused.

use std::collections::BTreeMap;

use adcp::governance::plan_hash;
use adcp::prelude::*;
use serde_json::json;

use crate::ledger::Ledger;
use crate::{Governor, forbidden, invalid};

pub async fn sync(req: SyncPlansRequest, cx: &Ctx<Governor>) -> Result<SyncPlansResponse> {
    let owner = cx.account().agent_urls.first().filter(|_| cx.account().is_manager);
    let owner = owner.ok_or_else(|| forbidden("only a manager may set a plan"))?;
    for (index, plan) in req.plans.iter().enumerate() {
        let stored = Ledger::records(cx).get(&plan.plan_id).await?;
        check(plan, &format!("/plans/{index}"), stored.as_ref(), cx)?;
    }

    let mut results = Vec::new();
    for (index, plan) in req.plans.iter().enumerate() {
        let plan_hash = plan_hash(&plan.to_value())?;
        let replace = |stored: Option<Ledger>| {
            check(plan, &format!("/plans/{index}"), stored.as_ref(), cx)?;
            let (version, owner, actions) = match stored {
                Some(own) if own.plan_hash == plan_hash => return Ok(own),
                Some(own) => (own.version + 1, own.owner, own.actions),
                None => (1, owner.clone(), BTreeMap::new()),
            };
            Ok(Ledger { plan: plan.clone(), plan_hash: plan_hash.clone(), version, owner, actions })
        };
        let ledger = Ledger::records(cx).update(&plan.plan_id, replace).await?;
        // An auditor needs the plan that each token's hash stands for.
        cx.records("plan revision").put(&plan_hash, plan).await?;
        results.push(
            json!({ "plan_id": plan.plan_id, "status": SyncPlansPlanStatus::Active, "version": ledger.version }),
        );
    }
    Ok(SyncPlansResponse::from_value(&json!({ "plans": results }))?)
}

fn check(
    plan: &SyncPlansRequestPlan,
    at: &str,
    stored: Option<&Ledger>,
    cx: &Ctx<Governor>,
) -> Result<()> {
    let (budget, channels) = (&plan.budget, plan.channels.as_deref());
    let unenforced = [
        ("budget/allocations", budget.allocations.is_some()),
        ("channels/required", channels.is_some_and(|own| own.required.is_some())),
        ("channels/mix_targets", channels.is_some_and(|own| own.mix_targets.is_some())),
        ("regions", plan.regions.is_some()),
        ("policy_ids", plan.policy_ids.is_some()),
        ("policy_categories", plan.policy_categories.is_some()),
        ("audience", plan.audience.is_some()),
        ("restricted_attributes", plan.restricted_attributes.is_some()),
        ("restricted_attributes_custom", plan.restricted_attributes_custom.is_some()),
        ("min_audience_size", plan.min_audience_size.is_some()),
        ("delegations", plan.delegations.is_some()),
        ("portfolio", plan.portfolio.is_some()),
    ];
    if let Some((field, _)) = unenforced.into_iter().find(|(_, is_set)| *is_set) {
        let error = Error::new(ErrorCode::UnsupportedFeature, "this agent cannot enforce this");
        return Err(error.at(format!("{at}/{field}")));
    }
    let at_budget = format!("{at}/budget");
    for amount in [budget.total].into_iter().chain(budget.reallocation_threshold) {
        if Money::new(amount, &budget.currency).map_err(|error| error.at(&at_budget))?.minor() < 0 {
            return Err(invalid(&at_budget, "an amount is not negative"));
        }
    }
    match stored {
        Some(own) if !cx.account().is(&own.owner) => {
            Err(forbidden("this id is taken").at(format!("{at}/plan_id")))
        }
        Some(own) if own.plan.budget.currency != budget.currency => {
            Err(invalid(&at_budget, "a plan keeps its currency"))
        }
        _ => Ok(()),
    }
}
