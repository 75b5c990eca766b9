//! Catalogs, and the selection of their items.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{Definition, Outcome, Synced};
use crate::types::{Catalog, CatalogAction as Action, CatalogAsset, CatalogType, SyncedCatalog};
use crate::{Error, Result};

/// What the buyer has said of a catalog.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CatalogDefinition {
    name: Option<String>,
    /// The items that were sent inline, which previews show.
    pub items: Option<Items>,
    /// Whether a feed supplies the items, so that any which were sent earlier are out of date.
    #[serde(default)]
    from_feed: bool,
}

/// A catalog's items as JSON text, which takes far less memory than their values.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::redundant_allocation, reason = "moving the text into an `Arc` would copy it")]
pub(crate) struct Items(Arc<Box<RawValue>>);

impl Items {
    pub fn values(&self) -> Result<Vec<Value>> {
        serde_json::from_str(self.0.get()).map_err(Error::internal)
    }
}

impl PartialEq for Items {
    fn eq(&self, other: &Items) -> bool {
        self.0.get() == other.0.get()
    }
}

impl CatalogDefinition {
    pub fn of(catalog: &Catalog) -> Result<Self> {
        let items = catalog.items.as_ref().map(to_raw_value).transpose();
        Ok(CatalogDefinition {
            name: catalog.name.clone(),
            items: items.map_err(Error::internal)?.map(|text| Items(text.into())),
            from_feed: catalog.url.is_some(),
        })
    }
}

impl Definition for CatalogDefinition {
    fn over(self, earlier: Self) -> Self {
        let name = self.name.or(earlier.name);
        if self.from_feed || self.items.is_some() {
            CatalogDefinition { name, ..self }
        } else {
            CatalogDefinition { name, ..earlier }
        }
    }
}

impl Synced for SyncedCatalog {
    type Definition = CatalogDefinition;

    const LIST: &'static str = field!(SyncCatalogsRequest.catalogs);
    const ID: &'static str = field!(Catalog.catalog_id);

    fn id(&self) -> &str {
        &self.catalog_id
    }

    fn outcome(&self) -> Outcome {
        match self.action {
            Action::Created | Action::Updated | Action::Unchanged => Outcome::Exists,
            Action::Deleted => Outcome::Deleted,
            _ => Outcome::Failed,
        }
    }

    fn at_rest(mut self) -> Self {
        self.action = Action::Unchanged;
        self.changes = None;
        self.errors = None;
        self.warnings = None;
        self
    }

    fn show(&mut self, _: &CatalogDefinition, _: bool) {}
}

/// The keys by which `ids` selects an item of this type of catalog. Items are free-form JSON, which has no generated type.
fn item_keys(kind: &CatalogType) -> &'static [&'static str] {
    match kind {
        CatalogType::Offering => &["offering_id"],
        CatalogType::Store => &["store_id"],
        CatalogType::Hotel => &["hotel_id"],
        CatalogType::Flight => &["flight_id"],
        CatalogType::Job => &["job_id"],
        CatalogType::Vehicle => &["vehicle_id"],
        CatalogType::RealEstate => &["listing_id"],
        CatalogType::Education => &["program_id"],
        CatalogType::Destination => &["destination_id"],
        CatalogType::App => &["app_id"],
        _ => &["item_id", "id", "sku"],
    }
}

/// Leaves the items that the asset's filters select, up to `limit`.
pub(crate) fn narrow(catalog: &mut CatalogAsset, limit: Option<i64>) {
    let Some(items) = &mut catalog.items else { return };
    keep(items, item_keys(&catalog.type_), catalog.ids.as_deref());
    keep(items, &["gtin"], catalog.gtins.as_deref());
    keep(items, &[field!(Catalog.tags)], catalog.tags.as_deref());
    keep(items, &[field!(Catalog.category)], catalog.category.as_ref().map(std::slice::from_ref));
    items.truncate(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX));
}

/// Keeps the items in which one of `keys` has, or lists, a `wanted` value.
fn keep(items: &mut Vec<Value>, keys: &[&str], wanted: Option<&[String]>) {
    let Some(wanted) = wanted else { return };
    let wanted: HashSet<&str> = wanted.iter().map(String::as_str).collect();
    let is_wanted = |value: &Value| value.as_str().is_some_and(|value| wanted.contains(value));
    items.retain(|item| {
        keys.iter().any(|key| match &item[key] {
            Value::Array(values) => values.iter().any(is_wanted),
            value => is_wanted(value),
        })
    });
}
