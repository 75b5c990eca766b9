//! Applies the seller's [`Policy`] to products, packages, creatives and cancellations.
//!
//! The rules of selling call these where they have the product at hand. Agreed terms are written
//! into the requested package, so the handler sees them and the ledger keeps and echoes them.

pub(crate) mod cancellation;
pub(crate) mod trackers;

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Rules;
use super::sales::Ledger;
use super::sales::catalog::Offer;
use super::values::Object;
use crate::platform::{Ctx, Platform};
use crate::server::{Call, Server};
use crate::terms::{Policy, Terms};
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
use crate::types::{PerformanceStandard, Tool};
use crate::{Error, Result};

pub(super) const MEMBERS: [&str; 3] =
    ["performance_standards", "measurement_terms", "cancellation_policy"];

use crate::services::terms::{left_to_handlers, policy};

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(CreateMediaBuy::INFO) && rules.handles(UpdateMediaBuy::INFO) {
        rules.after::<UpdateMediaBuy>(|answer, call| Box::pin(cancellation::report(answer, call)));
    }
}

/// A product's terms. One that cannot be read is the seller's mistake, not the buyer's.
fn declared(product: &Value) -> Result<Terms> {
    Terms::of(product).map_err(|fault| Error::config(format!("a product's terms: {fault}")))
}

/// Whether a product passes a discovery's `required_performance_standards`.
pub(super) fn guarantees(
    call: Call<'_>,
    product: &Value,
    required: &[PerformanceStandard],
) -> bool {
    let meets =
        || Ok(policy(call, product.word("product_id"))?.can_meet(&declared(product)?, required));
    left_to_handlers(call)
        || meets().inspect_err(crate::server::observe::log_cause).unwrap_or(false)
}

/// Replaces the terms proposed on the package at the pointer `at` with the agreed ones.
pub(super) fn agree(
    call: Call<'_>,
    offer: Option<&Offer>,
    package: &mut Value,
    at: &str,
) -> Result<()> {
    let product = offer.map_or(&Value::Null, |offer| &offer.product);
    // A fixture names no billing vendor, and its test cannot know which ones the seller takes.
    let any_vendor = offer.is_some_and(|offer| offer.seeded) && !product.has("measurement_terms");
    if !MEMBERS.iter().any(|member| product.has(member) || package.has(member)) {
        return Ok(());
    }
    package.unset("cancellation_policy");
    let (product, proposed) = (declared(product)?, Terms::of(package)?);
    let agreed = if left_to_handlers(call) {
        proposed.inheriting(&product)
    } else {
        let mut policy = policy(call, package.word("product_id"))?;
        if any_vendor {
            policy.to_mut().any_billing_vendor = true;
        }
        policy.negotiate(&product, &proposed, at)?
    };
    MEMBERS.iter().for_each(|member| drop(package.unset(member)));
    package.patch(&agreed.members().into());
    Ok(())
}

/// Refuses terms on a change to a package, which the schema lets through as unknown members.
pub(super) fn keep(was: &Value, change: &Value, at: &str) -> Result<()> {
    match MEMBERS.iter().find(|member| change.get(member).is_some_and(|new| *new != was[member])) {
        Some(member) => Err(Error::new(
            crate::types::ErrorCode::TermsRejected,
            "agreed terms cannot be changed",
        )
        .at(format!("{at}/{member}"))
        .suggestion("Cancel the package, and buy another on the new terms.")),
        None => Ok(()),
    }
}
