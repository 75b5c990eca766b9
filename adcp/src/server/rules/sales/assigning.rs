//! Turns the assignments of `sync_creatives` into calls of the handler of `update_media_buy`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::buy::{Buy, positions};
use super::ledger::Ledger;
use super::trafficking::fits;
use super::{status, update};
use crate::server::Call;
use crate::server::rules::library::Library;
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next};
use crate::types::tools::{SyncCreatives, UpdateMediaBuy};
use crate::types::{ErrorCode, SyncCreativesRequest, SyncCreativesSuccess, Wire};
use crate::{Error, Result};

/// How often, and how far apart, a sync tries for a buy that another change has to itself.
const TRIES: usize = 200;
const PAUSE: Duration = Duration::from_millis(50);

/// What is to become of some of a package's assignments, by creative. `None` takes one off.
type Edits = BTreeMap<String, Option<Value>>;

/// A buy that a sync touches.
struct Touched {
    buy: Buy,
    places: HashMap<String, usize>,
    permitted: Result<()>,
    packages: BTreeMap<String, Edits>,
}

/// What a sync will do, and what it cannot.
#[derive(Default)]
struct Plan {
    buys: Vec<Touched>,
    /// Which of `buys` has each package.
    owners: HashMap<String, usize>,
    /// By creative and package.
    faults: Vec<((String, String), Error)>,
}

impl Plan {
    fn touch(&mut self, buy: Buy) -> usize {
        let places = positions(buy.packages());
        self.owners.extend(places.keys().map(|package| (package.clone(), self.buys.len())));
        let permitted = update::permits(&buy, &json!({ "creative_assignments": [] }));
        self.buys.push(Touched { buy, places, permitted, packages: BTreeMap::new() });
        self.buys.len() - 1
    }

    /// Plans the operation at the pointer `at`. `creative` is the one that it names, if that exists.
    async fn add(
        &mut self,
        call: Call<'_>,
        operation: &Value,
        creative: Option<&Value>,
        at: &str,
    ) -> Result<Result<()>> {
        let (id, removes) = (operation.word("package_id"), operation["operation"] == "unassign");
        let known = match self.owners.get(id) {
            Some(known) => Some(*known),
            None => Ledger::of(call).by_package(id).await?.map(|buy| self.touch(buy)),
        };
        let Some(Touched { buy, places, permitted, packages }) = known
            .map(|known| &mut self.buys[known])
            .filter(|touched| touched.places.contains_key(id))
        else {
            return Ok(Err(Error::new(ErrorCode::PackageNotFound, "no such package")
                .at(format!("{at}/package_id"))));
        };
        let package = &buy.packages()[places[id]];
        let fitting = match creative {
            _ if removes => Ok(()),
            Some(creative) => fits(call, creative, package, buy.offers.get(id))
                .await
                .map_err(|error| error.at(at)),
            None => Err(Error::new(ErrorCode::CreativeNotFound, "no such creative")
                .at(format!("{at}/creative_id"))),
        };
        let open = update::is_open(buy, package, &json!({ "creative_assignments": [] }));
        let outcome = permitted
            .clone()
            .and(open.map_err(|error| error.at(format!("{at}/package_id"))))
            .and(fitting);
        if outcome.is_ok() {
            let edits = packages.entry(id.to_owned()).or_default();
            edits.extend(
                operation["replaces_creative_id"].as_str().map(|old| (old.to_owned(), None)),
            );
            let assignment =
                (!removes).then(|| operation.only(&["creative_id", "weight", "placement_ids"]));
            edits.insert(operation.word("creative_id").to_owned(), assignment);
        }
        Ok(outcome)
    }

    /// Plans a request's operations, but for those on the creatives that `failed`.
    async fn of(call: Call<'_>, request: &Value, failed: &HashSet<&str>) -> Result<Plan> {
        let (member, operations) = operations(request);
        let sent: HashMap<&str, &Value> =
            request.list("creatives").iter().map(|own| (own.word("creative_id"), own)).collect();
        let ids: Vec<&str> =
            operations.iter().map(|operation| operation.word("creative_id")).collect();
        let (stored, mut plan) = (Library::of(call).get_many(&ids).await?, Plan::default());
        for (index, operation) in
            operations.iter().enumerate().filter(|(index, _)| !failed.contains(ids[*index]))
        {
            let creative =
                sent.get(ids[index]).copied().or(stored[index].as_ref().map(|own| &own.creative));
            if let Err(error) =
                plan.add(call, operation, creative, &format!("/{member}/{index}")).await?
            {
                plan.faults.push((
                    (ids[index].to_owned(), operation.word("package_id").to_owned()),
                    error,
                ));
            }
        }
        Ok(plan)
    }

    /// Plans to tell the handler again of each assignment that a new or changed creative already has.
    async fn renew(&mut self, call: Call<'_>, creative: &str) -> Result<()> {
        let Some(entry) = Library::of(call).get(creative).await? else { return Ok(()) };
        for (used, buy) in Ledger::of(call).assignments(creative).await? {
            let id = used.package_id;
            if status::is_terminal(buy.status()) {
                continue;
            } else if let Err(error) =
                fits(call, &entry.creative, buy.package(&id), buy.offers.get(&id)).await
            {
                self.faults.push(((creative.to_owned(), id), error));
                continue;
            }
            let known = self
                .owners
                .get(&id)
                .copied()
                .filter(|known| self.buys[*known].buy.id() == buy.id());
            let known = known.unwrap_or_else(|| self.touch(buy));
            self.buys[known].packages.entry(id).or_default();
        }
        Ok(())
    }
}

/// The assignments of a request, as operations, and the member that has them.
fn operations(request: &Value) -> (&'static str, &[Value]) {
    let member = if request.has("assignments") { "assignments" } else { "assignment_operations" };
    (member, request.list(member))
}

/// Keeps the assignments from the handler of `sync_creatives`, and refuses a strict request with a bad one.
pub(super) async fn before(
    mut request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    let strict = request.validation_mode.as_ref().is_some_and(|mode| mode.as_str() == "strict");
    if strict || request.assignment_operations.is_some() {
        let plan = Plan::of(next.call, &request.to_value(), &HashSet::new()).await?;
        if let Some((_, error)) = plan.faults.into_iter().next() {
            return Err(error);
        }
    }
    (request.assignments, request.assignment_operations) = (None, None);
    next.run(request).await
}

/// Makes the assignments, and adds to each creative's result what became of them.
pub(super) async fn after(
    answer: SyncCreativesSuccess,
    call: Call<'_>,
) -> Result<SyncCreativesSuccess> {
    let (request, mut answer) = (call.input.to_value(), answer.to_value());
    let (mut results, rehearsal) = (answer.unlist("creatives"), request["dry_run"] == true);
    let with = |actions: &[&str]| -> HashSet<&str> {
        let chosen = results.iter().filter(|result| actions.contains(&result.word("action")));
        chosen.map(|result| result.word("creative_id")).collect()
    };
    let mut plan = Plan::of(call, &request, &with(&["failed"])).await?;
    for creative in with(&["created", "updated"]).into_iter().filter(|_| !rehearsal) {
        plan.renew(call, creative).await?;
    }
    let mut outcomes: HashMap<&str, Result<bool>> = HashMap::new();
    for touched in plan.buys.iter().filter(|touched| !touched.packages.is_empty()) {
        let outcome = if rehearsal { Ok(true) } else { place(call, &request, touched).await };
        outcomes.extend(touched.packages.keys().map(|package| (package.as_str(), outcome.clone())));
    }

    let mut places: HashMap<String, usize> =
        results.iter().map(|own| own.word("creative_id").to_owned()).zip(0..).collect();
    let faults: BTreeMap<(&str, &str), &Error> = plan
        .faults
        .iter()
        .map(|((creative, package), error)| ((&**creative, &**package), error))
        .collect();
    let asked = operations(&request).1.iter();
    let asked = asked.map(|own| {
        ((own.word("creative_id"), own.word("package_id")), own["operation"] != "unassign")
    });
    for (pair @ (creative, package), assigns) in
        asked.chain(faults.keys().map(|pair| (*pair, false)))
    {
        let at = *places.entry(creative.to_owned()).or_insert_with(|| {
            results.push(json!({ "creative_id": creative, "action": "unchanged" }));
            results.len() - 1
        });
        let result = &mut results[at];
        match faults
            .get(&pair)
            .map(|error| Err(*error))
            .or(outcomes.get(package).map(Result::as_ref))
        {
            _ if result["action"] == "failed" => {}
            Some(Err(error)) => result["assignment_errors"]
                .set(package, format!("{}: {}", error.code(), error.message())),
            Some(Ok(false)) => result.append(
                "warnings",
                format!("The change to package {package} waits for the seller.").into(),
            ),
            Some(Ok(true)) if assigns => result.append("assigned_to", package.into()),
            _ => {}
        }
    }
    answer.set("creatives", results);
    typed(&answer)
}

/// Has the handler change a buy's assignments, and says whether that is already done. It makes no new revision.
async fn place(call: Call<'_>, request: &Value, touched: &Touched) -> Result<bool> {
    let mut tries = 1..TRIES;
    let buy = loop {
        match update::lock(call, &touched.buy, None).await {
            Err(error) if *error.code() == ErrorCode::Conflict && tries.next().is_some() => {
                tokio::time::sleep(PAUSE).await
            }
            locked => break locked?,
        }
    };
    let mut change = request.only(&["account", "idempotency_key"]);
    change.set("media_buy_id", buy.id());
    let packages = buy.packages_by_id();
    for (id, edits) in &touched.packages {
        let present = packages
            .get(id.as_str())
            .map_or(&[][..], |package| package.list("creative_assignments"));
        let kept = present.iter().filter(|own| !edits.contains_key(own.word("creative_id")));
        let assignments: Vec<&Value> = kept.chain(edits.values().flatten()).collect();
        change.append("packages", json!({ "package_id": id, "creative_assignments": assignments }));
    }
    let placing = async {
        let flow =
            update::tolerate_seeded(&buy, call.adapter::<UpdateMediaBuy>(typed(&change)?).await)?;
        let answer = match &flow {
            Flow::Done(answer) => answer.to_value(),
            Flow::Waiting(_) => Value::Null,
        };
        update::record(call, &buy, &change, &[], &answer, false).await?;
        Ok(!answer.is_null())
    };
    let placed = placing.await;
    update::unlock(call, &buy, false).await;
    placed
}

pub(super) fn install(rules: &mut crate::server::Registry) {
    use crate::types::Tool;
    if rules.handles(SyncCreatives::INFO) {
        rules.around::<SyncCreatives>(|request, next| Box::pin(before(request, next)));
        rules.after::<SyncCreatives>(|answer, call| Box::pin(after(answer, call)));
    }
}
