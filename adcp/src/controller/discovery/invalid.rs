//! Seeded products whose formats break the schema on purpose, to test `validate_input`.
//!
//! The catalog drops an invalid product. So it is given one with empty `params`, and the verdict is
//! then reached again on the product as it was seeded.

use serde_json::{Value, json};

use super::fixtures;
use crate::Result;
use crate::controller::fixtures::conforms;
use crate::controller::json::Object;
use crate::domain::formats::validation;
use crate::server::{Call, Registry};
use crate::types::tools::ValidateInput;
use crate::types::{Tool, ValidateInputResponse, ValidateInputResultTargetKind as Kind};

pub(super) const WARNING: &str = "The params of a format option are not valid, so this product is \
    neither listed nor sold. Only validate_input finds it.";

/// Whether the SDK serves `validate_input`, so that it can find a seeded product.
pub(super) fn is_supported(registry: &Registry) -> bool {
    registry.offers(ValidateInput::INFO) && !registry.handles(ValidateInput::INFO)
}

pub(super) fn is_wanted(call: Call<'_>) -> bool {
    call.tool.index == ValidateInput::INFO.index
}

/// Whether an invalid product's only faults are in the `params` of its format options.
pub(super) fn may_be_seeded(product: &Value, registry: &Registry) -> bool {
    is_supported(registry)
        && conforms(&without_params(product), "core/product.json").is_ok()
        && fixtures::product(product).is_ok()
}

pub(super) fn without_params(product: &Value) -> Value {
    let mut product = product.clone();
    for option in product.list_mut("format_options") {
        if option["params"].is_object() {
            option.set("params", json!({}));
        }
    }
    product
}

/// Judges the manifest by each invalid product's own `params`.
pub(super) async fn judge(
    mut response: ValidateInputResponse,
    call: Call<'_>,
) -> Result<ValidateInputResponse> {
    for result in response.results.iter_mut().filter(|own| own.target.kind == Kind::Product) {
        let seeded = fixtures::products(call).get(&result.target.id).await?;
        if let Some(seeded) = seeded.filter(|own| own.is_invalid) {
            let manifest = call.request::<ValidateInput>()?.manifest;
            let product = fixtures::product(&seeded.product)?;
            *result = validation::of_product(&manifest, &product, result.target.clone());
        }
    }
    // A storyboard that only validates reads no list, which is what closes other sets.
    fixtures::close_set(call).await?;
    Ok(response)
}
