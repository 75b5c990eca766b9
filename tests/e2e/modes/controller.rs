//! Who can see the test controller, and what it may be aimed at.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::{Adapter, admit_to_controller};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::seller::Books;
use crate::world::{Buyer, World, by_brand, by_id, code};

const CONTROLLER: &str = "comply_test_controller";

fn scenario(name: &str, mode: Mode) -> Value {
    let mut account = by_id(mode);
    account["sandbox"] = true.into();
    json!({ "scenario": name, "account": account, "params": {}, "context": { "n": 1 } })
}

#[tokio::test]
async fn live_unresolved_and_anonymous_callers_cannot_tell_it_from_a_made_up_tool() {
    let world = World::new().await;
    let declared = json!({ "compliance_testing": { "scenarios": ["force_media_buy_status"] } });
    let agent = world.server().capabilities(declared).spawn().await.unwrap();
    let mut claiming = by_brand(Mode::Mock);
    claiming["sandbox"] = true.into();
    for key in [Some("live"), Some("stranger"), None] {
        let buyer = Buyer::of(&agent, key);
        let listed = buyer.rpc("tools/list", json!({})).await.2.to_string();
        assert!(listed.contains("get_products") && !listed.contains("comply_test"));
        let capabilities = buyer.call("get_adcp_capabilities", json!({})).await.to_string();
        assert!(
            capabilities.contains("media_buy") && !capabilities.contains("complian"),
            "{capabilities}"
        );
        let requests = [
            json!({ "scenario": "list_scenarios", "account": claiming }),
            scenario("list_scenarios", Mode::Mock),
            json!({ "scenario": 5 }),
            json!({ "adcp_major_version": 99 }),
            json!([]),
            Value::Null,
        ];
        for arguments in requests {
            let call = async |name: &str| {
                buyer.rpc("tools/call", json!({ "name": name, "arguments": arguments })).await
            };
            let hidden = call(CONTROLLER).await;
            assert_eq!(hidden, call("no_such_tool").await);
            assert_eq!(hidden.2["error"]["code"], if key.is_some() { -32602 } else { -32028 });
        }
    }
}

#[tokio::test]
async fn a_test_caller_sees_it_and_cannot_aim_it_at_a_live_account() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    for key in ["sandbox", "mock"] {
        let buyer = Buyer::of(&agent, key);
        assert!(buyer.rpc("tools/list", json!({})).await.2.to_string().contains(CONTROLLER));
        assert!(
            buyer.call("get_adcp_capabilities", json!({})).await["compliance_testing"]["scenarios"]
                .is_array()
        );
        assert_eq!(
            buyer.call(CONTROLLER, scenario("list_scenarios", Mode::Mock)).await["success"],
            true
        );
        assert_eq!(
            buyer.call(CONTROLLER, scenario("no_such_scenario", Mode::Mock)).await["error"],
            "UNKNOWN_SCENARIO"
        );

        let live = buyer
            .rpc(
                "tools/call",
                json!({ "name": CONTROLLER, "arguments": scenario("list_scenarios", Mode::Live) }),
            )
            .await
            .2;
        let denied = &live["result"]["structuredContent"];
        assert_eq!((&live["result"]["isError"], code(denied)), (&json!(true), "PERMISSION_DENIED"));
        assert_eq!(
            (&denied["success"], &denied["error"], &denied["context"]),
            (&json!(false), &json!("FORBIDDEN"), &json!({ "n": 1 }))
        );
        let mut unknown = scenario("list_scenarios", Mode::Live);
        unknown["account"]["account_id"] = "unknown".into();
        assert_eq!(buyer.call(CONTROLLER, unknown).await, *denied);
        let mut unflagged = scenario("list_scenarios", Mode::Live);
        unflagged["account"] = by_id(Mode::Live);
        assert_eq!(buyer.call(CONTROLLER, unflagged).await, *denied);
    }
}

#[tokio::test]
async fn a_sandbox_account_is_seeded_only_by_choice() {
    let world = World::new().await;
    for (server, offered) in [(world.server(), false), (world.server().sandbox_overlay(), true)] {
        let agent = server.spawn().await.unwrap();
        let listed = Buyer::of(&agent, "mock")
            .call(CONTROLLER, scenario("list_scenarios", Mode::Sandbox))
            .await;
        assert_eq!(listed["scenarios"].to_string().contains("force_"), offered, "{listed}");
    }
}

#[test]
fn the_public_gate_admits_only_test_modes() {
    let admitted = [None, Some(Mode::Live), Some(Mode::Sandbox), Some(Mode::Mock)]
        .map(|mode| admit_to_controller(mode).is_ok());
    assert_eq!(admitted, [false, false, true, true]);
    assert_eq!(
        *Error::from(admit_to_controller(None).unwrap_err()).code(),
        ErrorCode::PermissionDenied
    );
}

/// Has scenarios of its own, beside the SDK's or, if `ALONE`, in their place.
struct Extended<const ALONE: bool>(Books, Arc<Mutex<Vec<Mode>>>);

#[adcp::platform(domains(Controller))]
impl<const ALONE: bool> Platform for Extended<ALONE> {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        self.0.resolve(who, key)
    }
}

#[adcp::platform]
impl<const ALONE: bool> Controller for Extended<ALONE> {
    const SCENARIOS: &'static [&'static str] = &["reset_ledger", "query_upstream_traffic"];
    const REPLACES_DEFAULTS: bool = ALONE;

    async fn comply_test_controller(
        &self,
        _: ComplyTestControllerRequest,
        cx: &Ctx<Self, TestOnly>,
    ) -> Reply<ComplyTestController> {
        self.1.lock().push(cx.mode());
        done(ComplyTestControllerResponse::from_value(
            &json!({ "success": true, "message": "own" }),
        )?)
    }
}

#[tokio::test]
async fn an_adopters_scenarios_run_beside_or_instead_of_the_defaults_and_never_live() {
    let (world, ran) = (World::new().await, Arc::<Mutex<Vec<Mode>>>::default());
    let beside =
        world.server().compose(Adapter::new(Extended::<false>(world.books.clone(), ran.clone())));
    let agent = beside.spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "mock");
    assert_eq!(
        buyer.call(CONTROLLER, scenario("reset_ledger", Mode::Sandbox)).await["message"],
        "own"
    );
    assert_eq!(
        buyer.call(CONTROLLER, scenario("query_upstream_traffic", Mode::Mock)).await["total_count"],
        0
    );
    assert_eq!(
        buyer.call(CONTROLLER, scenario("reset_ledger", Mode::Live)).await["error"],
        "FORBIDDEN"
    );
    assert_eq!(
        Buyer::of(&agent, "live").rpc("tools/call", json!({ "name": CONTROLLER })).await.2["error"]
            ["code"],
        -32602
    );
    assert_eq!(*ran.lock(), [Mode::Sandbox, Mode::Mock]);

    let alone = world.server().compose(Adapter::new(Extended::<true>(world.books.clone(), ran)));
    let agent = alone.spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "mock");
    let listed = buyer.call(CONTROLLER, scenario("list_scenarios", Mode::Mock)).await;
    assert_eq!(listed["scenarios"], json!(["query_upstream_traffic", "reset_ledger"]));
    assert_eq!(
        buyer.call(CONTROLLER, scenario("query_upstream_traffic", Mode::Mock)).await["message"],
        "own"
    );
}
