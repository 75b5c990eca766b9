//! The proof that an offer is still the one that was listed.

use std::collections::BTreeMap;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mapping::spelt;
use crate::Result;
use crate::server::Call;
use crate::server::compat::with_node;
use crate::server::envelope::parsed;
use crate::store::{self, Table, decode};
use crate::types::json::Node;
use crate::types::{Product, Shared, Wire};
use crate::wire::jcs;

/// A feed version can be bought from for at least this long after it was listed, in milliseconds.
const LIFE: i64 = 24 * 3_600_000;

/// The members of a product that bind its buyer, besides the price, in canonical order.
const BINDING: [&str; 5] = [
    "cancellation_policy",
    "creative_policy",
    "delivery_type",
    "measurement_terms",
    "performance_standards",
];

/// The members of a product that may change within one feed version.
const PASSING: &[&[&str]] = &[&["forecast"], &["expires_at"]];

/// What one feed version offered.
#[derive(Serialize, Deserialize)]
pub(super) struct Feed {
    pub pricing_version: String,
    /// The [`fingerprint`] of each offer, by product and pricing option.
    pub offers: BTreeMap<String, BTreeMap<String, String>>,
    listed: i64,
}

/// A [`Feed`] without its offers.
#[derive(Deserialize)]
struct Listing {
    pricing_version: String,
    listed: i64,
}

pub(super) fn feeds(call: Call<'_>) -> Table<'_, Feed> {
    call.of_holder("product_feed")
}

/// What changes exactly when the deal for a product at one of its prices does.
pub(super) fn fingerprint(product: &Value, option: &Value) -> Result<String> {
    let terms = with_node(product, binding)?;
    with_node(option, |option| at_price(terms, option))
}

/// A fingerprint is the digest of the canonical `[TERMS,OPTION]`. This is it up to the comma.
fn binding(product: Node<'_>) -> Context {
    let mut text = b"[{".to_vec();
    for (key, value) in BINDING.iter().filter_map(|key| Some((key, product.get(key)?))) {
        text.extend([if text.len() > 2 { ",\"" } else { "\"" }, key, "\":"].concat().bytes());
        jcs::write(value, &mut text, &[]);
    }
    text.extend(b"},");
    let mut terms = Context::new(&SHA256);
    terms.update(&text);
    terms
}

fn at_price(mut terms: Context, option: Node<'_>) -> String {
    let mut text = Vec::new();
    jcs::write(option, &mut text, &[]);
    text.push(b']');
    terms.update(&text);
    spelt(terms.finish())
}

/// Shows `read` each product's JSON in turn.
fn each(products: &[Shared<Product>], mut read: impl FnMut(Node<'_>)) -> Result<()> {
    let mut text = Vec::new();
    for product in products {
        text.clear();
        product.write(&mut text);
        read(parsed(&text)?.root());
    }
    Ok(())
}

/// Records what a selection offers, and gives its feed version and pricing version.
pub(super) async fn publish(
    call: Call<'_>,
    products: &[Shared<Product>],
) -> Result<(String, String)> {
    // The version is the digest of the canonical list.
    let (mut list, mut text) = (Context::new(&SHA256), b"[".to_vec());
    each(products, |product| {
        jcs::write(product, &mut text, PASSING);
        list.update(&text);
        text.clear();
        text.push(b',');
    })?;
    list.update(if products.is_empty() { b"[]" } else { b"]" });
    let (version, table, now) = (spelt(list.finish()), feeds(call), store::now());

    // It covers every price, so a version that is known has the offers that it had.
    let known = call.engine.store.get(&table.key(&version)).await?;
    let known: Option<Listing> = known.as_ref().map(decode).transpose()?;
    if let Some(known) = known.filter(|known| now <= known.listed + LIFE) {
        return Ok((version, known.pricing_version));
    }
    let mut offers = BTreeMap::new();
    each(products, |product| {
        let id = |node: Node<'_>, key| {
            node.get(key).and_then(Node::as_str).unwrap_or_default().to_owned()
        };
        let (terms, options) = (binding(product), product.get("pricing_options"));
        let options = options.into_iter().flat_map(Node::items);
        let options =
            options.map(|own| (id(own, "pricing_option_id"), at_price(terms.clone(), own)));
        offers.insert(id(product, "product_id"), options.collect());
    })?;
    let pricing_version = super::mapping::digest_of(&json!(offers))?;
    if !call.scope().caller.is_anonymous() {
        let feed = Feed { pricing_version: pricing_version.clone(), offers, listed: now };
        call.stage(table.write(&version, &feed)?.expires(now + 2 * LIFE));
    }
    Ok((version, pricing_version))
}
