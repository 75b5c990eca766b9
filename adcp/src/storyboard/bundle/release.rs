//! What a set of storyboards is judged by: a protocol version, its schemas and its data files.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use serde_json::Value;

use crate::schema::{Issue, Schemas};
use crate::storyboard::format::yaml;
use crate::storyboard::value::items;
use crate::types::json::Doc;
use crate::{Error, Result};

pub(crate) struct Release {
    pub version: String,
    pub folder: Option<PathBuf>,
    /// Whether a storyboard of the bundle seeds an account of its own, as those of a released 3.2 bundle do. The
    /// version cannot tell, because a prerelease's storyboards may be run under a release's version and schemas.
    pub isolates_accounts: bool,
    schemas: Option<Schemas>,
    signing_rules: OnceLock<Option<Value>>,
}

impl std::fmt::Debug for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Release({})", self.version)
    }
}

/// `name` under `folder`, unless it would lead out of it.
pub(crate) fn inside(folder: &Path, name: impl AsRef<Path>) -> Option<PathBuf> {
    let plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    name.as_ref().components().all(plain).then(|| folder.join(name))
}

/// The major and minor numbers of a version.
pub(crate) fn minor_line(version: &str) -> (u64, u64) {
    let mut numbers = version.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// A version as it goes on the wire: without its patch number.
pub(crate) fn on_the_wire(version: &str) -> String {
    let (major, minor) = minor_line(version);
    let prerelease = version.find('-').map_or("", |at| &version[at..]);
    format!("{major}.{minor}{prerelease}")
}

impl Release {
    pub fn pinned() -> Release {
        Release {
            version: crate::types::SPEC_VERSION.to_owned(),
            folder: None,
            isolates_accounts: false,
            schemas: None,
            signing_rules: OnceLock::new(),
        }
    }

    pub fn new(version: &str, folder: Option<&Path>, schemas: Option<&Path>) -> Result<Release> {
        let near = folder.and_then(|folder| schemas_near(folder, version));
        let schemas = match schemas.or(near.as_deref()) {
            Some(root) => {
                Some(Schemas::from_dir(root).map_err(|error| Error::config(error.to_string()))?)
            }
            None if minor_line(version) == minor_line(crate::types::SPEC_VERSION) => None,
            None => {
                return Err(Error::config(format!(
                    "no schemas of version {version} lie beside these storyboards; name their folder with --schema-root"
                )));
            }
        };
        let folder = folder.map(Path::to_owned);
        Ok(Release { version: version.to_owned(), folder, schemas, ..Release::pinned() })
    }

    fn schemas(&self) -> &Schemas {
        self.schemas.as_ref().unwrap_or_else(|| Schemas::pinned())
    }

    /// What is wrong with `value` under a schema, or why that schema cannot be had.
    pub fn issues(&self, schema: &str, value: &Value) -> Result<Vec<Issue>, String> {
        let schema = self.schemas().get(schema).map_err(|error| error.to_string())?;
        let text = value.to_string();
        let document = Doc::parse(text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(schema.validate(document.root()).err().unwrap_or_default())
    }

    pub fn has_schema(&self, schema: &str) -> bool {
        self.schemas().get(schema).is_ok()
    }

    /// The default that the capabilities schema gives the member at a dotted path.
    pub fn capability_default(&self, path: &str) -> Option<Value> {
        let root = self.schemas().source("protocol/get-adcp-capabilities-response.json").ok()?;
        let keys: Vec<_> = path.split('.').collect();
        self.default_in(&root, &keys, 0)
    }

    fn default_in(&self, schema: &Value, keys: &[&str], depth: usize) -> Option<Value> {
        let here = match keys.split_first() {
            None => schema.get("default").cloned(),
            Some((key, rest)) => {
                schema["properties"].get(key).and_then(|inner| self.default_in(inner, rest, 0))
            }
        };
        if here.is_some() || depth > 8 {
            return here;
        }
        let target = schema["$ref"].as_str().and_then(|target| self.schemas().source(target).ok());
        let target = target.as_ref().map(|target| -> &Value { target });
        target
            .into_iter()
            .chain(items(&schema["allOf"]))
            .find_map(|part| self.default_in(part, keys, depth + 1))
    }

    /// A YAML or JSON file of the bundle.
    pub fn data(&self, name: &str) -> Result<Value> {
        let name = name.trim_start_matches("static/");
        if let Some(path) = self.folder.as_ref().and_then(|folder| inside(folder, name)) {
            return yaml::read(&path);
        }
        match super::BUILTIN.iter().find(|(builtin, _)| *builtin == name) {
            Some((_, text)) => yaml::parse(name, text),
            None => Err(Error::config(format!(
                "`{name}` is read from a bundle; name one with --compliance-dir"
            ))),
        }
    }

    /// The `functional_dispatch` block of the bundle's test kits, which has the runner sign ordinary steps.
    pub fn signing_rules(&self) -> Option<&Value> {
        let of_kit = |name: &String| {
            let kit = self.data(&format!("test-kits/{name}")).ok()?;
            kit.get("functional_dispatch").cloned()
        };
        self.signing_rules
            .get_or_init(|| self.names_in("test-kits").iter().find_map(of_kit))
            .as_ref()
    }

    /// The names in a folder of the bundle, sorted.
    pub fn names_in(&self, name: &str) -> Vec<String> {
        let folder = self.folder.as_ref().and_then(|folder| inside(folder, name));
        let entries =
            folder.and_then(|folder| std::fs::read_dir(folder).ok()).into_iter().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}

/// Where the release archive and the npm package keep the schemas of a storyboard folder.
fn schemas_near(folder: &Path, version: &str) -> Option<PathBuf> {
    let in_package = |name: &str| folder.join("../../../dist/lib/schemas-data").join(name);
    [folder.join("../schemas"), in_package(version), in_package(&on_the_wire(version))]
        .into_iter()
        .find(|root| root.join("core").is_dir())
}
