//! What a create or an update had agreed, in a task that format version 1 stored.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::checked_change::Change;
use super::create_media_buy::{Agreed, terms};
use super::ledger::Ledger;
use crate::Result;
use crate::domain::buy::purchase;
use crate::domain::offer::Offer;
use crate::domain::order::Order;
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::{self, governance};
use crate::types::{CreateMediaBuyRequest, PackageRequest, UpdateMediaBuyRequest, Warning, Wire};

/// `request` with each field of the note's copy in place of its own.
fn noted<W: Wire>(request: &W, note: Value) -> Result<W> {
    let mut whole = request.to_value();
    if let (Some(whole), Value::Object(note)) = (whole.as_object_mut(), note) {
        whole.extend(note);
    }
    twin(&whole)
}

fn order(packages: Option<&[PackageRequest]>, offers: Vec<Option<Offer>>) -> Arc<Order> {
    let mut order = Order::unresolved(packages.unwrap_or_default().iter().map(purchase::package));
    for (own, offer) in order.packages.iter_mut().zip(offers) {
        let Some(offer) = offer else { continue };
        own.record.package.product_id = Some(offer.id().clone());
        own.record.cancellation_policy = offer.product.cancellation_policy.as_deref().cloned();
        own.record.offer = Some(order.offers.len());
        order.offers.push(offer);
    }
    Arc::new(order)
}

pub(super) fn agreed(call: Call<'_>, request: &CreateMediaBuyRequest) -> Result<Option<Agreed>> {
    let note = call.noted::<(String, Vec<Option<Offer>>, IgnoredAny)>("order")?;
    let Some((text, offers, _)) = note else { return Ok(None) };
    let request = noted(request, serde_json::from_str(&text)?)?;
    let order = order(request.packages.as_deref(), offers);
    let approval = governance::v1::approval(call)?;
    Ok(Some(Agreed {
        buy: terms(&request, call),
        order,
        proposal: None,
        approval,
        versions: Default::default(),
        subscription: None,
    }))
}

pub(super) async fn change(
    call: Call<'_>,
    request: &UpdateMediaBuyRequest,
) -> Result<Option<Change>> {
    let note = call.noted::<(Value, Vec<Option<Offer>>, Vec<Warning>)>("change")?;
    let Some((fields, offers, warnings)) = note else { return Ok(None) };
    let request =
        noted(&UpdateMediaBuyRequest::new(request.account.clone(), &request.media_buy_id), fields)?;
    let mut change = Change::of(&request, call);
    let buy = Ledger::of(call).get(&request.media_buy_id).await?;
    change.earlier = buy.iter().flat_map(|buy| buy.places().into_keys()).collect();
    (change.order, change.warnings) = (order(request.new_packages.as_deref(), offers), warnings);
    (change.charge, change.approval) =
        (services::terms::v1::charge(call)?, governance::v1::approval(call)?);
    Ok(Some(change))
}
