//! `force_media_buy_purge`. The overlay hides the buy, and the upstream and the idempotency keys stay as they are.

use std::collections::HashSet;

use serde_json::Value;

use super::held::Held;
use super::reads;
use crate::Result;
use crate::controller::fixtures::transition;
use crate::controller::{Refusal, table, text};
use crate::server::Call;
use crate::store::Table;
use crate::types::json::Node;

fn purged(call: Call<'_>) -> Table<'_, String> {
    table(call, "purged_media_buy")
}

pub(super) async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "media_buy_id")?;
    if is_purged(call, id).await? {
        return Ok(transition("purged", "purged"));
    }
    let row =
        reads::upstream_row(call, id).await?.ok_or_else(|| Refusal::not_found("media buy"))?;
    let status = Held::table(call).get(id).await?.unwrap_or_default().status(&row.status);
    purged(call).put(id, &id.to_owned()).await?;
    Ok(transition(status.as_str(), "purged"))
}

pub(super) async fn is_purged(call: Call<'_>, id: &str) -> Result<bool> {
    Ok(purged(call).get(id).await?.is_some())
}

/// Takes the rows of purged buys out of a list, and says whether there were any.
pub(super) async fn hide<Row>(
    call: Call<'_>,
    rows: &mut Vec<Row>,
    id: impl Fn(&Row) -> &str,
) -> Result<bool> {
    let (purged, before) = (HashSet::<String>::from_iter(purged(call).all().await?), rows.len());
    rows.retain(|row| !purged.contains(id(row)));
    let has_hidden = rows.len() != before;
    if has_hidden {
        call.touched_overlay();
    }
    Ok(has_hidden)
}

/// Frees the id of a purged buy for a new one.
pub(super) async fn forget(call: Call<'_>, id: &str) -> Result<()> {
    purged(call).delete(id).await
}
