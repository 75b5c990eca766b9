//! Finds the product that a package names: seeded, configured in a discovery, or in the wholesale list.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use ring::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fixtures::Fixtures;
use crate::Result;
use crate::server::Call;
use crate::server::rules::Rules;
use crate::server::rules::values::{Object, typed};
use crate::store::{self, Table};
use crate::types::tools::GetProducts;
use crate::types::{BrandRef, GetProductsRequest, PaginationRequest, Product, Shared, Tool, Wire};

/// How long a configured product may be bought, and how much longer it is known to have expired.
const OFFER: SignedDuration = SignedDuration::from_hours(24);
const TOMBSTONE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A product that can be bought.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Offer {
    pub product: Value,
    /// The id that the handler knows it by, if the SDK configured it.
    pub base: Option<String>,
    /// The targeting that it was configured with.
    pub targeting: Value,
    pub seeded: bool,
}

impl Offer {
    pub fn seeded(product: Value) -> Offer {
        Offer { product, seeded: true, ..Offer::default() }
    }

    /// One of the handler's products. Where neither it nor the agent declares any targeting, it takes none.
    pub fn listed(call: Call<'_>, product: &Product) -> Offer {
        let mut product = product.to_value();
        let declared = |place: &&str| call.engine.registry.capability(place).is_some();
        let places = [
            "/media_buy/execution/targeting",
            "/media_buy/audience_targeting",
            "/media_buy/frequency_capping",
        ];
        if is_complete(call) && !places.iter().any(declared) {
            product.fill(&json!({ "overlay_support": {} }));
        }
        Offer { product, ..Offer::default() }
    }

    pub fn id(&self) -> &str {
        self.product.word("product_id")
    }

    /// Makes this a product of its own, bound to `targeting`.
    pub fn configure(&mut self, targeting: Value, modifications: Vec<Value>) {
        let hash = digest::digest(
            &digest::SHA256,
            json!([targeting, self.product["pricing_options"]]).to_string().as_bytes(),
        );
        let base = self.id().to_owned();
        let until = Timestamp::now() + OFFER;
        let until = self.product.instant("expires_at").map_or(until, |own| own.min(until));
        self.product.patch(&json!({
            "product_id": format!("{base}-{}", hex::encode(&hash.as_ref()[..8])),
            "is_custom": true,
            "expires_at": format!("{until:.0}"),
            "targeting_resolution": (!modifications.is_empty()).then(|| json!({ "modifications": modifications })),
        }));
        (self.base, self.targeting) = (Some(base), targeting);
    }
}

fn configured(call: Call<'_>) -> Table<'_, Offer> {
    call.of_holder("configured_product")
}

/// Keeps products that were made for one discovery, since no wholesale list will have them.
pub(super) async fn keep(call: Call<'_>, offers: &[Offer]) -> Result<()> {
    let table = configured(call);
    let write = |offer: &Offer| {
        let ends =
            offer.product.instant("expires_at").map_or(store::now(), |at| at.as_millisecond());
        Ok(table
            .write(offer.id(), offer)?
            .expires(ends.max(store::now()) + TOMBSTONE.as_millis() as i64))
    };
    call.engine.store.commit(offers.iter().map(write).collect::<Result<_>>()?).await?;
    Ok(())
}

/// Whether the agent declares that a wholesale read lists all that it sells.
pub(crate) fn is_complete(call: Call<'_>) -> bool {
    call.engine.registry.setting::<Complete>().is_some()
}

/// Saves each request reading the capabilities for that.
#[derive(Clone)]
struct Complete;

pub(super) fn install(rules: &mut Rules) {
    if is_declared_complete(rules) {
        rules.settings.insert(Complete);
    }
}

pub(crate) fn is_declared_complete(rules: &Rules) -> bool {
    let modes = rules.capability("/media_buy/buying_modes").and_then(Value::as_array);
    rules.handles(GetProducts::INFO)
        && modes.is_some_and(|modes| modes.iter().any(|mode| mode == "wholesale"))
}

/// The handler's wholesale list, page by page, for as long as `wants_more` says.
pub(crate) async fn read_wholesale(
    call: Call<'_>,
    mut wants_more: impl FnMut(Vec<Shared<Product>>) -> bool,
) -> Result<()> {
    let mut asked = json!({ "buying_mode": "wholesale" });
    asked.set("account", super::named_account(call).map(|account| account.to_value()));
    asked.set(
        "brand",
        call.input
            .get("brand")
            .and_then(|brand| BrandRef::read(brand).ok())
            .map(|brand| brand.to_value()),
    );
    let (mut request, mut seen) = (typed::<GetProductsRequest>(&asked)?, HashSet::new());
    loop {
        let page = call.adapter::<GetProducts>(request.clone()).await?.done()?;
        let next = page.pagination.filter(|page| page.has_more).and_then(|page| page.cursor);
        match (wants_more(page.products.unwrap_or_default()), next) {
            (true, Some(cursor)) if seen.insert(cursor.clone()) => {
                request.pagination = Some(Box::new(PaginationRequest::new().cursor(cursor)));
            }
            _ => return Ok(()),
        }
    }
}

/// Those of the products `ids` that are known. Unless the list [is complete](is_complete), the handler may know more.
pub(crate) async fn find(call: Call<'_>, ids: &[&str]) -> Result<HashMap<String, Offer>> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.dedup();
    let mut offers: Vec<Offer> =
        configured(call).get_many(&ids).await?.into_iter().flatten().collect();
    if let Some(fixtures) = Fixtures::of(call) {
        offers.extend(Box::pin(fixtures.find(&ids)).await?);
    }
    if is_complete(call) {
        let mut missing: HashSet<&str> = ids.into_iter().collect();
        offers.iter().for_each(|offer| _ = missing.remove(offer.id()));
        if !missing.is_empty() {
            let take = |products: Vec<Shared<Product>>| {
                let wanted =
                    products.iter().filter(|product| missing.remove(product.product_id.as_str()));
                offers.extend(wanted.map(|product| Offer::listed(call, product)));
                !missing.is_empty()
            };
            Box::pin(read_wholesale(call, take)).await?;
        }
    }
    Ok(offers.into_iter().map(|offer| (offer.id().to_owned(), offer)).collect())
}

/// The `creative_policy` of each product on offer, which is `null` where it has none.
pub(crate) async fn creative_policies(call: Call<'_>) -> Result<Vec<Value>> {
    let mut policies = Vec::new();
    if let Some(fixtures) = Fixtures::of(call) {
        policies.extend(
            fixtures
                .listed()
                .await?
                .leading
                .iter()
                .map(|offer| offer.product["creative_policy"].clone()),
        );
    }
    if policies.is_empty() && is_complete(call) {
        let take = |products: Vec<Shared<Product>>| {
            policies.extend(products.iter().map(|product| {
                product.creative_policy.as_ref().map_or(Value::Null, |own| own.to_value())
            }));
            !policies.contains(&Value::Null)
        };
        read_wholesale(call, take).await?;
    }
    Ok(policies)
}
