//! Pins a release: writes its facts and a lock.

mod facts;

use std::path::Path;

use ring::digest::{Context, SHA256};
use serde::Serialize;

use crate::release::{MANIFEST, read_folder};
use crate::{Release, ReleaseError};

/// What `lock.toml` records of an import.
#[derive(Debug, Serialize)]
pub struct Lock {
    /// The release's version.
    pub version: String,
    /// Where it came from.
    pub source: String,
    /// The SHA-256 of the source.
    pub checksum: String,
    /// The licence under which the schemas are published.
    pub license: String,
}

/// Writes the facts of the release in `source` to `out/release`, and `out/lock.toml`.
pub fn import(source: &Path, out: &Path) -> Result<Lock, ReleaseError> {
    let stored = read_folder(source)?;
    let mut digest = Context::new(&SHA256);
    stored.values().for_each(|bytes| digest.update(bytes));
    let mut release = Release::parse(&stored)?;
    facts::keep_facts(&mut release);
    let lock = Lock {
        version: release.version().to_owned(),
        source: "folder".to_owned(),
        checksum: format!("sha256:{}", hex::encode(digest.finish())),
        license: "Apache-2.0".to_owned(),
    };
    let files = release.files.iter().map(|(path, schema)| (path.as_str(), schema));
    for (path, value) in files.chain([(MANIFEST, &release.manifest)]) {
        write(&out.join("release").join(path), &format!("{value:#}\n"))?;
    }
    let text = toml::to_string(&lock).map_err(|error| ReleaseError::new("lock.toml", error))?;
    write(&out.join("lock.toml"), &text)?;
    Ok(lock)
}

fn write(path: &Path, text: &str) -> Result<(), ReleaseError> {
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text))
        .map_err(|error| ReleaseError::new(path.display(), error))
}
