//! What the fake holds, and its methods.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::statement::Statement;
use crate::xml::{Element, leaf, node};

const ZONE: &str = "America/New_York";
const ASSOCIATION: &str = "LineItemCreativeAssociation";
/// The impressions that any one guaranteed line item can reserve.
const AVAILABLE: u64 = 50_000_000;

type Outcome<T = Vec<Element>> = Result<T, String>;

pub struct Network {
    origin: String,
    report_time: Duration,
    /// Until then nothing can be reserved.
    pub forecasts_from: Instant,
    last_id: u64,
    /// By their service.
    entities: HashMap<String, Vec<Element>>,
    served: BTreeMap<(Date, u64), u64>,
    /// Each job's start and its file.
    jobs: Vec<(Instant, String)>,
}

fn put(entity: &mut Element, member: Element) {
    match entity.children.iter_mut().find(|own| own.name == member.name) {
        Some(own) => *own = member,
        None => entity.children.push(member),
    }
}

fn require(holds: bool, error: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(error.to_owned()) }
}

fn now() -> DateTime {
    TimeZone::get(ZONE).unwrap_or(TimeZone::UTC).to_datetime(Timestamp::now())
}

fn day(own: &Element, name: &str) -> Option<Date> {
    let own = own.all(name).pop()?;
    Date::new(own.value("year").ok()?, own.value("month").ok()?, own.value("day").ok()?).ok()
}

fn time(line: &Element, name: &str) -> Option<DateTime> {
    let own = line.all(name).pop()?;
    let time = jiff::civil::Time::new(
        own.value("hour").ok()?,
        own.value("minute").ok()?,
        own.value("second").ok()?,
        0,
    );
    Some(DateTime::from_parts(day(own, "date")?, time.ok()?))
}

fn is_overbooked(line: &Element) -> bool {
    line.text("lineItemType") == "STANDARD"
        && line.value("primaryGoal/units").is_ok_and(|units: u64| units > AVAILABLE)
}

/// Checks a line item, and gives it its start if that is to be now. `was` is the line item that it replaces.
fn check_line(line: &mut Element, was: Option<&Element>) -> Outcome<()> {
    for name in [
        "lineItemType",
        "costPerUnit",
        "costType",
        "creativePlaceholders",
        "primaryGoal",
        "targeting/inventoryTargeting",
    ] {
        require(!line.all(name).is_empty(), "RequiredError.REQUIRED")?;
    }
    let is_video = line.text("environmentType") == "VIDEO_PLAYER";
    require(!is_video || !line.text("videoMaxDuration").is_empty(), "RequiredError.REQUIRED")?;
    let (now, start) = (now(), time(line, "startDateTime"));
    if line.text("startDateTimeType") == "IMMEDIATELY" {
        let date = node(
            "date",
            [leaf("year", now.year()), leaf("month", now.month()), leaf("day", now.day())],
        );
        let start = [
            date,
            leaf("hour", now.hour()),
            leaf("minute", now.minute()),
            leaf("second", now.second()),
            leaf("timeZoneId", ZONE),
        ];
        put(line, node("startDateTime", start));
        put(line, leaf("startDateTimeType", "USE_START_DATE_TIME"));
    } else if was.is_none_or(|was| time(was, "startDateTime") != start) {
        require(start > Some(now), "LineItemFlightDateError.START_DATE_TIME_IS_IN_PAST")?;
    }
    require(
        time(line, "endDateTime") > time(line, "startDateTime"),
        "LineItemFlightDateError.END_DATE_TIME_NOT_AFTER_START_TIME",
    )
}

impl Network {
    pub fn new(origin: &str, report_time: Duration) -> Network {
        let active = |id| node("", [leaf("id", id), leaf("status", "ACTIVE")]);
        let inventory = [("Inventory", 3), ("Placement", 1)];
        Network {
            origin: origin.to_owned(),
            report_time,
            forecasts_from: Instant::now(),
            last_id: 1000,
            entities: inventory
                .map(|(service, count)| (service.to_owned(), (1..=count).map(active).collect()))
                .into(),
            served: BTreeMap::new(),
            jobs: Vec::new(),
        }
    }

    pub fn all(&self, service: &str) -> &[Element] {
        self.entities.get(service).map_or(&[], Vec::as_slice)
    }

    pub fn all_mut(&mut self, service: &str) -> &mut Vec<Element> {
        self.entities.entry(service.to_owned()).or_default()
    }

    fn get(&self, service: &str, id: &str) -> Outcome<&Element> {
        self.all(service)
            .iter()
            .find(|own| own.text("id") == id)
            .ok_or("CommonError.NOT_FOUND".into())
    }

    fn has_creative(&self, line: &str) -> bool {
        self.all(ASSOCIATION)
            .iter()
            .any(|own| own.text("lineItemId") == line && own.text("status") == "ACTIVE")
    }

    pub fn call(&mut self, is_test: bool, service: &str, call: &Element) -> Outcome {
        let statement = || Statement::parse(call.all("filterStatement").pop());
        let job = || {
            call.value("reportJobId")
                .ok()
                .filter(|job: &usize| *job < self.jobs.len())
                .ok_or("CommonError.NOT_FOUND")
        };
        let result = match call.name.as_str() {
            "getCurrentNetwork" => node(
                "",
                [leaf("timeZone", ZONE), leaf("currencyCode", "USD"), leaf("isTest", is_test)],
            ),
            "getAvailabilityForecast" => {
                let mut line =
                    call.all("lineItem/lineItem").pop().ok_or("NotNullError.NULL")?.clone();
                check_line(&mut line, None)?;
                // Each kind of targeting halves the inventory.
                node(
                    "",
                    [leaf(
                        "availableUnits",
                        AVAILABLE >> (line.all("targeting")[0].children.len() - 1),
                    )],
                )
            }
            "runReportJob" => self
                .run_report(call.all("reportJob/reportQuery").pop().ok_or("NotNullError.NULL")?)?,
            "getReportJobStatus" => leaf(
                "",
                if self.jobs[job()?].0.elapsed() < self.report_time {
                    "IN_PROGRESS"
                } else {
                    "COMPLETED"
                },
            ),
            "getReportDownloadUrlWithOptions" => {
                leaf("", format!("{}/reports/{}", self.origin, job()?))
            }
            "updateLineItems" => {
                return call.children.iter().map(|line| self.update(line.clone())).collect();
            }
            name if name.starts_with("create") => {
                return call.children.iter().map(|new| self.create(service, new.clone())).collect();
            }
            name if name.starts_with("perform") => {
                let action =
                    call.children.first().and_then(|own| own.kind.as_deref()).unwrap_or_default();
                node("", [leaf("numChanges", self.perform(service, action, &statement()?)?)])
            }
            name if name.ends_with("ByStatement") => {
                let statement = statement()?;
                let found: Vec<_> = self
                    .all(service)
                    .iter()
                    .filter(|own| statement.selects(own))
                    .map(|own| own.clone().named("results"))
                    .collect();
                node(
                    "",
                    [leaf("totalResultSetSize", found.len()), leaf("startIndex", 0)]
                        .into_iter()
                        .chain(found),
                )
            }
            _ => return Err("CommonError.UNSUPPORTED_OPERATION".into()),
        };
        Ok(vec![result])
    }

    fn create(&mut self, service: &str, mut new: Element) -> Outcome<Element> {
        let shares = |names: &[&str]| {
            self.all(service)
                .iter()
                .any(|own| names.iter().all(|name| own.text(name) == new.text(name)))
        };
        let longest = if service == "Company" { 127 } else { 255 };
        require(new.text("name").chars().count() <= longest, "StringLengthError.TOO_LONG")?;
        let mut status = "DRAFT";
        match service {
            "Company" => require(!shares(&["name"]), "UniqueError.NOT_UNIQUE")?,
            "Order" => {
                self.get("Company", new.text("advertiserId"))?;
                require(!new.text("traffickerId").is_empty(), "RequiredError.REQUIRED")?;
                require(!shares(&["name"]), "UniqueError.NOT_UNIQUE")?;
            }
            "LineItem" => {
                self.get("Order", new.text("orderId"))?;
                require(!shares(&["orderId", "name"]), "UniqueError.NOT_UNIQUE")?;
                for (service, path) in [
                    ("Inventory", "targetedAdUnits/adUnitId"),
                    ("Placement", "targetedPlacementIds"),
                ] {
                    for id in new.all(&format!("targeting/inventoryTargeting/{path}")) {
                        self.get(service, &id.text)?;
                    }
                }
                check_line(&mut new, None)?;
            }
            "Creative" => {
                self.get("Company", new.text("advertiserId"))?;
                require(
                    new.kind.is_some() && !new.all("size").is_empty(),
                    "RequiredError.REQUIRED",
                )?;
            }
            _ => {
                let (line, creative) = (
                    self.get("LineItem", new.text("lineItemId"))?,
                    self.get("Creative", new.text("creativeId"))?,
                );
                require(!shares(&["lineItemId", "creativeId"]), "CommonError.ALREADY_EXISTS")?;
                require(
                    line.all("creativePlaceholders/size").contains(&creative.all("size")[0]),
                    "RequiredSizeError.NOT_ALLOWED",
                )?;
                status = "ACTIVE";
            }
        }
        self.last_id += 1;
        put(&mut new, leaf("id", self.last_id));
        put(&mut new, leaf("status", status));
        self.all_mut(service).push(new.clone());
        self.follow_creatives();
        Ok(new)
    }

    /// An update replaces the line item, but for what is read-only.
    fn update(&mut self, mut line: Element) -> Outcome<Element> {
        let was = self.get("LineItem", line.text("id"))?.clone();
        require(
            was.text("isArchived") != "true",
            "LineItemError.UPDATE_ARCHIVED_LINE_ITEM_NOT_ALLOWED",
        )?;
        check_line(&mut line, Some(&was))?;
        let has_started = ["READY", "DELIVERING"].contains(&was.text("status"))
            && time(&was, "startDateTime") <= Some(now());
        let keeps_reservation = ["primaryGoal", "endDateTime", "targeting", "frequencyCaps"]
            .iter()
            .all(|name| was.all(name) == line.all(name));
        require(
            keeps_reservation || !has_started || was.text("lineItemType") != "STANDARD",
            "LineItemError.UPDATE_RESERVATION_NOT_ALLOWED",
        )?;
        require(!is_overbooked(&line), "ForecastingError.NOT_ENOUGH_INVENTORY")?;
        ["status", "stats"]
            .iter()
            .flat_map(|name| was.all(name))
            .for_each(|own| put(&mut line, own.clone()));
        self.all_mut("LineItem")
            .iter_mut()
            .filter(|own| **own == was)
            .for_each(|own| *own = line.clone());
        Ok(line)
    }

    fn perform(&mut self, service: &str, action: &str, statement: &Statement) -> Outcome<usize> {
        let chosen: Vec<Element> =
            self.all(service).iter().filter(|own| statement.selects(own)).cloned().collect();
        let (from, change): (&[&str], _) = match action {
            "ApproveOrders" => (&["DRAFT"], leaf("status", "APPROVED")),
            "ReserveLineItems" => (&["DRAFT"], leaf("reservationStatus", "RESERVED")),
            "PauseLineItems" => (&["READY", "DELIVERING"], leaf("status", "PAUSED")),
            "ResumeLineItems" => (&["PAUSED"], leaf("status", "READY")),
            "ActivateLineItems" => (&["INACTIVE"], leaf("status", "READY")),
            "ArchiveOrders" | "ArchiveLineItems" => {
                (&["DRAFT", "APPROVED", "INACTIVE", "PAUSED"], leaf("isArchived", true))
            }
            "ActivateLineItemCreativeAssociations" => (&["INACTIVE"], leaf("status", "ACTIVE")),
            "DeactivateLineItemCreativeAssociations" => (&["ACTIVE"], leaf("status", "INACTIVE")),
            _ => return Err("CommonError.UNSUPPORTED_OPERATION".into()),
        };
        let is_in_chosen = |line: &Element| {
            service == "Order" && chosen.iter().any(|own| own.text("id") == line.text("orderId"))
        };
        for own in &chosen {
            let error =
                if service == "Order" { "OrderActionError" } else { "LineItemOperationError" };
            require(from.contains(&own.text("status")), &format!("{error}.NOT_APPLICABLE"))?;
            let has_creative = action != "ActivateLineItems" || self.has_creative(own.text("id"));
            require(has_creative, "LineItemOperationError.HAS_NO_ACTIVE_CREATIVES")?;
        }
        if ["ApproveOrders", "ReserveLineItems"].contains(&action) {
            require(self.forecasts_from <= Instant::now(), "ForecastingError.NO_FORECAST_YET")?;
            let mut lines =
                self.all("LineItem").iter().filter(|own| is_in_chosen(own)).chain(&chosen);
            require(!lines.any(is_overbooked), "ForecastingError.NOT_ENOUGH_INVENTORY")?;
        }
        for own in self.all_mut(service).iter_mut().filter(|own| statement.selects(own)) {
            put(own, change.clone());
        }
        for line in self.all_mut("LineItem").iter_mut().filter(|own| is_in_chosen(own)) {
            put(
                line,
                if action == "ApproveOrders" { leaf("status", "INACTIVE") } else { change.clone() },
            );
        }
        self.follow_creatives();
        Ok(chosen.len())
    }

    /// An approved line item is active by itself while it has a creative.
    fn follow_creatives(&mut self) {
        let mut lines = std::mem::take(self.all_mut("LineItem"));
        for line in &mut lines {
            match (line.text("status"), self.has_creative(line.text("id"))) {
                ("INACTIVE", true) => put(line, leaf("status", "READY")),
                ("READY" | "DELIVERING", false) => put(line, leaf("status", "INACTIVE")),
                _ => {}
            }
        }
        *self.all_mut("LineItem") = lines;
    }

    /// Sets one element of an entity, as Google or the network's staff might.
    pub fn set(&mut self, service: &str, id: &str, member: &Element) {
        for own in self.all_mut(service).iter_mut().filter(|own| own.text("id") == id) {
            put(own, member.clone());
        }
    }

    pub fn serve(&mut self, id: u64, impressions: u64) -> u64 {
        let can_serve = |line: &&mut Element| {
            line.values::<u64>("id") == [id]
                && ["READY", "DELIVERING"].contains(&line.text("status"))
                && line.text("isArchived") != "true"
                && (time(line, "startDateTime")..time(line, "endDateTime")).contains(&Some(now()))
        };
        let Some(line) = self.all_mut("LineItem").iter_mut().find(can_serve) else { return 0 };
        let total =
            line.value::<u64>("stats/impressionsDelivered").unwrap_or_default() + impressions;
        put(line, node("stats", [leaf("impressionsDelivered", total), leaf("clicksDelivered", 0)]));
        put(line, leaf("status", "DELIVERING"));
        *self.served.entry((now().date(), id)).or_default() += impressions;
        impressions
    }

    fn run_report(&mut self, query: &Element) -> Outcome<Element> {
        let (statement, days) = (
            Statement::parse(query.all("statement").pop())?,
            day(query, "startDate")..=day(query, "endDate"),
        );
        require(
            days.start().is_some() && !days.is_empty(),
            "ReportError.END_DATE_TIME_NOT_AFTER_START_TIME",
        )?;
        let columns: Vec<String> = query.values("columns");
        let mut file =
            format!("Dimension.DATE,Dimension.LINE_ITEM_ID,Column.{}\n", columns.join(",Column."));
        for ((day, line), impressions) in &self.served {
            if days.contains(&Some(*day))
                && statement.selects(&node("", [leaf("LINE_ITEM_ID", line)]))
            {
                let cpm: u64 = self
                    .get("LineItem", &line.to_string())?
                    .value("costPerUnit/microAmount")
                    .unwrap_or_default();
                let cells = columns.iter().map(|column| match column.as_str() {
                    "AD_SERVER_IMPRESSIONS" => impressions.to_string(),
                    "AD_SERVER_CPM_AND_CPC_REVENUE" => (impressions * cpm / 1000).to_string(),
                    _ => "0".to_owned(),
                });
                file += &format!("{day},{line},{}\n", Vec::from_iter(cells).join(","));
            }
        }
        self.jobs.push((Instant::now(), file));
        Ok(node("", [leaf("id", self.jobs.len() - 1)]))
    }

    pub fn report(&self, job: usize) -> Option<String> {
        self.jobs.get(job).map(|(_, file)| file.clone())
    }
}
