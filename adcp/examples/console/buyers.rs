//! Two weeks of made-up trade, sent to the agent as buyers would send it.

use std::time::Duration;

use adcp::operator::{BuySearch, Operator};
use adcp::prelude::*;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::publisher::Publisher;

/// The callers. Each one's key is its name, and `qa` has a sandbox account.
pub const BUYERS: [&str; 4] = ["northwind-media", "pinnacle-agency", "kestrel-trading", "qa"];

/// A buy: its buyer's place in the list, its name, its brand, the days on which it starts and ends, and its packages.
type Plan = (usize, &'static str, &'static str, (i64, i64), &'static [(&'static str, u32)]);

const FLAGSHIP: Plan =
    (0, "Trail season launch", "boots.example", (0, 24), &[("ctv", 96_000), ("preroll", 48_000)]);
const SLOW: Plan = (1, "Electric range test drives", "motors.example", (0, 20), &[("ctv", 72_000)]);
const PAUSED: Plan = (2, "Weekend city breaks", "travel.example", (0, 45), &[("preroll", 26_500)]);
const CANCELED: Plan =
    (1, "Store opening week", "grocer.example", (0, 30), &[("outstream", 18_000)]);
const EXTENDED: Plan =
    (0, "Savings account switch", "bank.example", (0, 28), &[("preroll", 54_000)]);
const COMPLETED: Plan =
    (2, "Seven-day flash sale", "boots.example", (0, 7), &[("outstream", 12_000)]);
const UPCOMING: Plan = (1, "Cup final takeover", "drinks.example", (30, 33), &[("ctv", 88_000)]);
const REJECTED: Plan = (2, "Instant loan offer", "loans.example", (2, 30), &[("outstream", 9_500)]);
const UNDRESSED: Plan =
    (0, "New menu teaser", "grocer.example", (21, 35), &[("outstream", 15_000)]);
const LOST: Plan = (1, "Broadband upgrade", "telecom.example", (20, 50), &[("preroll", 32_000)]);
const TEST: Plan = (3, "Release check", "test.example", (0, 30), &[("outstream", 500)]);
const WAITING: [Plan; 3] = [
    (
        0,
        "Waterproof range launch",
        "boots.example",
        (21, 63),
        &[("ctv", 140_000), ("preroll", 45_000)],
    ),
    (2, "Island routes, early booking", "travel.example", (28, 56), &[("ctv", 120_000)]),
    (3, "Large test buy", "test.example", (21, 30), &[("ctv", 250_000)]),
];

pub struct Market<'a> {
    pub url: String,
    /// A buyer's receiver that turns every webhook away.
    pub broken_hook: String,
    pub publisher: &'a Publisher,
    pub staff: Operator,
}

/// Midnight, this many days after the demo's start.
fn day(count: i64) -> Timestamp {
    let today =
        TimeZone::UTC.to_timestamp(TimeZone::UTC.to_datetime(Timestamp::now()).date().into());
    today.unwrap_or_default() + SignedDuration::from_hours(24 * (count + 1))
}

fn order((_, name, brand, (start, end), packages): Plan) -> Value {
    let package = |(product, budget): &(&str, u32)| {
        let mut own =
            json!({ "product_id": product, "pricing_option_id": "cpm", "budget": budget });
        own["targeting_overlay"] = json!({ "geo_countries": ["US", "CA"] });
        if name != UNDRESSED.1 {
            own["creative_assignments"] = json!([{ "creative_id": "hero" }]);
        }
        own
    };
    json!({
        "name": name, "brand": { "domain": brand }, "po_number": format!("PO-{}", 7000 + 131 * name.len()),
        "start_time": day(start), "end_time": day(end), "packages": Vec::from_iter(packages.iter().map(package)),
    })
}

fn video(id: &str, name: &str) -> Value {
    let video = VideoAsset::new(format!("https://cdn.example/{id}.mp4"), 1920, 1080);
    let tracker =
        UrlAsset::new("https://verifier.example/measure.js").url_type(UrlAssetType::TrackerScript);
    let format = json!({ "agent_url": "https://formats.example", "id": "video_30s" });
    json!({ "creatives": [{ "creative_id": id, "name": name, "format_id": format, "assets": { "video": video, "measurement": tracker } }] })
}

impl Market<'_> {
    async fn call(&self, buyer: usize, tool: &str, mut request: Value) -> Result<Value> {
        request["account"] = json!({ "account_id": format!("acct-{}", BUYERS[buyer]) });
        let client =
            Client::mcp(&self.url)?.bearer(BUYERS[buyer]).retry(adcp::client::Retry::times(0));
        let answer = client.call_json(tool, &mut request).await?;
        answer.failure().cloned().map_or(Ok(answer.data.unwrap_or_default()), Err)
    }

    /// Books a buy, which staff approve if it is large, and gives its id.
    async fn book(&self, plan: Plan, mut request: Value, pace: f64) -> Result<String> {
        request = self.call(plan.0, "create_media_buy", request).await?;
        for asked in self.staff.approvals().await? {
            self.staff.approve(&asked.id).await?;
            let poll = json!({ "task_id": request["task_id"], "include_result": true });
            request = until(async || {
                Ok(self.call(plan.0, "get_task_status", poll.clone()).await?.get("result").cloned())
            })
            .await?;
        }
        let id = request["media_buy_id"].as_str().unwrap_or_default().to_owned();
        self.publisher.ads().orders.get_mut(&id).into_iter().for_each(|order| order.pace = pace);
        Ok(id)
    }

    async fn change(&self, plan: Plan, id: &str, mut change: Value) -> Result<()> {
        change["media_buy_id"] = id.into();
        self.call(plan.0, "update_media_buy", change).await.map(drop)
    }

    /// Turns the calendar a day at a time, and waits each time until the agent has read the flagship's delivery.
    async fn run(&self, days: std::ops::RangeInclusive<i64>) -> Result<()> {
        let mut search = BuySearch::new(Mode::Live);
        search.words = Some(FLAGSHIP.1.to_owned());
        let flagship =
            until(async || Ok(self.staff.buys(&search, 1).await?.buys.pop())).await?.reference;
        for today in days.map(day) {
            self.publisher.ads().ahead =
                today.duration_since(Timestamp::now()) + SignedDuration::from_mins(1);
            until(async || {
                Ok(self
                    .staff
                    .buy(&flagship)
                    .await?
                    .and_then(|own| own.delivery.last().copied())
                    .filter(|own| own.at >= today))
            })
            .await?;
        }
        Ok(())
    }

    pub async fn trade(&self) -> Result<()> {
        for buyer in 0..BUYERS.len() {
            self.call(buyer, "sync_creatives", video("hero", "Hero film, 30 s")).await?;
        }
        let book = async |plan: Plan, pace: f64| self.book(plan, order(plan), pace).await;
        let (rejected, canceled) = (book(REJECTED, 0.0).await?, book(CANCELED, 1.0).await?);
        let (paused, extended) = (book(PAUSED, 1.0).await?, book(EXTENDED, 1.04).await?);
        for (plan, pace) in
            [(COMPLETED, 1.1), (SLOW, 0.55), (UPCOMING, 1.0), (UNDRESSED, 1.0), (TEST, 1.0)]
        {
            book(plan, pace).await?;
        }
        let mut flagship = order(FLAGSHIP);
        flagship["push_notification_config"] =
            json!({ "url": self.broken_hook, "operation_id": "launch" });
        self.book(FLAGSHIP, flagship, 1.06).await?;
        self.publisher
            .ads()
            .orders
            .get_mut(&rejected)
            .into_iter()
            .for_each(|order| order.held_as = Some(adcp::types::MediaBuyStatus::Rejected));
        self.call(REJECTED.0, "get_media_buys", json!({ "media_buy_ids": [rejected] })).await?;

        self.run(1..=5).await?;
        self.change(
            CANCELED,
            &canceled,
            json!({ "canceled": true, "cancellation_reason": "The opening is postponed." }),
        )
        .await?;
        self.change(PAUSED, &paused, json!({ "paused": true })).await?;
        self.publisher.ads().reviews_creatives = true;
        for plan in WAITING {
            self.call(plan.0, "create_media_buy", order(plan)).await?;
        }
        self.call(1, "sync_creatives", video("night", "Night drive, 30 s")).await?;
        self.change(EXTENDED, &extended, json!({ "end_time": day(42) })).await?;

        // This buyer is told to try again, and the request stays held.
        self.publisher.ads().times_out = true;
        self.call(LOST.0, "create_media_buy", order(LOST)).await.ok();
        self.publisher.ads().times_out = false;
        self.run(6..=14).await
    }
}

async fn until<T>(look: impl AsyncFn() -> Result<Option<T>>) -> Result<T> {
    for _ in 0..2400 {
        if let Some(found) = look().await? {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Error::internal("the agent did not do what the demo waited for"))
}
