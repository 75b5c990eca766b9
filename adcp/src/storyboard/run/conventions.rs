//! What the official storyboards take for granted and the format does not say.
//!
//! Their requests leave out members, name placeholder products and carry dates that have passed.
//! `conventions.json` holds the runner's default brand, the members that fill a request, the
//! placeholders, and the values that an answer leaves in the context unasked.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Turn;
use super::agent::CONTROLLER;
use crate::storyboard::bundle::minor_line;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::{Path, edit_all, items};

pub(super) static TABLE: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("conventions.json")).expect("conventions.json is JSON")
});

impl Turn<'_> {
    /// Completes a request that is meant to succeed. `request` is an object.
    pub(super) fn complete(&mut self, tool: &str, request: &mut Value) {
        let keeps_account = self.keeps_account(request);
        // A governance agent has approved these very members, or a recipe has chosen them.
        let is_approved = request.get("governance_context").is_some();
        let is_exact = is_approved && (keeps_account || self.step.story.has_released_reading())
            || tool == "build_creative" && self.step.story.file.creative_build_probe.is_some();
        if is_exact {
            return;
        }
        for (key, default) in TABLE["defaults"][tool].as_object().into_iter().flatten() {
            if request.get(key).is_none()
                && let Some(value) = self.default(default, request)
            {
                request[key] = value;
            }
        }
        let synced = self.context.get("account").is_some();
        match tool {
            "create_media_buy" => self.complete_buy(request, keeps_account),
            "update_media_buy" if !keeps_account => request["account"] = self.account(),
            CONTROLLER => {
                if !keeps_account {
                    request["account"] = self.account();
                }
                request["account"]["sandbox"] = true.into();
            }
            "get_media_buys" | "get_media_buy_delivery" => {
                match (keeps_account, !synced && request["account"]["operator"].is_string()) {
                    (true, _) => {}
                    (false, true) => request["account"]["sandbox"] = true.into(),
                    (false, false) => request["account"] = self.account(),
                }
                if let Some(id) = self
                    .context
                    .get("media_buy_id")
                    .filter(|_| request.get("media_buy_ids").is_none())
                {
                    request["media_buy_ids"] = json!([id]);
                }
            }
            // The protocol allows a brief, or the description of a signal, in no other mode.
            "get_products" if request["buying_mode"] != "brief" => {
                self.drop_default(request, "brief")
            }
            "get_signals" if request["discovery_mode"] == "wholesale" => {
                self.drop_default(request, "signal_spec")
            }
            "build_creative" => {
                let is_target =
                    |key: &String| key.starts_with("target_") || key.starts_with("refine_from");
                let has_target =
                    request.as_object().is_some_and(|members| members.keys().any(is_target));
                if let Some(format) = self.context.get("format_id").filter(|_| !has_target) {
                    request["target_format_id"] = format.clone();
                }
            }
            _ => {}
        }
    }

    /// Takes a member out of a request, unless the step wrote it.
    fn drop_default(&self, request: &mut Value, key: &str) {
        if self.step.request().is_some_and(|own| !own.contains_key(key)) {
            request.as_object_mut().map(|members| members.shift_remove(key));
        }
    }

    /// A default's value: none if it needs a context value that there is not.
    fn default(&mut self, default: &Value, request: &Value) -> Option<Value> {
        if default[0] == "$first" {
            return items(default)[1..].iter().find_map(|choice| self.default(choice, request));
        }
        let mut value = self.resolved(default.clone()).ok()?;
        edit_all("", &mut value, &mut |_, value| match value.as_str() {
            Some("$account") => *value = self.account(),
            Some("$brand") => *value = self.brand(request),
            Some("$domain") => *value = self.runner.domain(),
            _ => {}
        });
        Some(value)
    }

    /// From 3.2 on, the official runner judges products without their older `format_ids`.
    pub(super) fn drop_older_formats(&mut self, answer: &mut Value) {
        let is_raw = self
            .step
            .spec
            .other
            .get("comply_scenario")
            .is_some_and(|name| name == "schema_compliance");
        let products = answer.get_mut("products").and_then(Value::as_array_mut);
        let Some(products) =
            products.filter(|_| !is_raw && minor_line(&self.step.story.release.version) >= (3, 2))
        else {
            return;
        };
        for product in
            products.iter_mut().filter(|product| product["format_options"][0].is_object())
        {
            product.as_object_mut().map(|members| members.shift_remove("format_ids"));
        }
        let mut paths =
            self.step.spec.validations.iter().filter_map(|check| check.value.path.as_ref());
        if paths.any(|path| path.contains("format_ids")) {
            let why = "the official reading of 3.2 does not see them beside `format_options`";
            self.note(
                "convention",
                "A product's `format_ids`",
                self.step.line,
                Outcome::NotApplicable(why.to_owned()),
            );
        }
    }

    /// Tells a seller that the creatives of a storyboard from before 3.2 are in the older form.
    pub(super) fn mark_creative_form(&self, tool: &str, request: &mut Value) {
        let has_creatives = [
            "create_media_buy",
            "update_media_buy",
            "get_media_buys",
            "sync_creatives",
            "list_creatives",
        ];
        let path = Path("ext.adcp.creative_wire");
        if minor_line(&self.step.story.release.version) < (3, 2)
            && has_creatives.contains(&tool)
            && path.get(request).is_none()
        {
            path.set(request, "legacy".into());
        }
    }
}

/// The values that a successful answer leaves in the context unasked.
pub(super) fn implied(tool: &str, answer: &Value) -> Vec<(String, Value)> {
    // The first buy on one page of several is not the storyboard's.
    if tool == "get_media_buys" && answer["pagination"]["has_more"] == true {
        return Vec::new();
    }
    let paths = TABLE["implied"][tool].as_object().into_iter().flatten();
    let found = paths.filter_map(|(key, path)| {
        Some((key.clone(), Path(path.as_str()?).present(answer)?.clone()))
    });
    let mut found: Vec<_> = found.filter(|(_, value)| *value != json!([])).collect();
    if let Some(mut account) =
        answer["accounts"][0].as_object().filter(|_| tool == "sync_accounts").cloned()
    {
        account.retain(|key, _| key == "brand" || key == "operator");
        found.push(("account".to_owned(), account.into()));
    }
    found
}
