//! The kinds of check, and how a step's checks are judged.

mod fields;
pub(crate) mod formats;
pub(crate) mod invariants;
mod refs;
mod traffic;
mod wire;

use serde_json::Value;

pub(crate) use self::wire::is_same_resource;
use super::format::line_of;
use super::format::model::{Check, Severity, version_numbers};
use super::report::{CheckResult, Outcome, RUNNER_VERSION, SkipReason};
use super::run::agent::Seen;
use super::run::{Flow, Turn};
use super::value::Path;

/// What one check is judged on.
pub(crate) struct Evidence<'a> {
    turn: &'a Turn<'a>,
    check: &'a Check,
    seen: &'a Seen,
    /// The check's `allowed_values`, or else its `value`, after substitution.
    wanted: Vec<Value>,
}

#[derive(Clone, Copy)]
enum Judge {
    /// Each answer must satisfy it.
    Each(fn(&Evidence<'_>) -> Outcome),
    /// It looks at the step as a whole.
    Once(fn(&Evidence<'_>) -> Outcome),
    Traffic,
    OauthGraph,
}

/// What a check of some kind must say.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Path,
    EachItem,
    Value,
    Comparand,
    Pattern,
    ContextKey,
    Size,
    Refs,
}

pub(crate) struct Kind(&'static str, Judge, &'static [Need]);

static KINDS: &[Kind] = {
    use Judge::{Each, Once};
    use Need::*;
    &[
        Kind("response_schema", Each(wire::schema), &[]),
        Kind("field_present", Each(fields::present), &[Path]),
        Kind("all_fields_present", Each(fields::all_present), &[EachItem]),
        Kind("field_absent", Each(fields::absent), &[Path]),
        Kind("field_pattern", Each(fields::pattern), &[Path, Pattern]),
        Kind("field_value", Each(fields::value), &[Path, Value]),
        Kind("field_value_or_absent", Each(fields::value_or_absent), &[Path, Value]),
        Kind("envelope_field_present", Each(fields::present), &[Path]),
        Kind("envelope_field_absent", Each(fields::absent), &[Path]),
        Kind("envelope_field_pattern", Each(fields::pattern), &[Path, Pattern]),
        Kind("envelope_field_value", Each(fields::value), &[Path, Value]),
        Kind("envelope_field_value_or_absent", Each(fields::value_or_absent), &[Path, Value]),
        Kind("field_contains", Each(fields::contains), &[Path, Value]),
        Kind("array_length", Each(fields::length), &[Path, Size]),
        Kind(
            "field_less_than",
            Each(|e| fields::compare(e, "less than", f64::lt)),
            &[Path, Comparand],
        ),
        Kind(
            "field_greater_than",
            Each(|e| fields::compare(e, "greater than", f64::gt)),
            &[Path, Comparand],
        ),
        Kind("field_at_most", Each(|e| fields::compare(e, "at most", f64::le)), &[Path, Comparand]),
        Kind(
            "field_at_least",
            Each(|e| fields::compare(e, "at least", f64::ge)),
            &[Path, Comparand],
        ),
        Kind("field_equals_context", Each(fields::equals_context), &[Path, ContextKey]),
        Kind("field_in_context_array", Each(fields::in_context), &[Path, ContextKey]),
        Kind("all_fields_in_context_array", Each(fields::all_in_context), &[Path, ContextKey]),
        Kind("cross_response_field_equal", Once(fields::equal_across), &[Path]),
        Kind("cross_response_count_distinct", Once(fields::distinct_across), &[Path, Value]),
        Kind("status_code", Each(wire::success), &[]),
        Kind("error_code", Each(wire::error_code), &[]),
        Kind("http_status", Each(wire::http_status), &[Value]),
        Kind("http_status_in", Each(wire::http_status), &[Value]),
        Kind("on_401_require_header", Each(wire::challenge), &[Value]),
        Kind("resource_equals_agent_url", Once(wire::resource), &[]),
        Kind("a2a_submitted_artifact", Each(wire::submitted_artifact), &[]),
        Kind("a2a_context_continuity", Once(wire::context_continuity), &[]),
        Kind("replay_not_cached_rate_limit", Once(wire::replay_not_cached), &[]),
        Kind("any_of", Once(wire::any_flag), &[Value]),
        Kind("refs_resolve", Each(refs::resolve), &[Refs]),
        Kind("canonical_format_satisfaction", Each(formats::satisfaction), &[Value]),
        Kind("upstream_traffic", Judge::Traffic, &[]),
        Kind("oauth_metadata_graph", Judge::OauthGraph, &[]),
    ]
};

impl Kind {
    pub fn named(name: &str) -> Option<&'static Kind> {
        KINDS.iter().find(|kind| kind.0 == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|kind| kind.0)
    }

    /// What a check of this kind fails to say.
    pub fn lacks(&self, check: &Check) -> Option<&'static str> {
        let has_value = check.value.is_some();
        self.2.iter().find_map(|need| {
            let (given, lack) = match need {
                Need::Path => (check.path.is_some(), "a `path`"),
                Need::EachItem => (
                    check.path.as_deref().and_then(fields::split_at_items).is_some(),
                    "a `path` with one `[*]` and a field after it",
                ),
                Need::Value => {
                    (has_value || !check.allowed_values.is_empty(), "a `value` or `allowed_values`")
                }
                Need::Comparand => {
                    (has_value || check.context_key.is_some(), "a `value` or a `context_key`")
                }
                Need::Pattern => (
                    check.pattern.as_ref().is_some_and(|text| regex::Regex::new(text).is_ok()),
                    "a `pattern`: a regular expression with no look-around",
                ),
                Need::ContextKey => (check.context_key.is_some(), "a `context_key`"),
                Need::Size => {
                    (has_value || check.min.or(check.max).is_some(), "a `value`, `min` or `max`")
                }
                Need::Refs => (
                    check.source.is_some()
                        && check.target.is_some()
                        && !check.match_keys.is_empty(),
                    "a `source`, a `target` and `match_keys`",
                ),
            };
            (!given).then_some(lack)
        })
    }
}

impl Outcome {
    /// Passed if `holds`, and otherwise failed.
    pub(crate) fn of(holds: bool, expected: impl Into<Value>, actual: impl Into<Value>) -> Outcome {
        if holds {
            Outcome::Passed
        } else {
            Outcome::Failed { expected: expected.into(), actual: actual.into() }
        }
    }

    fn moot(why: &str) -> Outcome {
        Outcome::NotApplicable(why.to_owned())
    }
}

impl Evidence<'_> {
    fn path(&self) -> Path<'_> {
        Path(self.check.path.as_deref().unwrap_or_default())
    }

    /// What the check expects, as it is written.
    fn expected(&self) -> Value {
        match &self.wanted[..] {
            [only] if self.check.allowed_values.is_empty() => only.clone(),
            all => all.into(),
        }
    }
}

/// For a check that is advice only until some version of the runner, whether that version has come.
fn has_expired(check: &Check) -> Option<bool> {
    let expiry = version_numbers(check.expires_after_version.as_deref()?)?;
    (check.severity == Severity::Advisory).then(|| version_numbers(RUNNER_VERSION) >= Some(expiry))
}

impl Turn<'_> {
    /// Adds the result of a check, which is written on `line`.
    pub fn note(
        &mut self,
        check: &str,
        description: &str,
        line: usize,
        outcome: Outcome,
    ) -> &mut CheckResult {
        let place = matches!(outcome, Outcome::Failed { .. }).then(|| self.step.story.place(line));
        let result = CheckResult { place, ..CheckResult::new(check, description, outcome) };
        self.result.checks.push_mut(result)
    }

    pub async fn judge(&mut self, seen: &Seen) {
        let validations = &self.step.spec.validations;
        for written in validations {
            let check = &written.value;
            let wanted = if check.allowed_values.is_empty() {
                check.value.as_slice()
            } else {
                &check.allowed_values
            };
            let mut wanted = wanted.to_vec();
            // A token that has no value stays, and matches nothing.
            wanted.iter_mut().for_each(|value| self.substitute(value, &mut Vec::new()));
            check.context_key.iter().for_each(|key| self.needs(key));
            let on = |seen| Evidence { turn: self, check, seen, wanted: wanted.clone() };
            let outcome = match Kind::named(&check.check).map(|kind| kind.1) {
                None => Outcome::moot("this runner does not know this kind of check"),
                Some(Judge::Once(judge)) => judge(&on(seen)),
                Some(Judge::Each(judge)) => {
                    let mut outcomes =
                        std::iter::once(seen).chain(&seen.others).map(|seen| judge(&on(seen)));
                    outcomes.find(|outcome| *outcome != Outcome::Passed).unwrap_or(Outcome::Passed)
                }
                Some(Judge::Traffic) => self.upstream_traffic(check).await,
                Some(Judge::OauthGraph) => self.oauth_graph(seen).await,
            };
            let schema = (check.check == "response_schema").then(|| self.schema_of(&seen.data));
            let version = &self.step.story.release.version;
            let schema = schema.flatten().map(|path| format!("/schemas/{version}/{path}"));
            let result = self.note(&check.check, &check.description, line_of(written), outcome);
            result.schema = schema;
            result.id.clone_from(&check.id);
            let is_judged = !matches!(result.outcome, Outcome::NotApplicable(_));
            let has_expired = has_expired(check).filter(|_| is_judged);
            result.promoted = has_expired == Some(true);
            result.awaits_promotion = has_expired == Some(false);
            result.advisory = check.severity == Severity::Advisory && !result.promoted;
            result.pointer = check.path.as_ref().map(|path| Path(path).pointer());
            result.is_absent =
                matches!(result.outcome, Outcome::Failed { actual: Value::Null, .. })
                    && result.pointer.as_ref().is_some_and(|at| seen.data.pointer(at).is_none());
        }
        if let Some(id) = wire::a2a_task(seen)["contextId"].as_str() {
            self.context.run.a2a_context = Some(id.to_owned());
        }
    }

    /// A step with a required check that cannot be run has not passed.
    pub fn is_supported(&self) -> Flow<()> {
        let checks = self.step.spec.validations.iter().map(|check| &check.value);
        let mut names =
            checks.filter(|check| check.severity == Severity::Required).map(|check| &check.check);
        match names.find(|name| Kind::named(name).is_none()).filter(|_| !self.has_failed()) {
            Some(name) => Err(SkipReason::NotApplicable
                .because(format!("this runner does not know the check `{name}`"))
                .into()),
            None => Ok(()),
        }
    }
}
