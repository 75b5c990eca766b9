//! `adcp storyboard step`.

use std::io::Write;
use std::process::ExitCode;

use adcp::storyboard::{Context, SkipReason, Verdict};
use serde_json::json;

use super::options::{self, Source, Target};
use crate::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The agent's address
    url: String,
    /// The storyboard's id
    storyboard: String,
    /// The step's id
    step: String,
    /// The context that the step before printed, or values for `$context`: JSON, or @FILE
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// A request to send in place of the step's own: JSON, or @FILE
    #[arg(long, value_name = "JSON")]
    request: Option<String>,
    /// Print the result, the next step and the context as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: &Args) -> Exit {
    let bundle = args.source.bundle(args.target.test_kit.as_deref()).await?;
    let story = args.source.story(&bundle)?.map_or_else(|| bundle.get(&args.storyboard), Ok)?;
    let step = story.step(&args.step)?;
    let context: Option<Context> =
        args.context.as_ref().map(|given| options::json("--context", given)).transpose()?;
    let request =
        args.request.as_ref().map(|given| options::json("--request", given)).transpose()?;
    let runner = args.target.runner(&args.target.connection.client(&args.url)?).await?;
    let (result, context) =
        runner.run_step_with(step, request, context.unwrap_or_default()).await?;
    let mut out = std::io::stdout();
    if args.json {
        let mut printed = result.to_json();
        printed["storyboard_id"] = story.id().into();
        printed["context"] = json!(context);
        printed["next"] = json!(step.next().map(|next| {
            json!({ "step_id": next.id(), "phase_id": next.phase_id(), "title": next.title(), "task": next.task(), "sample_request": next.request() })
        }));
        writeln!(out, "{printed:#}")?;
    } else {
        for (name, value) in [("request", &result.request), ("answer", &result.response)] {
            value.iter().try_for_each(|value| writeln!(out, "{name}: {value:#}"))?;
        }
        writeln!(out, "{result}")?;
        step.next().iter().try_for_each(|next| {
            writeln!(out, "next: {} (--json prints its context)", next.id())
        })?;
    }
    match result.verdict {
        Verdict::Passed | Verdict::Seeded => Ok(ExitCode::SUCCESS),
        Verdict::Skipped(skip) if skip.reason == SkipReason::LiveGuard => Err(skip.detail.into()),
        Verdict::Failed | Verdict::Skipped(_) => Ok(ExitCode::FAILURE),
    }
}
