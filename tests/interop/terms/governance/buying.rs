//! Buys, changes and delivery under a plan.

use std::time::Duration;

use adcp::client::{Governed, GovernedPlan};
use adcp::governance::new_id;
use adcp::prelude::*;
use adcp_tests::examples::Example;
use adcp_tests::peers::OfficialMock;
use adcp_tests::shop::{Shop, account, call};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::world::*;

async fn buy(
    plan: &GovernedPlan,
    seller: &Client,
    order: &Value,
) -> Result<Governed<CreateMediaBuy>> {
    let amount = usd(order["packages"][0]["budget"].as_u64().unwrap() as u32);
    plan.commit(seller, CreateMediaBuyRequest::from_value(order)?, amount).await
}

fn code<T>(outcome: Result<T>) -> String {
    outcome.err().map(|error| error.code().as_str().to_owned()).unwrap_or_default()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn three_processes_approve_one_buy_set_conditions_on_a_second_and_deny_a_third() {
    let mock = OfficialMock::start("sales-non-guaranteed");
    let agent = Example::start("non_guaranteed_seller", &mock.url);
    let governor = Governor::start(listener().await.0, &agent.url(), 3600);
    agent.call(MANAGER, "sync_governance", governor.registration()).await;
    let seller = Client::mcp(agent.url()).unwrap().bearer(MANAGER);
    let order = |budget| {
        let mut order = order(budget);
        order["packages"][0]["product_id"] = "acme_dooh_remnant_q2".into();
        order["packages"][0]["pricing_option_id"] = "cpm_fixed".into();
        order
    };
    let booked = async || {
        let traffic = adcp::wire::http::client().no_proxy().build().unwrap();
        let traffic = traffic.get(format!("{}/_debug/traffic", mock.url)).send().await.unwrap();
        traffic.json::<Value>().await.unwrap()["traffic"]["POST /v1/orders"].as_u64()
    };

    let (plan, first) = (governor.plan("spring", 10_000, Value::Null).await, order(4000));
    let approved = buy(&plan, &seller, &first).await.unwrap();
    assert!(approved.conditions.is_empty());
    assert_eq!(approved.report.unwrap().committed_budget, Some(4000.0));
    let again = buy(&plan, &seller, &first).await.unwrap();
    assert_eq!(again.response.media_buy_id, approved.response.media_buy_id);
    assert!(again.report.is_ok());

    let policy =
        json!({ "policy_id": "weekly", "enforcement": "must", "policy": "Report weekly." });
    let plan = governor.plan("spring", 10_000, json!({ "custom_policies": [policy] })).await;
    let conditional = buy(&plan, &seller, &order(4000)).await.unwrap();
    assert_eq!(conditional.conditions[0].required_value, Some(json!(["weekly"])));

    assert_eq!(code(buy(&plan, &seller, &order(4000)).await), "GOVERNANCE_DENIED");
    assert_eq!(
        ending(&agent.call(MANAGER, "create_media_buy", order(4000)).await),
        "PERMISSION_DENIED"
    );
    assert_eq!(booked().await, Some(2));
    assert_eq!(governor.audit("spring").await["budget"]["committed"], 8000);

    // A compact tool's approval is of the request that the buyer sent, not of the one that it becomes.
    let plan = governor.plan("compact", 5000, Value::Null).await;
    let listed = agent.call(MANAGER, "list_products", json!({ "account": account(BRAND) })).await;
    let mut compact = order(2000);
    compact["purchases"] = compact.as_object_mut().unwrap().remove("packages").unwrap();
    compact.as_object_mut().unwrap().remove("brand");
    compact["feed_version"] = listed["feed_version"].clone();
    let unapproved = agent.call(MANAGER, "buy_products", compact.clone()).await;
    assert_eq!(ending(&unapproved), "PERMISSION_DENIED", "{unapproved}");
    let compact = BuyProductsRequest::from_value(&compact).unwrap();
    plan.commit::<BuyProducts>(&seller, compact, usd(2000)).await.unwrap();
    assert_eq!(booked().await, Some(3));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn concurrent_buys_never_exceed_the_plan_and_a_refused_one_frees_its_amount() {
    let world = World::start(3600).await;
    let (plan, seller) = (world.governor.plan("p", 1000, Value::Null).await, world.client());
    let mut unsold = order(1000);
    unsold["packages"][0]["product_id"] = "absent".into();
    assert_eq!(code(buy(&plan, &seller, &unsold).await), "PRODUCT_NOT_FOUND");

    let orders: Vec<Value> = (0..20).map(|_| order(300)).collect();
    let outcomes = join_all(orders.iter().map(|order| buy(&plan, &seller, order))).await;
    let mut codes: Vec<String> = outcomes.into_iter().map(code).collect();
    codes.sort();
    assert_eq!(codes, [&[""; 3][..], &["GOVERNANCE_DENIED"; 17]].concat());
    assert_eq!(world.shop.calls("create_media_buy").len(), 3);
    assert_eq!(world.governor.audit("p").await["budget"]["remaining"], 100);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn only_a_manager_sets_a_plan_or_approves_what_adds_up_to_its_threshold() {
    let world = World::start(3600).await;
    let budget = json!({ "total": 1000, "currency": "USD", "reallocation_threshold": 500 });
    let plan = world.governor.plan("p", 0, json!({ "budget": budget })).await;
    let (seller, agent) = (world.client(), &world.governor.process);
    buy(&plan, &seller, &order(300)).await.unwrap();
    assert_eq!(code(buy(&plan, &seller, &order(300)).await), "GOVERNANCE_DENIED");

    let request = CreateMediaBuyRequest::from_value(&order(300)).unwrap();
    let check = plan.intent::<CreateMediaBuy>(&seller, &request, usd(300)).await.unwrap();
    let check = check.ext(json!({ "human_approval": { "approved_by": "staff" } }));
    assert_eq!(
        code(plan.carry_out::<CreateMediaBuy>(&seller, check.clone()).await),
        "PERMISSION_DENIED"
    );
    let managed = GovernedPlan::new(Client::mcp(agent.url()).unwrap().bearer(MANAGER), "p", BUYER);
    managed.carry_out::<CreateMediaBuy>(&seller, check.clone()).await.unwrap();

    assert_eq!(
        ending(&agent.call(SELLING, "check_governance", check.to_value()).await),
        "PERMISSION_DENIED"
    );
    let logs = agent.call(SELLING, "get_plan_audit_logs", json!({ "plan_ids": ["p"] })).await;
    assert_eq!(ending(&logs), "PLAN_NOT_FOUND");
    let own = json!({
        "plan_id": "own", "brand": { "domain": BRAND }, "objectives": "More", "budget": budget,
        "flight": { "start": "2020-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z" },
    });
    let request = json!({ "idempotency_key": new_id(), "plans": [own] });
    assert_eq!(ending(&agent.call(BUYING, "sync_plans", request).await), "PERMISSION_DENIED");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn a_change_that_commits_more_is_checked_and_one_that_commits_less_is_not() {
    let world = World::start(3600).await;
    world.shop.0.lock().spend = Some(0.0);
    let (plan, seller) = (world.governor.plan("p", 1000, Value::Null).await, world.client());
    let made = buy(&plan, &seller, &order(500)).await.unwrap().response.json();
    assert_eq!(made["planned_delivery"]["total_budget"], 500);
    let change = |mut change: Value| {
        (change["account"], change["idempotency_key"]) = (account(BRAND), new_id().into());
        change["media_buy_id"] = made["media_buy_id"].clone();
        change
    };
    let budget = |amount: u32| {
        let package = json!({ "package_id": made["packages"][0]["package_id"], "budget": amount });
        change(json!({ "packages": [package] }))
    };
    let send = async |change: Value| {
        ending(&call(&world.seller, "live", "update_media_buy", change).await).to_owned()
    };
    let raise = async |to: u32, proposed: u32| {
        let request = UpdateMediaBuyRequest::from_value(&budget(to)).unwrap();
        code(plan.commit::<UpdateMediaBuy>(&seller, request, usd(proposed)).await)
    };
    let mut earlier_release = budget(600);
    earlier_release["adcp_version"] = "3.1".into();
    let mut unknown = budget(600);
    unknown["media_buy_id"] = "unknown".into();
    assert_eq!(send(budget(600)).await, "PERMISSION_DENIED");
    assert_eq!(send(earlier_release).await, "PERMISSION_DENIED");
    assert_eq!(send(unknown).await, "UNSUPPORTED_FEATURE");
    assert_eq!(raise(600, 99).await, "PERMISSION_DENIED");
    assert_eq!(raise(1001, 501).await, "GOVERNANCE_DENIED");
    assert!(world.shop.calls("update_media_buy").is_empty());
    // The plan is charged the seller's own figure for the increase.
    assert_eq!(raise(600, 400).await, "");
    assert_eq!(world.governor.audit("p").await["budget"]["committed"], 600);

    let approved = async |tool: &str, request: Value| {
        let check = world.governor.check("p", &world.seller.url(), tool, &request, 10).await;
        with_token(&request, check["governance_context"].clone())
    };
    let resume = approved("update_media_buy", change(json!({ "paused": false }))).await;
    let another = approved("create_media_buy", order(10)).await;
    drop(world.governor);
    let unreached = call(&world.seller, "live", "create_media_buy", another).await;
    assert_eq!(ending(&unreached), "GOVERNANCE_UNAVAILABLE");
    assert_eq!(unreached["adcp_error"]["recovery"], "transient");
    for (change, outcome) in [
        (budget(100), "completed"),
        (change(json!({ "end_time": "2098-01-01T00:00:00Z" })), "completed"),
        (
            change(json!({ "paused": true, "end_time": "2099-06-01T00:00:00Z" })),
            "PERMISSION_DENIED",
        ),
        (change(json!({ "paused": true })), "completed"),
        (resume, "GOVERNANCE_UNAVAILABLE"),
        (change(json!({ "canceled": true })), "completed"),
    ] {
        assert_eq!(send(change.clone()).await, outcome, "{change}");
    }
    assert_eq!(world.shop.calls("create_media_buy").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn delivery_is_stated_when_the_agent_asks_and_a_denial_pauses_the_buy() {
    let world = World::start(1).await;
    // The shop reports twice this for each buy.
    world.shop.0.lock().spend = Some(150.0);
    let (plan, seller) = (world.governor.plan("p", 1000, Value::Null).await, world.client());
    let within = buy(&plan, &seller, &order(500)).await.unwrap().response.into_inner().media_buy_id;
    let over = buy(&plan, &seller, &order(200)).await.unwrap().response.into_inner().media_buy_id;

    let checked = async {
        loop {
            let audit = world.governor.audit("p").await;
            let verdict = |buy: &str| {
                let mut entries = audit["entries"].as_array()?.iter();
                let entry =
                    entries.find(|own| own["delivery_statement"]["seller_reference"] == buy)?;
                assert_eq!(entry["delivery_statement"]["cumulative_spend"], 300);
                Some(entry["verdict"].clone())
            };
            let (verdicts, changes) =
                (verdict(&within).zip(verdict(&over)), world.shop.calls("update_media_buy"));
            if let (Some(verdicts), false) = (verdicts, changes.is_empty()) {
                break (verdicts, changes);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let (verdicts, changes) =
        tokio::time::timeout(Duration::from_secs(120), checked).await.unwrap();
    assert_eq!(verdicts, (json!("approved"), json!("denied")));
    let changes: Vec<_> =
        changes.iter().map(|own| json!([own["media_buy_id"], own["paused"]])).collect();
    assert_eq!(changes, [json!([over, true])]);
}

#[tokio::test]
async fn enforcement_is_claimed_by_default_and_an_agent_without_it_registers_none() {
    let authentication = json!({ "schemes": ["Bearer"], "credentials": SELLING });
    let agents = [json!({ "url": "https://governance.example", "authentication": authentication })];
    let request =
        json!({ "accounts": [{ "account": account(BRAND), "governance_agents": agents }] });
    let modes = json!(["signed_context", "online_execution_check"]);
    for (server, claim, outcome) in [
        (
            Shop::default().server(),
            json!({ "task": "create_media_buy", "modes": modes }),
            "completed",
        ),
        (Shop::default().server().without_governance(), Value::Null, "UNSUPPORTED_FEATURE"),
    ] {
        let seller = server.spawn().await.unwrap();
        let declared = call(&seller, "live", "get_adcp_capabilities", json!({})).await;
        assert_eq!(declared["adcp"]["governance_enforcement"]["tasks"][0], claim);
        assert_eq!(declared["media_buy"]["governance_aware"] == true, !claim.is_null());
        assert_eq!(
            ending(&call(&seller, "live", "sync_governance", request.clone()).await),
            outcome
        );
    }
    assert!(Shop::default().server().checks_price::<CreateMediaBuy>().spawn().await.is_err());
}
