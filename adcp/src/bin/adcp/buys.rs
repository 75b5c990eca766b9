//! `adcp buys`: finds, shows and prunes a seller's buys, and exports their statements.

use std::io::{Write, stdout};
use std::num::NonZeroU16;
use std::process::ExitCode;
use std::time::Duration;

use adcp::mode::Mode;
use adcp::operator::BuySearch;
use adcp::types::MediaBuyStatus;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::staff::StoreArg;

const PAGE: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreArg,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each buy that matches as a line of JSON, newest first
    List {
        /// Whole words of its name, id or purchase order
        words: Vec<String>,
        /// The mode of its account: live, sandbox or mock
        #[arg(long, default_value = "live")]
        mode: Mode,
        /// The caller that booked it
        #[arg(long, value_name = "NAME")]
        buyer: Option<String>,
        /// The domain of its brand
        #[arg(long, value_name = "DOMAIN")]
        brand: Option<String>,
        /// Its status, such as active
        #[arg(long)]
        status: Option<String>,
    },
    /// Print one buy with its terms, creatives, history, fees and statement
    Show {
        /// The `reference` that `list` gives
        reference: String,
    },
    /// Write the statements of the buys that have ended as CSV
    Statements {
        /// The mode of their accounts: live, sandbox or mock
        #[arg(long, default_value = "live")]
        mode: Mode,
        /// The first day of their ends, in UTC
        #[arg(long, value_name = "DATE")]
        from: Option<Date>,
        /// The last day of their ends, in UTC
        #[arg(long, value_name = "DATE")]
        to: Option<Date>,
    },
    /// Delete what the agent has of each buy that ended long ago, with its statement
    Prune {
        /// How many days ago it must have ended
        #[arg(long, value_name = "N")]
        ended_days_ago: NonZeroU16,
    },
    /// Index every stored buy again, as is needed after an earlier release has served from the store
    Reindex,
}

pub async fn run(args: Args) -> crate::Exit {
    let staff = args.store.open().await?;
    match args.action {
        Action::List { words, mode, buyer, brand, status } => {
            if status
                .as_deref()
                .is_some_and(|own| matches!(own.into(), MediaBuyStatus::Unrecognized(_)))
            {
                return Err(
                    "--status is no status of a buy, such as active, paused or canceled".into()
                );
            }
            staff.index().await?;
            let mut search = BuySearch::new(mode);
            (search.buyer, search.brand, search.status) = (buyer, brand, status);
            search.words = Some(words.join(" "));
            loop {
                let page = staff.buys(&search, PAGE).await?;
                for buy in page.buys {
                    writeln!(stdout(), "{}", serde_json::to_string(&buy)?)?;
                }
                search.after = page.next;
                if search.after.is_none() {
                    break;
                }
            }
        }
        Action::Show { reference } => {
            staff.index().await?;
            let buy = staff.buy(&reference).await?;
            let buy = buy.ok_or("no buy has this reference; `adcp buys list` gives each one's")?;
            let mut shown = serde_json::to_value(&buy)?;
            adcp::types::secrets::mask(&mut shown);
            writeln!(stdout(), "{shown:#}")?;
        }
        Action::Statements { mode, from, to } => {
            let start = |day: Date| TimeZone::UTC.to_timestamp(day.into());
            let from = from.map_or(Ok(Timestamp::UNIX_EPOCH), start)?;
            let until = to.map_or(Ok(Timestamp::MAX), |day| start(day.checked_add(1.day())?))?;
            if until <= from {
                return Err("--to is before --from".into());
            }
            staff.export_statements(mode, from..until, stdout()).await?;
        }
        Action::Prune { ended_days_ago } => {
            let age = Duration::from_hours(24 * u64::from(ended_days_ago.get()));
            writeln!(stdout(), "{} pruned", staff.prune(age).await?)?;
        }
        Action::Reindex => staff.reindex().await?,
    }
    Ok(ExitCode::SUCCESS)
}
