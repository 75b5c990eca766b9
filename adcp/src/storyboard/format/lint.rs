//! Mistakes that a well-formed file can still hold.

use std::collections::HashSet;

use serde_json::Value;
use serde_saphyr::Spanned;

use super::line_of;
use super::model::{
    Check, File, Object, Phase, Predicate, RetryTrigger, StepSpec, version_numbers,
};
use crate::storyboard::check::{Kind, invariants};
use crate::storyboard::run::condition::Condition;
use crate::storyboard::value::Path;

/// A line and what is wrong there.
pub(super) type Mistake = (usize, String);

// The members whose silent loss would change a verdict. Others are free for description.
const FILE_KEYS: &str = "required_tools required_any_of_tools requires requires_scenarios \
    requires_capability requires_all_capabilities prerequisites fixtures fixture_resolution \
    context invariants creative_build_probe";
const PHASE_KEYS: &str = "steps optional skip_if requires_capability depends_on branch_set";
const STEP_KEYS: &str = "validations sample_request expect_error stateful context_outputs \
    context_inputs requires_tool requires_contract omit_idempotency_key contributes_to \
    contributes_if triggered_by timeout_seconds parallel_dispatch provides_state_for \
    enrich_request omit_account";
const CHECK_KEYS: &str = "check value allowed_values pattern context_key severity min_count \
    endpoint_pattern payload_must_contain identifier_paths expires_after_version";

pub(super) struct Lint<'a> {
    pub text: &'a str,
    /// Whether a name that is nearly a known one is a slip, rather than something newer than us.
    pub slips: bool,
}

fn require(holds: bool, line: usize, cause: impl FnOnce() -> String) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err((line, cause())) }
}

fn nearest<'k>(name: &str, mut known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let name = name.to_lowercase();
    let slack = if name.len() < 8 { 1 } else { 2 };
    known.find(|known| strsim::damerau_levenshtein(&name, known) <= slack)
}

impl Lint<'_> {
    pub fn file(&self, file: &File) -> Result<(), Mistake> {
        self.keys(&file.other, FILE_KEYS, 1)?;
        self.invariants(file.invariants.as_ref())?;
        file.requires_capability
            .iter()
            .chain(&file.requires_all_capabilities)
            .try_for_each(predicate)?;
        let (mut phases, mut steps) = (HashSet::new(), HashSet::new());
        for phase in &file.phases {
            self.phase(phase, &phases)?;
            phases.insert(phase.id.value.as_str());
            for step in &phase.steps {
                self.step(step, phase, &steps)?;
                // A buyer's step may judge only what the buyer concludes.
                let has_task =
                    !step.value.task.is_empty() || file.fixtures.fixture_publisher.is_some();
                require(has_task, line_of(step), || {
                    format!("step `{}` has no `task`", step.value.id)
                })?;
                steps.insert(step.value.id.as_str());
            }
        }
        Ok(())
    }

    fn keys(&self, other: &Object, known: &str, from: usize) -> Result<(), Mistake> {
        for key in other.keys().filter(|_| self.slips) {
            if let Some(meant) = nearest(key, known.split_whitespace()) {
                let mut lines = self.text.lines().skip(from.saturating_sub(1));
                let ahead = lines.position(|line| line.contains(&format!("{key}:")));
                let cause = format!("unknown member `{key}`; did you mean `{meant}`?");
                return Err((from + ahead.unwrap_or(0), cause));
            }
        }
        Ok(())
    }

    fn invariants(&self, named: Option<&Spanned<Value>>) -> Result<(), Mistake> {
        let Some(named) = named.filter(|_| self.slips) else { return Ok(()) };
        let lists = ["[*]", "enable[*]", "disable[*]"].map(|path| Path(path).all(&named.value));
        lists.iter().flatten().try_for_each(|name| {
            let known = invariants::NAMES.iter().any(|known| *name == known);
            require(known, line_of(named), || {
                format!("unknown invariant {name}; there are {}", invariants::NAMES.join(", "))
            })
        })
    }

    fn phase(&self, phase: &Phase, earlier: &HashSet<&str>) -> Result<(), Mistake> {
        let (id, line) = (&phase.id.value, line_of(&phase.id));
        self.keys(&phase.other, PHASE_KEYS, line)?;
        require(!earlier.contains(id.as_str()), line, || {
            format!("a second phase is named `{id}`")
        })?;
        for needed in phase.depends_on.iter().flatten() {
            require(earlier.contains(needed.as_str()), line, || {
                format!("`depends_on` names `{needed}`, which is not an earlier phase")
            })?;
        }
        require(phase.branch_set.is_none() || phase.optional, line, || {
            "a phase in a `branch_set` must be `optional: true`".into()
        })?;
        phase.requires_capability.iter().try_for_each(predicate)?;
        self.condition(phase.skip_if.as_ref())
    }

    fn condition(&self, text: Option<&Spanned<String>>) -> Result<(), Mistake> {
        let Some(text) = text.filter(|_| self.slips) else { return Ok(()) };
        Condition::parse(&text.value).map(drop).map_err(|cause| (line_of(text), cause))
    }

    fn step(
        &self,
        step: &Spanned<StepSpec>,
        phase: &Phase,
        earlier: &HashSet<&str>,
    ) -> Result<(), Mistake> {
        let (line, step) = (line_of(step), &step.value);
        let id = step.id.as_str();
        self.keys(&step.other, STEP_KEYS, line)?;
        require(!id.is_empty(), line, || "this step has no `id`".into())?;
        let is_well_formed =
            step.expect_error && step.negative_path.as_deref() == Some("payload_well_formed");
        require(!step.enrich_request || is_well_formed, line, || {
            "`enrich_request` needs `expect_error: true` and `negative_path: payload_well_formed`"
                .into()
        })?;
        require(!earlier.contains(id), line, || format!("a second step is named `{id}`"))?;
        require(!step.contributes || phase.branch_set.is_some(), line, || {
            "`contributes: true` needs a phase with a `branch_set`".into()
        })?;
        let since = step.validations.iter().filter_map(|check| check.value.since.as_ref());
        for named in step.triggered_by.iter().chain(since) {
            require(earlier.contains(named.as_str()), line, || {
                format!("step `{id}` names `{named}`, which is not an earlier step")
            })?;
        }
        for peer in step.stands_in_for() {
            require(phase.steps.iter().any(|other| other.value.id == peer), line, || {
                format!("`provides_state_for` names `{peer}`, which is not in this phase")
            })?;
        }
        let count = step.parallel_dispatch.as_ref().map_or(2, |parallel| parallel.count);
        require((2..=10).contains(&count), line, || "`count` must be from 2 to 10".into())?;
        let RetryTrigger { count, http_status } = step.retry_trigger;
        let retried = matches!(http_status, None | Some(429 | 500 | 502..=504));
        require(retried && matches!(count, None | Some(1..=10)), line, || {
            "`retry_trigger` takes a `count` from 1 to 10 and an `http_status` of 429, 500, 502, 503 or 504".into()
        })?;
        let attempts = step.rate_limit_trip.as_ref().map_or(1, |trip| trip.max_attempts);
        require((1..=500).contains(&attempts), line, || {
            "`max_attempts` must be from 1 to 500".into()
        })?;
        require(
            step.auth.as_ref().is_none_or(|auth| auth == "none" || auth.is_object()),
            line,
            || "`auth` must be `none` or a mapping with a `type`".into(),
        )?;
        for output in &step.context_outputs {
            let one = output.value.path.is_some() != output.value.generate.is_some();
            require(one, line_of(output), || "give exactly one of `path` and `generate`".into())?;
        }
        self.invariants(step.invariants.as_ref())?;
        self.condition(step.contributes_if.as_ref())?;
        step.validations.iter().try_for_each(|check| self.check(check))
    }

    fn check(&self, check: &Spanned<Check>) -> Result<(), Mistake> {
        let (line, check) = (line_of(check), &check.value);
        let name = &check.check;
        self.keys(&check.other, CHECK_KEYS, line)?;
        require(!name.is_empty(), line, || "this validation has no `check`".into())?;
        let expiry = check.expires_after_version.as_deref();
        require(expiry.is_none_or(|version| version_numbers(version).is_some()), line, || {
            "`expires_after_version` must be a version such as 1.2.0".into()
        })?;
        match (Kind::named(name), nearest(name, Kind::names())) {
            (Some(kind), _) => match kind.lacks(check) {
                Some(lack) => Err((line, format!("`{name}` needs {lack}"))),
                None => Ok(()),
            },
            (None, Some(meant)) if self.slips => {
                Err((line, format!("unknown check `{name}`; did you mean `{meant}`?")))
            }
            (None, _) => Ok(()),
        }
    }
}

fn predicate(gate: &Spanned<Predicate>) -> Result<(), Mistake> {
    let Predicate { equals, present, contains, not_contains, .. } = &gate.value;
    let tests = [equals.is_some(), present.is_some(), contains.is_some(), not_contains.is_some()];
    require(tests.iter().filter(|given| **given).count() == 1, line_of(gate), || {
        "give exactly one of `equals`, `present`, `contains` and `not_contains`".into()
    })
}
