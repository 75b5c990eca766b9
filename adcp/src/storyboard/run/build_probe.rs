//! `creative_build_probe`: finds a format that the agent builds, and an input that is valid for it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::clauses::matches;
use crate::storyboard::format::Storyboard;
use crate::storyboard::format::model::{BuildProbe, Clause, Object};
use crate::storyboard::report::{Skip, SkipReason};
use crate::storyboard::value::{Path, among, items};
use crate::{Error, Result};

pub(super) const CONTRACT: &str = "creative_build_probe_runner";

/// The members of a request that a recipe may supply.
const INPUTS: [&str; 6] =
    ["message", "creative_manifest", "creative_id", "transformer_id", "config", "target_format_id"];

/// The members of a format that put no limit on its input.
const WITHOUT_LIMITS: &str = "format_kind params technical_requirements_complete display_name \
    seller_preference experimental sample_render_url format_option_id publisher_domain \
    applies_to_channels canonical_formats_only";

/// An entry of the test kit's `creative_build_probes`: an input that is valid for every route that it matches.
#[derive(Deserialize)]
struct Recipe {
    #[serde(rename = "match")]
    clauses: Vec<Clause>,
    input: Object,
}

/// Puts the route and its input in the context, or says why the storyboard cannot run.
///
/// # Errors
/// A recipe of the test kit holds a mistake.
pub(super) fn bind(
    story: &Storyboard,
    capabilities: &Value,
    kit: &Value,
    context: &mut Context,
) -> Result<Result<(), Skip>> {
    let Some(probe) = &story.file.creative_build_probe else { return Ok(Ok(())) };
    let prefix = &probe.context_prefix;
    for name in INPUTS.iter().chain(&["capability_id"]) {
        context.values.shift_remove(&format!("{prefix}_{name}"));
    }
    let recipes = recipes(kit)?;
    let gap = |why: &str| {
        Ok(Err(SkipReason::FixtureUnsatisfied.because(format!("creative_format:{prefix}: {why}"))))
    };
    let governed = Path("adcp.governance_enforcement.tasks[*]").all(capabilities);
    if governed.iter().any(|own| {
        own["task"] == "build_creative" && among(&"signed_context".into(), items(&own["modes"]))
    }) {
        return gap("each build needs a signed governance context, which a recipe cannot hold");
    }
    let creative = &capabilities["creative"];
    let builds = |route: &&Value| {
        route.get("operations").is_none_or(|listed| among(&"build".into(), items(listed)))
    };
    let routes: Vec<_> = items(&creative["supported_formats"]).iter().filter(builds).collect();
    let provisioned = routes.iter().find_map(|route| {
        let mut usable = recipes.iter().filter(|recipe| {
            matches(&recipe.clauses, route) && is_offered(&recipe.input, creative)
        });
        usable.find_map(|recipe| addressed(route, recipe.input.clone()))
    });
    let Some(input) = provisioned.or_else(|| generated(probe, &routes, creative)) else {
        return gap(
            "no format of the agent has a known input; add `creative_build_probes` to the test kit",
        );
    };
    context
        .values
        .extend(input.into_iter().map(|(name, value)| (format!("{prefix}_{name}"), value)));
    Ok(Ok(()))
}

fn recipes(kit: &Value) -> Result<Vec<Recipe>> {
    let mistake =
        |why: String| Error::config(format!("the test kit's `creative_build_probes`: {why}"));
    let Some(written) = kit.get("creative_build_probes") else { return Ok(Vec::new()) };
    let recipes =
        Vec::<Recipe>::deserialize(written).map_err(|fault| mistake(fault.to_string()))?;
    let is_sound = |recipe: &Recipe| {
        !recipe.clauses.is_empty()
            && recipe.input.keys().all(|name| INPUTS.contains(&name.as_str()))
    };
    if !recipes.iter().all(is_sound) {
        return Err(mistake(format!(
            "each needs a `match`, and an `input` with only {}",
            INPUTS.join(", ")
        )));
    }
    Ok(recipes)
}

/// Whether the agent declares each way of building that an input uses.
fn is_offered(input: &Object, creative: &Value) -> bool {
    let needs =
        [("creative_id", "has_creative_library"), ("transformer_id", "supports_transformers")];
    needs
        .iter()
        .all(|(name, capability)| !input.contains_key(*name) || creative[capability] == true)
}

/// The input with the route's id, unless it names a format of its own. A route with no id cannot be asked for.
fn addressed(route: &Value, mut input: Object) -> Option<Object> {
    if !input.contains_key("target_format_id") {
        input.insert("capability_id".to_owned(), route["capability_id"].as_str()?.into());
    }
    Some(input)
}

/// The storyboard's brief, for an agent whose one route generates a format that is said to have no limits.
fn generated(probe: &BuildProbe, routes: &[&Value], creative: &Value) -> Option<Object> {
    let [route] = routes else { return None };
    let has_only = |value: &Value, names: &str| {
        value.as_object().is_some_and(|members| {
            members.keys().all(|key| names.split_whitespace().any(|name| name == key))
        })
    };
    let format = &route["format"];
    let kind = format["format_kind"].as_str().filter(|kind| *kind != "custom")?;
    let is_unlimited = format["technical_requirements_complete"] == true
        && has_only(route, "capability_id operations format")
        && has_only(format, WITHOUT_LIMITS)
        && format.get("params").is_none_or(|params| *params == json!({}));
    if !is_unlimited || creative["supports_generation"] != true {
        return None;
    }
    let input = [
        ("message".to_owned(), probe.message.as_deref()?.into()),
        ("creative_manifest".to_owned(), json!({ "format_kind": kind, "assets": {} })),
    ];
    addressed(route, input.into_iter().collect())
}
