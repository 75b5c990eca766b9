//! A seller on our own server, and the three ways to reach it.

use std::sync::Arc;

use adcp::client::Protocol;
use adcp::prelude::*;
use adcp::server::Limits;
use adcp_tests::buyer::{client, product};
use axum::{Json, response::IntoResponse};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fake::Fake;

pub const SECRET_HOST: &str = "db.internal:5432";

/// A buy of this much is deferred.
pub const NEEDS_APPROVAL: f64 = 50_000.0;

/// Keeps each buy and each update that its handlers were given.
#[derive(Clone, Default)]
pub struct Seller(Arc<Mutex<Vec<Value>>>);

impl Seller {
    pub fn writes(&self) -> Vec<Value> {
        self.0.lock().clone()
    }

    /// Callers `ann` and `bob` are in mock mode, and `liv` is live. Each one's key is its name.
    pub fn server(&self) -> Server<Seller> {
        let keys = ["ann", "bob", "liv"]
            .iter()
            .fold(ApiKeys::new(), |keys, name| keys.key(*name, Caller::new(*name)));
        Server::new(self.clone(), keys).limits(Limits::default().without_rates())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Approval(String);

fn booked(id: &str) -> Reply<CreateMediaBuy> {
    done(CreateMediaBuySuccess::new(id, DateTime::now(), 5, [Package::new(format!("{id}-line"))]))
}

#[adcp::platform(jobs(Approval))]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("tenant", if who.name() == "liv" { Mode::Live } else { Mode::Mock }, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, request: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        match request.brief.as_deref() {
            Some("vague") => return needs_input("Which market?"),
            Some("error") => return Err(Error::internal(format!("no route to {SECRET_HOST}"))),
            Some("panic") => panic!("no route to {SECRET_HOST}"),
            _ => {}
        }
        let mut offered = product("p");
        offered["reporting_capabilities"]["x_crop"] = json!({ "top": 2 });
        offered["format_ids"][0]["agent_url"] = "https://formats.example".into();
        done(
            GetProductsResponse::new()
                .products([Product::from_value(&offered)?])
                .cache_scope("public"),
        )
    }

    async fn create_media_buy(
        &self,
        request: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let budget: f64 =
            request.packages.iter().flatten().filter_map(|package| package.budget).sum();
        if budget < 100.0 {
            return Err(
                Error::new(ErrorCode::BudgetTooLow, "the least is 100").at("/packages/0/budget")
            );
        }
        let id = {
            let mut writes = self.0.lock();
            writes.push(request.to_value());
            format!("mb-{}", writes.len())
        };
        if budget >= NEEDS_APPROVAL { cx.defer(Approval(id)) } else { booked(&id) }
    }

    async fn update_media_buy(
        &self,
        request: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        self.0.lock().push(request.to_value());
        done(UpdateMediaBuySuccess::new(request.media_buy_id, 6))
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, Approval(id): Approval, _: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        booked(&id)
    }
}

/// Clients of the agent at `origin` over MCP, A2A 1.0 and A2A 0.3. The last reads a card that offers only 0.3.
pub async fn ways(origin: &str) -> [Client; 3] {
    let card = json!({ "url": format!("{origin}/a2a"), "protocolVersion": "0.3.0" });
    let old = Fake::http(move |_| Json(card.clone()).into_response()).await;
    [
        client(origin, Protocol::Mcp),
        client(origin, Protocol::A2a),
        old.client(Protocol::A2a).trust_origin(origin),
    ]
}
