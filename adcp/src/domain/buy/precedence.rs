//! Which of two changes to one buy gives way.

use serde::{Deserialize, Serialize};

use super::BuyRecord;
use super::change::changed_fields;
use crate::types::{MediaBuyStatus, UpdateMediaBuyRequest};

/// What a change does that matters to the buy's other changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChangeKind {
    /// It cancels the whole buy.
    pub cancels: bool,
    /// It only pauses or cancels, so nothing may hold it up.
    pub stops: bool,
    /// It ends a pause.
    pub resumes: bool,
    /// It sets a budget, from which the SDK works out the others.
    pub sets_budget: bool,
}

/// Marks a request that only pauses or cancels, so that its reads of the buy can leave out the creatives.
#[derive(Clone, Copy)]
pub(crate) struct Stopping;

impl ChangeKind {
    /// The kind of a change as the buyer sent it.
    pub fn of(change: &UpdateMediaBuyRequest) -> ChangeKind {
        let packages = || change.packages.iter().flatten();
        let resumes =
            change.paused == Some(false) || packages().any(|own| own.paused == Some(false));
        let stopping = [
            field!(UpdateMediaBuyRequest.paused),
            field!(UpdateMediaBuyRequest.canceled),
            field!(UpdateMediaBuyRequest.packages),
        ];
        let mut fields =
            changed_fields(change).into_iter().chain(packages().flat_map(changed_fields));
        ChangeKind {
            cancels: change.canceled.is_some(),
            stops: !resumes && fields.all(|name| stopping.contains(&name.as_str())),
            resumes,
            sets_budget: change.total_budget.is_some()
                || change.new_packages.is_some()
                || packages().any(|own| !own.budget.is_absent()),
        }
    }

    /// Whether this change, once it is made, voids an `earlier` one that has not been.
    pub fn voids(self, earlier: ChangeKind) -> bool {
        (self.cancels && !earlier.cancels) || (self.stops && earlier.resumes)
    }
}

/// A name for each field of the buy, and of each package, that a change sets.
pub(crate) fn fields_set(change: &UpdateMediaBuyRequest) -> Vec<String> {
    let mut all = changed_fields(change);
    all.retain(|name| name != field!(UpdateMediaBuyRequest.packages));
    for package in change.packages.iter().flatten() {
        all.extend(changed_fields(package).iter().map(|own| of_package(&package.package_id, own)));
    }
    all
}

/// The name of one package's field. Inline creatives set its assignments.
pub(crate) fn of_package(package: &str, name: &str) -> String {
    let is_inline = name == field!(PackageUpdate.creatives);
    let name = if is_inline { field!(PackageUpdate.creative_assignments) } else { name };
    format!("{name} of {package}")
}

/// What has overtaken an interrupted change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overtaken {
    /// A pause, which the change would end. What the change has done can still be taken back.
    ByPause,
    /// A cancellation or another change, which taking this one back could harm.
    ByChange,
}

/// What has overtaken the change of `request`, which was checked against the buy at `revision`.
pub(crate) fn overtaken(
    buy: &BuyRecord,
    request: Option<&str>,
    kind: ChangeKind,
    revision: i64,
) -> Option<Overtaken> {
    if kind.cancels {
        return None;
    }
    let later = Vec::from_iter(later(buy, request, revision));
    if *buy.status() == MediaBuyStatus::Canceled || later.iter().any(|own| !own.stops) {
        return Some(Overtaken::ByChange);
    }
    later.iter().any(|own| own.voids(kind)).then_some(Overtaken::ByPause)
}

/// Whether a change pauses the buy or one of its packages, so that its undo would resume that.
pub(crate) fn pauses(change: &UpdateMediaBuyRequest) -> bool {
    change.paused == Some(true)
        || change.packages.iter().flatten().any(|own| own.paused == Some(true))
}

/// Whether a request other than `request` has paused or canceled something since `revision`.
pub(crate) fn has_later_stop(buy: &BuyRecord, request: Option<&str>, revision: i64) -> bool {
    later(buy, request, revision).any(|own| own.stops)
}

/// The changes that other requests have made since `revision`.
fn later(
    buy: &BuyRecord,
    request: Option<&str>,
    revision: i64,
) -> impl Iterator<Item = ChangeKind> {
    let since = buy.history.iter().filter(move |entry| entry.revision > revision);
    let signed = since.filter_map(|entry| entry.request.as_ref());
    signed.filter(move |(id, _)| Some(id.as_str()) != request).map(|own| own.1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::types::{DateTime, Wire};

    fn kind(mut change: Value) -> ChangeKind {
        change["account"] = json!({ "account_id": "a" });
        (change["media_buy_id"], change["idempotency_key"]) = ("b".into(), "k".into());
        ChangeKind::of(&Wire::from_value(&change).unwrap())
    }

    #[test]
    fn only_a_change_that_does_nothing_but_stop_spending_goes_first() {
        let package = |mut fields: Value| {
            fields["package_id"] = "p".into();
            json!({ "packages": [fields] })
        };
        for (change, stops) in [
            (json!({ "paused": true }), true),
            (json!({ "canceled": true, "cancellation_reason": "done" }), true),
            (package(json!({ "canceled": true })), true),
            (json!({ "paused": false }), false),
            (package(json!({ "paused": false })), false),
            (json!({ "paused": true, "name": "new" }), false),
            (package(json!({ "paused": true, "budget": 9 })), false),
        ] {
            assert_eq!(kind(change.clone()).stops, stops, "{change}");
        }
    }

    #[test]
    fn a_pause_overtakes_only_the_change_that_would_end_it() {
        let [pause, resume, rename] =
            [json!({ "paused": true }), json!({ "paused": false }), json!({ "name": "new" })]
                .map(kind);
        let after = |later: ChangeKind, request| {
            let mut buy = BuyRecord::new("b");
            buy.revise("buyer", "changed", &DateTime::now());
            buy.sign(Some(request), later);
            buy
        };
        let of = |buy: &BuyRecord, own| overtaken(buy, Some("own"), own, 1);
        assert_eq!(of(&after(pause, "other"), resume), Some(Overtaken::ByPause));
        assert_eq!(of(&after(pause, "other"), rename), None);
        assert_eq!(of(&after(resume, "other"), pause), Some(Overtaken::ByChange));
        assert_eq!(of(&after(rename, "own"), rename), None);
        assert_eq!(overtaken(&after(rename, "other"), Some("own"), rename, 2), None);
    }
}
