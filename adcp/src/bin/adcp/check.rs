//! `adcp check`: judges an `adagents.json` or a `brand.json`, in a file or where it is published.

use std::io::{Write, stdout};
use std::path::Path;
use std::process::ExitCode;

use adcp::client::{Directory, FileVerdict, WellKnown};
use adcp::mode::Mode;
use adcp::wire::destination::Destinations;
use serde_json::json;
use url::{Position, Url};

use crate::{faults, files};

#[derive(clap::Args)]
pub struct Args {
    /// A domain, the origin of a staging site, a JSON file, or - for standard input
    #[arg(value_name = "DOMAIN|FILE")]
    target: String,
    /// Which file to check. By default a domain's two are, and a file's name or content says which it is
    #[arg(long, value_parser = ["adagents", "brand"])]
    kind: Option<String>,
    /// Write the verdicts and the faults as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args) -> crate::Exit {
    let (target, path) = (&args.target, Path::new(&args.target));
    let kind = args.kind.as_ref().and_then(|own| WellKnown::of_name(own));
    let is_site = target.contains("://")
        || !(path.is_file() || target == "-" || target.contains('/') || target.ends_with(".json"));
    let verdicts = if is_site {
        published(target, kind).await?
    } else {
        let text = files::read(path)?;
        let named = || WellKnown::of_name(&path.file_name()?.to_string_lossy());
        vec![FileVerdict::of(target, kind.or_else(named), &text)?]
    };

    let is_valid =
        verdicts.iter().any(|own| own.is_found) && verdicts.iter().all(|own| own.issues.is_empty());
    if args.json {
        writeln!(stdout(), "{:#}", json!({ "valid": is_valid, "files": verdicts }))?;
    } else {
        verdicts.iter().try_for_each(|own| print(own, &mut stdout()))?;
    }
    Ok(ExitCode::from(u8::from(!is_valid)))
}

async fn published(
    site: &str,
    kind: Option<WellKnown>,
) -> Result<Vec<FileVerdict>, Box<dyn std::error::Error>> {
    let (mut destinations, mut origin) = (Destinations::new(), format!("https://{site}"));
    let mut kind = kind;
    // An origin that is written out is the user's own choice, and may be a private one.
    if site.contains("://") {
        let url = Url::parse(site).map_err(|why| format!("{site}: {why}"))?;
        destinations =
            destinations.allow(Mode::Live, &url[Position::BeforeHost..Position::AfterPort])?;
        origin = url.origin().ascii_serialization();
        kind = kind.or_else(|| WellKnown::of_name(url.path()));
    }
    let (directory, mut verdicts) = (Directory::new().destinations(destinations), Vec::new());
    for own in kind.map_or(vec![WellKnown::Adagents, WellKnown::Brand], |own| vec![own]) {
        verdicts.extend(directory.check_published(&origin, own).await?);
    }
    Ok(verdicts)
}

pub fn print(verdict: &FileVerdict, out: &mut impl Write) -> std::io::Result<()> {
    let (place, name) = (verdict.place.escape_debug(), verdict.kind.name());
    match (verdict.is_found, verdict.kind) {
        (false, WellKnown::Adagents) if verdict.issues.is_empty() => {
            writeln!(out, "{place} is not published, so buyers refuse any product on this domain")?
        }
        (false, _) => writeln!(out, "{place} is not published")?,
        _ if verdict.issues.is_empty() => writeln!(out, "{place} is a valid {name}")?,
        _ => writeln!(out, "{place} is not a valid {name}")?,
    }
    faults::print(&verdict.issues, out)
}
