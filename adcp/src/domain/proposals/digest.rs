//! The digests that prove terms and offers unchanged. Stored feeds and proposals hold them, so no
//! release may compute them otherwise.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{Context, SHA256};

use crate::domain::derived::Derived;
use crate::types::json::Doc;
use crate::types::{PricingOption, Product, Shared, Wire};
use crate::wire::jcs;
use crate::{Error, Result};

/// The fields of a product that may change within one feed version.
const PASSING: &[&[&str]] = &[&[field!(Product.forecast)], &[field!(Product.expires_at)]];

/// The [`fingerprint`] of each offer, by product and pricing option.
pub(crate) type Fingerprints = BTreeMap<String, BTreeMap<String, String>>;

fn canonical(json: &[u8], skip: &[&[&str]]) -> Result<Vec<u8>> {
    let doc = Doc::parse_written(json).map_err(Error::internal)?;
    let mut text = Vec::new();
    jcs::write(doc.root(), &mut text, skip);
    Ok(text)
}

fn spelt(hash: Context) -> String {
    let mut text = "sha256:".to_owned();
    BASE64_URL_SAFE_NO_PAD.encode_string(hash.finish(), &mut text);
    text
}

fn of_json(json: &[u8]) -> Result<String> {
    let mut hash = Context::new(&SHA256);
    hash.update(&canonical(json, &[])?);
    Ok(spelt(hash))
}

/// The protocol's digest of a value: the SHA-256 of its canonical JSON.
pub(crate) fn of(value: &impl Wire) -> Result<String> {
    of_json(&value.to_vec())
}

/// What changes exactly when the deal for a product at one of its prices does.
pub(crate) fn fingerprint(product: &Product, price: &PricingOption) -> Result<String> {
    at_price(binding_terms(product)?, price)
}

/// A fingerprint is the digest of the canonical `[TERMS,PRICE]`. This is its state up to the comma.
fn binding_terms(product: &Product) -> Result<Context> {
    macro_rules! optional {
        ($field:ident) => {
            (field!(Product.$field), product.$field.as_ref().map(|own| own.to_vec()))
        };
    }
    let standards = product.performance_standards.as_ref().map(serde_json::to_vec).transpose()?;
    let terms = [
        optional!(cancellation_policy),
        optional!(creative_policy),
        (field!(Product.delivery_type), Some(product.delivery_type.to_vec())),
        optional!(measurement_terms),
        (field!(Product.performance_standards), standards),
    ];
    let mut hash = Context::new(&SHA256);
    let present = terms.into_iter().filter_map(|(name, json)| Some((name, json?)));
    for (index, (name, json)) in present.enumerate() {
        hash.update(if index == 0 { b"[{" } else { b"," });
        hash.update(format!("\"{name}\":").as_bytes());
        hash.update(&canonical(&json, &[])?);
    }
    hash.update(b"},");
    Ok(hash)
}

fn at_price(mut terms: Context, price: &PricingOption) -> Result<String> {
    terms.update(&canonical(&price.to_vec(), &[])?);
    terms.update(b"]");
    Ok(spelt(terms))
}

/// The digest of the canonical list of `products`.
pub(crate) fn feed_version(products: &[Shared<Product>]) -> Result<String> {
    let mut hash = Context::new(&SHA256);
    hash.update(b"[");
    for (index, product) in products.iter().enumerate() {
        hash.update(if index == 0 { b"" } else { b"," });
        let text = || canonical(&Product::to_vec(product), PASSING).map(Into::into);
        hash.update(&Derived::with(product, |own| own.canonical.try_get(&(), text))?);
    }
    hash.update(b"]");
    Ok(spelt(hash))
}

/// The fingerprints of all that `products` offer, and their digest, which is the pricing version.
pub(crate) fn pricing_version(products: &[Shared<Product>]) -> Result<(Fingerprints, String)> {
    let mut all = Fingerprints::new();
    for product in products {
        let terms = binding_terms(product)?;
        let prices = product.pricing_options.iter().map(|price| {
            let id = price.pricing_option_id().map(ToString::to_string).unwrap_or_default();
            Ok((id, at_price(terms.clone(), price)?))
        });
        all.insert(product.product_id.to_string(), prices.collect::<Result<_>>()?);
    }
    let version = of_json(&serde_json::to_vec(&all)?)?;
    Ok((all, version))
}
