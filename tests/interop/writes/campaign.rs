//! One buyer's campaign, from its creatives to its cancellation, and what it was told at each request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::*;

/// What a buyer knows of one of its requests in the end.
#[derive(Clone, Debug, PartialEq)]
pub enum Told {
    Done(Value),
    Refused(String),
    /// It got no response or a transient error, and did not ask again.
    Nothing,
}

pub struct Buyers {
    /// Where each node is now.
    pub urls: Mutex<Vec<String>>,
    /// The last response to each request that is being sent again.
    pub retrying: Mutex<BTreeMap<String, String>>,
    buyer: Buyer,
    /// By kind of request: how many were done, refused, abandoned, and sent again.
    counts: Mutex<BTreeMap<&'static str, [usize; 4]>>,
}

impl Buyers {
    pub fn new(urls: Vec<String>) -> Buyers {
        Buyers {
            urls: Mutex::new(urls),
            retrying: Mutex::default(),
            buyer: Buyer::new("", "a"),
            counts: Mutex::default(),
        }
    }

    /// Sends a request to any node, and if the buyer `retries`, again until its outcome is definite.
    pub async fn send(&self, tool: &str, request: &Value, retries: bool) -> (Told, usize) {
        for attempt in 0.. {
            let url = fastrand::choice(self.urls.lock().iter()).unwrap().clone();
            let response = Buyer { url, ..self.buyer.clone() }.send(tool, request).await;
            self.retrying.lock().remove(&request.to_string());
            match response.as_ref().map(|own| &own["result"]["structuredContent"]) {
                Some(own) if own.is_object() && code(own).is_empty() => {
                    return (Told::Done(own.clone()), attempt);
                }
                Some(own) if own.is_object() && own["adcp_error"]["recovery"] != "transient" => {
                    return (Told::Refused(own["adcp_error"].to_string()), attempt);
                }
                _ if !retries => break,
                _ => {
                    self.retrying
                        .lock()
                        .insert(request.to_string(), format!("{tool} {request} {response:?}"));
                    sleep(Duration::from_millis(fastrand::u64(300..1500))).await;
                }
            }
        }
        (Told::Nothing, 0)
    }

    pub async fn read(&self, tool: &str, request: Value) -> Value {
        match self.send(tool, &request, true).await.0 {
            Told::Done(response) => response,
            other => panic!("{tool}: {other:?}"),
        }
    }

    pub fn summary(&self) -> String {
        format!("[done, refused, abandoned, retried]: {:?}", self.counts.lock())
    }
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Wish {
    Version(&'static str, usize),
    Buy(String),
    Budget(usize, u32),
    /// The creative `second` on an order's first line.
    Assignment(usize),
    Status(usize, &'static str),
}

pub struct Campaign {
    pub account: Value,
    /// Oldest first.
    pub log: Vec<(Wish, Told)>,
    buyers: Arc<Buyers>,
    retries: bool,
}

impl Campaign {
    /// Each campaign has an account of its own, with two buys that share a creative.
    pub async fn run(buyers: Arc<Buyers>, number: usize, seed: u64) -> Campaign {
        let mut random = fastrand::Rng::with_seed(seed << 32 | number as u64);
        let account = json!({ "account_id": format!("account-{number}") });
        let mut own = Campaign { account, log: Vec::new(), buyers, retries: number % 3 != 2 };
        own.sync("hero", 0).await;
        own.sync("second", 0).await;
        let mut orders = Vec::from_iter(own.create().await);
        orders.extend(if random.bool() { own.create().await } else { own.accept().await });
        for turn in 1..8 {
            let Some(&order) = random.choice(&orders) else { break };
            match random.u8(..10) {
                0..3 => {
                    own.update(
                        "budgets",
                        Wish::Budget(order, 4000 + turn),
                        budgets(order, 4000 + turn),
                    )
                    .await
                }
                3..5 => own.sync("hero", turn as usize).await,
                5 => own.assign(order).await,
                6 => {
                    own.update("pause", Wish::Status(order, "paused"), json!({ "paused": true }))
                        .await
                }
                7 | 8 => {
                    own.update("resume", Wish::Status(order, "active"), json!({ "paused": false }))
                        .await
                }
                _ => {
                    own.update(
                        "cancel",
                        Wish::Status(order, "canceled"),
                        json!({ "canceled": true }),
                    )
                    .await
                }
            }
        }
        own
    }

    async fn ask(&mut self, kind: &'static str, wish: Wish, tool: &str, request: Value) -> Told {
        let request = with(&keyed(request), json!({ "account": self.account }));
        let (told, again) = self.buyers.send(tool, &request, self.retries).await;
        let place = match told {
            Told::Done(_) => 0,
            Told::Refused(_) => 1,
            Told::Nothing => 2,
        };
        {
            let mut counts = self.buyers.counts.lock();
            let counts = counts.entry(kind).or_default();
            counts[place] += 1;
            counts[3] += usize::from(again > 0);
        }
        self.log.push((wish, told.clone()));
        if told == Told::Nothing {
            sleep(Duration::from_millis(fastrand::u64(300..3000))).await;
        }
        told
    }

    async fn sync(&mut self, id: &'static str, version: usize) {
        let request = json!({ "creatives": [banner(id, version)] });
        self.ask("creative sync", Wish::Version(id, version), "sync_creatives", request).await;
    }

    async fn assign(&mut self, order: usize) {
        let request = json!({ "assignments": [{ "creative_id": "second", "package_id": format!("line-{order}-0") }] });
        self.ask("assignment", Wish::Assignment(order), "sync_creatives", request).await;
    }

    async fn update(&mut self, kind: &'static str, wish: Wish, change: Value) {
        let (Wish::Budget(order, _) | Wish::Status(order, _)) = wish else { return };
        let request = with(&change, json!({ "media_buy_id": format!("buy-{order}") }));
        self.ask(kind, wish, "update_media_buy", request).await;
    }

    async fn create(&mut self) -> Option<usize> {
        let name = format!("create {}", self.log.len());
        let request = order(&name, 2, running("hero"));
        booked(self.ask("create", Wish::Buy(name), "create_media_buy", request).await)
    }

    async fn accept(&mut self) -> Option<usize> {
        let ask = keyed(
            json!({ "account": self.account, "brief": "News", "brand": { "domain": "brand.example" } }),
        );
        let draft = &self.buyers.read("request_proposals", ask).await["proposals"][0];
        let mut finalize = keyed(
            json!({ "refinements": [{ "proposal_id": draft["proposal_id"], "action": "finalize" }] }),
        );
        finalize.as_object_mut()?.remove("account");
        let held = &self.buyers.read("refine_proposals", finalize).await["results"][0]["proposal"];
        let name = format!("accept {}", self.log.len());
        let request = json!({ "name": name, "proposal_id": held["proposal_id"], "proposal_terms_digest": held["terms_digest"] });
        booked(self.ask("proposal acceptance", Wish::Buy(name), "accept_proposal", request).await)
    }
}

/// The number of the order that a buyer was told of.
pub fn booked(told: Told) -> Option<usize> {
    let Told::Done(response) = told else { return None };
    Some(
        response["media_buy_id"].as_str().unwrap_or_else(|| panic!("{response}"))[4..]
            .parse()
            .unwrap(),
    )
}
