//! `list_accounts` with a handler that returns every account, whatever was asked.

use adcp::prelude::*;
use adcp_tests::shop::call;
use serde_json::{Value, json};

use crate::{list, sync};

struct Lister;

#[adcp::platform]
impl Platform for Lister {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let id = if let Some(AccountKey::Id(id)) = key { id } else { "home" };
        Ok(Account::new(id, Mode::Live, ()))
    }
}

#[adcp::platform]
impl Accounts for Lister {
    async fn list_accounts(&self, _: ListAccountsRequest, _: &Ctx<Self>) -> Reply<ListAccounts> {
        let entity = json!({ "legal_name": "A", "bank": { "account_holder": "A" } });
        done(ListAccountsResponse::from_value(&json!({ "accounts": [
            { "account_id": "a", "name": "A", "status": "active", "billing_entity": entity },
            { "account_id": "b", "name": "B", "status": "suspended" },
            { "account_id": "c", "name": "C", "status": "active", "sandbox": true },
        ] }))?)
    }
}

#[tokio::test]
async fn the_sdk_filters_pages_and_completes_an_adapters_accounts() {
    let keys = ApiKeys::new().key("live", Caller::new("live"));
    let agent = Server::new(Lister, keys).capabilities(crate::a_seller()).spawn().await.unwrap();
    let ids = |rows: Vec<Value>| Value::from_iter(rows.iter().map(|row| row["account_id"].clone()));
    for (request, expected) in [
        (json!({ "status": "active" }), json!(["a", "c"])),
        (json!({ "sandbox": false }), json!(["a", "b"])),
        (json!({ "account": { "account_id": "b" } }), json!(["b"])),
    ] {
        assert_eq!(ids(list(&agent, "live", request).await), expected);
    }
    let mut paged = json!({ "pagination": { "max_results": 2 } });
    let first = call(&agent, "live", "list_accounts", paged.clone()).await;
    paged["pagination"]["cursor"] = first["pagination"]["cursor"].clone();
    assert_eq!(ids(list(&agent, "live", paged).await), json!(["c"]));

    let terms = json!({ "account": { "account_id": "a" }, "payment_terms": "net_15" });
    sync(&agent, "live", terms).await;
    let account = &list(&agent, "live", json!({})).await[0];
    assert_eq!([&account["name"], &account["payment_terms"]], ["A", "net_15"]);
    assert_eq!(account["billing_entity"], json!({ "legal_name": "A" }));
}
