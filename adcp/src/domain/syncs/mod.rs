//! Audiences, catalogs and event sources: what a buyer syncs under ids of its own.

pub(crate) mod audiences;
pub(crate) mod catalogs;
pub(crate) mod events;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde::{Serialize, de::DeserializeOwned};

use crate::types::{ErrorCode, Wire};
use crate::{Error, Result};

/// What a sync did to one item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Exists,
    Deleted,
    Failed,
}

/// One item's result, of any of the three tools.
pub(crate) trait Synced: Wire + Clone + Send + Sync {
    /// What the SDK keeps of the buyer's item. It holds no personal data.
    type Definition: Definition;

    /// The field that lists the items. It is also the kind of their records.
    const LIST: &'static str;
    /// The field that holds the buyer's id.
    const ID: &'static str;

    fn id(&self) -> &str;

    fn outcome(&self) -> Outcome;

    /// The row without what describes one sync, as a later discovery shows it.
    fn at_rest(self) -> Self;

    /// Shows what the SDK holds for the item. `changed` says whether this request changed that.
    fn show(&mut self, definition: &Self::Definition, changed: bool);
}

/// The fields of an item that the SDK stores, or applies to later requests.
pub(crate) trait Definition:
    Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync
{
    /// This definition, with the `earlier` value of each field that it leaves out.
    fn over(self, earlier: Self) -> Self;
}

/// Refuses a request whose items cannot be told apart, or that would delete everything by leaving its list out.
pub(crate) fn check_ids<'a, S: Synced>(
    ids: Option<impl Iterator<Item = &'a str>>,
    delete_missing: Option<bool>,
) -> Result<()> {
    let Some(mut ids) = ids else {
        if delete_missing != Some(true) {
            return Ok(());
        }
        let at = pointer!(SyncAudiencesRequest.delete_missing);
        return Err(Error::invalid(at, format!("send it with `{}`", S::LIST)));
    };
    let mut seen = HashSet::new();
    let Some(index) = ids.position(|id| id.is_empty() || !seen.insert(id)) else { return Ok(()) };
    let message = format!("each of `{}` needs a `{}` of its own", S::LIST, S::ID);
    Err(Error::new(ErrorCode::ValidationError, message).at(format!(
        "/{}/{index}/{}",
        S::LIST,
        S::ID
    )))
}
