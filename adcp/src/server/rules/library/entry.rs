//! What the SDK knows of each creative, and its state machine.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;
use crate::server::Call;
use crate::server::rules::sales::named_account;
use crate::server::rules::values::{Object, now, typed};
use crate::store::Table;
use crate::types::tools::ListCreatives;
use crate::types::{ListCreativesRequest, Tool, Wire};

/// The most ids that one `list_creatives` request may name.
const IDS_A_REQUEST: usize = 100;

/// Whether a creative can go from one status to another.
pub(super) fn leads(from: &str, to: &str) -> bool {
    matches!(
        (from, to),
        ("processing", "pending_review" | "rejected")
            | ("pending_review" | "suspended", "approved" | "rejected")
            | ("approved", "pending_review" | "suspended" | "rejected" | "archived")
            | ("rejected", "processing")
            | ("archived", "approved" | "pending_review")
    )
}

/// A creative in the library.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// As the buyer last synced it. Of one that was made elsewhere, only its id.
    pub creative: Value,
    pub status: String,
    pub previous: Option<String>,
    /// When it came to have its status, and why.
    pub since: Value,
    pub reason: Option<String>,
    /// The status that the handler last gave. A forced status stands until this moves.
    pub upstream: String,
    pub created: Value,
    pub updated: Value,
    /// It was seeded, so it is listed whether or not the upstream has it.
    pub seeded: bool,
    /// Its tombstone, if the test controller purged it.
    #[serde(default)]
    pub purge: Option<Value>,
}

impl Entry {
    pub fn new(creative: Value) -> Entry {
        Entry { creative, created: now(), updated: now(), since: now(), ..Entry::default() }
    }

    pub fn id(&self) -> &str {
        self.creative.word("creative_id")
    }

    pub fn enter(&mut self, status: &str, reason: Option<&str>) {
        if self.status != status {
            self.previous = Some(std::mem::replace(&mut self.status, status.to_owned()))
                .filter(|was| !was.is_empty());
            (self.since, self.reason) = (now(), reason.map(str::to_owned));
        }
    }

    /// Takes in the handler's status, and says whether that was news.
    pub fn follow(&mut self, status: &str) -> bool {
        let news = self.upstream != status;
        if news {
            self.upstream = status.to_owned();
            self.enter(status, None);
        }
        news
    }

    /// Its entry in a package's `creative_approvals`.
    pub fn approval(&self) -> Value {
        let status = match self.status.as_str() {
            "approved" => "approved",
            "rejected" | "suspended" | "archived" => "rejected",
            _ => "pending_review",
        };
        let mut approval = json!({ "creative_id": self.id(), "approval_status": status });
        approval.set("rejection_reason", self.reason.clone().filter(|_| status == "rejected"));
        approval
    }
}

/// The creatives of the call's [holder](crate::platform::Ctx::holder).
#[derive(Clone, Copy)]
pub(crate) struct Library<'a>(Call<'a>);

impl<'a> Library<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Library(call)
    }

    pub fn table(self) -> Table<'a, Entry> {
        self.0.of_holder("creative")
    }

    pub async fn get(self, id: &str) -> Result<Option<Entry>> {
        self.table().get(id).await
    }

    pub async fn get_many(self, ids: &[&str]) -> Result<Vec<Option<Entry>>> {
        self.table().get_many(ids).await
    }

    /// The entry of each of the handler's rows, brought up to the row's status.
    pub(super) async fn follow(self, rows: &[Value]) -> Result<Vec<Entry>> {
        let stored = self
            .get_many(&rows.iter().map(|row| row.word("creative_id")).collect::<Vec<_>>())
            .await?;
        let mut entries = Vec::with_capacity(rows.len());
        for (row, stored) in rows.iter().zip(stored) {
            let (kept, status) = (stored.is_some(), row.word("status"));
            let mut entry = stored.unwrap_or_else(|| Entry::new(row.only(&["creative_id"])));
            if entry.follow(status) && kept {
                let mut moved = false;
                let follow = |latest: Option<Entry>| {
                    let mut latest = latest.unwrap_or_else(|| entry.clone());
                    moved = latest.status != status && latest.upstream != status;
                    latest.follow(status);
                    Ok(latest)
                };
                entry = self.table().update(row.word("creative_id"), follow).await?;
                if moved {
                    super::lifecycle::announce(self.0, &entry, row).await?;
                }
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    /// Those of `ids` that exist, as they are now by the upstream.
    pub async fn current(self, ids: BTreeSet<&str>) -> Result<HashMap<String, Entry>> {
        let ids = Vec::from_iter(ids);
        let mut entries: Vec<Entry> = self.get_many(&ids).await?.into_iter().flatten().collect();
        for ids in ids
            .chunks(IDS_A_REQUEST)
            .filter(|_| self.0.engine.registry.handles(ListCreatives::INFO))
        {
            let asked = json!({ "filters": { "creative_ids": ids }, "pagination": { "max_results": IDS_A_REQUEST } });
            let mut request: ListCreativesRequest = typed(&asked)?;
            request.account = named_account(self.0).map(Box::new);
            let listed = self.0.adapter::<ListCreatives>(request).await?.done()?.creatives;
            let rows: Vec<Value> = listed
                .iter()
                .filter(|row| ids.contains(&row.creative_id.as_str()))
                .map(Wire::to_value)
                .collect();
            entries.extend(self.follow(&rows).await?);
        }
        Ok(entries.into_iter().map(|entry| (entry.id().to_owned(), entry)).collect())
    }
}
