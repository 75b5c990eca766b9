//! The `adcp` command: arguments and printing only. Each subcommand has a file of its own.

mod adagents;
#[cfg(feature = "server")]
mod backup;
#[cfg(feature = "server")]
mod buys;
mod call;
#[cfg(feature = "server")]
mod certify;
mod check;
#[cfg(feature = "server")]
mod claims;
mod completions;
mod connect;
mod faults;
mod files;
mod help;
mod keygen;
mod mock_server;
mod new;
#[cfg(feature = "server")]
mod staff;
mod storyboard;
mod validate;
#[cfg(feature = "server")]
mod work;

use std::process::ExitCode;

use clap::Parser;

/// How a subcommand ends. `Ok` holds 0, or 1 if the thing checked failed. `Err` is a fault of usage
/// or of input and output: it is printed, and the exit code is 2.
type Exit = Fallible<ExitCode>;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// Tools for the Ad Context Protocol.
#[derive(Parser)]
#[command(name = "adcp", version)]
#[command(after_help = help::MAIN)]
enum Command {
    /// Write the adagents.json that lets an agent sell its products
    #[command(after_help = help::ADAGENTS)]
    Adagents(adagents::Args),
    /// Copy an agent's SQLite store while it serves
    #[cfg(feature = "server")]
    #[command(after_help = help::BACKUP)]
    Backup(backup::Args),
    /// Find, show and prune a seller's buys, and export their statements
    #[cfg(feature = "server")]
    #[command(after_help = help::BUYS)]
    Buys(buys::Args),
    /// Call one of an agent's tools, or list them
    #[command(after_help = help::CALL)]
    Call(Box<call::Args>),
    /// Prove on a sandbox account that what a seller confirms is true at its ad server
    #[cfg(feature = "server")]
    #[command(after_help = help::CERTIFY)]
    Certify(Box<certify::Args>),
    /// Check a domain's adagents.json and brand.json, or one such file
    #[command(after_help = help::CHECK)]
    Check(check::Args),
    /// List and settle the requests whose outcome an agent has lost
    #[cfg(feature = "server")]
    #[command(after_help = help::CLAIMS)]
    Claims(claims::Args),
    /// Print a shell's completion script
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
    /// Make a key for a buyer or an operator, or a key that signs
    #[command(after_help = help::KEYGEN)]
    Keygen(keygen::Args),
    /// Run a mock upstream
    #[command(after_help = help::MOCK_SERVER)]
    MockServer(mock_server::Args),
    /// Make a new agent's project
    #[command(after_help = help::NEW)]
    New(new::Args),
    /// List, show and run storyboards
    #[command(subcommand)]
    #[command(after_help = help::STORYBOARD)]
    Storyboard(storyboard::Args),
    /// Check a request or a response against its schema
    #[command(after_help = help::VALIDATE)]
    Validate(validate::Args),
    /// List and act on all that waits for a seller's staff
    #[cfg(feature = "server")]
    #[command(after_help = help::WORK)]
    Work(work::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let exit = match Command::parse() {
        Command::Adagents(args) => adagents::run(&args).await,
        #[cfg(feature = "server")]
        Command::Backup(args) => backup::run(args).await,
        #[cfg(feature = "server")]
        Command::Buys(args) => buys::run(args).await,
        Command::Call(args) => call::run(*args).await,
        #[cfg(feature = "server")]
        Command::Certify(args) => certify::run(&args).await,
        Command::Check(args) => check::run(&args).await,
        #[cfg(feature = "server")]
        Command::Claims(args) => claims::run(args).await,
        Command::Completions(args) => completions::run(&args),
        Command::Keygen(args) => keygen::run(&args),
        Command::MockServer(args) => mock_server::run(args).await,
        Command::New(args) => new::run(&args),
        Command::Storyboard(args) => storyboard::run(args).await,
        Command::Validate(args) => validate::run(&args),
        #[cfg(feature = "server")]
        Command::Work(args) => work::run(args).await,
    };
    exit.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
