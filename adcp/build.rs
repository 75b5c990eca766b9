//! Prepares the data that the crate embeds.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    embed_storyboards(&out)?;
    embed_schemas(&out)
}

/// Writes the schemas that the types are generated from, end to end, and an index of them.
fn embed_schemas(out: &Path) -> Result<()> {
    let chosen = env::var_os("ADCP_SCHEMAS").filter(|dir| !dir.is_empty());
    let dir = chosen.map_or_else(|| adcp_schemas::DIR.into(), PathBuf::from);
    println!("cargo::rerun-if-env-changed=ADCP_SCHEMAS");
    println!("cargo::rerun-if-changed={}", dir.display());

    let mut files = adcp_gen::Release::open(&dir)?.files;
    if env::var_os("CARGO_FEATURE_SERVER").is_some() {
        // An agent serves the earlier releases too. Their paths start with `3.1/` and the like.
        println!("cargo::rerun-if-changed={}", adcp_schemas::EARLIER_DIR);
        for folder in fs::read_dir(adcp_schemas::EARLIER_DIR)? {
            let folder = folder?;
            let (name, release) =
                (folder.file_name(), adcp_gen::Release::open(folder.path().join("release"))?);
            files.extend(
                release
                    .files
                    .into_iter()
                    .map(|(path, schema)| (format!("{}/{path}", name.display()), schema)),
            );
        }
    }

    let (mut text, mut index) = (String::new(), String::from("&[\n"));
    for (path, schema) in files {
        let start = text.len();
        write!(text, "{schema}")?;
        writeln!(index, "({path:?}, {start}, {}),", text.len())?;
    }
    fs::write(out.join("schemas.json"), text)?;
    Ok(fs::write(out.join("schemas.rs"), index + "]")?)
}

/// Lists the files under `storyboards/`, each with its text.
fn embed_storyboards(out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed=storyboards");
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from("storyboards")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|kind| kind == "yaml") {
                files.push(path);
            }
        }
    }
    files.sort();
    let mut table = String::from("&[\n");
    for file in files {
        let name = file.strip_prefix("storyboards")?.to_string_lossy().replace('\\', "/");
        writeln!(table, "({name:?}, {:?}),", fs::read_to_string(&file)?)?;
    }
    Ok(fs::write(out.join("storyboards.rs"), table + "]")?)
}
