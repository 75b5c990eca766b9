//! Products: the catalog, and discovery.

pub(crate) mod catalog;
pub(crate) mod index;
mod kept;
mod validity;

use crate::Result;
use crate::server::Registry;
use crate::types::Tool;
use crate::types::tools::GetProducts;

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if registry.handles(GetProducts::INFO) {
        let index = index::Index::new(registry.setting().copied().unwrap_or_default());
        registry.settings.insert(index);
    }
    Ok(())
}
