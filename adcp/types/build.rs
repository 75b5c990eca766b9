//! Generates the wire types from the pinned schemas, or from those in `ADCP_SCHEMAS`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use adcp_gen::Release;

fn main() {
    if let Err(error) = generate() {
        println!("cargo::error={}", error.to_string().replace('\n', " "));
    }
}

fn generate() -> Result<(), Box<dyn Error>> {
    let chosen = env::var_os("ADCP_SCHEMAS").filter(|dir| !dir.is_empty());
    let dir = chosen.map_or_else(|| adcp_schemas::DIR.into(), PathBuf::from);
    println!("cargo::rerun-if-env-changed=ADCP_SCHEMAS");
    println!("cargo::rerun-if-changed={}", dir.display());
    if dir.is_relative() {
        // A build script runs in its own crate's folder, not in the one where cargo was called.
        return Err(format!("ADCP_SCHEMAS must be an absolute path, not {}", dir.display()).into());
    }

    let release = Release::open(&dir)?;
    let features = env::var("CARGO_CFG_FEATURE")?;
    let generated = adcp_gen::generate(&release, &features.split(',').collect::<Vec<_>>())?;
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    fs::write(out.join("types.rs"), generated.types)?;
    fs::write(out.join("tools.rs"), generated.tools)?;
    Ok(())
}
