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

type Choose = dyn Fn(&str) -> Option<Policy> + Send + Sync;

/// What the adopter said about terms.
#[derive(Clone, Default)]
struct Stated {
    policy: Policy,
    by_product: Option<Arc<Choose>>,
    by_handlers: bool,
}

impl<P: Platform> Server<P> {
    /// Sets the limits of the terms that buyers may propose. Without it, a buyer gets a product's
    /// own terms or laxer ones.
    ///
    /// Products are looked up in the wholesale list, so a policy with default terms needs
    /// `wholesale` among the capabilities' `media_buy.buying_modes`.
    pub fn terms(mut self, policy: Policy) -> Self {
        self.settings.get_or_insert_default::<Stated>().policy = policy;
        self
    }

    /// Gives some products a policy of their own, by their id. For the others, answer `None`.
    pub fn terms_by_product(
        mut self,
        choose: impl Fn(&str) -> Option<Policy> + Send + Sync + 'static,
    ) -> Self {
        self.settings.get_or_insert_default::<Stated>().by_product = Some(Arc::new(choose));
        self
    }

    /// Leaves the filter and the negotiation to the handlers, for an upstream that decides on terms
    /// itself. A handler must reject a proposed term, or put another on the confirmed package, or
    /// else it is taken as agreed.
    pub fn terms_by_handlers(mut self) -> Self {
        self.settings.get_or_insert_default::<Stated>().by_handlers = true;
        self
    }
}

impl<P: Platform, S> Ctx<P, S> {
    /// The terms that were agreed for one of the account's packages, if the SDK knows the package.
    pub async fn agreed_terms(
        &self,
        media_buy_id: &str,
        package_id: &str,
    ) -> Result<Option<Terms>> {
        let buy = Ledger::stored(self.scope(), media_buy_id).await?;
        let package = buy.as_ref().map(|buy| buy.package(package_id));
        package.filter(|package| !package.is_null()).map(Terms::read).transpose()
    }
}

pub(super) fn install(rules: &mut Rules) {
    if !rules.handles(CreateMediaBuy::INFO) {
        return;
    }
    if rules.setting::<Stated>().is_some_and(|stated| {
        stated.policy.defaults().measurement_terms.billing_measurement.is_some()
    }) {
        rules.declare(json!({ "media_buy": { "measurement_terms_acceptance": true } }));
    }
    if rules.handles(UpdateMediaBuy::INFO) {
        rules.declare(json!({ "extensions_supported": [cancellation::NAMESPACE] }));
        rules.after::<UpdateMediaBuy>(|answer, call| Box::pin(cancellation::report(answer, call)));
    }
}

/// Refuses a policy that is wrong, or that could not be applied.
pub(in crate::server) fn check(rules: &Rules) -> Result<()> {
    let Some(stated) = rules.setting::<Stated>() else { return Ok(()) };
    let modes = rules.capability("/media_buy/buying_modes").and_then(Value::as_array);
    let needs_products = stated.by_product.is_some() || stated.policy.guarantees();
    if needs_products && !modes.is_some_and(|modes| modes.contains(&"wholesale".into())) {
        return Err(Error::config(
            "terms are inherited from the wholesale list, so add \"wholesale\" to media_buy.buying_modes",
        ));
    }
    stated.policy.check()
}

/// The policy for a product, by the id that the handlers know it by.
fn policy<'a>(call: Call<'a>, product: &str) -> Result<Cow<'a, Policy>> {
    let Some(stated) = call.engine.registry.setting::<Stated>() else { return Ok(Cow::default()) };
    match stated.by_product.as_ref().and_then(|choose| choose(product)) {
        Some(own) => own.check().map(|()| Cow::Owned(own)),
        None => Ok(Cow::Borrowed(&stated.policy)),
    }
}

fn left_to_handlers(call: Call<'_>) -> bool {
    call.engine.registry.setting::<Stated>().is_some_and(|stated| stated.by_handlers)
}

/// A product's terms. One that cannot be read is the seller's mistake, not the buyer's.
fn declared(product: &Value) -> Result<Terms> {
    Terms::read(product).map_err(|fault| Error::config(format!("a product's terms: {fault}")))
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
    let (product, proposed) = (declared(product)?, Terms::read(package)?);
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
