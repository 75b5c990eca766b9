//! The path of every request: control, open routes, credential, tenant, scripts, then the platform.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request as HttpRequest;
use axum::response::{IntoResponse, Response};
use http::HeaderMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use url::Url;

use super::Announcement;
use super::answer::{Answer, Outcome, error, invalid, missing, no_route, ok};
use super::call::{Call, query};
use super::js::{self, Members};
use super::platforms::oauth;
use super::route::{self, NamedBy, Platform, Route, segment_after};
use super::script::{self, Reply};
use super::state::{State, new_id};

/// The longest body that a platform's route takes.
const MAX_BODY: usize = 16 << 20;

pub(super) struct Mock {
    pub platform: &'static Platform,
    pub about: Announcement,
    pub fixture: Value,
    pub state: Mutex<State>,
}

pub(super) struct Request<'a> {
    pub method: &'a str,
    pub url: Url,
    pub headers: &'a HeaderMap,
}

impl Request<'_> {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| std::str::from_utf8(value.as_bytes()).ok())
    }

    pub(super) fn unrouted(&self) -> Answer {
        no_route(self.method, self.url.path())
    }
}

/// Who answers a request that was let in.
enum Handled {
    Platform(Answer),
    Script(Reply),
}

impl Mock {
    pub(super) fn new(
        platform: &'static Platform,
        url: String,
        key: Option<String>,
        control_token: Option<String>,
    ) -> io::Result<Mock> {
        let fixture: Value = serde_json::from_str(platform.fixture)?;
        let client_id = fixture.text("client_id").map(str::to_owned);
        let key = key.filter(|_| client_id.is_none()).unwrap_or_else(|| fixture.word("key").into());
        let control_token = control_token.unwrap_or_else(|| new_id("ctrl", 32));
        let state = Mutex::new(State::seeded(platform, &fixture));
        Ok(Mock {
            platform,
            about: Announcement { url, key, client_id, control_token },
            fixture,
            state,
        })
    }

    pub(super) fn router(self) -> Router {
        let mock = Arc::new(self);
        Router::new().fallback(move |request: HttpRequest| async move {
            mock.respond(request).await.unwrap_or_else(IntoResponse::into_response)
        })
    }

    pub(super) fn tenants(&self) -> &[Value] {
        self.fixture.list("tenants")
    }

    async fn respond(&self, request: HttpRequest) -> Outcome<Response> {
        let (head, body) = request.into_parts();
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let url = Url::parse(&self.about.url).and_then(|origin| origin.join(target));
        let url = url.map_err(|cause| error(500, "internal_error", cause))?;
        let request = Request { method: head.method.as_str(), url, headers: &head.headers };
        if request.url.path().starts_with("/_scenario") {
            return self.control(&request, body).await.map(IntoResponse::into_response);
        }
        let body = read(body, MAX_BODY).await?;
        match self.handle(&request, &body) {
            Ok(Handled::Platform(answer)) => Ok(answer.into_response()),
            Ok(Handled::Script(reply)) => Ok(reply.send().await),
            Err(failure) if failure.status == 500 && self.platform.dialect.request_ids => {
                let id = request.header("x-request-id").map(str::to_owned);
                Err(failure.with("request_id", id.unwrap_or_else(|| uuid::Uuid::new_v4().into())))
            }
            Err(failure) => Err(failure),
        }
    }

    fn handle(&self, request: &Request, body: &[u8]) -> Outcome<Handled> {
        let state = &mut *self.state.lock();
        let (method, mut path) = (request.method, request.url.path());
        let run = |state: &mut State, tenant, found| self.run(state, tenant, found, request, body);
        if method == "GET" && path == "/_debug/traffic" {
            return ok(json!({ "traffic": state.traffic() })).map(Handled::Platform);
        }
        if method == "GET" && path.strip_prefix("/_lookup/") == Some(self.platform.tenancy.kind) {
            state.count_call(&format!("GET {path}"));
            return self.look_up(&request.url).map(Handled::Platform);
        }
        if let Some(found) = route::find(self.platform.open, method, path) {
            return run(state, &Value::Null, found);
        }
        self.authenticate(state, request)?;
        let tenant = self.tenant(request)?;
        if let Some(reply) = script::take(&mut state.scripts, method, path) {
            state.count_call(&format!("{method} {path}"));
            return Ok(Handled::Script(reply));
        }
        for (folder, kind) in self.platform.folders {
            let Some(segment) = segment_after(path, folder) else { continue };
            let id = decode(segment)?;
            let owner = state.table(kind).get(&id).map(|record| record.tenant.as_str());
            if owner != Some(self.platform.tenancy.id_of(tenant)) {
                return Err(missing(kind, &id));
            }
            let (own_path, rest) = path.split_at(folder.len() + segment.len());
            if rest == "/" {
                path = own_path;
            }
        }
        let found = route::find(self.platform.routes, method, path);
        run(state, tenant, found.ok_or_else(|| request.unrouted())?)
    }

    fn run(
        &self,
        state: &mut State,
        tenant: &Value,
        ((route, handler), segments): (Route, Vec<&str>),
        request: &Request,
        bytes: &[u8],
    ) -> Outcome<Handled> {
        state.count_call(route);
        let tenant_in_path = matches!(self.platform.tenancy.named_by, NamedBy::Path(_));
        let mut ids = segments.into_iter().skip(tenant_in_path.into());
        let mut next_id = || decode(ids.next().unwrap_or_default());
        let (id, inner_id) = (&next_id()?, &next_id()?);
        let (platform, fixture, origin) = (self.platform, &self.fixture, &self.about.url);
        let url = &request.url;
        handler(&mut Call {
            platform,
            fixture,
            origin,
            state,
            tenant,
            route,
            id,
            inner_id,
            url,
            bytes,
        })
        .map(Handled::Platform)
    }

    fn look_up(&self, url: &Url) -> Outcome {
        let tenancy = &self.platform.tenancy;
        let domain = query(url, tenancy.domain)
            .ok_or_else(|| invalid(format!("Put {} in the query.", tenancy.domain)))?;
        let tenant = self.tenants().iter().find(|tenant| tenant[tenancy.domain] == domain);
        let tenant = tenant.ok_or_else(|| missing(tenancy.kind, &domain))?;
        ok(tenant.pick(&[tenancy.domain, tenancy.id, "display_name"]))
    }

    fn authenticate(&self, state: &mut State, request: &Request) -> Outcome<()> {
        let bearer =
            request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let (accepted, wanted) = match self.about.client_id {
            Some(_) => (
                bearer.is_some_and(|token| oauth::is_live(state, token)),
                "a token from POST /oauth/token",
            ),
            None => (is_secret(bearer, &self.about.key), "this mock's key"),
        };
        let refusal = || error(401, "unauthorized", format!("Send {wanted} as a bearer."));
        accepted.then_some(()).ok_or_else(refusal)
    }

    fn tenant(&self, request: &Request) -> Outcome<&Value> {
        let tenancy = &self.platform.tenancy;
        let kind = tenancy.kind;
        let named = |id: &str| self.tenants().iter().find(|tenant| tenancy.id_of(tenant) == id);
        match tenancy.named_by {
            NamedBy::Header(name) => {
                let id = request.header(name).filter(|id| !id.is_empty()).ok_or_else(|| {
                    error(403, &format!("{kind}_required"), format!("Name the {kind} in {name}."))
                })?;
                let unknown =
                    || missing(kind, id).status(403).with("code", format!("unknown_{kind}"));
                named(id).ok_or_else(unknown)
            }
            NamedBy::Path(prefix) => {
                let segment = segment_after(request.url.path(), prefix);
                let id = decode(segment.ok_or_else(|| request.unrouted())?)?;
                named(&id).ok_or_else(|| missing(kind, &id))
            }
        }
    }
}

/// Whether `sent` is the secret, in constant time.
pub(super) fn is_secret(sent: Option<&str>, secret: &str) -> bool {
    sent.is_some_and(|sent| sent.as_bytes().ct_eq(secret.as_bytes()).into())
}

pub(super) async fn read(body: Body, max: usize) -> Outcome<Bytes> {
    let refusal = |cause| {
        error(413, "request_too_large", format!("A body may have up to {max} bytes: {cause}."))
    };
    axum::body::to_bytes(body, max).await.map_err(refusal)
}

/// The official mock answers a broken escape in a path with an internal error.
fn decode(segment: &str) -> Outcome<String> {
    let broken = || error(500, "internal_error", format!("{segment:?} has a broken % escape."));
    js::decode_component(segment).ok_or_else(broken)
}
