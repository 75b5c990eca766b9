//! JSON Schema (draft-07) validation of parsed documents.
//!
//! ```
//! use adcp::schema::Schemas;
//! use adcp::types::json::Doc;
//!
//! let schema = Schemas::pinned().get("media-buy/get-products-request.json")?;
//! let request = Doc::parse(br#"{"buying_mode": "brief", "brief": 7}"#)?;
//! let issues = schema.validate(request.root()).unwrap_err();
//! assert_eq!(issues[0].to_string(), "/brief: must be a string, not a number");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compile;
mod explain;
mod format;
mod library;
mod limit;
mod logic;
mod outline;
mod pattern;
mod rule;
mod table;

pub use super::Issue;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use adcp_types::ToolInfo;
use adcp_types::json::Node;
use serde_json::Value;

use library::Library;
use rule::{Rule, Run};

/// The most issues that one validation reports.
pub const MAX_ISSUES: usize = 100;

/// One release's schemas. Each part is read and compiled when a document first reaches it.
#[derive(Clone)]
pub struct Schemas(Arc<Library>);

impl Schemas {
    /// The schemas that the types were generated from. They are embedded in the program.
    pub fn pinned() -> &'static Schemas {
        static PINNED: LazyLock<Schemas> = LazyLock::new(|| Schemas(Arc::new(Library::new(None))));
        &PINNED
    }

    /// The embedded schemas of an earlier release that agents still serve: `3.0` or `3.1`.
    pub fn earlier(release: &str) -> Option<Schemas> {
        static EARLIER: LazyLock<Vec<(String, Schemas)>> = LazyLock::new(|| {
            let releases = super::Version::supported().map(|own| own.to_string());
            let of =
                |name: String| Library::earlier(&name).map(|own| (name, Schemas(Arc::new(own))));
            releases.filter_map(of).collect()
        });
        EARLIER.iter().find(|own| own.0 == release).map(|own| own.1.clone())
    }

    /// The schemas under `dir`, the folder of a release that holds `core/`.
    ///
    /// References are followed within that folder only; none is fetched.
    pub fn from_dir(dir: impl AsRef<Path>) -> Result<Schemas, SchemaError> {
        let dir = dir.as_ref();
        dir.read_dir().map_err(|error| SchemaError::new(dir.display(), error))?;
        Ok(Schemas(Arc::new(Library::new(Some(dir.to_owned())))))
    }

    /// The schema at a path such as `core/product.json`, which may end in a `#/pointer`.
    pub fn get(&self, reference: &str) -> Result<Schema, SchemaError> {
        let rule = self.0.rule(&[self.0.open(reference)?])?;
        Ok(Schema { library: self.0.clone(), rule })
    }

    /// The JSON of a schema. Each `$ref` in it is a path that [`get`](Schemas::get) takes.
    pub fn source(&self, reference: &str) -> Result<Value, SchemaError> {
        Ok(self.0.open(reference)?.value().clone())
    }

    /// A tool's request schema, cut to `bytes` for `tools/list`. It has no references.
    ///
    /// It has every top-level member, and as much below them as fits, required members first. It
    /// leaves rules out and adds none, so every valid request fits it. If these schemas lack the
    /// tool, it allows any object.
    pub fn input_schema(&self, tool: &ToolInfo, bytes: usize) -> Value {
        self.input_schema_without(tool, bytes, &|_| false, &[])
    }

    /// The same, without the optional fields that `omit` picks by their pointers, which have no indexes,
    /// and with the `meanings` of the top-level fields.
    pub(crate) fn input_schema_without(
        &self,
        tool: &ToolInfo,
        bytes: usize,
        omit: &dyn Fn(&str) -> bool,
        meanings: &[(&str, &str)],
    ) -> Value {
        let outline = self
            .0
            .open(tool.request_schema)
            .and_then(|root| outline::outline(&self.0, root, bytes, omit, meanings));
        outline.unwrap_or_else(|error| {
            tracing::warn!(tool = tool.name, %error, "no input schema");
            serde_json::json!({"type": "object"})
        })
    }
}

impl fmt::Debug for Schemas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schemas").field(&self.0.dir()).finish()
    }
}

/// One schema, ready to validate. Clones share their compiled form.
#[derive(Clone)]
pub struct Schema {
    library: Arc<Library>,
    rule: Arc<Rule>,
}

impl Schema {
    /// Checks `node`, and lists its faults if it has any, up to [`MAX_ISSUES`].
    ///
    /// If `node` reaches a part of the schema that cannot be compiled, it is never valid: the one
    /// issue has the keyword `schema` and says why.
    pub fn validate(&self, node: Node<'_>) -> Result<(), Vec<Issue>> {
        let mut run = Run::of(&self.library, node);
        let valid = self.rule.holds(node, &mut run);
        let issues = if valid { Vec::new() } else { explain::issues(&self.rule, node, &mut run) };
        match run.broken {
            Some(error) => {
                Err(vec![Issue::new("", "schema", format!("cannot be checked: {error}"))])
            }
            None if valid => Ok(()),
            None => Err(issues),
        }
    }

    /// Whether [`validate`](Schema::validate) would pass. It spends no time on saying why not.
    pub fn is_valid(&self, node: Node<'_>) -> bool {
        let mut run = Run::of(&self.library, node);
        self.rule.holds(node, &mut run) && run.broken.is_none()
    }

    /// Compiles all that this schema can reach, to find an unknown keyword or a dead reference now.
    pub fn compile_all(&self) -> Result<(), SchemaError> {
        compile::reach_all(&self.library, &self.rule)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}

/// A schema that is missing or cannot be used. The text names the file, the place and the cause.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaError(String);

impl SchemaError {
    fn new(place: impl fmt::Display, cause: impl fmt::Display) -> SchemaError {
        SchemaError(format!("{place}: {cause}"))
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SchemaError {}
