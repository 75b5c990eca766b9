//! A publisher's settings, and the products file of each mode as it changes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::terms::Terms;
use super::{AdServer, Catalog, Trafficker};
use crate::mode::Mode;
use crate::platform::{Account, AccountKey, Caller, Ctx, Platform};
use crate::server::{Config, Directory, Proposals, Server};
use crate::terms::Policy;
use crate::{Error, Money, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    products: HashMap<Mode, PathBuf>,
    #[serde(default)]
    terms: Terms,
    proposal_budget: Option<f64>,
}

/// When a file was last written, and its length.
type Stamp = Option<(SystemTime, u64)>;

struct ProductsFile<A: AdServer> {
    path: PathBuf,
    last: Mutex<(Stamp, Arc<Catalog<A>>)>,
}

/// A publisher's callers, terms and products files, from its [configuration](crate::guide::ad_servers).
pub struct Publisher<A: AdServer> {
    directory: Directory,
    terms: Policy,
    proposal_budget: Option<f64>,
    files: HashMap<Mode, ProductsFile<A>>,
}

fn stamp(path: &PathBuf) -> Stamp {
    let file = std::fs::metadata(path).ok()?;
    Some((file.modified().ok()?, file.len()))
}

fn load<A: AdServer>(
    path: &PathBuf,
    mode: Mode,
    terms: &Policy,
) -> Result<Arc<Catalog<A>>, String> {
    let text = std::fs::read_to_string(path).map_err(|why| why.to_string());
    let catalog = text.and_then(|text| Catalog::parse(&text, mode, terms));
    catalog.map(Arc::new).map_err(|why| format!("{}: {why}", path.display()))
}

impl<A: AdServer> Publisher<A> {
    /// Reads `[adapter]`, and each products file that it names. An error names the file and the line.
    pub fn new(config: &Config) -> Result<Self> {
        let settings: Settings = config.adapter()?;
        let (terms, mut files) = (settings.terms.policy(), HashMap::new());
        terms.check()?;
        for (mode, path) in settings.products {
            let last = (stamp(&path), load(&path, mode, &terms).map_err(Error::config)?);
            files.insert(mode, ProductsFile { path, last: Mutex::new(last) });
        }
        Ok(Publisher {
            directory: config.directory(),
            terms,
            proposal_budget: settings.proposal_budget,
            files,
        })
    }

    /// A server for the platform that `wrap` makes of this, with `config`, the terms and the capabilities that
    /// every such agent has.
    pub fn server<P: Platform>(
        self,
        config: &Config,
        wrap: impl FnOnce(Self) -> P,
    ) -> Result<Server<P>> {
        let (terms, catalog) = (self.terms.clone(), self.foremost_catalog()?);
        let budget =
            self.proposal_budget.map(|budget| Money::new(budget, catalog.currency())).transpose();
        let budget =
            budget.map_err(|_| Error::config("[adapter]: `proposal_budget` is not an amount"))?;
        let server = Server::new(wrap(self), config.api_keys())
            .terms(terms)
            .catalog_max_age(Duration::ZERO)
            .capabilities(json!({ "media_buy": {
                "buying_modes": ["brief", "wholesale", "refine"],
                "supported_pricing_models": ["cpm"],
                "creative_approval_mode": "auto_approve",
            }}))
            .configure(config);
        Ok(budget.map(Proposals::new).into_iter().fold(server, Server::proposals))
    }

    /// The live products file, or else the sandbox or the mock one. The agent's capabilities are that file's.
    pub fn foremost_catalog(&self) -> Result<Arc<Catalog<A>>> {
        let foremost = Mode::ALL.into_iter().find_map(|mode| self.catalog(mode).ok());
        foremost.ok_or_else(|| Error::config("[adapter.products] names no file"))
    }

    /// The body of [`Platform::resolve`].
    pub fn resolve<P: Platform<Account = ()>>(
        &self,
        who: &Caller,
        key: Option<&AccountKey>,
    ) -> Result<Account<P>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, ()))
    }

    /// A mode's products file. It is read again if it has changed, and a bad edit leaves the last good one in use.
    pub fn catalog(&self, mode: Mode) -> Result<Arc<Catalog<A>>> {
        let missing = || Error::config(format!("[adapter] has no `products.{mode}`"));
        let file = self.files.get(&mode).ok_or_else(missing)?;
        let (mut last, stamp) = (file.last.lock(), stamp(&file.path));
        if std::mem::replace(&mut last.0, stamp) != stamp {
            match load(&file.path, mode, &self.terms) {
                Ok(catalog) => last.1 = catalog,
                Err(why) => tracing::error!("{why}; the last good products stay in use"),
            }
        }
        Ok(last.1.clone())
    }

    /// What carries out the request of `cx`.
    pub fn trafficker<'a, P: Platform<Upstream = A>>(
        &self,
        cx: &'a Ctx<P>,
    ) -> Result<Trafficker<'a, P, A>> {
        Ok(Trafficker { cx, catalog: self.catalog(cx.mode())? })
    }
}
