//! The ad server's calls and records, and what they are in AdCP. Replace this with your own platform's.

use adcp::creative::{AssetMap, Assets, localized_tag};
use adcp::prelude::*;
use jiff::{Timestamp, ToSpan, civil, tz::TimeZone};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{formats, tags};

/// A creative as the ad server takes it.
pub struct Draft {
    name: String,
    pub format: &'static str,
    /// Its markup. Without any, it is paused until a trafficker has written some.
    pub snippet: Option<String>,
    paused: bool,
}

impl Draft {
    pub fn of(creative: &CreativeToSync) -> Draft {
        let assets = Assets::of(&creative.assets);
        let is_video = assets.get("vast_tag").is_some()
            || creative.format_kind == Some(CanonicalFormatKind::VideoVast)
            || creative.format_id.as_ref().is_some_and(|format| formats::is_video(&format.id));
        let format = match assets.image().map(|image| (image.width, image.height)) {
            _ if is_video => formats::VIDEO,
            Some((300, 250)) => "display_300x250",
            Some((728, 90)) => "display_728x90",
            _ => "display_responsive",
        };
        let snippet = match &creative.localization {
            Nullable::Value(locales) => localized_tag(&creative.assets, locales, tags::html),
            _ if is_video => tags::vast(assets),
            _ => tags::html(assets),
        };
        Draft { name: creative.name.clone(), format, paused: snippet.is_none(), snippet }
    }

    /// With no snippet, the ad server shows its own image.
    pub fn placeholder() -> Draft {
        Draft {
            name: "Placeholder".into(),
            format: "display_300x250",
            snippet: None,
            paused: false,
        }
    }

    pub fn status(&self) -> CreativeStatus {
        if self.paused { CreativeStatus::PendingReview } else { CreativeStatus::Approved }
    }

    /// The ad server makes it only once for one `key`.
    pub async fn create(&self, advertiser: &str, key: Option<&str>, http: &Http) -> Result<String> {
        let new = json!({
            "name": self.name, "advertiser_id": advertiser, "format_id": self.format, "snippet": self.snippet,
            "client_request_id": key,
        });
        let stored: Stored = http.post(["v1", "creatives"], &new).await?;
        if self.paused {
            self.update(&stored.creative_id, http).await?;
        }
        Ok(stored.creative_id)
    }

    pub async fn update(&self, id: &str, http: &Http) -> Result<()> {
        let status = if self.paused { "paused" } else { "active" };
        change(id, json!({ "name": self.name, "snippet": self.snippet, "status": status }), http)
            .await
    }
}

pub async fn archive(id: &str, http: &Http) -> Result<()> {
    change(id, json!({ "status": "archived" }), http).await
}

async fn change(id: &str, members: Value, http: &Http) -> Result<()> {
    http.patch::<IgnoredAny>(["v1", "creatives", id], &members).await.map(drop)
}

#[derive(Deserialize)]
pub struct Stored {
    pub creative_id: String,
    pub format_id: String,
    name: String,
    status: String,
    created_at: DateTime,
    updated_at: DateTime,
}

impl Stored {
    pub fn listed(self, id: CreativeId) -> ListedCreative {
        let status = match &*self.status {
            "active" => CreativeStatus::Approved,
            "archived" => CreativeStatus::Archived,
            "rejected" => CreativeStatus::Rejected,
            _ => CreativeStatus::PendingReview,
        };
        ListedCreative::new(id, self.name, status, self.created_at, self.updated_at)
    }
}

/// The creatives with these ids, asked for a page's worth at a time.
pub async fn list(ids: &[&str], http: &Http) -> Result<Vec<Stored>> {
    const PAGE: usize = 100;
    #[derive(Deserialize)]
    struct Page {
        creatives: Vec<Stored>,
    }
    let mut all = Vec::new();
    for some in ids.chunks(PAGE) {
        let asked = http.get(["v1", "creatives"]).query("creative_ids", some.join(","));
        let page: Page = asked.query("limit", PAGE).await?;
        all.extend(page.creatives);
    }
    all.sort_by_key(|one| one.created_at.timestamp().ok());
    Ok(all)
}

#[derive(Deserialize)]
pub struct Tag {
    pub tag_html: String,
    pub preview_url: Url,
}

impl Tag {
    pub async fn render(id: &str, placement: Value, http: &Http) -> Result<Tag> {
        http.post(["v1", "creatives", id, "render"], &json!({ "context": placement }))
            .read_only()
            .await
    }

    /// Puts the tag in its slot of the target format.
    pub fn add_to(self, assets: &mut AssetMap, target: &str) {
        let mut put = |slot: &str, asset: AssetUnion| assets.insert(slot.into(), asset.into());
        let image =
            self.tag_html.split_once("<img src=\"").and_then(|(_, rest)| rest.split('"').next());
        if let Some(url) = image.filter(|_| target == formats::PLACEHOLDER) {
            put("image_main", ImageAsset::new(url, 300, 250).into());
        }
        if formats::is_video(target) {
            put("vast_tag", VastAsset::from(VastAssetInline::new(self.tag_html)).into());
        } else {
            put("serving_tag", HtmlAsset::new(self.tag_html).into());
        }
    }
}

/// From the start of one day to the end of another, in UTC: by default the last 30 days.
pub fn period(
    start: Option<String>,
    end: Option<String>,
) -> Result<GetCreativeDeliveryReportingPeriod> {
    let span = || -> std::result::Result<_, jiff::Error> {
        let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
        let last = end.map_or(Ok(today), |day| day.parse::<civil::Date>())?.min(today);
        let first = start.map_or(last.checked_sub(29.days()), |day| day.parse())?;
        Ok((
            first.to_zoned_datetime(TimeZone::UTC)?.timestamp(),
            last.tomorrow()?.to_zoned_datetime(TimeZone::UTC)?.timestamp(),
        ))
    };
    match span() {
        Ok((start, end)) if start < end => {
            Ok(GetCreativeDeliveryReportingPeriod::new(start, end).timezone("UTC"))
        }
        _ => Err(Error::invalid(
            "/start_date",
            "send real dates, with the start no later than the end or today",
        )),
    }
}

/// The figures of these creatives together.
pub async fn delivery(
    ids: &[String],
    period: &GetCreativeDeliveryReportingPeriod,
    http: &Http,
) -> Result<DeliveryMetrics> {
    #[derive(Deserialize)]
    struct Report {
        totals: Totals,
    }
    #[derive(Deserialize)]
    struct Totals {
        impressions: f64,
        clicks: f64,
    }
    let (mut impressions, mut clicks) = (0.0, 0.0);
    for id in ids {
        let asked = http.get(["v1", "creatives", id, "delivery"]).query("start", &*period.start);
        let Report { totals } = asked.query("end", &*period.end).await?;
        impressions += totals.impressions;
        clicks += totals.clicks;
    }
    let mut metrics = DeliveryMetrics::new().impressions(impressions).clicks(clicks);
    metrics.ctr = (impressions > 0.0).then(|| clicks / impressions);
    Ok(metrics)
}
