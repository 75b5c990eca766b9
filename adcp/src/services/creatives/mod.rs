//! The creative library, for any agent that has one, and the creatives of packages.

mod assigning;
pub(crate) mod claims;
pub(crate) mod follow_up;
pub(crate) mod inline;
pub(crate) mod library;
pub(crate) mod lifecycle;
pub(crate) mod list_creative_formats;
pub(crate) mod list_creatives;
mod rows;
mod screening;
mod suitability;
mod sync_creatives;
pub(crate) mod trafficking;
mod v1;
pub(crate) mod validate_input;
pub(crate) mod verifier;

use crate::Result;
use crate::server::Registry;
use crate::services::discovery::catalog;
use crate::services::{declare_at, studio};
use crate::types::Tool;
use crate::types::tools::{
    GetProducts, ListCreativeFormats, ListCreatives, SyncCreatives, ValidateInput,
};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    let syncs = registry.handles(SyncCreatives::INFO);
    let lists = registry.handles(ListCreatives::INFO);
    if syncs {
        registry.service::<sync_creatives::Syncing>();
    }
    if lists {
        registry.serve::<ListCreatives>(|own, call| Box::pin(list_creatives::serve(own, call)));
    }
    if syncs && lists {
        let library = pointer!(GetAdcpCapabilitiesResponse.creative.has_creative_library);
        declare_at(registry, library, true.into());
    }
    if registry.handles(ListCreativeFormats::INFO)
        || studio::named_formats(registry).is_some()
        || catalog::is_complete(registry)
    {
        registry.serve::<ListCreativeFormats>(|request, call| {
            Box::pin(list_creative_formats::serve(request, call))
        });
    }
    if registry.handles(GetProducts::INFO) && !registry.handles(ValidateInput::INFO) {
        registry.serve::<ValidateInput>(|own, call| Box::pin(validate_input::serve(own, call)));
    }
    Ok(())
}
