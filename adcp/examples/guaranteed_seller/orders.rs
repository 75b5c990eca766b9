//! An advertiser's orders in the ad server. An order is a media buy, and a line item a package.

use adcp::platform::Ctx;
use adcp::types::AvailableMetric::{Clicks, CompletedViews, Impressions, Spend};
use adcp::types::*;
use adcp::upstream::Http;
use adcp::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::publisher::creatives::Creatives;

/// What the ad server reports.
pub const METRICS: [AvailableMetric; 4] = [Impressions, Spend, Clicks, CompletedViews];

#[derive(Deserialize)]
pub struct Order {
    order_id: String,
    advertiser_id: String,
    status: String,
    approval_task_id: Option<String>,
    rejection_reason: Option<String>,
    budget: f64,
    pub currency: String,
    pub created_at: DateTime,
    updated_at: DateTime,
    #[serde(default)]
    line_items: Vec<LineItem>,
}

#[derive(Serialize, Deserialize)]
struct LineItem {
    line_item_id: String,
    product_id: String,
    status: String,
    budget: f64,
    creative_ids: Vec<String>,
}

/// The job that waits for an order's approval.
#[derive(Serialize, Deserialize)]
pub struct Approval {
    order: String,
    task: Option<String>,
}

#[derive(Deserialize)]
struct Report {
    totals: MediaBuyDeliveryTotals,
    line_item_breakdown: Vec<LineReport>,
}

#[derive(Deserialize)]
struct LineReport {
    line_item_id: String,
    impressions: f64,
    spend: f64,
}

impl Order {
    fn approval(self) -> Approval {
        Approval { order: self.order_id, task: self.approval_task_id }
    }

    fn is_waiting(&self) -> bool {
        matches!(self.status.as_str(), "draft" | "pending_approval")
    }

    fn status(&self) -> MediaBuyStatus {
        match self.status.as_str() {
            ended @ ("paused" | "completed" | "canceled" | "rejected") => ended.into(),
            _ if self.line_items.iter().all(|line| line.creative_ids.is_empty()) => {
                MediaBuyStatus::PendingCreatives
            }
            "delivering" => MediaBuyStatus::Active,
            _ => MediaBuyStatus::PendingStart,
        }
    }

    /// The ad server keeps no revisions, so this says 1 and the SDK counts them.
    fn state(&self, creatives: &Creatives) -> MediaBuyState {
        let packages = self.line_items.iter().map(|line| {
            PackageState::new(line.line_item_id.as_str())
                .product_id(line.product_id.as_str())
                .budget(line.budget)
                .paused(line.status == "paused")
                .canceled(line.status == "canceled")
                .creative_approvals(creatives.on_line(&line.creative_ids))
        });
        let (id, confirmed) =
            (self.order_id.as_str(), (self.status != "rejected").then(|| self.updated_at.clone()));
        MediaBuyState::new(id, self.status(), &self.currency, self.budget, confirmed, 1, packages)
    }
}

pub struct Orders<'a> {
    pub cx: &'a Ctx<crate::Seller>,
    pub upstream: &'a Http,
    pub advertiser: String,
}

impl Orders<'_> {
    /// Those of the orders `ids` that are the advertiser's, or with no ids, all of them.
    pub async fn find(&self, ids: Option<&[MediaBuyId]>) -> Result<Vec<Order>> {
        let mut orders: Vec<Order> = Vec::new();
        if ids.is_none() {
            let mut all: Value = self.upstream.get(["v1", "orders"]).await?;
            orders = serde_json::from_value(all["orders"].take())?;
        }
        for id in ids.unwrap_or_default() {
            orders.extend(self.upstream.get::<Order>(["v1", "orders", id]).optional().await?);
        }
        orders.retain(|order| order.advertiser_id == self.advertiser);
        Ok(orders)
    }

    pub async fn load_lines(&self, order: &mut Order) -> Result<()> {
        let mut lines: Value =
            self.upstream.get(["v1", "orders", &order.order_id, "lineitems"]).await?;
        order.line_items = serde_json::from_value(lines["line_items"].take())?;
        Ok(())
    }

    pub async fn get(&self, id: &str) -> Result<Order> {
        let found = self.find(Some(&[id.into()])).await?.pop();
        let mut order =
            found.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such media buy"))?;
        self.load_lines(&mut order).await.map(|()| order)
    }

    /// One page of buys. Each order's line items take a call, so none is read past the page.
    pub async fn page(
        &self,
        req: &GetMediaBuysRequest,
        creatives: &Creatives,
    ) -> Result<GetMediaBuysResponse> {
        let asked = req.pagination.as_deref().cloned().unwrap_or_default();
        let (mut page, size) = (Vec::new(), asked.max_results.unwrap_or(50) as usize);
        let from = asked.cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let found = self.find(req.media_buy_ids.as_deref()).await?.into_iter().enumerate();
        // An order is no media buy until its approval has ended.
        for (at, mut order) in found.skip(from).filter(|(_, order)| !order.is_waiting()) {
            self.load_lines(&mut order).await?;
            if req.status_filter.as_ref().is_some_and(|wanted| !wanted.contains(&order.status())) {
                continue;
            } else if page.len() == size {
                let more = PaginationResponse::new(true).cursor(at.to_string());
                return Ok(GetMediaBuysResponse::new(page).pagination(more));
            }
            page.push(order.state(creatives));
        }
        Ok(GetMediaBuysResponse::new(page).pagination(PaginationResponse::new(false)))
    }

    /// Makes the order and its line items. The ad server cannot cancel an order, so no step has an undo.
    pub async fn place(&self, req: &CreateMediaBuyRequest) -> Result<Approval> {
        let (cx, creatives) = (self.cx, Creatives::of_order(self.cx).await?);
        let is_empty = || Error::invalid("/packages", "a buy needs packages");
        let total = req.total_budget.as_ref().ok_or_else(is_empty)?;
        // An order has no fields for its flight, reservation, held prices or terms, so the approver reads those in its name.
        let (start, key) = (req.start_time.to_value(), cx.idempotency_key().unwrap_or_default());
        let held = cx.hold().map(|hold| format!(", on {}", hold.reference)).unwrap_or_default();
        let mut name = format!("{}, from {start} to {}{held}", req.brand.domain, req.end_time);
        for (index, line) in cx.order().lines().enumerate() {
            if let PricingOption::Cpm(CpmOption { fixed_price: Some(cpm), .. }) = line.price
                && cx.hold().is_some()
            {
                name += &format!("; line {} at {cpm} CPM", index + 1);
            }
            let (agreed, usual) = (line.package, line.product);
            let terms = (&agreed.measurement_terms, &agreed.performance_standards);
            if terms != (&usual.measurement_terms, &usual.performance_standards) {
                name += &format!("; line {} has the terms {}", index + 1, json!(terms));
            }
        }
        let new = json!({
            "name": name, "advertiser_id": self.advertiser, "client_request_id": key,
            "budget": total.amount, "currency": total.currency,
        });
        // The ad server makes one order for one key, so a write whose outcome was lost can be sent again.
        let book = async || self.upstream.post(["v1", "orders"], &new).await.map(Order::approval);
        let approval = cx.step("order", book).repeatable().await?;
        for (index, (asked, creatives)) in cx.order().lines().zip(creatives).enumerate() {
            let key = format!("{key}-{index}");
            let new = json!({ "product_id": asked.product_id, "budget": asked.budget.to_f64(), "client_request_id": key });
            let line = cx
                .step(("line item", index), || {
                    self.upstream.post(["v1", "orders", &approval.order, "lineitems"], &new)
                })
                .find(async || {
                    Ok(self.get(&approval.order).await?.line_items.into_iter().nth(index))
                })
                .repeatable()
                .await?;
            self.attach(&approval.order, &line, creatives).await?;
        }
        Ok(approval)
    }

    async fn attach(&self, order: &str, line: &LineItem, creatives: Vec<String>) -> Result<()> {
        let path = ["v1", "orders", order, "lineitems", &line.line_item_id, "creative-attach"];
        for id in creatives.iter().filter(|id| !line.creative_ids.contains(id)) {
            let attach = || self.upstream.post::<LineItem>(path, &json!({ "creative_id": id }));
            self.cx
                .step(("attachment", format!("{id} to {}", line.line_item_id)), attach)
                .repeatable()
                .await?;
        }
        Ok(())
    }

    /// Makes an update's assignments. If one would take a creative off, it makes none and says no.
    pub async fn add_creatives(
        &self,
        order: &Order,
        req: &UpdateMediaBuyRequest,
        creatives: &Creatives,
    ) -> Result<bool> {
        let mut additions = Vec::new();
        for update in
            req.packages.iter().flatten().filter(|update| update.creative_assignments.is_some())
        {
            let wanted = creatives.ids(&update.creative_assignments);
            let is_named = |line: &&LineItem| update.package_id == line.line_item_id.as_str();
            match order.line_items.iter().find(is_named) {
                Some(line) if line.creative_ids.iter().all(|id| wanted.contains(id)) => {
                    additions.push((line, wanted))
                }
                _ => return Ok(false),
            }
        }
        for (line, wanted) in additions {
            self.attach(&order.order_id, line, wanted).await?;
        }
        Ok(true)
    }

    /// The confirmed buy, or nothing while its approval is open.
    pub async fn approved(&self, approval: &Approval) -> Result<Option<CreateMediaBuySuccess>> {
        if let Some(task) = &approval.task {
            let task: Value = self.upstream.get(["v1", "tasks", task]).await?;
            if task["status"] == "submitted" || task["status"] == "working" {
                return Ok(None);
            }
        }
        let order = self.get(&approval.order).await?;
        if order.status == "rejected" || order.status == "canceled" {
            let reason =
                order.rejection_reason.as_deref().unwrap_or("the publisher declined the order");
            return Err(Error::new(ErrorCode::PolicyViolation, reason));
        }
        let packages = order.line_items.iter().map(|line| Package::new(line.line_item_id.as_str()));
        let (id, confirmed) = (order.order_id.as_str(), order.updated_at.clone());
        let booked = CreateMediaBuySuccess::new(id, confirmed, 1, packages);
        Ok((!order.is_waiting()).then(|| booked.media_buy_status(order.status())))
    }

    pub async fn delivery(&self, order: &Order) -> Result<MediaBuyDelivery> {
        let report: Report =
            self.upstream.get(["v1", "orders", &order.order_id, "delivery"]).await?;
        let packages = report.line_item_breakdown.iter().map(|line| {
            let cpm =
                if line.impressions > 0.0 { line.spend * 1000.0 / line.impressions } else { 0.0 };
            PackageDelivery::builder()
                .package_id(line.line_item_id.as_str())
                .spend(line.spend)
                .pricing_model(PricingModel::Cpm)
                .rate((cpm * 100.0).round() / 100.0)
                .currency(&order.currency)
                .build()
                .impressions(line.impressions)
        });
        let mut totals = report.totals;
        totals.completed_views = totals.extra.get("video_completions").and_then(Value::as_f64);
        totals.extra.clear();
        Ok(MediaBuyDelivery::new(order.order_id.as_str(), order.status(), totals, packages))
    }
}
