//! Drafts proposals from the products that answer a brief.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::plan::{Plan, from_now};
use super::{buying, listed, mapping};
use crate::platform::Platform;
use crate::server::rules::values::{Object, number};
use crate::server::{Call, Server};
use crate::{Error, Result};

/// The most products in a draft of the SDK's own.
const MIX: usize = 3;
pub(super) const FLIGHT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How a seller makes proposals. See [`Server::proposals`].
#[derive(Clone, Debug)]
pub struct Proposals {
    budget: f64,
    pub(super) minimum: f64,
    pub(super) hold: SignedDuration,
}

impl Proposals {
    /// Drafts spend `budget`, in their products' currency, unless the buyer gives a range.
    pub fn new(budget: impl Into<f64>) -> Proposals {
        Proposals { budget: budget.into(), minimum: 0.0, hold: SignedDuration::from_hours(24) }
    }

    /// The least that a proposal may spend. Each product's own minimum applies too.
    pub fn minimum(mut self, total: impl Into<f64>) -> Proposals {
        self.minimum = total.into();
        self
    }

    /// How long a finalized proposal can be accepted. It is 24 hours if not set.
    pub fn hold(mut self, hold: Duration) -> Proposals {
        self.hold = SignedDuration::try_from(hold).unwrap_or(SignedDuration::MAX);
        self
    }

    pub(super) fn of(call: Call<'_>) -> Result<&Proposals> {
        call.engine.registry.setting().ok_or_else(|| Error::config("this agent makes no proposals"))
    }
}

impl<P: Platform> Server<P> {
    /// Makes, stores and executes proposals, for buyers of the compact tools and of `get_products`.
    ///
    /// The adapter's `create_media_buy` then gets packages, never a proposal's id. The SDK holds a
    /// proposal's terms and not its inventory, so a booking can still fail upstream. The agent must
    /// declare the `wholesale` buying mode.
    pub fn proposals(mut self, proposals: Proposals) -> Self {
        self.settings.insert(proposals);
        self
    }
}

/// One product at one price.
pub(super) struct Pick {
    pub purchase: Value,
    pub offer: String,
}

impl Pick {
    /// The product at the price `id`, or else at its first fixed price in `currency`, if one is given.
    pub fn of(product: &Value, id: Option<&str>, currency: Option<&str>) -> Result<Option<Pick>> {
        let fits = |option: &&Value| {
            id.is_none_or(|id| option["pricing_option_id"] == id)
                && currency.is_none_or(|currency| option["currency"] == currency)
                && option.has("fixed_price")
                // A flat rate fixes the budget, which a share of a total would not meet.
                && !matches!(option.word("pricing_model"), "flat_rate" | "time")
        };
        let Some(option) = product.list("pricing_options").iter().find(fits) else {
            return Ok(None);
        };
        let purchase = mapping::narrowed(
            "media-buy/product-purchase.json",
            &buying::inherited(product, option)?,
        )?;
        let offer = listed::fingerprint(product, option)?;
        Ok(purchase.map(|purchase| Pick { purchase, offer }))
    }
}

pub(super) fn least(purchase: &Value) -> f64 {
    purchase["pricing"].amount("min_spend_per_package").unwrap_or_default()
}

/// Sets the budgets to `total` in the proportions of `weights`, to the cent. The last takes what is left.
pub(super) fn divide(purchases: &mut [Value], weights: &[f64], total: f64) {
    let (sum, count, mut left) = (weights.iter().sum::<f64>(), purchases.len(), total);
    for (index, (purchase, weight)) in purchases.iter_mut().zip(weights).enumerate() {
        let share =
            if index + 1 == count { left } else { (total * weight / sum * 100.0).round() / 100.0 };
        left -= share;
        purchase.set("budget", number(share));
    }
}

/// Gives each purchase its minimum, and an equal part of the rest of `total`.
pub(super) fn spread(purchases: &mut [Value], total: f64) {
    let spare = (total - purchases.iter().map(least).sum::<f64>()) / purchases.len() as f64;
    divide(
        purchases,
        &purchases.iter().map(|purchase| least(purchase) + spare).collect::<Vec<_>>(),
        total,
    );
}

/// What a request says of the buy, in members that the SDK can read.
pub(super) struct Wishes<'r> {
    pub brand: Value,
    pub filters: &'r Value,
    pub targeting: &'r Value,
    pub frequency_cap: &'r Value,
}

impl Wishes<'_> {
    /// The flight of the filters' days, or else the next 30 days.
    fn flight(&self) -> Value {
        let day = |key, time| {
            self.filters[key]
                .as_str()
                .and_then(|day| format!("{day}T{time}Z").parse::<Timestamp>().ok())
        };
        let start = day("start_date", "00:00:00").filter(|start| *start > Timestamp::now());
        let usual = start
            .and_then(|start| start.checked_add(FLIGHT).ok())
            .map_or_else(|| from_now(FLIGHT), |end| json!(end));
        json!({
            "start_time": start.map_or(json!("asap"), |start| json!(start)),
            "end_time": day("end_date", "23:59:59").map_or(usual, |end| json!(end)),
        })
    }

    fn plan(
        &self,
        name: &str,
        picks: Vec<(Pick, &Value)>,
        weights: Option<&[f64]>,
        total: f64,
    ) -> Result<Plan> {
        let mut terms = self.flight();
        let start = if terms["start_time"] == "asap" {
            from_now(SignedDuration::ZERO)
        } else {
            terms["start_time"].clone()
        };
        let (mut purchases, mut offers) = (Vec::new(), Vec::new());
        for (Pick { mut purchase, offer }, product) in picks {
            purchase.patch(&json!({ "start_time": start, "end_time": terms["end_time"] }));
            // A configured product carries its targeting itself.
            purchase.set(
                "targeting_overlay",
                (product["is_custom"] != true).then(|| self.targeting.clone()),
            );
            purchases.push(purchase);
            offers.push(offer);
        }
        match weights {
            Some(weights) => divide(&mut purchases, weights, total),
            None => spread(&mut purchases, total),
        }
        let currency = purchases.first().map(|first| &first["pricing"]["currency"]);
        terms.patch(&json!({
            "brand": self.brand,
            "total_budget": { "amount": number(total), "currency": currency },
            "frequency_cap": self.frequency_cap,
            "purchases": purchases,
        }));
        Plan::draft(name, terms, offers)
    }

    /// Drafts for an answer of `get_products`: the handler's own, or else a mix of the leading
    /// products and the first alone.
    pub fn drafts(&self, settings: &Proposals, answer: &Value) -> Result<Vec<Plan>> {
        let range = &self.filters["budget_range"];
        let most = range.amount("max").unwrap_or(f64::INFINITY);
        let total = settings
            .budget
            .max(settings.minimum)
            .max(range.amount("min").unwrap_or_default())
            .min(most);
        if answer.has("proposals") {
            return answer
                .list("proposals")
                .iter()
                .map(|own| self.adopt(own, answer.list("products"), total))
                .collect();
        }
        let mut drafts = Vec::new();
        for size in [MIX, 1].into_iter().filter(|_| total >= settings.minimum && total > 0.0) {
            let (mut picks, mut needed, mut currency) =
                (Vec::new(), 0.0, range["currency"].as_str().map(str::to_owned));
            for product in answer.list("products") {
                let Some(pick) = Pick::of(product, None, currency.as_deref())? else { continue };
                // The first product may raise the total to its minimum, as far as the buyer allows.
                if needed + least(&pick.purchase) <= if picks.is_empty() { most } else { total } {
                    needed += least(&pick.purchase);
                    currency = Some(pick.purchase["pricing"].word("currency").to_owned());
                    picks.push((pick, product));
                }
                if picks.len() == size {
                    break;
                }
            }
            let count = picks.len();
            if count > 0 {
                let name = picks
                    .iter()
                    .map(|(_, product)| product.word("name"))
                    .collect::<Vec<_>>()
                    .join(" + ");
                let mut plan = self.plan(&name, picks, None, total.max(needed))?;
                plan.proposal.set("brief_alignment", "These products rank first for the brief. The budget and the flight follow the request's filters, not the brief's text.");
                drafts.push(plan);
            }
            if count <= 1 {
                break;
            }
        }
        Ok(drafts)
    }

    /// The draft for a proposal that the handler made.
    fn adopt(&self, own: &Value, products: &[Value], total: f64) -> Result<Plan> {
        let unfit = |why: &str| {
            Error::config(format!("the SDK cannot execute the handler's proposal: {why}"))
        };
        if ["budget_allocation", "pacing", "frequency_cap", "insertion_order"]
            .iter()
            .any(|member| own.has(member))
        {
            return Err(unfit("it may have only a name, texts, budget guidance and allocations"));
        }
        let (mut picks, mut weights, mut currency) = (Vec::new(), Vec::new(), None::<String>);
        for allocation in own.list("allocations") {
            let plain = [
                "product_id",
                "pricing_option_id",
                "allocation_percentage",
                "rationale",
                "tags",
                "forecast",
            ];
            if let Some((member, _)) = allocation.except(&plain).entries().next() {
                return Err(unfit(&format!("an allocation has `{member}`")));
            }
            let product =
                products.iter().find(|product| product["product_id"] == allocation["product_id"]);
            let product =
                product.ok_or_else(|| unfit("an allocation's product is not in the answer"))?;
            let pick =
                Pick::of(product, allocation["pricing_option_id"].as_str(), currency.as_deref())?;
            let pick = pick.ok_or_else(|| {
                unfit("an allocation has no fixed unit price in the proposal's currency")
            })?;
            currency = Some(pick.purchase["pricing"].word("currency").to_owned());
            weights.push(
                allocation
                    .amount("allocation_percentage")
                    .filter(|share| *share > 0.0)
                    .ok_or_else(|| unfit("an allocation has no share"))?,
            );
            picks.push((pick, product));
        }
        let total = own["total_budget_guidance"].amount("recommended").unwrap_or(total);
        let mut plan = self.plan(own.word("name"), picks, Some(&weights), total)?;
        plan.proposal.fill(&own.only(&["description", "brief_alignment"]));
        Ok(plan)
    }
}
