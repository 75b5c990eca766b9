//! What a certification found.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use serde_json::{Value, json};

use crate::storyboard::{Plain, Report};

/// The result of a certification. `Display` gives the terminal view.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Certificate {
    /// Each field that the agent says it applies, or accepts.
    pub fields: Vec<Finding>,
    /// The buys that the run could not cancel.
    pub left: Vec<Leftover>,
    /// Every call that was made, with its checks. It has the runner's views, such as JUnit and HTML.
    pub report: Report,
}

/// What is known of one field.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The tool, such as `update_media_buy`.
    pub tool: &'static str,
    /// The field, such as `packages.budget`.
    pub field: String,
    /// What the field was used for, where its name does not say so, such as `resume`.
    pub about: Option<String>,
    /// Whether it reaches the upstream.
    pub verdict: Verdict,
    /// Whether the seller's staff carry it out. It is then not provable, unless they do so during the run.
    pub waits_for_staff: bool,
    /// The evidence, or why there is none.
    pub detail: String,
}

/// Whether a field reaches the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The upstream reported it back, or the agent's writes differed with it and without it.
    Proved,
    /// The upstream has something else, or was sent nothing of it.
    Failed,
    /// There is no evidence either way. This is not a pass.
    NotProvable,
}

/// A buy of the run's that still stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Leftover {
    /// Its id, or that of the task that is still booking it.
    pub id: String,
    /// Whether the seller's staff have been asked to cancel it.
    pub waits_for_staff: bool,
}

impl Certificate {
    /// Whether the run finished, nothing failed, and each of its buys is canceled or waits for staff to cancel it.
    pub fn holds(&self) -> bool {
        self.report.stopped.is_none()
            && self.report.counts().failed == 0
            && self.count(Verdict::Failed) == 0
            && self.left.iter().all(|own| own.waits_for_staff)
    }

    /// Passes only if it [holds](Self::holds).
    ///
    /// # Panics
    /// Otherwise, with the terminal view.
    #[track_caller]
    pub fn assert_holds(&self) {
        assert!(self.holds(), "the agent is not certified\n{self}");
    }

    /// How many fields have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.fields.iter().filter(|own| own.verdict == verdict).count()
    }

    /// The runner's JSON report, with `certified`, `fields` and `left` added.
    pub fn to_json(&self) -> Value {
        let mut all =
            json!({ "certified": self.holds(), "fields": self.fields, "left": self.left });
        if let (Some(all), Value::Object(report)) = (all.as_object_mut(), self.report.to_json()) {
            all.extend(report);
        }
        all
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::Proved => "proved",
            Verdict::Failed => "FAILED",
            Verdict::NotProvable => "not provable",
        })
    }
}

impl Finding {
    fn label(&self) -> String {
        let about = self.about.as_ref().map(|about| format!(" ({about})")).unwrap_or_default();
        format!("{} {}{about}", self.tool, Plain(&self.field))
    }
}

impl Display for Certificate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (story, step) in self.report.failures() {
            writeln!(f, "{} / {step}\n", Plain(&story.id))?;
        }
        let width = self.fields.iter().map(|own| own.label().len()).max().unwrap_or_default();
        for own in &self.fields {
            writeln!(f, "{:<13} {:<width$}  {}", own.verdict, own.label(), Plain(&own.detail))?;
        }
        for (waits, heading) in
            [(true, "Staff are asked to cancel"), (false, "Still to cancel by hand")]
        {
            let left = self.left.iter().filter(|own| own.waits_for_staff == waits);
            let ids: Vec<String> = left.map(|own| Plain(&own.id).to_string()).collect();
            if !ids.is_empty() {
                writeln!(f, "{heading}: {}", ids.join(", "))?;
            }
        }
        self.report.stopped.iter().try_for_each(|why| writeln!(f, "Stopped: {}", Plain(why)))?;
        write!(
            f,
            "{}: {} proved, {} failed, {} not provable, of which {} wait for staff",
            if self.holds() { "Certified" } else { "Not certified" },
            self.count(Verdict::Proved),
            self.count(Verdict::Failed),
            self.count(Verdict::NotProvable),
            self.fields.iter().filter(|own| own.waits_for_staff).count(),
        )
    }
}
