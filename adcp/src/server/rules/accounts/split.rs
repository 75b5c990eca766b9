//! `sync_governance` and `report_usage`. Each account that they name gets a context of its own, so
//! that no handler's call spans modes.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::{Registered, key_of, status};
use crate::server::Call;
use crate::server::rules::{Flow, Next};
use crate::types::tools::{ReportUsage, SyncGovernance};
use crate::types::{AccountGovernance, ReportUsageRequest, SyncGovernanceRequest, Wire};
use crate::upstream::Effect;
use crate::{Error, Result};

/// An error of the entry at the pointer `at`, ready for that entry's result.
pub(super) fn placed(error: Error, at: &str) -> Error {
    crate::server::observe::log_cause(&error);
    match error.field_path() {
        None | Some("account") => error.at(at),
        Some(_) => error,
    }
}

pub(super) async fn governance(
    mut request: SyncGovernanceRequest,
    call: Call<'_>,
) -> Result<Flow<SyncGovernance>> {
    let mut rows = Vec::new();
    for (index, entry) in std::mem::take(&mut request.accounts).into_iter().enumerate() {
        let (account, at) = (entry.account.to_value(), format!("/accounts/{index}"));
        rows.push(bind(&request, entry, call, &at).await.unwrap_or_else(|error| {
            json!({ "account": account, "status": "failed", "errors": [placed(error, &at).to_value()] })
        }));
    }
    Ok(Flow::Done(Wire::from_value(&json!({ "accounts": rows }))?))
}

async fn bind(
    request: &SyncGovernanceRequest,
    entry: AccountGovernance,
    home: Call<'_>,
    at: &str,
) -> Result<Value> {
    let asked = entry.to_value();
    let session =
        home.account(key_of(&asked["account"]).ok_or_else(Error::account_not_found)?).await?;
    let call = home.within(&session);
    status::admit(call).await?;

    let (agent, at) = (&asked["governance_agents"][0], format!("{at}/governance_agents/0"));
    let url = agent["url"].as_str().unwrap_or_default();
    (call.engine.outbox.destinations().check(call.mode(), url)).map_err(|why| {
        Error::invalid(format!("{at}/url"), format!("this address is refused: {why}"))
    })?;
    if call.engine.registry.handles(call.tool) {
        let mut request = request.clone();
        request.accounts = vec![entry];
        let answer = call.adapter::<SyncGovernance>(request).await?.done()?;
        let row = answer.accounts.first().map(Wire::to_value);
        let row =
            row.ok_or_else(|| Error::config("sync_governance gave no result for its entry"))?;
        if row["status"] != "synced" {
            return Ok(row);
        }
    }
    Registered::change(call, |account| {
        account.governance = Some(agent.clone());
        Ok(ControlFlow::Continue(()))
    })
    .await?;
    Ok(
        json!({ "account": asked["account"], "status": "synced", "governance_agents": [{ "url": url }] }),
    )
}

pub(super) async fn usage(
    mut request: ReportUsageRequest,
    next: Next<'_, ReportUsage>,
) -> Result<Flow<ReportUsage>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (index, record) in std::mem::take(&mut request.usage).into_iter().enumerate() {
        let key = key_of(&record.account.to_value()).ok_or_else(Error::account_not_found)?;
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new(), Vec::new()));
        }
        groups[place].1.push(index);
        groups[place].2.push(record);
    }

    let (alone, mut all_test) = (groups.len() == 1, None);
    let (mut accepted, mut errors, mut ext) = (0, Vec::new(), None);
    for (key, indexes, records) in groups {
        let mut part = request.clone();
        part.usage = records;
        let session = next.call.account(key).await;
        let reported = async {
            let session = session.as_ref().map_err(Error::clone)?;
            let next = next.within(session);
            *all_test.get_or_insert(true) &= next.call.mode().is_test();
            status::admit(next.call).await?;
            next.run(part).await?.done()
        };
        match reported.await {
            Ok(answer) => {
                let mut answer = answer.to_value();
                accepted += answer["accepted"].as_u64().unwrap_or(0);
                let refused = answer["errors"].as_array().into_iter().flatten();
                errors.extend(refused.map(|error| renumbered(error.clone(), "usage", &indexes)));
                ext = answer.get_mut("ext").map(Value::take).filter(|_| alone);
            }
            // A record that may have been counted must not be reported as refused: the buyer would
            // send it again under a new key.
            Err(error) if session.is_ok() && is_in_doubt(next.call, &error) => {
                next.call.scope().trail.outcome_lost();
                return Err(error);
            }
            Err(error) if alone && session.is_ok() => return Err(error),
            Err(error) => {
                let error = renumbered(error.to_value(), "usage", &indexes);
                let error = Error::from_value(&error).unwrap_or_else(|| Error::internal("no code"));
                errors.extend(
                    indexes
                        .iter()
                        .map(|index| placed(error.clone(), &format!("/usage/{index}")).to_value()),
                );
            }
        }
    }

    let mut answer = json!({ "accepted": accepted });
    if all_test == Some(true) {
        answer["sandbox"] = true.into();
    }
    if !errors.is_empty() {
        answer["errors"] = errors.into();
    }
    ext.into_iter().for_each(|ext| answer["ext"] = ext);
    Ok(Flow::Done(Wire::from_value(&answer)?))
}

/// Whether the handler that failed with `error` may have acted all the same.
fn is_in_doubt(call: Call<'_>, error: &Error) -> bool {
    match call.scope().trail.effect() {
        Effect::Unknown => true,
        Effect::Written => error.is_transient(),
        Effect::None => false,
    }
}

/// Points an error about one account's items of a `list` at their places in the whole request.
pub(crate) fn renumbered(mut error: Value, list: &str, indexes: &[usize]) -> Value {
    let renumber = |place: &mut Value, prefix: &str| {
        let rest = place.as_str()?.strip_prefix(prefix)?;
        let (number, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        *place = format!("{prefix}{}{rest}", indexes.get(number.parse::<usize>().ok()?)?).into();
        Some(())
    };
    error.get_mut("field").and_then(|field| renumber(field, &format!("{list}[")));
    for issue in error.get_mut("issues").and_then(Value::as_array_mut).into_iter().flatten() {
        issue.get_mut("pointer").and_then(|pointer| renumber(pointer, &format!("/{list}/")));
    }
    error
}
