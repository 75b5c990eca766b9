//! The web console: pages that are rendered here, with no script and nothing from elsewhere.

mod activity;
mod buy;
mod buys;
mod chart;
mod guard;
mod inbox;
mod item;
mod layout;
mod metrics;
mod parts;
mod sign_in;
mod statements;
mod words;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use url::Url;

use super::upkeep::repeat;
use super::{Item, Operator};
use crate::server::config::{Members, Roster};
use crate::server::{Engine, Fingerprint, Listen, Registry, fingerprint, listen};
use crate::services::reports::points::Charts;
use crate::{Error, Result};

const CONNECTIONS: usize = 256;

/// The console's settings, for [`Server::console`](crate::server::Server::console). Mistakes are reported when it starts.
#[derive(Clone)]
pub struct Console {
    listen: Listen,
    public_url: Option<String>,
    metrics_token: Option<String>,
    operators: Vec<(String, String)>,
    /// The operators of a configuration file.
    roster: Option<Roster>,
}

impl Default for Console {
    fn default() -> Console {
        Console {
            listen: 3001.into(),
            public_url: None,
            metrics_token: None,
            operators: Vec::new(),
            roster: None,
        }
    }
}

impl Console {
    /// A console on port 3001 of loopback. It does not start until it has an operator.
    pub fn new() -> Console {
        Console::default()
    }

    pub(crate) fn of_roster(roster: Roster) -> Console {
        Console { roster: Some(roster), ..Console::default() }
    }

    /// Lets `name` sign in with `key`, which has at least 20 characters. `adcp keygen` makes one.
    pub fn operator(mut self, name: impl Into<String>, key: impl Into<String>) -> Console {
        self.operators.push((name.into(), key.into()));
        self
    }

    /// Listens here. It speaks plain HTTP, so beyond loopback end TLS at a proxy.
    pub fn listen(self, at: impl Into<Listen>) -> Console {
        Console { listen: at.into(), ..self }
    }

    /// Says at which origin staff reach it, as in `https://ops.ads.example`. With `https`, its cookie is `Secure`.
    pub fn public_url(self, url: impl Into<String>) -> Console {
        Console { public_url: Some(url.into()), ..self }
    }

    /// Lets this bearer read `/metrics`, and nothing else. An operator's key may read it too.
    pub fn metrics_token(self, token: impl Into<String>) -> Console {
        Console { metrics_token: Some(token.into()), ..self }
    }
}

impl std::fmt::Debug for Console {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Console").field("listen", &self.listen).finish_non_exhaustive()
    }
}

/// A console that has its address.
struct Site {
    address: SocketAddr,
    origin: String,
    roster: Roster,
    metrics_token: Option<Fingerprint>,
    listener: Mutex<Option<TcpListener>>,
}

/// What each page is served from.
#[derive(Clone)]
struct App {
    engine: Arc<Engine>,
    site: Arc<Site>,
}

/// Checks the settings and takes the address, so that a mistake stops the agent's start.
pub(crate) async fn install(registry: &mut Registry) -> Result<()> {
    let Some(console) = registry.settings.remove::<Console>() else { return Ok(()) };
    let refuse = |why: &str| Error::config(format!("console: {why}"));
    let mut members = Members::default();
    for (name, key) in &console.operators {
        members
            .add_operator(name, key)
            .map_err(|why| refuse(&format!("the operator {name:?}: its {why}")))?;
    }
    let roster = console.roster.unwrap_or_else(|| Roster::new(members));
    if roster.members().operators.is_empty() {
        return Err(refuse("it needs at least one operator"));
    } else if console.metrics_token.as_ref().is_some_and(|own| own.trim().is_empty()) {
        return Err(refuse("its metrics_token is empty"));
    }
    let is_origin = |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/";
    let public = console.public_url.map(|url| Url::parse(&url).ok().filter(is_origin));
    let public = public
        .map(|url| url.ok_or_else(|| refuse("its public_url must be an origin, with no path")));
    let public = public.transpose()?.map(|url| url.origin().ascii_serialization());
    let listener = console.listen.bind().await?;
    let address = listener.local_addr()?;
    registry.settings.insert(Arc::new(Site {
        address,
        origin: public.unwrap_or_else(|| format!("http://{address}")),
        roster,
        metrics_token: console.metrics_token.map(|own| fingerprint(own.as_bytes())),
        listener: Mutex::new(Some(listener)),
    }));
    registry.settings.insert(Charts);
    registry.background(|engine| Box::pin(run(engine)));
    metrics::install();
    Ok(())
}

pub(crate) fn address(engine: &Engine) -> Option<SocketAddr> {
    engine.registry.setting::<Arc<Site>>().map(|site| site.address)
}

pub(super) fn link_to(engine: &Engine, item: &Item) -> Option<String> {
    engine.registry.setting::<Arc<Site>>().map(|site| site.origin.clone() + &inbox::path_of(item))
}

async fn run(engine: Arc<Engine>) {
    let Some(site) = engine.registry.setting::<Arc<Site>>().cloned() else { return };
    let Some(listener) = site.listener.lock().take() else { return };
    eprintln!("its console is at {}", site.origin);
    let (staff, timeout, stop) =
        (Operator::new(engine.store.clone()), engine.limits.header_timeout, engine.stop.clone());
    let router = router(App { engine: engine.clone(), site });
    engine.running.spawn(listen::serve(listener, router, timeout, CONNECTIONS, stop));
    let upkeep = || async {
        metrics::tidy();
        staff.index().await
    };
    repeat("indexing the buys", Duration::from_secs(1), upkeep).await
}

fn router(app: App) -> Router {
    Router::new()
        .route("/", get(async || Redirect::to("/live/inbox")))
        .route(
            "/console.css",
            get(([(CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("console.css"))),
        )
        .route("/icon.svg", get(([(CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))))
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/metrics", get(metrics::serve))
        .route("/{mode}/inbox", get(inbox::show))
        .route("/{mode}/inbox/{id}", get(inbox::show).post(inbox::act))
        .route("/{mode}/buys", get(buys::show))
        .route("/{mode}/buys/{id}", get(buy::show))
        .route("/{mode}/statements", get(statements::show))
        .route("/{mode}/statements.csv", get(statements::export))
        .route("/{mode}/activity", get(activity::show))
        .fallback(async || layout::Problem::not_found())
        .layer(axum::extract::DefaultBodyLimit::max(256 << 10))
        .layer(axum::middleware::from_fn_with_state(app.clone(), guard::protect))
        .with_state(app)
}
