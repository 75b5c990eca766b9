//! Reads that leave out all that the SDK remembers, by which `adcp certify` sees what the upstream holds.
//!
//! A test account asks with `ext.adcp_rust.upstream_only` in `get_media_buys` or `list_creatives`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::traffic::Traffic;
use crate::Result;
use crate::domain::fields::{Class, Fields, Handling};
use crate::domain::terms::extension::{self, EXTENSION, UPSTREAM_ONLY};
use crate::platform::Step;
use crate::server::Call;
use crate::types::json::Node;
use crate::types::tools::{CreateMediaBuy, GetMediaBuys, ListCreatives, UpdateMediaBuy};
use crate::types::{
    CreativeQuerySummary, ErrorCode, GetMediaBuysRequest, GetMediaBuysResponse,
    ListCreativesRequest, ListCreativesResponse, ListedCreative, MediaBuyId, MediaBuyState,
    PaginationRequest, PaginationResponse, Tool,
};
use crate::upstream::Exchange;
use crate::wire::words;

/// The most pages of the handler's creatives that are searched.
const PAGES: usize = 100;

fn asked<'a>(call: Call<'a>) -> Option<Node<'a>> {
    call.input.get(field!(GetMediaBuysRequest.ext))?.get(EXTENSION)?.get(UPSTREAM_ONLY)
}

pub(super) fn is_asked(call: Call<'_>) -> bool {
    call.mode().is_test()
        && [GetMediaBuys::INFO.index, ListCreatives::INFO.index].contains(&call.tool.index)
        && call.engine.registry.handles(call.tool)
        && asked(call).is_some()
}

pub(super) async fn read(call: Call<'_>, traffic: &Traffic) -> Result<Step> {
    // The resolver's calls say nothing of where the handler's rows come from.
    let trail = &call.scope().trail;
    let before = trail.contacts();
    let evidence = || evidence(call, traffic, trail.contacts() > before);
    if call.tool.index == GetMediaBuys::INFO.index {
        let mut response = buys(call).await?;
        extension::insert(&mut response.ext, UPSTREAM_ONLY, evidence());
        return Ok(Step::done(response));
    }
    let found = creatives(call).await?;
    let summary = CreativeQuerySummary::new(found.len() as i64, found.len() as i64);
    let mut response = ListCreativesResponse::new(summary, PaginationResponse::new(false), found);
    extension::insert(&mut response.ext, UPSTREAM_ONLY, evidence());
    Ok(Step::done(response))
}

/// The handler's rows of the buys that are named.
async fn buys(call: Call<'_>) -> Result<GetMediaBuysResponse> {
    let rows = match call.request::<GetMediaBuys>()?.media_buy_ids {
        Some(ids) => rows_of(call, ids).await?,
        None => Vec::new(),
    };
    Ok(GetMediaBuysResponse::new(rows))
}

/// The handler's own rows of the buys `ids`. There are none if it answers that a buy is not found.
pub(super) async fn rows_of(call: Call<'_>, ids: Vec<MediaBuyId>) -> Result<Vec<MediaBuyState>> {
    let mut request = GetMediaBuysRequest::new().media_buy_ids(ids.clone());
    request.account = call.named_account().map(Box::new);
    let mut rows = match call.bare_adapter::<GetMediaBuys>(request).await {
        Err(error) if *error.code() == ErrorCode::MediaBuyNotFound => Vec::new(),
        flow => flow?.done()?.media_buys,
    };
    rows.retain(|row| ids.contains(&row.media_buy_id));
    Ok(rows)
}

/// The handler's rows of the creatives that are named.
async fn creatives(call: Call<'_>) -> Result<Vec<ListedCreative>> {
    let named = call.request::<ListCreatives>()?.filters.and_then(|own| own.creative_ids);
    let (ids, mut found) = (named.unwrap_or_default(), Vec::new());
    let mut request = ListCreativesRequest::new();
    request.account = call.named_account().map(Box::new);
    request.filters.get_or_insert_default().creative_ids = Some(ids.clone());
    for _ in (0..PAGES).take_while(|_| !ids.is_empty()) {
        let page = call.bare_adapter::<ListCreatives>(request.clone()).await?.done()?;
        found.extend(page.creatives.into_iter().filter(|row| ids.contains(&row.creative_id)));
        let next = page.pagination.cursor.filter(|_| page.pagination.has_more);
        let Some(cursor) = next.filter(|_| found.len() < ids.len()) else { break };
        request.pagination = Some(Box::new(PaginationRequest::new().cursor(cursor)));
    }
    Ok(found)
}

/// What the handlers declare, and the caller's upstream writes after the cursor that the request gives.
fn evidence(call: Call<'_>, traffic: &Traffic, asked_upstream: bool) -> Value {
    let registry = &call.engine.registry;
    let after = asked(call).and_then(|own| own.get("after")?.as_u64());
    let (writes, cursor) = traffic.writes_after(call, after.unwrap_or(u64::MAX));
    json!({
        "overlay": call.scope().pool.is_some(),
        "fields": {
            CreateMediaBuy::INFO.name: declared(registry.fields::<CreateMediaBuy>(), ""),
            UpdateMediaBuy::INFO.name: declared(registry.fields::<UpdateMediaBuy>(), ""),
        },
        "reports": registry.tools[GetMediaBuys::INFO.index].reported,
        "asked_upstream": asked_upstream,
        "cursor": cursor,
        "writes": writes.iter().map(digests).collect::<Value>(),
    })
}

/// Whether the handler or its staff carry out each field that affects delivery, by its pointer.
fn declared(fields: &Fields, outer: &str) -> BTreeMap<String, &'static str> {
    let mut all = BTreeMap::new();
    for (name, class, handling) in fields.iter() {
        let own = format!("/{name}");
        let is_refused = handling == Handling::Refuses || fields.refuses(&own);
        if is_refused || ![Class::Basic, Class::Declared].contains(&class) {
            continue;
        }
        let pointer = format!("{outer}/{name}");
        let inner = fields.within(&own);
        all.extend(inner.into_iter().flat_map(|inner| declared(inner, &pointer)));
        all.insert(pointer, if handling == Handling::ByHand { "by_hand" } else { "applies" });
    }
    all
}

/// A keyed digest of each word of a call, which shows what two calls share and none of their secrets.
/// It is null for a call whose payload was not recorded.
fn digests(call: &Exchange) -> Value {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let Some(body) = call.body.as_deref().map(String::from_utf8_lossy) else { return Value::Null };
    let all = [call.method.as_str(), call.url.as_str(), &body].into_iter().flat_map(words::of);
    all.map(|word| format!("{:016x}", KEY.hash_one(word))).collect()
}
