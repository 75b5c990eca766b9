//! The features of a creative that can be judged from its manifest alone.

use serde_json::json;

use super::{Assets, Catalog, checks};
use crate::types::json::{Doc, Node};
use crate::types::{
    CreativeFeatureResult, CreativeFeatureResultValue, CreativeManifest,
    GetCreativeFeaturesRequest, GovernanceCapabilitiesCreativeFeature,
    GovernanceCapabilitiesCreativeFeatureType, Wire,
};
use crate::{Error, Result};

const ASSETS: &str = pointer!(GetCreativeFeaturesRequest.creative_manifest.assets);

struct Feature {
    id: &'static str,
    description: &'static str,
    test: fn(&Catalog, &CreativeManifest) -> Result<()>,
}

const FEATURES: [Feature; 2] = [
    Feature {
        id: "format_conformance",
        description: "The creative fits one of this agent's formats.",
        test: fits_a_format,
    },
    Feature {
        id: "https_assets",
        description: "The address of every asset uses HTTPS.",
        test: uses_https,
    },
];

/// The features, as the capabilities list them.
pub(crate) fn features() -> impl Iterator<Item = GovernanceCapabilitiesCreativeFeature> {
    FEATURES.iter().map(|feature| {
        let binary = GovernanceCapabilitiesCreativeFeatureType::Binary;
        GovernanceCapabilitiesCreativeFeature::new(feature.id, binary)
            .description(feature.description)
    })
}

pub(crate) fn evaluate(
    request: &GetCreativeFeaturesRequest,
    catalog: &Catalog,
) -> Result<Vec<CreativeFeatureResult>> {
    let asked = request.feature_ids.as_deref();
    let is_unknown = |id: &String| FEATURES.iter().all(|feature| feature.id != id);
    if let Some(index) = asked.unwrap_or_default().iter().position(is_unknown) {
        let at = pointer!(GetCreativeFeaturesRequest.feature_ids[index]);
        return Err(Error::invalid(at, "this feature is not in governance.creative_features"));
    }
    let is_asked = |own: &&Feature| asked.is_none_or(|ids| ids.iter().any(|id| id == own.id));
    let judge = |feature: &Feature| {
        let fault = (feature.test)(catalog, &request.creative_manifest).err();
        let value = CreativeFeatureResultValue::Bool(fault.is_none());
        let mut result = CreativeFeatureResult::new(feature.id, value);
        result.details =
            fault.map(|fault| json!({ "field": fault.field_path(), "message": fault.message() }));
        result
    };
    Ok(FEATURES.iter().filter(is_asked).map(judge).collect())
}

fn fits_a_format(catalog: &Catalog, creative: &CreativeManifest) -> Result<()> {
    let unknown = || catalog.unsupported(pointer!(GetCreativeFeaturesRequest.creative_manifest));
    let format = catalog.format_of_manifest(creative).ok_or_else(unknown)?;
    checks::check(format, &creative.assets, ASSETS)
}

fn uses_https(_: &Catalog, creative: &CreativeManifest) -> Result<()> {
    let components = creative.component_assets.iter().flat_map(|all| all.values());
    for asset in components.chain([&creative.assets]).flat_map(|own| Assets::of(own).all()) {
        let text = asset.to_vec();
        let doc = Doc::parse_written(&text).map_err(Error::internal)?;
        if let Some(address) = insecure_address(doc.root()) {
            return Err(Error::invalid(ASSETS, format!("{address:.200} does not use HTTPS")));
        }
    }
    Ok(())
}

/// Every type of asset has its address in a `url`, and so do the assets within one, such as a card's image.
fn insecure_address(asset: Node<'_>) -> Option<&str> {
    let is_https = |url: &str| url.get(..8).is_some_and(|own| own.eq_ignore_ascii_case("https://"));
    let own = asset.get(field!(UrlAsset.url)).and_then(Node::as_str).filter(|url| !is_https(url));
    own.or_else(|| asset.entries().find_map(|(_, inner)| insecure_address(inner)))
}
