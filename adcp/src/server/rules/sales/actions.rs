//! What may be done to a buy now, and whether an update keeps to that.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::buy::Buy;
use super::status;
use crate::server::rules::values::Object;
use crate::types::{ErrorCode, MediaBuyValidAction, Recovery};
use crate::{Error, Result};

/// The coarse actions of earlier releases, and the finer ones that each stands for.
pub(crate) const ROLLUPS: [(&str, &[&str]); 4] = [
    (
        "update_budget",
        &["increase_budget", "decrease_budget", "reallocate_budget", "update_budget_allocation"],
    ),
    ("update_dates", &["extend_flight", "shorten_flight", "update_flight_dates"]),
    (
        "update_packages",
        &[
            "update_targeting",
            "update_pacing",
            "update_bidding",
            "update_frequency_caps",
            "reallocate_budget",
            "remove_packages",
        ],
    ),
    ("sync_creatives", &["replace_creative", "update_creative_assignments", "remove_creative"]),
];

/// Members of an update, or of one of its packages, whose presence asks for an action.
const BY_MEMBER: [(&str, &str); 15] = [
    ("name", "update_name"),
    ("start_time", "update_flight_dates"),
    ("budget_allocation", "update_budget_allocation"),
    ("min_spend_target", "update_budget_allocation"),
    ("pacing", "update_pacing"),
    ("bidding", "update_bidding"),
    ("bid_price", "update_bidding"),
    ("frequency_cap", "update_media_buy_frequency_cap"),
    ("keyword_targets_add", "update_targeting"),
    ("keyword_targets_remove", "update_targeting"),
    ("negative_keywords_add", "update_targeting"),
    ("negative_keywords_remove", "update_targeting"),
    ("creatives", "replace_creative"),
    ("creative_assignments", "update_creative_assignments"),
    ("new_packages", "add_packages"),
];

/// From the least demanding mode to the most.
const MODES: [&str; 4] =
    ["self_serve", "conditional_self_serve", "seller_managed", "requires_approval"];

fn grants(entry: &Value, action: &str) -> bool {
    let declared = entry.word("action");
    declared == action
        || ROLLUPS.iter().any(|(coarse, fine)| *coarse == declared && fine.contains(&action))
}

/// The `allowed_actions` of each of the buy's products that declares them.
fn templates(buy: &Buy) -> Vec<&[Value]> {
    let products = buy.offers.values().map(|offer| &offer.product);
    products
        .filter(|product| product.has("allowed_actions"))
        .map(|product| product.list("allowed_actions"))
        .collect()
}

/// The actions that the handler gave, or else those that all of the products allow in the buy's status.
pub(super) fn available(buy: &Buy) -> Option<Vec<Value>> {
    if buy.upstream.has("available_actions") {
        return Some(buy.upstream.list("available_actions").to_vec());
    }
    let (templates, now) = (templates(buy), &buy.row["status"]);
    let in_status = |entry: &&Value| {
        !entry.has("allowed_statuses") || entry.list("allowed_statuses").contains(now)
    };
    let demands = |entry: &&Value| MODES.iter().position(|mode| entry["modes"][0] == *mode);
    let resolve = |wanted: &Value| {
        let each = templates.iter().map(|own| {
            own.iter().filter(in_status).find(|entry| grants(entry, wanted.word("action")))
        });
        let strictest = each.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(demands)?;
        let mut action = json!({ "action": wanted["action"], "mode": strictest["modes"][0] });
        action.fill(&strictest.only(&["sla", "terms_ref"]));
        Some(action)
    };
    let open = !status::is_terminal(buy.status());
    Some(templates.first()?.iter().filter(|_| open).filter_map(resolve).collect())
}

/// The members `valid_actions` and `available_actions` of a buy.
pub(super) fn members(buy: &Buy) -> Value {
    let (valid, available) = listed(buy);
    let valid: Value = valid.iter().map(|action| action.as_str()).collect();
    json!({ "valid_actions": valid, "available_actions": available })
}

/// The values of those [members].
pub(super) fn listed(buy: &Buy) -> (Vec<MediaBuyValidAction>, Option<Vec<Value>>) {
    if let Some(available) = available(buy) {
        let names = available.iter().map(|entry| entry.word("action"));
        let valid = names.filter(|name| *name != "update_media_buy_frequency_cap");
        return (valid.map(Into::into).collect(), Some(available));
    }
    let valid: &[&str] = match buy.status() {
        "active" => &[
            "pause",
            "cancel",
            "update_budget",
            "update_dates",
            "update_packages",
            "sync_creatives",
        ],
        "paused" => &[
            "resume",
            "cancel",
            "update_budget",
            "update_dates",
            "update_packages",
            "sync_creatives",
        ],
        pending if status::is_pending(pending) => &["cancel", "sync_creatives"],
        _ => &[],
    };
    (valid.iter().copied().map(Into::into).collect(), None)
}

/// The actions that `change` asks for.
fn attempted(buy: &Buy, change: &Value) -> Vec<&'static str> {
    let packages = buy.packages_by_id();
    let parts = change
        .list("packages")
        .iter()
        .filter_map(|update| Some((update, *packages.get(update.word("package_id"))?)));
    let (mut actions, mut moves) = (Vec::new(), Vec::new());
    for (update, was) in [(change, &buy.row)].into_iter().chain(parts) {
        actions.extend(
            BY_MEMBER
                .iter()
                .filter(|(key, _)| update.get(key).is_some())
                .map(|(_, action)| *action),
        );
        actions.extend(
            update["paused"].as_bool().map(|paused| if paused { "pause" } else { "resume" }),
        );
        actions.extend(
            update
                .has("canceled")
                .then(|| if was.has("package_id") { "remove_packages" } else { "cancel" }),
        );
        actions.extend(update["targeting_overlay"].entries().map(|(dimension, _)| {
            match dimension.as_str() {
                "frequency_cap" => "update_frequency_caps",
                _ => "update_targeting",
            }
        }));
        let end = was.instant("end_time").or(buy.row.instant("end_time"));
        match update.instant("end_time").zip(end).map(|(new, old)| new.cmp(&old)) {
            Some(Ordering::Greater) => actions.push("extend_flight"),
            Some(Ordering::Less) => actions.push("shorten_flight"),
            _ => {}
        }
        if update.get("daily_budget_cap").is_some() {
            let [new, old] =
                [update, was].map(|side| side.amount("daily_budget_cap").unwrap_or(f64::INFINITY));
            actions.push(if new > old { "increase_budget" } else { "decrease_budget" });
        }
        moves.extend(update.amount("budget").zip(was.amount("budget")).map(|(new, old)| new - old));
    }
    let total = change["total_budget"].amount("amount").zip(buy.row.amount("total_budget"));
    if moves.is_empty() && !change.has("new_packages") && !actions.contains(&"remove_packages") {
        moves.extend(total.map(|(new, old)| new - old));
    }
    let (up, down) = (moves.iter().any(|by| *by > 0.0), moves.iter().any(|by| *by < 0.0));
    if up && down && moves.iter().sum::<f64>().abs() < 1e-6 {
        actions.push("reallocate_budget");
    } else {
        actions.extend(
            up.then_some("increase_budget").into_iter().chain(down.then_some("decrease_budget")),
        );
    }
    actions
}

/// Refuses a change that the buy's available actions do not allow.
pub(super) fn check(buy: &Buy, change: &Value) -> Result<()> {
    let Some(available) = available(buy) else { return Ok(()) };
    let templates = templates(buy);
    for action in attempted(buy, change) {
        let declared = templates.iter().all(|own| own.iter().any(|entry| grants(entry, action)));
        let (reason, recovery, why) = match available.iter().find(|entry| grants(entry, action)) {
            Some(entry) if entry["mode"] != "requires_approval" => continue,
            Some(_) => ("mode_mismatch", Recovery::Correctable, "needs the seller's approval"),
            None if templates.is_empty() => {
                ("not_supported_on_buy", Recovery::Terminal, "is not available on this buy")
            }
            None if declared => (
                "wrong_status",
                Recovery::Correctable,
                "is not available in the buy's present status",
            ),
            None => (
                "not_supported_on_product",
                Recovery::Terminal,
                "is not offered on the buy's products",
            ),
        };
        let details = json!({ "attempted_action": action, "reason": reason, "currently_available_actions": available });
        return Err(Error::new(ErrorCode::ActionNotAllowed, format!("{action} {why}"))
            .recovery(recovery)
            .details(details));
    }
    Ok(())
}
