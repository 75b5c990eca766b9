//! What holds for each adapter.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use adcp::operator::Operator;
use adcp::server::WebhookSettings;
use adcp::store::Store;
use adcp::testing::{StepFaults, Trial};

use super::*;

macro_rules! for_each_adapter {
    ($($test:ident)*) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn revive() {
                super::$test(super::REVIVE).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn ad_manager() {
                super::$test(super::AD_MANAGER).await;
            }
        }
    )*};
}

for_each_adapter! {
    it_is_certified
    a_manifest_is_valid_for_a_product_only_if_it_can_be_synced
    each_request_is_whole_or_absent_whichever_step_fails
    stopping_and_paging_take_few_calls_however_many_buys_there_are
    a_package_keeps_its_own_pause_and_dates
    a_large_buy_and_an_unknown_brand_wait_for_staff
    a_fault_in_the_products_file_is_named_by_its_line
    it_signs_in_again_and_keeps_to_a_quota
    a_canceled_buy_has_its_fee_and_its_final_report
    what_cannot_be_booked_leaves_nothing_upstream
    a_buys_status_follows_what_its_packages_can_serve
    a_tracker_is_kept_or_its_loss_is_told
    an_approved_buy_is_booked_as_agreed_and_once_even_after_a_restore
}

async fn it_is_certified(adapter: &'static str) {
    let site = Site::running(adapter);
    let certificate = Buyer::at(&site).certify().await;
    assert!(certificate.count(adcp::certify::Verdict::Proved) >= 10, "{certificate}");
    // The library is the agent's own, so a read of it proves nothing.
    let synced =
        Vec::from_iter(certificate.fields.iter().filter(|own| own.tool == "sync_creatives"));
    assert_eq!(synced.len(), 2, "{certificate}");
    assert!(synced.iter().all(|own| own.verdict == adcp::certify::Verdict::NotProvable));
}

async fn a_manifest_is_valid_for_a_product_only_if_it_can_be_synced(adapter: &'static str) {
    let site = Site::running(adapter);
    let buyer = Buyer::at(&site);
    let verdict = async |slot: &str, asset: Value| {
        let mut assets = image("any")["assets"].take();
        assets.as_object_mut().unwrap().retain(|slot, _| slot == "image_main");
        assets[slot] = asset;
        let manifest = json!({ "format_kind": "image", "assets": assets });
        let asked =
            json!({ "manifest": manifest, "targets": [{ "kind": "product", "id": "homepage" }] });
        buyer.call::<ValidateInput>(asked).await.unwrap()["results"][0]["result_kind"].take()
    };
    let link = |url| json!({ "asset_type": "url", "url": url });
    let pixel = |event| json!({ "asset_type": "pixel_tracker", "event": event, "url": "https://track.example/p" });
    assert_eq!(verdict("landing_page_url", link("https://brand.example")).await, "validated_pass");
    assert_eq!(verdict("landing_page_url", link("ftp://brand.example")).await, "validated_fail");
    assert_eq!(verdict("click_tracker", pixel("click")).await, "validated_fail");
    assert_eq!(verdict("impression_tracker", pixel("viewable_mrc_50")).await, "validated_fail");
    assert_eq!(buyer.call::<ListCreatives>(json!({})).await.unwrap()["creatives"], json!([]));
}

async fn each_request_is_whole_or_absent_whichever_step_fails(adapter: &'static str) {
    let site = Site::new(adapter, &[]);
    let (config, caller) = (site.config(), Caller::new("certifier"));
    let faults = match adapter {
        REVIVE => StepFaults::start(adcp_revive::server(&config).await.unwrap(), caller).await,
        _ => {
            StepFaults::start(adcp_google_ad_manager::server(&config).await.unwrap(), caller).await
        }
    };
    let faults = faults.unwrap();
    let sync = request::<SyncCreatives>(json!({ "creatives": [image("old"), image("new")] }));
    faults.call::<SyncCreatives>(&sync).await.unwrap().unwrap();
    let new_buy = || {
        let mut new =
            buy([package("homepage", 1000.0, &["old"]), package("articles", 2000.0, &[])]);
        new["name"] = format!("buy-{:016x}", fastrand::u64(..)).into();
        request::<CreateMediaBuy>(new)
    };
    let check = async |trial: &Trial<CreateMediaBuy>| {
        let lines = lines_named(&site, trial.request.name.as_ref().unwrap()).await;
        assert_eq!(lines, if trial.outcome.is_ok() { 2 } else { 0 }, "{trial}");
        Ok(())
    };
    assert!(faults.each(async || Ok(new_buy()), check).await.unwrap() > 20);

    let mixed = json!({ "paused": true, "packages": [{ "budget": 1500, "creative_assignments": assignments(&["new"]) }] });
    for (change, made) in [
        (mixed, json!(["paused", 1500.0, "new"])),
        (json!({ "canceled": true }), json!(["canceled", 1000.0, "old"])),
    ] {
        let next = async || {
            let (booked, mut change) =
                (faults.call::<CreateMediaBuy>(&new_buy()).await??, change.clone());
            change["media_buy_id"] = json!(booked.media_buy_id);
            if let Some(package) = change.pointer_mut("/packages/0") {
                package["package_id"] = json!(booked.packages[0].package_id);
            }
            Ok(request::<UpdateMediaBuy>(change))
        };
        let check = async |trial: &Trial<UpdateMediaBuy>| {
            let read =
                request::<GetMediaBuys>(json!({ "media_buy_ids": [trial.request.media_buy_id] }));
            let buy = faults.call::<GetMediaBuys>(&read).await??.media_buys.remove(0);
            let creatives = Vec::from_iter(
                buy.packages[0]
                    .creative_approvals
                    .iter()
                    .flatten()
                    .map(|own| own.creative_id.as_str()),
            );
            let expected =
                if trial.outcome.is_ok() { made.clone() } else { json!(["active", 1000.0, "old"]) };
            assert_eq!(
                json!([buy.status, buy.packages[0].budget.unwrap(), creatives.join(" ")]),
                expected,
                "{trial}"
            );
            Ok(())
        };
        assert!(faults.each(next, check).await.unwrap() > 8);
    }
}

async fn stopping_and_paging_take_few_calls_however_many_buys_there_are(adapter: &'static str) {
    let site = Site::running(adapter);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let mut ids = Vec::new();
    for index in 0..24 {
        let mut new =
            buy([package("homepage", 1000.0, &["one"]), package("articles", 1000.0, &["one"])]);
        new["brand"]["domain"] = format!("brand-{}.example", index % 6).into();
        ids.push(buyer.book(new).await.0);
    }
    // The SDK's own first look at each buy is no part of any request.
    until("the agent to be quiet", async || {
        fake_list(&site, "calls").await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        fake_list(&site, "calls").await.is_empty().then_some(())
    })
    .await;

    let (mut listed, mut page) = (Vec::new(), json!({ "max_results": 10 }));
    loop {
        let response = buyer.call::<GetMediaBuys>(json!({ "pagination": page })).await.unwrap();
        let calls = fake_list(&site, "calls").await;
        assert!(calls.len() <= 3, "{calls:?}");
        listed.extend(
            response["media_buys"]
                .as_array()
                .unwrap()
                .iter()
                .map(|own| own["media_buy_id"].clone()),
        );
        let Some(cursor) = response["pagination"].get("cursor") else { break };
        page["cursor"] = cursor.clone();
    }
    ids.sort();
    assert_eq!(listed, ids);
    for (id, change) in ids.iter().zip([json!({ "paused": true }), json!({ "canceled": true })]) {
        buyer.change(id, change.clone()).await.unwrap();
        let calls = fake_list(&site, "calls").await;
        println!("{adapter} {change}: {calls:?}");
        assert!(calls.len() <= 4, "{calls:?}");
    }
}

async fn a_package_keeps_its_own_pause_and_dates(adapter: &'static str) {
    let site = Site::running(adapter);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let mut short = package("homepage", 1000.0, &["one"]);
    (short["paused"], short["end_time"]) = (true.into(), in_days(3).into());
    let (id, _) = buyer.book(buy([short, package("articles", 999.99, &["one"])])).await;
    let first = buyer.read(&id).await;
    for (paused, status) in [(true, "paused"), (false, "active")] {
        buyer.change(&id, json!({ "paused": paused })).await.unwrap();
        let buy = buyer.read(&id).await;
        assert_eq!(
            json!([buy["status"], buy["packages"][0]["paused"], buy["packages"][1]["paused"]]),
            json!([status, true, false])
        );
    }
    for days in [9, 4] {
        buyer.change(&id, json!({ "end_time": in_days(days) })).await.unwrap();
        let buy = buyer.read(&id).await;
        let [asked, end] = [&in_days(days), buy["end_time"].as_str().unwrap()]
            .map(|at| at.parse::<Timestamp>().unwrap());
        assert!((0..25).contains(&asked.duration_since(end).as_hours()), "{buy}");
        assert_eq!(buy["packages"][0]["end_time"], first["packages"][0]["end_time"]);
        assert_eq!(
            (&buy["packages"][1]["budget"], buy["packages"][1].get("end_time")),
            (&json!(999.99), None)
        );
    }
}

async fn a_large_buy_and_an_unknown_brand_wait_for_staff(adapter: &'static str) {
    let site = Site::new(adapter, &[]);
    let config =
        std::fs::read_to_string(site.path("agent.toml")).unwrap().replace("sandbox", "live");
    let live = Vec::from_iter(
        config
            .split("\n\n")
            .filter(|block| !block.contains("upstream.mock") && !block.contains("\"mock\"")),
    );
    std::fs::write(site.path("agent.toml"), live.join("\n\n")).unwrap();
    if adapter == AD_MANAGER {
        site.edit("products.toml", "1234", "5678");
    }
    let site = site.start();
    fake_list(&site, "calls").await;
    let buyer = Buyer::at(&site);
    let staff = Operator::new(
        Store::open(&format!("sqlite:{}", site.path("agent.db").display())).await.unwrap(),
    );
    let submit = async |budget| {
        let outcome = buyer
            .0
            .call::<CreateMediaBuy>(&request::<CreateMediaBuy>(buy([package(
                "homepage",
                budget,
                &[],
            )])))
            .await;
        let outcome = outcome.unwrap();
        assert!(matches!(outcome, Outcome::Pending(_)));
        (outcome, staff.approvals().await.unwrap().remove(0))
    };

    let (waiting, approval) = submit(1000.0).await;
    assert!(approval.reason.contains("no advertiser for this brand"), "{approval:?}");
    assert_eq!(fake_list(&site, "calls").await, [""; 0]);
    staff.approve(&approval.id).await.unwrap();
    waiting.wait().await.unwrap();
    assert_eq!(lines_named(&site, "brand.example").await, 1);

    // That made the fake's first advertiser.
    let advertiser = if adapter == REVIVE { 1 } else { 1001 };
    let entry = format!(
        "[[brand]]\ncaller = 'certifier'\ndomain = 'Brand.example'\nadvertiser = {advertiser}"
    );
    site.edit("products.toml", "# [[brand]]", &entry);
    let (id, package_id) = buyer.book(buy([package("homepage", 100_000.0, &[])])).await;
    let raised = buyer
        .change(&id, json!({ "packages": [{ "package_id": package_id, "budget": 100_000.01 }] }))
        .await;
    assert_eq!(*raised.unwrap_err().code(), ErrorCode::RequoteRequired);

    let (waiting, approval) = submit(100_000.01).await;
    assert!(
        approval.reason.starts_with("The budget is above 100000")
            && !approval.reason.contains("brand"),
        "{approval:?}"
    );
    staff.decline(&approval.id, "We are sold out.").await.unwrap();
    assert!(waiting.wait().await.unwrap_err().message().contains("sold out"));
    assert_eq!(lines_named(&site, "brand.example").await, 2);
}

async fn a_fault_in_the_products_file_is_named_by_its_line(adapter: &'static str) {
    let site = Site::new(adapter, &[]);
    let (path, good) =
        (site.path("products.toml"), std::fs::read_to_string(site.path("products.toml")).unwrap());
    let inventory = good.lines().find(|line| line.starts_with("inventory")).unwrap();
    let unknown = inventory.replace("[1]", "[99]");
    let wrong_upstream = match adapter {
        REVIVE => [
            ("zones = [1, 2]", "zones = [1]"),
            ("[ad_server]\nagency = 1", "[ad_server]\nagency = 9"),
        ],
        _ => [
            ("placements = [1]", "placements = [2]"),
            ("[ad_server]\nnetwork_code = 1234", "[ad_server]\nnetwork_code = 5678"),
        ],
    };
    for (from, to) in wrong_upstream.into_iter().chain([
        (inventory, &*unknown),
        ("cpm = 8.00", "cpm = -8"),
        ("cpm = 8.00", "cpm = \"8\""),
        ("cpm = 8.00", "cmp = 8.00"),
        ("id = \"articles\"", "id = \"homepage\""),
        ("\"tag_728x90\"", "\"tag_728\""),
        ("\"tag_728x90\"", "\"video_30s\""),
        ("America/New_York", "New York"),
        ("\"USD\"", "\"dollars\""),
        (inventory, "inventory = {}"),
    ]) {
        let line = good[..good.find(from).unwrap()].matches('\n').count() + 1;
        std::fs::write(&path, good.replacen(from, to, 1)).unwrap();
        let output = site.command().output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(&format!("products.toml: line {line}")),
            "{to}: {said}"
        );
    }

    std::fs::write(&path, format!("\u{feff}{}", good.replace('\n', "\r\n"))).unwrap();
    let site = site.start();
    let price = async || {
        let found = Buyer::at(&site)
            .call::<GetProducts>(json!({ "buying_mode": "wholesale" }))
            .await
            .unwrap();
        found["products"][0]["pricing_options"][0]["fixed_price"].as_f64().unwrap()
    };
    assert_eq!(price().await, 12.5);
    site.edit("products.toml", "12.50", "14.125");
    assert_eq!(price().await, 14.125);
    site.edit("products.toml", "14.125", "fifteen");
    assert_eq!(price().await, 14.125);
    site.edit("products.toml", inventory, &unknown);
    site.edit("products.toml", "fifteen", "15");
    assert_eq!(price().await, 14.125);
    std::fs::remove_file(&path).unwrap();
    assert_eq!(price().await, 14.125);
}

async fn it_signs_in_again_and_keeps_to_a_quota(adapter: &'static str) {
    let site = Site::new(adapter, &["--calls-per-second", "3"]);
    site.edit("agent.toml", "[upstream.sandbox]", "[upstream.sandbox]\ncalls_per_second = 2.5");
    let site = site.start();
    let buyer = Buyer::at(&site);
    let (id, _) = buyer.book(buy([package("homepage", 1000.0, &[])])).await;
    fake_post(&site, "end-sessions").await;
    buyer.change(&id, json!({ "canceled": true })).await.unwrap();
    assert_eq!(buyer.read(&id).await["status"], "canceled");
}

async fn what_cannot_be_booked_leaves_nothing_upstream(adapter: &'static str) {
    let site = Site::running(adapter);
    fake_list(&site, "calls").await;
    let buyer = Buyer::at(&site);
    let mut targeted = package("homepage", 1000.0, &[]);
    targeted["targeting_overlay"] = json!({ "geo_countries": ["AQ"] });
    for (package, code) in [
        (targeted, ErrorCode::UnsupportedFeature),
        (package("homepage", 0.01, &[]), ErrorCode::BudgetTooLow),
    ] {
        assert_eq!(*buyer.call::<CreateMediaBuy>(buy([package])).await.unwrap_err().code(), code);
    }
    let mut creative = image("script");
    creative["assets"]["landing_page_url"]["url"] = "javascript://brand.example/%0Aalert(1)".into();
    let synced = buyer
        .call::<SyncCreatives>(json!({ "creatives": [creative], "validation_mode": "lenient" }))
        .await;
    assert!(
        synced.is_err() || synced.as_ref().unwrap()["creatives"][0]["action"] == "failed",
        "{synced:?}"
    );
    assert_eq!(fake_list(&site, "calls").await, [""; 0]);

    // Staff delete the second package's inventory, which shows only once the first is made.
    fake_post(&site, "delete-inventory").await;
    let both = buy([package("homepage", 1000.0, &[]), package("articles", 1000.0, &[])]);
    assert_eq!(
        *buyer.call::<CreateMediaBuy>(both).await.unwrap_err().code(),
        ErrorCode::ProductUnavailable
    );
    assert_eq!(lines_named(&site, "brand.example").await, 0);
}

async fn a_canceled_buy_has_its_fee_and_its_final_report(adapter: &'static str) {
    let (reports, mut received) = tokio::sync::mpsc::unbounded_channel();
    let take = async move |axum::Json(body): axum::Json<Value>| reports.send(body).unwrap();
    let hook = serve(|_| axum::Router::new().route("/", axum::routing::post(take))).await;
    let site = Site::new(adapter, &[]);
    site.edit("agent.toml", "notice_days = 14", "notice_days = 14, fee_percent = 50");
    let ahead = Arc::new(AtomicI64::new(0));
    let clock = {
        let ahead = ahead.clone();
        move || Timestamp::now() + SignedDuration::from_hours(ahead.load(Relaxed))
    };
    let webhooks = WebhookSettings::new().allow(Mode::Sandbox, hook.trim_start_matches("http://"));
    let agent = match adapter {
        REVIVE => {
            adcp_revive::server(&site.config())
                .await
                .unwrap()
                .store(Store::memory())
                .webhooks(webhooks)
                .clock(clock)
                .start()
                .await
        }
        _ => {
            adcp_google_ad_manager::server(&site.config())
                .await
                .unwrap()
                .store(Store::memory())
                .webhooks(webhooks)
                .clock(clock)
                .start()
                .await
        }
    };
    let agent = agent.unwrap();
    let buyer = Buyer::of(&(serve(|_| agent.router()).await + "/mcp"));

    buyer.sync([image("one")]).await;
    let mut new = buy([package("homepage", 1000.0, &["one"])]);
    new["reporting_webhook"] = json!({
        "url": hook, "reporting_frequency": "daily",
        "authentication": { "schemes": ["Bearer"], "credentials": "0123456789abcdef0123456789abcdef" },
    });
    let (id, line) = buyer.book(new).await;
    if adapter == REVIVE {
        for _ in 0..8 {
            revive::view(&site.upstream, "one.png").await.unwrap();
        }
        fake_post(&site, "maintenance").await;
    } else {
        fake_post(&site, &format!("serve/{line}/8")).await;
    }
    let terms = &buyer.read(&id).await["packages"][0]["measurement_terms"];
    assert_eq!(terms["billing_measurement"]["max_variance_percent"], 10.0, "{terms}");
    buyer.change(&id, json!({ "canceled": true })).await.unwrap();

    ahead.store(5, Relaxed);
    let report = until("the final report", || {
        let report = received.try_recv().ok().map(|mut own| own["result"].take());
        async { report.filter(|own| own["notification_type"] == "final") }
    })
    .await;
    let totals = &report["media_buy_deliveries"][0]["totals"];
    assert_eq!([&totals["impressions"], &totals["spend"]], [8.0, 0.1], "{report}");
    let buy = buyer.read(&id).await;
    assert_eq!(buy["ext"]["adcp_rust"]["cancellations"][0]["fee"]["amount"], 499.95, "{buy}");
}

async fn a_buys_status_follows_what_its_packages_can_serve(adapter: &'static str) {
    let site = Site::running(adapter);
    let buyer = Buyer::at(&site);
    buyer.sync([image("one")]).await;
    let mut later = package("homepage", 1000.0, &["one"]);
    later["start_time"] = in_days(2).into();
    let booked = buyer.call::<CreateMediaBuy>(buy([later, package("articles", 1000.0, &[])])).await;
    let booked = booked.unwrap();
    let id = booked["media_buy_id"].as_str().unwrap();
    let shown = buyer.read(id).await;
    assert_eq!([&booked["media_buy_status"], &shown["status"]], ["pending_start"; 2]);
    assert_eq!(booked["packages"][0]["start_time"], shown["packages"][0]["start_time"]);

    for package in booked["packages"].as_array().unwrap() {
        let cancel =
            json!({ "packages": [{ "package_id": package["package_id"], "canceled": true }] });
        buyer.change(id, cancel).await.unwrap();
    }
    let shown = buyer.read(id).await;
    assert_eq!([&shown["status"], &shown["cancellation"]["canceled_by"]], ["canceled", "buyer"]);
}

async fn a_tracker_is_kept_or_its_loss_is_told(adapter: &'static str) {
    let site = Site::running(adapter);
    let buyer = Buyer::at(&site);
    let mut own_macro = image("a");
    own_macro["assets"]["impression_tracker"]["url"] = "https://count.example/i?o={MY_OWN}".into();
    let synced = buyer.sync([own_macro]).await;
    assert!(
        synced["creatives"][0]["warnings"][0].as_str().unwrap().ends_with("{MY_OWN}"),
        "{synced}"
    );

    let mut no_page = image("b");
    let assets = no_page["assets"].as_object_mut().unwrap();
    assets.remove("landing_page_url");
    let click = json!({ "asset_type": "pixel_tracker", "event": "click", "url": "https://count.example/c" });
    assets.insert("click_tracker".into(), click);
    let request = json!({ "creatives": [no_page], "validation_mode": "lenient" });
    let synced = buyer.call::<SyncCreatives>(request).await.unwrap();
    assert_eq!(synced["creatives"][0]["errors"][0]["code"], "CREATIVE_REJECTED", "{synced}");
}

async fn an_approved_buy_is_booked_as_agreed_and_once_even_after_a_restore(adapter: &'static str) {
    let mut site = Site::running(adapter);
    let url = |site: &Site| format!("sqlite:{}", site.path("agent.db").display());
    let new = request::<CreateMediaBuy>(buy([package("homepage", 200_000.0, &[])]));
    let Outcome::Pending(task) = Buyer::at(&site).0.create_media_buy(new).await.unwrap() else {
        panic!("it does not wait")
    };
    Store::backup(&url(&site), site.path("backup.db")).await.unwrap();
    site.edit("products.toml", "guaranteed = true", "guaranteed = false");
    let mut ids = Vec::new();
    for is_restored in [false, true] {
        if is_restored {
            site.edit("agent.toml", "agent.db", "backup.db");
            site = site.restart();
        }
        let store =
            url(&site).replace("agent.db", if is_restored { "backup.db" } else { "agent.db" });
        let staff = Operator::new(Store::open(&store).await.unwrap());
        staff.approve(&staff.approvals().await.unwrap()[0].id).await.unwrap();
        ids.push(task.wait().await.unwrap().media_buy_id.clone());
    }
    assert_eq!((&ids[0], lines_named(&site, "brand.example").await), (&ids[1], 1));
    if adapter == AD_MANAGER {
        assert_eq!(lines_named(&site, ">STANDARD<").await, 1);
    }
}
