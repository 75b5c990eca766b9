//! What the SDK knows of a media buy, and how that follows the upstream.

use std::collections::{BTreeMap, HashMap};
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::Offer;
use super::status;
use crate::Result;
use crate::server::rules::values::{Object, now, number};
use crate::types::DateTime;
use crate::types::json::{Node, write_str};

/// How many of a buy's revisions its history keeps.
const HISTORY: usize = 100;

/// The members of a request that belong to the buy. Webhooks and billing details hold secrets, and are not kept.
pub(super) const TERMS: [&str; 10] = [
    "name",
    "start_time",
    "end_time",
    "paused",
    "pacing",
    "bidding",
    "daily_budget_cap",
    "budget_cap_timezone",
    "budget_allocation",
    "frequency_cap",
];

/// The members of a handler's buy or package that hold for one answer only.
pub(super) const PASSING: [&str; 11] = [
    "snapshot",
    "snapshot_unavailable_reason",
    "history",
    "webhook_activity",
    "status_as_of",
    "health",
    "impairments",
    "creative_approvals",
    "valid_actions",
    "account",
    "invoice_recipient",
];

/// A buy in the ledger.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Buy {
    /// As `get_media_buys` lists it, with every member that was agreed.
    pub row: Value,
    /// What each package was bought from, by the package's id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub offers: BTreeMap<String, Offer>,
    /// The row as the handler last gave it.
    pub upstream: Value,
    /// Oldest first.
    pub history: Vec<Revision>,
    /// The row has a change that its test upstream cannot hold, which stands until the upstream's own value moves.
    #[serde(skip_serializing_if = "Not::not")]
    pub ahead: bool,
    /// It was seeded, and the upstream does not know it.
    #[serde(skip_serializing_if = "Not::not")]
    pub seeded: bool,
    /// An update has the buy to itself until then.
    pub locked_until: i64,
}

/// An entry of a buy's history.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    revision: i64,
    timestamp: String,
    actor: String,
    action: String,
}

impl Buy {
    /// A buy that was made elsewhere, as the handler lists it.
    pub fn adopted(listed: &Value) -> Buy {
        let mut buy = Buy { row: listed.only(&["media_buy_id", "revision"]), ..Buy::default() };
        buy.follow(listed);
        buy
    }

    /// The stored form of a buy that `actor` has just made, at `revision`. Its row also gets its
    /// times and the members `more`, which go straight from the text of the order and the answer.
    pub fn first_record<'a>(
        &mut self,
        (actor, revision): (&str, i64),
        more: impl Iterator<Item = (&'a str, Node<'a>)>,
    ) -> Result<Vec<u8>> {
        const START: &[u8] = b"{\"row\":{";
        let (timestamp, mut record) = (String::from(DateTime::now()), Vec::with_capacity(1024));
        record.extend_from_slice(START);
        for (key, value) in more.filter(|(key, value)| !value.is_null() && !self.row.has(key)) {
            write_str(&mut record, key);
            record.push(b':');
            record.extend_from_slice(value.raw().as_bytes());
            record.push(b',');
        }
        for key in ["\"created_at\":", ",\"updated_at\":"] {
            record.extend_from_slice(key.as_bytes());
            write_str(&mut record, &timestamp);
        }
        self.history.push(Revision {
            revision,
            timestamp,
            actor: actor.into(),
            action: "created".into(),
        });
        let mut own = Vec::with_capacity(512);
        serde_json::to_writer(&mut own, self)?;
        let own = own.strip_prefix(START).expect("the row comes first, and is an object");
        record.extend((!own.starts_with(b"}")).then_some(b','));
        record.extend_from_slice(own);
        Ok(record)
    }

    pub fn id(&self) -> &str {
        self.row.word("media_buy_id")
    }

    pub fn status(&self) -> &str {
        self.row.word("status")
    }

    pub fn revision(&self) -> i64 {
        self.row["revision"].as_i64().unwrap_or(1).max(1)
    }

    pub fn packages(&self) -> &[Value] {
        self.row.list("packages")
    }

    /// The package `id`, or `null`.
    pub fn package(&self, id: &str) -> &Value {
        self.packages().iter().find(|package| package["package_id"] == id).unwrap_or(&Value::Null)
    }

    pub fn packages_by_id(&self) -> HashMap<&str, &Value> {
        self.packages().iter().map(|package| (package.word("package_id"), package)).collect()
    }

    /// The creative assignments in force, each with its package. Cancellation and rejection release them.
    pub fn assignments(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let kept = !matches!(self.status(), "canceled" | "rejected");
        let packages =
            self.packages().iter().filter(move |package| kept && package["canceled"] != true);
        packages.flat_map(|package| {
            package.list("creative_assignments").iter().map(move |assignment| (package, assignment))
        })
    }

    /// The sum of the budgets of the packages that are not canceled.
    pub fn allocated(&self) -> Value {
        let running = self.packages().iter().filter(|package| package["canceled"] != true);
        number(running.filter_map(|package| package.amount("budget")).sum())
    }

    /// Begins the next revision.
    pub fn revise(&mut self, actor: &str, action: &str) {
        self.row.set("revision", self.revision().saturating_add(1));
        self.log(actor, action);
    }

    /// Adds the present revision to the history.
    pub fn log(&mut self, actor: &str, action: &str) {
        let (revision, timestamp) = (self.revision(), String::from(DateTime::now()));
        self.row.set("updated_at", timestamp.as_str());
        self.history.push(Revision {
            revision,
            timestamp,
            actor: actor.into(),
            action: action.into(),
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }

    /// Moves to `status`, with the members that go with it.
    pub fn enter(&mut self, status: &str, by: &str) {
        self.row.set("status", status);
        if status == "canceled" {
            self.row.fill(&json!({ "cancellation": { "canceled_at": now(), "canceled_by": by } }));
        }
        if status == "active" && !self.row.has("confirmed_at") {
            self.row.set("confirmed_at", now());
        }
    }

    /// Takes in the handler's row, and says whether the status or the money has moved.
    pub fn follow(&mut self, listed: &Value) -> bool {
        let (was, money) = (self.status().to_owned(), self.money());
        let mut fresh = listed.except(&PASSING);
        fresh
            .list_mut("packages")
            .iter_mut()
            .for_each(|package| *package = package.except(&PASSING));
        let last = std::mem::replace(&mut self.upstream, fresh.clone());
        let last = if self.ahead { last } else { Value::Null };
        let (packages, earlier) = (fresh.unlist("packages"), positions(last.list("packages")));
        let status = fresh.unset("status").filter(|status| *status != last["status"]);
        let revision = fresh.unset("revision").and_then(|revision| revision.as_i64());
        fresh.unset("available_actions");
        take_news(&mut self.row, &fresh, &last);
        let known = positions(self.packages());
        for package in packages {
            let id = package.word("package_id");
            let last = earlier.get(id).map_or(&Value::Null, |at| &last["packages"][*at]);
            match known.get(id) {
                Some(at) => take_news(&mut self.row["packages"][*at], &package, last),
                None => self.row.append("packages", package),
            }
        }
        match status.as_ref().and_then(Value::as_str) {
            Some(status) if self.ahead && !status::leads(&was, status) => {}
            Some("active") if self.ahead && self.row["paused"] == true => {
                self.enter("paused", "seller")
            }
            Some(status) => self.enter(status, "seller"),
            None => {}
        }
        if self.status() != "canceled" {
            self.row.unset("cancellation");
        }
        let revised = revision > Some(self.revision());
        if revised {
            self.row.set("revision", revision);
        }
        !revised && (was != self.status() || money != self.money())
    }

    fn money(&self) -> Vec<Option<f64>> {
        self.packages()
            .iter()
            .map(|package| package.amount("budget"))
            .chain([self.row.amount("total_budget")])
            .collect()
    }
}

/// Where each package is, by its id.
pub(super) fn positions(packages: &[Value]) -> HashMap<String, usize> {
    packages
        .iter()
        .enumerate()
        .map(|(at, package)| (package.word("package_id").to_owned(), at))
        .collect()
}

/// Copies the members of `fresh` that differ from `last`, but for those that never change once set.
fn take_news(kept: &mut Value, fresh: &Value, last: &Value) {
    for (key, value) in fresh.entries().filter(|(key, value)| last.get(key) != Some(value)) {
        if !(matches!(key.as_str(), "confirmed_at" | "product_id" | "context" | "created_at")
            && kept.has(key))
        {
            kept.set(key, value.clone());
        }
    }
}
