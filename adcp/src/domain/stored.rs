//! Wire types inside the SDK's own records: `#[serde(with = "stored")]`.
//!
//! The wire types implement serde's traits by way of a `Value`. These go straight to and from the text.

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::types::Wire;
use crate::types::json::Doc;

pub(crate) fn serialize<W: Wire, S: Serializer>(value: &W, to: S) -> Result<S::Ok, S::Error> {
    let text = String::from_utf8(value.to_vec()).map_err(S::Error::custom)?;
    RawValue::from_string(text).map_err(S::Error::custom)?.serialize(to)
}

pub(crate) fn deserialize<'de, W: Wire, D: Deserializer<'de>>(from: D) -> Result<W, D::Error> {
    let text = Box::<RawValue>::deserialize(from)?;
    let doc = Doc::parse_written(text.get().as_bytes()).map_err(D::Error::custom)?;
    W::read(doc.root()).map_err(D::Error::custom)
}
