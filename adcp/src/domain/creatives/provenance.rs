//! Holds a creative's provenance to a product's `creative_policy`. Whether it is true is the verifier's to say.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::types::json::push_pointer;
use crate::types::{
    AssetUnion, CardAssetMedia, CreativePolicy, CreativePolicyProvenanceRequirements,
    CreativeToSync, ErrorCode, Extra, OneOrMany, Provenance, Url, Wire,
};
use crate::{Error, Result};

/// Where a creative or one of its assets is. The pointer is written only for an error.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place<'a> {
    slot: Option<(Group<'a>, &'a str)>,
    /// Its place in the slot's list, if the slot has a list.
    index: Option<usize>,
    /// The pointer of a card's part within the card.
    part: &'static str,
}

/// One of a creative's maps of assets.
#[derive(Clone, Copy)]
enum Group<'a> {
    Main,
    Component(&'a str),
    Translation(usize),
}

/// A provenance object, and what it is stated on.
#[derive(Clone)]
pub(crate) struct Declaration<'a> {
    pub provenance: Cow<'a, Provenance>,
    place: Place<'a>,
}

/// An asset of a creative, or a part of a card.
pub(crate) struct Asset<'a> {
    pub content: Cow<'a, AssetUnion>,
    /// The provenance that it states itself.
    pub own: Option<Declaration<'a>>,
    /// The provenance of the card that it is in.
    card: Option<&'a Provenance>,
    place: Place<'a>,
}

impl Declaration<'_> {
    /// The pointer of the provenance object within its creative.
    pub fn pointer(&self) -> String {
        let Place { slot, index, part } = self.place;
        let mut pointer = match slot.map(|(group, _)| group) {
            None => String::new(),
            Some(Group::Main) => pointer!(CreativeToSync.assets).to_owned(),
            Some(Group::Component(name)) => {
                let mut pointer = pointer!(CreativeToSync.component_assets).to_owned();
                push_pointer(&mut pointer, name);
                pointer
            }
            Some(Group::Translation(index)) => {
                pointer!(CreativeToSync.localization.target_variants[index].assets)
            }
        };
        slot.inspect(|(_, name)| push_pointer(&mut pointer, name));
        index.inspect(|index| push_pointer(&mut pointer, &index.to_string()));
        pointer + part + pointer!(CreativeToSync.provenance)
    }

    /// The URL of each verifier that it names, with its pointer within the provenance.
    pub fn verifiers(&self) -> impl Iterator<Item = (&Url, String)> {
        let embedded = self.provenance.embedded_provenance.iter().flatten().enumerate();
        let embedded = embedded.filter_map(|(index, mark)| {
            let at = pointer!(Provenance.embedded_provenance[index].verify_agent.agent_url);
            Some((&mark.verify_agent.as_ref()?.agent_url, at))
        });
        let watermarks = self.provenance.watermarks.iter().flatten().enumerate();
        embedded.chain(watermarks.filter_map(|(index, mark)| {
            let at = pointer!(Provenance.watermarks[index].verify_agent.agent_url);
            Some((&mark.verify_agent.as_ref()?.agent_url, at))
        }))
    }
}

impl<'a> Asset<'a> {
    fn new(content: &'a AssetUnion, place: Place<'a>) -> Asset<'a> {
        let own = provenance_of(content).map(|provenance| Declaration { provenance, place });
        Asset { content: Cow::Borrowed(content), own, card: None, place }
    }

    /// The media and the landing page of a card, which make claims of their own.
    fn parts(content: &'a AssetUnion, place: Place<'a>) -> Vec<Asset<'a>> {
        let AssetUnion::Card(card) = content else { return Vec::new() };
        let part = |content: AssetUnion, own: Option<&'a Provenance>, part| {
            let place = Place { part, ..place };
            let own = own.map(|own| Declaration { provenance: Cow::Borrowed(own), place });
            Asset { content: Cow::Owned(content), own, card: card.provenance.as_deref(), place }
        };
        let media = match &card.media {
            CardAssetMedia::Image(image) => image.clone().into(),
            CardAssetMedia::Video(video) => video.clone().into(),
            other => AssetUnion::Unrecognized(other.to_value()),
        };
        let mut parts = vec![part(media, card.media.provenance(), pointer!(CardAsset.media))];
        parts.extend(card.landing_page_url.as_deref().map(|page| {
            let at = pointer!(CardAsset.landing_page_url);
            part(page.clone().into(), page.provenance.as_deref(), at)
        }));
        parts
    }

    /// The nearest provenance that gives its source type: its own, its card's, or else the creative's.
    pub fn claim(&self, creative: &'a CreativeToSync) -> Option<Declaration<'a>> {
        let card = self.card.map(|card| Declaration {
            provenance: Cow::Borrowed(card),
            place: Place { part: "", ..self.place },
        });
        let mut nearest_first =
            [self.own.clone(), card, of_creative(creative)].into_iter().flatten();
        nearest_first.find(|own| own.provenance.digital_source_type.is_some())
    }
}

fn of_creative(creative: &CreativeToSync) -> Option<Declaration<'_>> {
    let provenance = Cow::Borrowed(creative.provenance.as_deref()?);
    Some(Declaration { provenance, place: Place::default() })
}

fn provenance_of(asset: &AssetUnion) -> Option<Cow<'_, Provenance>> {
    // Some kinds of asset have no such field, and a buyer may state one on them all the same.
    let undefined = |value: Option<&Value>| Provenance::from_value(value?).ok().map(Cow::Owned);
    let among = |extra: &Extra| undefined(extra.get(field!(ImageAsset.provenance)));
    let own = match asset {
        AssetUnion::Image(own) => own.provenance.as_deref(),
        AssetUnion::Video(own) => own.provenance.as_deref(),
        AssetUnion::Audio(own) => own.provenance.as_deref(),
        AssetUnion::Text(own) => own.provenance.as_deref(),
        AssetUnion::Url(own) => own.provenance.as_deref(),
        AssetUnion::Html(own) => own.provenance.as_deref(),
        AssetUnion::Javascript(own) => own.provenance.as_deref(),
        AssetUnion::Zip(own) => own.provenance.as_deref(),
        AssetUnion::Webhook(own) => own.provenance.as_deref(),
        AssetUnion::Css(own) => own.provenance.as_deref(),
        AssetUnion::PublishedPost(own) => own.provenance.as_deref(),
        AssetUnion::Card(own) => own.provenance.as_deref(),
        AssetUnion::PixelTracker(own) => own.provenance.as_deref(),
        AssetUnion::VastTracker(own) => own.provenance.as_deref(),
        AssetUnion::DaastTracker(own) => own.provenance.as_deref(),
        AssetUnion::Vast(own) => own.provenance(),
        AssetUnion::Daast(own) => own.provenance(),
        AssetUnion::DisplayTag(own) => own.provenance(),
        AssetUnion::Markdown(own) => return among(&own.extra),
        AssetUnion::Brief(own) => return among(&own.extra),
        AssetUnion::Catalog(own) => return among(&own.extra),
        other => return undefined(other.to_value().get(field!(ImageAsset.provenance))),
    };
    own.map(Cow::Borrowed)
}

/// Every asset of a creative: its own, its components', its translations', and the parts of its cards.
pub(crate) fn assets(creative: &CreativeToSync) -> Vec<Asset<'_>> {
    type Slots = BTreeMap<String, OneOrMany<AssetUnion>>;
    let mut groups: Vec<(Group<'_>, &Slots)> = vec![(Group::Main, &creative.assets)];
    let components = creative.component_assets.iter().flatten();
    groups.extend(components.map(|(name, slots)| (Group::Component(name), slots)));
    let variants = creative.localization.value().into_iter().flat_map(|own| &own.target_variants);
    groups
        .extend(variants.enumerate().map(|(index, own)| (Group::Translation(index), &own.assets)));

    let mut found = Vec::new();
    for (group, slots) in groups {
        for (name, slot) in slots {
            for (index, content) in slot.iter().enumerate() {
                let index = matches!(slot, OneOrMany::Many(_)).then_some(index);
                let place = Place { slot: Some((group, name)), index, part: "" };
                found.push(Asset::new(content, place));
                found.extend(Asset::parts(content, place));
            }
        }
    }
    found
}

/// A creative's own provenance, and each that replaces it on an asset.
pub(crate) fn declarations(creative: &CreativeToSync) -> Vec<Declaration<'_>> {
    let of_assets = assets(creative).into_iter().filter_map(|asset| asset.own);
    of_creative(creative).into_iter().chain(of_assets).collect()
}

/// Checks every provenance object of the creative at the pointer `at`.
pub(crate) fn check(creative: &CreativeToSync, policy: &CreativePolicy, at: &str) -> Result<()> {
    let is_required = policy.provenance_required == Some(true);
    let accepted: Vec<&Url> =
        policy.accepted_verifiers.iter().flatten().map(|own| &own.agent_url).collect();
    if !is_required && accepted.is_empty() {
        return Ok(());
    }
    let declarations = declarations(creative);
    if is_required && declarations.is_empty() {
        let message = "this seller requires provenance on creatives";
        let at = [at, pointer!(CreativeToSync.provenance)].concat();
        return Err(Error::new(ErrorCode::ProvenanceRequired, message).at(at));
    }
    let requirements = policy.provenance_requirements.as_deref().filter(|_| is_required);
    for declared in &declarations {
        let is_foreign = |url: &Url| !accepted.is_empty() && !accepted.contains(&url);
        if let Some((_, place)) = declared.verifiers().find(|(url, _)| is_foreign(url)) {
            let message = "the verify_agent is not among the seller's accepted_verifiers";
            let urls: Value = accepted.iter().map(|url| url.as_str()).collect();
            return Err(Error::new(ErrorCode::ProvenanceVerifierNotAccepted, message)
                .at([at, &declared.pointer(), &place].concat())
                .details(Value::from_iter([(field!(CreativePolicy.accepted_verifiers), urls)])));
        }
        if let Some((name, code)) = requirements.and_then(|own| unmet(own, &declared.provenance)) {
            return Err(Error::new(code, format!("this seller requires provenance.{name}"))
                .at(format!("{at}{}/{name}", declared.pointer())));
        }
    }
    Ok(())
}

/// The first required field that `provenance` lacks, and the code for that.
fn unmet(
    requirements: &CreativePolicyProvenanceRequirements,
    provenance: &Provenance,
) -> Option<(&'static str, ErrorCode)> {
    // A disclosure that is required must say where.
    let discloses = provenance.disclosure.as_ref().is_some_and(|own| {
        !own.required || own.jurisdictions.as_ref().is_some_and(|places| !places.is_empty())
    });
    let embeds = provenance.embedded_provenance.as_ref().is_some_and(|marks| !marks.is_empty());
    let lacks = |required: Option<bool>, stated: bool| required == Some(true) && !stated;
    if lacks(requirements.require_digital_source_type, provenance.digital_source_type.is_some()) {
        Some((
            field!(Provenance.digital_source_type),
            ErrorCode::ProvenanceDigitalSourceTypeMissing,
        ))
    } else if lacks(
        requirements.require_synthetic_depiction,
        provenance.synthetic_depiction.is_some(),
    ) {
        Some((
            field!(Provenance.synthetic_depiction),
            ErrorCode::ProvenanceSyntheticDepictionMissing,
        ))
    } else if lacks(requirements.require_disclosure_metadata, discloses) {
        Some((field!(Provenance.disclosure), ErrorCode::ProvenanceDisclosureMissing))
    } else if lacks(requirements.require_embedded_provenance, embeds) {
        Some((field!(Provenance.embedded_provenance), ErrorCode::ProvenanceEmbeddedMissing))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_pointer_leads_to_its_own_provenance() {
        let mut count = 0;
        let mut stated = || {
            count += 1;
            json!({ "ext": { "number": count } })
        };
        let mut image = || json!({ "asset_type": "image", "url": "https://a.example", "width": 1, "height": 1, "provenance": stated() });
        let card = json!({ "asset_type": "card", "media": image() });
        let sent = json!({
            "creative_id": "c", "name": "C", "provenance": {},
            "assets": { "one": image(), "several": [image(), card] },
            "component_assets": { "a/b": { "one": image() } },
            "localization": {
                "source": { "locale_variant_id": "en", "locale": "en" },
                "target_variants": [{ "locale_variant_id": "de", "locale": "de", "assets": { "one": image() } }],
                "default_locale_variant_id": "en", "unmatched_locale_action": "serve_default",
            },
        });
        let creative = CreativeToSync::from_value(&sent).unwrap();
        let found = declarations(&creative);
        assert_eq!(found.len(), 6);
        for declared in found {
            assert_eq!(sent.pointer(&declared.pointer()), Some(&declared.provenance.to_value()));
        }
    }
}
