//! The habits of deployed sellers, each on a stand-in.

use std::time::Duration;

use adcp::Client;
use adcp::client::{Outcome, Protocol, Receiver, SavedTask};
use adcp::store::Store;
use adcp::tools::CreateMediaBuy;
use adcp::types::*;
use adcp::wire::signing::{Algorithm, Keyring, Profile, Signer, SigningKey, sign};
use adcp_tests::buyer::{ask, buy, product};
use adcp_tests::net::{http, serve};
use axum::Json;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::fake::{BOTH, CARD, Fake, Seen, capabilities, card};
use crate::typed::{bought, products, report, submitted, with};

fn tool(seen: &Seen) -> &str {
    seen.call().map_or("", |own| own.0)
}

fn no_such_tool(seen: &Seen) -> Response {
    let text = format!("Unknown tool: '{}'", tool(seen));
    seen.result(json!({ "isError": true, "content": [{ "type": "text", "text": text }] }))
}

fn on(releases: &[&str]) -> Value {
    let mut own = capabilities();
    own["adcp"]["supported_versions"] = json!(releases);
    own
}

fn change(change: Value) -> UpdateMediaBuyRequest {
    let mut request = with(change, "account", json!({ "account_id": "a" }));
    (request["media_buy_id"], request["idempotency_key"]) = ("mb-1".into(), "k".repeat(16).into());
    Wire::from_value(&request).unwrap()
}

fn gaps(issues: &[adcp::schema::Issue]) -> Vec<&str> {
    let gaps = issues.iter().filter(|own| ["unstated", "unreadable"].contains(&&*own.keyword));
    gaps.map(|own| own.pointer.rsplit('/').next().unwrap()).collect()
}

#[tokio::test]
async fn spend_is_read_from_rows_that_have_no_price_and_no_figure_is_made_up() {
    let rows = json!([{ "package_id": "p", "spend": 7.5, "impressions": "many" }, { "spend": 1 }]);
    let delivery = json!({
        "status": "completed", "currency": "USD",
        "reporting_period": { "start": "2027-01-01T00:00:00Z", "end": "2027-01-02T00:00:00Z" },
        "media_buy_deliveries": [{ "media_buy_id": "m", "status": "active", "totals": { "spend": 8.5 }, "by_package": rows }],
    });
    let mut no_list = delivery.clone();
    no_list.as_object_mut().unwrap().remove("media_buy_deliveries");
    let client = Fake::agent([delivery, no_list]).await.client(Protocol::Mcp);
    let read = async || {
        client.get_media_buy_delivery(GetMediaBuyDeliveryRequest::new()).await?.wait().await
    };
    let found = read().await.unwrap();
    let [row] = &found.media_buy_deliveries[0].by_package[..] else { panic!("{found:?}") };
    assert!(row.spend == 7.5 && row.rate.is_nan() && row.impressions.is_none());
    assert_eq!(row.to_value(), json!({ "spend": 7.5, "package_id": "p" }));
    assert_eq!(gaps(found.violations()), ["impressions", "pricing_model", "rate", "currency", "1"]);

    let mut priced = row.clone();
    priced.rate = 3.0;
    assert_eq!(priced.to_value()["rate"], 3);
    assert_eq!(read().await.unwrap_err().code().as_str(), "UNREADABLE_RESPONSE");
}

#[tokio::test]
async fn a_missing_field_or_a_bad_row_loses_nothing_else() {
    let without = |key: &str| {
        let mut own = product(key);
        own.as_object_mut().unwrap().shift_remove(key);
        own
    };
    let mut all = vec![without("pricing_options"); 500];
    all.push(without("reporting_capabilities"));
    let creative = json!({
        "creative_id": "c", "name": "C", "status": "approved", "format_id": "display_300x250",
        "created_date": "2027-01-01T00:00:00Z", "updated_date": "2027-01-01T00:00:00Z",
    });
    let library = json!({ "status": "completed", "creatives": [creative] });
    let mut declared = capabilities();
    declared["adcp"].as_object_mut().unwrap().remove("idempotency");
    let fake = Fake::agent_with(declared, move |seen| {
        seen.answer(if tool(seen) == "get_products" {
            products(all.clone().into())
        } else {
            library.clone()
        })
    });
    let client = fake.await.client(Protocol::Mcp);

    let found = client.get_products(ask()).await.unwrap().wait().await.unwrap();
    assert_eq!(found.to_value()["products"], json!([without("reporting_capabilities")]));
    assert_eq!(gaps(found.violations()).len(), 501);
    let listed =
        client.list_creatives(ListCreativesRequest::new()).await.unwrap().wait().await.unwrap();
    assert_eq!((&*listed.creatives[0].creative_id, &listed.creatives[0].format_id), ("c", &None));
    let own = client.get_adcp_capabilities(GetAdcpCapabilitiesRequest::new()).await.unwrap();
    assert_eq!(gaps(own.wait().await.unwrap().violations()), ["idempotency"]);
}

#[tokio::test]
async fn a_response_is_held_to_the_schemas_of_its_own_release() {
    let old = json!({ "media_buy_id": "mb-1", "status": "pending_creatives", "packages": [] });
    for (release, is_valid) in [("3.0", true), ("3.2", false)] {
        let old = old.clone();
        let fake = Fake::agent_with(on(&[release]), move |seen| seen.answer(old.clone())).await;
        let done =
            fake.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap().wait().await;
        assert_eq!(done.unwrap().violations().is_empty(), is_valid, "{release}");
    }
}

#[tokio::test]
async fn a_task_is_followed_with_whichever_tool_the_seller_has() {
    let step = |status| json!({ "task_id": "task-1", "tool_name": "create_media_buy", "status": status, "response_data": bought() });
    for (name, mut reports) in [
        ("tasks_get", vec![report("working", Value::Null), report("completed", bought())]),
        ("get_task", vec![step("requires_approval"), step("completed")]),
    ] {
        let fake = Fake::agent_with(on(&["3.0"]), move |seen| match tool(seen) {
            "create_media_buy" => seen.answer(submitted()),
            own if own == name => seen.answer(reports.remove(0)),
            _ => no_such_tool(seen),
        });
        let fake = fake.await;
        let outcome = fake.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap();
        assert_eq!(outcome.wait().await.unwrap().media_buy_id, "mb-1");
        assert_eq!(fake.inputs("get_task_status").len(), 1);
    }
}

#[tokio::test]
async fn an_approved_step_with_no_result_gives_what_became_of_its_buy() {
    let step = json!({
        "task_id": "task-1", "tool_name": "create_media_buy", "status": "approved", "response_data": {},
        "associated_objects": [{ "type": "media_buy", "id": "mb-1" }],
    });
    let by_buy = json!({ "status": "submitted", "media_buy_id": "mb-1" });
    for (first, shown, expected) in [
        (submitted(), Some("active"), Ok((Some(MediaBuyStatus::Active), 1))),
        (submitted(), Some("failed"), Err("TASK_FAILED".to_owned())),
        (by_buy, None, Ok((None, 0))),
    ] {
        let step = step.clone();
        let fake = Fake::agent_with(on(&["3.0"]), move |seen| match (tool(seen), shown) {
            ("create_media_buy", _) => seen.answer(first.clone()),
            ("get_task", _) => seen.answer(step.clone()),
            ("list_tasks", _) => seen.answer(json!({ "tasks": [step] })),
            ("get_media_buys", Some(status)) => seen.answer(json!({ "media_buys": [
                { "media_buy_id": "mb-1", "status": status, "packages": [{ "package_id": "p" }] },
            ] })),
            _ => no_such_tool(seen),
        });
        let client = fake.await.client(Protocol::Mcp);
        let found = client.create_media_buy(buy("p")).await.unwrap().wait().await;
        let found = found.map(|own| (own.media_buy_status.clone(), own.packages.len()));
        assert_eq!(found.map_err(|error| error.code().to_string()), expected);
    }
}

#[tokio::test]
async fn a_buy_that_waits_in_an_a2a_task_is_sent_once_and_followed_with_the_cards_tenant() {
    let waiting = json!({ "id": "a2a-1", "status": { "state": "TASK_STATE_SUBMITTED" } });
    let (approve, approved) = std::sync::mpsc::channel::<()>();
    let fake = Fake::http(move |seen| match (&*seen.path, seen.rpc(), tool(seen)) {
        (CARD, ..) => {
            let mut own = card(&format!("{}/a2a", seen.origin()));
            own["supportedInterfaces"][0]["tenant"] = "news".into();
            Json(own).into_response()
        }
        _ if seen.body["params"]["tenant"] != "news" => StatusCode::NOT_FOUND.into_response(),
        (_, "GetTask", _) if approved.try_recv().is_ok() => seen.answer(bought()),
        (_, "GetTask", _) => StatusCode::BAD_GATEWAY.into_response(),
        (.., "create_media_buy") => seen.result(json!({ "task": waiting })),
        _ => seen.answer(capabilities()),
    });
    let fake = fake.await;
    let client = fake.client(Protocol::A2a);
    let Outcome::Pending(task) = client.create_media_buy(buy("p")).await.unwrap() else { panic!() };
    let saved: SavedTask = serde_json::from_value(json!(task.save())).unwrap();
    approve.send(()).unwrap();
    let done = client.resume::<CreateMediaBuy>(saved).unwrap().await.unwrap();
    assert_eq!(
        (task.id(), &*done.media_buy_id, fake.inputs("create_media_buy").len()),
        ("a2a-1", "mb-1", 1)
    );
}

/// A buy that waits at a seller which cannot be polled, with the receiver that `make` gives, and that receiver's address.
async fn unpollable(
    make: impl FnOnce(&str) -> Receiver,
) -> (adcp::client::Task<CreateMediaBuy>, Value) {
    let mut receiver = None;
    serve(|origin| receiver.insert(make(&format!("{origin}/hook"))).router()).await;
    let fake = Fake::agent_with(capabilities(), |seen| match tool(seen) {
        "create_media_buy" => seen.answer(submitted()),
        _ => no_such_tool(seen),
    });
    let fake = fake.await;
    let client = fake.client(Protocol::Mcp).receiver(&receiver.unwrap());
    let Outcome::Pending(task) = client.create_media_buy(buy("p")).await.unwrap() else { panic!() };
    let _ = client.get_products(GetProductsRequest::new(BuyingMode::Wholesale)).await;
    assert_eq!(fake.inputs("get_products")[0].get("push_notification_config"), None);
    (task, fake.inputs("create_media_buy")[0]["push_notification_config"].take())
}

#[tokio::test]
async fn a_signed_webhook_gives_the_result_only_if_it_knows_the_operation() {
    let key = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
    let other = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
    let keys = Keyring::new().pin("seller", key.public_key().clone());
    let keys = keys.pin("other", other.public_key().clone());
    let (task, hook) = unpollable(|url| Receiver::new(url, keys, Store::memory()).unwrap()).await;
    for (key, operation, is_taken) in
        [(&other, &json!("guess"), false), (&key, &hook["operation_id"], true)]
    {
        let mut body = with(report("completed", bought()), "operation_id", operation.clone());
        (body["idempotency_key"], body["timestamp"]) =
            ("k".repeat(16).into(), "2027-01-01T00:00:00Z".into());
        let (url, body, mut headers) =
            (hook["url"].as_str().unwrap(), body.to_string(), HeaderMap::new());
        sign(key, Profile::Webhook, "POST", url, &mut headers, body.as_bytes()).await.unwrap();
        http()
            .post(url)
            .headers(headers)
            .body(body)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        assert_eq!(task.poll().await.unwrap().is_some(), is_taken);
    }
}

#[tokio::test]
async fn a_bearer_webhook_in_a2as_shape_is_received() {
    let token = "t".repeat(32);
    let (task, hook) =
        unpollable(|url| Receiver::bearer(url, &token, Store::memory()).unwrap()).await;
    assert_eq!(hook["authentication"]["schemes"], json!(["Bearer"]));
    let waiting = tokio::spawn(task.into_future());
    let body = json!({ "id": "task-1", "status": { "state": "completed" }, "artifacts": [{ "parts": [{ "data": bought() }] }] });
    for (bearer, status) in [("wrong", 401), (&*token, 204)] {
        let request = http().post(hook["url"].as_str().unwrap()).bearer_auth(bearer).json(&body);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    assert_eq!(waiting.await.unwrap().unwrap().media_buy_id, "mb-1");
}

#[tokio::test]
async fn a_stop_that_the_response_contradicts_is_an_error() {
    let updated = |key, value| {
        with(json!({ "status": "completed", "media_buy_id": "mb-1", "revision": 2 }), key, value)
    };
    let of_package = |paused| json!([{ "package_id": "p", "paused": paused }]);
    for (asked, response, is_made) in [
        (json!({ "canceled": true }), updated("media_buy_status", json!("active")), false),
        (json!({ "canceled": true }), updated("status", json!("paused")), false),
        (json!({ "canceled": true }), updated("media_buy_status", json!("canceled")), true),
        (json!({ "paused": true }), updated("media_buy_status", json!("active")), false),
        (json!({ "paused": false }), updated("media_buy_status", json!("active")), true),
        (
            json!({ "packages": of_package(true) }),
            updated("affected_packages", of_package(false)),
            false,
        ),
    ] {
        let later =
            with(report("completed", response.clone()), "task_type", json!("update_media_buy"));
        for answers in [vec![response], vec![submitted(), later]] {
            let client = Fake::agent(answers).await.client(Protocol::Mcp);
            let outcome =
                async { client.update_media_buy(change(asked.clone())).await?.wait().await };
            let code = outcome.await.err().map(|own| own.code().as_str().to_owned());
            assert_eq!(code.as_deref(), (!is_made).then_some("CHANGE_NOT_APPLIED"), "{asked}");
        }
    }
}

#[tokio::test]
async fn a_refusal_beside_an_id_is_an_error_and_a_warning_beside_a_result_is_not() {
    let errors = |code| json!([{ "code": code, "message": "no" }]);
    for (answer, code) in [
        (json!({ "media_buy_id": "mb-1", "errors": errors("NOT_CANCELLABLE") }), "NOT_CANCELLABLE"),
        (json!({ "media_buy_id": "mb-1", "revision": 2, "errors": errors("X_NO") }), "X_NO"),
        (json!({ "media_buy_id": "mb-1", "success": false }), "TASK_FAILED"),
        (json!({ "media_buy_id": "mb-1", "status": "error" }), "TASK_FAILED"),
        (json!({ "media_buy_id": "mb-1", "status": "rejected" }), "TASK_REJECTED"),
        (json!({ "media_buy_id": "mb-2", "media_buy_status": "canceled" }), "CHANGE_NOT_APPLIED"),
        (json!({ "media_buy_id": "mb-1", "media_buy_status": "ACTIVE" }), "CHANGE_NOT_APPLIED"),
    ] {
        let client = Fake::agent([answer.clone()]).await.client(Protocol::Mcp);
        let error = client.update_media_buy(change(json!({ "canceled": true }))).await.unwrap_err();
        assert_eq!(error.code().as_str(), code, "{answer}");
    }

    let warned = json!({ "media_buy_id": "mb-1", "media_buy_status": "active", "errors": errors("RATE_LIMITED") });
    let fake = Fake::agent([warned]).await;
    let booked = fake.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap().wait().await;
    assert_eq!((booked.unwrap().warnings().len(), fake.inputs("create_media_buy").len()), (1, 1));

    let waiting =
        json!({ "status": "pending_approval", "task_id": "task-1", "media_buy_id": "mb-1" });
    let client = Fake::agent([waiting]).await.client(Protocol::Mcp);
    assert!(matches!(client.create_media_buy(buy("p")).await.unwrap(), Outcome::Pending(_)));
}

#[tokio::test]
async fn a_discovery_with_no_readable_list_is_not_taken_for_an_empty_one() {
    for answer in [
        json!({}),
        json!({ "success": false, "error": "down" }),
        json!({ "products": { "a": 1 } }),
        json!({ "products": [{ "name": "x" }], "proposals": [] }),
    ] {
        let client = Fake::agent([answer.clone()]).await.client(Protocol::Mcp);
        assert!(!client.get_products(ask()).await.unwrap_err().is_transient(), "{answer}");
    }
}

#[tokio::test]
async fn a_refusal_after_an_unanswered_attempt_still_names_the_key() {
    let mut statuses = vec![StatusCode::FORBIDDEN, StatusCode::BAD_GATEWAY];
    let fake = Fake::agent_with(capabilities(), move |_| statuses.pop().unwrap().into_response());
    let request = buy("p");
    let error = fake.await.client(Protocol::Mcp).create_media_buy(&request).await.unwrap_err();
    assert!(error.to_string().contains(&request.idempotency_key), "{error}");
}

#[tokio::test]
async fn a_prerelease_is_named_only_for_a_tool_that_needs_it() {
    let fake =
        Fake::agent_with(on(&["3.0", "3.2-beta.5"]), |seen| seen.answer(products(json!([])))).await;
    let client = fake.client(Protocol::Mcp);
    let _ =
        (client.get_products(ask()).await, client.list_products(ListProductsRequest::new()).await);
    let named =
        ["get_products", "list_products"].map(|tool| fake.inputs(tool)[0]["adcp_version"].take());
    assert_eq!(named, ["3.0", "3.2-beta.5"]);
}

#[tokio::test]
async fn a_request_is_valid_or_is_not_sent() {
    let fake = Fake::agent([bought()]).await;
    let (client, mut request) = (fake.client(Protocol::Mcp), buy("p").to_value());
    let format = json!({ "agent_url": "https://formats.example", "id": "banner" });
    request["packages"][0]["format_ids"] = json!([with(format.clone(), "width", Value::Null)]);
    let _ = client
        .create_media_buy(CreateMediaBuyRequest::from_value(&request).unwrap())
        .await
        .unwrap();
    request["packages"][0]["budget"] = (-5).into();
    let refused =
        client.create_media_buy(CreateMediaBuyRequest::from_value(&request).unwrap()).await;
    assert_eq!(refused.unwrap_err().field_path(), Some("packages[0].budget"));
    let [sent] = &fake.inputs("create_media_buy")[..] else { panic!("not one request") };
    assert_eq!(sent["packages"][0]["format_ids"], json!([format]));
}

#[tokio::test]
async fn a_seller_that_refuses_versions_is_sent_none_and_one_of_release_2_is_named() {
    let fake = Fake::calls(|seen| {
        match seen.call().unwrap() {
        (_, input) if input.to_string().contains("_version") => {
            seen.result(json!({ "isError": true, "content": [{ "type": "text", "text": "Unexpected keyword argument" }] }))
        }
        ("get_adcp_capabilities", _) => seen.answer(capabilities()),
        _ => seen.answer(products(json!([]))),
    }
    });
    fake.await.client(Protocol::Mcp).get_products(ask()).await.unwrap().wait().await.unwrap();

    let error = Fake::calls(no_such_tool)
        .await
        .client(Protocol::Mcp)
        .get_products(ask())
        .await
        .unwrap_err();
    assert!(
        *error.code() == ErrorCode::VersionUnsupported && error.message().contains("AdCP 2"),
        "{error}"
    );
}

#[tokio::test]
async fn an_outage_an_unreadable_response_a_missing_tool_and_a_bare_refusal_differ() {
    type Script = fn(&Seen) -> Response;
    let rows: [(Script, &str, &str); 5] = [
        (|_| StatusCode::BAD_GATEWAY.into_response(), "SERVICE_UNAVAILABLE", "502"),
        (
            |seen| seen.answer(json!({ "result": "{\"products\":[]}" })),
            "UNREADABLE_RESPONSE",
            "inside `result`",
        ),
        (no_such_tool, "TOOL_NOT_FOUND", "get_products"),
        (
            |seen| seen.error(json!({ "code": -32602, "message": "Tool get_products not found" })),
            "TOOL_NOT_FOUND",
            "not found",
        ),
        (
            |seen| {
                seen.result(
                    json!({ "isError": true, "content": [{ "type": "text", "text": "No." }] }),
                )
            },
            "UNSTRUCTURED_ERROR",
            "No.",
        ),
    ];
    for (script, code, cause) in rows {
        let client = Fake::agent_with(capabilities(), script).await.client(Protocol::Mcp);
        let error = client.get_products(ask()).await.unwrap_err();
        assert!(error.code().as_str() == code && error.message().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_closed_stream_is_resumed_and_a_ping_is_answered() {
    let events = |text: String| ([("content-type", "text/event-stream")], text).into_response();
    let mut waiting = None;
    let fake = Fake::http(move |seen| match (seen.method == Method::GET, tool(seen)) {
        (true, _) if seen.header("last-event-id") == "7" => {
            events(format!("data: {}\n\n", waiting.take().unwrap_or(Value::Null)))
        }
        (_, "get_adcp_capabilities") => seen.answer(capabilities()),
        (_, "create_media_buy") => {
            waiting = Some(seen.message(json!({ "structuredContent": bought() })));
            let ping = json!({ "jsonrpc": "2.0", "id": "p1", "method": "ping" });
            events(format!("id: 7\nretry: 10\ndata: {ping}\n\nid: 8\ndata: {{"))
        }
        _ => seen.greeting(),
    });
    let fake = fake.await;
    fake.client(Protocol::Mcp).create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
    assert_eq!(fake.inputs("create_media_buy").len(), 1);
    assert!(
        fake.seen()
            .iter()
            .any(|own| own.body == json!({ "jsonrpc": "2.0", "id": "p1", "result": {} }))
    );
}

#[tokio::test]
async fn an_endpoint_is_found_with_a_slash_and_a_card_of_the_older_shape_means_0_3() {
    let fake = Fake::http(|seen| match (&*seen.path, seen.rpc()) {
        ("/mcp/", "initialize") => seen.result(json!({ "protocolVersion": "2025-06-18" })),
        (CARD, _) => {
            Json(json!({ "url": seen.origin() + "/a2a", "protocolVersion": "1.0" })).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    });
    let fake = fake.await;
    for path in ["", "/mcp", "/mcp/"] {
        let client = Client::new(format!("{}{path}", fake.url)).unwrap();
        assert_eq!(client.endpoint().await.unwrap().1.path(), "/mcp/");
    }
    fake.client(Protocol::A2a).call_raw("get_products", &json!({})).await.unwrap();
    assert_eq!(fake.seen().last().unwrap().rpc(), "message/send");
}

/// Our own seller, behind a relay that hides its three older tools.
async fn compact_only(origin: String) -> String {
    let relay = move |uri: axum::http::Uri, mut headers: HeaderMap, body: String| async move {
        let request: Value = serde_json::from_str(&body).unwrap_or_default();
        let data = &request["params"]["message"]["parts"][0]["data"];
        let name = data["skill"].as_str().or(request["params"]["name"].as_str());
        if name.is_some_and(|own| {
            ["get_products", "create_media_buy", "update_media_buy"].contains(&own)
        }) {
            let error = json!({ "code": -32602, "message": "no such tool" });
            return json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }).to_string();
        }
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        headers.remove("content-length");
        let request = http().request(method, format!("{origin}{uri}")).headers(headers).body(body);
        request.send().await.unwrap().text().await.unwrap()
    };
    serve(|_| axum::Router::new().fallback(relay)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_calls_buy_from_a_seller_that_has_only_the_compact_tools() {
    let mock = adcp::testing::MockServer::spawn("sales-non-guaranteed").await.unwrap();
    let seller = adcp_tests::examples::Example::start("non_guaranteed_seller", mock.url());
    let origin = compact_only(seller.origin()).await;
    for protocol in BOTH {
        let client = adcp_tests::buyer::client(&origin, protocol).bearer("demo-acme-outdoor-v1");
        let client = client.timeout(Duration::from_secs(30));
        let one_each = GetProductsRequest::new(BuyingMode::Wholesale)
            .pagination(PaginationRequest::new().max_results(1));
        let (mut pages, mut all) = (client.pages::<adcp::tools::GetProducts>(one_each), Vec::new());
        while let Some(page) = pages.next().await {
            all.extend(page.unwrap().into_inner().products.unwrap());
        }
        assert!(all.len() > 1);
        let mut request = buy(&all[0].product_id).to_value();
        request["packages"][0]["pricing_option_id"] =
            all[0].pricing_options[0].to_value()["pricing_option_id"].take();
        let request = CreateMediaBuyRequest::from_value(&request).unwrap();
        let booked = client.create_media_buy(&request).await.unwrap().wait().await.unwrap();
        assert_eq!(booked.packages[0].product_id.as_ref(), Some(&all[0].product_id));
        assert!(booked.json()["accepted_proposal"].is_object());

        let update = || UpdateMediaBuyRequest::new(request.account.clone(), &booked.media_buy_id);
        let refused =
            client.update_media_buy(update().end_time("2099-02-01T00:00:00Z")).await.unwrap_err();
        assert_eq!(
            (refused.code(), refused.field_path()),
            (&ErrorCode::UnsupportedFeature, Some("end_time"))
        );
        assert_eq!(client.get_products(ask()).await.unwrap_err().field_path(), Some("brief"));
        let canceled = client.update_media_buy(update().canceled(true)).await.unwrap().wait().await;
        assert_eq!(canceled.unwrap().media_buy_status, Some(MediaBuyStatus::Canceled));

        let mut narrow = GetProductsRequest::new(BuyingMode::Wholesale).to_value();
        (narrow["account"], narrow["brand"]) =
            (request.account.to_value(), request.brand.to_value());
        narrow["fields"] = json!(["product_id", "name"]);
        let found = client.get_products(GetProductsRequest::from_value(&narrow).unwrap()).await;
        assert!(found.unwrap().wait().await.unwrap().products.is_some());
    }
}
