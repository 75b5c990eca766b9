//! One mode's products file as it changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{AdServer, Catalog};
use crate::mode::Mode;
use crate::terms::Policy;
use crate::{Error, Result};

/// When a file was last written, and its length.
type Stamp = Option<(SystemTime, u64)>;

pub(super) struct ProductsFile<A: AdServer> {
    source: Source,
    /// The file as it was last read. It is none if the start could not ask the ad server.
    seen: tokio::sync::Mutex<Option<Stamp>>,
    good: Mutex<Arc<Catalog<A>>>,
}

pub(super) struct Source {
    pub path: PathBuf,
    pub mode: Mode,
    pub terms: Policy,
}

impl Source {
    fn stamp(&self) -> Stamp {
        let file = std::fs::metadata(&self.path).ok()?;
        Some((file.modified().ok()?, file.len()))
    }

    /// The catalog, and whether `server` has confirmed it. An ad server that is down is no fault of the file.
    async fn load<A: AdServer>(&self, server: Option<&A>) -> Result<(Catalog<A>, bool), String> {
        let path = self.path.display();
        let named = |why: String| format!("{path}: {why}");
        let text = std::fs::read_to_string(&self.path).map_err(|why| named(why.to_string()))?;
        let catalog = Catalog::parse(&text, self.mode, &self.terms).map_err(named)?;
        let Some(server) = server else { return Ok((catalog, false)) };
        match server.audit(&catalog).await {
            Ok(None) => Ok((catalog, true)),
            Ok(Some(fault)) => Err(named(fault.locate(&text))),
            Err(error) => {
                let cause = error.for_staff();
                tracing::warn!("{path} is in use, but its ids could not be looked up: {cause}");
                Ok((catalog, false))
            }
        }
    }
}

impl<A: AdServer> ProductsFile<A> {
    pub async fn open(source: Source, server: Option<&A>) -> Result<Self> {
        let stamp = source.stamp();
        let (catalog, is_confirmed) = source.load(server).await.map_err(Error::config)?;
        let seen = is_confirmed.then_some(stamp).into();
        Ok(ProductsFile { source, seen, good: Mutex::new(Arc::new(catalog)) })
    }

    /// The last good catalog.
    pub fn catalog(&self) -> Arc<Catalog<A>> {
        self.good.lock().clone()
    }

    /// Reads the file again if it has changed. One request does that, and the others do not wait for it.
    pub async fn refresh(&self, server: &A) {
        let stamp = Some(self.source.stamp());
        let Some(mut seen) = self.seen.try_lock().ok().filter(|seen| **seen != stamp) else {
            return;
        };
        match self.source.load(Some(server)).await {
            Ok((catalog, _)) => *self.good.lock() = Arc::new(catalog),
            Err(why) => tracing::error!("{why}; the products stay as they were"),
        }
        *seen = stamp;
    }
}
