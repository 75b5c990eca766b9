//! The state of a test buy that its upstream cannot hold. Each value stands until the upstream's own moves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::controller::json::{Object, typed};
use crate::controller::table;
use crate::domain::buy::status;
use crate::server::Call;
use crate::store::Table;
use crate::types::{MediaBuyState, MediaBuyStatus, UpdateMediaBuyRequest, Wire};

/// By field: what the upstream reported, and what stands in its place.
type Values = BTreeMap<String, (Value, Value)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Held {
    status: Option<(MediaBuyStatus, MediaBuyStatus)>,
    /// Whether the buy is paused as soon as it would be active.
    paused: bool,
    rejection_reason: Option<String>,
    /// Whether it has targeting that the upstream was never given, so that the ledger's stands.
    #[serde(default)]
    has_targeting: bool,
    fields: Values,
    packages: BTreeMap<String, Values>,
}

impl Held {
    pub fn table(call: Call<'_>) -> Table<'_, Held> {
        table(call, "held_media_buy")
    }

    /// Has the buy `id` show the targeting that was asked for, whatever the upstream reports.
    pub async fn keep_targeting(call: Call<'_>, id: &str) -> Result<()> {
        let keep =
            |held: Option<Held>| Ok(Held { has_targeting: true, ..held.unwrap_or_default() });
        Held::table(call).update(id, keep).await.map(drop)
    }

    /// The status to show while the upstream reports `own`.
    pub fn status(&self, own: &MediaBuyStatus) -> MediaBuyStatus {
        match &self.status {
            Some((was, held)) if was == own || !status::can_transition(held, own) => held.clone(),
            _ if self.paused && *own == MediaBuyStatus::Active => MediaBuyStatus::Paused,
            _ => own.clone(),
        }
    }

    /// Holds the status `to` while the upstream reports `own`.
    pub fn force(&mut self, own: &MediaBuyStatus, to: MediaBuyStatus, reason: Option<&str>) {
        self.rejection_reason = reason.filter(|_| to == MediaBuyStatus::Rejected).map(Into::into);
        (self.status, self.paused) = (Some((own.clone(), to)), false);
    }

    /// Holds a change to a buy that the upstream reports as `row`, and whose flight `has_begun` or not.
    pub fn change(&mut self, row: &MediaBuyState, change: &UpdateMediaBuyRequest, has_begun: bool) {
        use MediaBuyStatus::*;
        let shown = self.status(&row.status);
        self.paused = change.paused.unwrap_or(self.paused);
        let mut updates = change.packages.iter().flatten();
        let assigns = updates.any(|own| own.creative_assignments.iter().flatten().next().is_some());
        let running = if self.paused { Paused } else { Active };
        let next = match shown {
            _ if change.canceled.is_some() => Canceled,
            Active | Paused if change.paused.is_some() => running,
            PendingCreatives if assigns && has_begun => running,
            PendingCreatives if assigns => PendingStart,
            shown => shown,
        };
        self.status = Some((row.status.clone(), next));

        let (row, mut asked) = (row.to_value(), change.to_value());
        asked.set("total_budget", asked["total_budget"]["amount"].clone());
        if asked["start_time"] == "asap" {
            asked.set("start_time", crate::controller::json::now());
        }
        hold(
            &mut self.fields,
            &row,
            &asked.except(&["packages", "context", "ext", "revision", "account"]),
        );
        for update in asked.list("packages") {
            self.has_targeting |= update.has("targeting_overlay");
            let id = update.word("package_id");
            if let Some(package) = row.list("packages").iter().find(|own| own["package_id"] == id) {
                let update = update.except(&["targeting_overlay", "context", "ext"]);
                hold(self.packages.entry(id.to_owned()).or_default(), package, &update);
            }
        }
    }

    /// The upstream's row, with all that still stands.
    pub fn shown(&self, row: &MediaBuyState) -> Result<MediaBuyState> {
        let mut shown = row.to_value();
        show(&self.fields, &mut shown);
        for package in shown.list_mut("packages") {
            if let Some(values) = self.packages.get(package.word("package_id")) {
                show(values, package);
            }
        }
        let mut shown: MediaBuyState = typed(&shown)?;
        for package in shown.packages.iter_mut().filter(|_| self.has_targeting) {
            package.targeting_overlay = None;
        }
        shown.status = self.status(&row.status);
        shown.rejection_reason = self.rejection_reason.clone().or(shown.rejection_reason);
        Ok(shown)
    }
}

/// The ledger keeps what the upstream does not report, so only the fields that it does are held here.
fn hold(values: &mut Values, reported: &Value, asked: &Value) {
    for (field, value) in asked.entries().filter(|(field, _)| reported.has(field)) {
        values.insert(field.clone(), (reported[field].clone(), value.clone()));
    }
}

fn show(values: &Values, reported: &mut Value) {
    for (field, (was, held)) in values {
        if reported[field] == *was {
            reported.set(field, held.clone());
        }
    }
}
