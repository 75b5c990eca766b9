//! The authenticated principal.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Who is calling, as the server's authenticator established it.
///
/// Idempotency keys, tasks and ids belong to the caller's name, so a name must be stable and unique.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caller(Option<Arc<Principal>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Principal {
    name: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    attributes: Map<String, Value>,
}

impl Caller {
    /// The principal `name`.
    pub fn new(name: impl Into<String>) -> Caller {
        Caller(Some(Arc::new(Principal { name: name.into(), attributes: Map::new() })))
    }

    /// A caller that presented no credential.
    pub fn anonymous() -> Caller {
        Caller(None)
    }

    /// Adds a fact that the credential proved, for the resolver. It is stored with the caller's tasks.
    pub fn with(mut self, attribute: impl Into<String>, value: impl Into<Value>) -> Caller {
        if let Some(principal) = &mut self.0 {
            Arc::make_mut(principal).attributes.insert(attribute.into(), value.into());
        }
        self
    }

    /// The name, which is empty for an anonymous caller.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("", |principal| &principal.name)
    }

    /// Whether no credential was presented.
    pub fn is_anonymous(&self) -> bool {
        self.name().is_empty()
    }

    /// A fact that the credential proved.
    pub fn attribute(&self, attribute: &str) -> Option<&Value> {
        self.0.as_ref()?.attributes.get(attribute)
    }
}
