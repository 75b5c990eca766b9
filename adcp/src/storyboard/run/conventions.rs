//! What the official storyboards take for granted and the format does not say.
//!
//! Their requests leave out members, name placeholder products and carry dates that have passed.
//! `conventions.json` holds the runner's default brand, the members that fill a request, the
//! placeholders, and the values that an answer leaves in the context unasked.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::agent::CONTROLLER;
use super::{Runner, Turn};
use crate::storyboard::bundle::minor_line;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::{Path, edit_all, items};

static TABLE: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("conventions.json")).expect("conventions.json is JSON")
});

const DAY: SignedDuration = SignedDuration::from_hours(24);

impl Runner {
    fn domain(&self) -> Value {
        self.brand.as_deref().map_or_else(|| TABLE["brand"].clone(), Value::from)
    }

    /// The sandbox account for which the runner seeds fixtures and completes requests.
    pub(crate) fn account(&self) -> Value {
        json!({ "brand": { "domain": self.domain() }, "operator": self.domain(), "sandbox": true })
    }
}

impl Turn<'_> {
    /// The account that holds the fixtures: the storyboard's own, or else the runner's.
    pub fn fixture_account(&self) -> Value {
        self.step.story.index().own_account.clone().unwrap_or_else(|| self.runner.account())
    }

    /// Whether a request is for the account that it names. The others are moved to one account for the whole run.
    fn keeps_account(&self, request: &Value) -> bool {
        let account = &request["account"];
        account.is_object()
            && (!self.step.story.has_earlier_reading() || account["operator_unit"].is_object())
    }

    /// The account that the storyboard has synced, or else that of its fixtures.
    pub fn account(&self) -> Value {
        self.context
            .get("account")
            .filter(|account| account.is_object())
            .cloned()
            .unwrap_or_else(|| self.fixture_account())
    }

    /// Completes a request that is meant to succeed. `request` is an object.
    pub(super) fn complete(&mut self, tool: &str, request: &mut Value) {
        let keeps_account = self.keeps_account(request);
        // A governance agent has approved these very members, or a recipe has chosen them.
        let is_exact = keeps_account && request.get("governance_context").is_some()
            || tool == "build_creative" && self.step.story.file.creative_build_probe.is_some();
        if is_exact {
            return;
        }
        for (key, default) in TABLE["defaults"][tool].as_object().into_iter().flatten() {
            if request.get(key).is_none()
                && let Some(value) = self.default(default)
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
            "get_products"
                if request["buying_mode"] != "brief"
                    && self.step.request().is_some_and(|own| !own.contains_key("brief")) =>
            {
                // The protocol allows a brief in no other mode.
                request.as_object_mut().map(|members| members.shift_remove("brief"));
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

    /// A default's value: none if it needs a context value that there is not.
    fn default(&mut self, default: &Value) -> Option<Value> {
        if default[0] == "$first" {
            return items(default)[1..].iter().find_map(|choice| self.default(choice));
        }
        let mut value = self.resolved(default.clone()).ok()?;
        edit_all("", &mut value, &mut |_, value| match value.as_str() {
            Some("$account") => *value = self.account(),
            Some("$brand") => *value = self.fixture_account()["brand"].take(),
            Some("$domain") => *value = self.runner.domain(),
            _ => {}
        });
        Some(value)
    }

    fn complete_buy(&self, request: &mut Value, keeps_account: bool) {
        move_flight_ahead(request);
        let brand = self.fixture_account()["brand"].take();
        let proposal =
            self.context.get("proposal_id").filter(|_| items(&request["packages"]).is_empty());
        if let Some(proposal) = request.get("proposal_id").or(proposal).cloned() {
            let Some(members) = request.as_object_mut() else { return };
            members.shift_remove("packages");
            members.insert("proposal_id".to_owned(), proposal);
            members.entry("account").or_insert(self.account());
            members.entry("brand").or_insert(brand);
            return;
        }
        if !keeps_account {
            (request["account"], request["brand"]) = (self.account(), brand);
        } else if request.get("brand").is_none() {
            request["brand"] = brand;
        }
        if !request["packages"][0].is_object() {
            request["packages"] = json!([{}]);
        }
        let products = items(self.context.get("products").unwrap_or(&Value::Null));
        let product = products
            .iter()
            .find(|product| product["pricing_options"][0].is_object())
            .or(products.first());
        let product = product.unwrap_or(&Value::Null);
        let prices = &product["pricing_options"];
        let is_plain =
            |price: &&Value| price["pricing_model"] == "cpm" || price["pricing_model"] == "flat";
        let price = items(prices).iter().find(is_plain).unwrap_or(&prices[0]);
        let package = &mut request["packages"][0];
        let placeholders = &TABLE["placeholders"];
        for (key, found, last) in [
            ("product_id", product, &placeholders["product_id"]),
            ("pricing_option_id", price, &json!("default")),
        ] {
            if !package[key].is_string() || package[key] == placeholders[key] {
                package[key] = found.get(key).or(self.context.get(key)).unwrap_or(last).clone();
            }
        }
        if !package["budget"].is_number() {
            package["budget"] = price["min_spend_per_package"]
                .as_f64()
                .map_or(1000.0, |least| least.max(1000.0))
                .into();
        }
        if keeps_account {
            bid_in_auctions(request, products);
        } else if package.get("bid_price").is_none() && price["pricing_model"] == "cpm" {
            package["bid_price"] = bid(price).into();
        }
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

/// A bid that clears a price's floor.
fn bid(price: &Value) -> f64 {
    let floor = price["floor_price"].as_f64().filter(|floor| *floor > 0.0).unwrap_or(5.0);
    (floor * 150.0).round() / 100.0
}

/// Gives a bid to each package that buys a discovered CPM auction and says nothing of bidding.
fn bid_in_auctions(request: &mut Value, products: &[Value]) {
    if request.get("bidding").is_some() {
        return;
    }
    for package in request["packages"].as_array_mut().into_iter().flatten() {
        let product = products.iter().find(|own| own["product_id"] == package["product_id"]);
        let mut prices = product.into_iter().flat_map(|product| items(&product["pricing_options"]));
        let price = prices.find(|own| own["pricing_option_id"] == package["pricing_option_id"]);
        let auction =
            price.filter(|price| price["pricing_model"] == "cpm" && price["fixed_price"].is_null());
        if let Some((price, members)) = auction.zip(package.as_object_mut())
            && !members.contains_key("bidding")
        {
            members.entry("bid_price").or_insert(bid(price).into());
        }
    }
}

/// Replaces the ends of a flight that lie in the past.
fn move_flight_ahead(request: &mut Value) {
    let now = Timestamp::now();
    let written = |key: &str| request[key].as_str()?.parse::<Timestamp>().ok();
    let (start, end) = (written("start_time"), written("end_time"));
    let length = start
        .zip(end)
        .map(|(start, end)| end.duration_since(start))
        .filter(SignedDuration::is_positive);
    let begins = match start.filter(|start| *start >= now) {
        Some(start) => start,
        None if request["start_time"] == "asap" => now,
        None => {
            request["start_time"] = format!("{:.0}", now + DAY).into();
            now + DAY
        }
    };
    let ends = end.filter(|end| *end >= now).unwrap_or(now + DAY * 8);
    let ends = if ends > begins { Ok(ends) } else { begins.checked_add(length.unwrap_or(DAY * 7)) };
    if let Some(ends) = ends.ok().filter(|ends| Some(*ends) != end) {
        request["end_time"] = format!("{ends:.0}").into();
    }
}
