//! `adcp new`: a new agent's project.

mod kind;
mod sdk;
mod template;

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adcp::mock::Specialism;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use kind::Kind;

use crate::files::fault;

/// Names that Cargo refuses for a package or its binary, or that the project already uses.
const TAKEN: [&str; 15] = [
    "adcp",
    "adcp-google-ad-manager",
    "adcp-revive",
    "fake",
    "adcp-mock",
    "build",
    "core",
    "deps",
    "examples",
    "incremental",
    "jiff",
    "serde",
    "serde_json",
    "std",
    "tokio",
];

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder, which must be new or empty; its name is the package's
    dir: PathBuf,
    /// The kind of agent
    #[arg(long, value_name = "S", default_value = Specialism::SalesGuaranteed.as_str())]
    #[arg(value_parser = PossibleValuesParser::new(Kind::names()).try_map(|name| name.parse::<Kind>()))]
    specialism: Kind,
    /// A ready agent for this ad server, in place of an example to change
    #[arg(long, value_name = "NAME", conflicts_with = "specialism")]
    upstream: Option<template::Upstream>,
    /// Depend on the `adcp` crate in this folder [default: where this command came from]
    #[arg(long, value_name = "P")]
    sdk_path: Option<PathBuf>,
    /// Depend on the `adcp` crate in this git repository
    #[arg(long, value_name = "URL", conflicts_with = "sdk_path")]
    sdk_git: Option<String>,
}

pub fn run(args: &Args) -> crate::Exit {
    let sdk = match (&args.sdk_path, &args.sdk_git) {
        (Some(path), _) => sdk::at_path(path)?,
        (_, Some(url)) => sdk::in_git(url),
        _ => sdk::of_this_command()?,
    };
    let dir = &args.dir;
    let name = package_name(
        &dir.canonicalize().or_else(|_| std::path::absolute(dir)).map_err(|why| fault(dir, why))?,
    );
    let (files, kind) = match args.upstream {
        Some(upstream) => (template::for_upstream(upstream, &name, &sdk)?, upstream.title()),
        None => (template::files(args.specialism, &name, &sdk)?, args.specialism.as_str()),
    };

    // A folder that has only such as `.git` counts as empty.
    let mut entries = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_ours = |name: &std::ffi::OsStr| files.iter().any(|(path, _)| path == name);
    if let Some(found) =
        entries.find(|name| is_ours(name) || !name.as_encoded_bytes().starts_with(b"."))
    {
        return Err(format!(
            "{} already has {}, so nothing was written",
            dir.display(),
            found.display()
        )
        .into());
    }
    for (path, text) in &files {
        let path = dir.join(path);
        let write = || {
            std::fs::create_dir_all(path.parent().unwrap_or(dir))?;
            std::fs::File::create_new(&path)?.write_all(text.as_bytes())
        };
        write().map_err(|why| fault(&path, why))?;
    }
    let dir = dir.display();
    // The project is made, whether or not anyone reads this.
    let _ = writeln!(
        io::stdout(),
        "Created `{name}`, a {kind} agent, in {dir}.\nRun `cargo test` there, and read its README.md."
    );
    Ok(ExitCode::SUCCESS)
}

/// A name that Cargo accepts, as near to the folder's as may be.
fn package_name(dir: &Path) -> String {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = folder
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("-") {
        name if name.is_empty() => "agent".to_owned(),
        name if name.starts_with(|c: char| c.is_ascii_digit()) || TAKEN.contains(&&*name) => {
            format!("agent-{name}")
        }
        name => name,
    }
}
