//! Completes a `create_media_buy` request that is meant to succeed.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Turn;
use super::conventions::TABLE;
use crate::storyboard::value::items;

const DAY: SignedDuration = SignedDuration::from_hours(24);

impl Turn<'_> {
    pub(super) fn complete_buy(&self, request: &mut Value, keeps_account: bool) {
        move_flight_ahead(request);
        let brand = self.brand(request);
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
            request["account"] = self.account();
        }
        let keeps_terms = keeps_account || self.step.story.has_released_reading();
        if !keeps_terms || request.get("brand").is_none() {
            request["brand"] = brand;
        }
        self.complete_packages(request, keeps_terms);
    }

    fn complete_packages(&self, request: &mut Value, keeps_terms: bool) {
        if !request["packages"][0].is_object() {
            request["packages"] = json!([{}]);
        }
        // The seller divides a shared budget, and may refuse a package that has a budget or a bid.
        let is_shared = request["budget_allocation"]["mode"] == "seller_optimized";
        let may_bid = !is_shared && request.get("bidding").is_none();
        let products = items(self.context.get("products").unwrap_or(&Value::Null));
        let package = &mut request["packages"][0];
        let named = products.iter().find(|own| own["product_id"] == package["product_id"]);
        let priced = products.iter().find(|product| product["pricing_options"][0].is_object());
        let product = named.filter(|_| keeps_terms).or(priced).or(products.first());
        let product = product.unwrap_or(&Value::Null);
        let prices = &product["pricing_options"];
        let is_plain =
            |price: &&Value| price["pricing_model"] == "cpm" || price["pricing_model"] == "flat";
        let price = items(prices).iter().find(is_plain).unwrap_or(&prices[0]);
        for (key, found, last) in [
            ("product_id", product, &TABLE["placeholders"]["product_id"]),
            ("pricing_option_id", price, &json!("default")),
        ] {
            if !package[key].is_string() || self.is_placeholder(key, &package[key]) {
                package[key] = found.get(key).or(self.context.get(key)).unwrap_or(last).clone();
            }
        }
        if !is_shared && !package["budget"].is_number() {
            package["budget"] = price["min_spend_per_package"]
                .as_f64()
                .map_or(1000.0, |least| least.max(1000.0))
                .into();
        }
        if !may_bid {
            return;
        }
        let has_bid = package.get("bid_price").or(package.get("bidding")).is_some();
        if keeps_terms {
            bid_in_auctions(request, products);
        } else if !has_bid && price["pricing_model"] == "cpm" {
            package["bid_price"] = bid(price).into();
        }
    }

    /// Whether an id stands for any product or price. One that the storyboard has seeded is a real one.
    fn is_placeholder(&self, key: &str, id: &Value) -> bool {
        let story = self.step.story;
        let mut seeds = story.steps().filter_map(|step| step.spec.seed.as_ref());
        *id == TABLE["placeholders"][key]
            && (story.has_earlier_reading() || !seeds.any(|seed| seed.params.get(key) == Some(id)))
    }
}

/// A bid that clears a price's floor.
fn bid(price: &Value) -> f64 {
    let floor = price["floor_price"].as_f64().filter(|floor| *floor > 0.0).unwrap_or(5.0);
    (floor * 150.0).round() / 100.0
}

/// Gives a bid to each package that buys a discovered CPM auction and says nothing of bidding.
fn bid_in_auctions(request: &mut Value, products: &[Value]) {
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
