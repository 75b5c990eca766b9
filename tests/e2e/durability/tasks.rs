//! Deferred calls, as buyers and upstreams see them.

use adcp::prelude::*;
use adcp::store::Store;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_task_passes_through_its_statuses_and_its_answer_stays_frozen() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("defer-asking"));
    let submitted = buyer.create(&request).await;
    let asking = buyer.poll(&submitted).await;
    assert_eq!(
        (&asking["status"], &asking["message"]),
        (&json!("input-required"), &json!("sign the order"))
    );

    upstream.set_state(0, "working");
    assert_eq!(buyer.sees(&submitted, "working").await["progress"]["percentage"], 40.0);
    upstream.set_state(0, "approved");
    let done = buyer.sees(&submitted, "completed").await;
    assert_eq!(
        (&done["result"]["media_buy_id"], &done["task_type"]),
        (&json!("buy-0"), &json!("create_media_buy"))
    );
    assert!(done["completed_at"].is_string());

    let id = json!({ "task_id": submitted["task_id"] });
    let brief = buyer.call("get_task_status", &id).await;
    assert_eq!(brief.get("result"), None);
    for alias in ["tasks/get", "tasks_get"] {
        assert_eq!(buyer.call(alias, &id).await, brief);
    }
    assert_eq!(buyer.create(&request).await, replayed(&submitted));
}

#[tokio::test]
async fn a_job_is_retried_after_a_passing_fault_and_fails_on_a_refusal() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let submitted = buyer.create(&buy("defer")).await;
    upstream.set_state(0, "broken");
    let polls = upstream.books.lock().polls;
    upstream.has_polls(polls + 2).await;
    assert_eq!(buyer.poll(&submitted).await["status"], "submitted");
    upstream.set_state(0, "refused");
    let failed = buyer.sees(&submitted, "failed").await;
    assert_eq!(failed["error"]["code"], "POLICY_VIOLATION");
    assert_eq!(failed["result"]["errors"], json!([failed["error"]]));
}

#[tokio::test]
async fn f13_another_buyers_task_looks_like_one_that_never_existed() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (a, b) = (Buyer::new(agent.url(), "a"), Buyer::new(agent.url(), "b"));
    let task = a.create(&buy("defer-long")).await["task_id"].clone();
    for (buyer, account) in [
        (&b, json!({})),
        (&b, json!({ "account": { "account_id": "main" } })),
        (&a, json!({ "account": { "account_id": "second" } })),
    ] {
        let foreign = buyer
            .send("get_task_status", &with(&account, json!({ "task_id": task })))
            .await
            .unwrap();
        let missing = buyer
            .send("get_task_status", &with(&account, json!({ "task_id": "task_none" })))
            .await
            .unwrap();
        assert_eq!(code(&foreign["result"]["structuredContent"]), "REFERENCE_NOT_FOUND");
        assert_eq!(foreign, missing);
        assert_eq!(buyer.call("list_tasks", &account).await["tasks"], json!([]));
    }
}

#[tokio::test]
async fn a_task_is_ended_from_outside_once_and_on_any_node() {
    let (upstream, receiver, seller, store) =
        (Upstream::start().await, Receiver::start().await, Seller::default(), Store::memory());
    let agent = seller.server(&upstream).store(store.clone()).spawn().await.unwrap();
    let other_node = seller.server(&upstream).store(store).spawn().await.unwrap();
    let (buyer, tasks) = (Buyer::new(agent.url(), "a"), other_node.tasks());
    let (first, second) = (
        buyer.create(&hooked("defer-long", &receiver.url("/hook"))).await,
        buyer.create(&buy("defer-long")).await,
    );
    let references: Vec<adcp::platform::TaskRef> =
        seller.tasks.lock().iter().map(|task| task.to_string().parse().unwrap()).collect();

    let invalid = bought(0).creative_deadline("soon");
    assert!(tasks.complete::<CreateMediaBuy>(&references[0], invalid).await.is_err());
    assert_eq!(buyer.poll(&first).await["status"], "submitted");
    tasks.complete::<CreateMediaBuy>(&references[0], bought(0)).await.unwrap();
    let late = tasks
        .fail(&references[0], Error::new(ErrorCode::PolicyViolation, "late"))
        .await
        .unwrap_err();
    assert_eq!(*late.code(), ErrorCode::InvalidState);
    let done = buyer.poll(&first).await;
    assert_eq!(done["result"]["media_buy_id"], "buy-0");
    assert_eq!(receiver.has(1).await[0].json["result"], done["result"]);

    tasks.fail(&references[1], Error::new(ErrorCode::PolicyViolation, "no")).await.unwrap();
    assert_eq!(buyer.poll(&second).await["error"]["code"], "POLICY_VIOLATION");
    assert_eq!(upstream.books.lock().polls, 0);
}

#[tokio::test]
async fn a_wake_during_a_run_is_not_lost_and_starts_no_second_run() {
    let (upstream, seller, store) = (Upstream::start().await, Seller::default(), Store::memory());
    let agent = seller.server(&upstream).store(store.clone()).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let submitted = buyer.create(&buy("defer-long")).await;
    let task = seller.tasks.lock()[0].clone();

    upstream.pause(true);
    agent.tasks().wake(&task).await.unwrap();
    upstream.has_polls(1).await;
    upstream.set_state(0, "approved");
    let due = async || store.due("task", i64::MAX, 1).await.unwrap()[0].due;
    let leased = due().await;
    agent.tasks().wake(&task).await.unwrap();
    assert!(due().await >= leased, "the lease stands");
    upstream.pause(false);
    assert_eq!(buyer.sees(&submitted, "completed").await["result"]["media_buy_id"], "buy-0");
}

#[tokio::test]
async fn a_listing_is_filtered_and_its_cursor_survives_changes() {
    let (upstream, seller) = (Upstream::start().await, Seller::default());
    let agent = seller.server(&upstream).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    for n in 0..5 {
        buyer
            .create(&with(
                &buy("defer-long"),
                json!({ "context": { "campaign": format!("spring-{n}") } }),
            ))
            .await;
    }
    let ids = |page: &Value| {
        Vec::from_iter(
            page["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|task| task["task_id"].as_str().unwrap().to_owned()),
        )
    };
    let all = ids(&buyer.call("tasks/list", &json!({})).await);
    let waiting =
        json!({ "filters": { "status": "submitted" }, "pagination": { "max_results": 2 } });
    let first = buyer.call("list_tasks", &waiting).await;
    assert_eq!(
        (ids(&first), &first["query_summary"]["status_breakdown"]),
        (all[..2].to_vec(), &json!({ "submitted": 5 }))
    );

    let last_seen = seller.tasks.lock().iter().find(|task| task.id() == all[1]).unwrap().clone();
    agent.tasks().complete::<CreateMediaBuy>(&last_seen, bought(77)).await.unwrap();
    let next = with(&waiting, json!({ "pagination": { "cursor": first["pagination"]["cursor"] } }));
    let rest = buyer.call("list_tasks", &next).await;
    assert_eq!((ids(&rest), &rest["pagination"]["has_more"]), (all[2..].to_vec(), &json!(false)));
    assert_eq!(
        code(&Buyer::new(agent.url(), "b").call("list_tasks", &next).await),
        "INVALID_REQUEST"
    );

    for (filters, count) in [
        (json!({ "context_contains": "spring-3" }), 1),
        (json!({ "context_contains": "buy-77" }), 1),
        (json!({ "task_ids": [all[0], all[4], "task_none"] }), 2),
        (json!({ "statuses": ["completed", "failed"], "protocol": "media-buy" }), 1),
        (json!({ "has_webhook": true }), 0),
        (json!({ "created_after": "2020-01-01T00:00:00+09:00" }), 5),
        (json!({ "updated_before": "2020-01-01T00:00:00Z" }), 0),
    ] {
        assert_eq!(
            ids(&buyer.call("list_tasks", &json!({ "filters": filters })).await).len(),
            count,
            "{filters}"
        );
    }
}

#[tokio::test]
async fn a_long_listing_has_each_task_once_and_the_newest_first() {
    let (upstream, seller) = (Upstream::start().await, Seller::default());
    let limits = adcp::server::Limits::default().without_rates();
    let agent = seller.server(&upstream).limits(limits).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    for _ in 0..130 {
        buyer.create(&buy("defer-long")).await;
    }
    let ended = seller.tasks.lock()[..7].to_vec();
    for (number, task) in ended.iter().enumerate() {
        agent.tasks().complete::<CreateMediaBuy>(task, bought(number as _)).await.unwrap();
    }
    for (filters, count) in [
        (json!({}), 130),
        (json!({ "status": "submitted" }), 123),
        (json!({ "status": "completed" }), 7),
    ] {
        let mut request = json!({ "filters": filters, "pagination": { "max_results": 40 } });
        let mut rows = Vec::new();
        loop {
            let page = buyer.call("list_tasks", &request).await;
            rows.extend(page["tasks"].as_array().unwrap().clone());
            let Some(cursor) = page["pagination"].get("cursor") else { break };
            request["pagination"]["cursor"] = cursor.clone();
        }
        let ids = std::collections::HashSet::<_>::from_iter(rows.iter().map(|own| &own["task_id"]));
        assert_eq!((rows.len(), ids.len()), (count, count), "{filters}");
        let made =
            |row: &Value| row["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(rows.is_sorted_by_key(|row| std::cmp::Reverse(made(row))));
    }
}
