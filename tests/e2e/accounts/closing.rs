//! `delete_missing`, which only an adapter can carry out.

use std::collections::BTreeSet;
use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::store::{Store, Write};
use adcp_tests::shop::{Shop, account, call};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{buy, entry, list, start, sync, with};

/// Closes the accounts that it is asked to, except that it forgets those of `stubborn.example`.
#[derive(Clone, Default)]
struct Closer(Arc<Mutex<BTreeSet<String>>>);

#[adcp::platform]
impl Platform for Closer {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let brand = if let Some(AccountKey::Natural(key)) = key { &key.brand } else { "home" };
        let tests = key.map_or(who.name() == "tester", AccountKey::wants_sandbox);
        let mode = if tests { Mode::Sandbox } else { Mode::Live };
        let id = format!("{mode}-{brand}");
        let status = if self.0.lock().contains(&id) { "closed" } else { "active" };
        Ok(Account::new(id, mode, ()).with_status(status.into()))
    }
}

#[adcp::platform]
impl Accounts for Closer {
    #[applies(delete_missing)]
    async fn sync_accounts(&self, req: SyncAccountsRequest, cx: &Ctx<Self>) -> Reply<SyncAccounts> {
        let id = cx.account().id();
        if req.delete_missing == Some(true) && req.dry_run != Some(true) && !id.contains("stubborn")
        {
            self.0.lock().insert(id.to_owned());
        }
        done(SyncAccountsSuccess::new([SyncedAccount::new("updated")]))
    }
}

async fn closer() -> (Closer, Spawned) {
    let keys = ApiKeys::new().key("live", Caller::new("live")).key("tester", Caller::new("tester"));
    let closer = Closer::default();
    (
        closer.clone(),
        Server::new(closer, keys).capabilities(crate::a_seller()).spawn().await.unwrap(),
    )
}

async fn keep_only(agent: &Spawned, caller: &str, kept: Value, more: Value) -> Value {
    let request = with(json!({ "accounts": [kept], "delete_missing": true }), more);
    call(agent, caller, "sync_accounts", request).await
}

#[tokio::test]
async fn an_agent_that_cannot_close_an_account_says_so_and_changes_nothing() {
    let (_, agent) = start().await;
    sync(&agent, "live", entry("a.example")).await;
    let error = &keep_only(&agent, "live", entry("b.example"), json!({})).await["adcp_error"];
    assert_eq!([&error["code"], &error["field"]], ["UNSUPPORTED_FEATURE", "delete_missing"]);
    let listed = list(&agent, "live", json!({})).await;
    assert_eq!((listed.len(), &listed[0]["status"]), (1, &json!("active")));
}

#[tokio::test]
async fn the_adapter_closes_the_missing_accounts_of_the_modes_named() {
    let (closer, agent) = closer().await;
    let closed = || Vec::from_iter(closer.0.lock().clone());
    let sandbox = |brand| with(entry(brand), json!({ "sandbox": true }));
    let all = [
        entry("kept.example"),
        entry("gone.example"),
        sandbox("kept.example"),
        sandbox("gone.example"),
    ];
    call(&agent, "live", "sync_accounts", json!({ "accounts": all })).await;
    // This one is registered, but not provisioned.
    list(&agent, "live", json!({ "account": { "account_id": "live-home" } })).await;

    let preview =
        keep_only(&agent, "live", entry("kept.example"), json!({ "dry_run": true })).await;
    assert_eq!((&preview["accounts"][1]["status"], closed().len()), (&json!("closed"), 0));
    keep_only(&agent, "live", sandbox("kept.example"), json!({})).await;
    assert_eq!(closed(), ["sandbox-gone.example"]);

    // An entry that fails is still not missing.
    let refused = with(entry("kept.example"), json!({ "payment_terms": "net_90" }));
    let rows = &keep_only(&agent, "live", refused, json!({})).await["accounts"];
    assert_eq!([&rows[1]["action"], &rows[1]["status"]], ["updated", "closed"]);
    assert_eq!(closed(), ["live-gone.example", "sandbox-gone.example"]);
    assert_eq!(list(&agent, "live", json!({ "status": "closed" })).await.len(), 1);
}

#[tokio::test]
async fn an_account_that_is_still_open_afterwards_is_not_shown_as_closed() {
    let (_, agent) = closer().await;
    sync(&agent, "live", entry("stubborn.example")).await;
    let row = &keep_only(&agent, "live", entry("kept.example"), json!({})).await["accounts"][1];
    assert_eq!([&row["action"], &row["status"]], ["failed", "active"], "{row}");
}

#[tokio::test]
async fn a_test_caller_never_closes_a_live_account() {
    let (closer, agent) = closer().await;
    assert_eq!(sync(&agent, "tester", entry("a.example")).await["account_id"], "live-a.example");
    let answer = keep_only(&agent, "tester", entry("b.example"), json!({})).await;
    assert_eq!((answer["accounts"].as_array().unwrap().len(), closer.0.lock().len()), (1, 0));
}

#[tokio::test]
async fn a_buy_of_an_account_that_an_earlier_release_closed_can_be_read_and_canceled() {
    let (shop, store) = (Shop::default(), Store::memory());
    shop.0.lock().products.push(adcp_tests::buyer::product("p"));
    shop.0.lock().spend = Some(1.0);
    let agent = shop.server().store(store.clone()).spawn().await.unwrap();
    let named = account("a.example");
    let id = call(&agent, "live", "create_media_buy", buy(&named)).await["media_buy_id"].clone();
    let record = store.list("account", r#"["live","live"]"#, None, 1).await.unwrap().remove(0);
    let earlier =
        json!({ "standing": "dropped", "status": "closed", "forced": null, "seed": null });
    let dropped = with(serde_json::from_slice(&record.value).unwrap(), earlier);
    store.commit(vec![Write::put(record.key, dropped.to_string())]).await.unwrap();

    let refused = call(&agent, "live", "create_media_buy", buy(&named)).await;
    assert_eq!(refused["adcp_error"]["code"], "ACCOUNT_NOT_FOUND");
    let report =
        call(&agent, "live", "get_media_buy_delivery", json!({ "media_buy_ids": [id] })).await;
    assert_eq!(report["media_buy_deliveries"][0]["media_buy_id"], id, "{report}");
    let cancel = json!({ "account": named, "media_buy_id": id, "canceled": true });
    assert_eq!(
        call(&agent, "live", "update_media_buy", cancel).await["media_buy_status"],
        "canceled"
    );
    assert_eq!(sync(&agent, "live", entry("a.example")).await["status"], "active");
}
