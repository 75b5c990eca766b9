//! For sellers whose upstream cannot make every change by itself. See the guide to selling.

mod manual;

use std::collections::BTreeSet;

pub use manual::{ManualQueue, ManualWork, Operator, Ticket};

use crate::server::updates::NO_CHANGE;
use crate::types::{UpdateMediaBuyRequest, Wire};

/// The names of what an update changes, in order, such as `["packages.budget", "paused"]`.
///
/// Match on them to pick the changes that your upstream has a route for. Whatever else comes, even
/// a member that a later release adds, is then not taken for one of those.
pub fn changes(request: &UpdateMediaBuyRequest) -> Vec<String> {
    let request = request.to_value();
    let packages = request["packages"].as_array().into_iter().flatten();
    let parts = [("", &request)].into_iter().chain(packages.map(|package| ("packages.", package)));
    let mut names = BTreeSet::new();
    for (prefix, part) in parts {
        let keys = part.as_object().into_iter().flat_map(|members| members.keys());
        let changed = keys.filter(|key| *key != "packages" && !NO_CHANGE.contains(&key.as_str()));
        names.extend(changed.map(|key| format!("{prefix}{key}")));
    }
    Vec::from_iter(names)
}
