//! Seeded products.
//!
//! Products that are seeded one after another form a set. A test seeds, discovers and then books,
//! so the newest set leads every discovery until a buy is booked. After that its products follow
//! the handler's own, and once the next set begins, only in wholesale reads. They can always be bought.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::Offer;
use super::formats;
use crate::Result;
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::library;
use crate::server::rules::seeding::{Seeds, conforms, fixture};
use crate::server::rules::values::Object;
use crate::store::Table;
use crate::types::json::Node;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    Seeding,
    Leading,
    #[default]
    Spent,
}

/// The newest set. Its products are those whose `order` is `first` or more.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Newest {
    first: u64,
    next: u64,
    /// The products before this `order` belong to tests that are over.
    retired: u64,
    phase: Phase,
}

#[derive(Serialize, Deserialize)]
struct Fixture {
    product: Value,
    order: u64,
    /// Its only pricing option is a default, which a seeded one replaces.
    unpriced: bool,
}

/// The seeded products, in the order of their seeding.
#[derive(Default)]
pub(crate) struct Listed {
    pub leading: Vec<Offer>,
    pub earlier: Vec<Offer>,
    pub retired: Vec<Offer>,
}

impl Listed {
    pub fn all(&self) -> impl Iterator<Item = &Offer> {
        self.leading.iter().chain(&self.earlier).chain(&self.retired)
    }
}

/// The products that a caller has seeded.
pub(crate) struct Fixtures<'a> {
    products: Table<'a, Fixture>,
    newest: Table<'a, Newest>,
}

impl<'a> Fixtures<'a> {
    pub fn of(call: Call<'a>) -> Option<Self> {
        Some(Fixtures {
            products: call.overlay("seeded_product")?,
            newest: call.overlay("seeded_set")?,
        })
    }

    pub async fn find(&self, ids: &[&str]) -> Result<impl Iterator<Item = Offer> + use<>> {
        Ok(self
            .products
            .get_many(ids)
            .await?
            .into_iter()
            .flatten()
            .map(|found| Offer::seeded(found.product)))
    }

    /// Reads them all, which closes the newest set.
    pub async fn listed(&self) -> Result<Listed> {
        let Some(newest) = self.newest.get("").await? else { return Ok(Listed::default()) };
        if newest.phase == Phase::Seeding {
            self.newest.put("", &Newest { phase: Phase::Leading, ..newest }).await?;
        }
        let (mut all, mut listed) = (self.products.all().await?, Listed::default());
        all.sort_by_key(|fixture| fixture.order);
        for Fixture { product, order, .. } in all {
            let shelf = match order {
                _ if order < newest.retired => &mut listed.retired,
                _ if order < newest.first || newest.phase == Phase::Spent => &mut listed.earlier,
                _ => &mut listed.leading,
            };
            shelf.push(Offer::seeded(product));
        }
        Ok(listed)
    }

    /// Adds the `members` that a seeded product lacks, and says whether there is such a product.
    pub async fn complete(&self, id: &str, members: &Value) -> Result<bool> {
        let Some(mut fixture) = self.products.get(id).await? else { return Ok(false) };
        fixture.product.fill(members);
        self.products.put(id, &fixture).await.map(|()| true)
    }

    /// Notes that a buy was booked.
    pub async fn spend(&self) -> Result<()> {
        match self.newest.get("").await? {
            Some(newest) if newest.phase != Phase::Spent => {
                self.newest.put("", &Newest { phase: Phase::Spent, ..newest }).await
            }
            _ => Ok(()),
        }
    }

    async fn join_newest(&self) -> Result<Newest> {
        let advance = |newest: Option<Newest>| {
            let Newest { first, next, retired, phase } = newest.unwrap_or_default();
            let first = if phase == Phase::Seeding { first } else { next };
            let retired = if phase == Phase::Spent { next } else { retired };
            Ok(Newest { first, next: next + 1, retired, phase: Phase::Seeding })
        };
        self.newest.update("", advance).await
    }
}

pub(super) async fn seed_product(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given) = (text(params, "product_id")?, fixture(params)?);
    let (seeds, fixtures) = (
        Seeds::of(call, "product"),
        Fixtures::of(call).ok_or_else(|| Refusal::not_found("overlay"))?,
    );
    let again = seeds.repeats(id, &given).await?;
    let (product, unpriced) = match fixtures.products.get(id).await?.filter(|_| again) {
        Some(existing) => (existing.product, existing.unpriced),
        None => (
            completed(id, &given, &library::format_agent(call).await?),
            !given.has("pricing_options"),
        ),
    };
    conforms(&product, "core/product.json")?;
    let Newest { first, next, .. } = fixtures.join_newest().await?;
    if first + 1 == next {
        // A new set is a new test, which must not get an answer that was forced for the last.
        super::arms::forget(call).await?;
    }
    fixtures.products.put(id, &Fixture { product, unpriced, order: next - 1 }).await?;
    seeds.record(id, &given, again).await
}

pub(super) async fn seed_pricing_option(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (product, id, given) =
        (text(params, "product_id")?, text(params, "pricing_option_id")?, fixture(params)?);
    let (seeds, fixtures) = (
        Seeds::of(call, "pricing_option"),
        Fixtures::of(call).ok_or_else(|| Refusal::not_found("overlay"))?,
    );
    let parent = fixtures.products.get(product).await?;
    let mut parent = parent
        .ok_or_else(|| Refusal::invalid_params("seed the product before its pricing options"))?;
    let name = json!([product, id]).to_string();
    let again = seeds.repeats(&name, &given).await?;
    let mut option = priced(&given);
    option.set("pricing_option_id", id);
    conforms(&option, "core/pricing-option.json")?;
    if std::mem::take(&mut parent.unpriced) {
        parent.product.unset("pricing_options");
    }
    match parent
        .product
        .list_mut("pricing_options")
        .iter_mut()
        .find(|own| own["pricing_option_id"] == id)
    {
        Some(existing) => *existing = option,
        None => parent.product.append("pricing_options", option),
    }
    fixtures.products.put(product, &parent).await?;
    seeds.record(&name, &given, again).await
}

fn priced(given: &Value) -> Value {
    let mut option = given.except(&["rate"]);
    option.fill(&json!({ "pricing_option_id": "default", "pricing_model": "cpm", "currency": "USD", "fixed_price": given["rate"] }));
    option
}

/// A whole product from a fixture, which states only what its test needs.
fn completed(id: &str, given: &Value, format_agent: &str) -> Value {
    let mut product = json!({ "product_id": id });
    product.fill(given);
    let formatless = !given.has("format_ids") && !given.has("format_options");
    product.fill(&json!({
        "name": id,
        "description": "A product that was seeded for a test.",
        "publisher_properties": [{ "publisher_domain": "publisher.example" }],
        "delivery_type": "non_guaranteed",
        "format_ids": formatless.then(|| json!([{ "id": "display_300x250" }])),
        "pricing_options": [{ "fixed_price": 10 }],
        "reporting_capabilities": {},
        "forecast": { "method": "estimate", "currency": "USD", "points": [{ "metrics": { "impressions": { "mid": 1_000_000 } } }] },
    }));
    product["reporting_capabilities"].fill(&json!({
        "available_reporting_frequencies": ["daily"],
        "expected_delay_minutes": 0,
        "timezone": "UTC",
        "supports_webhooks": false,
        "available_metrics": ["impressions", "spend", "clicks", "completed_views"],
        "date_range_support": "date_range",
    }));
    for property in product.list_mut("publisher_properties") {
        property.fill(&json!({ "selection_type": "all" }));
    }
    for option in product.list_mut("pricing_options") {
        *option = priced(option);
    }
    for channel in product.list_mut("channels").iter_mut().filter(|channel| *channel == "video") {
        *channel = "olv".into();
    }
    for format in product.list_mut("format_ids") {
        format.fill(&json!({ "agent_url": format_agent }));
    }
    let option = |format: &Value| {
        let mut option = formats::canonical(format)?;
        option.patch(&json!({ "format_option_id": format["id"], "v1_format_ref": [format] }));
        Some(option)
    };
    let options: Option<Vec<Value>> = product.list("format_ids").iter().map(option).collect();
    product.fill(&json!({ "format_options": options }));
    product
}
