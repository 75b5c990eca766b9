//! Finds the keys of an account's governance agent.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use crate::governance::{REVOCATIONS, Rejection};
use crate::mode::Mode;
use crate::server::Call;
use crate::wire::destination::Refusal;
use crate::wire::members::list;
use crate::wire::signing::RemoteKeys;

/// The caller's attribute with the domain whose `brand.json` lists its governance agents.
const DOMAIN: &str = "brand_domain";
/// The spec's limit on a `brand.json`.
const MAX_BRAND_FILE: usize = 256 << 10;
/// How long a `brand.json` is used before it is read again.
const FRESH: Duration = Duration::from_secs(300);
const CACHED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// What has been read of buyers and their agents.
#[derive(Clone)]
pub(super) struct Cache(Arc<Mutex<Read>>);

struct Read {
    /// By mode, and by the addresses of the key set and the revocation list.
    keys: LruCache<(Mode, Url, Url), RemoteKeys>,
    /// By mode and domain.
    listings: LruCache<(Mode, String), (Listing, Instant)>,
}

/// The governance agents in a `brand.json`, each with its `jwks_uri`.
type Listing = Vec<(String, Option<String>)>;

impl Default for Cache {
    fn default() -> Cache {
        let read = Read { keys: LruCache::new(CACHED), listings: LruCache::new(CACHED) };
        Cache(Arc::new(Mutex::new(read)))
    }
}

/// The keys of `issuer`. If the caller's domain is known, its `brand.json` must list that agent.
pub(super) async fn of(call: Call<'_>, issuer: &str) -> Result<RemoteKeys, Rejection> {
    let cache = call.engine.registry.setting::<Cache>().cloned().unwrap_or_default();
    let mut named = None;
    if let Some(domain) = call.scope().caller.attribute(DOMAIN) {
        let domain = domain.as_str().ok_or(Rejection::KeysUntrusted)?;
        let listed = listing(call, &cache, domain).await?.into_iter().find(|own| own.0 == issuer);
        named = listed.ok_or(Rejection::IssuerNotAuthorized)?.1;
    }
    let address = |path: &str| Url::parse(issuer)?.join(path);
    let keys = address(named.as_deref().unwrap_or("/.well-known/jwks.json"));
    let (keys, list) = keys.ok().zip(address(REVOCATIONS).ok()).ok_or(Rejection::KeysUntrusted)?;
    let follow = || {
        RemoteKeys::new(keys.as_str(), call.engine.outbox.destinations().clone())
            .revocations(list.as_str())
            .in_mode(call.mode())
    };
    let id = (call.mode(), keys.clone(), list.clone());
    Ok(cache.0.lock().keys.get_or_insert(id, follow).clone())
}

async fn listing(call: Call<'_>, cache: &Cache, domain: &str) -> Result<Listing, Rejection> {
    let id = (call.mode(), domain.to_owned());
    let kept = cache.0.lock().listings.get(&id).filter(|own| own.1.elapsed() < FRESH).cloned();
    if let Some((listing, _)) = kept {
        return Ok(listing);
    }
    let file_of = |domain: &str| format!("https://{domain}/.well-known/brand.json");
    let mut file = fetch(call, &file_of(domain)).await?;
    // A file may point to one other, which may not point further.
    let moved = file["authoritative_location"].as_str().map(str::to_owned);
    if let Some(url) = moved.or_else(|| file["house"].as_str().map(file_of)) {
        file = fetch(call, &url).await?;
    }
    let text = |value: &Value| value.as_str().map(str::to_owned);
    // A brand's own agents take the place of its house's. Those of its sibling brands do not count.
    let is_own = |brand: &&Value| {
        let url = brand["url"].as_str().and_then(|url| Url::parse(url).ok());
        url.is_some_and(|url| url.authority().eq_ignore_ascii_case(domain))
    };
    let mut holders = list(&file["brands"]).filter(is_own).chain([&file["house"], &file]);
    let listing: Listing = holders
        .find_map(|holder| holder["agents"].as_array())
        .into_iter()
        .flatten()
        .filter(|agent| agent["type"] == "governance")
        .filter_map(|agent| Some((text(&agent["url"])?, text(&agent["jwks_uri"]))))
        .collect();
    cache.0.lock().listings.put(id, (listing.clone(), Instant::now()));
    Ok(listing)
}

async fn fetch(call: Call<'_>, url: &str) -> Result<Value, Rejection> {
    let answer = call.engine.outbox.destinations().get(call.mode(), url, MAX_BRAND_FILE).await;
    let file = answer.and_then(|answer| {
        let text = crate::wire::http::without_bom(&answer.body);
        let file = serde_json::from_slice(text).ok().filter(|_| answer.status.is_success());
        file.ok_or_else(|| Refusal::Failed(format!("it answered {} and no file", answer.status)))
    });
    file.map_err(|refusal| {
        tracing::warn!(url, "a buyer's brand.json could not be read: {refusal}");
        match refusal {
            Refusal::Failed(_) => Rejection::KeysUnavailable,
            _ => Rejection::KeysUntrusted,
        }
    })
}
