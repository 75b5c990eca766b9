//! Serves ads from Revive's zones.

use std::time::Duration;

use super::*;

const BROWSER: &str = "Mozilla/5.0 Firefox/140.0";

/// Loads the frame that a zone's tag loads, as a browser would, and gives its markup if `wanted` is in it.
pub async fn view(origin: &str, wanted: &str) -> Option<String> {
    let get = async |url: &str| {
        http().get(url).header("user-agent", BROWSER).send().await.unwrap().text().await.unwrap()
    };
    let frame = get(&format!("{origin}/www/delivery/afr.php?zoneid=1")).await;
    let beacon = frame
        .split('\'')
        .find(|part| part.contains("/lg.php?"))
        .filter(|_| frame.contains(wanted))?;
    get(&beacon.replace("&amp;", "&")).await;
    Some(frame)
}

/// A real Revive takes a change once its cache has expired, and gives a campaign a share and its statistics after its maintenance.
async fn eventually<T>(what: &str, look: impl AsyncFn() -> Option<T>) -> T {
    let waiting = async {
        for pause in 0.. {
            match look().await {
                Some(found) => return found,
                None => {
                    tokio::time::sleep(
                        Duration::from_millis(50 * pause).min(Duration::from_secs(10)),
                    )
                    .await
                }
            }
        }
        unreachable!()
    };
    tokio::time::timeout(Duration::from_secs(90 * 60), waiting).await.expect(what)
}

async fn a_buy_is_served_reported_and_paused(site: &Site, origin: &str) {
    let (buyer, name) = (Buyer::at(site), format!("ad-{:016x}", fastrand::u64(..)));
    let mut creative = image(&name);
    creative["name"] = "</string> & \u{0} é".into();
    creative["assets"]["image_main"]["alt_text"] = "\"><b>{zoneid}".into();
    let synced = buyer.sync([creative]).await;
    assert!(
        synced["creatives"][0]["warnings"][0].as_str().unwrap().ends_with("{CITY}"),
        "{synced}"
    );
    let mut new = buy([package("homepage", 90_000.0, &[&name])]);
    new["name"] = format!("</value>]]> {}", "é".repeat(200)).into();
    let (id, package_id) = buyer.book(new).await;

    // A contract campaign gets only its share of a zone, which is a twentieth in a new one.
    let served = std::cell::Cell::new(0.0);
    let visit = async || {
        let mut last = None;
        for _ in 0..300 {
            last = view(origin, &name).await.inspect(|_| served.set(served.get() + 1.0)).or(last);
        }
        last
    };
    let frame = eventually("the ad to be served", visit).await;
    assert!(frame.contains(r#"alt="&#34;&#62;&#60;b&#62;&#123;zoneid&#125;""#), "{frame}");
    assert!(
        frame.contains(&format!("https://count.example/i?package={package_id}&amp;cb=")),
        "{frame}"
    );
    assert!(frame.contains("/www/delivery/cl.php"), "{frame}");
    assert!(!frame.contains("{random}") && !frame.contains("city="), "{frame}");

    if origin != site.upstream {
        let link = frame.split('"').find(|part| part.contains("/cl.php")).unwrap();
        let click = http().get(link.replace("&amp;", "&")).header("user-agent", BROWSER);
        let click = click.send().await.unwrap();
        assert_eq!(click.headers()["location"], format!("https://brand.example/?from={id}"));
    }

    // Revive does not count what its cache still serves of a banner that has been stopped.
    let mut counted = served.get();
    buyer.change(&id, json!({ "paused": true })).await.unwrap();
    eventually("the serving to stop", async || visit().await.is_none().then_some(())).await;
    buyer.change(&id, json!({ "paused": false })).await.unwrap();
    eventually("the serving to go on", visit).await;

    // A new version takes the place of the one that serves.
    let mut second = image(&name);
    second["assets"]["image_main"]["url"] = format!("https://cdn.example/{name}-second.png").into();
    buyer.sync([second]).await;
    let is_second = |frame: &String| frame.contains("-second.png");
    eventually("the new version to be served", async || visit().await.filter(is_second)).await;
    let before = served.get();
    visit().await.unwrap();
    counted += served.get() - before;

    buyer.change(&id, json!({ "canceled": true })).await.unwrap();
    eventually("the serving to end", async || visit().await.is_none().then_some(())).await;
    println!("served {} impressions, and canceled", served.get());

    if origin == site.upstream {
        assert_eq!(buyer.delivery(&id, json!({})).await.unwrap()["totals"]["impressions"], 0.0);
        fake_post(site, "maintenance").await;
        counted = served.get();
    }
    let report = eventually("the statistics", async || {
        let report = buyer.delivery(&id, json!({})).await.unwrap();
        (report["totals"]["impressions"].as_f64() >= Some(counted)).then_some(report)
    })
    .await;
    let figures = |own: &Value| ["impressions", "spend"].map(|name| own[name].as_f64().unwrap());
    let expected @ [impressions, spend] = figures(&report["totals"]);
    assert!(impressions <= served.get(), "{report}");
    assert!((spend - impressions * 12.5 / 1000.0).abs() < 0.0051, "{report}");
    assert_eq!(figures(&report["by_package"][0]), expected, "{report}");
    let by_day =
        buyer.delivery(&id, json!({ "include_package_daily_breakdown": true })).await.unwrap();
    let days = by_day["by_package"][0]["daily_breakdown"].as_array().unwrap();
    assert_eq!(days.iter().map(|day| figures(day)[0]).sum::<f64>(), expected[0], "{by_day}");
    println!("reported {expected:?}, by day {}", json!(days));
}

#[tokio::test]
async fn the_fake_serves_a_buy() {
    let site = Site::running(REVIVE);
    a_buy_is_served_reported_and_paused(&site, &site.upstream).await;
}

/// An agent on the Revive at `REVIVE_URL`, and that address.
fn on_a_real_one() -> (Site, String) {
    let [url, login] = ["REVIVE_URL", "REVIVE_LOGIN"].map(|name| std::env::var(name).expect(name));
    let site = Site::new(REVIVE, &[]);
    site.edit("agent.toml", &site.upstream, &url);
    site.edit("agent.toml", "admin:fake", &login);
    (site.start(), url)
}

#[tokio::test]
#[ignore = "it needs a test Revive, as the manual describes, and waits for its next hourly maintenance"]
async fn a_real_revive_serves_a_buy() {
    let (site, url) = on_a_real_one();
    a_buy_is_served_reported_and_paused(&site, &url).await;
}

#[tokio::test]
#[ignore = "it needs a test Revive, as the manual describes"]
async fn a_real_revive_gets_the_verdicts_that_the_fake_does() {
    let mut verdicts = Vec::new();
    for site in [on_a_real_one().0, Site::running(REVIVE)] {
        let fields = Buyer::at(&site).certify().await.fields;
        verdicts
            .push(Vec::from_iter(fields.into_iter().map(|own| (own.tool, own.field, own.verdict))));
    }
    assert_eq!(verdicts[0], verdicts[1]);
}

#[tokio::test]
async fn a_direct_purchase_states_the_days_that_were_booked() {
    let site = Site::running(REVIVE);
    let buyer = Buyer::at(&site);
    let (order, listed) = (
        buy([package("homepage", 1000.0, &[])]),
        buyer.call::<adcp::tools::ListProducts>(json!({})).await.unwrap(),
    );
    let purchase = json!({
        "feed_version": listed["feed_version"],
        "purchases": [{ "product_id": "homepage", "pricing_option_id": order["packages"][0]["pricing_option_id"], "budget": 1000 }],
        "start_time": "2036-07-01T16:00:00Z", "end_time": "2036-07-04T16:00:00Z",
    });
    let receipt = buyer.call::<adcp::tools::BuyProducts>(purchase).await.unwrap();
    let (id, proposal) = (receipt["media_buy_id"].as_str().unwrap(), &receipt["accepted_proposal"]);
    let terms = &proposal["commercial_terms"];
    for dated in [terms, &terms["purchases"][0], &buyer.read(id).await] {
        let days = ["2036-07-02T04:00:00Z", "2036-07-04T03:59:59Z"];
        assert_eq!([&dated["start_time"], &dated["end_time"]], days);
    }
    buyer.change(id, json!({ "paused": true })).await.unwrap();
    assert_eq!(buyer.read(id).await["accepted_proposal_id"], proposal["proposal_id"]);
}

#[tokio::test]
async fn a_flight_is_cut_to_the_whole_days_within_it() {
    let site = Site::running(REVIVE);
    let buyer = Buyer::at(&site);
    let flight = |start: &str, end: &str| {
        let mut new = buy([package("homepage", 1000.0, &[])]);
        (new["start_time"], new["end_time"]) = (start.into(), end.into());
        new
    };
    for (start, end, held) in [
        (
            "2036-07-01T04:00:00Z",
            "2036-07-02T04:00:00Z",
            ["2036-07-01T04:00:00Z", "2036-07-02T03:59:59Z"],
        ),
        (
            "2036-01-01T00:00:00Z",
            "2036-07-31T23:59:59Z",
            ["2036-01-01T05:00:00Z", "2036-07-31T03:59:59Z"],
        ),
        (
            "2036-01-01T05:00:01Z",
            "2099-01-01T00:00:00Z",
            ["2036-01-02T05:00:00Z", "2038-01-01T04:59:59Z"],
        ),
    ] {
        let buy = buyer.read(&buyer.book(flight(start, end)).await.0).await;
        assert_eq!([&buy["start_time"], &buy["end_time"]], held);
    }
    for (start, end) in [
        ("2036-01-01T06:00:00Z", "2036-01-02T23:00:00Z"),
        ("2040-01-01T00:00:00Z", "2041-01-01T00:00:00Z"),
    ] {
        let error = buyer.call::<CreateMediaBuy>(flight(start, end)).await.unwrap_err();
        assert!(error.message().contains("whole days in America/New_York"), "{error}");
    }
}
