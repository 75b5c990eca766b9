//! What each read and write costs with 100 buys, creatives and tasks in the store, and with 100,000 of each.

use std::time::Duration;

use serde_json::{Value, json};

use crate::inputs::{self, ACCOUNT, Input, KEY, call};
use crate::load::{Load, in_turn};
use crate::servers::{Lab, Running};

const SIZES: [usize; 2] = [100, 100_000];

/// The buys are spread over this many accounts.
const ACCOUNTS: usize = 2;

/// A seller with a history, and what leads into it.
struct Filled {
    seller: Running,
    task: Value,
    /// Cursors that lead halfway down the buys of all accounts, and down the tasks.
    deep: [Value; 2],
}

fn account() -> Value {
    json!({ "account_id": "acc_1" })
}

async fn ask(seller: &Running, tool: &str, request: Value) -> Value {
    let text = Load::new(seller, &call(tool, request, ("", 0))).once().await;
    serde_json::from_str::<Value>(&text).expect("JSON")["result"]["structuredContent"].take()
}

fn page(size: usize, cursor: &Value) -> Value {
    let mut page = json!({ "max_results": size });
    if !cursor.is_null() {
        page["cursor"] = cursor.clone();
    }
    page
}

/// Each buy is booked by a task, and each sync brings 50 new creatives.
async fn fill(lab: &Lab, store: &str, size: usize) -> Filled {
    let seller = lab.with_history(store);
    let mut order = inputs::order(1);
    (order["account"]["account_id"], order["name"]) = (ACCOUNT.into(), "later".into());
    let deferred = Input { accounts: ACCOUNTS, ..call("create_media_buy", order, ("task_id", 1)) };
    Load::new(&seller, &deferred).run(32, |made| made < size).await;
    let open = json!({ "filters": { "statuses": ["submitted", "working"] } });
    while ask(&seller, "list_tasks", open.clone()).await["tasks"] != json!([]) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    for batch in 0..size / 50 {
        let mut sync = inputs::creatives(50);
        sync.body = sync.body.replace(r#":"creative_"#, &format!(r#":"creative_{batch}_"#));
        Load::new(&seller, &sync).once().await;
    }

    let mut deep = [Value::Null, Value::Null];
    for (tool, cursor) in ["get_media_buys", "list_tasks"].into_iter().zip(&mut deep) {
        for _ in 0..size / 50 {
            let request = json!({ "pagination": page(25, cursor) });
            *cursor = ask(&seller, tool, request).await["pagination"]["cursor"].take();
            assert!(cursor.is_string(), "{tool} lists too few");
        }
    }
    let task = ask(&seller, "list_tasks", json!({})).await["tasks"][0]["task_id"].take();
    Filled { seller, task, deep }
}

/// Each row's name and request. The writes come last, since they add to the history.
fn rows(Filled { task, deep, .. }: &Filled) -> Vec<(&'static str, Input)> {
    let (account, first) = (account(), page(25, &Value::Null));
    let buys = |request, count| call("get_media_buys", request, (r#""total_budget""#, count));
    let creatives = |request, count| call("list_creatives", request, (r#""assets""#, count));
    let tasks = |request, count| call("list_tasks", request, (r#""task_type""#, count));
    let one = json!({ "account": account, "media_buy_ids": ["acc_1_7"] });
    let named = json!({ "account": account, "filters": { "creative_ids": ["creative_0_7"] } });
    let open = json!({ "filters": { "status": "submitted" } });
    let rename = json!({ "idempotency_key": KEY, "account": account, "media_buy_id": "acc_1_7", "name": KEY });
    vec![
        ("a buy", buys(one.clone(), 1)),
        ("a buy, with no account", buys(json!({ "media_buy_ids": ["acc_1_7"] }), 1)),
        ("25 buys", buys(json!({ "account": account, "pagination": first }), 25)),
        ("25 buys of all accounts", buys(json!({ "pagination": first }), 25)),
        ("the same, halfway down", buys(json!({ "pagination": page(25, &deep[0]) }), 25)),
        ("a buy's delivery", call("get_media_buy_delivery", one, (r#""by_package""#, 1))),
        ("a creative", creatives(named, 1)),
        ("25 creatives", creatives(json!({ "account": account, "pagination": first }), 25)),
        ("a task", call("get_task_status", json!({ "task_id": task }), ("completed", 1))),
        ("25 tasks", tasks(json!({ "pagination": first }), 25)),
        ("the same, halfway down", tasks(json!({ "pagination": page(25, &deep[1]) }), 25)),
        ("the open tasks", call("list_tasks", open, (r#""tasks":[]"#, 1))),
        ("a creative's sync", inputs::creatives(1)),
        ("an update", call("update_media_buy", rename, (r#""revision""#, 1))),
        ("a create", inputs::buy(1)),
    ]
}

async fn compare(lab: &Lab, name: &str, fresh: &dyn Fn() -> String) {
    let [few, many] = [fill(lab, &fresh(), SIZES[0]).await, fill(lab, &fresh(), SIZES[1]).await];
    for ((row, small), (_, large)) in rows(&few).into_iter().zip(rows(&many)) {
        let loads = [Load::new(&few.seller, &small), Load::new(&many.seller, &large)];
        let figures = in_turn(&loads, 1).await;
        let [small, large] = [figures[0].micros, figures[1].micros];
        println!("| {name} | {row} | {small:.0} | {large:.0} | {:.1}x |", large / small);
    }
}

pub async fn history(lab: &Lab) {
    println!(
        "| store | request | CPU µs with 100 | with 100,000 | growth |\n|---|---|---|---|---|"
    );
    lab.each_store(async |name, fresh| compare(lab, name, fresh).await).await;
}
