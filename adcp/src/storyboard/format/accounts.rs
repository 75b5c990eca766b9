//! The accounts that a storyboard's file names.

use serde_json::{Value, json};

use super::model::{File, StepSpec};
use super::yaml;

/// Whether this text is a storyboard with an account of its own.
pub(crate) fn seeds_own_account(text: &str) -> bool {
    text.contains("operator_unit")
        && yaml::parse("", text).is_ok_and(|file: File| own_account(&file).is_some())
}

/// Each step that names an account, with that account.
fn named(file: &File) -> impl Iterator<Item = (&StepSpec, &Value)> {
    let steps = file.phases.iter().flat_map(|phase| &phase.steps).map(|step| &step.value);
    steps.filter_map(|step| Some((step, step.sample_request.as_ref()?.get("account")?)))
}

/// The first seeded sandbox account whose operator unit a step names. Most storyboards of a released 3.2 bundle have a
/// unit of their own, which keeps their state apart from the others'.
pub(super) fn own_account(file: &File) -> Option<Value> {
    const PARTS: [&str; 3] = ["brand", "operator", "operator_unit"];
    file.fixtures.accounts.iter().find_map(|entry| {
        let entry = Value::Object(entry.value.clone());
        let fixture = entry.get("fixture").unwrap_or(&entry);
        let mut key = json!({ "sandbox": true });
        PARTS.iter().for_each(|part| key[part] = fixture[part].clone());
        let is_meant = |account: &Value| {
            PARTS.iter().chain(&["currency", "timezone"]).all(|part| account[part] == key[part])
        };
        let is_isolated = fixture["sandbox"] != false && key["operator_unit"].is_object();
        (is_isolated && named(file).any(|(_, account)| is_meant(account))).then_some(key)
    })
}

/// The first account that a step which is to succeed names with no variable: by brand and operator, or by a seeded id.
pub(super) fn named_account(file: &File) -> Option<Value> {
    let is_seeded = |id: &Value| {
        file.fixtures.accounts.iter().any(|entry| entry.value.get("account_id") == Some(id))
    };
    named(file).filter(|(step, _)| !step.expect_error).find_map(|(_, account)| {
        if is_seeded(&account["account_id"]) {
            return Some(json!({ "account_id": account["account_id"] }));
        }
        let is_known = account["operator"].is_string() && !account.to_string().contains('$');
        is_known.then(|| account.clone())
    })
}
