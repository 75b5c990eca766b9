//! What both the brand and the host can do in a session.

use crate::types::{
    SiCapabilities, SiCapabilitiesComponentsStandardItem as Component, SiCapabilitiesModalities,
    SiCapabilitiesModalitiesAvatar as Avatar, SiCapabilitiesModalitiesVideo as Video,
    SiCapabilitiesModalitiesVoice as Voice, SiUiElement,
};

/// The brand's capabilities, less those that the host lacks.
pub(crate) fn negotiate(mut brand: SiCapabilities, host: &SiCapabilities) -> SiCapabilities {
    if let Some(own) = &mut brand.modalities {
        narrow_modalities(own, &host.modalities.as_deref().cloned().unwrap_or_default());
    }
    if let Some(own) = &mut brand.components {
        // A host that lists no standard components can show them all.
        if let Some((own, shown)) = own.standard.as_mut().zip(components_of(host)) {
            own.retain(|component| shown.contains(component));
        }
        let theirs = host.components.as_ref().and_then(|all| all.extensions.as_ref());
        if let Some(own) = own.extensions.as_mut().and_then(|all| all.as_object_mut()) {
            own.retain(|name, _| theirs.is_some_and(|theirs| theirs.get(name).is_some()));
        }
    }
    if let Some(own) = &mut brand.commerce {
        let theirs = host.commerce.as_ref().and_then(|commerce| commerce.acp_checkout);
        own.acp_checkout = both(own.acp_checkout, theirs);
    }
    if let Some(own) = &mut brand.a2ui {
        let theirs = host.a2ui.as_deref().cloned().unwrap_or_default();
        own.supported = both(own.supported, theirs.supported);
        let known = theirs.catalogs.unwrap_or_default();
        own.catalogs.iter_mut().for_each(|own| own.retain(|catalog| known.contains(catalog)));
    }
    brand.mcp_apps = both(brand.mcp_apps, host.mcp_apps);
    brand
}

fn narrow_modalities(own: &mut SiCapabilitiesModalities, host: &SiCapabilitiesModalities) {
    own.conversational = both(own.conversational, host.conversational.or(Some(true)));
    own.voice.take_if(|_| matches!(host.voice.as_deref(), None | Some(Voice::Bool(false))));
    own.video.take_if(|_| matches!(host.video.as_deref(), None | Some(Video::Bool(false))));
    own.avatar.take_if(|_| matches!(host.avatar.as_deref(), None | Some(Avatar::Bool(false))));
}

fn both(own: Option<bool>, theirs: Option<bool>) -> Option<bool> {
    own.map(|own| own && theirs == Some(true))
}

/// The standard components that a host lists.
pub(crate) fn components_of(host: &SiCapabilities) -> Option<&Vec<Component>> {
    host.components.as_ref()?.standard.as_ref()
}

/// Removes each standard component that the host cannot show.
pub(crate) fn keep_shown(elements: &mut Option<Vec<SiUiElement>>, shown: Option<&[Component]>) {
    let Some((elements, shown)) = elements.as_mut().zip(shown) else { return };
    elements.retain(|element| match Component::from(element.type_.as_str()) {
        Component::Unrecognized(_) => true,
        standard => shown.contains(&standard),
    });
}
