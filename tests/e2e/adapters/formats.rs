//! A creative is approved only if some product could run it.

use super::*;

async fn row(buyer: &Buyer, creative: Value) -> Value {
    let request = json!({ "creatives": [creative], "validation_mode": "lenient" });
    buyer.call::<SyncCreatives>(request).await.unwrap()["creatives"][0].take()
}

fn sized(id: &str, width: u32, height: u32) -> Value {
    let mut creative = image(id);
    creative["assets"]["image_main"]["width"] = width.into();
    creative["assets"]["image_main"]["height"] = height.into();
    creative
}

#[tokio::test(flavor = "multi_thread")]
async fn a_creative_that_no_product_takes_is_refused_at_its_sync() {
    for adapter in [REVIVE, AD_MANAGER] {
        let site = Site::running(adapter);
        let buyer = Buyer::at(&site);
        let mut misnamed = image("misnamed");
        misnamed["format_option_ref"] =
            json!({ "scope": "product", "format_option_id": "display_728x90" });
        let mut dense = sized("dense", 600, 500);
        dense["assets"]["image_main"]["pixel_ratio"] = 2.into();
        for creative in [sized("wide", 301, 250), misnamed, dense] {
            let row = row(&buyer, creative).await;
            assert_eq!(row["errors"][0]["code"], "FORMAT_NOT_SUPPORTED", "{row}");
        }
        let strict = json!({ "creatives": [image("good"), sized("wide", 301, 250)], "validation_mode": "strict" });
        assert!(buyer.call::<SyncCreatives>(strict).await.is_err());
        assert_eq!(buyer.call::<ListCreatives>(json!({})).await.unwrap()["creatives"], json!([]));
        assert_eq!(row(&buyer, sized("leader", 728, 90)).await["status"], "approved");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_creative_can_be_revised_after_its_format_is_taken_off_sale() {
    let mut site = Site::running(REVIVE);
    Buyer::at(&site).sync([sized("leader", 728, 90)]).await;
    let products = std::fs::read_to_string(site.path("products.toml")).unwrap();
    let products = products.replace(r#", "display_728x90""#, "");
    std::fs::write(site.path("products.toml"), products).unwrap();
    site = site.restart();
    let buyer = Buyer::at(&site);
    let mut revised = sized("leader", 728, 90);
    revised["assets"]["image_main"]["url"] = "https://cdn.example/second.png".into();
    assert_eq!(row(&buyer, revised).await["action"], "updated");
    assert_eq!(row(&buyer, sized("other", 728, 90)).await["action"], "failed");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_asset_that_no_format_checked_is_never_trafficked() {
    let video = |seconds: u32| {
        json!({
            "asset_type": "video", "url": "https://cdn.example/spot.mp4", "width": 640, "height": 360,
            "duration_ms": seconds * 1000,
        })
    };
    let mut scripted = image("scripted");
    scripted["format_option_ref"] =
        json!({ "scope": "product", "format_option_id": "display_300x250" });
    scripted["assets"]["extra"] = json!({ "asset_type": "html", "content": "<script>1</script>" });
    let mut moving = image("moving");
    moving["assets"]["extra"] = video(30);
    let longer = json!({
        "creative_id": "longer", "name": "longer", "format_kind": "video_hosted",
        "assets": { "alt": video(90), "video_main": video(30) },
    });
    for adapter in [REVIVE, AD_MANAGER] {
        let site = Site::running(adapter);
        let buyer = Buyer::at(&site);
        for creative in [&scripted, &moving, &longer] {
            let row = row(&buyer, creative.clone()).await;
            assert_eq!(row["errors"][0]["code"], "FORMAT_NOT_SUPPORTED", "{row}");
        }
        assert_eq!(buyer.call::<ListCreatives>(json!({})).await.unwrap()["creatives"], json!([]));
    }
}
