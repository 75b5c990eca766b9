//! An agent's formats as buyers see them: in its capabilities, and by name for 3.0 and 3.1.

use super::Format;
use super::format::Slot;
use crate::domain::formats::named;
use crate::types::{
    self, BaseSlot, BaseSlotAssetType as Type, CanonicalProjectionRef,
    CreativeOperationFormatDeclaration, FormatAsset, TextAssetRequirements, Wire,
};

/// The format in `creative.supported_formats`.
pub(crate) fn declaration(format: &Format) -> CreativeOperationFormatDeclaration {
    let mut params = format.params.clone();
    if !format.slots.is_empty() {
        let slot = |own: &Slot| {
            BaseSlot::new(&own.name, Type::from(own.asset.as_str())).required(own.required)
        };
        params["slots"] = format.slots.iter().map(|own| slot(own).to_value()).collect();
    }
    let mut declaration = CreativeOperationFormatDeclaration::new(format.kind.clone(), params)
        .display_name(&format.name);
    declaration.v1_format_ref = format.named.clone().map(|id| vec![id]);
    declaration
}

/// The format in `list_creative_formats`, if it has a name.
pub(crate) fn definition(format: &Format) -> Option<types::Format> {
    let mut definition = types::Format::new(format.named.clone()?, &format.name)
        .assets(format.slots.iter().filter_map(|slot| asset(format, slot)))
        .canonical(CanonicalProjectionRef::new(format.kind.clone()));
    definition.renders = format.dimensions().map(named::renders);
    Some(definition)
}

fn asset(format: &Format, slot: &Slot) -> Option<FormatAsset> {
    let (name, required) = (slot.name.as_str(), slot.required);
    match Type::from(slot.asset.as_str()) {
        Type::Text => {
            let mut text = types::FormatAssetIndividualText::new(name, required);
            text.requirements = text_requirements(format, name).map(Box::new);
            Some(text.into())
        }
        other => named::individual(&other, name, required),
    }
}

fn text_requirements(format: &Format, slot: &str) -> Option<TextAssetRequirements> {
    let mut requirements = TextAssetRequirements::new();
    requirements.max_length = format.max_chars(slot);
    requirements.allowed_values = format
        .values(slot)
        .map(|all| all.iter().filter_map(|value| value.as_str().map(str::to_owned)).collect());
    Some(requirements).filter(|own| own.max_length.is_some() || own.allowed_values.is_some())
}
