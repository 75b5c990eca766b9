//! `adcp certify`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use adcp::certify::{Certifier, Verdict};
use adcp::types::{AccountRef, AccountRefId, CreativeToSync};

use crate::storyboard::options::{Connection, json};
use crate::{Exit, files};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's address
    url: String,
    /// The sandbox account: its id, or a reference as JSON [default: that of buyer.example, or the first listed]
    #[arg(long, value_name = "ID|JSON")]
    account: Option<String>,
    /// The domain of the brand to buy for [default: the account's]
    #[arg(long, value_name = "DOMAIN")]
    brand: Option<String>,
    /// The product to buy [default: the first that takes an image, a video or a sound]
    #[arg(long, value_name = "ID")]
    product: Option<String>,
    /// The budget of each buy [default: 1000, or the product's minimum]
    #[arg(long, value_name = "AMOUNT", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// A creative of your own, as `sync_creatives` takes one
    #[arg(long, value_name = "JSON|@FILE")]
    creative: Option<String>,
    /// How long to wait for each task
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    wait: u32,
    /// Also ask for the changes that the seller's staff make, and wait for each
    #[arg(long)]
    with_staff: bool,
    /// Exit 1 if any field is not provable
    #[arg(long)]
    strict: bool,
    /// Print the runner's JSON, with each field's verdict
    #[arg(long)]
    json: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a page with each request and response
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> Exit {
    static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let certifier = certifier(args)?;
    tokio::spawn(async {
        while tokio::signal::ctrl_c().await.is_ok() {
            if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(130);
            }
            eprintln!("canceling what was bought; interrupt again to leave it");
        }
    });
    let certificate = certifier.run_until(&|| IS_INTERRUPTED.load(Ordering::Relaxed)).await?;

    let text =
        if args.json { format!("{:#}", certificate.to_json()) } else { certificate.to_string() };
    writeln!(std::io::stdout(), "{text}")?;
    if args.json {
        certificate
            .report
            .stopped
            .iter()
            .for_each(|why| eprintln!("{}", why.replace(char::is_control, " ")));
    }
    args.junit.iter().try_for_each(|path| files::write(path, certificate.report.to_junit()))?;
    args.html.iter().try_for_each(|path| files::write(path, certificate.report.to_html()))?;
    let is_short = args.strict && certificate.count(Verdict::NotProvable) > 0;
    Ok(if certificate.holds() && !is_short { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn certifier(args: &Args) -> Result<Certifier, Box<dyn std::error::Error>> {
    let client = args.connection.client(&args.url)?;
    let mut certifier = Certifier::new(&client).wait(Duration::from_secs(args.wait.into()));
    certifier = match args.account.as_deref() {
        Some(given) if given.starts_with(['{', '@']) => {
            certifier.account(json::<AccountRef>("--account", given)?)
        }
        Some(id) => certifier.account(AccountRefId::new(id)),
        None => certifier,
    };
    if let Some(given) = &args.creative {
        certifier = certifier.creative(json::<CreativeToSync>("--creative", given)?);
    }
    certifier = args.brand.iter().fold(certifier, Certifier::brand);
    certifier = args.product.iter().fold(certifier, Certifier::product);
    certifier = args.budget.map(f64::from).into_iter().fold(certifier, Certifier::budget);
    Ok(if args.with_staff { certifier.with_staff() } else { certifier })
}
