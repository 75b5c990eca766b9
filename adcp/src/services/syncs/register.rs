//! The register of what each account has synced. It completes discovery, and serves later requests that name an id.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::domain::stored;
use crate::domain::syncs::{Definition, Outcome, Synced};
use crate::server::Call;
use crate::server::envelope::parsed;
use crate::store::{Table, Write};
use crate::{Error, Result};

/// One audience, catalog or event source.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Registered<S: Synced> {
    /// What the buyer has sent.
    pub definition: Option<S::Definition>,
    /// What the adapter last answered.
    #[serde(with = "stored")]
    pub row: S,
}

pub(crate) fn table<S: Synced>(call: Call<'_>) -> Table<'_, Registered<S>> {
    call.of_holder(S::LIST)
}

/// What a request asked, as its response needs it.
#[derive(Serialize, Deserialize)]
pub(super) struct Asked<D> {
    /// The definition of each item, by the buyer's id.
    pub sent: BTreeMap<String, D>,
    /// Whether it asks only what the account has.
    pub discovery: bool,
    pub dry_run: bool,
}

impl<D> Asked<D> {
    /// A request with these items, or with none for a discovery.
    pub fn new(items: Option<impl Iterator<Item = (String, D)>>) -> Asked<D> {
        let discovery = items.is_none();
        Asked { sent: items.into_iter().flatten().collect(), discovery, dry_run: false }
    }
}

/// Records the adapter's rows, and shows in each what the SDK holds for it.
///
/// A discovery also gets a row for each record that the adapter leaves out, and loses those that it says are deleted.
pub(super) async fn record<S: Synced>(
    call: Call<'_>,
    mut asked: Asked<S::Definition>,
    rows: &mut Vec<S>,
) -> Result<()> {
    let table = table::<S>(call);
    let ids: Vec<String> = rows.iter().map(|row| row.id().to_owned()).collect();
    let records = table.get_many(&ids).await?;
    for ((id, row), known) in ids.iter().zip(rows.iter_mut()).zip(records) {
        let write = match row.outcome() {
            Outcome::Failed => None,
            Outcome::Deleted => Some(Write::delete(table.key(id))),
            Outcome::Exists => {
                let record = updated(row, asked.sent.remove(id), known)?;
                Some(table.write(id, &record)?)
            }
        };
        if let Some(write) = write.filter(|_| !asked.dry_run) {
            call.stage(write);
            if row.outcome() == Outcome::Exists {
                call.remember(S::ID, id);
            }
        }
    }
    if asked.discovery {
        let answered: HashSet<&str> = ids.iter().map(String::as_str).collect();
        rows.retain(|row| row.outcome() != Outcome::Deleted);
        let others = table.all().await?.into_iter().map(|record| record.row.at_rest());
        rows.extend(others.filter(|row| !answered.contains(row.id())));
    }
    Ok(())
}

/// The record of an item that exists. It keeps what the adapter said earlier and does not say now.
fn updated<S: Synced>(
    row: &mut S,
    sent: Option<S::Definition>,
    known: Option<Registered<S>>,
) -> Result<Registered<S>> {
    let (earlier, earlier_row) = match known {
        Some(known) => (known.definition.unwrap_or_default(), Some(known.row)),
        None => (S::Definition::default(), None),
    };
    let definition = sent.unwrap_or_default().over(earlier.clone());
    row.show(&definition, definition != earlier);
    let mut kept = row.clone();
    if let Some(earlier_row) = earlier_row {
        kept.complete(parsed(&earlier_row.to_vec())?.root(), &[]).map_err(Error::internal)?;
    }
    Ok(Registered { definition: Some(definition), row: kept.at_rest() })
}
