//! Modes over A2A: the card, the hidden controller and the routing of buys.

use adcp::prelude::*;
use serde_json::{Value, json};

use crate::world::{Buyer, WAYS, World, buy, by_brand, by_id, code};

const CONTROLLER: &str = "comply_test_controller";

#[tokio::test]
async fn only_a_test_callers_card_has_the_controller() {
    let agent = World::new().await.server().spawn().await.unwrap();
    // Test callers go first, so that a card kept from one caller to the next would show.
    for (key, sees) in [
        (Some("mock"), true),
        (Some("sandbox"), true),
        (Some("live"), false),
        (Some("stranger"), false),
        (None, false),
    ] {
        for path in ["agent-card.json", "agent.json"] {
            let request =
                adcp_tests::net::http().get(format!("{}/.well-known/{path}", agent.base_url()));
            let request = key.iter().fold(request, |request, key| request.bearer_auth(key));
            let card = request.send().await.unwrap().text().await.unwrap();
            assert_eq!(
                (card.contains("get_products"), card.contains("comply")),
                (true, sees),
                "{key:?}: {card}"
            );
        }
    }
}

#[tokio::test]
async fn the_controller_is_a_made_up_skill_to_live_callers_and_never_reaches_a_live_account() {
    let agent = World::new().await.server().spawn().await.unwrap();
    let mut claiming = by_brand(Mode::Mock);
    claiming["sandbox"] = true.into();
    let aimed_at = |account: Value| json!({ "scenario": "list_scenarios", "account": account });
    for (way, place) in WAYS {
        for key in [Some("live"), Some("stranger"), None] {
            let buyer = Buyer::of(&agent, key);
            for input in [
                aimed_at(claiming.clone()),
                json!({ "scenario": 5 }),
                json!({ "adcp_major_version": 99 }),
            ] {
                let hidden = buyer.invoke(way, CONTROLLER, &input).await;
                assert_eq!(hidden, buyer.invoke(way, "no_such_tool", &input).await);
                let unknown = if way == "tools/call" { -32602 } else { -32601 };
                assert_eq!(hidden.2["error"]["code"], if key.is_some() { unknown } else { -32028 });
            }
        }
        let answer = Buyer::of(&agent, "sandbox")
            .invoke(way, CONTROLLER, &aimed_at(by_id(Mode::Live)))
            .await
            .2;
        let denied = answer.pointer(place).unwrap();
        assert_eq!((code(denied), &denied["error"]), ("PERMISSION_DENIED", &json!("FORBIDDEN")));
    }
}

#[tokio::test]
async fn a_buy_reaches_only_its_accounts_upstream_and_only_a_live_one_is_billed() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    for ((way, place), mode) in WAYS.into_iter().flat_map(|way| Mode::ALL.map(|mode| (way, mode))) {
        for account in [by_id(mode), by_brand(mode)] {
            let answer = buyer.invoke(way, "create_media_buy", &buy(account, 5000.0)).await.2;
            let bought = answer.pointer(place).unwrap();
            assert!(
                bought["media_buy_id"].as_str().unwrap().starts_with(mode.as_str()),
                "{bought}"
            );
            assert_eq!(bought["sandbox"] == true, mode.is_test());
            assert_eq!(
                world.traffic().map(|calls| calls > 0),
                Mode::ALL.map(|other| other == mode)
            );
            assert_eq!(
                world.books.invoices.lock().drain(..).count(),
                usize::from(mode == Mode::Live)
            );
        }
    }
}
