use serde_json::{Value, json};

use super::*;
use crate::types::{CreativeToSync, Package, PackageRequest, Wire};

pub(super) fn product(options: Value) -> Product {
    let reports = crate::types::ReportingCapabilities::new(
        ["daily"],
        0,
        "UTC",
        false,
        ["impressions"],
        "lifetime_only",
    );
    let properties = Vec::<crate::types::PublisherPropertySelector>::new();
    let prices = Vec::<crate::types::PricingOption>::new();
    let mut product = Product::new("p", "P", "", properties, "guaranteed", prices, reports);
    product.format_options = serde_json::from_value(options).unwrap();
    product
}

pub(super) fn option(kind: &str, params: Value) -> Product {
    product(json!([{ "format_option_id": "o", "format_kind": kind, "params": params }]))
}

pub(super) fn image(width: i64, height: i64) -> Value {
    json!({ "asset_type": "image", "url": "https://cdn.example/a", "width": width, "height": height })
}

/// The field that a creative of `kind` is refused at.
fn fault(product: &Product, kind: &str, assets: Value) -> Option<String> {
    let creative =
        json!({ "creative_id": "c", "name": "C", "format_kind": kind, "assets": assets });
    let creative = CreativeToSync::from_value(&creative).unwrap();
    let error = fitting(of_product(product), &creative, "/c").err()?;
    error.field_path().map(str::to_owned)
}

#[test]
fn an_image_has_a_listed_size_at_an_accepted_density() {
    let sizes = json!([{ "width": 300, "height": 250 }, { "width": 728, "height": 90 }]);
    let plain = option("image", json!({ "sizes": sizes }));
    let dense = option("image", json!({ "sizes": sizes, "pixel_ratios": [1, 2] }));
    let fits = |product, asset| fault(product, "image", json!({ "image_main": asset })).is_none();
    assert!(fits(&plain, image(728, 90)));
    assert!(!fits(&plain, image(300, 90)));
    assert!(!fits(&plain, image(600, 500)));
    assert!(fits(&dense, image(600, 500)));
    assert!(!fits(&dense, image(600, 250)));
    assert!(!fits(&dense, json!([image(300, 250), image(160, 600)])));
}

#[test]
fn a_file_may_have_any_name_but_a_required_one_must_be_there() {
    let banner = option("image", json!({ "width": 300, "height": 250 }));
    let fault = |assets| fault(&banner, "image", assets);
    assert_eq!(fault(json!({ "a_logo": image(9, 9), "mrec": image(300, 250) })), None);
    assert_eq!(fault(json!({ "mrec": image(9, 9) })).unwrap(), "c.assets.mrec");
    assert_eq!(fault(json!({})).unwrap(), "c.assets.image_main");
    let text = json!({ "asset_type": "text", "content": "Hi" });
    assert_eq!(fault(json!({ "image": text })).unwrap(), "c.assets.image");
    assert_eq!(self::fault(&banner, "html5", json!({})).unwrap(), "c");
}

#[test]
fn a_video_fits_exactly_when_its_length_is_within_the_bounds() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..300 {
        let mut end = || random.bool().then(|| random.i64(1..9));
        let (exact, least, most) = (end(), end(), end());
        let length = random.i64(1..9);
        let mut params = json!({ "duration_ms_range": [least, most] });
        exact.inspect(|exact| params["duration_ms_exact"] = json!(exact));
        let mut video = image(16, 9);
        (video["asset_type"], video["duration_ms"]) = (json!("video"), json!(length));
        let is_within = least.unwrap_or(0) <= length && length <= most.unwrap_or(9);
        let found = fault(&option("video_hosted", params), "video_hosted", json!({ "v": video }));
        assert_eq!(found.is_none(), exact.map_or(is_within, |exact| exact == length));
    }
}

#[test]
fn selectors_must_pick_the_same_formats_and_narrow_the_package() {
    let sized = |id: &str, width: i64, height: i64| json!({ "format_option_id": id, "format_kind": "image", "params": { "width": width, "height": height } });
    let product = product(json!([sized("mrec", 300, 250), sized("leader", 728, 90)]));
    let by_option = json!([{ "scope": "product", "format_option_id": "mrec" }]);
    let by_id = |id| json!([{ "agent_url": "https://formats.example", "id": id }]);
    let code = |mut selectors: Value| {
        (selectors["product_id"], selectors["pricing_option_id"]) = (json!("p"), json!("o"));
        let package = PackageRequest::from_value(&selectors).unwrap();
        check_selectors(&product, &package, "").err().map(|error| error.code().to_string())
    };
    let both = |id| json!({ "format_option_refs": by_option, "format_ids": by_id(id) });
    assert_eq!(code(both("display_300x250")), None);
    assert_eq!(code(both("display_728x90")).unwrap(), "CONFLICTING_SELECTORS");
    assert_eq!(code(json!({ "format_kind": "image" })).unwrap(), "UNSUPPORTED_FEATURE");
    assert_eq!(code(json!({ "format_ids": by_id("video_30s") })).unwrap(), "UNSUPPORTED_FEATURE");

    let picked = json!({ "package_id": "k", "format_option_refs": by_option });
    let picked = of_package(&product, &Package::from_value(&picked).unwrap());
    assert_eq!(Vec::from_iter(picked.iter().map(Accepted::size)), [Some((300, 250))]);
    assert_eq!(of_package(&product, &Package::new("k")).len(), 2);
}
