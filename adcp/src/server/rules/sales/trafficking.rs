//! Puts creatives on packages: those sent inline, and those that `sync_creatives` assigns.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::buy::Buy;
use super::catalog::Offer;
use super::ledger::Ledger;
use super::{formats, purchase, update};
use crate::server::Call;
use crate::server::rules::library::{Library, provenance};
use crate::server::rules::terms::trackers;
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next};
use crate::types::tools::{SyncCreatives, UpdateMediaBuy};
use crate::types::{ErrorCode, SyncCreativesRequest, SyncCreativesSuccess, Tool, Wire};
use crate::{Error, Result};

/// Checks the creatives of a new or changed package. One that is not synced yet may be assigned, and is placed when it comes.
pub(super) async fn check(
    call: Call<'_>,
    package: &Value,
    was: &Value,
    offer: Option<&Offer>,
    at: &str,
) -> Result<()> {
    purchase::check_rotation(package, at)?;
    let agreed = if was.is_null() { package } else { was };
    for (index, creative) in package.list("creatives").iter().enumerate() {
        fits(call, creative, agreed, offer)
            .await
            .map_err(|error| error.at(format!("{at}/creatives/{index}")))?;
    }
    let assignments = package.list("creative_assignments");
    let ids: Vec<&str> =
        assignments.iter().map(|assignment| assignment.word("creative_id")).collect();
    let stored = Library::of(call).get_many(&ids).await?;
    for (index, entry) in
        stored.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)))
    {
        let at = format!("{at}/creative_assignments/{index}/creative_id");
        let stays = was
            .list("creative_assignments")
            .iter()
            .any(|own| own["creative_id"] == assignments[index]["creative_id"]);
        if matches!(entry.status.as_str(), "rejected" | "archived") && !stays {
            return Err(Error::new(
                ErrorCode::CreativeRejected,
                format!("this creative is {}", entry.status),
            )
            .at(at));
        }
        fits(call, &entry.creative, agreed, offer).await.map_err(|error| error.at(at))?;
    }
    Ok(())
}

/// A fixture's formats are placeholders, so only a real product's are held against a creative.
async fn fits(
    call: Call<'_>,
    creative: &Value,
    package: &Value,
    offer: Option<&Offer>,
) -> Result<()> {
    trackers::check(call, creative, package, offer).await?;
    let Some(Offer { product, seeded, .. }) = offer else { return Ok(()) };
    let has_format = creative.has("format_id") || creative.has("format_kind");
    if has_format && !seeded && formats::options_for(product, creative).is_empty() {
        return Err(Error::new(
            ErrorCode::CreativeRejected,
            "the creative is in none of the product's formats",
        ));
    }
    provenance::check(creative, &product["creative_policy"])
}

/// Moves inline creatives to the library, and leaves assignments in their place. An agent with no library gets them as they came.
pub(super) async fn upload(call: Call<'_>, request: &mut Value, list: &str) -> Result<()> {
    if !call.engine.rules.handles(SyncCreatives::INFO) {
        return Ok(());
    }
    let mut sync = request.only(&["account", "idempotency_key"]);
    let mut places = HashMap::new();
    for (index, package) in request.list_mut(list).iter_mut().enumerate() {
        for (position, creative) in package.unlist("creatives").into_iter().enumerate() {
            package.append(
                "creative_assignments",
                creative.only(&["creative_id", "weight", "placement_refs", "placement_ids"]),
            );
            let id = creative.word("creative_id").to_owned();
            if places.insert(id, format!("/{list}/{index}/creatives/{position}")).is_none() {
                sync.append("creatives", creative);
            }
        }
    }
    if !places.is_empty() {
        let synced = call.ask::<SyncCreatives>(typed(&sync)?).await?.to_value();
        if let Some(failed) =
            synced.list("creatives").iter().find(|result| result["action"] == "failed")
        {
            let error = Error::from_value(&failed["errors"][0]);
            let error = error.unwrap_or_else(|| {
                Error::new(ErrorCode::CreativeRejected, "the creative was not accepted")
            });
            let error = Error::new(error.code().clone(), error.message());
            return Err(error.at(places.remove(failed.word("creative_id")).unwrap_or_default()));
        }
    }
    Ok(())
}

/// The assignments of a `sync_creatives` request, as operations.
fn operations(request: &Value) -> (&'static str, &[Value]) {
    let member = if request.has("assignments") { "assignments" } else { "assignment_operations" };
    (member, request.list(member))
}

/// Keeps assignments from the handler of `sync_creatives`. They become calls of `update_media_buy`'s.
pub(super) async fn before(
    mut request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    if request.assignment_operations.is_some()
        || request.validation_mode.as_ref().is_some_and(|mode| mode.as_str() == "strict")
    {
        let asked = request.to_value();
        if let Some((_, _, error)) = plan(next.call, &asked, &[]).await?.faults.into_iter().next() {
            return Err(error);
        }
    }
    (request.assignments, request.assignment_operations) = (None, None);
    next.run(request).await
}

/// The assignments that each package is to have, and the operations that cannot be done.
#[derive(Default)]
struct Plan {
    buys: BTreeMap<String, (Buy, BTreeMap<String, Vec<Value>>)>,
    /// Creative, package and cause.
    faults: Vec<(String, String, Error)>,
}

impl Plan {
    fn assignments(&mut self, buy: Buy, package: &str) -> &mut Vec<Value> {
        let (buy, packages) =
            self.buys.entry(buy.id().to_owned()).or_insert((buy, BTreeMap::new()));
        let present = || {
            buy.packages_by_id().get(package).map(|own| own.list("creative_assignments").to_vec())
        };
        packages.entry(package.to_owned()).or_insert_with(|| present().unwrap_or_default())
    }
}

async fn plan(call: Call<'_>, request: &Value, failed: &[&str]) -> Result<Plan> {
    let (ledger, mut plan) = (Ledger::of(call), Plan::default());
    let sent: HashMap<&str, &Value> =
        request.list("creatives").iter().map(|own| (own.word("creative_id"), own)).collect();
    let (member, operations) = operations(request);
    for (index, operation) in operations.iter().enumerate() {
        let (creative, package) = (operation.word("creative_id"), operation.word("package_id"));
        let (at, removes) = (format!("/{member}/{index}"), operation["operation"] == "unassign");
        if failed.contains(&creative) {
            continue;
        }
        let stored = Library::of(call).get(creative).await?;
        let checked = match (
            ledger.by_package(package).await?,
            sent.get(creative).copied().or(stored.as_ref().map(|own| &own.creative)),
        ) {
            (None, _) => Err(Error::new(ErrorCode::PackageNotFound, "no such package")
                .at(format!("{at}/package_id"))),
            (Some(buy), _) if removes => Ok(buy),
            (_, None) => Err(Error::new(ErrorCode::CreativeNotFound, "no such creative")
                .at(format!("{at}/creative_id"))),
            (Some(buy), Some(asset)) => {
                fits(call, asset, buy.package(package), buy.offers.get(package))
                    .await
                    .map(|()| buy)
                    .map_err(|error| error.at(at.clone()))
            }
        };
        let change = json!({ "packages": [{ "package_id": package, "creative_assignments": [] }] });
        match checked.and_then(|buy| update::permits(&buy, &change).map(|()| buy)) {
            Ok(buy) => {
                let assignments = plan.assignments(buy, package);
                assignments.retain(|own| {
                    own["creative_id"] != creative
                        && own["creative_id"] != operation["replaces_creative_id"]
                });
                assignments.extend(
                    (!removes).then(|| operation.only(&["creative_id", "weight", "placement_ids"])),
                );
            }
            Err(error) => plan.faults.push((creative.to_owned(), package.to_owned(), error)),
        }
    }
    Ok(plan)
}

/// Makes the request's assignments, and places each new or changed creative wherever it is already assigned.
pub(super) async fn after(
    answer: SyncCreativesSuccess,
    call: Call<'_>,
) -> Result<SyncCreativesSuccess> {
    let (request, mut answer) = (call.input.to_value(), answer.to_value());
    let with = |actions: &[&str]| -> Vec<&str> {
        let results = answer
            .list("creatives")
            .iter()
            .filter(|result| actions.contains(&result.word("action")));
        results.map(|result| result.word("creative_id")).collect()
    };
    let mut plan = plan(call, &request, &with(&["failed"])).await?;
    let rehearsal = request["dry_run"] == true;
    for creative in with(&["created", "updated"]).into_iter().filter(|_| !rehearsal) {
        for (used, buy) in Ledger::of(call).assignments(creative).await? {
            let (package, offer) =
                (buy.package(&used.package_id), buy.offers.get(&used.package_id));
            let placed = match Library::of(call).get(creative).await? {
                Some(entry) => fits(call, &entry.creative, package, offer).await,
                None => Ok(()),
            };
            match placed {
                Err(error) => plan.faults.push((creative.to_owned(), used.package_id, error)),
                _ if super::status::is_terminal(buy.status()) => {}
                _ => _ = plan.assignments(buy, &used.package_id),
            }
        }
    }
    let mut outcomes: HashMap<String, Result<bool>> = HashMap::new();
    for (buy, packages) in plan.buys.into_values() {
        let mut change = request.only(&["account", "idempotency_key"]);
        change.set("media_buy_id", buy.id());
        for (package, assignments) in &packages {
            change.append(
                "packages",
                json!({ "package_id": package, "creative_assignments": assignments }),
            );
        }
        let outcome = if rehearsal { Ok(true) } else { place(call, &buy, &change).await };
        outcomes.extend(packages.into_keys().map(|package| (package, outcome.clone())));
    }
    let mut results = answer.unlist("creatives");
    let mut places: HashMap<String, usize> = results
        .iter()
        .enumerate()
        .map(|(at, own)| (own.word("creative_id").to_owned(), at))
        .collect();
    let faults: HashMap<(&str, &str), &Error> = plan
        .faults
        .iter()
        .map(|(creative, package, error)| ((&**creative, &**package), error))
        .collect();
    let asked = operations(&request).1.iter().map(|own| {
        (own.word("creative_id"), own.word("package_id"), own["operation"] != "unassign")
    });
    for (creative, package, assigns) in
        asked.chain(faults.keys().map(|(creative, package)| (*creative, *package, false)))
    {
        let at = *places.entry(creative.to_owned()).or_insert_with(|| {
            results.push(json!({ "creative_id": creative, "action": "unchanged" }));
            results.len() - 1
        });
        let result = &mut results[at];
        match faults
            .get(&(creative, package))
            .map(|error| Err(*error))
            .or(outcomes.get(package).map(Result::as_ref))
        {
            _ if result["action"] == "failed" => {}
            Some(Err(error)) => result["assignment_errors"]
                .set(package, format!("{}: {}", error.code(), error.message())),
            Some(Ok(done)) => {
                if assigns {
                    result.append("assigned_to", package.into());
                }
                if !done {
                    result.append(
                        "warnings",
                        format!("The change to package {package} waits for the seller.").into(),
                    );
                }
            }
            None => {}
        }
    }
    answer.set("creatives", results);
    typed(&answer)
}

/// Has the handler change a buy's assignments, and says whether that is already done. It makes no new revision.
async fn place(call: Call<'_>, buy: &Buy, change: &Value) -> Result<bool> {
    let flow = update::tolerate_seeded(buy, call.adapter::<UpdateMediaBuy>(typed(change)?).await)?;
    let answer = match &flow {
        Flow::Done(answer) => answer.to_value(),
        Flow::Waiting(_) => Value::Null,
    };
    update::record(call, buy, change, &[], &answer, false).await?;
    Ok(!answer.is_null())
}
