//! Making values in code.

use adcp::types::*;
use adcp_tests::documents::Documents;
use serde_json::json;

#[test]
fn a_product_has_what_was_set_and_its_tags() {
    let product = Product::new(
        "homepage",
        "Homepage",
        "Above the fold",
        [PublisherPropertySelectorAll::new().publisher_domain("news.example")],
        DeliveryType::Guaranteed,
        [CpmOption::new("cpm", "USD").fixed_price(12)],
        ReportingCapabilities::new(["daily"], 60, "UTC", false, ["impressions"], "date_range"),
    )
    .format_ids([FormatId::new("https://formats.example", "banner")]);
    let expected = json!({
        "product_id": "homepage", "name": "Homepage", "description": "Above the fold",
        "publisher_properties": [{"selection_type": "all", "publisher_domain": "news.example"}],
        "delivery_type": "guaranteed",
        "pricing_options": [{"pricing_model": "cpm", "pricing_option_id": "cpm", "currency": "USD", "fixed_price": 12}],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["daily"], "expected_delay_minutes": 60, "timezone": "UTC",
            "supports_webhooks": false, "available_metrics": ["impressions"], "date_range_support": "date_range",
        },
        "format_ids": [{"agent_url": "https://formats.example", "id": "banner"}],
    });
    assert_eq!(product.to_value(), expected);
    assert_eq!(Documents::pinned().faults("core/product.json", &expected), [""; 0]);
}

fn request() -> UpdateMediaBuyRequest {
    UpdateMediaBuyRequest::new(AccountRefId::new("a1"), "mb1")
}

#[test]
fn each_request_gets_a_key_of_its_own() {
    assert_ne!(request().idempotency_key, request().idempotency_key);
    assert!(request().idempotency_key.len() >= 16);
}

#[test]
fn an_extra_never_repeats_a_member() {
    let mut request = request().clear_daily_budget_cap();
    request.extra.insert("media_buy_id".into(), json!("other"));
    request.extra.insert("daily_budget_cap".into(), json!(5));
    let again = UpdateMediaBuyRequest::from_slice(&request.to_vec()).unwrap();
    assert_eq!(again.media_buy_id, "mb1");
    assert!(again.daily_budget_cap.is_null());
}

#[test]
fn debug_output_hides_credentials() {
    let config = PushNotificationConfig::from_value(&json!({
        "url": "https://buyer.example/hook", "token": "first-secret", "checkout_token": "third-secret",
        "authentication": {"schemes": ["Bearer"], "credentials": "second-secret"},
    }));
    let shown = format!("{:?}", config.unwrap());
    assert!(shown.contains("buyer.example") && !shown.contains("-secret"), "{shown}");
}

#[test]
fn a_fault_names_its_place() {
    let packages = json!([{"package_id": "p1"}, {"package_id": "p2", "budget": "lots"}]);
    let mut update = request().to_value();
    update["packages"] = packages;
    let error = UpdateMediaBuyRequest::from_value(&update).unwrap_err();
    assert_eq!(error.to_string(), "/packages/1/budget: expected a number, found a string");
}

#[test]
fn large_and_small_structs_compare_alike() {
    let package = |url: &str, context| {
        let format = FormatId::new(url, "banner");
        (format.clone(), PackageRequest::new("p", "cpm").format_ids([format]).context(context))
    };
    let (format, request) = package("https://formats.example", json!({"a": 1, "b": 2}));
    let (same_format, same) = package("https://Formats.example:443/", json!({"b": 2, "a": 1}));
    assert!(format == same_format && request == same);
    let (other_format, other) = package("https://other.example", json!({"a": 1, "b": 2}));
    assert!(format != other_format && request != other);
    assert!(request != request.clone().budget(1));
}

#[test]
fn a_change_to_a_shared_product_leaves_the_catalog_as_it_was() {
    let listed = adcp_tests::buyer::product("p");
    let catalog = [Shared::<Product>::from_value(&listed).unwrap()];
    let mut answer = GetProductsResponse::new().products(catalog.clone());
    let given = &mut answer.products.as_mut().unwrap()[0];
    assert!(std::ptr::eq::<Product>(&**given, &*catalog[0]));
    given.name = "Another".into();
    assert_eq!(answer.to_value()["products"][0]["name"], "Another");
    assert_eq!(serde_json::to_value(&catalog[0]).unwrap(), listed);
}

#[test]
fn a_shared_product_that_has_been_written_shows_a_later_change() {
    let listed = adcp_tests::buyer::product("p");
    let mut product = Shared::<Product>::from_value(&listed).unwrap();
    for name in ["First", "Second"] {
        product.name = name.into();
        let mut copy = product.clone();
        for _ in 0..3 {
            assert_eq!(product.to_value()["name"], name);
        }
        copy.name = "Copy".into();
        assert_eq!([&copy.to_value()["name"], &product.to_value()["name"]], ["Copy", name]);
    }
}
