use serde_json::json;

use super::{AssetMap, Catalog, Format, checks, preflight, transformers};
use crate::types::{
    AssetContentType as Asset, AssetUnion, CanonicalFormatKind as Kind, CreativeManifest,
    GetCreativeFeaturesRequest, ImageAsset, ListTransformersRequest, TextAsset, Transformer, Wire,
};

fn banner(width: u32, height: u32) -> Format {
    Format::new(format!("{width}x{height}"), Kind::Image, "Banner")
        .size(width, height)
        .needs("image_main", Asset::Image)
        .takes("headline", Asset::Text)
        .param("headline_max_chars", 10)
}

fn assets(image: ImageAsset, headline: &str) -> AssetMap {
    let all: [(&str, AssetUnion); 2] =
        [("hero_image", image.into()), ("title", TextAsset::new(headline).into())];
    all.into_iter().map(|(slot, asset)| (slot.to_owned(), asset.into())).collect()
}

#[test]
fn a_creative_passes_exactly_when_its_size_and_its_text_fit() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let (width, scale, length) = (random.i64(299..302), random.i64(1..4), random.usize(8..13));
        let image = ImageAsset::new("https://cdn.example/a.png", width * scale, 250 * scale);
        let assets = assets(image.pixel_ratio(scale as f64), &"é".repeat(length));
        let fault = checks::check(&banner(300, 250), &assets, "/assets").err();
        let expected = match (width == 300, length <= 10) {
            (false, _) => Some("assets.hero_image"),
            (true, fits) => (!fits).then_some("assets.title"),
        };
        assert_eq!(fault.as_ref().and_then(|fault| fault.field_path()), expected);
    }
}

#[test]
fn a_fault_names_a_slot_that_has_a_slash() {
    let format = Format::new("logo", Kind::Image, "Logo").needs("logo/dark", Asset::Image);
    let fault = checks::check(&format, &AssetMap::default(), "/assets").unwrap_err();
    assert_eq!(fault.field_path(), Some("assets.logo/dark"));
}

#[test]
fn a_dense_image_finds_the_format_of_its_size_on_the_page() {
    let catalog = Catalog(vec![banner(300, 250), banner(600, 500)]);
    let image = ImageAsset::new("https://cdn.example/a.png", 600, 500).pixel_ratio(2.0);
    let manifest = CreativeManifest::new(assets(image, "Sale")).format_kind(Kind::Image);
    assert_eq!(catalog.format_of_manifest(&manifest).map(Format::id), Some("300x250"));
}

#[test]
fn an_insecure_address_is_found_within_a_card() {
    let image = json!({ "asset_type": "image", "url": "http://cdn.example/a.png", "width": 1, "height": 1 });
    let manifest = json!({ "assets": { "cards": [{ "asset_type": "card", "media": image }] } });
    let request = json!({ "creative_manifest": manifest, "feature_ids": ["https_assets"] });
    let request = GetCreativeFeaturesRequest::from_value(&request).unwrap();
    let results = preflight::evaluate(&request, &Catalog::default()).unwrap();
    assert_eq!(results[0].to_value()["value"], false);
}

#[test]
fn a_transformer_must_pass_every_filter() {
    let transformer = |id: &str, name: &str, output: &str| {
        Transformer::new(id, name).output_capability_ids([output])
    };
    let mut all = vec![
        transformer("a", "Warm voice", "audio"),
        transformer("b", "Warm colours", "banner"),
        transformer("c", "Cold voice", "audio"),
    ];
    let request =
        ListTransformersRequest::new().name_search("WARM").output_capability_ids(["audio"]);
    transformers::select(&mut all, &request);
    assert_eq!(all, [transformer("a", "Warm voice", "audio")]);
}

#[test]
fn a_transformer_is_found_by_any_spelling_of_its_format() {
    let named = |agent: &str| [crate::types::FormatId::new(agent, "banner")];
    let mut all = vec![Transformer::new("a", "A").output_format_ids(named("https://a.example/~x"))];
    let request = ListTransformersRequest::new().output_format_ids(named("https://a.example/%7Ex"));
    transformers::select(&mut all, &request);
    assert_eq!(all.len(), 1);
}
