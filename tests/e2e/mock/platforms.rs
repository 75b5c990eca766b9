//! Behaviour that adapters lean on, and the limits. The interop tests compare every route with the official mock.

use std::collections::BTreeSet;

use adcp::testing::MockServer;
use futures_util::future::join_all;
use serde_json::json;

use crate::{answer, get, order, post, request};

#[tokio::test]
async fn an_order_delivers_after_two_polls_and_only_for_its_network() {
    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    let (_, made) = post(&mock, "/v1/orders", &order()).await;
    let path = format!("/v1/orders/{}", made["order_id"].as_str().unwrap());
    let task = format!("/v1/tasks/{}", made["approval_task_id"].as_str().unwrap());
    for (order_status, task_status) in
        [("pending_approval", "working"), ("pending_approval", "completed")]
    {
        assert_eq!(get(&mock, &path).await.1["status"], order_status);
        assert_eq!(get(&mock, &task).await.1["status"], task_status);
    }
    assert_eq!(get(&mock, &path).await.1["status"], "delivering");
    let totals = &get(&mock, &format!("{path}/delivery")).await.1["totals"];
    assert_eq!(
        (totals["spend"].as_u64(), totals["impressions"].as_u64()),
        (Some(14_000), Some(400_000))
    );

    let foreign = crate::http().get(format!("{}{path}", mock.url())).bearer_auth(mock.key());
    let (status, body) = answer(foreign.header("x-network-code", "net_pinnacle")).await;
    assert_eq!((status, &body["code"]), (404, &json!("order_not_found")));
}

#[tokio::test]
async fn one_key_makes_one_order_however_many_race() {
    for key in ["idempotency_key", "client_request_id"] {
        let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
        let mut body = order();
        body[key] = "once".into();
        let answers = join_all((0..10).map(|_| post(&mock, "/v1/orders", &body))).await;
        assert!(answers.iter().all(|(_, made)| *made == answers[0].1));
        body["budget"] = 1.into();
        assert_eq!(post(&mock, "/v1/orders", &body).await.0, 409);
        assert_eq!(mock.count("orders").await.unwrap(), 1);
    }
}

#[tokio::test]
async fn paging_loses_no_creative_made_in_the_same_millisecond() {
    let mock = MockServer::spawn("creative-ad-server").await.unwrap();
    let creative = json!({ "name": "n", "advertiser_id": "burst", "upload_mime": "image/png" });
    join_all((0..40).map(|_| post(&mock, "/v1/creatives", &creative))).await;
    let (mut seen, mut cursor) = (BTreeSet::new(), Some(String::new()));
    while let Some(from) = cursor {
        let (_, page) =
            get(&mock, &format!("/v1/creatives?advertiser_id=burst&limit=3&cursor={from}")).await;
        seen.extend(
            page["creatives"].as_array().unwrap().iter().map(|own| own["creative_id"].to_string()),
        );
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(seen.len(), 40);
}

#[tokio::test]
async fn names_and_context_stay_text_in_a_served_page() {
    let mock = MockServer::spawn("creative-ad-server").await.unwrap();
    let creative =
        json!({ "name": "</title><b>", "advertiser_id": "a", "format_id": "display_300x250" });
    let (_, made) = post(&mock, "/v1/creatives", &creative).await;
    let path = format!("/v1/creatives/{}/render", made["creative_id"].as_str().unwrap());
    let (_, tag) = post(&mock, &path, &json!({ "context": { "click_url": "\"><b>&{cb}" } })).await;
    let page = crate::http().get(tag["tag_url"].as_str().unwrap()).send().await.unwrap();
    let page = page.text().await.unwrap();
    assert!(page.contains("&quot;&gt;&lt;b&gt;&amp;{cb}") && !page.contains("<b>"), "{page}");
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_the_mock_lives_on() {
    let mock = MockServer::spawn("creative-ad-server").await.unwrap();
    for (body, status, cause) in [
        (" ".repeat((16 << 20) + 1), 413, "16777216 bytes"),
        ("[".repeat(100_000), 400, "recursion limit"),
        ("\u{feff}{}".into(), 400, "byte order mark"),
    ] {
        let (got, error) = answer(request(&mock, "POST /v1/creatives").body(body)).await;
        assert_eq!(got, status);
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    let report = "/v1/creatives/cr_seed_acme_medrec/delivery";
    assert_eq!(get(&mock, &format!("{report}?start=0001-01-01&end=9999-01-01")).await.0, 400);
    assert_eq!(get(&mock, &format!("{report}?start=2026-01-01&end=2026-01-03")).await.0, 200);
}
