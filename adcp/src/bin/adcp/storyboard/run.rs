//! `adcp storyboard run`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use adcp::storyboard::{Bundle, Report, Runner, Selection, Storyboard};

use super::options::{Source, Target};
use crate::{Exit, files};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 if a step failed, none passed, or a step of a storyboard that you named was skipped. \
                        Exits 2 if the run could not begin or finish."
)]
pub struct Args {
    /// The agent's address
    url: String,
    /// A storyboard's id, or the name of a folder of them
    #[arg(conflicts_with_all = ["file", "specialism", "platform_type"])]
    id: Option<String>,
    /// Several such names
    #[arg(long, value_name = "IDS", value_delimiter = ',', conflicts_with_all = ["file", "specialism", "platform_type"])]
    storyboards: Vec<String>,
    /// Assess these specialisms, whatever the agent declares
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["file", "platform_type"])]
    specialism: Vec<String>,
    /// Assess the specialisms of a platform type, as `storyboard list` prints them
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    platform_type: Option<String>,
    /// Start no storyboard after this many seconds
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Exit 0 even if steps of a named storyboard were skipped
    #[arg(long)]
    allow_skips: bool,
    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
    /// List every step, not only those that failed
    #[arg(long, short)]
    verbose: bool,
    /// Also write the counts and failures, as JSON
    #[arg(long, value_name = "FILE")]
    summary_output: Option<PathBuf>,
    /// Also write the HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Junit,
    Html,
}

pub async fn run(args: &Args) -> Exit {
    let bundle = args.source.bundle(args.target.test_kit.as_deref()).await?;
    let file = args.source.story(&bundle)?;
    let mut names: Vec<_> = args.id.iter().chain(&args.storyboards).cloned().collect();
    names.iter().try_for_each(|name| bundle.named(name).map(drop))?;
    let selection = match &args.platform_type {
        Some(name) => Selection::platform_type(name)?,
        None if !args.specialism.is_empty() => Selection::Specialisms(args.specialism.clone()),
        None if !names.is_empty() => Selection::Named(names.clone()),
        None => Selection::Capabilities,
    };
    let client = args.target.connection.client(&args.url)?;
    let mut runner = args
        .target
        .runner(&client)
        .await?
        .on_storyboard(|story| drop(writeln!(std::io::stderr(), "{story}")));
    if let Some(seconds) = args.timeout {
        runner = runner.timeout(Duration::from_secs(seconds));
    }
    let ran = assess(&runner, &bundle, file.as_ref(), &selection).await;
    let mut report = ran.unwrap_or_else(|error| Report::not_run(&client, &error));
    report.rerun_flags = args.target.rerun_flags(&args.source);
    print(args, &report)?;
    if let Some(why) = report.stopped {
        return Err(why.replace(char::is_control, " ").into());
    }
    names.extend(file.map(|story| story.id().to_owned()));
    let mut named = report.storyboards.iter().filter(|story| {
        names.iter().any(|name| name.replace('-', "_") == story.id || *name == story.id)
    });
    let unproven = named.find(|story| !args.allow_skips && story.counts().unproven > 0);
    if let Some(story) = unproven {
        eprintln!(
            "steps of `{}` were skipped, which is not a pass; --verbose lists them, and --allow-skips accepts them",
            story.id
        );
    }
    let counts = report.counts();
    Ok(if counts.failed > 0 || counts.passed == 0 || unproven.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

async fn assess(
    runner: &Runner,
    bundle: &Bundle,
    file: Option<&Storyboard>,
    selection: &Selection,
) -> adcp::Result<Report> {
    match file {
        Some(story) => runner.run(std::slice::from_ref(story)).await,
        None => runner.comply(bundle, selection).await,
    }
}

fn print(args: &Args, report: &Report) -> Result<(), Box<dyn std::error::Error>> {
    let format = if args.json { Format::Json } else { args.format };
    let text = match format {
        Format::Text if args.verbose => format!("{report:#}"),
        Format::Text => report.to_string(),
        Format::Json if args.source.file.is_some() => {
            serde_json::to_string_pretty(&report.to_file_json())?
        }
        Format::Json => serde_json::to_string_pretty(&report.to_json())?,
        Format::Junit => report.to_junit(),
        Format::Html => report.to_html(),
    };
    eprintln!();
    let printed = writeln!(std::io::stdout(), "{}", text.trim_end());
    if format != Format::Text {
        eprintln!("{}", report.counts());
    }
    args.summary_output
        .iter()
        .try_for_each(|path| files::write(path, format!("{:#}\n", report.to_summary())))?;
    args.html.iter().try_for_each(|path| files::write(path, report.to_html()))?;
    Ok(printed?)
}
