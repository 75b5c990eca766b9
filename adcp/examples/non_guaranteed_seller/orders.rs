//! An advertiser's orders on the auction platform. An order is a media buy, and a line item a package.

use adcp::platform::Ctx;
use adcp::types::AvailableMetric::{Clicks, Impressions, Spend};
use adcp::types::*;
use adcp::upstream::Http;
use adcp::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::publisher::creatives::Creatives;

/// What the platform reports.
pub const METRICS: [AvailableMetric; 3] = [Impressions, Spend, Clicks];

#[derive(Deserialize)]
pub struct Order {
    order_id: String,
    advertiser_id: String,
    status: String,
    budget: f64,
    currency: String,
    pacing: Pacing,
    flight_start: Option<DateTime>,
    flight_end: Option<DateTime>,
    created_at: DateTime,
    line_items: Vec<LineItem>,
}

#[derive(Deserialize)]
struct LineItem {
    line_item_id: String,
    product_id: String,
    status: String,
    budget: f64,
    creative_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Report {
    totals: Figures,
    line_items: Vec<LineReport>,
}

#[derive(Deserialize)]
struct Figures {
    impressions: f64,
    clicks: f64,
    spend: f64,
}

#[derive(Deserialize)]
struct LineReport {
    line_item_id: String,
    effective_cpm: f64,
    #[serde(flatten)]
    figures: Figures,
}

impl Order {
    /// A confirmed order bids once it has a creative and its flight has begun.
    fn status(&self) -> MediaBuyStatus {
        let (start, end) = (self.flight_start.as_ref(), self.flight_end.as_ref());
        let [start, end, now] = [start, end, Some(&DateTime::now())].map(|at| at?.timestamp().ok());
        match self.status.as_str() {
            own @ ("paused" | "completed" | "canceled" | "rejected") => own.into(),
            _ if end.is_some() && end < now => MediaBuyStatus::Completed,
            _ if self.line_items.iter().all(|line| line.creative_ids.is_empty()) => {
                MediaBuyStatus::PendingCreatives
            }
            "confirmed" if start > now => MediaBuyStatus::PendingStart,
            _ => MediaBuyStatus::Active,
        }
    }

    fn booked(self) -> CreateMediaBuySuccess {
        let packages = self.line_items.iter().map(|line| Package::new(line.line_item_id.as_str()));
        CreateMediaBuySuccess::new(self.order_id.as_str(), self.created_at.clone(), 1, packages)
            .media_buy_status(self.status())
    }

    /// The platform keeps no revisions, so this says 1 and the SDK counts them.
    pub fn state(&self, creatives: &Creatives) -> MediaBuyState {
        let package = |line: &LineItem| {
            PackageState::new(line.line_item_id.as_str())
                .product_id(line.product_id.as_str())
                .budget(line.budget)
                .paused(line.status == "paused")
                .canceled(line.status == "canceled")
                .creative_approvals(creatives.on_line(&line.creative_ids))
        };
        let (id, packages) = (self.order_id.as_str(), self.line_items.iter().map(package));
        let mut state = MediaBuyState::builder()
            .media_buy_id(id)
            .status(self.status())
            .currency(&self.currency)
            .total_budget(self.budget)
            .confirmed_at(self.created_at.clone())
            .revision(1)
            .packages(packages)
            .build();
        // An order with no start has been bidding since it was made.
        state.start_time = Some(self.flight_start.as_ref().unwrap_or(&self.created_at).clone());
        state.end_time = self.flight_end.clone();
        state.pacing(self.pacing.clone())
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
        let mut orders: Vec<Order> = match ids {
            Some(_) => Vec::new(),
            None => serde_json::from_value(
                self.upstream.get::<Value>(["v1", "orders"]).await?["orders"].take(),
            )?,
        };
        for id in ids.unwrap_or_default() {
            orders.extend(self.upstream.get::<Order>(["v1", "orders", id]).optional().await?);
        }
        Ok(orders.into_iter().filter(|order| order.advertiser_id == self.advertiser).collect())
    }

    pub async fn get(&self, id: &str) -> Result<Order> {
        let found = self.find(Some(&[id.into()])).await?.pop();
        found.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such media buy"))
    }

    /// Makes the order with its line items. The platform makes it only once for one key.
    pub async fn place(&self, req: &CreateMediaBuyRequest) -> Result<CreateMediaBuySuccess> {
        let Some(total) = req.total_budget.as_ref().filter(|total| total.amount > 0.0) else {
            return Err(Error::new(ErrorCode::BudgetTooLow, "a buy needs a budget").at("/packages"));
        };
        let (cx, creatives) = (self.cx, Creatives::of_order(self.cx).await?);
        let line = |(line, creatives): (adcp::selling::Line<'_>, Vec<String>)| json!({ "product_id": line.product_id, "budget": line.budget.to_f64(), "creative_ids": creatives });
        // A repeated request must have the same body, so "asap" is not sent as the present time.
        let start = Some(&req.start_time).filter(|start| **start != StartTiming::Asap);
        let name = req.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
        let new = json!({
            "name": format!("{}{name}", req.brand.domain),
            "advertiser_id": self.advertiser, "client_request_id": cx.idempotency_key(),
            "budget": total.amount, "currency": total.currency, "pacing": req.pacing,
            "flight_start": start, "flight_end": req.end_time,
            "line_items": cx.order().lines().zip(creatives).map(line).collect::<Vec<_>>(),
        });
        let book = async || self.upstream.post(["v1", "orders"], &new).await.map(Order::booked);
        cx.step("order", book).repeatable().await
    }

    pub async fn edit(&self, order: &Order, fields: Value) -> Result<()> {
        let edit = async || {
            self.upstream.patch::<Order>(["v1", "orders", &order.order_id], &fields).await.map(drop)
        };
        self.cx.step("edit", edit).repeatable().await
    }

    /// Refuses a new budget that, by today's forecast, would win no auctions.
    pub async fn check_budgets(&self, order: &Order, req: &UpdateMediaBuyRequest) -> Result<()> {
        for (index, update) in req.packages.iter().flatten().enumerate() {
            let line = order
                .line_items
                .iter()
                .find(|line| update.package_id == line.line_item_id.as_str());
            let Some((line, budget)) = line.zip(update.budget.value()) else { continue };
            let plan = json!({ "product_id": line.product_id, "budget": budget });
            let forecast = self
                .upstream
                .post::<Value>(["v1", "forecast"], &plan)
                .read_only()
                .optional()
                .await?;
            if let Some(least) =
                forecast.and_then(|forecast| forecast["min_budget_warning"]["required"].as_f64())
            {
                let error = Error::new(
                    ErrorCode::BudgetTooLow,
                    format!("this product now needs a budget of {least}"),
                );
                return Err(error.at(format!("/packages/{index}/budget")));
            }
        }
        Ok(())
    }

    pub async fn delivery(
        &self,
        ids: Option<&[MediaBuyId]>,
    ) -> Result<GetMediaBuyDeliveryResponse> {
        let (orders, mut deliveries) = (self.find(ids).await?, Vec::new());
        for order in &orders {
            let report: Report =
                self.upstream.get(["v1", "orders", &order.order_id, "delivery"]).await?;
            let packages = report.line_items.iter().map(
                |LineReport { line_item_id, effective_cpm, figures }| {
                    let line = PackageDelivery::builder()
                        .package_id(line_item_id.as_str())
                        .spend(figures.spend)
                        .pricing_model(PricingModel::Cpm)
                        .rate(*effective_cpm)
                        .currency(&order.currency)
                        .build();
                    line.impressions(figures.impressions).clicks(figures.clicks)
                },
            );
            let Figures { impressions, clicks, spend } = report.totals;
            let totals =
                MediaBuyDeliveryTotals::new().impressions(impressions).clicks(clicks).spend(spend);
            deliveries.push(MediaBuyDelivery::new(
                order.order_id.as_str(),
                order.status(),
                totals,
                packages,
            ));
        }
        let first = orders.iter().min_by_key(|order| order.created_at.as_str());
        let period = ReportingPeriod::new(
            first.map_or_else(DateTime::now, |order| order.created_at.clone()),
            DateTime::now(),
        );
        Ok(GetMediaBuyDeliveryResponse::new(period, deliveries)
            .currency(first.map_or("USD", |order| &order.currency)))
    }
}
