//! The `adcp` command: arguments and printing only. Each subcommand has a file of its own.

mod call;
#[cfg(feature = "server")]
mod certify;
#[cfg(feature = "server")]
mod claims;
mod completions;
mod help;
mod mock_server;
mod new;
mod storyboard;
mod validate;
#[cfg(feature = "server")]
mod work;

use std::process::ExitCode;

use clap::Parser;

/// How a subcommand ends. `Ok` holds 0, or 1 if the thing checked failed. `Err` is a fault of usage
/// or of input and output: it is printed, and the exit code is 2.
type Exit = Result<ExitCode, Box<dyn std::error::Error>>;

/// Tools for the Ad Context Protocol.
#[derive(Parser)]
#[command(name = "adcp", version)]
#[command(after_help = help::MAIN)]
enum Command {
    /// Call one of an agent's tools, or list them
    #[command(after_help = help::CALL)]
    Call(Box<call::Args>),
    /// Prove on a sandbox account that what a seller confirms is true at its ad server
    #[cfg(feature = "server")]
    #[command(after_help = help::CERTIFY)]
    Certify(Box<certify::Args>),
    /// List and settle the requests whose outcome an agent has lost
    #[cfg(feature = "server")]
    #[command(after_help = help::CLAIMS)]
    Claims(claims::Args),
    /// Print a shell's completion script
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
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
    /// List, confirm or decline the changes that wait for a seller's staff
    #[cfg(feature = "server")]
    #[command(after_help = help::WORK)]
    Work(work::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let exit = match Command::parse() {
        Command::Call(args) => call::run(*args).await,
        #[cfg(feature = "server")]
        Command::Certify(args) => certify::run(&args).await,
        #[cfg(feature = "server")]
        Command::Claims(args) => claims::run(args).await,
        Command::Completions(args) => completions::run(&args),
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
