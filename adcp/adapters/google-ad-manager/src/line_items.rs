//! A line item as Ad Manager writes it.

use adcp::Flight;
use adcp::prelude::{Error, Pacing, Result, Targeting};
use adcp::trafficking::{Difference, Figures, Format, Plan, Reported, Size, State};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::targeting::frequency_cap;
use crate::xml::{Element, leaf, node};
use crate::{Catalog, Inventory, LineItem};

/// The elements of `LineItem`, in the schema's order.
const LINE_ITEM: &str = "orderId id name externalId orderName startDateTime startDateTimeType endDateTime autoExtensionDays
    unlimitedEndDateTime creativeRotationType deliveryRateType deliveryForecastSource customPacingCurve roadblockingType
    skippableAdType frequencyCaps lineItemType priority costPerUnit valueCostPerUnit costType discountType discount
    contractedUnitsBought creativePlaceholders activityAssociations environmentType allowedFormats companionDeliveryOption
    allowOverbook skipInventoryCheck skipCrossSellingRuleWarningChecks reserveAtCreation stats deliveryIndicator deliveryData
    budget status reservationStatus isArchived webPropertyCode appliedLabels effectiveAppliedLabels
    disableSameAdvertiserCompetitiveExclusion lastModifiedByApp notes competitiveConstraintScope lastModifiedDateTime
    creationDateTime customFieldValues isMissingCreatives programmaticCreativeSource thirdPartyMeasurementSettings
    youtubeKidsRestricted videoMaxDuration primaryGoal secondaryGoals grpSettings dealInfo viewabilityProviderCompanyIds
    childContentEligibility customVastExtension repeatedCreativeServingEnabled deliveryAllocationProfileId targeting
    creativeTargetings";

/// The end that is shown for a line item which has none: the first moment of the year 9999.
const NO_END: Timestamp = Timestamp::constant(253_370_764_800, 0);

const PACING: [(Pacing, &str); 3] = [
    (Pacing::Even, "EVENLY"),
    (Pacing::FrontLoaded, "FRONTLOADED"),
    (Pacing::Asap, "AS_FAST_AS_POSSIBLE"),
];

pub fn size(size: Size) -> Element {
    node(
        "size",
        [leaf("width", size.width), leaf("height", size.height), leaf("isAspectRatio", false)],
    )
}

pub fn date(name: &str, day: Date) -> Element {
    node(name, [leaf("year", day.year()), leaf("month", day.month()), leaf("day", day.day())])
}

fn date_time(name: &str, zone: &TimeZone, at: Timestamp) -> Element {
    let (own, zone) = (zone.to_datetime(at), zone.iana_name().unwrap_or("UTC"));
    let time = [
        leaf("hour", own.hour()),
        leaf("minute", own.minute()),
        leaf("second", own.second()),
        leaf("timeZoneId", zone),
    ];
    node(name, [date("date", own.date())].into_iter().chain(time))
}

fn instant(line: &Element, name: &str) -> Result<Timestamp> {
    let own = line
        .all(name)
        .pop()
        .ok_or_else(|| Error::internal(format!("a line item has no {name}")))?;
    let (year, month, day) =
        (own.value("date/year")?, own.value("date/month")?, own.value("date/day")?);
    let time = jiff::civil::DateTime::new(
        year,
        month,
        day,
        own.value("hour")?,
        own.value("minute")?,
        own.value("second")?,
        0,
    );
    TimeZone::get(own.text("timeZoneId"))
        .and_then(|zone| zone.to_timestamp(time?))
        .map_err(Error::internal)
}

/// A line item that has no order and no name yet, as a forecast takes it.
pub fn prospective(
    catalog: &Catalog,
    inventory: &Inventory,
    formats: &[Format],
    guaranteed: bool,
    currency: &str,
    plan: &Plan,
) -> Result<Element> {
    let micros = (plan.cpm * 1e6).round() as i64;
    let mut members = vec![
        leaf("creativeRotationType", "EVEN"),
        leaf("lineItemType", if guaranteed { "STANDARD" } else { "PRICE_PRIORITY" }),
        node("costPerUnit", [leaf("currencyCode", currency), leaf("microAmount", micros)]),
        leaf("costType", "CPM"),
    ];
    let sizes = formats.iter().filter_map(|format| format.size()).chain(inventory.player);
    let sizes = std::collections::BTreeSet::from_iter(sizes);
    members.extend(sizes.into_iter().map(|own| node("creativePlaceholders", [size(own)])));

    let units = inventory.ad_units.iter().map(|id| {
        node("targetedAdUnits", [leaf("adUnitId", id), leaf("includeDescendants", true)])
    });
    let placements = inventory.placements.iter().map(|id| leaf("targetedPlacementIds", id));
    let mut targeting = vec![node("inventoryTargeting", units.chain(placements))];
    if let Some(longest) = formats.iter().filter_map(|format| format.duration_ms()).max() {
        members
            .extend([leaf("environmentType", "VIDEO_PLAYER"), leaf("videoMaxDuration", longest)]);
        targeting.push(node(
            "requestPlatformTargeting",
            [leaf("targetedRequestPlatforms", "VIDEO_PLAYER")],
        ));
    }
    members.push(node("targeting", targeting));
    let mut element = node("lineItem", members);
    write(catalog, &mut element, None, plan).map(|()| element)
}

pub fn new(catalog: &Catalog, line: &LineItem) -> Result<Element> {
    let mut element = prospective(
        catalog,
        &line.inventory,
        &line.formats,
        line.guaranteed,
        line.budget.currency(),
        &line.plan,
    )?;
    // A name may be used once in an order.
    let name = format!("{} [{}]", line.name, line.reference);
    for own in
        [leaf("orderId", &line.order), leaf("name", name), leaf("externalId", &line.reference)]
    {
        element.set(LINE_ITEM, &own.name.clone(), [own]);
    }
    Ok(element.named("lineItems"))
}

/// Sets what differs between two plans, or with no `from`, all of one.
pub fn write(catalog: &Catalog, line: &mut Element, from: Option<&Plan>, to: &Plan) -> Result<()> {
    let (zone, mut changed) = (&catalog.time_zone, Vec::new());
    if from.is_none_or(|from| from.flight.start != to.flight.start) {
        // A start must be in the future when the call arrives.
        let is_due = to.flight.start.duration_since(Timestamp::now()).as_secs() < 60;
        line.set(
            LINE_ITEM,
            "startDateTime",
            (!is_due).then(|| date_time("startDateTime", zone, to.flight.start)),
        );
        changed.push(leaf(
            "startDateTimeType",
            if is_due { "IMMEDIATELY" } else { "USE_START_DATE_TIME" },
        ));
    }
    if from.is_none_or(|from| from.flight.end != to.flight.end) {
        changed.extend([
            date_time("endDateTime", zone, to.flight.end),
            leaf("unlimitedEndDateTime", false),
        ]);
    }
    if from.is_none_or(|from| from.pacing != to.pacing) {
        let named = PACING.iter().find(|(own, _)| Some(own) == to.pacing.as_ref());
        changed.push(leaf("deliveryRateType", named.map_or("EVENLY", |own| own.1)));
    }
    if from.is_none_or(|from| from.impressions != to.impressions) {
        changed.push(node(
            "primaryGoal",
            [
                leaf("goalType", "LIFETIME"),
                leaf("unitType", "IMPRESSIONS"),
                leaf("units", to.impressions),
            ],
        ));
    }
    let none = Targeting::new();
    let was = from.map_or(&none, |from| &from.targeting);
    if was.frequency_cap != to.targeting.frequency_cap {
        line.set(LINE_ITEM, "frequencyCaps", frequency_cap(&to.targeting, "")?);
    }
    let mut targeting =
        line.all("targeting").pop().cloned().unwrap_or_else(|| node("targeting", []));
    catalog.settings.targeting.write(&mut targeting, was, &to.targeting)?;
    for own in changed.into_iter().chain([targeting]) {
        line.set(LINE_ITEM, &own.name.clone(), [own]);
    }
    Ok(())
}

pub fn read(catalog: &Catalog, element: &Element, line: &LineItem) -> Result<Reported> {
    let state = match element.text("status") {
        "COMPLETED" => State::Completed,
        _ if element.text("isArchived") == "true" => State::Canceled,
        "CANCELED" => State::Canceled,
        "READY" | "DELIVERING" | "DELIVERY_EXTENDED" => State::Running,
        "INACTIVE" => State::Inactive,
        _ => State::Paused,
    };
    let end = match element.text("unlimitedEndDateTime") {
        "true" => NO_END,
        _ => instant(element, "endDateTime")?,
    };
    let plan = Plan {
        flight: Flight::new(instant(element, "startDateTime")?, end),
        cpm: element.value::<f64>("costPerUnit/microAmount")? / 1e6,
        impressions: element.value("primaryGoal/units").unwrap_or_default(),
        pacing: PACING
            .into_iter()
            .find(|(_, name)| *name == element.text("deliveryRateType"))
            .map(|own| own.0),
        targeting: catalog.settings.targeting.read(element, &line.plan.targeting),
    };
    let count =
        |name: &str| element.value::<f64>(&format!("stats/{name}Delivered")).unwrap_or_default();
    let impressions = count("impressions");
    let spend = impressions * plan.cpm / 1000.0;
    let delivered = Figures {
        impressions,
        spend,
        clicks: count("clicks"),
        completed_views: count("videoCompletions"),
    };
    let units = [
        ("its goal's period", "primaryGoal/goalType", "LIFETIME"),
        ("its goal's unit", "primaryGoal/unitType", "IMPRESSIONS"),
        ("its pricing model", "costType", "CPM"),
        ("its currency", "costPerUnit/currencyCode", line.budget.currency()),
    ];
    let units = units.into_iter().filter_map(|(what, path, agreed)| {
        let held = element.text(path);
        (held != agreed).then(|| Difference::of_budget(format!("{what} is {held}, not {agreed}")))
    });
    let targeting =
        catalog.settings.targeting.differences(element, &line.plan.targeting, &plan.targeting);
    let differences = units.chain(targeting).collect();
    Ok(Reported { id: line.id, plan, state, delivered: Some(delivered), differences })
}
