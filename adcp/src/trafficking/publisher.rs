//! A publisher's settings, with the products file of each mode.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::products_file::{ProductsFile, Source};
use super::terms::Terms;
use super::{AdServer, Catalog, Trafficker};
use crate::domain::buy::precedence::Stopping;
use crate::mode::Mode;
use crate::platform::{Account, AccountKey, Caller, Ctx, Platform};
use crate::server::{Config, Directory, Proposals, Server};
use crate::terms::Policy;
use crate::upstream::Usage;
use crate::{Error, Money, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    products: BTreeMap<Mode, PathBuf>,
    #[serde(default)]
    terms: Terms,
    proposal_budget: Option<f64>,
}

/// A publisher's callers, terms and products files, from its [configuration](crate::guide::ad_servers).
pub struct Publisher<A: AdServer> {
    directory: Directory,
    terms: Policy,
    proposal_budget: Option<f64>,
    files: HashMap<Mode, ProductsFile<A>>,
}

impl<A: AdServer> Publisher<A> {
    /// Reads `[adapter]` and each products file that it names, and looks their ids up in the ad servers.
    /// An error names the file and the line. An ad server that cannot be asked now is asked at its first request.
    pub async fn new(config: &Config) -> Result<Self> {
        let settings: Settings = config.adapter()?;
        let (terms, mut files) = (settings.terms.policy(), HashMap::new());
        terms.check()?;
        let (routing, isolation) = config.routing::<A>()?;
        for (mode, path) in settings.products {
            let connected = routing.client(mode, None, &isolation).await.ok();
            let server = connected.map(|(client, meter)| {
                client.for_request(&Usage { meter, ..Usage::default() }).map_or(client, Arc::new)
            });
            let source = Source { path, mode, terms: terms.clone() };
            files.insert(mode, ProductsFile::open(source, server.as_deref()).await?);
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
        let foremost =
            Mode::ALL.iter().find_map(|mode| self.files.get(mode)).map(ProductsFile::catalog);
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

    /// What carries out the request of `cx`. The products file is read again if it has changed, though
    /// a pause or a cancellation does not wait for that. A bad edit leaves the last good file in use.
    pub async fn trafficker<'a, P: Platform<Upstream = A>>(
        &self,
        cx: &'a Ctx<P>,
    ) -> Result<Trafficker<'a, P, A>> {
        let missing = || Error::config(format!("[adapter.products] has no `{}`", cx.mode()));
        let file = self.files.get(&cx.mode()).ok_or_else(missing)?;
        let is_stopping = cx.scope().handed_on.lock().get::<Stopping>().is_some();
        if !is_stopping {
            file.refresh(cx.upstream()).await;
        }
        Ok(Trafficker { cx, catalog: file.catalog(), is_stopping })
    }
}
