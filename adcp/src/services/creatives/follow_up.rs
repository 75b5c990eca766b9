//! After a buy or a change, has each package run the version of its creatives that the library shows.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assigning::{self, Outcome, Outcomes};
use super::inline::Uploaded;
use super::library::Library;
use crate::Result;
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::terms::EXTENSION;
use crate::platform::Deferred;
use crate::server::Call;
use crate::services::sales::{self, ledger::Ledger};
use crate::types::tools::{SyncCreatives, UpdateMediaBuy};
use crate::types::{CreativeAction, CreativeAssignment, CreativeId, PackageId, Wire};
use crate::wire::digest::short_digest;

/// The key of the [`Report`] in the SDK's part of a response's `ext`.
const KEY: &str = "creative_updates";

/// A digest of each assigned creative as the library had it when the handler was called. One that it lacked has none.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Versions(Mutex<Digests>);

type Digests = BTreeMap<CreativeId, Option<String>>;

async fn digests(call: Call<'_>, ids: Vec<CreativeId>) -> Result<Digests> {
    let records = Library::of(call).table().get_many(&ids).await?;
    let digests = records.into_iter().map(|record| {
        let text = record?.creative.synced()?.to_vec();
        Some(short_digest(&text, 12))
    });
    Ok(ids.into_iter().zip(digests).collect())
}

impl Versions {
    /// Notes the versions of the creatives that a handler is about to be given.
    pub async fn note(&self, call: Call<'_>, assigned: Vec<&CreativeAssignment>) -> Result<()> {
        if assigned.is_empty()
            || !(call.handles::<SyncCreatives>() && call.handles::<UpdateMediaBuy>())
        {
            return Ok(());
        }
        let ids = HashSet::<_>::from_iter(assigned.into_iter().map(|own| own.creative_id.clone()));
        let noted =
            call.scope().journal.once("versions", digests(call, Vec::from_iter(ids))).await?;
        *self.lock() = noted;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Digests> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// What became of the new versions that packages were to get.
#[derive(Default)]
pub(crate) struct Report(Outcomes);

/// Gives the request's inline creatives that are new or changed to each package that has them, but its `own`.
pub(crate) async fn spread(call: Call<'_>, own: HashSet<PackageId>) -> Result<Report> {
    let Some(uploaded) = Uploaded::of(call)?.filter(|_| call.handles::<UpdateMediaBuy>()) else {
        return Ok(Report::default());
    };
    let changed = uploaded.rows.iter().filter(|(_, action)| *action != CreativeAction::Unchanged);
    let changed: Vec<_> = changed.map(|(id, _)| id).collect();
    let is_another =
        |_: &CreativeId, package: &PackageRecord| !own.contains(&package.package.package_id);
    assigning::carry_out(call, &[], &changed, &is_another, false).await.map(Report)
}

impl Report {
    /// Gives a buy that has just been entered the creatives that were synced since the handler got its `versions`.
    ///
    /// A sync writes the library before it looks for buys, so either it finds this buy or this finds its creative.
    pub async fn catch_up(
        &mut self,
        call: Call<'_>,
        buy: &mut BuyRecord,
        versions: &Versions,
    ) -> Result<()> {
        call.scope().journal.attempt().round += 1;
        let before = versions.lock().clone();
        let now = digests(call, before.keys().cloned().collect()).await?;
        let changed: Vec<_> =
            now.iter().filter(|(id, is)| before.get(*id) != Some(is)).map(|own| own.0).collect();
        if changed.is_empty() {
            return Ok(());
        }
        // The handler may have read the new version itself.
        sales::current(call, buy.id()).await?;
        let places = buy.places();
        let lacks = |id: &CreativeId, own: &PackageRecord| {
            places.contains_key(&own.package.package_id) && (own.placed.is_none() || own.awaits(id))
        };
        self.0.extend(assigning::carry_out(call, &[], &changed, &lacks, false).await?);
        Ledger::of(call).get(buy.id()).await?.into_iter().for_each(|latest| *buy = latest);
        Ok(())
    }

    /// The packages that do not have their creative's new version yet, each with the task that waits or the failure.
    fn unmade(&self) -> impl Iterator<Item = Unmade<'_>> {
        self.0.iter().filter_map(|((creative_id, package_id), outcome)| {
            let (task_id, error) = match outcome {
                Outcome::Waiting(task) => (Some(task.as_str()), None),
                Outcome::Failed(error) => (None, Some(error.to_value())),
                Outcome::Assigned | Outcome::Done => return None,
            };
            Some(Unmade { creative_id, package_id, task_id, error })
        })
    }

    /// Lists those in a response's `ext`, since the protocol has no warning for them.
    pub fn show(&self, ext: &mut Option<Value>) {
        let unmade: Vec<_> = self.unmade().collect();
        if let (false, Ok(unmade)) = (unmade.is_empty(), serde_json::to_value(&unmade))
            && let all @ (Value::Null | Value::Object(_)) = ext.get_or_insert_default()
            && let own @ (Value::Null | Value::Object(_)) = &mut all[EXTENSION]
        {
            own[KEY] = unmade;
        }
    }

    /// Says how many there are in the message of a deferred request.
    pub fn tell_task(&self, deferred: &mut Deferred) {
        let count = self.unmade().count();
        if count > 0 {
            let message = deferred.message.get_or_insert_default();
            *message = format!(
                "{message} Packages of other buys that do not run the new version of a creative yet: {count}. Their `creative_approvals` show it."
            ).trim().to_owned();
        }
    }
}

#[derive(Serialize)]
struct Unmade<'a> {
    creative_id: &'a CreativeId,
    package_id: &'a PackageId,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}
