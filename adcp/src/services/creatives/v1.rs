//! What a sync that an earlier release deferred has left with its task.

use std::collections::HashMap;

use crate::Result;
use crate::server::Call;
use crate::types::{CreativeId, SyncedCreative};

/// The rows of the creatives that were kept from the handler.
pub(super) fn refused(call: Call<'_>) -> Result<HashMap<CreativeId, SyncedCreative>> {
    let mut rows = Vec::new();
    for note in ["refused_creatives", "misfit_creatives"] {
        rows.extend(call.noted::<Vec<SyncedCreative>>(note)?.unwrap_or_default());
    }
    Ok(rows.into_iter().map(|row| (row.creative_id.clone(), row)).collect())
}
