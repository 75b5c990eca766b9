//! Revive's XML-RPC API: its sessions, its faults and its values.

use std::sync::Arc;

use adcp::prelude::{Error, ErrorCode, Result};
use adcp::upstream::{Endpoint, Upstream, Usage, XmlHttp};
use dxr::{FaultResponse, MethodCall, MethodResponse, TryFromValue, Value};
use jiff::civil::Date;
use tokio::sync::Mutex;

const PATH: [&str; 5] = ["www", "api", "v2", "xmlrpc", "index.php"];
const EXPIRED: &str = "Session ID is invalid";

/// A client for one installation. Its upstream's `url` is the folder that has `www`, and its `token` is `USER:PASSWORD`.
#[derive(Clone)]
pub struct Revive {
    http: XmlHttp,
    login: Arc<[Value; 2]>,
    session: Arc<Mutex<Option<Value>>>,
}

impl Upstream for Revive {
    const REPORTS_CALLS: bool = true;

    async fn connect(endpoint: &Endpoint) -> Result<Revive> {
        let login = endpoint.credential().expose().and_then(|token| token.split_once(':'));
        let (user, password) =
            login.ok_or_else(|| Error::config("Revive's token is USER:PASSWORD"))?;
        let login = Arc::new([text(user), text(password)]);
        Ok(Revive { http: XmlHttp::new(endpoint)?, login, session: Arc::default() })
    }

    fn for_request(&self, usage: &Usage) -> Option<Revive> {
        Some(Revive { http: self.http.for_request(usage), ..self.clone() })
    }
}

impl Revive {
    /// Calls a method that lists things.
    pub(crate) async fn list(&self, method: &str, params: &[Value]) -> Result<Vec<Value>> {
        Vec::try_from_value(&self.call(method, false, params).await?).map_err(Error::internal)
    }

    /// Calls a method that gets one thing by its id, such as `getZone`. It is none if Revive has no such thing.
    pub(crate) async fn get(&self, method: &str, id: u64) -> Result<Option<Value>> {
        match self.call(method, false, &[int(id)?]).await {
            Err(error) if is_unknown(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Calls a method that makes something, and gives its id.
    pub(crate) async fn add(&self, method: &str, new: Value) -> Result<u64> {
        let id = i32::try_from_value(&self.call(method, true, &[new]).await?);
        id.map(|id| id.unsigned_abs().into()).map_err(Error::internal)
    }

    /// Calls a method that changes something.
    pub(crate) async fn write(&self, method: &str, params: &[Value]) -> Result<()> {
        self.call(method, true, params).await.map(drop)
    }

    async fn call(&self, method: &str, writes: bool, params: &[Value]) -> Result<Value> {
        let session = self.session(None).await?;
        let mut outcome = self.send(method, writes, std::slice::from_ref(&session), params).await?;
        if outcome.as_ref().is_err_and(|fault| fault == EXPIRED) {
            outcome =
                self.send(method, writes, &[self.session(Some(session)).await?], params).await?;
        }
        outcome.map_err(|fault| refusal(method, &fault))
    }

    /// The session, which is opened if there is none or it is the `expired` one.
    async fn session(&self, expired: Option<Value>) -> Result<Value> {
        let mut session = self.session.lock().await;
        if let Some(open) = session.clone().filter(|open| Some(open) != expired.as_ref()) {
            return Ok(open);
        }
        let opened = self.send("logon", false, &*self.login, &[]).await?;
        Ok(session.insert(opened.map_err(|fault| refusal("logon", &fault))?).clone())
    }

    /// The inner error is a fault's text. Its code says nothing, since every fault has the same.
    async fn send(
        &self,
        method: &str,
        writes: bool,
        secrets: &[Value],
        params: &[Value],
    ) -> Result<Result<Value, String>> {
        let name = format!("ox.{method}");
        let xml =
            MethodCall { name: name.as_str().into(), params: [secrets, params].concat() }.to_xml();
        let xml =
            format!(r#"<?xml version="1.0" encoding="UTF-8"?>{}"#, xml.map_err(Error::internal)?);
        let call = self.http.announce(&name, writes).await?.payload(&format!("{params:?}"));
        let (call, body) = self.http.post(call, &PATH, None, xml).await?;
        if let Ok(response) = MethodResponse::from_xml(&body) {
            call.succeeded();
            return Ok(Ok(response.value));
        }
        let unreadable = |_| Error::internal(format!("Revive's response to {name} is not XML-RPC"));
        let fault = FaultResponse::from_xml(&body).map_err(unreadable)?.fault.string().to_owned();
        if !is_database_fault(&fault) {
            call.wrote_nothing();
        }
        Ok(Err(fault))
    }
}

/// Whether Revive has nothing of the id that it was given, as when staff have deleted it.
pub(crate) fn is_unknown(error: &Error) -> bool {
    error
        .cause_text()
        .is_some_and(|cause| cause.contains(": Unknown ") && cause.ends_with("Id Error"))
}

fn is_database_fault(fault: &str) -> bool {
    fault.contains("problem with the database")
}

/// A buyer's values are checked before any call, so what Revive refuses is a password, or an id in the products file.
fn refusal(method: &str, fault: &str) -> Error {
    let cause = format!("Revive refused {method}: {fault}");
    if is_database_fault(fault) {
        Error::internal(cause)
    } else if method == "logon" || fault == EXPIRED {
        Error::config(cause)
    } else {
        Error::new(ErrorCode::ProductUnavailable, "the seller's ad server refused this")
            .cause(cause)
    }
}

pub(crate) fn text(text: impl Into<String>) -> Value {
    Value::String(text.into())
}

pub(crate) fn int(number: u64) -> Result<Value> {
    number
        .try_into()
        .map(Value::Integer)
        .map_err(|_| Error::config(format!("{number} is too large for Revive")))
}

pub(crate) fn day(day: Date) -> Result<Value> {
    let text = format!("{:04}{:02}{:02}T00:00:00", day.year(), day.month(), day.day());
    text.parse().map(Value::DateTime).map_err(Error::internal)
}

pub(crate) fn record<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Struct(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Reads a struct's members. Revive leaves out those that have no value.
pub(crate) trait Members {
    fn get<T: TryFromValue>(&self, name: &str) -> Option<T>;

    /// A count or an id. Revive writes -1 for no limit, which is read as 0.
    fn count(&self, name: &str) -> u64 {
        self.get::<i32>(name).and_then(|own| own.try_into().ok()).unwrap_or_default()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    fn day(&self, name: &str) -> Option<Date> {
        let own: dxr::DateTime = self.get(name)?;
        Date::new(own.year() as i16, own.month() as i8, own.day() as i8).ok()
    }
}

impl Members for Value {
    fn get<T: TryFromValue>(&self, name: &str) -> Option<T> {
        let Value::Struct(members) = self else { return None };
        T::try_from_value(members.get(name)?).ok()
    }
}
