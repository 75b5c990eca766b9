//! What must hold of every answer, and from one answer to the next. Each is on unless a storyboard or step disables it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::storyboard::report::Outcome;
use crate::storyboard::run::Turn;
use crate::storyboard::run::agent::Seen;
use crate::storyboard::value::{Path, anywhere, items};

pub(crate) const NAMES: [&str; 5] = [
    "idempotency.conflict_no_payload_leak",
    "context.no_secret_echo",
    "governance.denial_blocks_mutation",
    "status.monotonic",
    "impairment.coherence",
];

/// What the invariants remember of earlier answers.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct History {
    /// The last status of each `KIND:ID`.
    statuses: BTreeMap<String, String>,
    /// The step that was denied, by plan; under the empty name if it had none.
    denials: BTreeMap<String, String>,
}

/// A kind of thing that has a status.
struct Lifecycle {
    kind: &'static str,
    /// The tools whose answers show it, and where.
    shown: &'static [(&'static str, &'static str)],
    id: &'static str,
    /// The first of these that is there is its status.
    status: &'static [&'static str],
    /// Each status, and those that may follow it.
    moves: &'static [(&'static str, &'static str)],
    /// The statuses in which it impairs a buy that uses it.
    offline: &'static [&'static str],
}

const BUYS: &[(&str, &str)] =
    &[("create_media_buy", ""), ("update_media_buy", ""), ("get_media_buys", "media_buys[*]")];

static LIFECYCLES: [Lifecycle; 8] = [
    Lifecycle {
        kind: "media_buy",
        shown: BUYS,
        id: "media_buy_id",
        status: &["media_buy_status", "status"],
        moves: &[
            ("pending_creatives", "pending_start active paused canceled rejected"),
            ("pending_start", "active paused canceled rejected"),
            ("active", "paused completed canceled"),
            ("paused", "active completed canceled"),
            ("completed", ""),
            ("rejected", ""),
            ("canceled", ""),
        ],
        offline: &[],
    },
    Lifecycle {
        kind: "creative",
        shown: &[("sync_creatives", "creatives[*]"), ("list_creatives", "creatives[*]")],
        id: "creative_id",
        status: &["status"],
        moves: &[
            ("processing", "pending_review rejected"),
            ("pending_review", "approved rejected"),
            ("approved", "pending_review suspended rejected archived"),
            ("suspended", "approved rejected"),
            ("rejected", "processing pending_review"),
            ("archived", "approved pending_review"),
        ],
        offline: &["rejected", "suspended"],
    },
    Lifecycle {
        kind: "creative_approval",
        shown: &[("get_media_buys", "media_buys[*].packages[*].creative_approvals[*]")],
        id: "creative_id",
        status: &["approval_status"],
        moves: &[
            ("pending_review", "approved rejected"),
            ("approved", "rejected"),
            ("rejected", "pending_review"),
        ],
        offline: &[],
    },
    Lifecycle {
        kind: "account",
        shown: &[("sync_accounts", "accounts[*]"), ("list_accounts", "accounts[*]")],
        id: "account_id",
        status: &["status"],
        moves: &[
            ("pending_approval", "active rejected"),
            ("active", "suspended payment_required closed"),
            ("suspended", "active payment_required closed"),
            ("payment_required", "active suspended closed"),
            ("rejected", ""),
            ("closed", ""),
        ],
        offline: &[],
    },
    Lifecycle {
        kind: "si_session",
        shown: &[
            ("si_initiate_session", ""),
            ("si_send_message", ""),
            ("si_terminate_session", ""),
        ],
        id: "session_id",
        status: &["session_status"],
        moves: &[
            ("active", "pending_handoff complete terminated"),
            ("pending_handoff", "complete terminated"),
            ("complete", ""),
            ("terminated", ""),
        ],
        offline: &[],
    },
    Lifecycle {
        kind: "catalog_item",
        shown: &[("sync_catalogs", "catalogs[*].items[*]")],
        id: "item_id",
        status: &["status"],
        moves: &[
            ("pending", "approved rejected warning"),
            ("approved", "warning rejected withdrawn"),
            ("warning", "approved rejected withdrawn"),
            ("rejected", "pending"),
        ],
        offline: &["withdrawn"],
    },
    Lifecycle {
        kind: "audience",
        shown: &[("sync_audiences", "audiences[*]")],
        id: "audience_id",
        status: &["status"],
        moves: &[
            ("processing", "ready too_small suspended"),
            ("ready", "processing too_small suspended"),
            ("too_small", "processing ready suspended"),
        ],
        offline: &["suspended"],
    },
    Lifecycle {
        kind: "event_source",
        shown: &[("sync_event_sources", "event_sources[*]")],
        id: "event_source_id",
        status: &["health.status"],
        moves: &[],
        offline: &["insufficient"],
    },
];

fn shown<'v>(places: &[(&str, &str)], tool: &str, answer: &'v Value) -> Vec<&'v Value> {
    places
        .iter()
        .filter(|(own, _)| *own == tool)
        .flat_map(|(_, path)| Path(path).all(answer))
        .collect()
}

impl Turn<'_> {
    pub fn watch(&mut self, tool: &str, seen: &Seen) {
        let official = self.is_official();
        let is_trusted = seen.ok && !self.has_failed();
        // The official runner lets a schema fault pass unless the step asks for that check, so here it is only advice.
        let is_checked = self.step.checks().any(|(kind, _)| kind == "response_schema");
        if let Some(schema) =
            self.schema_of(&seen.data).filter(|_| self.is_official() && seen.ok && !is_checked)
        {
            let outcome = self.against_schema(&schema, &seen.data);
            self.note(
                "response_schema",
                "The answer matches its schema",
                self.step.line,
                outcome,
            )
            .advisory = true;
        }
        let found = [
            conflict_leak(&seen.data),
            self.secret_echo(&seen.data),
            self.after_denial(tool, seen, is_trusted),
            is_trusted
                .then(|| self.context.run.history.advance(tool, &seen.data, official))
                .flatten(),
            is_trusted.then(|| self.context.run.history.incoherence(tool, &seen.data)).flatten(),
        ];
        let settings = [&self.step.story.file.invariants, &self.step.spec.invariants];
        let disabled: Vec<_> = settings
            .into_iter()
            .flatten()
            .flat_map(|named| items(&named.value["disable"]))
            .collect();
        for (name, breach) in
            NAMES.iter().zip(found).filter(|(name, _)| !disabled.iter().any(|off| off == name))
        {
            if let Some(breach) = breach {
                self.note(
                    "assertion",
                    name,
                    self.step.line,
                    Outcome::of(false, "the invariant to hold", breach),
                );
            }
        }
    }

    fn secret_echo(&self, answer: &Value) -> Option<String> {
        static BEARER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\bbearer\s+([a-z0-9._~+/=-]{10,})").expect("a valid pattern")
        });
        let leaks = |key: &str, text: &str| {
            // A plain word after "bearer" is prose.
            let is_token = |found: regex::Captures<'_>| {
                !found[1].trim_end_matches('.').bytes().all(|byte| byte.is_ascii_alphabetic())
            };
            let is_credential = ["authorization", "api_key", "apikey", "bearer", "x-api-key"]
                .iter()
                .any(|name| key.eq_ignore_ascii_case(name));
            is_credential && !text.is_empty()
                || self.secrets.iter().any(|secret| secret.len() >= 16 && text.contains(secret))
                || BEARER.captures_iter(text).any(is_token)
        };
        let mut member = String::new();
        let found = anywhere(answer, &mut |key, value| {
            key.clone_into(&mut member);
            value.as_str().is_some_and(|text| leaks(key, text))
        });
        found.then(|| format!("the answer holds a credential, under {member:?}"))
    }

    fn after_denial(&mut self, tool: &str, seen: &Seen, is_trusted: bool) -> Option<String> {
        const DENIALS: &str = "GOVERNANCE_DENIED CAMPAIGN_SUSPENDED PERMISSION_DENIED POLICY_VIOLATION TERMS_REJECTED COMPLIANCE_UNSATISFIED";
        let (answer, denials) = (&seen.data, &mut self.context.run.history.denials);
        let plan = answer["plan_id"]
            .as_str()
            .or(self.result.request.as_ref().and_then(|sent| sent["plan_id"].as_str()))
            .unwrap_or_default();
        let is_denial = DENIALS.split(' ').any(|code| answer["adcp_error"]["code"] == code)
            || tool == "check_governance" && answer["status"] == "denied";
        // A denial that the storyboard asked for is one that it goes on to recover from.
        if is_denial && !self.step.spec.expect_error {
            denials.entry(plan.to_owned()).or_insert_with(|| self.step.id().to_owned());
        }
        let acquires = is_trusted
            && ["create_media_buy", "update_media_buy", "activate_signal", "acquire_rights"]
                .contains(&tool);
        let acquired = ["media_buy_id", "activation_id", "acquisition_id"]
            .iter()
            .find(|key| acquires && answer[key].is_string())?;
        let denied = denials.get(plan).or(denials.get(""))?;
        Some(format!("`{denied}` was denied, and this step still got a `{acquired}`"))
    }
}

fn conflict_leak(answer: &Value) -> Option<String> {
    let error = answer["adcp_error"]
        .as_object()
        .filter(|_| answer["adcp_error"]["code"] == "IDEMPOTENCY_CONFLICT")?;
    let harmless =
        ["code", "message", "recovery", "status", "correlation_id", "request_id", "operation_id"];
    let (key, _) = error.iter().find(|(key, value)| {
        !harmless.contains(&key.as_str()) || *key == "recovery" && *value != "correctable"
    })?;
    Some(format!("the conflict's `{key}` may tell of the first request"))
}

impl History {
    /// Notes the statuses in an answer, and returns the first that cannot follow the one before.
    ///
    /// An answer's own `completed` is its task's, which only the `official` runner takes for a buy's.
    fn advance(&mut self, tool: &str, answer: &Value, official: bool) -> Option<String> {
        let mut breach = None;
        for cycle in &LIFECYCLES {
            for thing in shown(cycle.shown, tool, answer) {
                let is_tasks = std::ptr::eq(thing, answer) && answer["status"] == "completed";
                let paths =
                    cycle.status.iter().filter(|path| official || !is_tasks || **path != "status");
                let status = { paths }.find_map(|path| Path(path).text(thing));
                let Some((id, now)) = thing[cycle.id].as_str().zip(status) else { continue };
                let Some(before) =
                    self.statuses.insert(format!("{}:{id}", cycle.kind), now.to_owned())
                else {
                    continue;
                };
                let next = cycle.moves.iter().find(|(from, _)| *from == before && before != now);
                if next.is_some_and(|(_, next)| !next.split(' ').any(|status| status == now)) {
                    breach
                        .get_or_insert(format!("{} {id} went from {before} to {now}", cycle.kind));
                }
            }
        }
        breach
    }

    /// Whether a thing was last seen offline; none if it has not been seen.
    fn is_offline(&self, kind: &str, id: &str) -> Option<bool> {
        let cycle =
            LIFECYCLES.iter().find(|cycle| cycle.kind == kind && !cycle.offline.is_empty())?;
        Some(cycle.offline.contains(&self.statuses.get(&format!("{kind}:{id}"))?.as_str()))
    }

    fn incoherence(&self, tool: &str, answer: &Value) -> Option<String> {
        let uses = [
            ("creative", "packages[*].creative_assignments[*].creative_id"),
            ("creative", "packages[*].creative_approvals[*].creative_id"),
            ("audience", "packages[*].targeting_overlay.audience_include[*]"),
        ];
        shown(BUYS, tool, answer).into_iter().find_map(|buy| {
            let id = buy["media_buy_id"].as_str()?;
            let listed = items(&buy["impairments"]).iter().filter_map(|one| one["resource_type"].as_str().zip(one["resource_id"].as_str()));
            let listed: std::collections::BTreeSet<_> = listed.collect();
            if let Some((kind, thing)) = listed.iter().find(|(kind, thing)| self.is_offline(kind, thing) == Some(false)) {
                return Some(format!("buy {id} is impaired by {kind} {thing}, which is not offline"));
            }
            if ["completed", "canceled", "rejected"].iter().any(|ended| buy["status"] == *ended) {
                return None;
            }
            if buy["health"].as_str().is_some_and(|health| (health == "impaired") == listed.is_empty()) {
                return Some(format!("buy {id} has health {} and {} impairments", buy["health"], listed.len()));
            }
            let mut used = uses.iter().flat_map(|(kind, path)| Path(path).all(buy).into_iter().filter_map(|thing| Some((*kind, thing.as_str()?))));
            let (kind, thing) = used.find(|used| self.is_offline(used.0, used.1) == Some(true) && !listed.contains(used))?;
            Some(format!("buy {id} uses {kind} {thing}, which is offline, and does not list it in `impairments`"))
        })
    }
}
