//! A fixture with `sandbox: false`, under each way that a resolver may treat a key with no flag.

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp_tests::shop::{account, call};
use serde_json::{Value, json};

use crate::{list, with};

/// The caller's name says what a key with no flag leads to. No account depends on an operator unit.
struct Resolver;

#[adcp::platform]
impl Platform for Resolver {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let key = match key {
            None => return Ok(Account::new("home", Mode::Mock, ())),
            Some(AccountKey::Id(_)) => return Err(Error::account_not_found()),
            Some(AccountKey::Natural(key)) => key,
        };
        match (key.sandbox, who.name()) {
            (true, _) | (_, "same") => {
                Ok(Account::new(format!("test-{}", key.brand), Mode::Mock, ()))
            }
            (_, "live") => Ok(Account::new("real", Mode::Live, ())),
            (_, "sandbox") => Ok(Account::new("staging", Mode::Sandbox, ())),
            _ => Err(Error::account_not_found()),
        }
    }
}

async fn start() -> Spawned {
    let names = ["same", "live", "sandbox", "nothing"].into_iter();
    let keys = names.fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name)));
    Server::new(Resolver, keys).capabilities(crate::a_seller()).spawn().await.unwrap()
}

async fn seed(agent: &Spawned, caller: &str, id: &str, more: Value) -> Value {
    let params = json!({ "account_id": id, "fixture": with(account("a.example"), more) });
    let request =
        json!({ "account": { "sandbox": true }, "scenario": "seed_account", "params": params });
    call(agent, caller, "comply_test_controller", request).await
}

async fn by_id(agent: &Spawned, caller: &str, id: &str) -> Value {
    call(agent, caller, "list_accounts", json!({ "account": { "account_id": id } })).await
}

#[tokio::test]
async fn it_is_refused_where_its_key_leads_to_an_account_with_no_overlay() {
    let agent = start().await;
    for caller in ["live", "sandbox"] {
        assert_eq!(
            seed(&agent, caller, "first", json!({ "sandbox": true })).await["success"],
            true
        );
        let fixture = json!({ "sandbox": false, "status": "suspended" });
        assert_eq!(seed(&agent, caller, "second", fixture).await["error"], "FORBIDDEN");
        assert_eq!(
            by_id(&agent, caller, "second").await["adcp_error"]["code"],
            "ACCOUNT_NOT_FOUND"
        );
        let params = json!({ "account": account("a.example") });
        let query = json!({ "account": { "sandbox": true }, "scenario": "query_account_governance_binding", "params": params });
        assert_eq!(
            call(&agent, caller, "comply_test_controller", query).await["error"],
            "NOT_FOUND"
        );
        assert!(list(&agent, caller, json!({ "account": account("a.example") })).await.is_empty());
    }
}

#[tokio::test]
async fn it_is_another_id_of_the_flagged_account_where_the_resolver_has_no_second_one() {
    let agent = start().await;
    for caller in ["same", "nothing"] {
        // Each storyboard has a unit of its own, which this resolver ignores.
        for unit in ["north", "south"] {
            let (first, second) = (format!("{unit}-first"), format!("{unit}-second"));
            for (id, sandbox) in [(&first, true), (&second, false)] {
                let fixture = json!({ "sandbox": sandbox, "status": "active", "operator_unit": { "id": unit } });
                let answer = seed(&agent, caller, id, fixture).await;
                assert_eq!(answer["success"], true, "{caller} {id}: {answer}");
            }
            let listed = by_id(&agent, caller, &second).await;
            assert_eq!(listed["accounts"][0]["account_id"], first, "{listed}");
            assert_eq!(listed["accounts"][0]["sandbox"], true);
        }
        let suspended = json!({ "sandbox": false, "status": "suspended" });
        assert_eq!(seed(&agent, caller, "third", suspended).await["error"], "INVALID_PARAMS");
    }
}
