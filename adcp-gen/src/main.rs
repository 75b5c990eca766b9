//! The `adcp-gen` command.

mod diff;

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adcp_gen::import::{self, Source};
use clap::Parser;
use serde_json::json;

/// Pins and compares releases of the Ad Context Protocol's schemas.
///
/// A release is named by a folder of schemas, a release archive (.tgz), or a published version such
/// as 3.2.7. ADCP_RELEASES_URL names a mirror of the published archives.
#[derive(Parser)]
#[command(version)]
#[command(after_help = "Exit codes: 0 success, 1 a breaking change was refused, 2 usage or I/O.")]
enum Command {
    /// Write a release's facts and a lock
    Import {
        /// A folder of schemas, a release archive, or a version
        source: PathBuf,
        /// The folder that gets `release/` and `lock.toml`
        #[arg(long, default_value = "schemas")]
        out: PathBuf,
        /// The SHA-256 that the source must have, as a lock records it
        #[arg(long, value_name = "SHA256")]
        checksum: Option<String>,
    },
    /// List what changes between two releases, and mark what is breaking
    Diff {
        /// A folder of schemas, a release archive, or a version
        old: PathBuf,
        /// Likewise
        new: PathBuf,
        /// Write the changes as JSON
        #[arg(long)]
        json: bool,
        /// Exit with 1 if any change is breaking
        #[arg(long)]
        fail_on_breaking: bool,
    },
    /// List the fields whose one-line meanings a new release lacks, no longer needs, or may have outdated
    Meanings {
        /// The release that the meanings were written for
        old: PathBuf,
        /// The release to move to
        new: PathBuf,
    },
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn run(command: Command) -> Result<ExitCode, Box<dyn Error>> {
    let read = |name: &Path, checksum| import::read(&Source::named(name)?, checksum);
    let mut stdout = std::io::stdout().lock();
    match command {
        Command::Import { source, out, checksum } => {
            let (release, lock) = read(&source, checksum.as_deref())?;
            import::write(&release, &lock, &out)?;
            let (count, out) = (release.files.len(), out.display());
            writeln!(
                stdout,
                "Wrote {count} schemas of {} to {out} ({})",
                lock.version, lock.checksum
            )?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Diff { old, new, json, fail_on_breaking } => {
            let (old, new) = (read(&old, None)?.0, read(&new, None)?.0);
            let changes = diff::changes(&old, &new);
            let breaking = changes.iter().filter(|change| change.breaking).count();
            let (old, new) = (old.version(), new.version());
            if json {
                let report =
                    json!({"old": old, "new": new, "breaking": breaking, "changes": changes});
                writeln!(stdout, "{report:#}")?;
            } else {
                diff::print(&changes, &mut stdout)?;
                writeln!(stdout, "{old} to {new}: {} changes, {breaking} breaking", changes.len())?;
            }
            Ok(ExitCode::from(u8::from(fail_on_breaking && breaking > 0)))
        }
        Command::Meanings { old, new } => {
            let review = adcp_gen::review_meanings(&read(&old, None)?.0, &read(&new, None)?.0)?;
            let lists = [
                ("missing", review.missing),
                ("unused", review.unused),
                ("changed", review.changed),
            ];
            for (verdict, fields) in &lists {
                fields.iter().try_for_each(|field| writeln!(stdout, "{verdict:7} {field}"))?;
            }
            let counts = lists.map(|(verdict, fields)| format!("{} {verdict}", fields.len()));
            writeln!(stdout, "{}", counts.join(", "))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
