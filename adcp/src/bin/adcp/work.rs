//! `adcp work`: the queue of changes that a seller's staff make by hand.

use std::io::Write;
use std::process::ExitCode;

use adcp::selling::Operator;
use adcp::store::Store;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The agent's store: sqlite:PATH or postgres://...
    #[arg(long, value_name = "URL", env = "ADCP_STORE", hide_env_values = true)]
    store: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each waiting ticket as a line of JSON, oldest first
    List,
    /// Say that a ticket's change has been made in the upstream
    Confirm { ticket: String },
    /// Refuse a ticket's change, with a reason that the buyer sees
    Decline { ticket: String, reason: String },
}

pub async fn run(args: Args) -> crate::Exit {
    // Opening a mistyped path would make a new store, with an empty queue.
    if let Some(path) = args.store.strip_prefix("sqlite:") {
        std::fs::metadata(path).map_err(|error| format!("{path}: {error}"))?;
    }
    let operator = Operator::new(Store::open(&args.store).await?);
    match args.action {
        Action::List => {
            for ticket in operator.waiting().await? {
                let line = json!({
                    "ticket": ticket.id,
                    "opened_at": ticket.opened_at,
                    "mode": ticket.mode,
                    "caller": ticket.caller,
                    "account_id": ticket.account_id,
                    "tenant": ticket.tenant,
                    "media_buy_id": ticket.media_buy_id,
                    "billing": ticket.billing,
                    "change": ticket.change,
                });
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
        Action::Confirm { ticket } => operator.confirm(&ticket).await?,
        Action::Decline { ticket, reason } => operator.decline(&ticket, &reason).await?,
    }
    Ok(ExitCode::SUCCESS)
}
