//! Creatives in a format that only a seeded product has.

use super::*;

fn poster(width: u32) -> Value {
    let image = json!({ "asset_type": "image", "url": "https://cdn.example/p.png", "width": width, "height": 900 });
    json!({ "format_kind": "image", "assets": { "image_main": image } })
}

async fn sync(shop: &Shop, width: u32, members: Value) -> Value {
    let creative = with(poster(width), json!({ "creative_id": "poster", "name": "Poster" }));
    let request = with(json!({ "creatives": [creative] }), members);
    shop.call("sync_creatives", request).await["creatives"][0].take()
}

#[tokio::test]
async fn a_creative_that_fits_only_a_seeded_product_is_valid_and_is_kept() {
    let shop = Shop::mock().await;
    assert_eq!(sync(&shop, 600, json!({})).await["action"], "failed");
    let option = json!({ "format_kind": "image", "params": { "width": 600, "height": 900 } });
    let product = json!({ "product_id": "kiosk", "fixture": { "format_options": [option] } });
    assert_eq!(shop.control("seed_product", product).await["success"], true);

    for (width, verdict) in [(600, "validated_pass"), (601, "validated_fail")] {
        let request =
            json!({ "manifest": poster(width), "targets": [{ "kind": "product", "id": "kiosk" }] });
        let judged = shop.call("validate_input", request).await;
        assert_eq!(judged["results"][0]["result_kind"], verdict, "{judged}");
    }
    assert_eq!(sync(&shop, 601, json!({})).await["action"], "failed");
    for (members, action) in
        [(json!({ "dry_run": true }), "created"), (json!({}), "created"), (json!({}), "unchanged")]
    {
        let row = sync(&shop, 600, members).await;
        assert_eq!(row["action"], action, "{row}");
        assert!(row["warnings"][0].as_str().unwrap().contains("seeded"), "{row}");
    }
    let listed =
        shop.call("list_creatives", json!({ "filters": { "creative_ids": ["poster"] } })).await;
    assert_eq!(each(&listed["creatives"], "status"), ["approved"], "{listed}");
    let order = json!({ "product_id": "kiosk", "pricing_option_id": "default", "creative_assignments": [{ "creative_id": "poster" }] });
    shop.book(json!({ "packages": [package(order)] })).await;
}
