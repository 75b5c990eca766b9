//! The items other than approvals, and the seller's own webhook.

use std::sync::Arc;

use adcp::operator::Deed;
use adcp::server::{Verdict, WebhookSettings};
use adcp_tests::net;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::*;

type Posts = Arc<Mutex<Vec<(HeaderMap, Value)>>>;

/// A receiver that answers its first post with `first`, and the others with 200.
async fn receiver(first: StatusCode) -> (String, Posts) {
    let posts = Posts::default();
    let seen = posts.clone();
    let take = async move |headers: HeaderMap, body: String| {
        let mut seen = seen.lock();
        seen.push((headers, serde_json::from_str(&body).unwrap()));
        if seen.len() == 1 { first } else { StatusCode::OK }
    };
    (net::serve(|_| axum::Router::new().fallback(take)).await, posts)
}

async fn deeds(desk: &Desk) -> Vec<(String, Deed)> {
    let actions = desk.staff.actions(Mode::Live, None, 10).await.unwrap();
    actions.into_iter().map(|own| (own.author, own.deed)).collect()
}

#[tokio::test]
async fn an_abandoned_webhook_is_sent_again_once_with_the_same_body() {
    let (url, posts) = receiver(StatusCode::CONFLICT).await;
    let desk =
        Desk::with(|own| own.webhooks(WebhookSettings::new().allow(Mode::Live, &url[7..]))).await;
    let mut request = buy("Large", 20_000);
    request["push_notification_config"] =
        json!({ "url": format!("{url}/secret-path"), "operation_id": "op" });
    desk.call("create_media_buy", request).await;
    desk.staff.approve(&desk.asked().await).await.unwrap();

    let item = desk.item(ItemKind::Webhook).await;
    assert!(!format!("{item:?}").contains("secret-path"), "{item:?}");
    desk.staff.retry(item.id()).await.unwrap();
    let late = desk.staff.named("ben").retry(item.id()).await.unwrap_err();
    assert!(late.message().contains("retried by ana"), "{late}");
    until(async || (posts.lock().len() == 2).then_some(())).await;
    let posts = posts.lock().clone();
    assert_eq!(posts[0].1, posts[1].1);
    assert_eq!(desk.staff.inbox().await.unwrap().count(Mode::Live, None), 0);
}

#[tokio::test]
async fn an_unsettled_request_is_settled_by_one_person() {
    let desk = Desk::open().await;
    desk.seller.0.lock().times_out = true;
    desk.call("create_media_buy", buy("Lost", 500)).await;
    let item = desk.item(ItemKind::Unsettled).await;
    desk.staff.settle(item.id(), Verdict::Purged).await.unwrap();
    let late = desk.staff.named("ben").settle(item.id(), Verdict::Purged).await.unwrap_err();
    assert!(late.message().contains("by ana"), "{late}");
    assert_eq!(deeds(&desk).await, [("ana".into(), Deed::SettledAsPurged)]);
    assert_eq!(desk.seller.writes(), ["Lost"]);
}

#[tokio::test]
async fn two_nodes_post_each_new_item_once_and_keep_the_buyers_words_out_of_its_text() {
    let (url, posts) = receiver(StatusCode::OK).await;
    let desk = Desk::with(|own| own.inbox_webhook(&url, Some("chat-token"))).await;
    let second =
        desk.seller.server().store(desk.store.clone()).inbox_webhook(&url, Some("chat-token"));
    let _second = second.spawn().await.unwrap();
    for (count, name) in [(1, "<!everyone>"), (2, "Second")] {
        desk.call("create_media_buy", buy(name, 20_000)).await;
        until(async || (posts.lock().len() >= count).then_some(())).await;
    }
    let posts = posts.lock().clone();
    assert_eq!(Vec::from_iter(posts.iter().map(|own| &own.1["title"])), ["<!everyone>", "Second"]);
    let (headers, body) = &posts[0];
    assert_eq!(headers["authorization"], "Bearer chat-token");
    assert_eq!(body["text"], format!("[live] Approve buy: {}", body["id"].as_str().unwrap()));
}
