//! Typed calls: outcomes, retries, versions, pages and tasks.

use std::time::Duration;

use adcp::{
    Client,
    client::{Outcome, Protocol, SavedTask, fan_out},
    tools,
    types::{GetProductsRequest, ListProductsRequest, Recovery, UpdateMediaBuyRequest, Wire},
    wire::Version,
};
use adcp_tests::buyer::{ask, buy, product};
use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::fake::{BOTH, Fake, capabilities};

pub fn bought() -> Value {
    json!({ "status": "completed", "media_buy_id": "mb-1", "confirmed_at": null, "revision": 1, "packages": [] })
}

pub fn submitted() -> Value {
    json!({ "status": "submitted", "task_id": "task-1" })
}

pub fn report(status: &str, result: Value) -> Value {
    json!({ "task_id": "task-1", "task_type": "create_media_buy", "status": status, "result": result })
}

pub fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn error(error: Value) -> Value {
    json!({ "adcp_error": error })
}

pub fn products(products: Value) -> Value {
    json!({ "status": "completed", "cache_scope": "public", "products": products })
}

#[tokio::test]
async fn a_submitted_answer_with_a_warning_is_pending_and_can_be_saved_and_resumed() {
    for protocol in BOTH {
        let warned = with(submitted(), "errors", json!([{ "code": "X_SLOW", "message": "late" }]));
        let fake =
            Fake::agent([warned, report("working", Value::Null), report("completed", bought())])
                .await;
        let Outcome::Pending(task) =
            fake.client(protocol).create_media_buy(buy("p")).await.unwrap()
        else {
            panic!("not pending")
        };
        assert_eq!((task.id(), task.warnings()[0].code().as_str()), ("task-1", "X_SLOW"));

        let saved: SavedTask =
            serde_json::from_str(&serde_json::to_string(&task.save()).unwrap()).unwrap();
        let later = fake.client(protocol);
        assert!(later.resume::<tools::UpdateMediaBuy>(saved.clone()).is_err());
        let other = Client::new("https://other.example").unwrap();
        assert!(other.resume::<tools::CreateMediaBuy>(saved.clone()).is_err());
        let done = later.resume::<tools::CreateMediaBuy>(saved).unwrap().await.unwrap();
        assert_eq!((&*done.media_buy_id, done.violations().len()), ("mb-1", 0));
        let poll = &fake.inputs("get_task_status")[0];
        assert_eq!(
            (&poll["include_result"], &poll["account"]),
            (&json!(true), &buy("p").to_value()["account"])
        );
    }
}

#[tokio::test]
async fn answers_that_are_no_success_become_errors() {
    let low = json!({ "code": "BUDGET_TOO_LOW", "message": "more" });
    let rows = [
        (vec![json!({ "errors": [low] })], "BUDGET_TOO_LOW"),
        (vec![json!({ "status": "rejected", "reason": "no" })], "TASK_REJECTED"),
        (vec![json!({ "status": "submitted" })], "UNREADABLE_RESPONSE"),
        (vec![json!({ "status": "input-required", "message": "Approve?" })], "INPUT_REQUIRED"),
        (vec![submitted(), report("failed", json!({ "errors": [low] }))], "BUDGET_TOO_LOW"),
        (
            vec![submitted(), with(report("failed", Value::Null), "error", low.clone())],
            "BUDGET_TOO_LOW",
        ),
        (
            vec![
                submitted(),
                with(report("failed", Value::Null), "adcp_error", json!({ "code": "X_BUSY" })),
            ],
            "X_BUSY",
        ),
        (vec![submitted(), report("canceled", Value::Null)], "TASK_CANCELED"),
        (
            vec![submitted(), with(report("completed", bought()), "task_id", json!("other"))],
            "UNREADABLE_RESPONSE",
        ),
        (
            vec![
                submitted(),
                with(report("completed", bought()), "task_type", json!("get_products")),
            ],
            "UNREADABLE_RESPONSE",
        ),
    ];
    for (protocol, (answers, code)) in
        BOTH.into_iter().flat_map(|p| rows.clone().map(|row| (p, row)))
    {
        let client = Fake::agent(answers.clone()).await.client(protocol);
        let ended = async { client.create_media_buy(buy("p")).await?.wait().await }.await;
        assert_eq!(ended.unwrap_err().code().as_str(), code, "{answers:?}");
    }
}

#[tokio::test]
async fn an_older_agent_is_polled_by_the_older_name() {
    let fake = Fake::http(|seen| match (seen.rpc(), seen.call().map(|(tool, _)| tool)) {
        ("tools/list", _) => seen.result(json!({ "tools": [{ "name": "tasks_get" }] })),
        (_, Some("get_adcp_capabilities")) => seen.answer(capabilities()),
        (_, Some("create_media_buy")) => seen.answer(submitted()),
        (_, Some("tasks_get")) => seen.answer(report("completed", bought())),
        (_, Some(_)) => seen.error(json!({ "code": -32602, "message": "unknown tool" })),
        _ => seen.greeting(),
    });
    let outcome = fake.await.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap();
    assert_eq!(outcome.wait().await.unwrap().media_buy_id, "mb-1");
}

#[tokio::test]
async fn a_question_is_answered_on_its_a2a_task() {
    let fake = Fake::agent_with(capabilities(), |seen| {
        let message = &seen.body["params"]["message"];
        if (&message["taskId"], &message["contextId"]) == (&json!("t1"), &json!("c1")) {
            return seen.answer(bought());
        }
        let status = json!({ "state": "TASK_STATE_INPUT_REQUIRED", "message": { "parts": [{ "text": "Sure?" }] } });
        seen.result(json!({ "task": { "id": "t1", "contextId": "c1", "status": status } }))
    });
    let outcome = fake.await.client(Protocol::A2a).create_media_buy(buy("p")).await.unwrap();
    let Outcome::NeedsInput(question) = outcome else { panic!("no question") };
    assert_eq!(question.message(), Some("Sure?"));
    let outcome = question.reply::<tools::CreateMediaBuy>(buy("p")).await.unwrap();
    assert_eq!(outcome.wait().await.unwrap().media_buy_id, "mb-1");
}

#[tokio::test]
async fn unknown_codes_are_kept_and_only_transient_ones_are_retried_with_one_key() {
    let rows = [
        (json!({ "code": "X_ACME_HOLD", "recovery": "terminal" }), Recovery::Terminal, 1),
        (json!({ "code": "X_ACME_HOLD" }), Recovery::Transient, 5),
        (json!({ "code": "BUDGET_TOO_LOW", "retry_after": 1 }), Recovery::Correctable, 1),
        (json!({ "code": "RATE_LIMITED", "retry_after": 3600 }), Recovery::Transient, 1),
    ];
    for (protocol, (sent, recovery, tries)) in
        BOTH.into_iter().flat_map(|p| rows.clone().map(|row| (p, row)))
    {
        let fake = Fake::agent([error(sent.clone())]).await;
        let got = fake.client(protocol).create_media_buy(buy("p")).await.unwrap_err();
        assert_eq!(
            (got.code().as_str(), got.recovery_kind()),
            (sent["code"].as_str().unwrap(), recovery)
        );
        let inputs = fake.inputs("create_media_buy");
        assert_eq!(inputs, vec![inputs[0].clone(); tries]);
    }
}

#[tokio::test]
async fn retry_after_is_a_minimum() {
    let fake =
        Fake::agent([error(json!({ "code": "RATE_LIMITED", "retry_after": 0.2 })), bought()]).await;
    let began = std::time::Instant::now();
    fake.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_buy_is_never_repeated_to_an_agent_that_would_book_it_twice() {
    let agent = |idempotency: Value| {
        let mut capabilities = capabilities();
        capabilities["adcp"]["idempotency"] = idempotency;
        Fake::agent_with(capabilities, |_| StatusCode::BAD_GATEWAY.into_response())
    };
    let unprotected = agent(json!({ "supported": false })).await;
    let client = unprotected.client(Protocol::Mcp);
    let error = client.create_media_buy(buy("p")).await.unwrap_err();
    assert!(error.to_string().contains("may have carried out"), "{error}");
    client.get_products(ask()).await.unwrap_err();
    assert_eq!(
        (unprotected.inputs("create_media_buy").len(), unprotected.inputs("get_products").len()),
        (1, 5)
    );

    let silent = agent(Value::Null).await;
    let error = silent.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap_err();
    assert!(
        error.message().contains("adcp.idempotency")
            && silent.inputs("create_media_buy").is_empty()
    );
    silent
        .client(Protocol::Mcp)
        .allow_undeclared_idempotency()
        .create_media_buy(buy("p"))
        .await
        .unwrap_err();
    assert_eq!(silent.inputs("create_media_buy").len(), 1);
}

#[tokio::test]
async fn the_newest_shared_release_is_declared() {
    let rows = [
        (json!({ "supported_versions": ["3.0", "3.1"] }), Some("3.1")),
        (json!({ "supported_versions": ["3.9", "3.2", "4.0"] }), Some("3.2")),
        (json!({ "supported_versions": ["3.2-beta.5", "3.1"] }), Some("3.1")),
        (json!({ "supported_versions": ["3.2-beta.5"] }), Some("3.2-beta.5")),
        (json!({ "major_versions": [3.0] }), Some("3.2")),
        (json!({ "supported_versions": ["4.0"] }), None),
        (json!({ "major_versions": [2] }), None),
    ];
    for (adcp, release) in rows {
        let fake =
            Fake::agent_with(json!({ "adcp": adcp }), |seen| seen.answer(products(json!([]))))
                .await;
        let client = fake.client(Protocol::Mcp);
        let outcome = client.get_products(ask()).await;
        let Some(release) = release else {
            assert_eq!(outcome.unwrap_err().code().as_str(), "VERSION_UNSUPPORTED");
            continue;
        };
        client
            .pin_version(Version::new(3, 0))
            .get_products(ask())
            .await
            .unwrap()
            .wait()
            .await
            .unwrap();
        let sent = fake.inputs("get_products");
        assert_eq!(
            (&sent[0]["adcp_version"], &sent[0]["adcp_major_version"]),
            (&json!(release), &json!(3))
        );
        assert_eq!(
            (&sent[1]["adcp_version"], fake.inputs("get_adcp_capabilities").len()),
            (&json!("3.0"), 1)
        );
    }
}

#[tokio::test]
async fn small_violations_are_reported_and_the_answer_is_kept() {
    let mut bare = product("bare");
    bare.as_object_mut().unwrap().remove("description");
    let mistyped = with(product("mistyped"), "is_custom", json!("yes"));
    let novel = with(
        with(product("novel"), "channels", json!(["hologram"])),
        "x_crop",
        json!({ "top": 2 }),
    );
    let answer = products(json!([product("good"), bare, mistyped, novel]));
    for protocol in BOTH {
        let client = Fake::agent([answer.clone()]).await.client(protocol);
        let found = client.get_products(ask()).await.unwrap().wait().await.unwrap();
        let typed = found.to_value();
        assert_eq!(typed["products"].as_array().unwrap().len(), 4);
        assert_eq!((&typed["products"][3], found.json()), (&novel, answer.clone()));
        let at =
            |start: &str| found.violations().iter().any(|issue| issue.pointer.starts_with(start));
        assert!(
            !at("/products/0") && at("/products/1") && at("/products/2/is_custom"),
            "{:?}",
            found.violations()
        );
    }
}

#[tokio::test]
async fn an_offer_whose_price_cannot_be_read_is_left_out_and_never_repriced() {
    let mut worded = product("worded");
    worded["pricing_options"][0]["fixed_price"] = "12.50".into();
    let mut many = vec![worded.clone(), product("good"), worded.clone()];
    many.extend((0..200).map(|n| with(product(&n.to_string()), "description", Value::Null)));
    let client =
        Fake::agent([products(many.into()), products(json!([worded]))]).await.client(Protocol::Mcp);
    let found = client.get_products(ask()).await.unwrap().wait().await.unwrap();
    let typed = found.to_value();
    assert_eq!(
        (typed["products"].as_array().unwrap().len(), &typed["products"][0]),
        (201, &product("good"))
    );
    let left_out = found.violations().iter().filter(|issue| issue.keyword == "unreadable");
    assert_eq!(
        left_out.map(|issue| &*issue.pointer).collect::<Vec<_>>(),
        ["/products/0", "/products/2"]
    );
    let error = client.get_products(ask()).await.unwrap_err();
    assert!(error.message().contains("/0/pricing_options/0/fixed_price"), "{error}");
}

#[tokio::test]
async fn a_buy_is_read_from_a_3_0_agent_but_no_id_is_made_up() {
    let old = json!({ "media_buy_id": "mb-1", "status": "pending_creatives", "packages": [] });
    let client = Fake::agent([old, json!({ "status": "completed", "packages": [] })])
        .await
        .client(Protocol::Mcp);
    assert_eq!(
        client.create_media_buy(buy("p")).await.unwrap().wait().await.unwrap().media_buy_id,
        "mb-1"
    );
    let error = client.create_media_buy(buy("p")).await.unwrap_err();
    assert_eq!(
        (error.is_transient(), &error.detail_data().unwrap()["answer"]["packages"]),
        (false, &json!([]))
    );
}

#[tokio::test]
async fn a_whole_float_is_an_integer_and_a_fraction_is_no_value() {
    let revised = |revision: f64| with(bought(), "revision", json!(revision));
    let client = Fake::agent([revised(6.0), revised(6.5)]).await.client(Protocol::A2a);
    let done = client.create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
    assert_eq!(done.to_value()["revision"].to_string(), "6");
    let done = client.create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
    assert_eq!((&*done.media_buy_id, done.revision), ("mb-1", None));
    assert!(done.violations().iter().any(|own| own.pointer == "/revision"));
}

#[tokio::test]
async fn null_and_absence_are_sent_as_written() {
    let keep = json!({ "idempotency_key": "k".repeat(16), "account": { "account_id": "a" }, "media_buy_id": "m" });
    let remove = with(keep.clone(), "daily_budget_cap", Value::Null);
    for protocol in BOTH {
        let fake =
            Fake::agent([json!({ "status": "completed", "media_buy_id": "m", "revision": 2 })])
                .await;
        for request in [&remove, &keep] {
            let request = UpdateMediaBuyRequest::from_value(request).unwrap();
            fake.client(protocol).update_media_buy(request).await.unwrap().wait().await.unwrap();
        }
        let sent = fake.inputs("update_media_buy");
        assert_eq!(
            (sent[0].get("daily_budget_cap"), sent[1].get("daily_budget_cap")),
            (Some(&Value::Null), None)
        );
    }
}

#[tokio::test]
async fn pages_follow_the_cursor_with_a_new_key_and_stop_at_a_loop() {
    let page = |more: bool, cursor: &str| {
        with(products(json!([])), "pagination", json!({ "has_more": more, "cursor": cursor }))
    };
    let fake =
        Fake::agent([page(true, "a"), page(true, "b"), page(false, "c"), page(true, "a")]).await;
    let client = fake.client(Protocol::Mcp);
    let keyed = GetProductsRequest::from_value(&with(
        ask().to_value(),
        "idempotency_key",
        json!("k".repeat(16)),
    ));
    let all: Vec<_> =
        futures_util::StreamExt::collect(client.pages::<tools::GetProducts>(keyed.unwrap())).await;
    assert_eq!(all.iter().map(Result::is_ok).collect::<Vec<_>>(), [true; 3]);
    let sent = fake.inputs("get_products");
    assert_eq!(
        sent.iter().map(|s| s["pagination"]["cursor"].as_str()).collect::<Vec<_>>(),
        [None, Some("a"), Some("b")]
    );
    assert_ne!(sent[0]["idempotency_key"], sent[1]["idempotency_key"]);
    let looping: Vec<_> =
        futures_util::StreamExt::collect(client.pages::<tools::GetProducts>(ask())).await;
    assert_eq!(looping.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false]);

    let listed = json!({ "status": "completed", "outcome": "listed", "products": [], "feed_version": "1", "cache_scope": "public" });
    let fake = Fake::agent([with(listed.clone(), "next_cursor", json!("n")), listed]).await;
    let mut pages =
        fake.client(Protocol::A2a).pages::<tools::ListProducts>(ListProductsRequest::new());
    while let Some(page) = pages.next().await {
        page.unwrap();
    }
    assert_eq!(fake.inputs("list_products")[1]["cursor"], "n");
}

#[tokio::test]
async fn fan_out_gives_each_agent_its_own_result() {
    let silent =
        adcp_tests::net::serve(|_| axum::Router::new().fallback(std::future::pending::<()>)).await;
    let sellers = [
        Client::new(silent).unwrap(),
        Fake::agent([products(json!([product("p")]))]).await.client(Protocol::A2a),
        Fake::agent([error(json!({ "code": "POLICY_VIOLATION" }))]).await.client(Protocol::Mcp),
    ];
    // The first call compiles the schema, which is slow in a debug build.
    sellers[1].get_products(ask()).await.unwrap().wait().await.unwrap();
    let limit = Duration::from_secs(3);
    let results =
        fan_out(
            &sellers,
            limit,
            |seller| async move { seller.get_products(ask()).await?.wait().await },
        )
        .await;
    let codes: Vec<_> = results
        .iter()
        .map(|(_, result)| result.as_ref().err().map(|e| e.code().as_str()))
        .collect();
    assert_eq!(codes, [Some("SERVICE_UNAVAILABLE"), None, Some("POLICY_VIOLATION")]);
    assert_eq!(results[1].0.url(), sellers[1].url());
}
