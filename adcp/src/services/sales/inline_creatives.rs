//! Takes the inline creatives out of a request's packages, and leaves assignments in their place.

use crate::domain::buy::purchase;
use crate::server::Call;
use crate::types::tools::SyncCreatives;
use crate::types::{CreativeAsset, CreativeAssignment};

/// Adds an assignment for each inline creative.
pub(super) fn assign_inline(
    inline: Option<&[CreativeAsset]>,
    assigned: &mut Option<Vec<CreativeAssignment>>,
) {
    if let Some(inline) = inline {
        assigned.get_or_insert_default().extend(inline.iter().map(purchase::assignment));
    }
}

/// The inline creatives of a request, each with its pointer.
#[derive(Default)]
pub(super) struct Inline(pub Vec<(String, CreativeAsset)>);

impl Inline {
    /// Takes a package's creatives, and leaves assignments in their place. An agent with no library gets them as they came.
    pub fn take(
        &mut self,
        call: Call<'_>,
        (list, index): (&str, usize),
        creatives: &mut Option<Vec<CreativeAsset>>,
        assigned: &mut Option<Vec<CreativeAssignment>>,
    ) {
        let taken = if call.handles::<SyncCreatives>() {
            assign_inline(creatives.as_deref(), assigned);
            creatives.take()
        } else {
            creatives.clone()
        };
        let place = |at: usize| format!("{list}/{index}{}", pointer!(PackageRequest.creatives[at]));
        self.0.extend(taken.into_iter().flatten().enumerate().map(|(at, own)| (place(at), own)));
    }
}
