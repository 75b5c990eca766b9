//! The filters of `list_transformers`.

use std::collections::HashSet;
use std::hash::Hash;

use crate::types::Url;
use crate::types::{FormatId, ListTransformersRequest, Transformer};

/// Keeps the transformers that pass every filter of the request.
pub(crate) fn select(transformers: &mut Vec<Transformer>, request: &ListTransformersRequest) {
    let ids = AnyOf::new(&request.transformer_ids, String::as_str);
    let outputs = AnyOf::new(&request.output_capability_ids, String::as_str);
    let kinds = AnyOf::new(&request.input_format_kinds, |kind| kind.as_str());
    let named_inputs = AnyOf::new(&request.input_format_ids, identity);
    let named_outputs = AnyOf::new(&request.output_format_ids, identity);
    let search = request.name_search.as_deref().unwrap_or_default().to_lowercase();
    transformers.retain(|own| {
        let own_kinds = own.input_formats.iter().flatten().filter_map(|input| input.format_kind());
        own.name.to_lowercase().contains(&search)
            && ids.has([own.transformer_id.as_str()])
            && outputs.has(own.output_capability_ids.iter().flatten().map(String::as_str))
            && kinds.has(own_kinds)
            && named_inputs.has(own.input_format_ids.iter().flatten().map(identity))
            && named_outputs.has(own.output_format_ids.iter().flatten().map(identity))
    });
}

/// What two names of one format have in common.
fn identity(name: &FormatId) -> (Url, String) {
    (name.agent_url.clone(), name.id.clone())
}

/// The values of one filter. A filter that was not sent passes everything.
struct AnyOf<K>(Option<HashSet<K>>);

impl<K: Eq + Hash> AnyOf<K> {
    fn new<'a, T>(asked: &'a Option<Vec<T>>, key: impl Fn(&'a T) -> K) -> Self {
        AnyOf(asked.as_ref().map(|all| all.iter().map(key).collect()))
    }

    fn has(&self, own: impl IntoIterator<Item = K>) -> bool {
        self.0.as_ref().is_none_or(|asked| own.into_iter().any(|key| asked.contains(&key)))
    }
}
