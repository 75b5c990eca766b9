//! Pins a release: writes its facts and a lock.

mod facts;
mod source;

use std::path::Path;

use serde::Serialize;

use crate::release::MANIFEST;
use crate::{Release, ReleaseError};

pub use source::Source;

/// What `lock.toml` records of an import.
#[derive(Debug, Serialize)]
pub struct Lock {
    /// The release's version.
    pub version: String,
    /// Where it came from: `folder`, an archive's name, or an address.
    pub source: String,
    /// The SHA-256 of the archive. For a folder, that of its schemas' listing by `sha256sum`.
    pub checksum: String,
    /// The licence under which the schemas are published.
    pub license: String,
}

/// Reads a release and reduces it to its facts. If `checksum` is given, the source must have it.
pub fn read(source: &Source, checksum: Option<&str>) -> Result<(Release, Lock), ReleaseError> {
    let (stored, actual) = source.read(checksum)?;
    let mut release = Release::parse(&stored).map_err(|error| ReleaseError::new(source, error))?;
    if let Source::Official { version, .. } = source
        && version != release.version()
    {
        return Err(ReleaseError::new(source, format!("it holds version {}", release.version())));
    }
    facts::keep_facts(&mut release);
    let lock = Lock {
        version: release.version().to_owned(),
        source: source.origin(),
        checksum: format!("sha256:{actual}"),
        license: "Apache-2.0".to_owned(),
    };
    Ok((release, lock))
}

/// Replaces `out/release` and `out/lock.toml`. The old release stays until the new one is written.
pub fn write(release: &Release, lock: &Lock, out: &Path) -> Result<(), ReleaseError> {
    let target = out.join("release");
    let is_filled = target.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    if is_filled && !(target.join(MANIFEST).is_file() && out.join("lock.toml").is_file()) {
        let cause = "this folder was not written by an import, so it is left alone";
        return Err(ReleaseError::new(target.display(), cause));
    }
    let lock = toml::to_string(lock).map_err(|error| ReleaseError::new("lock.toml", error))?;
    replace(release, &lock, out).map_err(|error| ReleaseError::new(out.display(), error))
}

fn replace(release: &Release, lock: &str, out: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(out)?;
    let scratch = tempfile::tempdir_in(out)?;
    let (new, target) = (scratch.path().join("new"), out.join("release"));
    let files = release.files.iter().map(|(path, schema)| (path.as_str(), schema));
    for (path, value) in files.chain([(MANIFEST, &release.manifest)]) {
        let path = new.join(path);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, format!("{value:#}\n"))?;
    }
    if target.exists() {
        std::fs::rename(&target, scratch.path().join("old"))?;
    }
    std::fs::rename(new, target)?;
    std::fs::write(out.join("lock.toml"), lock)
}
