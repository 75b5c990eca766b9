//! One request as a route sees it, with the tenant's records and both kinds of idempotency.

use serde_json::Value;
use url::Url;

use super::answer::{Answer, Outcome, error, missing, ok};
use super::js::{self, Members};
use super::route::Platform;
use super::state::{Record, State};

pub(super) struct Call<'a> {
    pub platform: &'static Platform,
    pub fixture: &'a Value,
    /// The mock's own origin.
    pub origin: &'a str,
    pub state: &'a mut State,
    /// The tenant's entry in the fixture, or null on an open route.
    pub tenant: &'a Value,
    pub route: &'static str,
    /// The id that the path names after the tenant, or empty.
    pub id: &'a str,
    /// The id after that one, or empty.
    pub inner_id: &'a str,
    pub url: &'a Url,
    pub bytes: &'a [u8],
}

/// What makes a creating request a repeat: its `client_request_id`, and the part of it that counts.
pub(super) struct Receipt<'a> {
    pub kind: &'static str,
    /// The record within which the id is unique, or empty for the whole tenant.
    pub within: &'a str,
    pub request_id: Option<&'a str>,
    pub fingerprint: String,
}

impl<'a> Receipt<'a> {
    pub(super) fn new(kind: &'static str, body: &'a Value, compared: &Value) -> Receipt<'a> {
        let request_id = body.filled("client_request_id");
        Receipt { kind, within: "", request_id, fingerprint: js::fingerprint(compared) }
    }

    fn key(&self, tenant: &str) -> Option<[String; 4]> {
        Some([tenant, self.kind, self.within, self.request_id?].map(str::to_owned))
    }

    /// Refuses a request that differs from the one that made `earlier`.
    pub(super) fn matches(&self, earlier: &Record) -> Outcome<()> {
        if earlier.fingerprint == self.fingerprint {
            Ok(())
        } else {
            Err(conflict("client_request_id"))
        }
    }
}

fn conflict(key: &str) -> Answer {
    error(409, "idempotency_conflict", format!("This {key} belongs to a different request."))
}

/// The first value of a query parameter, unless it is empty.
pub(super) fn query(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    (!value.is_empty()).then(|| value.into_owned())
}

impl<'a> Call<'a> {
    pub(super) fn tenant_id(&self) -> &'a str {
        self.platform.tenancy.id_of(self.tenant)
    }

    pub(super) fn body(&self) -> Outcome<Value> {
        self.platform.dialect.read(self.bytes)
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        query(self.url, name)
    }

    /// A test of whether an entry has the value of each of these query parameters that was sent.
    pub(super) fn filter(&self, names: &[&'static str]) -> impl Fn(&Value) -> bool + use<> {
        let wanted: Vec<_> =
            names.iter().filter_map(|name| Some((*name, self.query(name)?))).collect();
        move |entry| wanted.iter().all(|(name, value)| entry[name] == *value)
    }

    /// The fixture's entries of a kind that this tenant sees: those in its `KIND_ids`, or if it has
    /// no such list, those that name it.
    pub(super) fn catalog(&self, kind: &str) -> Vec<&'a Value> {
        let (key, owner) = (format!("{kind}_id"), self.platform.tenancy.id);
        let listed = self.tenant[format!("{key}s")].as_array();
        let visible = |entry: &&Value| match listed {
            Some(ids) => ids.contains(&entry[&key]),
            None => entry[owner] == self.tenant[owner],
        };
        self.fixture.list(&format!("{kind}s")).iter().filter(visible).collect()
    }

    /// The fixture's entry with this id, whoever sees it.
    pub(super) fn anyones(&self, kind: &str, id: &str) -> Option<&'a Value> {
        let key = format!("{kind}_id");
        self.fixture.list(&format!("{kind}s")).iter().find(|entry| entry[&key] == id)
    }

    /// The fixture's entry with this id, if this tenant sees it.
    pub(super) fn entry(&self, kind: &str, id: &str) -> Option<&'a Value> {
        let key = format!("{kind}_id");
        self.catalog(kind).into_iter().find(|entry| entry[&key] == id)
    }

    /// Like [`Call::entry`], for a platform that owns up to what it hides.
    pub(super) fn visible(&self, kind: &str, id: &str, hidden: Hidden) -> Outcome<&'a Value> {
        self.anyones(kind, id).ok_or_else(|| missing(kind, id))?;
        self.entry(kind, id).ok_or_else(|| hidden.answer(kind, id))
    }

    /// One of the tenant's records. Another tenant's looks like a missing one.
    pub(super) fn record(&mut self, kind: &'static str, id: &str) -> Outcome<&mut Record> {
        self.owned(kind, id, Hidden(404, "not_found"))
    }

    /// Like [`Call::record`], for a platform that owns up to what it hides.
    pub(super) fn owned(
        &mut self,
        kind: &'static str,
        id: &str,
        hidden: Hidden,
    ) -> Outcome<&mut Record> {
        let tenant = self.tenant_id();
        let record = self.state.table(kind).get_mut(id).ok_or_else(|| missing(kind, id))?;
        if record.tenant == tenant { Ok(record) } else { Err(hidden.answer(kind, id)) }
    }

    /// The tenant's records of a kind, oldest first.
    pub(super) fn records(&mut self, kind: &'static str) -> impl Iterator<Item = &Value> {
        let tenant = self.tenant_id();
        let all = self.state.table(kind).values();
        all.filter(move |record| record.tenant == tenant).map(|record| &record.shown)
    }

    /// Answers with the tenant's records of a kind.
    pub(super) fn list(&mut self, kind: &'static str) -> Outcome {
        let records: Value = self.records(kind).cloned().collect();
        ok(Value::from_iter([(format!("{kind}s"), records)]))
    }

    /// Answers with the record that the path names.
    pub(super) fn show(&mut self, kind: &'static str) -> Outcome {
        ok(self.record(kind, self.id)?.shown.clone())
    }

    pub(super) fn store(&mut self, kind: &'static str, shown: Value) -> &mut Record {
        let tenant = self.tenant_id().to_owned();
        self.state.store(kind, Record { tenant, shown, ..Record::default() })
    }

    /// Runs a creating route once for each `idempotency_key`, and replays its first answer after.
    pub(super) fn once(&mut self, create: impl FnOnce(&mut Self, &Value) -> Outcome) -> Outcome {
        let body = self.body()?;
        let Some(key) = body.filled("idempotency_key") else { return create(self, &body) };
        let key = [self.tenant_id(), self.route, self.id, key].map(str::to_owned);
        let request = js::sorted(&body);
        match self.state.replays.get(&key) {
            Some((first, answer)) if *first == request => return Ok(answer.clone()),
            Some(_) => return Err(conflict("idempotency_key").with("field", "idempotency_key")),
            None => {}
        }
        let answer = create(self, &body)?;
        if answer.created {
            self.state.replays.insert(key, (request, answer.clone()));
        }
        Ok(answer)
    }

    /// The record that this `client_request_id` made before.
    pub(super) fn earlier(&mut self, receipt: &Receipt) -> Option<&mut Record> {
        let id = self.state.receipts.get(&receipt.key(self.tenant_id())?)?.clone();
        self.state.table(receipt.kind).get_mut(&id)
    }

    /// The answer to a repeated `client_request_id`: its record as it is now, or a conflict.
    pub(super) fn repeat(&mut self, receipt: &Receipt) -> Option<Outcome> {
        let earlier = self.earlier(receipt)?;
        Some(receipt.matches(earlier).and_then(|()| ok(earlier.shown.clone())))
    }

    /// Stores a new record under its receipt.
    pub(super) fn insert(&mut self, receipt: Receipt, shown: Value) -> Answer {
        if let Some(key) = receipt.key(self.tenant_id()) {
            let id = shown.word(&format!("{}_id", receipt.kind));
            self.state.receipts.insert(key, id.to_owned());
        }
        self.store(receipt.kind, shown.clone()).fingerprint = receipt.fingerprint;
        Answer::created(shown)
    }

    /// Stores a new record, unless the request is a repeat.
    pub(super) fn create(&mut self, receipt: Receipt, shown: Value) -> Outcome {
        self.repeat(&receipt).unwrap_or_else(|| Ok(self.insert(receipt, shown)))
    }
}

/// The status, and the end of the error code, for something that is another tenant's.
#[derive(Clone, Copy)]
pub(super) struct Hidden(pub u16, pub &'static str);

impl Hidden {
    pub(super) fn answer(self, kind: &str, id: &str) -> Answer {
        missing(kind, id).status(self.0).with("code", format!("{kind}_{}", self.1))
    }
}
