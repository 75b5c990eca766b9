//! Reads a release's files from a folder, an archive or the official site.

use std::fmt;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use ring::digest::{SHA256, digest};

use crate::ReleaseError;
use crate::release::{Files, MANIFEST, is_source, read_folder};

const OFFICIAL: &str = "https://adcontextprotocol.org/protocol";
/// The most that is downloaded, and the most that an archive's schemas may unpack to.
const MAX_BYTES: usize = 256 << 20;

/// Where a release is.
#[derive(Debug, Clone)]
pub enum Source {
    /// A folder with `manifest.json` and the schemas, or one that has it as `schemas/` or `release/`.
    Folder(PathBuf),
    /// A release archive (`.tgz`).
    Archive(PathBuf),
    /// A published version.
    Official {
        /// Such as `3.2.7`.
        version: String,
        /// The archive's address. Its checksum is at the same address with `.sha256` added.
        url: String,
    },
}

impl Source {
    /// Reads a command's argument: a path if it exists, else a version such as `3.2.7`.
    ///
    /// `ADCP_RELEASES_URL` names a mirror of the official releases.
    pub fn named(name: &Path) -> Result<Source, ReleaseError> {
        if name.is_dir() {
            let inner = ["schemas", "release"].map(|inner| name.join(inner));
            let found = inner.into_iter().find(|inner| inner.join(MANIFEST).is_file());
            return Ok(Source::Folder(found.unwrap_or_else(|| name.to_owned())));
        } else if name.exists() {
            return Ok(Source::Archive(name.to_owned()));
        }
        let Some(version) = name.to_str().filter(|text| is_version(text)) else {
            let cause = "no such folder or archive, and not a version such as 3.2.7";
            return Err(ReleaseError::new(name.display(), cause));
        };
        let mirror = std::env::var("ADCP_RELEASES_URL").ok().filter(|url| !url.is_empty());
        let base = mirror.as_deref().unwrap_or(OFFICIAL).trim_end_matches('/');
        Ok(Source::Official { version: version.to_owned(), url: format!("{base}/{version}.tgz") })
    }

    /// What a lock says of this source. It has no local path and no mirror's address.
    pub(super) fn origin(&self) -> String {
        match self {
            Source::Folder(_) => "folder".to_owned(),
            Source::Archive(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Source::Official { version, .. } => format!("{OFFICIAL}/{version}.tgz"),
        }
    }

    /// The files and the checksum. An archive is checked before it is unpacked.
    pub(super) fn read(&self, expected: Option<&str>) -> Result<(Files, String), ReleaseError> {
        let fail = |cause: String| ReleaseError::new(self, cause);
        let check = |bytes: &[u8], listed: Option<Vec<u8>>| {
            let actual = sha256(bytes);
            let listed = listed.map(|text| String::from_utf8_lossy(&text).into_owned());
            for stated in expected.into_iter().chain(listed.as_deref()) {
                let stated = stated.trim_start_matches('\u{FEFF}').split_whitespace().next();
                let stated = stated.unwrap_or_default().trim_start_matches("sha256:");
                if !stated.eq_ignore_ascii_case(&actual) {
                    return Err(fail(format!("its checksum is {actual}, not {stated:.64}")));
                }
            }
            Ok(actual)
        };
        let (archive, listed) = match self {
            Source::Folder(folder) => {
                let files = read_folder(folder)?;
                let line =
                    |(path, bytes): (&String, &Vec<u8>)| format!("{}  {path}\n", sha256(bytes));
                let checksum = check(files.iter().map(line).collect::<String>().as_bytes(), None)?;
                return Ok((files, checksum));
            }
            Source::Archive(path) => (
                std::fs::read(path).map_err(|error| fail(error.to_string()))?,
                std::fs::read(path.with_added_extension("sha256")).ok(),
            ),
            Source::Official { url, .. } => {
                let listed = download(&format!("{url}.sha256"));
                let listed = listed.map_err(|cause| fail(format!("no checksum: {cause}")))?;
                (download(url).map_err(fail)?, Some(listed))
            }
        };
        let checksum = check(&archive, listed)?;
        let files =
            unpack(&archive).map_err(|error| fail(format!("not a release archive: {error}")));
        Ok((files?, checksum))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::Folder(path) | Source::Archive(path) => path.display().fmt(f),
            Source::Official { version, .. } => write!(f, "release {version}"),
        }
    }
}

fn is_version(text: &str) -> bool {
    let (numbers, suffix) = text.split_once('-').unwrap_or((text, ""));
    numbers.split('.').map(|number| number.parse::<u32>().is_ok()).eq([true; 3])
        && suffix.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '.')
        && !suffix.ends_with(".tgz")
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

fn download(url: &str) -> Result<Vec<u8>, String> {
    #[allow(deprecated, reason = "ring is the provider that builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let fetch = async {
        let client = reqwest::Client::builder()
            .https_only(url.starts_with("https:"))
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(60));
        let mut response = client.build()?.get(url).send().await?.error_for_status()?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BYTES {
                return Ok(None);
            }
        }
        Ok::<_, reqwest::Error>(Some(body))
    };
    let runtime = tokio::runtime::Runtime::new().map_err(|error| error.to_string())?;
    let body = runtime.block_on(fetch).map_err(|error| {
        let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    })?;
    body.ok_or_else(|| format!("it is over {} MB", MAX_BYTES >> 20))
}

/// The schemas in the archive's outermost folder that has `manifest.json` and `core/`.
fn unpack(archive: &[u8]) -> std::io::Result<Files> {
    let (mut all, mut room) = (Files::new(), MAX_BYTES as u64);
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        let Some(path) = plain(&entry.path()?) else { continue };
        let is_copy = path
            .match_indices("schemas/")
            .any(|(at, root)| adcp_schemas::is_derived(&path[at + root.len()..]));
        if entry.header().entry_type().is_file() && path.ends_with(".json") && !is_copy {
            room = room.checked_sub(entry.size()).ok_or(std::io::ErrorKind::FileTooLarge)?;
            entry.read_to_end(all.entry(path).insert_entry(Vec::new()).into_mut())?;
        }
    }
    let has_core = |root: &&str| {
        let core = format!("{root}core/");
        all.range(core.clone()..).next().is_some_and(|(path, _)| path.starts_with(&core))
    };
    let roots = all.keys().filter_map(|path| path.strip_suffix(MANIFEST)).filter(has_core);
    let root = roots.min_by_key(|root| root.len()).map(str::to_owned);
    let root = root.ok_or_else(|| std::io::Error::other("it has no manifest.json beside core/"))?;
    let inside = |(path, bytes): (String, Vec<u8>)| {
        Some((path.strip_prefix(&root).filter(|path| is_source(path))?.to_owned(), bytes))
    };
    Ok(all.into_iter().filter_map(inside).collect())
}

/// The path with `/` between its steps, unless it could lead out of a folder.
fn plain(path: &Path) -> Option<String> {
    let steps =
        path.components().filter(|step| *step != Component::CurDir).map(|step| match step {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
    Some(steps.collect::<Option<Vec<_>>>()?.join("/"))
}
