//! What the SDK costs, beside the official SDKs and a bare axum server. It needs Linux's `/proc`.
//!
//! `cargo bench --workspace --bench compare -- [SECTION]... [--only TEXT...]` prints Markdown tables.
//! With no section it runs all but the long ones. `--only` keeps the rows whose name has one of the texts.

mod clients;
mod commands;
mod endurance;
mod floor;
mod history;
mod indexed;
mod inputs;
mod load;
mod memory;
mod refusals;
mod servers;
mod stored;
mod tables;
mod wide;

use std::time::Duration;

const USUAL: [&str; 11] = [
    "peers",
    "discoveries",
    "memory",
    "scale",
    "setups",
    "slow",
    "refusals",
    "start",
    "client",
    "signature",
    "runner",
];
/// `floor` is `peers` without the official SDKs. The others take many minutes.
const ON_REQUEST: [&str; 5] = ["floor", "history", "million", "soak", "build"];

fn main() {
    let mut args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    // The servers that are part of this program run in processes of their own.
    if let [flag, role, port, rest @ ..] = &args[..]
        && flag == "--serve"
    {
        let port = port.parse().expect("a port");
        return tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
            match role.as_str() {
                "floor" => floor::serve(port, &rest[0]).await,
                "indexed" => indexed::serve(port, &rest[0]).await.expect("the seller serves"),
                _ => wide::serve(port, rest).await.expect("the seller serves"),
            }
        });
    }
    let only = args.iter().position(|arg| arg == "--only");
    let only = only.map(|at| args.drain(at..).skip(1).collect()).unwrap_or_default();
    if args.is_empty() {
        args.extend(USUAL.map(String::from));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let lab = servers::Lab::new(only);
        for section in &args {
            println!("\n## {section}\n");
            match section.as_str() {
                "peers" => tables::peers(&lab, true).await,
                "floor" => tables::peers(&lab, false).await,
                "discoveries" => tables::discoveries(&lab).await,
                "memory" => memory::largest_requests(&lab).await,
                "scale" => tables::scale(&lab).await,
                "setups" => tables::setups(&lab).await,
                "slow" => endurance::slow_upstream(&lab).await,
                "soak" => endurance::soak(&lab, Duration::from_secs(600)).await,
                "history" => history::history(&lab).await,
                "million" => stored::million(&lab).await,
                "refusals" => refusals::over_limits(&lab).await,
                "runner" => commands::runners(),
                "build" => commands::builds(&lab),
                "start" => endurance::start(&lab).await,
                "client" => clients::calls(&lab).await,
                "signature" => clients::signatures(&lab).await,
                other => panic!("`{other}` is not one of {USUAL:?} or {ON_REQUEST:?}"),
            }
        }
    });
}
