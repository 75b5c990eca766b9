//! `adcp claims`: the requests that an agent has neither finished nor undone.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use adcp::server::{Held, Verdict};
use adcp::types::json::Doc;

use crate::{Exit, files};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    staff: crate::staff::Staff,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the held claims, oldest first
    List {
        /// Print them as a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Say what became of one, having looked at the upstream
    Settle {
        /// The claim's id, which is the key that the upstream was offered
        id: String,
        #[command(flatten)]
        finding: Finding,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Finding {
    /// Nothing took effect, or you have removed what did: the buyer's next retry runs the request
    #[arg(long)]
    not_done: bool,
    /// It took effect, and this JSON file holds the answer to give
    #[arg(long, value_name = "FILE")]
    done: Option<PathBuf>,
    /// It took effect, but what it made has since been deleted
    #[arg(long)]
    purged: bool,
}

pub async fn run(args: Args) -> Exit {
    let (operator, mut out) = (args.staff.open().await?, std::io::stdout());
    let claims = operator.claims();
    match args.action {
        Action::List { json: true } => {
            writeln!(out, "{:#}", serde_json::json!(claims.list().await?))?
        }
        Action::List { json: false } => {
            let held = claims.list().await?;
            for claim in &held {
                let (id, began, mode, tool) = (&claim.id, claim.began, claim.mode, &claim.tool);
                writeln!(
                    out,
                    "{id}  {began:.0}  {mode}  {tool}  caller {:?}  account {:?}",
                    claim.caller, claim.account
                )?;
                describe(claim, &mut out)?;
            }
            writeln!(out, "{} held", held.len())?;
        }
        Action::Settle { id, finding } => {
            let verdict = match finding.done {
                Some(file) => {
                    let bytes = std::fs::read(&file).map_err(|why| files::fault(&file, why))?;
                    let doc = Doc::parse(&bytes).map_err(|why| files::fault(&file, why))?;
                    Verdict::Done(doc.root().to_value())
                }
                None if finding.not_done => Verdict::NotDone,
                None => Verdict::Purged,
            };
            match operator.settle(&id, verdict).await {
                Ok(()) => writeln!(out, "{id} is settled")?,
                Err(error) if error.is_transient() && error.cause_text().is_some() => {
                    return Err(error.into());
                }
                Err(error) => {
                    eprintln!("{id} is not settled: {}", error.message());
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints what a held request is about and how far it got. The buyer's and the upstream's text is quoted.
fn describe(claim: &Held, out: &mut impl Write) -> std::io::Result<()> {
    let texts =
        [("task", &claim.task_id), ("media buy", &claim.media_buy_id), ("brand", &claim.brand)];
    for (label, text) in texts {
        text.iter().try_for_each(|text| writeln!(out, "    {label:<10} {text:?}"))?;
    }
    claim.budget.iter().try_for_each(|budget| writeln!(out, "    budget     {budget}"))?;
    for step in &claim.steps {
        let result = step.result.as_ref().map(|result| format!(": {:.200}", result.to_string()));
        writeln!(
            out,
            "    step       {:?} {}{}",
            step.name,
            step.state,
            result.unwrap_or_default()
        )?;
    }
    claim.reason.iter().try_for_each(|reason| writeln!(out, "    reason     {reason:?}"))?;
    let next = if claim.needs_operator { "needs an operator" } else { "the agent is settling it" };
    writeln!(out, "    next       {next}")
}
