//! `adcp validate`: checks a file against a tool's schema.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use adcp::schema::{Issue, Schemas};
use adcp::types::json::{Doc, Limits, Node};
use adcp::types::{ReadError, TOOLS, Tool, ToolInfo, Wire, tools};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use crate::{Exit, faults, files};

#[derive(clap::Args)]
pub struct Args {
    /// The tool, such as create_media_buy
    #[arg(value_parser = PossibleValuesParser::new(TOOLS.iter().map(|tool| tool.name)))]
    #[arg(hide_possible_values = true)]
    tool: String,
    /// Which of its schemas to check against
    side: Side,
    /// A JSON file, or - for standard input
    file: PathBuf,
    /// Read a valid file into its Rust type, and write that to standard output
    #[arg(long, conflicts_with_all = ["json", "schema_root"])]
    print: bool,
    /// Write the verdict and the faults as JSON
    #[arg(long)]
    json: bool,
    /// Check against the release in this folder, not the built-in one
    #[arg(long, value_name = "DIR")]
    schema_root: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Request,
    Response,
}

pub fn run(args: &Args) -> Exit {
    let tool = adcp::types::tool(&args.tool).ok_or("no such tool")?;
    let path = match args.side {
        Side::Request => tool.request_schema,
        Side::Response => tool.response_schema,
    };
    let schema = match &args.schema_root {
        Some(dir) => Schemas::from_dir(dir)?.get(path)?,
        None => Schemas::pinned().get(path)?,
    };
    let name = args.file.display();
    let text = files::read(&args.file)?;
    let doc = Doc::parse_with(&text, &Limits { items: usize::MAX, ..Limits::default() });
    let issues = match &doc {
        Ok(doc) => schema.validate(doc.root()).err().unwrap_or_default(),
        Err(error) => vec![Issue::new(error.pointer(), "json", error.to_string())],
    };
    if let Some(broken) = issues.iter().find(|issue| issue.keyword == "schema") {
        return Err(format!("{name} {}", broken.message).into());
    }

    let mut out = std::io::stdout().lock();
    match doc {
        _ if args.json => {
            writeln!(out, "{:#}", json!({"valid": issues.is_empty(), "issues": issues}))?
        }
        Ok(doc) if issues.is_empty() && args.print => {
            out.write_all(&through_type(tool, args.side, doc.root())?)?;
            writeln!(out)?;
        }
        _ if issues.is_empty() => writeln!(out, "{name} is valid under {path}")?,
        _ => {
            writeln!(out, "{name} is not valid under {path}")?;
            faults::print(&issues, &mut out)?;
        }
    }
    Ok(ExitCode::from(u8::from(!issues.is_empty())))
}

fn through_type(tool: &ToolInfo, side: Side, node: Node<'_>) -> Result<Vec<u8>, ReadError> {
    fn copy<T: Tool>(side: Side, node: Node<'_>) -> Result<Vec<u8>, ReadError> {
        match side {
            Side::Request => T::Request::read(node).map(|value| value.to_vec()),
            Side::Response => T::Response::read(node).map(|value| value.to_vec()),
        }
    }
    macro_rules! dispatch {
        ($($group:ident $domain:literal { $($marker:ident $name:ident $request:ident $doc:literal;)* })*) => {
            match tool.name {
                $($(stringify!($name) => copy::<tools::$marker>(side, node),)*)*
                _ => Err(ReadError::new("this build has no type for the tool")),
            }
        };
    }
    adcp::types::for_each_tool!(dispatch)
}
