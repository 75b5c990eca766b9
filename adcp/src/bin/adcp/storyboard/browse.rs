//! `adcp storyboard list` and `show`.

use std::io::Write;
use std::process::ExitCode;

use adcp::storyboard::{PLATFORM_TYPES, Selection, Step, Storyboard};
use serde_json::{Value, json};

use super::options::Source;
use crate::Exit;

#[derive(clap::Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Show {
    /// The storyboard's id
    #[arg(required_unless_present_any = ["file", "specialism"])]
    id: Option<String>,
    /// List what an agent with this specialism is assessed on
    #[arg(long, value_name = "NAME", conflicts_with = "id")]
    specialism: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

fn heading(story: &Storyboard) -> Value {
    let unsupported =
        story.unsupported().into_iter().map(|(line, name)| json!({ "line": line, "name": name }));
    json!({
        "id": story.id(), "title": story.title(), "summary": story.summary(), "track": story.track(),
        "step_count": story.steps().count(), "unsupported": unsupported.collect::<Value>(),
    })
}

fn table(stories: &[Storyboard]) -> std::io::Result<()> {
    let width = stories.iter().map(|story| story.id().len()).max().unwrap_or(0).min(80);
    stories.iter().try_for_each(|story| {
        let (id, track, steps) = (story.id(), story.track().unwrap_or("-"), story.steps().count());
        writeln!(std::io::stdout(), "{id:width$}  {track:19} {steps:3} steps  {}", story.title())
    })
}

pub async fn list(args: &List) -> Exit {
    let bundle = args.source.bundle(None).await?;
    let stories =
        args.source.story(&bundle)?.map_or_else(|| bundle.all(), |story| Ok(vec![story]))?;
    let mut out = std::io::stdout();
    if args.json {
        let stories: Value = stories.iter().map(heading).collect();
        writeln!(
            out,
            "{:#}",
            json!({ "adcp_version": bundle.version(), "storyboards": stories, "platform_types": PLATFORM_TYPES })
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(out, "{} storyboards of AdCP {}", stories.len(), bundle.version())?;
    table(&stories)?;
    writeln!(out, "\nPlatform types, for `run --platform-type`")?;
    PLATFORM_TYPES
        .iter()
        .try_for_each(|kind| writeln!(out, "{:22}{}", kind.name, kind.specialisms.join(", ")))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn show(args: &Show) -> Exit {
    let bundle = args.source.bundle(None).await?;
    let mut out = std::io::stdout();
    if let Some(name) = &args.specialism {
        let stories = bundle.select(&Selection::Specialisms(vec![name.clone()]), &Value::Null)?;
        if args.json {
            writeln!(
                out,
                "{:#}",
                json!({ "specialism": name, "storyboards": stories.iter().map(heading).collect::<Value>() })
            )?;
        } else {
            table(&stories)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let story = args
        .source
        .story(&bundle)?
        .map_or_else(|| bundle.get(args.id.as_deref().unwrap_or_default()), Ok)?;
    let steps: Vec<_> = story.steps().collect();
    let phases = steps.chunk_by(|a, b| a.phase_id() == b.phase_id());
    if args.json {
        let phase = |steps: &[Step<'_>]| json!({ "id": steps[0].phase_id(), "title": steps[0].phase_title(), "steps": steps.iter().map(step).collect::<Value>() });
        let mut printed = heading(&story);
        printed["phases"] = phases.map(phase).collect();
        writeln!(out, "{printed:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(out, "{}: {}\n{}", story.id(), story.title(), story.summary())?;
    for steps in phases {
        writeln!(out, "\n{}", steps[0].phase_title())?;
        for step in steps {
            writeln!(out, "  {} ({}): {}", step.id(), step.task(), step.title())?;
            step.checks().try_for_each(|(kind, description)| {
                writeln!(out, "      {kind}: {}", description.lines().next().unwrap_or_default())
            })?;
        }
    }
    story.unsupported().iter().try_for_each(|(line, name)| {
        writeln!(out, "line {line}: this runner does not know `{name}`")
    })?;
    Ok(ExitCode::SUCCESS)
}

fn step(step: &Step<'_>) -> Value {
    let checks = step
        .checks()
        .map(|(check, description)| json!({ "check": check, "description": description }));
    json!({ "id": step.id(), "title": step.title(), "task": step.task(), "sample_request": step.request(), "validations": checks.collect::<Value>() })
}
