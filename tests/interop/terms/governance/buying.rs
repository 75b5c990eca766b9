//! Buys, changes and delivery under a plan.

use std::sync::Arc;
use std::time::Duration;

use adcp::client::{Governed, GovernedPlan};
use adcp::governance::{Claims, Issuer, new_id};
use adcp::prelude::*;
use adcp::server::{Proposals, WebhookSettings};
use adcp::wire::signing::{Algorithm, SigningKey};
use adcp_tests::examples::Example;
use adcp_tests::peers::OfficialMock;
use adcp_tests::shop::{Shop, account, call};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::proposing::{Books, Seller};
use super::world::*;

/// The bearer of another caller of the example seller.
const OTHER_BUYER: &str = "demo-nova-motors-v1";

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
        let traffic = adcp_tests::net::http();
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

    // No token but the right one books anything.
    let plan = governor.plan("summer", 5000, Value::Null).await;
    let (url, request, issuer) = (agent.url(), order(1000), governor.issuer());
    let right = governor.approved("summer", &url, "create_media_buy", &request, 1000).await;
    let claims = issuer.read(right["governance_context"].as_str().unwrap()).unwrap();
    let stranger = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
    let forger = Issuer::new(&governor.url, stranger.with_kid(issuer.keys().keys[0].kid()));
    let expired = Claims { iat: claims.iat - 3600, exp: claims.iat - 2700, ..claims.clone() };
    let for_another = Claims { aud: "https://other.example/mcp".into(), ..claims.clone() };
    for (request, token, expected) in [
        (&request, forger.unwrap().sign(&claims).await, "token_invalid"),
        (&request, issuer.sign(&expired).await, "token_expired"),
        (&request, issuer.sign(&for_another).await, "token_not_applicable"),
        (&order(1000), issuer.sign(&claims).await, "token_not_applicable"),
    ] {
        let request = with_token(request, token.unwrap());
        assert_eq!(reason(&agent.call(MANAGER, "create_media_buy", request).await), expected);
    }
    assert_eq!(booked().await, Some(2));
    assert_eq!(reason(&agent.call(MANAGER, "create_media_buy", right.clone()).await), "completed");
    agent.call(OTHER_BUYER, "sync_governance", governor.registration()).await;
    assert_eq!(reason(&agent.call(OTHER_BUYER, "create_media_buy", right).await), "token_replayed");
    assert_eq!(booked().await, Some(3));

    // Of twelve buys at once, only the two that fit in the 4,000 that is left are made.
    let orders: Vec<Value> = (0..12).map(|_| order(1500)).collect();
    let outcomes = join_all(orders.iter().map(|order| buy(&plan, &seller, order))).await;
    let mut codes: Vec<String> = outcomes.into_iter().map(code).collect();
    codes.sort();
    assert_eq!(codes, [&[""; 2][..], &["GOVERNANCE_DENIED"; 10]].concat());
    assert_eq!(booked().await, Some(5));
    assert_eq!(governor.audit("summer").await["budget"]["committed"], 4000);

    // A compact tool's approval is of the request that the buyer sent, not of the one that it becomes.
    let plan = governor.plan("compact", 5000, Value::Null).await;
    let listed = agent.call(MANAGER, "list_products", json!({ "account": account(BRAND) })).await;
    let mut compact = order(2000);
    compact["purchases"] = compact.as_object_mut().unwrap().remove("packages").unwrap();
    compact.as_object_mut().unwrap().remove("brand");
    compact["feed_version"] = listed["feed_version"].clone();
    let unapproved = agent.call(MANAGER, "buy_products", compact.clone()).await;
    assert_eq!(ending(&unapproved), "PERMISSION_DENIED", "{unapproved}");
    // The plan is charged what the request states, even if the buyer proposes less.
    let compact = BuyProductsRequest::from_value(&compact).unwrap();
    let made = plan.commit::<BuyProducts>(&seller, compact, usd(1)).await.unwrap().response.json();
    assert_eq!(booked().await, Some(6));
    assert_eq!(governor.audit("compact").await["budget"]["committed"], 2000);

    let control = async |mut change: Value| {
        let asked = json!({ "account": account(BRAND), "media_buy_ids": [made["media_buy_id"]] });
        let read = agent.call(MANAGER, "get_media_buys", asked).await;
        (change["account"], change["idempotency_key"]) = (account(BRAND), new_id().into());
        change["media_buy_id"] = made["media_buy_id"].clone();
        change["revision"] = read["media_buys"][0]["revision"].clone();
        change
    };
    let send = async |change| agent.call(MANAGER, "control_media_buy", change).await;
    let total = |amount| json!({ "total_budget": usd(amount) });
    let raise = control(total(2500)).await;
    assert_eq!(ending(&send(raise.clone()).await), "PERMISSION_DENIED");
    let raise = ControlMediaBuyRequest::from_value(&raise).unwrap();
    plan.commit::<ControlMediaBuy>(&seller, raise, usd(500)).await.unwrap();
    assert_eq!(governor.audit("compact").await["budget"]["committed"], 2500);
    drop(governor);
    for (change, outcome) in [
        (total(1500), "completed"),
        (json!({ "paused": true }), "completed"),
        (json!({ "paused": false }), "PERMISSION_DENIED"),
        (json!({ "canceled": true }), "completed"),
    ] {
        let response = send(control(change).await).await;
        assert_eq!(ending(&response), outcome, "{response}");
    }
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
        world.governor.approved("p", &world.seller.url(), tool, &request, 10).await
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

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buying_under_a_plan` runs it"]
async fn a_proposal_and_an_amendment_that_adds_to_it_need_approval_and_a_cut_does_not() {
    let products = vec![adcp_tests::buyer::product("p")];
    let books = Arc::new(Mutex::new(Books { products, ..Books::default() }));
    let (tls, address) = listener().await;
    let server =
        Server::new(Seller(books.clone()), ApiKeys::new().key("live", Caller::new("live")))
            .capabilities(
                json!({ "media_buy": { "buying_modes": ["brief", "wholesale", "refine"] } }),
            )
            .proposals(Proposals::new(9000))
            .webhooks(WebhookSettings::new().allow(Mode::Live, &address));
    let agent = server.spawn().await.unwrap();
    let governor = Governor::start(tls, &agent.url(), 3600);
    let send = async |tool: &str, request: Value| call(&agent, "live", tool, request).await;
    send("sync_governance", governor.registration()).await;
    let plan = governor.plan("p", 13_000, Value::Null).await;
    let seller = Client::mcp(agent.url()).unwrap().bearer("live");

    let refine = async |proposal: &Value, mut entry: Value| {
        entry["proposal_id"] = proposal["proposal_id"].clone();
        send("refine_proposals", json!({ "refinements": [entry] })).await["results"][0].take()
    };
    let hold = async |draft: &Value| {
        refine(draft, json!({ "action": "finalize" })).await["proposal"].take()
    };
    let amendment = async |accepted: &Value, bound: &str, amount: u32| {
        let limits = json!({ "total_budget": { bound: amount, "currency": "USD" } });
        let revised = refine(accepted, json!({ "action": "revise", "constraints": limits })).await;
        hold(&revised["proposals"][0]).await
    };
    let acceptance = |held: &Value| {
        json!({
            "idempotency_key": new_id(), "account": account(BRAND),
            "proposal_id": held["proposal_id"], "proposal_terms_digest": held["terms_digest"],
        })
    };
    let accept = async |held: &Value, shown: &Value, amount: u32| {
        let request = AcceptProposalRequest::from_value(&acceptance(held))?;
        let mut check = plan.intent::<AcceptProposal>(&seller, &request, usd(amount)).await?;
        check.proposal = Some(Box::new(Wire::from_value(shown)?));
        let made = plan.carry_out::<AcceptProposal>(&seller, check).await?;
        Ok(made.response.json()["accepted_proposal"].take())
    };

    let asked = json!({ "account": account(BRAND), "brief": "Sports" });
    let held = hold(&send("request_proposals", asked).await["proposals"][0]).await;
    assert_eq!(ending(&send("accept_proposal", acceptance(&held)).await), "PERMISSION_DENIED");
    let mut understated = held.clone();
    understated["commercial_terms"]["total_budget"]["amount"] = 1.into();
    assert_eq!(code(accept(&held, &understated, 1).await), "VALIDATION_ERROR");
    assert!(books.lock().orders.is_empty());
    let accepted = accept(&held, &held, 1).await.unwrap();
    assert_eq!(governor.audit("p").await["budget"]["committed"], 9000);

    let more = amendment(&accepted, "min", 12_000).await;
    assert_eq!(ending(&send("accept_proposal", acceptance(&more)).await), "PERMISSION_DENIED");
    assert_eq!(code(accept(&more, &more, 2999).await), "PERMISSION_DENIED");
    assert!(books.lock().updates.is_empty());
    let accepted = accept(&more, &more, 3000).await.unwrap();
    assert_eq!(governor.audit("p").await["budget"]["committed"], 12_000);

    drop(governor);
    let less = send("accept_proposal", acceptance(&amendment(&accepted, "max", 5000).await)).await;
    assert_eq!(ending(&less), "completed", "{less}");
    assert_eq!(books.lock().updates.len(), 2);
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
