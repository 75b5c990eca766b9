//! The `adcp-gen` command.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Pins and compares releases of the Ad Context Protocol's schemas.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Write a release's facts and a lock
    Import {
        /// A folder of schemas
        source: PathBuf,
        /// The folder that gets `release/` and `lock.toml`
        #[arg(long, default_value = "schemas")]
        out: PathBuf,
    },
}

fn main() -> ExitCode {
    let Command::Import { source, out } = Command::parse();
    match adcp_gen::import::import(&source, &out) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
