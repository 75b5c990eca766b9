//! What only the adapter for Ad Manager does.

use super::*;

fn assert_has(xml: &str, parts: &[&str]) {
    for part in parts {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
}

#[tokio::test]
async fn targeting_reaches_the_line_item_and_is_read_back() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    let signal = json!({ "signal_ref": { "scope": "product", "signal_id": "section" }, "value_type": "categorical", "values": ["sports", "news"] });
    let mut targeting = json!({
        "geo_countries": ["US"], "geo_regions": ["US-NY"], "geo_metros_exclude": [{ "system": "nielsen_dma", "values": ["501"] }],
        "device_type": ["mobile"],
        "frequency_cap": { "max_impressions": 3, "per": "individuals", "window": { "interval": 2, "unit": "days" } },
        "signal_targeting_groups": { "operator": "all", "groups": [{ "operator": "none", "signals": [signal] }] },
    });
    let mut package = package("homepage", 1000.0, &[]);
    (package["targeting_overlay"], package["pacing"]) = (targeting.clone(), "asap".into());
    let (id, package_id) = buyer.book(buy([package])).await;
    assert_has(
        &fake_list(&site, "all/LineItem").await[0],
        &[
            "<deliveryRateType>AS_FAST_AS_POSSIBLE</deliveryRateType><frequencyCaps><maxImpressions>3</maxImpressions><numTimeUnits>2</numTimeUnits><timeUnit>DAY</timeUnit></frequencyCaps><lineItemType>STANDARD",
            "<microAmount>12500000</microAmount>",
            "<units>80000</units>",
            "<geoTargeting><targetedLocations><id>102</id></targetedLocations><excludedLocations><id>200501</id></excludedLocations></geoTargeting><inventoryTargeting>",
            "<targetedDeviceCategories><id>30001</id></targetedDeviceCategories><targetedDeviceCategories><id>30003</id>",
            "<keyId>11</keyId><valueIds>112</valueIds><valueIds>111</valueIds><operator>IS_NOT</operator>",
        ],
    );
    assert_eq!(buyer.read(&id).await["packages"][0]["targeting_overlay"], targeting);

    let change = |patch| {
        buyer.change(
            &id,
            json!({ "packages": [{ "package_id": package_id, "targeting_overlay": patch }] }),
        )
    };
    let outside = change(json!({ "geo_regions": ["FR-49"] })).await.unwrap_err();
    assert_eq!(outside.field_path(), Some("packages[0].targeting_overlay.geo_regions"));
    change(json!({ "geo_regions": null, "frequency_cap": null, "device_type": null }))
        .await
        .unwrap();
    let line = fake_list(&site, "all/LineItem").await.remove(0);
    assert!(
        line.contains("<id>2840</id>")
            && !line.contains("frequencyCaps")
            && !line.contains("technologyTargeting"),
        "{line}"
    );
    targeting
        .as_object_mut()
        .unwrap()
        .retain(|name, _| !["geo_regions", "frequency_cap", "device_type"].contains(&&**name));
    assert_eq!(buyer.read(&id).await["packages"][0]["targeting_overlay"], targeting);
}

#[tokio::test]
async fn each_kind_of_creative_is_made_with_its_trackers_and_macros() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    let creative = |id: &str, kind: &str, format: &str, slot: &str, asset: Value| {
        let mut creative = image(id);
        let assets =
            json!({ slot: asset, "impression_tracker": creative["assets"]["impression_tracker"] });
        (creative["format_kind"], creative["assets"]) = (kind.into(), assets);
        creative["format_option_ref"] = json!({ "scope": "product", "format_option_id": format });
        creative
    };
    let markup = r#"<a href="{CLICK_URL}https://brand.example">]]> &amp;</a>"#;
    let tag = json!({ "asset_type": "display_tag", "delivery_type": "inline_markup", "markup_type": "standard", "markup": markup });
    let video = json!({ "asset_type": "video", "url": "https://cdn.example/a.mp4", "width": 1920, "height": 1080, "duration_ms": 15_000 });
    let vast = json!({ "asset_type": "vast", "delivery_type": "url", "url": "https://vast.example/?cb={CACHEBUSTER}" });
    let mut picture = image("a");
    picture["name"] = "' OR 1=1 </name>".into();
    buyer
        .sync([
            picture,
            creative("b", "display_tag", "tag_300x250", "tag", tag),
            creative("c", "video_hosted", "video_15s", "video_main", video),
            creative("d", "video_vast", "vast_30s", "vast_tag", vast),
        ])
        .await;
    let (id, package_id) = buyer
        .book(buy([
            package("homepage", 1000.0, &["a", "b"]),
            package("pre-roll", 1000.0, &["c", "d"]),
        ]))
        .await;
    let made = fake_list(&site, "all/Creative").await;
    let tracker = format!("https://count.example/i?package={package_id}&amp;cb=%%CACHEBUSTER%%<");
    assert_has(
        &made[0],
        &[
            "ImageRedirectCreative",
            "OR 1=1 &lt;/name&gt;",
            &tracker,
            &format!("<destinationUrl>https://brand.example/?from={id}<"),
        ],
    );
    assert_has(
        &made[1],
        &[
            "ThirdPartyCreative",
            "%%CLICK_URL_UNESC%%https://brand.example",
            "]]&gt; &amp;amp;",
            "count.example",
        ],
    );
    assert_has(
        &made[2],
        &[
            "VideoRedirectCreative",
            "<width>640</width>",
            "<key>CREATIVE_VIEW</key>",
            "<redirectUrl>https://cdn.example/a.mp4<",
        ],
    );
    assert_has(
        &made[3],
        &["VastRedirectCreative", "?cb=%%CACHEBUSTER%%</vastXmlUrl>", "<duration>30000<"],
    );

    // A new version takes the place of the old one.
    let mut changed = image("a");
    changed["assets"]["image_main"]["url"] = "https://cdn.example/second.png".into();
    buyer.sync([changed]).await;
    assert_has(&fake_list(&site, "all/Creative").await[4], &["second.png"]);
    let active = fake_list(&site, "all/LineItemCreativeAssociation")
        .await
        .into_iter()
        .map(|own| own.contains(">ACTIVE<"));
    assert_eq!(Vec::from_iter(active), [false, true, true, true, true]);
}

#[tokio::test]
async fn delivery_comes_from_the_line_item_or_a_slow_report_and_a_pause_stops_it() {
    let site = Site::new(AD_MANAGER, &["--report-millis", "5000"]).start();
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let (id, line) = buyer.book(buy([package("homepage", 1000.0, &["one"])])).await;
    let serve = async || fake_post(&site, &format!("serve/{line}/2000")).await;
    assert_eq!(serve().await, "2000");
    buyer.change(&id, json!({ "paused": true })).await.unwrap();
    assert_eq!(serve().await, "0");

    let figures = |own: &Value| ["impressions", "spend"].map(|name| own[name].as_f64().unwrap());
    assert_eq!(figures(&buyer.delivery(&id, json!({})).await.unwrap()["totals"]), [2000.0, 25.0]);
    let by_day = until("the report", async || {
        buyer.delivery(&id, json!({ "include_package_daily_breakdown": true })).await.ok()
    })
    .await;
    assert_eq!(figures(&by_day["by_package"][0]["daily_breakdown"][0]), [2000.0, 25.0]);
    assert_eq!(
        fake_list(&site, "calls").await.iter().filter(|call| *call == "runReportJob").count(),
        1
    );
}

#[tokio::test]
async fn a_forecast_follows_the_targeting_and_a_buy_beyond_it_is_refused() {
    let site = Site::new(AD_MANAGER, &[]);
    site.edit("products.toml", "100_000", "9_000_000");
    let site = site.start();
    let buyer = Buyer::at(&site);
    let mut asked = json!({ "buying_mode": "wholesale", "filters": { "start_date": in_days(2)[..10], "end_date": in_days(9)[..10] } });
    let forecast = async |asked: &Value| {
        let found = buyer.call::<GetProducts>(asked.clone()).await.unwrap();
        found["products"][0]["forecast"]["points"][0]["metrics"]["impressions"]["mid"].as_f64()
    };
    assert_eq!(forecast(&asked).await, Some(50e6));
    asked["targeting_overlay"] = json!({ "geo_countries": ["CA"] });
    assert_eq!(forecast(&asked).await, Some(25e6));

    let error =
        buyer.call::<CreateMediaBuy>(buy([package("homepage", 1e6, &[])])).await.unwrap_err();
    assert_eq!(
        (error.code(), lines_named(&site, "brand.example").await),
        (&ErrorCode::ProductUnavailable, 0)
    );
}

#[tokio::test]
async fn a_committed_proposal_is_reserved_until_it_is_bought() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    let brand = json!({ "domain": "brand.example" });
    let drafts = buyer
        .call::<GetProducts>(json!({ "buying_mode": "brief", "brief": "display", "brand": brand }))
        .await
        .unwrap();
    let finalize = json!([{ "scope": "proposal", "proposal_id": drafts["proposals"][0]["proposal_id"], "action": "finalize" }]);
    let held = buyer
        .call::<GetProducts>(json!({ "buying_mode": "refine", "refine": finalize, "brand": brand }))
        .await
        .unwrap();
    assert_eq!(held["proposals"][0]["proposal_status"], "committed", "{held}");
    let count = lines_named(&site, "<reservationStatus>RESERVED").await;
    assert!(count > 0);

    let mut new = buy([]);
    new.as_object_mut().unwrap().remove("packages");
    (new["proposal_id"], new["total_budget"]) = (
        held["proposals"][0]["proposal_id"].clone(),
        json!({ "amount": 50_000, "currency": "USD" }),
    );
    buyer.book(new).await;
    assert_eq!(
        [
            lines_named(&site, "<reservationStatus>RESERVED").await,
            lines_named(&site, "brand.example").await
        ],
        [0, count]
    );
}

#[tokio::test]
async fn a_test_account_cannot_book_in_a_live_network() {
    let site = Site::new(AD_MANAGER, &[]);
    site.edit("products.toml", "1234", "5678");
    // With no key it cannot ask the network at its start, so it does start.
    let [key, aside] = ["fake-key.json", "aside"].map(|name| site.path(name));
    std::fs::rename(&key, &aside).unwrap();
    let site = site.start();
    std::fs::rename(aside, key).unwrap();
    let error = Buyer::at(&site)
        .call::<CreateMediaBuy>(buy([package("homepage", 1000.0, &[])]))
        .await
        .unwrap_err();
    assert_eq!(*error.code(), ErrorCode::ConfigurationError);
    assert!(fake_list(&site, "calls").await.iter().all(|call| call.starts_with("get")));
}

#[tokio::test]
async fn a_started_guarantee_is_paused_for_a_change_and_serves_again_whatever_its_outcome() {
    let site = Site::new(AD_MANAGER, &[]);
    site.edit("products.toml", "100_000", "9_000_000");
    let site = site.start();
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let (id, line) = buyer.book(buy([package("homepage", 1000.0, &["one"])])).await;
    let set = |budget: f64| {
        buyer.change(&id, json!({ "packages": [{ "package_id": line, "budget": budget }] }))
    };
    set(2000.0).await.unwrap();
    assert_eq!(fake_post(&site, &format!("serve/{line}/1")).await, "1");

    assert_eq!(*set(1e6).await.unwrap_err().code(), ErrorCode::ProductUnavailable);
    assert_has(&fake_list(&site, "all/LineItem").await[0], &["<units>160000</units>"]);
    assert_eq!(fake_post(&site, &format!("serve/{line}/1")).await, "1");
}

#[tokio::test]
async fn an_order_that_has_no_forecast_yet_is_approved_once_it_has() {
    let site = Site::running(AD_MANAGER);
    fake_post(&site, "delay-forecasts/3").await;
    let buyer = Buyer::at(&site);
    let new = request::<CreateMediaBuy>(buy([package("homepage", 1000.0, &[])]));
    let booked = until("the booking", async || buyer.0.call::<CreateMediaBuy>(&new).await.ok());
    booked.await.wait().await.unwrap();
    let [order] = &fake_list(&site, "all/Order").await[..] else { panic!("not one order") };
    assert!(order.contains(">APPROVED<") && !order.contains("isArchived"), "{order}");
}

#[tokio::test]
async fn a_creative_that_breaks_a_policy_is_shown_as_rejected() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let (id, _) = buyer.book(buy([package("homepage", 1000.0, &["one"])])).await;
    let made = fake_list(&site, "all/Creative").await.remove(0);
    let made = made.split_once("<id>").unwrap().1.split('<').next().unwrap();
    fake_post(&site, &format!("flag-creative/{made}")).await;
    assert_eq!(
        buyer.read(&id).await["packages"][0]["creative_approvals"],
        json!([{ "creative_id": "one", "approval_status": "rejected", "rejection_reason": "MALWARE_IN_CREATIVE" }])
    );
}

#[tokio::test]
async fn a_budget_is_held_to_the_present_spend_and_the_limit_to_a_canceled_packages() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let packages = [package("homepage", 99_000.0, &["one"]), package("homepage", 1000.0, &[])];
    let (id, line) = buyer.book(buy(packages)).await;
    buyer.delivery(&id, json!({})).await.unwrap();
    fake_post(&site, &format!("serve/{line}/60000")).await;
    let change = async |update| buyer.change(&id, json!({ "packages": [update] })).await;
    let cut = change(json!({ "package_id": line, "budget": 700 })).await;
    assert_eq!(*cut.unwrap_err().code(), ErrorCode::BudgetTooLow);

    change(json!({ "package_id": line, "canceled": true })).await.unwrap();
    let other = buyer.read(&id).await["packages"][1]["package_id"].take();
    let raised = change(json!({ "package_id": other, "budget": 99_251 })).await;
    assert_eq!(*raised.unwrap_err().code(), ErrorCode::RequoteRequired);
    change(json!({ "package_id": other, "budget": 99_250 })).await.unwrap();
}

#[tokio::test]
async fn targeting_that_has_left_the_products_file_is_neither_hidden_nor_lost() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    let mut package = package("homepage", 1000.0, &[]);
    package["targeting_overlay"] =
        json!({ "geo_countries": ["US", "CA"], "geo_regions_exclude": ["US-NY"] });
    let (id, line) = buyer.book(buy([package.clone()])).await;
    site.edit("products.toml", "US-NY", "US-NJ");
    assert_eq!(
        buyer.read(&id).await["packages"][0]["targeting_overlay"],
        package["targeting_overlay"]
    );

    let change = async |name: &str, value: Value| {
        buyer.change(&id, json!({ "packages": [{ "package_id": line, name: value }] })).await
    };
    change("budget", 2000.into()).await.unwrap();
    change("targeting_overlay", json!({ "geo_countries": ["US"] })).await.unwrap_err();
    assert_eq!(lines_named(&site, "<excludedLocations>").await, 1);
    change("targeting_overlay", json!({ "geo_regions_exclude": null })).await.unwrap();
    assert_eq!(lines_named(&site, "<excludedLocations>").await, 0);
}

#[tokio::test]
async fn a_buyer_cannot_end_a_pause_that_staff_made() {
    let site = Site::running(AD_MANAGER);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let (id, line) = buyer.book(buy([package("homepage", 1000.0, &["one"])])).await;
    fake_post(&site, &format!("pause/{line}")).await;
    // The buy is already paused, so this may be refused too.
    let _ = buyer.change(&id, json!({ "paused": true })).await;
    buyer.change(&id, json!({ "paused": false })).await.unwrap_err();
    assert_eq!(fake_post(&site, &format!("serve/{line}/1")).await, "0");
}
