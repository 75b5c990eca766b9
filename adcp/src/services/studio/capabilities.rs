//! The `creative` capabilities, which always agree with the fields that `build_creative` takes.

use serde_json::json;

use crate::domain::fields::Handling;
use crate::domain::studio::{Catalog, publishing};
use crate::server::Registry;
use crate::services::declare_at;
use crate::types::tools::{BuildCreative, ListCreatives, PreviewCreative};
use crate::types::{
    CreativeCapabilities, CreativeCapabilitiesPreview, CreativeCapabilitiesPreviewRoute,
    CreativeCapabilitiesPreviewRouteRenderingOrigin as Origin, CreativeCapabilitiesSupportedFormat,
    CreativeCapabilitiesSupportedFormatOperation as Operation, Tool, Wire,
};
use crate::{Error, Result};

macro_rules! capability {
    ($($field:ident).+) => { pointer!(GetAdcpCapabilitiesResponse.creative.$($field).+) };
}

macro_rules! fields {
    ($($field:ident),*) => { &[$(pointer!(BuildCreativeRequest.$field)),*] };
}

/// A capability that is a promise to apply some fields of `build_creative`.
struct Promise {
    capability: &'static str,
    /// The fields that it promises.
    fields: &'static [&'static str],
    /// The fields whose declaration makes the promise.
    made_by: &'static [&'static str],
    /// The entry that it needs in `experimental_features`.
    experiment: Option<&'static str>,
}

const fn promise(
    capability: &'static str,
    fields: &'static [&'static str],
    made_by: &'static [&'static str],
) -> Promise {
    Promise { capability, fields, made_by, experiment: None }
}

const PROMISES: [Promise; 9] = [
    // A handler may take a `message` as guidance without being able to generate.
    promise(capability!(supports_generation), fields![message, brand], &[]),
    promise(
        capability!(supports_spend_controls),
        fields![max_spend, mode],
        fields![max_spend, mode],
    ),
    promise(
        capability!(supports_transformers),
        fields![transformer_id, config],
        fields![transformer_id],
    ),
    promise(
        capability!(supports_refinement),
        fields![refine_from_build_variant_id, message, config],
        fields![refine_from_build_variant_id],
    ),
    // Only the adopter can list its strategies.
    promise(
        capability!(representation_resolution),
        fields![
            creative_representation_set,
            representation_destination,
            representation_selection_strategy
        ],
        &[],
    ),
    promise(
        capability!(multiplicity.supports_catalog_fanout),
        fields![max_creatives],
        fields![max_creatives],
    ),
    promise(
        capability!(multiplicity.supports_variants),
        fields![max_variants, variant_axis],
        fields![max_variants, variant_axis],
    ),
    Promise {
        capability: capability!(multiplicity.supports_signal_fanout),
        fields: fields![signal_conditions],
        made_by: fields![signal_conditions],
        experiment: Some("creative.signal_fanout"),
    },
    Promise {
        capability: capability!(supports_evaluator),
        fields: fields![evaluator],
        made_by: fields![evaluator],
        experiment: Some("creative.evaluator"),
    },
];

pub(super) fn declare(registry: &mut Registry) -> Result<()> {
    let builds = registry.handles(BuildCreative::INFO);
    if !builds && registry.setting::<Catalog>().is_none() {
        return Ok(());
    }
    let mut creative = CreativeCapabilities::new()
        .has_creative_library(registry.handles(ListCreatives::INFO))
        .bills_through_adcp(false)
        .supports_evaluator(false);
    describe_formats(&mut creative, registry);
    declare_at(registry, pointer!(GetAdcpCapabilitiesResponse.creative), creative.to_value());
    if !builds {
        return Ok(());
    }
    PROMISES.iter().try_for_each(|promise| promise.keep(registry))?;

    let id = pointer!(BuildCreativeRequest.creative_id);
    let has_library = is_on(registry, capability!(has_creative_library));
    if !has_library && !registry.fields::<BuildCreative>().declares(id) {
        registry.declare_fields(BuildCreative::INFO, &[(Handling::Refuses, id)])?;
    }
    Ok(())
}

pub(super) fn bills_through_adcp(registry: &Registry) -> bool {
    is_on(registry, capability!(bills_through_adcp))
}

impl Promise {
    /// The adopter makes a promise by stating its capability, or by declaring all of its fields.
    fn keep(&self, registry: &mut Registry) -> Result<()> {
        let handler = registry.fields::<BuildCreative>();
        let made_by = self.made_by.iter().find(|field| handler.declares(field));
        let missing = self.fields.iter().filter(|field| !handler.declares(field));
        let missing: Vec<_> = missing.map(|field| (Handling::Applies, *field)).collect();
        if !is_on(registry, self.capability) {
            let Some(field) = made_by else { return Ok(()) };
            if let Some((_, other)) = missing.first() {
                let fault = format!("build_creative applies {field}, so it must apply {other} too");
                return Err(Error::config(fault));
            }
            declare_at(registry, self.capability, true.into());
            if !is_on(registry, self.capability) {
                let fault =
                    format!("build_creative applies {field}, but {} is off", self.capability);
                return Err(Error::config(fault));
            }
        }
        if let Some(experiment) = self.experiment {
            let at = pointer!(GetAdcpCapabilitiesResponse.experimental_features);
            declare_at(registry, at, json!([experiment]));
        }
        registry.declare_fields(BuildCreative::INFO, &missing)
    }
}

fn describe_formats(creative: &mut CreativeCapabilities, registry: &Registry) {
    let Some(Catalog(formats)) = registry.setting() else { return };
    let builds = registry.handles(BuildCreative::INFO).then_some(Operation::Build);
    let previews = registry.handles(PreviewCreative::INFO).then_some(Operation::Preview);
    if previews.is_some() {
        let routes = formats.iter().map(|format| {
            CreativeCapabilitiesPreviewRoute::new(format.id(), Origin::AgentApproximation)
        });
        creative.preview = Some(Box::new(CreativeCapabilitiesPreview::new(routes)));
    }
    let operations: Vec<Operation> = builds.into_iter().chain(previews).collect();
    let entries = formats.iter().map(|format| {
        CreativeCapabilitiesSupportedFormat::new(publishing::declaration(format))
            .capability_id(format.id())
            .operations(operations.clone())
    });
    creative.supported_formats = (!operations.is_empty()).then(|| entries.collect());
}

/// A capability is on if it is `true`, or is an object that describes it.
fn is_on(registry: &Registry, pointer: &str) -> bool {
    registry.capability(pointer).is_some_and(|value| value.as_bool().unwrap_or(value.is_object()))
}
