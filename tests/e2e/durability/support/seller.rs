//! The seller. The first word of a buy's `po_number` says what its handler does.

use std::sync::Arc;
use std::time::Duration;

use adcp::platform::TaskRef;
use adcp::prelude::*;
use adcp::server::{Authenticate, Limits};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Order, Upstream};

/// What the seller's `reconcile` does.
#[derive(Clone, Copy, Default)]
pub enum Hook {
    #[default]
    Absent,
    /// Looks for the order at the upstream.
    Search,
    Repeatable,
    Purged,
}

#[derive(Clone, Default)]
pub struct Seller {
    pub hook: Hook,
    /// The task of each buy that was deferred.
    pub tasks: Arc<Mutex<Vec<TaskRef>>>,
}

#[derive(Serialize, Deserialize)]
pub struct Approval(usize);

pub fn bought(order: usize) -> CreateMediaBuySuccess {
    CreateMediaBuySuccess::new(
        format!("buy-{order}"),
        DateTime::now(),
        1,
        [Package::new(format!("package-{order}"))],
    )
}

#[adcp::platform(jobs(Approval))]
impl Platform for Seller {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let id = match key {
            Some(AccountKey::Id(id)) => id,
            _ => "main",
        };
        Ok(Account::new(id, if who.name() == "live" { Mode::Live } else { Mode::Mock }, ()))
    }

    async fn reconcile(&self, _: &HeldClaim<'_>, cx: &Ctx<Self>) -> Result<Settlement> {
        Ok(match self.hook {
            Hook::Absent => Settlement::unknown(),
            Hook::Repeatable => Settlement::repeatable(),
            Hook::Purged => Settlement::purged(),
            Hook::Search => {
                let search = cx.upstream().get::<Option<Order>>(["orders"]);
                match search.query("reference", cx.idempotency_key().unwrap()).await? {
                    None => Settlement::not_done(),
                    Some(order) if order.label.starts_with("defer") => {
                        Settlement::deferred(cx.defer(Approval(order.id))?)
                    }
                    Some(order) => Settlement::done::<CreateMediaBuy>(bought(order.id)),
                }
            }
        })
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(
        &self,
        request: GetProductsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetProducts> {
        if request.brief.as_deref() == Some("who") {
            return Err(Error::new("X_CALLER", serde_json::to_string(cx.caller())?));
        }
        let video = Product::from_value(&adcp_tests::buyer::product("video"))?;
        done(GetProductsResponse::new().products([video]).cache_scope("public"))
    }

    async fn create_media_buy(
        &self,
        request: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let label = request.po_number.unwrap_or_default();
        let plan = label.split(' ').next().unwrap_or_default();
        match plan {
            "low" => return Err(Error::new(ErrorCode::BudgetTooLow, "the least is 9000")),
            "database" => return Err(std::io::Error::other("no route to db.internal:5432").into()),
            "once"
                if cx
                    .upstream()
                    .get::<Option<Order>>(["orders"])
                    .query("reference", cx.idempotency_key().unwrap())
                    .await?
                    .is_some() =>
            {
                return Err(Error::new(ErrorCode::ProductUnavailable, "sold out"));
            }
            "question" => return needs_input("which brand?"),
            _ => {}
        }
        let reference = cx.idempotency_key().unwrap_or_default().to_owned();
        let new = Order { reference, label: label.clone(), ..Order::default() };
        let order: Order = match cx.upstream().post(["orders"], &new).await {
            Err(_) if plan == "misread" => {
                return Err(Error::new(ErrorCode::ProductUnavailable, "sold out"));
            }
            order => order?,
        };
        if plan.starts_with("defer") {
            self.tasks.lock().push(cx.task().clone());
        }
        let job = Approval(order.id);
        match plan {
            "panic" => panic!("this handler was told to panic"),
            "invalid" => done(bought(order.id).creative_deadline("soon")),
            "defer" => cx.defer(job),
            "defer-long" => cx.later(job).after(Duration::from_secs(3600)).reply(),
            "defer-asking" => cx.later(job).needs_input("sign the order").reply(),
            _ => done(bought(order.id)),
        }
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, job: Approval, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        let order: Order = cx.upstream().get(["orders", &job.0.to_string()]).await?;
        match &*order.state {
            "approved" => done(bought(order.id)),
            "refused" => Err(Error::new(ErrorCode::PolicyViolation, "not on this network")),
            "working" => cx.later(job).working(40).message("trafficking").reply(),
            _ if order.label == "defer-long" => {
                cx.later(job).after(Duration::from_secs(3600)).reply()
            }
            _ if order.label == "defer-asking" => {
                cx.later(job).needs_input("sign the order").reply()
            }
            _ => cx.defer(job),
        }
    }
}

/// Each caller's key is its name.
pub fn keys() -> ApiKeys {
    ["a", "b", "live"]
        .into_iter()
        .fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name)))
}

impl Seller {
    pub fn with(hook: Hook) -> Seller {
        Seller { hook, ..Seller::default() }
    }

    pub fn server(&self, upstream: &Upstream) -> Server<Seller> {
        self.server_with(&upstream.url, keys())
    }

    pub fn server_with(&self, upstream: &str, auth: impl Authenticate) -> Server<Seller> {
        Server::new(self.clone(), auth).mock(upstream, Mock::secret("mock-key"))
    }
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}
