//! A key set that its owner publishes at a URL.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::revocation::RevocationList;
use super::{Failure, Jwk, Jwks, Standing, now};
use crate::mode::Mode;
use crate::wire::destination::{Destinations, Refusal};
use crate::wire::http::without_bom;

const MAX_BYTES: usize = 1 << 20;
/// The least time between two refetches.
const COOLDOWN: Duration = Duration::from_secs(30);
/// How long a copy is used before it is renewed.
const FRESH: Duration = Duration::from_secs(60);
/// How long a copy is used while it cannot be renewed.
const USABLE: Duration = Duration::from_secs(30 * 60);

/// A published key set, fetched under the destination rules when it is first needed.
///
/// A copy is renewed after a minute, and at once for an unknown key id, but never twice in 30
/// seconds. While its host is down, the last copy serves for 30 minutes. Clones share their copy.
#[derive(Clone, Debug)]
pub struct RemoteKeys {
    url: String,
    revocations: Option<String>,
    destinations: Destinations,
    mode: Mode,
    cache: Arc<Mutex<Cache>>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Debug, Default)]
struct Cache {
    keys: Option<(Jwks, Instant)>,
    list: Option<RevocationList>,
    failure: Option<Failure>,
    /// When the next fetch may start. The first successful one imposes no wait.
    cooled: Option<Instant>,
}

impl Cache {
    fn younger_than(&self, age: Duration) -> Option<&Jwks> {
        self.keys.as_ref().filter(|(_, fetched)| fetched.elapsed() < age).map(|(keys, _)| keys)
    }

    fn may_fetch(&self) -> bool {
        self.cooled.is_none_or(|cooled| cooled <= Instant::now())
    }
}

impl RemoteKeys {
    /// The key set at `url`, under the live rules of `destinations`.
    pub fn new(url: impl Into<String>, destinations: Destinations) -> Self {
        let (cache, fetching) = Default::default();
        Self { url: url.into(), revocations: None, destinations, mode: Mode::Live, cache, fetching }
    }

    /// Fetches under the rules of `mode`.
    pub(crate) fn in_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Also follows the owner's revocation list, a JWS signed by a key of the set. When that is
    /// overdue by four of its own intervals, every key of the set is refused.
    pub fn revocations(self, url: impl Into<String>) -> Self {
        let (cache, fetching) = Default::default();
        Self { revocations: Some(url.into()), cache, fetching, ..self }
    }

    /// The key with this id, if the set has it.
    pub async fn get(&self, kid: &str) -> Result<Option<Jwk>, Failure> {
        self.find(|keys| keys.get(kid)).await
    }

    /// The key that `pick` chooses from the set.
    pub(crate) async fn find(
        &self,
        pick: impl Fn(&Jwks) -> Option<&Jwk>,
    ) -> Result<Option<Jwk>, Failure> {
        let riding_out = {
            let cache = self.cache.lock();
            if let Some(key) = cache.younger_than(FRESH).and_then(&pick) {
                return Ok(Some(key.clone()));
            }
            cache.failure.is_some() && cache.younger_than(USABLE).and_then(&pick).is_some()
        };
        // A caller whose key is still usable does not queue behind a host that is down.
        if let Some(fetch) = self.start_fetch() {
            let _ = fetch.await;
        } else if !riding_out {
            drop(self.fetching.lock().await);
        }
        let cache = self.cache.lock();
        match cache.younger_than(USABLE).and_then(&pick) {
            Some(key) => Ok(Some(key.clone())),
            None => cache.failure.map_or(Ok(None), Err),
        }
    }

    pub(super) async fn trusted(&self, kid: &str) -> Result<Option<(Jwk, Standing)>, Failure> {
        let key = self.get(kid).await?;
        Ok(key.map(|key| (key, self.standing(kid, None))))
    }

    /// What the last revocation list says of a key, and of a token that it signed.
    pub(crate) fn standing(&self, kid: &str, jti: Option<&str>) -> Standing {
        match (&self.revocations, &self.cache.lock().list) {
            (None, _) => Standing::Good,
            (Some(_), None) => Standing::Stale,
            (Some(_), Some(list)) => list.standing(kid, jti, now()),
        }
    }

    /// Whether the last copy, however old, has this id.
    pub(super) fn holds(&self, kid: &str) -> bool {
        self.cache.lock().keys.as_ref().is_some_and(|(keys, _)| keys.get(kid).is_some())
    }

    pub(super) fn renew_in_background(&self) {
        if self.cache.lock().younger_than(USABLE).is_none() {
            self.start_fetch();
        }
    }

    /// Starts a fetch unless one is running or ran too lately. It is a task of its own, so that
    /// callers who hang up cannot start one after another.
    fn start_fetch(&self) -> Option<tokio::task::JoinHandle<()>> {
        let turn = self.fetching.clone().try_lock_owned().ok()?;
        self.cache.lock().may_fetch().then(|| {
            let this = self.clone();
            tokio::spawn(async move {
                this.fetch().await;
                drop(turn);
            })
        })
    }

    async fn fetch(&self) {
        let keys = self.download(&self.url).await.and_then(|body| {
            serde_json::from_slice::<Jwks>(without_bom(&body)).map_err(|error| {
                tracing::warn!(url = self.url, line = error.line(), "the answer is not a key set");
                Failure::JwksUnavailable
            })
        });
        let list = match (&self.revocations, &keys) {
            (Some(url), Ok(keys)) => self.download(url).await.ok().and_then(|body| {
                RevocationList::read(&body, url, keys)
                    .inspect_err(|why| tracing::warn!(url, "the revocation list is refused: {why}"))
                    .ok()
            }),
            _ => None,
        };
        let mut cache = self.cache.lock();
        if cache.keys.is_some() || keys.is_err() {
            cache.cooled = Some(Instant::now() + COOLDOWN);
        }
        cache.failure = keys.as_ref().err().copied();
        if let Ok(keys) = keys {
            cache.keys = Some((keys, Instant::now()));
        }
        if let Some(list) =
            list.filter(|list| cache.list.as_ref().is_none_or(|old| list.succeeds(old)))
        {
            cache.list = Some(list);
        }
    }

    async fn download(&self, url: &str) -> Result<Bytes, Failure> {
        let refusal = match self.destinations.get(self.mode, url, MAX_BYTES).await {
            Ok(answer) if answer.status.is_success() => return Ok(answer.body),
            Ok(answer) => Refusal::Failed(format!("it answered {}", answer.status)),
            Err(refusal) => refusal,
        };
        tracing::warn!(url, "keys could not be fetched: {refusal}");
        Err(match refusal {
            Refusal::Failed(_) | Refusal::TooLarge(_) => Failure::JwksUnavailable,
            _ => Failure::JwksUntrusted,
        })
    }
}
