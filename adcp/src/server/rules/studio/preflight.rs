//! `get_creative_features`, by which a buyer checks a creative before it syncs or builds one.

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::checks;
use crate::creative::Assets;
use crate::server::rules::values::typed;
use crate::server::rules::{Flow, Rules};
use crate::types::tools::GetCreativeFeatures;
use crate::types::{CreativeManifest, GetCreativeFeaturesRequest, Tool, Wire};
use crate::{Error, Result};

/// The setting that asks for the tool.
#[derive(Clone)]
pub(super) struct Preflight;

type Test = fn(&Catalog, &CreativeManifest) -> Result<()>;

/// Each feature's id, description and test.
const FEATURES: [(&str, &str, Test); 2] = [
    ("format_conformance", "The creative fits one of this agent's formats.", fits_a_format),
    ("https_assets", "The address of every asset uses HTTPS.", uses_https),
];

pub(super) fn supply(rules: &mut Rules) {
    if rules.setting::<Preflight>().is_none() || rules.handles(GetCreativeFeatures::INFO) {
        return;
    }
    let features = FEATURES
        .map(|(id, about, _)| json!({ "feature_id": id, "type": "binary", "description": about }));
    rules.declare(json!({ "governance": { "creative_features": features } }));
    rules.supply::<GetCreativeFeatures>(|request, call| {
        let results = evaluate(&request, Catalog::of(call).unwrap_or(&Catalog(Vec::new())));
        Box::pin(async { typed(&json!({ "results": results? })).map(Flow::Done) })
    });
}

fn evaluate(request: &GetCreativeFeaturesRequest, catalog: &Catalog) -> Result<Vec<Value>> {
    let asked = request.feature_ids.as_deref();
    let is_unknown = |id: &String| FEATURES.iter().all(|(own, ..)| own != id);
    if let Some(index) = asked.unwrap_or_default().iter().position(is_unknown) {
        let message = "this feature is not in governance.creative_features";
        return Err(Error::invalid(format!("/feature_ids/{index}"), message));
    }
    let wanted =
        FEATURES.iter().filter(|(id, ..)| asked.is_none_or(|ids| ids.iter().any(|own| own == id)));
    let results = wanted.map(|(id, _, test)| match test(catalog, &request.creative_manifest) {
        Ok(()) => json!({ "feature_id": id, "value": true }),
        Err(fault) => {
            let details = json!({ "field": fault.field_path(), "message": fault.message() });
            json!({ "feature_id": id, "value": false, "details": details })
        }
    });
    Ok(results.collect())
}

fn fits_a_format(catalog: &Catalog, creative: &CreativeManifest) -> Result<()> {
    let (name, kind) = (creative.format_id.as_deref(), creative.format_kind.as_ref());
    let format = catalog.matching(name, kind, &creative.assets);
    let format = format.ok_or_else(|| catalog.unsupported("/creative_manifest"))?;
    checks::check(format, &creative.assets, "/creative_manifest/assets")
}

fn uses_https(_: &Catalog, creative: &CreativeManifest) -> Result<()> {
    let is_https = |url: &str| url.get(..8).is_some_and(|own| own.eq_ignore_ascii_case("https://"));
    let mut assets = Assets::of(&creative.assets).all().map(Wire::to_value);
    match assets.find(|asset| asset["url"].as_str().is_some_and(|url| !is_https(url))) {
        Some(asset) => Err(Error::invalid(
            "/creative_manifest/assets",
            format!("{} does not use HTTPS", asset["url"]),
        )),
        None => Ok(()),
    }
}
