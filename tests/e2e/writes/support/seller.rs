//! A seller that makes each write in a step, and has no `reconcile`.

use adcp::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Ads, Line, Order, Version};

#[derive(Clone, Copy, Default)]
pub struct Seller {
    /// A fault that the tests must catch: it takes a line item's write for one that bears repeating.
    pub repeats_lines: bool,
}

/// Waits for the ad server's staff to make an order active, or to cancel it.
#[derive(Serialize, Deserialize)]
pub struct Approval(usize);

/// Pauses an order when it is due.
#[derive(Serialize, Deserialize)]
pub struct Curfew(pub usize);

#[adcp::platform(jobs(Approval), timers(Curfew))]
impl Platform for Seller {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let id = if let Some(AccountKey::Id(id)) = key { id } else { "main" };
        Ok(Account::new(id, if who.name() == "qa" { Mode::Sandbox } else { Mode::Live }, ()))
    }
}

fn number(id: &str) -> Result<usize> {
    let last = id.rsplit('-').next().and_then(|own| own.parse().ok());
    last.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such buy"))
}

fn booked(order: usize, cx: &Ctx<Seller>) -> Reply<CreateMediaBuy> {
    let packages =
        (0..cx.order().lines().count()).map(|line| Package::new(format!("line-{order}-{line}")));
    done(
        CreateMediaBuySuccess::new(format!("buy-{order}"), DateTime::now(), 1, packages)
            .media_buy_status("active"),
    )
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let product = |id| {
            let mut product = adcp_tests::buyer::product(id);
            product.as_object_mut().map(|fields| fields.remove("format_ids"));
            let size = json!({ "width": 300, "height": 250 });
            product["format_options"] =
                json!([{ "format_option_id": "box", "format_kind": "image", "params": size }]);
            Product::from_value(&product)
        };
        done(
            GetProductsResponse::new()
                .products([product("news")?, product("sport")?])
                .cache_scope("public"),
        )
    }

    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let (ads, key) = (Ads(cx), cx.idempotency_key().unwrap_or_default());
        let newest = cx.step("read", || ads.newest()).repeatable().await?;
        let order: usize = cx
            .step("order", || {
                ads.write(
                    "create_order",
                    json!({ "reference": key, "name": req.name.as_deref().unwrap_or_default() }),
                )
            })
            .find(async || {
                Ok(ads
                    .orders(None)
                    .await?
                    .iter()
                    .rfind(|own| own.reference == key && own.status == "draft")
                    .map(|own| own.id))
            })
            .undo(|order| ads.set_status(order, "archived"))
            .await?;
        for (index, line) in cx.order().lines().enumerate() {
            let new = json!({ "order": order, "product": line.product_id, "budget": line.budget.to_f64() });
            let step = cx.step(("line", index), || ads.write::<()>("create_line", new));
            let find = async || Ok((ads.order(order).await?.lines.len() > index).then_some(()));
            if self.repeats_lines { step.repeatable() } else { step.find(find) }.await?;
            let assigned = line.package.creative_assignments.as_deref().unwrap_or_default();
            ads.assign((order, index), &Line::default(), assigned, &newest).await?;
        }
        if req.po_number.as_deref() == Some("needs approval") {
            return cx.defer(Approval(order));
        }
        cx.step("activation", || ads.set_status(order, "active")).repeatable().await?;
        booked(order, cx)
    }

    #[refuses(start_time, end_time, packages(paused, canceled))]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let (ads, order) = (Ads(cx), number(&req.media_buy_id)?);
        let read = async || Ok((ads.order(order).await?, ads.newest().await?));
        let (was, newest): (Order, _) = cx.step("read", read).repeatable().await?;
        for update in req.packages.iter().flatten() {
            let line = number(&update.package_id)?;
            let set = |operation, budget| {
                ads.write::<()>(
                    operation,
                    json!({ "order": order, "line": line, "budget": budget }),
                )
            };
            if let Some(&budget) = update.budget.value() {
                let step = cx.step(("budget", line), || set("set_budget", budget)).repeatable();
                step.undo(|()| set("reset_budget", was.lines[line].budget)).await?;
            }
            if let Some(assigned) = &update.creative_assignments {
                ads.assign((order, line), &was.lines[line], assigned, &newest).await?;
            }
        }
        let paused = req.paused.map(|paused| if paused { "paused" } else { "active" });
        if let Some(status) = req.canceled.map(|_| "canceled").or(paused) {
            let step = cx.step("status", || ads.set_status(order, status)).repeatable();
            step.undo(|()| ads.set_status(order, &was.status)).await?;
        }
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        let only = req
            .media_buy_ids
            .as_deref()
            .filter(|ids| ids.len() == 1)
            .map(|ids| number(&ids[0]))
            .transpose()?;
        let ads = Ads(cx);
        let (orders, newest, versions) =
            (ads.orders(only).await?, ads.newest().await?, ads.versions().await?);
        let approval = |own: &Version| {
            let is_newest = newest[&own.name].id == own.id;
            PackageCreativeApproval::new(
                &own.name,
                if is_newest { "approved" } else { "pending_review" },
            )
        };
        let row = |order: &Order| {
            let packages = order.lines.iter().enumerate().map(|(index, line)| {
                let running = versions.iter().filter(|own| line.creatives.contains(&own.id));
                let state = PackageState::new(format!("line-{}-{index}", order.id));
                state.budget(line.budget).creative_approvals(running.map(approval))
            });
            let total = order.lines.iter().map(|line| line.budget).sum::<f64>();
            MediaBuyState::new(
                format!("buy-{}", order.id),
                order.status.as_str(),
                "USD",
                total,
                DateTime::now(),
                1,
                packages,
            )
        };
        let is_buy = |order: &&Order| !["draft", "archived"].contains(&order.status.as_str());
        done(GetMediaBuysResponse::new(orders.iter().filter(is_buy).map(row)))
    }
}

#[adcp::platform]
impl Creative for Seller {
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let (ads, mut rows) = (Ads(cx), Vec::new());
        let earlier = cx.step("read", || ads.newest()).repeatable().await?;
        let reference =
            format!("{} {}", cx.idempotency_key().unwrap_or_default(), req.idempotency_key);
        for creative in req.creatives.iter().flatten() {
            let (name, url) = (
                creative.creative_id.as_str(),
                &creative.to_value()["assets"]["image_main"]["url"],
            );
            let action = match earlier.get(name) {
                Some(own) if *url == own.url => "unchanged",
                Some(_) => "updated",
                None => "created",
            };
            if action != "unchanged" {
                let new = json!({ "reference": reference, "name": name, "url": url });
                let is_ours = |own: &&Version| own.reference == reference && own.name == name;
                cx.step(("version", name), || ads.write::<usize>("create_version", new))
                    .find(async || Ok(ads.versions().await?.iter().find(is_ours).map(|own| own.id)))
                    .undo(|version| {
                        ads.write::<()>("archive_version", json!({ "version": version }))
                    })
                    .await?;
            }
            rows.push(SyncedCreative::new(name, action).status("approved"));
        }
        done(SyncCreativesSuccess::new(rows))
    }

    async fn list_creatives(
        &self,
        _: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        let (names, now) = (Ads(cx).newest().await?.into_keys(), DateTime::now());
        let rows: Vec<_> = names
            .map(|name| {
                ListedCreative::new(&name, &name, "approved", &now, &now).format_kind("image")
            })
            .collect();
        let summary = CreativeQuerySummary::new(rows.len() as i64, rows.len() as i64);
        done(ListCreativesResponse::new(summary, PaginationResponse::new(false), rows))
    }
}

#[adcp::platform]
impl Holds for Seller {
    async fn hold(&self, request: &HoldRequest, _: &Ctx<Self>) -> Result<Option<Hold>> {
        let prices = request.lines.iter().filter_map(|line| line.price.fixed_price);
        Ok(Some(Hold::new(
            &request.key,
            jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2),
            prices,
        )))
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, job: Approval, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        let order = Ads(cx).order(job.0).await?;
        let name =
            cx.request::<CreateMediaBuy>().and_then(|request| request.name).unwrap_or_default();
        match order.status.as_str() {
            "active" => booked(order.id, cx),
            "draft" => cx.defer(job),
            _ => Err(Error::new(ErrorCode::PolicyViolation, format!("{name} was declined"))),
        }
    }
}

impl Timer<Curfew> for Seller {
    async fn fire(&self, Curfew(order): Curfew, cx: &Ctx<Self>) -> Result<()> {
        let find = async || Ok((Ads(cx).order(order).await?.status == "paused").then_some(()));
        cx.step("pause", || Ads(cx).set_status(order, "paused")).find(find).await
    }
}

impl Seller {
    /// Each caller's key is its name. `qa` is a sandbox caller, and `upstream` serves `mode`.
    pub fn server(self, mode: Mode, upstream: &str) -> Server<Seller> {
        let keys = ["a", "qa"]
            .into_iter()
            .fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name)));
        let server = Server::new(self, keys)
            .capabilities(
                json!({ "media_buy": { "buying_modes": ["brief", "wholesale", "refine"] } }),
            )
            .proposals(Proposals::new(8000));
        match mode {
            Mode::Live => server.live(upstream, Live::secret("key")),
            _ => server.sandbox(upstream, Sandbox::secret("key")),
        }
    }
}
