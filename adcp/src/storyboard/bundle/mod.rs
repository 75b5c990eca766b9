//! Sets of storyboards. A file is parsed when it is first needed, and once.

mod fetch;
mod release;
mod select;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub use self::fetch::Archives;
pub(crate) use self::release::{Release, inside, minor_line, on_the_wire};
pub use self::select::{PLATFORM_TYPES, PlatformType, Selection};
use super::format::{Reading, Storyboard, seeds_own_account, yaml};
use super::value::items;
use crate::{Error, Result};

/// The path and text of every file in the crate's `storyboards` folder.
static BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/storyboards.rs"));

/// A set of storyboards, with the schemas that judge them.
#[derive(Debug)]
pub struct Bundle {
    release: Arc<Release>,
    reading: Reading,
    /// The `index.json` of an official bundle.
    index: Value,
    entries: Vec<StoryFile>,
}

#[derive(Debug)]
struct StoryFile {
    /// Its path in the bundle, with forward slashes.
    name: String,
    origin: Origin,
    parsed: OnceLock<Option<Storyboard>>,
}

#[derive(Debug)]
enum Origin {
    Embedded(&'static str),
    File(PathBuf),
}

impl StoryFile {
    fn new(name: &str, origin: Origin) -> StoryFile {
        StoryFile { name: name.to_owned(), origin, parsed: OnceLock::new() }
    }

    fn text(&self) -> Result<String> {
        match &self.origin {
            Origin::Embedded(text) => Ok((*text).to_owned()),
            Origin::File(path) => yaml::read_text(path),
        }
    }

    /// Whether this is the file `group`, or lies in the folder `group`.
    fn is_in(&self, group: &str) -> bool {
        let rest = self.name.strip_prefix(group);
        rest.is_some_and(|rest| rest.starts_with('/') || rest == ".yaml" || rest == ".yml")
    }
}

impl Bundle {
    /// The version of the official storyboards that is run when none is named.
    pub const DEFAULT_VERSION: &str = "3.1.18";

    /// The storyboards that ship in this crate.
    pub fn builtin() -> Bundle {
        let stories = BUILTIN.iter().filter(|(name, _)| is_story_name(name));
        let entries =
            stories.map(|(name, text)| StoryFile::new(name, Origin::Embedded(text))).collect();
        Bundle {
            release: Arc::new(Release::pinned()),
            reading: Reading::Literal,
            index: Value::Null,
            entries,
        }
    }

    /// The official storyboards of a version, fetched on first use and then read from the cache.
    ///
    /// # Errors
    /// As for [`Archives::fetch`].
    pub async fn official(version: &str) -> Result<Bundle> {
        Bundle::from_dir(Archives::from_env()?.fetch(version).await?)
    }

    /// The storyboards in a folder. One with an `index.json` is an official bundle.
    ///
    /// # Errors
    /// The folder cannot be read, or the schemas of its version are not beside it.
    pub fn from_dir(folder: impl AsRef<Path>) -> Result<Bundle> {
        Bundle::open(folder.as_ref(), None)
    }

    /// The storyboards in a folder, judged by the schemas in another.
    ///
    /// # Errors
    /// Either folder cannot be read.
    pub fn with_schemas(folder: impl AsRef<Path>, schemas: impl AsRef<Path>) -> Result<Bundle> {
        Bundle::open(folder.as_ref(), Some(schemas.as_ref()))
    }

    /// The built-in storyboards, judged by the schemas in a folder.
    ///
    /// # Errors
    /// The folder cannot be read.
    pub fn builtin_with_schemas(schemas: impl AsRef<Path>) -> Result<Bundle> {
        let release = Release::new(crate::types::SPEC_VERSION, None, Some(schemas.as_ref()))?;
        Ok(Bundle { release: Arc::new(release), ..Bundle::builtin() })
    }

    fn open(folder: &Path, schemas: Option<&Path>) -> Result<Bundle> {
        let listing = folder.join("index.json");
        let (index, reading): (Value, _) = if listing.is_file() {
            let index = serde_json::from_str(&yaml::read_text(&listing)?);
            let index =
                index.map_err(|error| Error::config(format!("{}: {error}", listing.display())))?;
            (index, Reading::Official)
        } else {
            (Value::Null, Reading::Literal)
        };
        let versions = ["adcp_version", "published_version"].map(|key| index[key].as_str());
        let version = versions.into_iter().flatten().find(|version| *version != "latest");
        let mut release =
            Release::new(version.unwrap_or(crate::types::SPEC_VERSION), Some(folder), schemas)?;

        let mut entries = Vec::new();
        if reading == Reading::Official {
            for name in items(&index["universal"]).iter().filter_map(Value::as_str) {
                let name = format!("universal/{name}.yaml");
                let path = inside(folder, &name).filter(|path| path.is_file());
                entries.extend(path.map(|path| StoryFile::new(&name, Origin::File(path))));
            }
            for group in
                ["protocols", "specialisms"].iter().filter(|group| folder.join(group).is_dir())
            {
                walk(&folder.join(group), &format!("{group}/"), &mut entries)?;
            }
            release.isolates_accounts = minor_line(&release.version) >= (3, 2)
                && entries
                    .iter()
                    .any(|entry| entry.text().is_ok_and(|text| seeds_own_account(&text)));
        } else {
            walk(folder, "", &mut entries)?;
        }
        Ok(Bundle { release: Arc::new(release), reading, index, entries })
    }

    /// The same storyboards under another reading.
    #[must_use]
    pub fn reading(mut self, reading: Reading) -> Bundle {
        self.entries.iter_mut().for_each(|entry| drop(entry.parsed.take()));
        Bundle { reading, ..self }
    }

    /// The protocol version that its storyboards speak.
    pub fn version(&self) -> &str {
        &self.release.version
    }

    /// Reads a storyboard file from anywhere, to be run with this bundle's version and schemas.
    /// One from outside the bundle gets the [`Reading::Literal`].
    ///
    /// # Errors
    /// The file cannot be read, or holds a mistake.
    pub fn file(&self, path: impl AsRef<Path>) -> Result<Storyboard> {
        let path = path.as_ref();
        let real = |path: &Path| path.canonicalize().ok();
        let folder = self.release.folder.as_deref().and_then(real);
        let is_own = folder.zip(real(path)).is_some_and(|(folder, path)| path.starts_with(folder));
        let reading = if is_own { self.reading } else { Reading::Literal };
        Storyboard::load(
            &path.display().to_string(),
            yaml::read_text(path)?,
            &self.release,
            reading,
        )
    }

    /// The storyboard with this id.
    ///
    /// # Errors
    /// There is none, or a file holds a mistake.
    pub fn get(&self, id: &str) -> Result<Storyboard> {
        self.find(id)?.ok_or_else(|| {
            Error::config(format!(
                "no storyboard is named `{id}`; `adcp storyboard list` shows them"
            ))
        })
    }

    /// Every storyboard.
    ///
    /// # Errors
    /// A file holds a mistake.
    pub fn all(&self) -> Result<Vec<Storyboard>> {
        self.load_each(self.entries.iter())
    }

    fn find(&self, id: &str) -> Result<Option<Storyboard>> {
        let mut parsed = self.entries.iter().filter_map(|entry| entry.parsed.get()?.as_ref());
        if let Some(story) = parsed.find(|story| story.id() == id) {
            return Ok(Some(story.clone()));
        }
        // A file is usually named after its id, and none can have an id that its text lacks.
        let last = id.rsplit('/').next().unwrap_or(id);
        let mut unread: Vec<_> =
            self.entries.iter().filter(|entry| entry.parsed.get().is_none()).collect();
        unread.sort_by_cached_key(|entry| !entry.name.replace('-', "_").contains(last));
        for entry in unread {
            if entry.text()?.contains(id)
                && let Some(story) = self.load(entry)?.filter(|story| story.id() == id)
            {
                return Ok(Some(story));
            }
        }
        Ok(None)
    }

    fn group(&self, group: &str) -> Result<Vec<Storyboard>> {
        self.load_each(self.entries.iter().filter(|entry| entry.is_in(group)))
    }

    fn load_each<'a>(
        &self,
        entries: impl Iterator<Item = &'a StoryFile>,
    ) -> Result<Vec<Storyboard>> {
        entries.filter_map(|entry| self.load(entry).transpose()).collect()
    }

    fn load(&self, entry: &StoryFile) -> Result<Option<Storyboard>> {
        if let Some(parsed) = entry.parsed.get() {
            return Ok(parsed.clone());
        }
        let text = entry.text()?;
        let name = match &entry.origin {
            Origin::Embedded(_) => format!("adcp/storyboards/{}", entry.name),
            Origin::File(path) => path.display().to_string(),
        };
        // Official bundles keep reference documents among their storyboards.
        let is_story = self.index.is_null() || text.lines().any(|line| line.starts_with("phases:"));
        let story = is_story
            .then(|| Storyboard::load(&name, text, &self.release, self.reading))
            .transpose()?;
        Ok(entry.parsed.get_or_init(|| story).clone())
    }
}

fn is_story_name(name: &str) -> bool {
    let is_data = name.starts_with("test-kits/") || name.starts_with("test-vectors/");
    (name.ends_with(".yaml") || name.ends_with(".yml")) && !is_data
}

/// Adds the storyboards under a folder: its `index.yaml`, then the rest by name.
fn walk(folder: &Path, prefix: &str, entries: &mut Vec<StoryFile>) -> Result<()> {
    let listed = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut listed =
        listed.map_err(|error| Error::config(format!("{}: {error}", folder.display())))?;
    listed.sort_by_key(|item| (item.file_name() != "index.yaml", item.file_name()));
    for item in listed {
        let name = format!("{prefix}{}", item.file_name().to_string_lossy());
        if item.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&item.path(), &format!("{name}/"), entries)?;
        } else if is_story_name(&name) {
            entries.push(StoryFile::new(&name, Origin::File(item.path())));
        }
    }
    Ok(())
}
