//! Advertisers, campaigns and banners.

use std::collections::{BTreeSet, HashMap};

use adcp::creative::Macros;
use adcp::prelude::{Error, ErrorCode, Product, Result, Targeting};
use adcp::trafficking::{
    Ad, AdServer, Difference, Fault, Listing, Order, Plan, Reported, Review, Size, State,
};
use adcp::{Flight, trafficking};
use dxr::Value::{self, Double, Integer};
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::rpc::{Members, Revive, day, int, is_unknown, record, text};

type Catalog = trafficking::Catalog<Revive>;
type LineItem = trafficking::LineItem<Inventory>;

/// The API takes no year after 2038, and the end of that one would lie in the next in UTC.
const LAST_DAY: Date = date(2037, 12, 31);
const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// What a canceled campaign has in its comments.
const CANCELED: &str = "Canceled by the buyer.";
/// A campaign's `revenueType`.
const CPM: Value = Integer(1);
/// The priority of a contract campaign, from 1 to 10.
const CONTRACT: i32 = 5;
/// A banner's `status`.
const RUNNING: i32 = 0;
const DEACTIVATED: i32 = 1;

/// The products file's `[ad_server]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The manager account that new advertisers go in.
    agency: u64,
}

/// Where a product runs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inventory {
    zones: Vec<u64>,
}

fn midnight(zone: &TimeZone, day: Date) -> Result<Timestamp> {
    zone.to_timestamp(day.into()).map_err(Error::internal)
}

fn end_of(zone: &TimeZone, day: Date) -> Result<Timestamp> {
    Ok(midnight(zone, day.tomorrow().map_err(Error::internal)?)? - SECOND)
}

/// The campaign's members that hold a plan.
fn members(zone: &TimeZone, plan: &Plan) -> Result<[(&'static str, Value); 3]> {
    let [start, end] =
        [plan.flight.start, plan.flight.end].map(|at| day(zone.to_datetime(at).date()));
    Ok([("startDate", start?), ("endDate", end?), ("impressions", int(plan.impressions)?)])
}

/// The API cannot set a campaign's status. A remnant campaign of weight 0 is never chosen, and keeps its goal and dates.
fn serving(line: &LineItem, serves: bool) -> [(&'static str, Value); 2] {
    let (priority, weight) = match (serves, line.guaranteed) {
        (false, _) => (0, 0),
        (true, true) => (CONTRACT, 0),
        (true, false) => (0, 1),
    };
    [("priority", Integer(priority)), ("weight", Integer(weight))]
}

/// Whether a zone takes banners of this size. A side of -1 takes any.
fn takes(zone: &Value, size: Size) -> bool {
    let fits = |side, own: u16| [Some(-1), Some(i32::from(own))].contains(&zone.get(side));
    fits("width", size.width) && fits("height", size.height)
}

fn comment(line: &LineItem) -> String {
    format!("AdCP package {}.", line.reference)
}

fn reported(zone: &TimeZone, campaign: &Value, line: &LineItem) -> Result<Reported> {
    // A campaign with no start has run since it was made.
    let start =
        campaign.day("startDate").map_or(Ok(Timestamp::UNIX_EPOCH), |day| midnight(zone, day))?;
    let end = end_of(zone, campaign.day("endDate").unwrap_or(LAST_DAY))?;
    let state = match (campaign.count("priority"), campaign.count("weight")) {
        (0, 0) if campaign.text("comments").contains(CANCELED) => State::Canceled,
        (0, 0) => State::Paused,
        _ => State::Running,
    };
    let plan = Plan {
        flight: Flight::new(start, end),
        cpm: campaign.get("revenue").unwrap_or_default(),
        impressions: campaign.count("impressions"),
        pacing: None,
        targeting: Targeting::new(),
    };
    let is_other_model = campaign.get::<i32>("revenueType").is_some_and(|own| Integer(own) != CPM);
    let model = is_other_model.then(|| Difference::of_budget("its price is not a CPM"));
    Ok(Reported {
        id: line.id,
        plan,
        state,
        delivered: None,
        differences: model.into_iter().collect(),
    })
}

impl Revive {
    async fn campaigns(&self, advertiser: u64) -> Result<Vec<Value>> {
        match self.list("getCampaignListByAdvertiserId", &[int(advertiser)?]).await {
            Err(error) if is_unknown(&error) => Ok(Vec::new()),
            campaigns => campaigns,
        }
    }

    async fn banners(&self, line: &LineItem) -> Result<Vec<Value>> {
        self.list("getBannerListByCampaignId", &[int(line.id)?]).await
    }

    async fn modify(&self, line: &LineItem, mut members: Vec<(&str, Value)>) -> Result<()> {
        members.push(("campaignId", int(line.id)?));
        self.write("modifyCampaign", &[record(members)]).await
    }
}

impl AdServer for Revive {
    type Settings = Settings;
    type Inventory = Inventory;

    const HAS_VIDEO: bool = false;
    const REPORT_DELAY_MINUTES: i64 = 90;
    const ADVERTISERS_PER_PAGE: usize = 3;
    const CLICK_PREFIX: &'static str = "{clickurl}";

    fn macros() -> Macros {
        Macros::new()
            .native("CACHEBUSTER", "{random}")
            .native("TIMESTAMP", "{timestamp}")
            .native("CLICK_URL", "{clickurl_enc}")
            .native("PAGE_URL", "{pageurl}")
            .native("PLACEMENT_ID", "{zoneid}")
            .native("AD_WIDTH", "{width}")
            .native("AD_HEIGHT", "{height}")
    }

    fn offer(_: &Settings, listing: &Listing<Inventory>, _: &mut Product) -> Result<(), String> {
        match listing.inventory().zones.is_empty() {
            true => Err("a product needs one or more zones".into()),
            false => Ok(()),
        }
    }

    /// Revive would take a banner that fits none of its campaign's zones, and never serve it.
    async fn audit(&self, catalog: &Catalog) -> Result<Option<Fault>> {
        let agency = catalog.settings.agency;
        if self.get("getAgency", agency).await?.is_none() {
            return Ok(Some(catalog.fault(format!("Revive has no manager account {agency}"))));
        }
        let mut zones = HashMap::new();
        for listing in catalog.listings() {
            let ids = &listing.inventory().zones;
            for id in ids {
                if !zones.contains_key(id) {
                    let Some(zone) = self.get("getZone", *id).await? else {
                        return Ok(Some(listing.fault(format!("Revive has no zone {id}"))));
                    };
                    zones.insert(*id, zone);
                }
            }
            let mut sizes = listing.formats().iter().filter_map(|format| format.size());
            if let Some(size) = sizes.find(|size| !ids.iter().any(|id| takes(&zones[id], *size))) {
                return Ok(Some(listing.fault(format!("none of these zones takes {size}"))));
            }
        }
        Ok(None)
    }

    /// Revive runs whole days, so a flight is cut to those that lie within it. One that has begun starts at once.
    async fn fit(&self, catalog: &Catalog, plan: &mut Plan, at: &str) -> Result<()> {
        let (zone, Flight { start, end, .. }) = (&catalog.time_zone, plan.flight);
        let limit = end_of(zone, LAST_DAY)?;
        if start > Timestamp::now() {
            plan.flight.start =
                end_of(zone, zone.to_datetime(start.min(limit) - SECOND).date())? + SECOND;
        }
        plan.flight.end =
            midnight(zone, zone.to_datetime(end.min(limit) + SECOND).date())? - SECOND;
        if plan.flight.end <= plan.flight.start.max(Timestamp::now().min(end)) {
            let zone = zone.iana_name().unwrap_or_default();
            let why = format!(
                "a flight runs for whole days in {zone}, up to {LAST_DAY}, and this one has none"
            );
            return Err(Error::invalid(format!("{at}/end_time"), why));
        }
        if i32::try_from(plan.impressions).is_err() {
            let why = format!("a package can have at most {} impressions", i32::MAX);
            return Err(Error::new(ErrorCode::ProductUnavailable, why).at(format!("{at}/budget")));
        }
        Ok(())
    }

    async fn create_advertiser(&self, catalog: &Catalog, name: &str) -> Result<u64> {
        let new =
            record([("agencyId", int(catalog.settings.agency)?), ("advertiserName", text(name))]);
        self.add("addAdvertiser", new).await
    }

    async fn find_advertiser(&self, catalog: &Catalog, name: &str) -> Result<Option<u64>> {
        let all =
            self.list("getAdvertiserListByAgencyId", &[int(catalog.settings.agency)?]).await?;
        Ok(all
            .iter()
            .filter(|own| own.text("advertiserName") == name)
            .map(|own| own.count("advertiserId"))
            .min())
    }

    async fn create_order(&self, _: &Catalog, order: &Order) -> Result<String> {
        Ok(order.reference.clone())
    }

    async fn find_order(&self, _: &Catalog, order: &Order) -> Result<Option<String>> {
        Ok(Some(order.reference.clone()))
    }

    async fn discard_order(&self, _: &Catalog, order: &Order, _: String) -> Result<()> {
        for campaign in self.campaigns(order.advertiser).await? {
            if campaign.text("comments").contains(&order.reference) {
                self.write("deleteCampaign", &[int(campaign.count("campaignId"))?]).await?;
            }
        }
        Ok(())
    }

    /// It is made paused, since a campaign in no zone can still be called by its id.
    async fn create_line(&self, catalog: &Catalog, line: &LineItem) -> Result<u64> {
        let own = [
            ("advertiserId", int(line.advertiser)?),
            ("campaignName", text(&line.name)),
            ("comments", text(comment(line))),
            ("revenue", Double(line.plan.cpm)),
            ("revenueType", CPM),
        ];
        let all = own
            .into_iter()
            .chain(members(&catalog.time_zone, &line.plan)?)
            .chain(serving(line, false));
        self.add("addCampaign", record(all)).await
    }

    async fn find_line(&self, _: &Catalog, line: &LineItem) -> Result<Option<u64>> {
        let all = self.campaigns(line.advertiser).await?;
        Ok(all
            .iter()
            .find(|own| own.text("comments").contains(&comment(line)))
            .map(|own| own.count("campaignId")))
    }

    async fn activate(&self, _: &Catalog, lines: &[LineItem]) -> Result<()> {
        for line in lines {
            for zone in &line.inventory.zones {
                self.write("linkCampaign", &[int(*zone)?, int(line.id)?]).await?;
            }
        }
        for line in lines {
            if !line.paused {
                self.modify(line, serving(line, true).into()).await?;
            }
        }
        Ok(())
    }

    async fn update_line(
        &self,
        catalog: &Catalog,
        line: &LineItem,
        from: &Plan,
        to: &Plan,
    ) -> Result<()> {
        let (from, to) = (members(&catalog.time_zone, from)?, members(&catalog.time_zone, to)?);
        self.modify(line, to.into_iter().filter(|own| !from.contains(own)).collect()).await
    }

    async fn set_state(&self, _: &Catalog, lines: &[LineItem], state: State) -> Result<()> {
        for line in lines {
            let mut members = Vec::from(serving(line, state == State::Running));
            if state == State::Canceled {
                members.push(("comments", text(format!("{} {CANCELED}", comment(line)))));
            }
            match self.modify(line, members).await {
                Err(error) if is_unknown(&error) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn read(&self, catalog: &Catalog, lines: &[&LineItem]) -> Result<Vec<Reported>> {
        let advertisers: BTreeSet<u64> = lines.iter().map(|line| line.advertiser).collect();
        let mut campaigns = HashMap::new();
        for advertiser in advertisers {
            let all = self.campaigns(advertiser).await?;
            campaigns.extend(all.into_iter().map(|own| (own.count("campaignId"), own)));
        }
        lines
            .iter()
            .filter_map(|line| Some(reported(&catalog.time_zone, campaigns.get(&line.id)?, line)))
            .collect()
    }

    /// An image is an HTML banner too, since Revive's own kind takes no long address and no tracker.
    async fn create_ad(&self, _: &Catalog, line: &LineItem, ad: &Ad) -> Result<u64> {
        let (html, size) =
            ad.html("{clickurl_html}").ok_or_else(|| Error::internal("a video got here"))?;
        let banner = record([
            ("campaignId", int(line.id)?),
            ("bannerName", text(&ad.name)),
            ("storageType", text("html")),
            ("htmlTemplate", text(html)),
            // Otherwise Revive rewrites the links in the markup.
            ("adserver", text("none")),
            ("url", text(ad.landing_page.as_deref().unwrap_or_default())),
            ("width", Integer(size.width.into())),
            ("height", Integer(size.height.into())),
            ("status", Integer(DEACTIVATED)),
        ]);
        self.add("addBanner", banner).await
    }

    async fn find_ad(&self, _: &Catalog, line: &LineItem, ad: &Ad) -> Result<Option<u64>> {
        let all = self.banners(line).await?;
        Ok(all
            .iter()
            .find(|own| own.text("bannerName") == ad.name)
            .map(|own| own.count("bannerId")))
    }

    async fn set_ad(&self, _: &Catalog, _: &LineItem, ad: u64, serves: bool) -> Result<()> {
        let status = Integer(if serves { RUNNING } else { DEACTIVATED });
        self.write("modifyBanner", &[record([("bannerId", int(ad)?), ("status", status)])]).await
    }

    /// Each campaign's banners take a call.
    async fn serving_ads(
        &self,
        _: &Catalog,
        lines: &[&LineItem],
        spare_calls: usize,
    ) -> Result<Option<HashMap<u64, Review>>> {
        if lines.len() > spare_calls {
            return Ok(None);
        }
        let mut serving = HashMap::new();
        for line in lines {
            let banners = self.banners(line).await?;
            serving.extend(
                banners
                    .iter()
                    .filter(|own| own.get("status") == Some(RUNNING))
                    .map(|own| (own.count("bannerId"), Review::Approved)),
            );
        }
        Ok(Some(serving))
    }
}
