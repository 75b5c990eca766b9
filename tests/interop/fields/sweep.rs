//! Tries each optional field of each tool that an agent lists.

use std::collections::BTreeSet;
use std::fmt;

use adcp::types::{ToolInfo, tool};
use serde_json::{Map, Value, json};

use crate::agent::Agent;
use crate::evidence::{Observation, path};
use crate::schema::{self, RELEASE};
use crate::stage::Stage;
use crate::tables::{Baseline, Given, Subject, TABLES, names_tool};
use crate::verdict::{Trial, Verdict};

/// How many values of a filter are tried, since any one of them may match everything.
const VALUES_OF_A_FILTER: usize = 4;

pub struct Finding {
    pub tool: String,
    pub path: String,
    pub verdict: Verdict,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.tool, self.path, self.verdict.name())?;
        self.verdict.fault().map_or(Ok(()), |why| write!(f, ": {why:.900}"))
    }
}

/// The verdict on each field, or on each that matches the key `only`.
pub async fn run(agent: &Agent, only: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in agent.tools().await {
        let info = tool(&name).unwrap_or_else(|| panic!("{name} is no tool of AdCP"));
        if only.is_some_and(|key| !names_tool(key.split(' ').next().unwrap(), agent.name, &name)) {
            continue;
        }
        let baselines = TABLES.requests.baselines.iter();
        let baselines: Vec<_> =
            baselines.filter(|own| names_tool(&own.tool, agent.name, &name)).collect();
        let mut found =
            |path, verdict| findings.push(Finding { tool: name.clone(), path, verdict });
        if baselines.is_empty() {
            let whole = Subject { example: agent.name, tool: &name, path: "*" };
            let verdict = match whole.rows(&TABLES.expected.unproven).is_empty() {
                true => Verdict::BadRequest("requests.yaml has no baseline for it".into()),
                false => Verdict::Unproven,
            };
            found("*".into(), verdict);
        }
        for baseline in baselines {
            match Sweep::start(agent, info, baseline).await {
                Ok(mut sweep) => sweep.each_field(only, &mut found).await,
                Err(why) => found("*".into(), Verdict::BadRequest(why)),
            }
        }
    }
    findings
}

/// The trials that start from one baseline.
struct Sweep<'a> {
    tool: &'static ToolInfo,
    baseline: &'static Baseline,
    /// The caller of the next request. It is replaced once a request may have changed its state.
    stage: Stage<'a>,
    /// The baseline as it was sent, and what came of it.
    plain: (Value, Observation),
    /// The pointers that differ between two runs of the baseline, such as those of ids.
    noise: BTreeSet<String>,
}

impl<'a> Sweep<'a> {
    async fn start(
        agent: &'a Agent,
        tool: &'static ToolInfo,
        baseline: &'static Baseline,
    ) -> Result<Sweep<'a>, String> {
        let stage = Stage::new(agent);
        let mut sweep =
            Sweep { tool, baseline, stage, plain: Default::default(), noise: BTreeSet::new() };
        let (_, first) = sweep.send(&baseline.request, &[]).await?;
        let (request, second) = sweep.send(&baseline.request, &[]).await?;
        if first.failed() || second.failed() {
            return Err(format!("the baseline fails: {}", second.0["response"]));
        }
        sweep.noise = first.changes(&second, &BTreeSet::new()).into_keys().collect();
        sweep.plain = (request, second);
        Ok(sweep)
    }

    /// Sends a request if it is valid. Gives it as sent, and what came of it.
    async fn send(
        &mut self,
        written: &Value,
        after: &[String],
    ) -> Result<(Value, Observation), String> {
        let agent = self.stage.agent;
        // Steps that only this request needs must not change what the next is compared with.
        let mut own = (!after.is_empty()).then(|| Stage::new(agent));
        let stage = own.as_mut().unwrap_or(&mut self.stage);
        for step in self.baseline.after.iter().chain(after) {
            stage.take(step).await?;
        }
        let request = stage.request(self.tool.name, written).await?;
        let faults = RELEASE.faults(self.tool.request_schema, &request);
        if !faults.is_empty() {
            return Err(format!("the request is invalid: {faults:?}"));
        }
        let seen = stage.observe(self.tool.name, &request, self.baseline).await?;
        if own.is_none() && self.tool.mutating && (!seen.failed() || seen.wrote()) {
            self.stage = Stage::new(agent);
        }
        Ok((request, seen))
    }

    async fn each_field(&mut self, only: Option<&str>, found: &mut impl FnMut(String, Verdict)) {
        let baseline = self.baseline;
        for object in &baseline.objects {
            let fields = schema::optional_fields(self.tool.request_schema, &self.plain.0, object);
            for (name, place) in &fields {
                let pointer = format!("{object}/{name}");
                let path = path(&pointer);
                let subject =
                    Subject { example: self.stage.agent.name, tool: self.tool.name, path: &path };
                if self.is_swept_inside(&path) || only.is_some_and(|key| !subject.matches(key)) {
                    continue;
                }
                let mut given = subject.given();
                for (name, place) in &fields {
                    if let Some(value) = given.with.get_mut(name).filter(|own| *own == "$made") {
                        *value = schema::values(name, place).swap_remove(0);
                    }
                }
                let verdict = self.field(&subject, &pointer, place, &given, only.is_some()).await;
                found(path, verdict);
            }
        }
    }

    /// Whether a field is an object whose own fields are swept.
    fn is_swept_inside(&self, field: &str) -> bool {
        let baselines = TABLES.requests.baselines.iter();
        let mut objects = baselines
            .filter(|own| names_tool(&own.tool, self.stage.agent.name, self.tool.name))
            .flat_map(|own| &own.objects);
        objects.any(|object| path(object) == field)
    }

    /// The first verdict that accounts for a field, or else the first that is a fault.
    async fn field(
        &mut self,
        subject: &Subject<'_>,
        pointer: &str,
        place: &str,
        given: &Given,
        explain: bool,
    ) -> Verdict {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        let values = match given.value.as_ref().or(self.baseline.request.pointer(pointer)) {
            Some(value) => vec![value.clone()],
            None => schema::values(name, place),
        };
        let effects = subject.rows(&TABLES.expected.carried_out);
        let is_filter = effects.iter().any(|effect| effect.starts_with("narrows "));
        let mut faults = Vec::new();
        for value in &values {
            let verdict = self.trial(subject, pointer, value, given, explain).await;
            let verdict = verdict.unwrap_or_else(Verdict::BadRequest);
            match verdict {
                Verdict::BadRequest(_) => faults.push(verdict),
                Verdict::Silent(_) if is_filter && faults.len() + 1 < VALUES_OF_A_FILTER => {
                    faults.insert(0, verdict);
                }
                _ => return verdict,
            }
        }
        let none = || Verdict::BadRequest("its schema gives no value".into());
        faults.into_iter().next().unwrap_or_else(none)
    }

    async fn trial(
        &mut self,
        subject: &Subject<'_>,
        pointer: &str,
        value: &Value,
        given: &Given,
        explain: bool,
    ) -> Result<Verdict, String> {
        let (object, _) = pointer.rsplit_once('/').expect("a field is in an object");
        let mut without = self.baseline.request.clone();
        let mut companions = Vec::new();
        for (place, value) in &given.with {
            let place =
                if place.starts_with('/') { place.clone() } else { format!("{object}/{place}") };
            put(&mut without, &place, value);
            companions.extend((!value.is_null()).then(|| path(&place)));
        }
        if without.pointer(object).is_none() {
            companions.push(path(object));
        }
        let mut with = without.clone();
        put(&mut with, pointer, value);
        let is_in_baseline = with == without;
        if is_in_baseline {
            put(&mut without, pointer, &Value::Null);
        }

        let before = self.records(subject).await;
        let (request, seen) = self.send(&with, &given.after).await?;
        let after = self.records(subject).await;
        let is_plain = without == self.baseline.request && given.after.is_empty();
        let other = match is_plain || seen.failed() {
            true => Some(self.plain.1.clone()),
            false => self.send(&without, &given.after).await.ok().map(|sent| sent.1),
        };
        let other = other.filter(|other| !other.failed());
        let is_needed =
            other.as_ref().is_none_or(|own| own.refusals().len() > seen.refusals().len());
        let other = other.or((!is_in_baseline).then(|| self.plain.1.clone())).unwrap_or_default();
        let trial = Trial {
            subject,
            value: request.pointer(pointer).expect("the request has the field"),
            companions: &companions,
            with: &seen,
            without: &other,
            baseline: &self.plain.1,
            is_needed,
            changes: seen.changes(&other, &self.noise),
            stored: after.difference(&before).map(|own| own.parse::<Value>().unwrap()).collect(),
        };
        if explain {
            println!(
                "{} {request}\n  saw {}\n  changed {}",
                self.tool.name,
                seen.0,
                json!(trial.changes)
            );
        }
        Ok(trial.verdict())
    }

    /// The stored records among which `expected.yaml` says that a field is kept.
    async fn records(&self, subject: &Subject<'_>) -> BTreeSet<String> {
        let places = subject.rows(&TABLES.expected.recorded);
        match places.iter().find_map(|place| place.strip_prefix("store ")) {
            Some(kind) => self.stage.agent.records(kind).await,
            None => BTreeSet::new(),
        }
    }
}

/// Sets the field at a pointer, with any objects that are missing around it. A null removes it.
fn put(request: &mut Value, pointer: &str, value: &Value) {
    let (object, name) = pointer.rsplit_once('/').expect("a field is in an object");
    if request.pointer(object).is_none() {
        put(request, object, &Map::new().into());
    }
    let fields = request.pointer_mut(object).and_then(Value::as_object_mut);
    let fields = fields.unwrap_or_else(|| panic!("{object} is not written out as an object"));
    fields.shift_remove(name);
    // Of several fields that it cannot apply, an agent names the first.
    if !value.is_null() {
        fields.shift_insert(0, name.to_owned(), value.clone());
    }
}
