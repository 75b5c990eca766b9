//! Reads of buys that name no account.

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp_tests::shop::{account, call};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::buy;

/// Lists each account's own buys. Every brand under `.shared` sees those of the others too.
#[derive(Default)]
struct Network(Mutex<Vec<(String, String)>>);

impl Network {
    fn ids(&self, cx: &Ctx<Self>) -> Vec<String> {
        let own = cx.account().id();
        let sees =
            |brand: &str| brand == own || [brand, own].iter().all(|it| it.ends_with(".shared"));
        let buys = self.0.lock();
        buys.iter().filter(|(brand, _)| sees(brand)).map(|(_, id)| id.clone()).collect()
    }
}

#[adcp::platform]
impl Platform for Network {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let brand = if let Some(AccountKey::Natural(key)) = key { &key.brand } else { "home" };
        let mode = if brand.starts_with("test.") { Mode::Sandbox } else { Mode::Live };
        Ok(Account::new(brand, mode, ()))
    }
}

#[adcp::platform]
impl Sales for Network {
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let mut buys = self.0.lock();
        let id = format!("buy-{}", buys.len());
        buys.push((cx.account().id().to_owned(), id.clone()));
        let package = Package::new(format!("{id}-0"));
        done(
            CreateMediaBuySuccess::new(id, DateTime::now(), 1, [package])
                .media_buy_status("active"),
        )
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, cx: &Ctx<Self>) -> Reply<GetMediaBuys> {
        let row = |id| json!({ "media_buy_id": id, "status": "active", "currency": "USD", "total_budget": 100, "confirmed_at": null, "revision": 1, "packages": [] });
        let rows: Value = self.ids(cx).into_iter().map(row).collect();
        done(GetMediaBuysResponse::from_value(&json!({ "media_buys": rows }))?)
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let row = |id| json!({ "media_buy_id": id, "status": "active", "totals": { "spend": 5 }, "by_package": [] });
        let rows: Value = self.ids(cx).into_iter().map(row).collect();
        let (currency, year) =
            if cx.account().id() == "eu.example" { ("EUR", 2020) } else { ("USD", 2021) };
        done(GetMediaBuyDeliveryResponse::from_value(&json!({
            "reporting_period": { "start": format!("{year}-01-01T00:00:00Z"), "end": format!("{year}-06-01T00:00:00Z") },
            "currency": currency, "media_buy_deliveries": rows,
            "aggregated_totals": { "impressions": 0, "spend": 5, "media_buy_count": 1 },
        }))?)
    }
}

/// A seller with one buy of each of these brands, numbered in this order.
async fn with_buys(brands: &[&str]) -> Spawned {
    let keys = ApiKeys::new().key("live", Caller::new("live")).key("other", Caller::new("other"));
    let agent = Server::new(Network::default(), keys).spawn().await.unwrap();
    for brand in brands {
        let made = call(&agent, "live", "create_media_buy", buy(&account(brand))).await;
        assert_eq!(made["status"], "completed", "{made}");
    }
    agent
}

fn column(answer: &Value, list: &str, member: &str) -> Value {
    let rows = answer[list].as_array().unwrap_or_else(|| panic!("{answer}"));
    rows.iter().map(|row| row[member].clone()).collect()
}

#[tokio::test]
async fn a_list_has_the_buys_of_all_the_callers_accounts_in_its_mode_once() {
    let agent = with_buys(&["a.example", "test.example", "b.shared", "c.shared"]).await;
    let (mut rows, mut page) = (Vec::new(), json!({ "max_results": 2 }));
    loop {
        let answer = call(&agent, "live", "get_media_buys", json!({ "pagination": page })).await;
        rows.extend(answer["media_buys"].as_array().unwrap().clone());
        let Some(cursor) = answer["pagination"].get("cursor") else { break };
        page["cursor"] = cursor.clone();
    }
    let all = json!({ "rows": rows });
    assert_eq!(column(&all, "rows", "media_buy_id"), json!(["buy-0", "buy-2", "buy-3"]));
    // Only the account that made a buy knows its packages.
    assert!(rows.iter().all(|row| row["packages"][0]["budget"] == 100), "{all}");

    let named = json!({ "account": account("a.example") });
    let own = call(&agent, "live", "get_media_buys", named).await;
    assert_eq!(column(&own, "media_buys", "media_buy_id"), json!(["buy-0"]));
    assert_eq!(call(&agent, "other", "get_media_buys", json!({})).await["media_buys"], json!([]));
}

#[tokio::test]
async fn ids_of_several_accounts_are_each_read_from_their_own() {
    let agent = with_buys(&["us.example", "eu.example"]).await;
    let asked = json!({ "media_buy_ids": ["buy-0", "buy-1", "absent"] });
    let buys = call(&agent, "live", "get_media_buys", asked.clone()).await;
    assert_eq!(column(&buys, "media_buys", "media_buy_id"), json!(["buy-0", "buy-1"]));
    assert_eq!(column(&buys, "errors", "field"), json!(["media_buy_ids[2]"]));

    let report = call(&agent, "live", "get_media_buy_delivery", asked).await;
    assert_eq!(column(&report, "media_buy_deliveries", "currency"), json!(["USD", "EUR"]));
    let period = json!({ "start": "2020-01-01T00:00:00Z", "end": "2021-06-01T00:00:00Z" });
    assert_eq!(report["reporting_period"], period);
    assert!(report.get("currency").or(report.get("aggregated_totals")).is_none(), "{report}");
}

#[tokio::test]
async fn a_caller_with_too_many_accounts_is_asked_to_name_one() {
    let brands: Vec<String> = (0..101).map(|number| format!("b{number}.example")).collect();
    let agent = with_buys(&brands.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let refused = call(&agent, "live", "get_media_buy_delivery", json!({})).await;
    assert_eq!(refused["adcp_error"]["code"], "ACCOUNT_REQUIRED");
    let asked = json!({ "media_buy_ids": ["buy-7", "buy-100"] });
    let report = call(&agent, "live", "get_media_buy_delivery", asked).await;
    assert_eq!(
        column(&report, "media_buy_deliveries", "media_buy_id"),
        json!(["buy-7", "buy-100"])
    );
    assert_eq!(report["currency"], "USD");
}

#[tokio::test]
async fn pages_of_any_size_list_each_buy_of_many_accounts_once() {
    let mut random = fastrand::Rng::with_seed(24);
    let names = ["a.example", "b.shared", "c.example", "d.shared", "e.example", "f.shared"];
    let brands: Vec<_> = (0..40).map(|_| names[random.usize(..names.len())]).collect();
    let agent = with_buys(&brands).await;
    for _ in 0..8 {
        let (mut ids, mut page) = (Vec::new(), json!({}));
        loop {
            let size = random.usize(1..12);
            page["max_results"] = size.into();
            let answer =
                call(&agent, "live", "get_media_buys", json!({ "pagination": page })).await;
            let rows = answer["media_buys"].as_array().unwrap_or_else(|| panic!("{answer}"));
            assert!(
                rows.len() <= size && rows.iter().all(|own| own["packages"][0]["budget"] == 100)
            );
            ids.extend(
                rows.iter().map(|own| {
                    own["media_buy_id"].as_str().unwrap()[4..].parse::<usize>().unwrap()
                }),
            );
            let Some(cursor) = answer["pagination"].get("cursor") else { break };
            assert_eq!(rows.len(), size);
            page["cursor"] = cursor.clone();
        }
        ids.sort_unstable();
        assert_eq!(ids, Vec::from_iter(0..40));
    }
}
