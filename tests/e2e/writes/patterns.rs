//! Handlers that fall back, run steps side by side, or have no undo.

use adcp::prelude::*;
use serde::{Deserialize, Serialize};

use super::Trouble::*;
use super::*;

/// The buy's `name` picks the pattern.
struct Varied;

#[derive(Serialize, Deserialize)]
struct Waiting;

#[derive(Serialize, Deserialize)]
struct Chore;

#[adcp::platform(jobs(Waiting), timers(Chore))]
impl Platform for Varied {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("main", Mode::Live, ()))
    }
}

async fn write(cx: &Ctx<Varied>, operation: &str, body: Value) -> Result<Value> {
    cx.upstream().post([operation], &with(&json!({ "order": 0 }), body)).await
}

fn booked() -> Reply<CreateMediaBuy> {
    done(CreateMediaBuySuccess::new("buy-0", DateTime::now(), 1, [Package::new("line")]))
}

#[adcp::platform]
impl Sales for Varied {
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let status = |status| write(cx, "set_status", json!({ "status": status }));
        let line = |product| {
            cx.step(("line", product), move || {
                write(cx, "create_line", json!({ "product": product }))
            })
        };
        let order = cx.step("order", || write(cx, "create_order", json!({})));
        match req.name.as_deref() {
            Some("fallback") => {
                order.await?;
                if line("wanted").await.is_err() {
                    line("spare").await?;
                }
                cx.step("activation", || status("active")).repeatable().await?;
            }
            Some("side by side") => {
                order.may_stay().await?;
                let other = cx
                    .step("activation", || status("active"))
                    .repeatable()
                    .undo(|_| status("archived"));
                let refused = async { line("wanted").find(async || Ok(None)).await };
                tokio::try_join!(refused, async { other.await })?;
            }
            Some("timer") => {
                order.await?;
                let set = || cx.set_timer("chore", jiff::Timestamp::now(), Chore);
                cx.step("timer", set).repeatable().await?;
            }
            _ => return order.await.and(cx.defer(Waiting)),
        }
        booked()
    }

    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let product = Product::from_value(&adcp_tests::buyer::product("news"))?;
        done(GetProductsResponse::new().products([product]).cache_scope("public"))
    }
}

#[adcp::platform]
impl Resume<Waiting> for Varied {
    async fn resume(&self, _: Waiting, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        cx.upstream().post::<Value>(["get_orders"], &json!({})).read_only().await?;
        booked()
    }
}

impl Timer<Chore> for Varied {
    async fn fire(&self, _: Chore, cx: &Ctx<Self>) -> Result<()> {
        cx.step("line", || write(cx, "create_line", json!({}))).await.map(drop)
    }
}

async fn world() -> World {
    let (ads, store, mut limits) = (AdServer::start().await, Store::memory(), Limits::default());
    limits.late_writes = std::time::Duration::from_millis(500);
    let server = Server::new(Varied, ApiKeys::new().key("a", Caller::new("a")));
    let server = server.live(&ads.url, Live::secret("key")).store(store.clone()).limits(limits);
    let agent = server.spawn().await.unwrap();
    World { buyer: Buyer::new(agent.url(), "a"), ads, store, agent }
}

#[tokio::test]
async fn a_refusal_that_the_handler_made_up_for_is_not_sent_again() {
    for refusal in [Refuse, Throttle] {
        let world = world().await;
        world.ads.next("create_line", [refusal]);
        world.ads.next("set_status", [Throttle]);
        world.buyer.create(&order("fallback", 1, json!({}))).await;
        world.settled().await;
        let order = world.ads.orders().remove(0);
        assert_eq!(
            (&*order.status, Vec::from_iter(order.lines.iter().map(|own| &*own.product))),
            ("active", vec!["spare"])
        );
    }
}

#[tokio::test]
async fn steps_that_ran_side_by_side_are_undone() {
    let world = world().await;
    world.ads.books.lock().latency = 50;
    world.ads.fail("create_line", Refuse);
    assert_ne!(code(&world.buyer.create(&order("side by side", 1, json!({}))).await), "");
    world.settled().await;
    assert_eq!(world.ads.orders()[0].status, "archived");
}

#[tokio::test]
async fn an_order_whose_approval_cannot_be_read_is_not_dropped() {
    let world = world().await;
    world.ads.fail("get_orders", Refuse);
    let submitted = world.buyer.create(&order("job", 1, json!({}))).await;
    until("an operator's call", || async {
        world.held().await.pop().filter(|own| own.needs_operator)
    })
    .await;
    assert_eq!(world.buyer.poll(&submitted).await["status"], "submitted");
    world.ads.mend();
    world.buyer.sees(&submitted, "completed").await;
}

#[tokio::test]
async fn a_timer_whose_write_is_lost_is_listed_until_an_operator_ends_it() {
    let world = world().await;
    world.ads.next("create_line", [LoseResponse]);
    world.buyer.create(&order("timer", 1, json!({}))).await;
    let held = until("an operator's call", || async {
        world.held().await.pop().filter(|own| own.needs_operator)
    })
    .await;
    assert_eq!((&*held.tool, held.steps[0].state), ("Chore", "unknown"));
    let verdict = adcp::server::Verdict::Done(json!({}));
    Claims::new(world.store.clone()).settle(&held.id, verdict).await.unwrap();
    world.settled().await;
    assert_eq!(world.ads.count("create_line"), 1);
}
