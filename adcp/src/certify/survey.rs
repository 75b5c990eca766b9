//! Learns what is needed before the first write: the account, what the agent declares, and what to buy.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Certifier;
use super::samples::Purchase;
use super::script::{Script, code, not_sandbox, stop};
use crate::Result;
use crate::domain::terms::extension::{EXTENSION, UPSTREAM_ONLY};
use crate::storyboard::Verdict;
use crate::types::tools::{CreateMediaBuy, GetMediaBuys, GetProducts, UpdateMediaBuy};
use crate::types::{
    AccountRef, AccountRefId, BrandRef, BuyingMode, ErrorCode, GetProductsRequest, Product, Tool,
    Wire,
};

/// The brand and operator of the sandbox account that is tried first.
const BUYER: &str = "buyer.example";

/// What an agent on this SDK says of its handlers, in a read of the upstream alone.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Declared {
    overlay: bool,
    /// By tool and pointer: `applies` or `by_hand`.
    pub fields: BTreeMap<String, BTreeMap<String, String>>,
    /// The optional fields of a media buy that the upstream reports.
    pub reports: Vec<String>,
}

pub(super) struct Survey {
    pub account: Value,
    pub brand: Value,
    /// It is none for an agent whose reads may come from its own memory.
    pub declared: Option<Declared>,
    pub purchase: Purchase,
}

/// A read that asks for the upstream's word alone, and for the writes `after` a cursor.
pub(super) fn upstream_read(account: &Value, after: &Value) -> Value {
    json!({ "account": account, "ext": { EXTENSION: { UPSTREAM_ONLY: { "after": after } } } })
}

/// The part of a response that answers an [`upstream_read`].
pub(super) fn evidence(response: &Value) -> &Value {
    &response["ext"][EXTENSION][UPSTREAM_ONLY]
}

impl Survey {
    pub async fn take(options: &Certifier, script: &Script) -> Result<Survey> {
        let needed =
            [GetProducts::INFO, CreateMediaBuy::INFO, GetMediaBuys::INFO, UpdateMediaBuy::INFO];
        if let Some(tool) = needed.iter().find(|tool| !script.has(tool)) {
            return Err(stop(format!(
                "the agent lacks `{}`, so its buys cannot be made, read and canceled",
                tool.name
            )));
        }
        let (account, brand, read) = find_account(options, script).await?;
        let declared = Declared::deserialize(evidence(&read)).ok();
        if declared.as_ref().is_some_and(|own| own.overlay) {
            return Err(stop(
                "the account has an overlay, which would answer in the upstream's place; use a sandbox account with none",
            ));
        }
        let mut products = find_products(&account, script).await?;
        if let Some(id) = &options.product {
            products.retain(|own| own.product_id == id.as_str());
        }
        let fields = declared.iter().flat_map(|own| own.fields.values()).flat_map(|all| all.keys());
        let bids = [pointer!(PackageRequest.bid_price), pointer!(PackageRequest.bidding)];
        let takes_bids = fields.into_iter().any(|field| bids.iter().any(|bid| field.contains(bid)));
        let purchase = Purchase::choose(products, takes_bids, options)
            .ok_or_else(|| stop("the account is offered no such product with a price"))?;
        Ok(Survey { account, brand, declared, purchase })
    }
}

/// The account with its brand, and a first read of it.
async fn find_account(options: &Certifier, script: &Script) -> Result<(Value, Value, Value)> {
    let usual = json!({ "brand": BrandRef::new(BUYER), "operator": BUYER, "sandbox": true });
    let mut account = options.account.as_ref().map_or(usual, Wire::to_value);
    let read =
        async |account: &Value| script.ask("read_buy", upstream_read(account, &Value::Null)).await;
    let mut first = read(&account).await?;

    let listed =
        script.ask("list_accounts", json!({ "sandbox": true })).await?.response.unwrap_or_default();
    let id_of =
        |account: &Value| account[field!(AccountRefId.account_id)].as_str().map(str::to_owned);
    let mut listed =
        listed["accounts"].as_array().into_iter().flatten().filter(|own| own["sandbox"] == true);
    if first.verdict != Verdict::Passed
        && options.account.is_none()
        && let Some(id) = listed.clone().find_map(id_of)
    {
        account = AccountRef::from(AccountRefId::new(id)).to_value();
        first = read(&account).await?;
    }
    let response = first.response.clone().unwrap_or_default();
    match (&first.error, code(&first)) {
        (_, Some(ErrorCode::AccountNotFound)) => return Err(not_sandbox()),
        (Some(why), _) => return Err(stop(format!("the account's buys cannot be read: {why}"))),
        _ if response["sandbox"] == false => return Err(not_sandbox()),
        _ => {}
    }
    let entry = listed.find(|own| id_of(own) == id_of(&account)).and_then(|own| own.get("brand"));
    let named = options.brand.as_ref().map(|domain| BrandRef::new(domain).to_value());
    let brand = named.or(account.get("brand").or(entry).cloned());
    Ok((account, brand.unwrap_or_else(|| BrandRef::new(BUYER).to_value()), response))
}

async fn find_products(account: &Value, script: &Script) -> Result<Vec<Product>> {
    let brief = GetProductsRequest::new(BuyingMode::Brief).brief("Any product");
    let mut fault = None;
    for request in [GetProductsRequest::new(BuyingMode::Wholesale), brief] {
        let mut request = request.to_value();
        request["account"] = account.clone();
        let listed = script.ask("find_products", request).await?;
        let response = listed.response.unwrap_or_default();
        let products = response["products"].as_array().into_iter().flatten();
        let products: Vec<Product> =
            products.filter_map(|own| Product::from_value(own).ok()).collect();
        if !products.is_empty() {
            return Ok(products);
        }
        fault = listed.error;
    }
    fault.map_or(Ok(Vec::new()), |why| {
        Err(stop(format!("the account's products cannot be read: {why}")))
    })
}
