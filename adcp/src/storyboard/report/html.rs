//! The view for a browser: one page, with no script and nothing to fetch.

use std::fmt::{self, Display, Formatter, Write};

use super::terminal::is_unprintable;
use super::{CheckResult, Counts, Outcome, Report, Status, StepResult, StoryboardResult, Verdict};

/// Text that stays text in HTML and XML, in an element or a quoted attribute.
pub(super) struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            c if c != '\n' && is_unprintable(c) => write!(f, "{}", c.escape_default()),
            c => f.write_char(c),
        })
    }
}

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#;

impl Report {
    /// One self-contained page, on which each step opens to show its request, answer and checks.
    pub fn to_html(&self) -> String {
        fmt::from_fn(|f| self.page(f)).to_string()
    }

    fn page(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = self.counts();
        writeln!(
            f,
            "{HEAD}\n<title>Storyboards: {counts}</title>\n<style>{}</style>",
            include_str!("page.css")
        )?;
        writeln!(f, "<header><h1>Storyboard report</h1>")?;
        let (agent, version, time) =
            (Escaped(&self.agent_url), Escaped(&self.adcp_version), Escaped(&self.tested_at));
        writeln!(
            f,
            "<p><code>{agent}</code> · AdCP {version} · {time} · {:.1} s{}</p>",
            self.duration_ms as f64 / 1000.0,
            Escaped(&self.over())
        )?;
        writeln!(f, "<fieldset><legend>Show steps that</legend>")?;
        let Counts { passed, failed, skipped, seeded, .. } = counts;
        for (name, count) in
            [("passed", passed), ("failed", failed), ("skipped", skipped), ("seeded", seeded)]
        {
            writeln!(
                f,
                r#"<label class="{name}"><input type="checkbox" id="{name}" checked> <b>{count}</b> {name}</label>"#
            )?;
        }
        writeln!(f, "</fieldset>")?;
        self.notes().iter().try_for_each(|note| writeln!(f, "<p>{}</p>", Escaped(note)))?;
        writeln!(f, "</header><main>")?;
        self.cause_list(f)?;
        for (track, mut stories) in self.tracks() {
            let counts = Counts::of(stories.iter().flat_map(|story| &story.steps));
            writeln!(f, "<section><h2>{} <small>{counts}</small></h2>", Escaped(track))?;
            stories.sort_by_cached_key(|story| story.counts().status() != Status::Failed);
            stories.into_iter().try_for_each(|story| self.story(f, story))?;
            writeln!(f, "</section>")?;
        }
        writeln!(f, "</main></html>")
    }

    fn cause_list(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let causes = self.causes();
        if causes.is_empty() {
            return Ok(());
        }
        writeln!(f, "<section><h2>Failures by cause</h2>")?;
        for cause in causes {
            let (count, place) = (cause.steps.len(), cause.pointer.unwrap_or_default());
            write!(f, r#"<details class="story"><summary><b class="badge failed">{count}</b>"#)?;
            let (summary, place) = (Escaped(&cause.summary), Escaped(&place));
            writeln!(f, "<span>{summary} <code>{place}</code></span></summary><div>")?;
            for (story, step) in cause.steps {
                let (name, rerun) =
                    (format!("{} / {}", story.id, step.id), self.rerun_command(story, step));
                writeln!(f, "<h3>{}</h3><pre>{}</pre>", Escaped(&name), Escaped(&rerun))?;
            }
            writeln!(f, "</div></details>")?;
        }
        writeln!(f, "</section>")
    }

    fn story(&self, f: &mut Formatter<'_>, story: &StoryboardResult) -> fmt::Result {
        let counts = story.counts();
        let open = if counts.failed > 0 { " open" } else { "" };
        write!(f, r#"<details class="story"{open}><summary>{}"#, badge(counts.status()))?;
        writeln!(
            f,
            "<span>{} <code>{}</code></span><small>{counts}</small></summary>",
            Escaped(&story.title),
            Escaped(&story.id)
        )?;
        story.steps.iter().try_for_each(|step| self.step_row(f, story, step))?;
        writeln!(f, "</details>")
    }

    fn step_row(
        &self,
        f: &mut Formatter<'_>,
        story: &StoryboardResult,
        step: &StepResult,
    ) -> fmt::Result {
        let verdict = step.verdict.name();
        write!(f, r#"<details class="step" data-verdict="{verdict}"><summary>{}"#, badge(verdict))?;
        write!(
            f,
            "<span>{} <code>{}</code></span><small>",
            Escaped(&step.title),
            Escaped(&step.task)
        )?;
        match step.skip() {
            Some(skip) => {
                write!(f, "{}</small></summary><div><p>{}</p>", skip.reason, Escaped(&skip.detail))?
            }
            None => write!(
                f,
                "{}{} ms</small></summary><div>",
                if step.overlay { "overlay · " } else { "" },
                step.duration_ms
            )?,
        }
        if let Some(error) = &step.error {
            write!(
                f,
                r#"<p class="failed">{}</p><p><code>{}</code></p>"#,
                Escaped(error),
                Escaped(&step.place.to_string())
            )?;
        }
        write!(f, "<ul>")?;
        step.checks.iter().try_for_each(|result| check(f, result))?;
        write!(f, r#"</ul><div class="wire">"#)?;
        for (name, value) in [("Request", &step.request), ("Answer", &step.response)] {
            if let Some(value) = value {
                write!(
                    f,
                    r#"<div><h3>{name}</h3><pre tabindex="0">{}</pre></div>"#,
                    Escaped(&format!("{value:#}"))
                )?;
            }
        }
        write!(f, "</div>")?;
        if step.verdict == Verdict::Failed {
            write!(
                f,
                "<h3>Run this step again</h3><pre>{}</pre>",
                Escaped(&self.rerun_command(story, step))
            )?;
        }
        writeln!(f, "</div></details>")
    }
}

fn badge(name: impl Display) -> String {
    format!(r#"<b class="badge {name}">{name}</b>"#)
}

fn check(f: &mut Formatter<'_>, check: &CheckResult) -> fmt::Result {
    let label = Escaped(check.label());
    match &check.outcome {
        Outcome::Passed => write!(f, r#"<li><b class="passed">✓</b> {label}"#),
        Outcome::NotApplicable(why) => {
            write!(f, r#"<li><b class="skipped">not applicable</b> {label}: {}"#, Escaped(why))
        }
        Outcome::Failed { expected, actual } => {
            let (class, mark) =
                if check.advisory { ("incomplete", "[ADVISORY]") } else { ("failed", "✗") };
            write!(f, r#"<li><b class="{class}">{mark}</b> {label}<dl>"#)?;
            let rows = [
                ("at", check.place.as_ref().map(ToString::to_string)),
                ("member", check.pointer.clone()),
                ("expected", Some(expected.to_string())),
                ("actual", Some(check.shown(actual))),
            ];
            for (name, text) in rows {
                text.iter().try_for_each(|text| {
                    write!(f, "<dt>{name}<dd><code>{}</code>", Escaped(text))
                })?;
            }
            write!(f, "</dl>")
        }
    }
}
