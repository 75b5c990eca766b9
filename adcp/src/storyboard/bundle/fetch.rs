//! Fetches an official bundle, checks it and keeps it in the cache.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use bytes::Bytes;
use ring::digest::{SHA512, digest};

use super::{inside, on_the_wire};
use crate::wire::digest::sha256_hex;
use crate::wire::http;
use crate::{Error, Result};

const NPM_ARCHIVE: &str = "@adcp/sdk/-/sdk-14.0.0-beta.7.tgz";
const NPM_SHA512: &str =
    "wE+ucLhBfkgnAU3yqWO3FOdKo/4rrqMgsP4XUr9prhlVRjB5KMiqXgd+mboRsPLmW7Kk6ZRaOwcrfbffaus7qg==";
const NPM_VERSIONS: [&str; 3] = ["3.0.25", "3.1.18", "3.2.0-beta.5"];
/// The release archives whose SHA-256 is pinned, so that the server which has them is not trusted for it.
const PINNED_RELEASES: [(&str, &str); 1] =
    [("3.2.7", "01c913f1d4771f153c5a0de39450797efbef4145b6c535dd177f10b8df43f47d")];
const MAX_ARCHIVE_BYTES: usize = 96 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;

/// Where official bundles are fetched from, and where they are kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Archives {
    /// The address under which each release has `VERSION.tgz` and `VERSION.tgz.sha256`.
    pub releases: String,
    /// The npm registry. Its archive holds three versions, and this crate pins its checksum.
    pub npm_registry: String,
    /// The folder that gets a subfolder for each version.
    pub cache: PathBuf,
}

impl Archives {
    /// The public addresses, with a cache in `cache`.
    pub fn new(cache: impl Into<PathBuf>) -> Archives {
        Archives {
            releases: "https://adcontextprotocol.org/protocol".to_owned(),
            npm_registry: "https://registry.npmjs.org".to_owned(),
            cache: cache.into(),
        }
    }

    /// The public addresses and the user's cache folder, unless `ADCP_RELEASES_URL`,
    /// `NPM_CONFIG_REGISTRY` or `ADCP_CACHE_DIR` says otherwise.
    ///
    /// # Errors
    /// No variable says where the user's folders are.
    pub fn from_env() -> Result<Archives> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let shared = variable("XDG_CACHE_HOME").map(PathBuf::from);
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = variable("ADCP_CACHE_DIR")
            .map(PathBuf::from)
            .or(shared.map(|shared| shared.join("adcp")));
        let cache =
            cache.ok_or_else(|| Error::config("set ADCP_CACHE_DIR to a folder for storyboards"))?;
        let mut archives = Archives::new(cache.join("storyboards"));
        archives.releases = variable("ADCP_RELEASES_URL").unwrap_or(archives.releases);
        let registry = variable("NPM_CONFIG_REGISTRY").or_else(|| variable("npm_config_registry"));
        archives.npm_registry = registry.unwrap_or(archives.npm_registry);
        Ok(archives)
    }

    /// The folder of a version's storyboards, which is fetched unless the cache has it.
    ///
    /// # Errors
    /// No archive could be had that matches its checksum. Nothing is then left in the cache.
    pub async fn fetch(&self, version: &str) -> Result<PathBuf> {
        let plain = version.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        if !plain || !version.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Error::config(format!("{version:?} is not a version such as 3.1.18")));
        }
        let folder = self.cache.join(version).join("compliance");
        if folder.join("index.json").is_file() {
            return Ok(folder);
        }
        let mut causes = Vec::new();
        if NPM_VERSIONS.contains(&version) {
            match self.fetch_from_npm(version).await {
                Ok(()) => return Ok(folder),
                Err(cause) => causes.push(cause),
            }
        }
        match self.fetch_release(version).await {
            Ok(()) => return Ok(folder),
            Err(cause) => causes.push(cause),
        }
        Err(Error::config(format!(
            "the storyboards of version {version} could not be fetched: {}. Offline, name their folder with --compliance-dir",
            causes.join("; ")
        )))
    }

    async fn fetch_from_npm(&self, version: &str) -> Result<(), String> {
        let archive = download(&self.npm_registry, NPM_ARCHIVE).await?;
        if base64::prelude::BASE64_STANDARD.encode(digest(&SHA512, &archive)) != NPM_SHA512 {
            return Err("the npm archive does not match its pinned checksum".to_owned());
        }
        let folders = vec![
            (format!("compliance/cache/{version}"), "compliance"),
            (format!("dist/lib/schemas-data/{version}"), "schemas"),
            (format!("dist/lib/schemas-data/{}", on_the_wire(version)), "schemas"),
        ];
        self.install(version, archive, folders).await
    }

    async fn fetch_release(&self, version: &str) -> Result<(), String> {
        let (listed, which) = match PINNED_RELEASES.iter().find(|(pinned, _)| *pinned == version) {
            Some((_, checksum)) => (Bytes::from_static(checksum.as_bytes()), "pinned checksum"),
            None => (download(&self.releases, &format!("{version}.tgz.sha256")).await?, "checksum"),
        };
        let archive = download(&self.releases, &format!("{version}.tgz")).await?;
        let actual = sha256_hex(&archive);
        if !listed
            .get(..actual.len())
            .is_some_and(|listed| listed.eq_ignore_ascii_case(actual.as_bytes()))
        {
            return Err(format!("the release archive does not match its {which}"));
        }
        let folders = ["compliance", "schemas"].map(|name| (name.to_owned(), name));
        self.install(version, archive, folders.into()).await
    }

    /// Unpacks beside the final folder and then renames, so that no reader sees half a bundle.
    async fn install(
        &self,
        version: &str,
        archive: Bytes,
        folders: Vec<(String, &'static str)>,
    ) -> Result<(), String> {
        let (target, partial) =
            (self.cache.join(version), self.cache.join(format!(".{}", uuid::Uuid::new_v4())));
        let install = move || {
            let done = unpack(&archive, &folders, &partial)
                .and_then(|()| std::fs::rename(&partial, &target));
            let _ = std::fs::remove_dir_all(&partial);
            // Another process may have installed it first.
            let installed = target.join("compliance/index.json").is_file();
            done.or_else(|error| {
                if installed { Ok(()) } else { Err(format!("{}: {error}", target.display())) }
            })
        };
        tokio::task::spawn_blocking(install).await.map_err(|error| error.to_string())?
    }
}

async fn download(base: &str, name: &str) -> Result<Bytes, String> {
    let failed = |error: reqwest::Error| format!("{name}: {}", error.without_url());
    let client = http::client().redirect(reqwest::redirect::Policy::limited(5));
    let client = client.https_only(base.starts_with("https:")).timeout(Duration::from_secs(600));
    let client = client.connect_timeout(Duration::from_secs(15)).build().map_err(failed)?;
    let response = client.get(format!("{}/{name}", base.trim_end_matches('/'))).send().await;
    let response = response.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    http::read_capped(response, MAX_ARCHIVE_BYTES).await.map_err(|error| format!("{name}: {error}"))
}

/// Writes the plain files under each of `folders`, which are named from the archive's one top folder.
fn unpack(archive: &[u8], folders: &[(String, &str)], into: &Path) -> std::io::Result<()> {
    let mut archive =
        tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name: PathBuf = entry.path()?.components().skip(1).collect();
        let target = folders.iter().find_map(|(from, to)| {
            let rest = name.strip_prefix(from).ok()?;
            let is_copy = ["bundled", "mcp", "domains"].iter().any(|copy| rest.starts_with(copy));
            inside(&into.join(to), rest).filter(|_| !is_copy)
        });
        if let Some(target) = target.filter(|_| entry.header().entry_type().is_file()) {
            target.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::io::copy(&mut entry, &mut std::fs::File::create(target)?)?;
        }
    }
    if into.join("compliance/index.json").is_file() {
        Ok(())
    } else {
        Err(std::io::Error::other("the archive holds no compliance/index.json"))
    }
}
