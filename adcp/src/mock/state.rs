//! Everything that a mock remembers, and that a reset forgets.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::answer::Answer;
use super::js::{self, Members};
use super::route::Platform;
use super::script::Script;

/// A stored record.
#[derive(Default)]
pub(super) struct Record {
    pub tenant: String,
    /// The record as the API shows it: an object.
    pub shown: Value,
    /// What the platform keeps to itself.
    pub notes: Value,
    /// What a repeat of the request that made it must match.
    pub fingerprint: String,
}

impl Record {
    /// Sets a member, and the time of the last change.
    pub(super) fn update(&mut self, key: &str, value: impl Into<Value>) {
        self.shown[key] = value.into();
        self.touch();
    }

    pub(super) fn touch(&mut self) {
        self.shown["updated_at"] = js::stamp(0).into();
    }
}

#[derive(Default)]
pub(super) struct State {
    /// Records by kind and id, oldest first.
    tables: HashMap<&'static str, IndexMap<String, Record>>,
    /// The id of the record that each `client_request_id` made.
    pub receipts: HashMap<[String; 4], String>,
    /// The request and answer of each `idempotency_key`.
    pub replays: HashMap<[String; 4], (String, Answer)>,
    pub traffic: IndexMap<String, u64>,
    pub scripts: Vec<Script>,
    pub webhooks: VecDeque<Value>,
}

impl State {
    /// The state at start: the fixture's `stored` records, by kind.
    pub(super) fn seeded(platform: &Platform, fixture: &Value) -> State {
        let mut state = State::default();
        for kind in platform.counted {
            for shown in fixture["stored"].list(kind) {
                let tenant = platform.tenancy.id_of(shown).to_owned();
                state.store(kind, Record { tenant, shown: shown.clone(), ..Record::default() });
            }
        }
        state
    }

    pub(super) fn table(&mut self, kind: &'static str) -> &mut IndexMap<String, Record> {
        self.tables.entry(kind).or_default()
    }

    /// Stores a record under its `KIND_id`.
    pub(super) fn store(&mut self, kind: &'static str, record: Record) -> &mut Record {
        let id = record.shown.word(&format!("{kind}_id")).to_owned();
        self.table(kind).entry(id).insert_entry(record).into_mut()
    }

    pub(super) fn count_call(&mut self, route: &str) {
        *self.traffic.entry(route.to_owned()).or_default() += 1;
    }

    pub(super) fn traffic(&self) -> Value {
        self.traffic.iter().map(|(route, calls)| (route, *calls)).collect()
    }

    /// How much of everything there is.
    pub(super) fn snapshot(&mut self, platform: &Platform) -> Value {
        let mut counts = json!({ "idempotency": self.receipts.len(), "traffic": self.traffic() });
        for kind in platform.counted {
            let plural =
                kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"));
            counts[plural] = self.table(kind).len().into();
        }
        counts
    }
}

/// A new id: the prefix, and this many random hexadecimal digits.
pub(super) fn new_id(prefix: &str, digits: usize) -> String {
    let random = hex::encode(uuid::Uuid::new_v4());
    format!("{prefix}_{random:.digits$}")
}
