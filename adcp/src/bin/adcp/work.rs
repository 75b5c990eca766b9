//! `adcp work`: the inbox of a seller's staff.

use std::io::Write;
use std::process::ExitCode;

use adcp::Money;
use adcp::mode::Mode;
use adcp::terms::Makegood;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    staff: crate::staff::Staff,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each item of every kind as a line of JSON: the live ones first, oldest first
    Inbox,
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
    /// Queue an abandoned webhook again
    Retry { webhook: String },
    /// Take an abandoned webhook off the list, or a breach with no makegood
    Dismiss { id: String },
    /// Print what staff have done as lines of JSON, newest first
    Log {
        /// The mode of the accounts: live, sandbox or mock
        #[arg(long, default_value = "live")]
        mode: Mode,
        /// The most actions to print
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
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
    let operator = args.staff.open().await?;
    match args.action {
        Action::Inbox => {
            let inbox = operator.inbox().await?;
            let modes = Mode::ALL.into_iter();
            for item in modes.flat_map(|mode| inbox.items(mode, None, 0)) {
                writeln!(std::io::stdout(), "{}", item?.summary())?;
            }
        }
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
        Action::Retry { webhook } => operator.retry(&webhook).await?,
        Action::Dismiss { id } => operator.dismiss(&id).await?,
        Action::Log { mode, limit } => {
            for action in operator.actions(mode, None, limit).await? {
                writeln!(std::io::stdout(), "{}", serde_json::to_string(&action)?)?;
            }
        }
        Action::Confirm { ticket } => operator.confirm(&ticket).await?,
        Action::Approve { id } => operator.approve(&id).await?,
        Action::Decline { id, reason } => operator.decline(&id, &reason).await?,
    }
    Ok(ExitCode::SUCCESS)
}
