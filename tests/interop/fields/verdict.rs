//! What became of one field, judged by the evidence.

use serde_json::Value;

use crate::evidence::{Observation, Refusal, Scalars, holds, path, scalars};
use crate::tables::{Subject, TABLES, glob};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// An error says that the field is not supported, and nothing was written upstream.
    Refused,
    /// The upstream was sent its value or its effect.
    Upstream,
    /// The buyer was told to wait, and the staff's ticket has its value.
    ByHand,
    CarriedOut,
    Recorded,
    Hint,
    /// The response says that it was not used.
    Warned,
    /// It has an address, which is refused since the sweep's is on loopback.
    Guarded,
    /// It was accepted, and `expected.yaml` says why this upstream has nothing for it to act on.
    Unproven,
    /// It was accepted, and nothing accounts for it.
    Silent(String),
    /// It was refused after a write.
    RefusedLate(String),
    /// The request was at fault, so it proves nothing.
    BadRequest(String),
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Refused => "refused",
            Verdict::Upstream => "upstream",
            Verdict::ByHand => "by hand",
            Verdict::CarriedOut => "carried out",
            Verdict::Recorded => "recorded",
            Verdict::Hint => "hint",
            Verdict::Warned => "warned",
            Verdict::Guarded => "guarded",
            Verdict::Unproven => "unproven",
            Verdict::Silent(_) => "ACCEPTED IN SILENCE",
            Verdict::RefusedLate(_) => "REFUSED AFTER A WRITE",
            Verdict::BadRequest(_) => "NEEDS A BETTER REQUEST",
        }
    }

    pub fn fault(&self) -> Option<&str> {
        match self {
            Verdict::Silent(why) | Verdict::RefusedLate(why) | Verdict::BadRequest(why) => {
                Some(why)
            }
            _ => None,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.fault().is_some()
    }
}

/// One request with the field, beside one without it.
pub struct Trial<'a> {
    pub subject: &'a Subject<'a>,
    pub value: &'a Value,
    /// The paths of the fields that it cannot be sent without, and of an object that has only it.
    pub companions: &'a [String],
    pub with: &'a Observation,
    pub without: &'a Observation,
    /// What came of the baseline, whose errors are not the field's.
    pub baseline: &'a Observation,
    /// Whether the request is invalid, or brings an error, without the field.
    pub is_needed: bool,
    /// What differs between the two, apart from what differs between any two.
    pub changes: Scalars,
    /// The new records of the kind that `expected.yaml` names for the field.
    pub stored: Value,
}

impl Trial<'_> {
    pub fn verdict(&self) -> Verdict {
        let expected = &TABLES.expected;
        let effects = self.subject.rows(&expected.carried_out);
        let saves_the_request =
            self.is_needed && !self.with.failed() && effects.contains(&"needed");
        if !saves_the_request && let Some(verdict) = self.refusal(&effects) {
            return verdict;
        }
        let upstream = self.subject.rows(&expected.upstream);
        if self.is_found("upstream") || upstream.iter().any(|place| self.shows(place)) {
            return Verdict::Upstream;
        }
        if effects.iter().any(|effect| self.has_effect(effect)) {
            return Verdict::CarriedOut;
        }
        if self.is_found("tickets") {
            return Verdict::ByHand;
        }
        for place in self.subject.rows(&expected.recorded) {
            let is_kept = match place.starts_with("store ") {
                true => self.is_in(&scalars(&self.stored)),
                false => self.is_found(place),
            };
            if is_kept {
                return Verdict::Recorded;
            }
        }
        if self.subject.rows(&expected.warned).iter().any(|place| self.shows(place)) {
            return Verdict::Warned;
        }
        if !self.subject.rows(&expected.hints).is_empty() {
            return Verdict::Hint;
        }
        if !self.subject.rows(&expected.unproven).is_empty() {
            return Verdict::Unproven;
        }
        let mut changed: Vec<_> = self.changes.keys().map(|pointer| path(pointer)).collect();
        changed.sort();
        changed.dedup();
        Verdict::Silent(format!("{} changed only {changed:?}", self.value))
    }

    /// The verdict, if the field brought an error.
    fn refusal(&self, effects: &[&str]) -> Option<Verdict> {
        let usual = self.baseline.refusals();
        let mut errors = self.with.refusals();
        errors.retain(|error| usual.iter().all(|other| other.message != error.message));
        let first = errors.first()?;
        let said =
            format!("{}: {} at {:?}: {}", self.value, first.code, first.paths, first.message);
        let is_check = |error: &Refusal| {
            let is_around = |named: &String| self.subject.path.starts_with(&format!("{named}."));
            effects.iter().any(|effect| effect.strip_prefix("rejects ") == Some(&error.code))
                && (self.is_named(error) || error.paths.iter().all(is_around))
        };
        let guards = self.subject.rows(&TABLES.expected.guarded);
        let is_guard = |error: &Refusal| guards.iter().any(|text| error.message.contains(text));
        let is_unsupported = |error: &Refusal| {
            glob("*UNSUPPORTED*", &error.code) || glob("*NOT_SUPPORTED", &error.code)
        };
        let verdict = if errors.iter().any(|error| is_unsupported(error) && self.is_named(error)) {
            Verdict::Refused
        } else if errors.iter().any(is_check) {
            Verdict::CarriedOut
        } else if errors.iter().any(|error| is_guard(error) && self.is_named(error)) {
            Verdict::Guarded
        } else {
            return Some(Verdict::BadRequest(said));
        };
        Some(if self.with.wrote() { Verdict::RefusedLate(said) } else { verdict })
    }

    fn is_named(&self, error: &Refusal) -> bool {
        let inside = format!("{}.", self.subject.path);
        error.paths.iter().any(|named| {
            named == self.subject.path
                || named.starts_with(&inside)
                || self.companions.contains(named)
        })
    }

    fn name(&self) -> &str {
        self.subject.path.rsplit('.').next().unwrap_or_default()
    }

    /// Whether all of the value is at a place, and some of it is there only with the field.
    fn is_found(&self, place: &str) -> bool {
        let pointer = &format!("/{}", place.replace('.', "/"));
        let is_ours =
            |change| scalars(self.value).values().any(|sent| holds(change, sent, self.name()));
        self.changes.iter().filter(|change| change.0.starts_with(pointer)).any(is_ours)
            && self.with.0.pointer(pointer).is_some_and(|part| self.is_in(&scalars(part)))
    }

    fn is_in(&self, found: &Scalars) -> bool {
        let sent = scalars(self.value);
        let is_there = |(pointer, sent): (&String, &Value)| {
            let name =
                pointer.rsplit('/').next().filter(|own| !own.is_empty()).unwrap_or(self.name());
            found.iter().any(|own| holds(own, sent, name))
        };
        !sent.is_empty() && sent.iter().all(is_there)
    }

    /// Whether something at or below a path changed. A field of the same name in a response is only an echo.
    fn shows(&self, place: &str) -> bool {
        self.changes.keys().map(|pointer| path(pointer)).any(|changed| {
            let is_echo = !changed.starts_with("upstream.")
                && changed.split('.').skip(1).any(|step| step == self.name());
            !is_echo && (glob(place, &changed) || glob(&format!("{place}.*"), &changed))
        })
    }

    /// Whether the field did what a row of `carried_out` says. `expected.yaml` lists the forms.
    fn has_effect(&self, effect: &str) -> bool {
        match effect.split_once(' ').unwrap_or((effect, "")) {
            ("shows", place) => self.shows(place),
            ("narrows", list) => self.with.count(list) < self.without.count(list),
            ("returns", place) => self.is_found(place),
            ("withholds", "writes") => self.without.wrote() && !self.with.wrote(),
            ("needed", "") => self.is_needed,
            ("rejects", _) => false,
            _ => panic!("expected.yaml has the unknown effect `{effect}`"),
        }
    }
}
