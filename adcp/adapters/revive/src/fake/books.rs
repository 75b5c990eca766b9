//! What the fake holds, and its methods. Each fault has Revive's own text.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use dxr::Value::{self, Array, Boolean, Double, Integer, Struct};
use jiff::Timestamp;
use jiff::tz::TimeZone;

type Entity = BTreeMap<String, Value>;

const IDLE_SESSION: Duration = Duration::from_secs(3600);

/// A campaign's impressions on one day, which is written as XML-RPC writes it.
struct Served {
    campaign: i32,
    day: String,
    impressions: i32,
    revenue: f64,
}

pub struct Books {
    pub sessions: HashMap<String, Instant>,
    pub calls: Vec<String>,
    zone: TimeZone,
    quota: Option<usize>,
    recent: Vec<Instant>,
    last_id: i32,
    /// By the name of their id, such as `campaignId`.
    entities: BTreeMap<(&'static str, i32), Entity>,
    /// Each is a zone and a campaign.
    linked: BTreeSet<(i32, i32)>,
    logged: Vec<Served>,
    summarized: Vec<Served>,
}

fn number(value: Option<&Value>) -> i32 {
    if let Some(Integer(number)) = value { *number } else { 0 }
}

fn day(value: Option<&Value>) -> Option<String> {
    if let Some(Value::DateTime(day)) = value { Some(day.to_string()) } else { None }
}

fn entity<const N: usize>(members: [(&str, Value); N]) -> Entity {
    members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn check(given: &Entity) -> Result<(), String> {
    for (name, value) in given {
        match value {
            Value::String(text) if name.ends_with("Name") && text.len() > 255 => {
                return Err(format!("Exceed Maximum length of field '{name}'"));
            }
            Value::DateTime(day) if !(1970..=2038).contains(&day.year()) => {
                return Err("Year should be in range 1970-2038".into());
            }
            _ => {}
        }
    }
    if day(given.get("startDate"))
        .zip(day(given.get("endDate")))
        .is_some_and(|(start, end)| start > end)
    {
        return Err("The start date is after the end date".into());
    }
    if number(given.get("priority")) > 0 && number(given.get("weight")) > 0 {
        return Err(
            "High or medium priority campaigns cannot have a weight that is greater than zero."
                .into(),
        );
    }
    Ok(())
}

impl Books {
    pub fn new(zone: TimeZone, quota: Option<usize>) -> Books {
        let sized =
            |width, height| entity([("width", Integer(width)), ("height", Integer(height))]);
        let given = [
            (("agencyId", 1), entity([("agencyId", Integer(1))])),
            (("zoneId", 1), sized(300, 250)),
            (("zoneId", 2), sized(728, 90)),
        ];
        Books {
            sessions: HashMap::new(),
            calls: Vec::new(),
            zone,
            quota,
            recent: Vec::new(),
            last_id: 0,
            entities: given.into(),
            linked: BTreeSet::new(),
            logged: Vec::new(),
            summarized: Vec::new(),
        }
    }

    pub fn is_over_quota(&mut self) -> bool {
        self.recent.retain(|at| at.elapsed().as_secs() < 1);
        let is_over = self.quota.is_some_and(|quota| self.recent.len() >= quota);
        self.recent.extend((!is_over).then(Instant::now));
        is_over
    }

    pub fn call(&mut self, method: &str, params: &[Value]) -> Result<Value, String> {
        self.calls.push(method.to_owned());
        let Some((Value::String(first), params)) = params.split_first() else {
            return Err("Incorrect parameters passed to method".into());
        };
        if method == "logon" {
            if first != "admin" {
                return Err(
                    "The username and/or password were not correct. Please try again.".into()
                );
            }
            let session = format!("{:032x}", Timestamp::now().as_nanosecond());
            self.sessions.insert(session.clone(), Instant::now());
            return Ok(Value::String(session));
        }
        let used = self.sessions.get_mut(first).filter(|used| used.elapsed() < IDLE_SESSION);
        *used.ok_or("Session ID is invalid")? = Instant::now();

        let id = number(params.first());
        match (method, params) {
            ("addAdvertiser", [Struct(new)]) => self.add("advertiserId", "agencyId", new),
            ("addCampaign", [Struct(new)]) => self.add("campaignId", "advertiserId", new),
            ("addBanner", [Struct(new)]) => self.add("bannerId", "campaignId", new),
            ("modifyCampaign", [Struct(change)]) => self.modify("campaignId", change),
            ("modifyBanner", [Struct(change)]) => self.modify("bannerId", change),
            ("getAgency", [_]) => self.get("agencyId", id).cloned().map(Struct),
            ("getZone", [_]) => self.get("zoneId", id).cloned().map(Struct),
            ("getAdvertiserListByAgencyId", [_]) => self.list("advertiserId", "agencyId", id),
            ("getCampaignListByAdvertiserId", [_]) => self.list("campaignId", "advertiserId", id),
            ("getBannerListByCampaignId", [_]) => self.list("bannerId", "campaignId", id),
            ("deleteCampaign", [_]) => {
                self.get("campaignId", id)?;
                self.entities.retain(|_, own| number(own.get("campaignId")) != id);
                Ok(Boolean(true))
            }
            ("linkCampaign", [_, Integer(campaign)]) => {
                self.get("zoneId", id).and(self.get("campaignId", *campaign))?;
                self.linked.insert((id, *campaign));
                Ok(Boolean(true))
            }
            ("campaignDailyStatistics", [_, from, to, _]) => {
                self.statistics("campaignId", id, from, to)
            }
            ("advertiserCampaignStatistics", [_, from, to, _]) => {
                self.statistics("advertiserId", id, from, to)
            }
            _ => Err("Unknown method".into()),
        }
    }

    fn get(&self, kind: &'static str, id: i32) -> Result<&Entity, String> {
        self.entities.get(&(kind, id)).ok_or_else(|| format!("Unknown {kind} Error"))
    }

    fn children(&self, kind: &'static str, parent: &str, id: i32) -> impl Iterator<Item = &Entity> {
        let all = self.entities.range((kind, 0)..=(kind, i32::MAX)).map(|(_, own)| own);
        all.filter(move |own| number(own.get(parent)) == id)
    }

    fn list(&self, kind: &'static str, parent: &'static str, id: i32) -> Result<Value, String> {
        self.get(parent, id)?;
        Ok(Array(self.children(kind, parent, id).cloned().map(Struct).collect()))
    }

    fn add(
        &mut self,
        kind: &'static str,
        parent: &'static str,
        new: &Entity,
    ) -> Result<Value, String> {
        self.get(parent, number(new.get(parent)))?;
        check(new)?;
        self.last_id += 1;
        let mut new = new.clone();
        new.insert(kind.to_owned(), Integer(self.last_id));
        self.entities.insert((kind, self.last_id), new);
        Ok(Integer(self.last_id))
    }

    fn modify(&mut self, kind: &'static str, change: &Entity) -> Result<Value, String> {
        let id = number(change.get(kind));
        self.get(kind, id)?;
        check(change)?;
        self.entities.entry((kind, id)).or_default().extend(change.clone());
        Ok(Boolean(true))
    }

    /// A campaign's by day, or an advertiser's by campaign.
    fn statistics(
        &self,
        kind: &'static str,
        id: i32,
        from: &Value,
        to: &Value,
    ) -> Result<Value, String> {
        self.get(kind, id)?;
        let (days, mut sums) = (day(Some(from))..=day(Some(to)), BTreeMap::new());
        for own in &self.summarized {
            let is_wanted = self
                .get("campaignId", own.campaign)
                .is_ok_and(|campaign| number(campaign.get(kind)) == id);
            if is_wanted && days.contains(&Some(own.day.clone())) {
                let sum = sums
                    .entry((own.campaign, (kind == "campaignId").then_some(&own.day)))
                    .or_insert((0, 0.0));
                *sum = (sum.0 + own.impressions, sum.1 + own.revenue);
            }
        }
        let rows = sums.into_iter().map(|((campaign, day), (impressions, revenue))| {
            let key = match day.and_then(|day| day.parse().ok()) {
                Some(day) => ("day", Value::DateTime(day)),
                None => ("campaignId", Integer(campaign)),
            };
            Struct(entity([
                key,
                ("impressions", Integer(impressions)),
                ("clicks", Integer(0)),
                ("revenue", Double(revenue)),
            ]))
        });
        Ok(Array(rows.collect()))
    }

    fn today(&self) -> String {
        let now = self.zone.to_datetime(Timestamp::now());
        format!("{:04}{:02}{:02}T00:00:00", now.year(), now.month(), now.day())
    }

    /// The markup of the zone's first banner that can serve, if there is one.
    pub fn serve(&self, zone: i32, origin: &str) -> String {
        let banner = |id: i32| {
            let campaign = self.get("campaignId", id).ok()?;
            let can_serve = number(campaign.get("priority")) + number(campaign.get("weight")) > 0
                && (day(campaign.get("startDate"))..=day(campaign.get("endDate")))
                    .contains(&Some(self.today()));
            let mut banners = self.children("bannerId", "campaignId", id);
            let banner = banners.find(|own| can_serve && number(own.get("status")) == 0)?;
            let Value::String(html) = banner.get("htmlTemplate")? else { return None };
            let html = html.replace("{random}", &Timestamp::now().subsec_nanosecond().to_string());
            let html = html.replace("{clickurl_html}", &format!("{origin}/www/delivery/cl.php"));
            Some(format!(
                "{html}<img src='{origin}/www/delivery/lg.php?zoneid={zone}&amp;campaignid={id}' />"
            ))
        };
        self.linked
            .range((zone, 0)..=(zone, i32::MAX))
            .find_map(|(_, id)| banner(*id))
            .unwrap_or_default()
    }

    pub fn count(&mut self, campaign: i32) {
        if let Ok(Some(Double(cpm))) =
            self.get("campaignId", campaign).map(|own| own.get("revenue"))
        {
            self.logged.push(Served {
                campaign,
                day: self.today(),
                impressions: 1,
                revenue: cpm / 1000.0,
            });
        }
    }

    pub fn campaigns(&self) -> Vec<String> {
        let names = self.entities.values().filter_map(|own| own.get("campaignName"));
        names.filter_map(|name| dxr::TryFromValue::try_from_value(name).ok()).collect()
    }

    pub fn delete_zone(&mut self, id: i32) {
        self.entities.remove(&("zoneId", id));
    }

    pub fn maintain(&mut self) {
        self.summarized.append(&mut self.logged);
    }
}
