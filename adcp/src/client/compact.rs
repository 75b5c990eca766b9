//! Discovery, buying and changes for a seller that has only the compact tools of 3.2.
//!
//! A request is renamed and then held to the compact tool's schema, which is closed, so no field is lost on the way.

use adcp_types::json::{Map, Value};
use adcp_types::tools::{
    BuyProducts, ControlMediaBuy, CreateMediaBuy, GetMediaBuys, GetProducts, ListProducts,
    UpdateMediaBuy,
};
use adcp_types::{ErrorCode, Tool, ToolInfo, Wire};
use serde_json::json;

use super::{Client, answer::unusable, step::parse};
use crate::wire::members::list;
use crate::{Error, Result, schema::Schemas};

/// Each older tool, with the compact one that does its job.
const TWINS: [(&ToolInfo, &ToolInfo); 3] = [
    (GetProducts::INFO, ListProducts::INFO),
    (CreateMediaBuy::INFO, BuyProducts::INFO),
    (UpdateMediaBuy::INFO, ControlMediaBuy::INFO),
];

type Route = (&'static str, &'static str);

/// Where the fields of `get_products` go that `list_products` has under another pointer.
const LISTING: [Route; 11] = [
    (pointer!(GetProductsRequest.filters), pointer!(ListProductsRequest.criteria.offer_filters)),
    (
        pointer!(GetProductsRequest.property_list),
        pointer!(ListProductsRequest.criteria.offer_filters.property_list),
    ),
    (
        pointer!(GetProductsRequest.targeting_overlay),
        pointer!(ListProductsRequest.criteria.targeting_overlay),
    ),
    (
        pointer!(GetProductsRequest.media_buy_frequency_cap),
        pointer!(ListProductsRequest.criteria.media_buy_frequency_cap),
    ),
    (
        pointer!(GetProductsRequest.required_overlay_support),
        pointer!(ListProductsRequest.criteria.required_overlay_support),
    ),
    (
        pointer!(GetProductsRequest.required_media_buy_support),
        pointer!(ListProductsRequest.criteria.required_media_buy_support),
    ),
    (
        pointer!(GetProductsRequest.acceptance_context),
        pointer!(ListProductsRequest.criteria.acceptance_context),
    ),
    (
        pointer!(GetProductsRequest.required_policies),
        pointer!(ListProductsRequest.criteria.policy_ids),
    ),
    (pointer!(GetProductsRequest.ext), pointer!(ListProductsRequest.criteria.ext)),
    (pointer!(GetProductsRequest.pagination.cursor), pointer!(ListProductsRequest.cursor)),
    (
        pointer!(GetProductsRequest.pagination.max_results),
        pointer!(ListProductsRequest.max_results),
    ),
];

const PURCHASE: [Route; 2] = [
    (pointer!(CreateMediaBuyRequest.packages), pointer!(BuyProductsRequest.purchases)),
    (pointer!(CreateMediaBuyRequest.po_number), pointer!(BuyProductsRequest.purchase_order_ref)),
];

fn take(request: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, name) = pointer.rsplit_once('/')?;
    request.pointer_mut(parent)?.as_object_mut()?.shift_remove(name)
}

fn rename(request: &mut Value, routes: &[Route]) {
    for (from, to) in routes {
        if let Some(value) = take(request, from) {
            *to.split('/').skip(1).fold(&mut *request, |parent, name| &mut parent[name]) = value;
        }
    }
}

/// The members of `request` that have these names.
fn some_of(request: &Value, names: &[&str]) -> Value {
    let found =
        names.iter().filter_map(|name| Some(((*name).to_owned(), request.get(name)?.clone())));
    Map::from_iter(found).into()
}

/// Refuses a renamed request that the compact `tool` cannot take, and names the field as the caller wrote it.
fn check(tool: &ToolInfo, request: &Value, routes: &[Route]) -> Result<()> {
    let schema = Schemas::pinned().get(tool.request_schema).map_err(Error::internal)?;
    let Err(issues) = schema.validate(parse(&request.to_vec())?.root()) else { return Ok(()) };
    let at = issues.first().map_or("", |own| &own.pointer);
    let back = |(from, to): &Route| Some(format!("{from}{}", at.strip_prefix(to)?));
    let at = routes.iter().rev().find_map(back).unwrap_or_else(|| at.to_owned());
    let what =
        issues.first().filter(|_| at.is_empty()).map_or(at.clone(), |own| format!("this: {own}"));
    let message = format!("the seller has only `{}`, which cannot express {what}", tool.name);
    Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at))
}

impl Client {
    /// The compact tool and request that do what `input` asks of the `older` tool, if the seller declares that tool.
    pub(super) async fn as_compact(
        &self,
        older: &ToolInfo,
        input: &[u8],
    ) -> Result<Option<(&'static ToolInfo, Vec<u8>)>> {
        let declared = self.declared().await?;
        let offered = pointer!(GetAdcpCapabilitiesResponse.media_buy.lifecycle_tools);
        let offered = declared.capabilities.pointer(offered).unwrap_or(&Value::Null);
        let twin = TWINS.iter().find(|own| own.0.name == older.name).map(|own| own.1);
        let Some(tool) = twin.filter(|tool| list(offered).any(|own| own == tool.name)) else {
            return Ok(None);
        };
        let mut request = Value::from_slice(input)?;
        // The compact tool may need another release.
        if declared.takes_versions {
            for (name, value) in self.version_fields(&declared, tool.name)? {
                request[name] = value;
            }
        }
        // A compact request names its brand once.
        if request["account"].get("brand") == request.get("brand") {
            take(&mut request, pointer!(CreateMediaBuyRequest.brand));
        }
        if tool.name == ListProducts::INFO.name {
            take(&mut request, pointer!(GetProductsRequest.buying_mode));
            // The older type needs whole products.
            take(&mut request, pointer!(GetProductsRequest.fields));
            rename(&mut request, &LISTING);
            take(&mut request, pointer!(GetProductsRequest.pagination));
            check(tool, &request, &LISTING)?;
        } else if tool.name == BuyProducts::INFO.name {
            rename(&mut request, &PURCHASE);
            request[field!(BuyProductsRequest.feed_version)] = "unread".into();
            check(tool, &request, &PURCHASE)?;
            request[field!(BuyProductsRequest.feed_version)] = self.feed_version(&request).await?;
        } else {
            let revision = field!(ControlMediaBuyRequest.revision);
            if request.get(revision).is_none() {
                request[revision] = self.revision(&request).await?;
            }
            check(tool, &request, &[])?;
        }
        Ok(Some((tool, request.to_vec())))
    }

    /// The present version of the offers that a `purchase` buys.
    async fn feed_version(&self, purchase: &Value) -> Result<Value> {
        let purchases = list(&purchase[field!(BuyProductsRequest.purchases)]);
        let mut ids = Vec::from_iter(purchases.map(|own| &own[field!(ProductPurchase.product_id)]));
        ids.sort_by_key(|own| own.as_str());
        ids.dedup();
        let mut request = some_of(purchase, &["account", "brand"]);
        request[field!(ListProductsRequest.max_results)] = ids.len().min(100).into();
        request["criteria"] = json!({ field!(ProductDiscoveryCriteria.product_ids): ids });
        let listed = Box::pin(self.typed::<ListProducts>(request.to_vec(), None)).await?;
        let version = listed.wait().await?.json()[field!(BuyProductsRequest.feed_version)].take();
        let missing =
            || unusable("the seller shows no version of its feed, so nothing was bought".into());
        Some(version).filter(Value::is_string).ok_or_else(missing)
    }

    /// The present revision of the buy that a `change` names.
    async fn revision(&self, change: &Value) -> Result<Value> {
        let id = &change[field!(ControlMediaBuyRequest.media_buy_id)];
        let mut request = some_of(change, &["account"]);
        request[field!(GetMediaBuysRequest.media_buy_ids)] = json!([id]);
        let found = Box::pin(self.typed::<GetMediaBuys>(request.to_vec(), None)).await?;
        let found = found.wait().await?;
        let buy = found.media_buys.iter().find(|own| *id == own.media_buy_id.as_str());
        let buy = buy
            .ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "the seller has no such buy"))?;
        let revision = buy.revision.map(Value::from);
        revision.ok_or_else(|| unusable("the seller shows no revision of the buy".into()))
    }
}

/// The feed's version or the buy's revision is read afresh, so a request that is sent again may differ from its first copy.
pub(super) fn advise(error: Error) -> Error {
    if *error.code() != ErrorCode::IdempotencyConflict {
        return error;
    }
    let message =
        "the seller has already carried out a request with this key, which may be this one";
    Error::new(ErrorCode::IdempotencyConflict, message)
        .recovery(adcp_types::Recovery::Terminal)
        .suggestion("Read the account's buys. A new key would do it a second time.")
}

/// The response of the compact `tool`, under the older tool's names.
pub(super) fn older_response(tool: &str, mut response: Value) -> Value {
    if tool == ListProducts::INFO.name {
        for product in
            response.get_mut("products").and_then(Value::as_array_mut).into_iter().flatten()
        {
            // Our own seller keeps there the terms that the compact product has no place for.
            if let Some(Value::Object(terms)) = take(product, "/ext/adcp_product") {
                terms.into_iter().for_each(|(name, value)| product[name] = value);
            }
        }
        let cursor = take(&mut response, "/next_cursor").filter(Value::is_string);
        response["pagination"] = json!({ field!(PaginationResponse.has_more): cursor.is_some() });
        cursor.into_iter().for_each(|own| response["pagination"]["cursor"] = own);
    } else if tool == BuyProducts::INFO.name {
        let names = [field!(Package.package_id), field!(Package.product_id)];
        let mut bindings =
            Vec::from_iter(list(&response[field!(BuyProductsSuccess.purchase_bindings)]));
        bindings.sort_by_key(|own| own["purchase_index"].as_u64());
        let packages = Vec::from_iter(bindings.into_iter().map(|own| some_of(own, &names)));
        if !packages.is_empty() {
            response[field!(CreateMediaBuySuccess.packages)] = packages.into();
        }
    }
    // The two kinds of tool name their actions differently.
    take(&mut response, pointer!(CreateMediaBuySuccess.available_actions));
    response
}
