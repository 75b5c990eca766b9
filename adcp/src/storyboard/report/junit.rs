//! The JUnit view, for CI systems.

use std::fmt::{self, Display, Formatter};

use super::html::Escaped;
use super::{Counts, Report, Verdict};

impl Report {
    /// JUnit XML: a suite for each storyboard and a case for each step. Seeding is left out unless it failed.
    pub fn to_junit(&self) -> String {
        fmt::from_fn(|f| self.junit(f)).to_string()
    }

    fn junit(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let errors = usize::from(self.stopped.is_some());
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            f,
            r#"<testsuites name="adcp-storyboards" {}>"#,
            totals(self.counts(), errors, self.duration_ms)
        )?;
        for story in &self.storyboards {
            let id = Escaped(&story.id);
            writeln!(
                f,
                r#"  <testsuite name="{id}" {}>"#,
                totals(story.counts(), 0, story.duration_ms)
            )?;
            writeln!(f, "    {}", overlay_count(story.counts().passed_with_overlay))?;
            for step in story.steps.iter().filter(|step| step.verdict != Verdict::Seeded) {
                let (name, time) = (Escaped(&step.id), seconds(step.duration_ms));
                write!(f, r#"    <testcase classname="{id}" name="{name}" time="{time}">"#)?;
                if let Some(skip) = step.skip() {
                    write!(
                        f,
                        r#"<skipped message="{}: {}"/>"#,
                        skip.reason,
                        Escaped(&skip.detail)
                    )?;
                } else if step.passed_with_overlay() {
                    write!(
                        f,
                        r#"<properties><property name="overlay" value="true"/></properties>"#
                    )?;
                } else if step.verdict == Verdict::Failed {
                    let account = format!("{step}\n{}", self.rerun_command(story, step));
                    write!(
                        f,
                        r#"<failure message="{}">{}</failure>"#,
                        Escaped(&step.reason()),
                        Escaped(&account)
                    )?;
                }
                writeln!(f, "</testcase>")?;
            }
            writeln!(f, "  </testsuite>")?;
        }
        if let Some(why) = &self.stopped {
            writeln!(f, r#"  <testsuite name="run" {}>"#, totals(Counts::default(), 1, 0))?;
            writeln!(
                f,
                r#"    <testcase classname="run" name="finished"><error message="{}"/></testcase>"#,
                Escaped(why)
            )?;
            writeln!(f, "  </testsuite>")?;
        }
        writeln!(f, "</testsuites>")
    }
}

fn overlay_count(count: usize) -> String {
    format!(r#"<properties><property name="passed_with_overlay" value="{count}"/></properties>"#)
}

fn seconds(milliseconds: u64) -> impl Display {
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}

fn totals(
    Counts { passed, failed, skipped, .. }: Counts,
    errors: usize,
    milliseconds: u64,
) -> String {
    let (tests, time) = (passed + failed + skipped + errors, seconds(milliseconds));
    format!(
        r#"tests="{tests}" failures="{failed}" errors="{errors}" skipped="{skipped}" time="{time}""#
    )
}
