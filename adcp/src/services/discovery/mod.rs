//! Products: the catalog, and discovery.

pub(crate) mod catalog;
mod get_products;
pub(crate) mod index;
pub(crate) mod query;
mod selection;
mod seller;
pub(crate) mod stored_products;
mod validity;

pub(crate) use get_products::select;
pub(crate) use selection::has_match;

use crate::Result;
use crate::server::Registry;
use crate::types::Tool;
use crate::types::tools::GetProducts;

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if registry.handles(GetProducts::INFO) {
        let index = index::Index::new(registry.setting().copied().unwrap_or_default());
        registry.settings.insert(index);
        registry.service::<get_products::Discovery>();
        registry.tools[GetProducts::INFO.index].salvage = Some(validity::salvage);
    }
    Ok(())
}
