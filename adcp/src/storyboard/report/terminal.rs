//! The view for a terminal or a test's log.

use std::fmt::{self, Display, Formatter};

use serde_json::Value;

use super::{Cause, CheckResult, Counts, Outcome, Place, Report, StepResult, StoryboardResult};

/// Someone else's text on one line of bounded length, with nothing in it that a terminal obeys.
pub(crate) struct Plain<'a>(pub &'a str);

pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.trim().chars();
        for c in chars.by_ref().take(600) {
            match c {
                '\n' => f.write_str(" ")?,
                c if is_unprintable(c) => write!(f, "{}", c.escape_default())?,
                c => write!(f, "{c}")?,
            }
        }
        chars.next().map_or(Ok(()), |_| f.write_str("…"))
    }
}

fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_./:@%+=,-".contains(c))
    {
        return word.to_owned();
    }
    // The only unprintable characters that JSON leaves bare are in its strings, where an escape is equal.
    let escape = |c: char| {
        if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }
    };
    format!("'{}'", word.chars().map(escape).collect::<String>().replace('\'', r"'\''"))
}

impl Report {
    /// The shell command that runs one step again. It takes its token from `ADCP_AUTH_TOKEN`.
    pub fn rerun_command(&self, story: &StoryboardResult, step: &StepResult) -> String {
        // A certification's steps have no file to be run from.
        if story.track.as_deref() == Some("certification") {
            return format!("adcp certify {}", shell_word(&self.agent_url));
        }
        let context = Value::Object(step.needs.clone()).to_string();
        let mut words = vec!["adcp", "storyboard", "step", &self.agent_url, &story.id, &step.id];
        if !step.needs.is_empty() {
            words.extend(["--context", &context]);
        }
        words.extend(self.rerun_flags.iter().map(String::as_str));
        words.into_iter().map(shell_word).collect::<Vec<_>>().join(" ")
    }

    /// The lines under the list of storyboards: the totals, and what they leave out.
    pub(super) fn notes(&self) -> Vec<String> {
        let reasons = self.skips_by(|reason| reason);
        let reasons: Vec<_> =
            reasons.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        let (advisory, moot) = self.unjudged_checks();
        let Counts { passed, passed_with_overlay: helped, .. } = self.counts();
        [
            (!reasons.is_empty()).then(|| format!("Skipped: {}", reasons.join(", "))),
            (advisory + moot > 0)
                .then(|| format!("Checks: {advisory} advisory failed, {moot} not applicable")),
            (passed > 0).then(|| {
                format!("Overlay: {helped} passed with its help, {} without", passed - helped)
            }),
            self.stopped.as_ref().map(|why| format!("Stopped: {}", Plain(why))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub(super) fn over(&self) -> String {
        let name = Plain(&self.transport).to_string().to_uppercase();
        if name.is_empty() { name } else { format!(", over {name}") }
    }

    /// How many advisory checks failed, and how many checks did not apply.
    pub(super) fn unjudged_checks(&self) -> (usize, usize) {
        let checks = || self.steps().flat_map(|(_, step)| &step.checks);
        let advisory = checks()
            .filter(|check| check.advisory && matches!(check.outcome, Outcome::Failed { .. }));
        let moot = checks().filter(|check| matches!(check.outcome, Outcome::NotApplicable(_)));
        (advisory.count(), moot.count())
    }
}

/// `{}` shows each cause of failure with its first step, and the totals. `{:#}` then shows every step.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for cause in self.causes() {
            let besides = cause.besides();
            let Cause { summary, pointer, steps } = cause;
            let [(story, step), others @ ..] = &steps[..] else { continue };
            let place = pointer.map(|own| format!(", at {}", Plain(&own))).unwrap_or_default();
            writeln!(f, "{} failed: {}{place}", steps.len(), Plain(&summary))?;
            writeln!(f, "{} / {step}", Plain(&story.id))?;
            writeln!(f, "    rerun     {}", self.rerun_command(story, step))?;
            besides.iter().try_for_each(|fault| writeln!(f, "    besides   {}", Plain(fault)))?;
            let names = others.iter().map(|(story, step)| format!("{} / {}", story.id, step.id));
            match others {
                [] => writeln!(f)?,
                _ => writeln!(f, "    also      {}\n", Plain(&Vec::from_iter(names).join(", ")))?,
            }
        }
        for (story, step) in self.steps().filter(|_| f.alternate()).collect::<Vec<_>>() {
            writeln!(f, "{} / {step}", Plain(&story.id))?;
        }
        for (track, stories) in self.tracks() {
            let counts = Counts::of(stories.iter().flat_map(|story| &story.steps));
            writeln!(f, "{:<10} {:<20} {counts}", counts.status(), Plain(track).to_string())?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(f, "{} in {:.1} s{}", self.counts(), self.duration_ms as f64 / 1000.0, self.over())
    }
}

/// One line: its status, id and counts.
impl Display for StoryboardResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = self.counts();
        write!(f, "{:<10} {}: ", counts.status(), Plain(&self.id))?;
        match self.steps.first().and_then(StepResult::skip) {
            Some(skip) if counts.passed + counts.failed == 0 => {
                write!(f, "{}", Plain(&skip.detail))
            }
            _ => write!(f, "{counts}"),
        }
    }
}

impl CheckResult {
    pub(super) fn shown(&self, actual: &Value) -> String {
        if self.is_absent { "no such member".to_owned() } else { actual.to_string() }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", Plain(&self.file), self.line, Plain(&self.text))
    }
}

/// Its verdict, and under that whatever did not hold.
impl Display for StepResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Plain(&self.id), self.verdict.name().to_uppercase())?;
        if let Some(skip) = self.skip() {
            return write!(f, " ({}) {}", skip.reason, Plain(&skip.detail));
        }
        write!(
            f,
            " ({}, {} ms{})",
            Plain(&self.task),
            self.duration_ms,
            if self.overlay { ", overlay" } else { "" }
        )?;
        if let Some(error) = &self.error {
            write!(f, "\n  {}\n    at        {}", Plain(error), self.place)?;
        }
        for check in &self.checks {
            match &check.outcome {
                Outcome::Passed => {}
                Outcome::NotApplicable(why) => {
                    write!(f, "\n  [NOT APPLICABLE] {}: {}", Plain(check.label()), Plain(why))?
                }
                Outcome::Failed { expected, actual } => {
                    write!(
                        f,
                        "\n  {}{}",
                        if check.advisory { "[ADVISORY] " } else { "" },
                        Plain(check.label())
                    )?;
                    write!(f, "\n    at        {}", check.place.as_ref().unwrap_or(&self.place))?;
                    check
                        .pointer
                        .iter()
                        .try_for_each(|pointer| write!(f, "\n    member    {}", Plain(pointer)))?;
                    write!(f, "\n    expected  {}", Plain(&expected.to_string()))?;
                    write!(f, "\n    actual    {}", Plain(&check.shown(actual)))?;
                }
            }
        }
        Ok(())
    }
}
