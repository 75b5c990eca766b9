//! Converts between wire types that the schemas define twice.

use crate::types::Wire;
use crate::types::json::Doc;

/// One wire type as its twin, such as a `CreativeAsset` as a `CreativeToSync`. A field that the twin lacks is dropped.
pub(crate) fn twin<To: Wire>(from: &impl Wire) -> crate::Result<To> {
    let text = from.to_vec();
    let doc = Doc::parse_written(&text).map_err(crate::Error::internal)?;
    To::read_defined(doc.root()).map_err(crate::Error::internal)
}
