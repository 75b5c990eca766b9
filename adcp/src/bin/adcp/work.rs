//! `adcp work`: the changes that a seller's staff make by hand, and the breaches that they make good.

use std::io::Write;
use std::process::ExitCode;

use adcp::Money;
use adcp::operator::Operator;
use adcp::store::Store;
use adcp::terms::Makegood;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The agent's store: sqlite:PATH or postgres://...
    #[arg(long, value_name = "URL", env = "ADCP_STORE", hide_env_values = true)]
    store: String,
    /// The name to record as the author of an action. The default is your login name
    #[arg(long = "as", value_name = "NAME", global = true, env = "ADCP_OPERATOR")]
    author: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each buy or sync of creatives that waits for approval as a line of JSON, oldest first
    Approvals,
    /// Let a buy or creatives go ahead
    Approve { id: String },
    /// Print each waiting ticket as a line of JSON, oldest first
    List,
    /// Say that a ticket's change has been made in the upstream
    Confirm { ticket: String },
    /// Refuse a buy, creatives or a ticket's change, with a reason that the buyer sees
    Decline { id: String, reason: String },
    /// Print each open breach of a buy's terms as a line of JSON, oldest first
    Breaches,
    /// Record a makegood for a breach, which the buyer sees
    Grant {
        breach: String,
        #[command(subcommand)]
        remedy: Remedy,
    },
    /// Take a breach off the list with no makegood
    Dismiss { breach: String },
}

#[derive(clap::Subcommand)]
enum Remedy {
    /// More impressions, which you have booked in the upstream
    AdditionalDelivery { impressions: u64 },
    /// A credit toward the account's later buys
    Credit { amount: f64, currency: String },
    /// A reduction of this buy's invoice
    InvoiceAdjustment { amount: f64, currency: String },
}

impl Remedy {
    fn makegood(self) -> adcp::Result<Makegood> {
        Ok(match self {
            Remedy::AdditionalDelivery { impressions } => {
                Makegood::AdditionalDelivery { impressions }
            }
            Remedy::Credit { amount, currency } => {
                Makegood::Credit { amount: Money::new(amount, &currency)? }
            }
            Remedy::InvoiceAdjustment { amount, currency } => {
                Makegood::InvoiceAdjustment { amount: Money::new(amount, &currency)? }
            }
        })
    }
}

pub async fn run(args: Args) -> crate::Exit {
    // Opening a mistyped path would make a new store, with an empty queue.
    if let Some(path) = args.store.strip_prefix("sqlite:") {
        std::fs::metadata(path).map_err(|error| format!("{path}: {error}"))?;
    }
    let operator = Operator::new(Store::open(&args.store).await?);
    let author =
        args.author.or_else(|| std::env::var("USER").ok()).filter(|own| !own.trim().is_empty());
    let operator = author.map_or(operator.clone(), |name| operator.named(name));
    match args.action {
        Action::Approvals => {
            for approval in operator.approvals().await? {
                let line = json!({
                    "id": approval.id,
                    "opened_at": approval.opened_at,
                    "expires_at": approval.expires_at,
                    "mode": approval.mode,
                    "caller": approval.caller,
                    "account_id": approval.account_id,
                    "tenant": approval.tenant,
                    "reason": approval.reason,
                    "subject": approval.subject,
                });
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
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
                    "cancellation": ticket.cancellation,
                });
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
        Action::Breaches => {
            for notice in operator.breaches().await? {
                let line = json!({
                    "id": notice.id,
                    "mode": notice.mode,
                    "account_id": notice.account_id,
                    "tenant": notice.tenant,
                    "media_buy_id": notice.media_buy_id,
                    "billing": notice.billing,
                    "breach": notice.breach,
                });
                writeln!(std::io::stdout(), "{line}")?;
            }
        }
        Action::Grant { breach, remedy } => operator.grant(&breach, remedy.makegood()?).await?,
        Action::Dismiss { breach } => operator.dismiss(&breach).await?,
        Action::Confirm { ticket } => operator.confirm(&ticket).await?,
        Action::Approve { id } => operator.approve(&id).await?,
        Action::Decline { id, reason } => operator.decline(&id, &reason).await?,
    }
    Ok(ExitCode::SUCCESS)
}
