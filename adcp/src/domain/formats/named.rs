//! Named formats, as `list_creative_formats` defines and filters them.

use super::limits::Bounds;
use super::{Accepted, of_product, same_id, slots};
use crate::types::{
    BaseSlot, BaseSlotAssetType, DisclosurePosition, Format, FormatAsset, FormatAssetIndividualUrl,
    FormatId, FormatRender, FormatRenderDimensions, ListCreativeFormatsRequest, Product,
    UrlAssetRequirements, UrlAssetRequirementsRole, WcagLevel,
};

/// The definition of each named format that a product takes.
pub(crate) fn definitions(product: &Product) -> Vec<Format> {
    let formats = of_product(product);
    formats.iter().flat_map(|format| format.ids.iter().map(|id| define(format, id))).collect()
}

fn define(format: &Accepted<'_>, id: &FormatId) -> Format {
    let name = format.option.and_then(|option| option.display_name()).unwrap_or(&id.id);
    let slots = format.limits.slots.iter().filter(|_| format.option.is_some());
    let mut definition = Format::new(id.clone(), name).assets(slots.filter_map(asset));
    definition.renders = format.limits.exact_size().map(renders);
    definition
}

/// The renders of a named format that has one size.
pub(crate) fn renders((width, height): (i64, i64)) -> Vec<FormatRender> {
    let size = FormatRenderDimensions::new().width(width as f64).height(height as f64);
    vec![FormatRender::new("primary").dimensions(size)]
}

/// Whether a product's option says which slots it has, so that no definition of its named formats is needed.
pub(crate) fn states_slots(format: &Accepted<'_>) -> bool {
    format.option.and_then(slots::stated).is_some()
}

/// A slot as a named format lists it. The types that came with 3.2 have no place there.
fn asset(slot: &BaseSlot) -> Option<FormatAsset> {
    use BaseSlotAssetType::{
        Audio, Css, Daast, Html, Image, Javascript, Markdown, PixelTracker, Text, Url, Vast, Video,
    };
    let name = slot.asset_group_id.as_str();
    let required = slot.required == Some(true);
    match &slot.asset_type {
        Image | Video | Audio | Text | Markdown | Url | Html | Css | Javascript | Vast | Daast => {
            individual(&slot.asset_type, name, required)
        }
        PixelTracker => {
            let role = match UrlAssetRequirementsRole::from(name) {
                UrlAssetRequirementsRole::Unrecognized(_) => {
                    UrlAssetRequirementsRole::ImpressionTracker
                }
                role => role,
            };
            let link = FormatAssetIndividualUrl::new(name, required);
            let link = link.requirements(UrlAssetRequirements::new().role(role));
            Some(FormatAsset::IndividualUrl(link))
        }
        _ => None,
    }
}

/// A named format's asset of this type, with no requirements.
pub(crate) fn individual(
    asset_type: &BaseSlotAssetType,
    name: &str,
    required: bool,
) -> Option<FormatAsset> {
    macro_rules! by_type {
        ($($($type:ident)|+ => $asset:ident),*) => {
            match asset_type {
                $($(BaseSlotAssetType::$type)|+ => {
                    Some(crate::types::$asset::new(name, required).into())
                })*
                _ => None,
            }
        };
    }
    // Before 3.2, a tracker is a plain URL.
    by_type!(
        Url | PixelTracker => FormatAssetIndividualUrl,
        Image => FormatAssetIndividualImage,
        Video => FormatAssetIndividualVideo,
        Audio => FormatAssetIndividualAudio,
        Text => FormatAssetIndividualText,
        Markdown => FormatAssetIndividualMarkdown,
        Html => FormatAssetIndividualHtml,
        Css => FormatAssetIndividualCss,
        Javascript => FormatAssetIndividualJavascript,
        Zip => FormatAssetIndividualZip,
        Vast => FormatAssetIndividualVast,
        Daast => FormatAssetIndividualDaast,
        Webhook => FormatAssetIndividualWebhook,
        Brief => FormatAssetIndividualBrief,
        Catalog => FormatAssetIndividualCatalog,
        DisplayTag => FormatAssetIndividualDisplayTag,
        PublishedPost => FormatAssetIndividualPublishedPost,
        Card => FormatAssetIndividualCard,
        VastTracker => FormatAssetIndividualVastTracker,
        DaastTracker => FormatAssetIndividualDaastTracker
    )
}

/// One of a named format's assets as a slot. A repeatable group is none.
pub(super) fn slot(asset: &FormatAsset) -> Option<BaseSlot> {
    macro_rules! of {
        ($($arm:ident $type:ident),*) => {
            match asset {
                $(FormatAsset::$arm(own) => Some(
                    BaseSlot::new(&own.asset_id, BaseSlotAssetType::$type).required(own.required),
                ),)*
                _ => None,
            }
        };
    }
    of!(
        IndividualImage Image, IndividualVideo Video, IndividualAudio Audio, IndividualText Text,
        IndividualMarkdown Markdown, IndividualHtml Html, IndividualCss Css,
        IndividualJavascript Javascript, IndividualZip Zip, IndividualVast Vast,
        IndividualDaast Daast, IndividualUrl Url, IndividualWebhook Webhook, IndividualBrief Brief,
        IndividualCatalog Catalog, IndividualDisplayTag DisplayTag,
        IndividualPublishedPost PublishedPost, IndividualCard Card,
        IndividualPixelTracker PixelTracker, IndividualVastTracker VastTracker,
        IndividualDaastTracker DaastTracker
    )
}

/// Whether a format passes each of the request's filters that its definition can answer.
pub(crate) fn passes(format: &Format, asked: &ListCreativeFormatsRequest) -> bool {
    let overlap = |wanted: &Option<Vec<FormatId>>, own: &[FormatId]| {
        let is_own = |id| own.iter().any(|own| same_id(own, id));
        wanted.as_ref().is_none_or(|wanted| wanted.iter().any(is_own))
    };
    let has_name = |part: &String| format.name.to_lowercase().contains(&part.to_lowercase());
    let level = format.accessibility.as_ref().map_or(0, |own| rank(&own.wcag_level));
    overlap(&asked.format_ids, std::slice::from_ref(&format.format_id))
        && overlap(&asked.input_format_ids, format.input_format_ids.as_deref().unwrap_or_default())
        && overlap(
            &asked.output_format_ids,
            format.output_format_ids.as_deref().unwrap_or_default(),
        )
        && asked.name_search.as_ref().is_none_or(has_name)
        && asked.asset_types.iter().flatten().all(|wanted| has_asset(format, wanted.as_str()))
        && asked.wcag_level.as_ref().is_none_or(|wanted| level > 0 && level >= rank(wanted))
        && passes_by_size(format, asked)
        && passes_by_disclosure(format, asked)
}

fn rank(level: &WcagLevel) -> usize {
    let levels = [WcagLevel::A, WcagLevel::Aa, WcagLevel::Aaa];
    levels.iter().position(|own| own == level).map_or(0, |place| place + 1)
}

fn has_asset(format: &Format, wanted: &str) -> bool {
    format.assets.iter().flatten().any(|asset| match asset {
        FormatAsset::RepeatableGroup(group) => {
            group.assets.iter().any(|own| own.asset_type() == Some(wanted))
        }
        single => slot(single).is_some_and(|slot| slot.asset_type.as_str() == wanted),
    })
}

fn passes_by_size(format: &Format, asked: &ListCreativeFormatsRequest) -> bool {
    let renders = format.renders.iter().flatten();
    let sizes: Vec<_> = renders.filter_map(|render| render.dimensions.as_deref()).collect();
    let fits = |size: &&FormatRenderDimensions| {
        size.width.is_none_or(|own| Bounds(asked.min_width, asked.max_width).contains(own))
            && size
                .height
                .is_none_or(|own| Bounds(asked.min_height, asked.max_height).contains(own))
    };
    let is_fixed = sizes.iter().any(|size| size.width.is_some() && size.height.is_some());
    (sizes.is_empty() || sizes.iter().any(fits))
        && asked.is_responsive.is_none_or(|responsive| responsive != is_fixed)
}

fn passes_by_disclosure(format: &Format, asked: &ListCreativeFormatsRequest) -> bool {
    let capabilities = format.disclosure_capabilities.as_deref();
    let has_position = |wanted: &DisclosurePosition| match capabilities {
        Some(all) => all.iter().any(|own| own.position == *wanted),
        None => format.supported_disclosure_positions.iter().flatten().any(|own| own == wanted),
    };
    let persists =
        |wanted| capabilities.into_iter().flatten().any(|own| own.persistence.contains(wanted));
    asked.disclosure_positions.iter().flatten().all(has_position)
        && asked.disclosure_persistence.iter().flatten().all(persists)
}
