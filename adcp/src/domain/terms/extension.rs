//! The SDK's own place in `ext`, for what the protocol has no field for. Only the SDK may write there.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The SDK's key in `ext`.
pub(crate) const EXTENSION: &str = "adcp_rust";

/// The key there by which a test account asks for what the upstream alone reports, and gets it.
pub(crate) const UPSTREAM_ONLY: &str = "upstream_only";

/// Removes whatever a buyer or a handler has put there.
pub(crate) fn clear(ext: &mut Option<Value>) {
    if let Some(Value::Object(others)) = ext {
        others.remove(EXTENSION);
    }
}

pub(crate) fn insert(ext: &mut Option<Value>, key: &str, value: impl Serialize) {
    let Ok(value) = serde_json::to_value(value) else { return };
    let all = ext.get_or_insert_default();
    if !all.is_object() {
        *all = Map::new().into();
    }
    if !all[EXTENSION].is_object() {
        all[EXTENSION] = Map::new().into();
    }
    all[EXTENSION][key] = value;
}

pub(super) fn get<T: DeserializeOwned>(ext: Option<&Value>, key: &str) -> Option<T> {
    T::deserialize(ext?.get(EXTENSION)?.get(key)?).ok()
}

/// On a package, the settings of its ad server that make one of its fields untrue.
#[cfg(all(feature = "media-buy", any(feature = "server", feature = "storyboard")))]
pub(crate) const DIFFERENCES: &str = "differences";
