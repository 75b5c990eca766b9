//! `adcp keygen`: makes an API key, or a key that signs.

use std::fs::OpenOptions;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adcp::wire::signing::{Algorithm, Signer, SigningKey};
use ring::rand::{SystemRandom, generate};

#[derive(clap::Args)]
pub struct Args {
    /// Write a private key for signing to this new file, and print its public key set
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// The signing key's algorithm
    #[arg(long, value_parser = ["ed25519", "es256"], requires = "signing_key")]
    algorithm: Option<String>,
}

pub fn run(args: &Args) -> crate::Exit {
    let Some(file) = &args.signing_key else {
        let random = generate::<[u8; 24]>(&SystemRandom::new());
        let random = random.map_err(|_| "the system gives no random bytes")?;
        writeln!(stdout(), "adcp_{}", hex::encode(random.expose()))?;
        return Ok(ExitCode::SUCCESS);
    };
    let (key, pem) = SigningKey::generate(match args.algorithm.as_deref() {
        Some("es256") => Algorithm::Es256,
        _ => Algorithm::Ed25519,
    })?;
    save(file, &pem).map_err(|why| crate::files::fault(file, why))?;
    writeln!(stdout(), "{:#}", serde_json::json!({ "keys": [key.public_key()] }))?;
    Ok(ExitCode::SUCCESS)
}

/// Writes a new file for its owner alone.
fn save(file: &Path, text: &str) -> std::io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(file)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
