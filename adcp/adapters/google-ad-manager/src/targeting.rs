//! AdCP's targeting as Ad Manager's, and back. The products file has the ids.

use std::collections::{BTreeMap, BTreeSet};

use adcp::prelude::*;
use adcp::trafficking::Difference;
use serde::Deserialize;
use serde_json::json;

use crate::xml::{Element, leaf, node};

/// The elements of `Targeting`, in the schema's order.
const TARGETING: &str = "geoTargeting inventoryTargeting dayPartTargeting dateTimeRangeTargeting technologyTargeting
    customTargeting userDomainTargeting contentTargeting videoPositionTargeting mobileApplicationTargeting
    buyerUserListTargeting inventoryUrlTargeting verticalTargeting contentLabelTargeting requestPlatformTargeting
    inventorySizeTargeting publisherProvidedSignalsTargeting";

/// Those of `TechnologyTargeting`.
const TECHNOLOGY: &str =
    "bandwidthGroupTargeting browserTargeting browserLanguageTargeting deviceCapabilityTargeting
    deviceCategoryTargeting deviceManufacturerTargeting mobileCarrierTargeting mobileDeviceTargeting
    mobileDeviceSubmodelTargeting operatingSystemTargeting operatingSystemVersionTargeting";

/// A frequency cap's window, and its `timeUnit`.
const WINDOWS: [(&str, &str); 4] =
    [("minutes", "MINUTE"), ("hours", "HOUR"), ("days", "DAY"), ("campaign", "LIFETIME")];

/// Ad Manager counts a user, whom it knows by a publisher's id, a device's id or a cookie.
const CAP_UNITS: [&str; 3] = ["individuals", "devices", "cookies"];

type Ids = BTreeMap<String, u64>;

/// The products file's `[ad_server.targeting]`: what buyers may target, with Ad Manager's id for each.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Targets {
    countries: Ids,
    regions: Ids,
    /// Nielsen's designated market areas.
    metros: Ids,
    devices: BTreeMap<String, Vec<u64>>,
    /// Each is offered as a signal of the product.
    key_values: BTreeMap<String, Key>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    id: u64,
    values: Ids,
}

fn unsupported(at: &str, field: &str, why: impl Into<String>) -> Error {
    Error::new(ErrorCode::UnsupportedFeature, why).at(format!("{at}/targeting_overlay/{field}"))
}

fn look_up<'a, T>(
    known: &'a BTreeMap<String, T>,
    codes: &[impl AsRef<str>],
    at: &str,
    field: &str,
) -> Result<Vec<&'a T>> {
    let unknown = |code: &str| unsupported(at, field, format!("this seller cannot target {code}"));
    codes
        .iter()
        .map(|code| known.get(code.as_ref()).ok_or_else(|| unknown(code.as_ref())))
        .collect()
}

fn codes(known: &Ids, ids: &[u64]) -> Option<Vec<String>> {
    let code = |id: &u64| known.iter().find(|(_, own)| *own == id).map(|(code, _)| code.clone());
    some(ids.iter().filter_map(code).collect())
}

fn some<T>(all: Vec<T>) -> Option<Vec<T>> {
    (!all.is_empty()).then_some(all)
}

fn list<T>(all: &Option<Vec<T>>) -> &[T] {
    all.as_deref().unwrap_or_default()
}

fn with_ids<'a>(
    name: &'a str,
    ids: impl IntoIterator<Item = &'a u64>,
) -> impl Iterator<Item = Element> {
    ids.into_iter().map(move |id| node(name, [leaf("id", id)]))
}

impl Targets {
    fn regions_by_country(&self) -> serde_json::Value {
        let mut countries = BTreeMap::<_, Vec<_>>::new();
        for code in self.regions.keys() {
            countries.entry(code.split('-').next().unwrap_or_default()).or_default().push(code);
        }
        let countries =
            countries.into_iter().map(|(country, codes)| (country, json!({ "values": codes })));
        json!({ "countries": BTreeMap::from_iter(countries) })
    }

    /// What the agent says of its targeting. Each product has the binding statement.
    pub fn capabilities(&self) -> serde_json::Value {
        let mut targeting = json!({});
        if !self.regions.is_empty() {
            targeting["geo_regions"] = self.regions_by_country();
            targeting["geo_regions_exclude"] = self.regions_by_country();
        }
        if !self.metros.is_empty() {
            targeting["geo_metros"] = json!({ "nielsen_dma": true });
        }
        let caps = json!({ "supported_per_units": CAP_UNITS, "supported_window_units": WINDOWS.map(|own| own.0) });
        json!({ "media_buy": { "execution": { "targeting": targeting }, "frequency_capping": caps } })
    }

    /// Says on a product what it can target.
    pub fn offer(&self, product: &mut Product) -> Result<(), ReadError> {
        let mut support = json!({ "frequency_cap_support": {
            "supported_control_modes": ["max_impressions"],
            "supported_per_units": CAP_UNITS,
            "window_constraints": WINDOWS.map(|(unit, _)| json!({ "unit": unit, "minimum_interval": 1, "maximum_interval": if unit == "campaign" { 1 } else { 1000 } })),
        }});
        for (name, is_empty, value) in [
            ("geo_countries", self.countries.is_empty(), json!(true)),
            ("geo_regions", self.regions.is_empty(), self.regions_by_country()),
            ("geo_metros", self.metros.is_empty(), json!({ "systems": ["nielsen_dma"] })),
            ("device_type", self.devices.is_empty(), json!(true)),
        ] {
            if !is_empty {
                support[name] = value.clone();
                support[format!("{name}_exclude")] = value;
            }
        }
        if !self.key_values.is_empty() {
            support["signal_targeting_groups"] = json!(true);
            let options = self.key_values.iter().map(|(name, key)| {
                Wire::from_value(&json!({
                    "signal_ref": { "scope": "product", "signal_id": name }, "name": name, "value_type": "categorical",
                    "categories": Vec::from_iter(key.values.keys()), "allowed_targeting_modes": ["include", "exclude"],
                }))
            });
            product.signal_targeting_options = Some(options.collect::<Result<_, _>>()?);
            product.signal_targeting_rules =
                Some(Box::new(SignalTargetingRules::new().max_signals_per_targeting_group(1)));
            product.signal_targeting_allowed = Some(true);
        }
        product.overlay_support = Some(Box::new(Wire::from_value(&support)?));
        Ok(())
    }

    /// Refuses targeting that has no equal here. `at` is the package's pointer.
    pub fn check(&self, asked: &Targeting, at: &str) -> Result<()> {
        self.geo(asked, at)
            .and(self.devices(asked, at))
            .and(self.custom(asked, at))
            .and(frequency_cap(asked, at))
            .map(drop)
    }

    /// Sets in a line item's `targeting` each part that differs from what `from` gives.
    pub fn write(&self, targeting: &mut Element, from: &Targeting, to: &Targeting) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let at = "";
        let (geo, custom, devices) =
            (self.geo(to, at)?, self.custom(to, at)?, self.devices(to, at)?);
        if self.geo(from, at).ok().as_ref() != Some(&geo) {
            targeting.set(TARGETING, "geoTargeting", geo);
        }
        if self.custom(from, at).ok().as_ref() != Some(&custom) {
            targeting.set(TARGETING, "customTargeting", custom);
        }
        if self.devices(from, at).ok().as_ref() != Some(&devices) {
            let held = targeting.all("technologyTargeting").pop().cloned();
            let mut technology = held.unwrap_or_else(|| node("technologyTargeting", []));
            technology.set(TECHNOLOGY, "deviceCategoryTargeting", devices);
            targeting.set(
                TARGETING,
                "technologyTargeting",
                Some(technology).filter(|own| !own.children.is_empty()),
            );
        }
        Ok(())
    }

    /// AdCP serves where every level matches, and Ad Manager where any location does. So only the narrowest level is sent.
    fn geo(&self, asked: &Targeting, at: &str) -> Result<Option<Element>> {
        let dmas = |field, areas: Vec<(&MetroSystem, &Vec<String>)>| {
            if areas.iter().any(|(system, _)| **system != MetroSystem::NielsenDma) {
                return Err(unsupported(at, field, "the only system of metros is nielsen_dma"));
            }
            look_up(&self.metros, &Vec::from_iter(areas.iter().flat_map(|own| own.1)), at, field)
        };
        let (countries, regions) = (list(&asked.geo_countries), list(&asked.geo_regions));
        let is_allowed =
            |code: &str| countries.is_empty() || countries.iter().any(|own| code.starts_with(own));
        let metros = dmas(
            "geo_metros",
            list(&asked.geo_metros).iter().map(|own| (&own.system, &own.values)).collect(),
        )?;
        let targeted = if !metros.is_empty() {
            if !regions.is_empty() || !is_allowed("US") {
                return Err(unsupported(
                    at,
                    "geo_metros",
                    "metros go with no regions, and with countries only if those include US",
                ));
            }
            metros
        } else if !regions.is_empty() {
            if !regions.iter().all(|code| is_allowed(code)) {
                return Err(unsupported(
                    at,
                    "geo_regions",
                    "each region must lie in one of the countries",
                ));
            }
            look_up(&self.regions, regions, at, "geo_regions")?
        } else {
            look_up(&self.countries, countries, at, "geo_countries")?
        };
        let excluded = [
            look_up(
                &self.countries,
                list(&asked.geo_countries_exclude),
                at,
                "geo_countries_exclude",
            )?,
            look_up(&self.regions, list(&asked.geo_regions_exclude), at, "geo_regions_exclude")?,
            dmas(
                "geo_metros_exclude",
                list(&asked.geo_metros_exclude)
                    .iter()
                    .map(|own| (&own.system, &own.values))
                    .collect(),
            )?,
        ];
        let locations = with_ids("targetedLocations", targeted)
            .chain(with_ids("excludedLocations", excluded.concat()));
        Ok(some(locations.collect()).map(|all| node("geoTargeting", all)))
    }

    fn devices(&self, asked: &Targeting, at: &str) -> Result<Option<Element>> {
        let ids = |types: &Option<Vec<DeviceType>>, field| {
            look_up(
                &self.devices,
                &Vec::from_iter(list(types).iter().map(DeviceType::as_str)),
                at,
                field,
            )
        };
        let (targeted, excluded) = (
            ids(&asked.device_type, "device_type")?,
            ids(&asked.device_type_exclude, "device_type_exclude")?,
        );
        if !targeted.is_empty() && !excluded.is_empty() {
            return Err(unsupported(
                at,
                "device_type_exclude",
                "give the device types to include or those to exclude, and not both",
            ));
        }
        let all = with_ids("targetedDeviceCategories", targeted.into_iter().flatten())
            .chain(with_ids("excludedDeviceCategories", excluded.into_iter().flatten()));
        Ok(some(all.collect()).map(|all| node("deviceCategoryTargeting", all)))
    }

    /// Ad Manager takes an OR of ANDs of keys, so each group is one key.
    fn custom(&self, asked: &Targeting, at: &str) -> Result<Option<Element>> {
        const FIELD: &str = "signal_targeting_groups";
        let mut criteria = Vec::new();
        for group in asked.signal_targeting_groups.iter().flat_map(|own| &own.groups) {
            let refuse = || {
                unsupported(
                    at,
                    FIELD,
                    "each group has one of the product's own signals, with its categories",
                )
            };
            let [PackageSignalTargeting::Categorical(signal)] = &group.signals[..] else {
                return Err(refuse());
            };
            let SignalRef::Product(own) = &signal.signal_ref else { return Err(refuse()) };
            let key = self.key_values.get(&own.signal_id).ok_or_else(refuse)?;
            let values = look_up(&key.values, &signal.values, at, FIELD)?
                .into_iter()
                .map(|id| leaf("valueIds", id));
            let operator = if group.operator == PackageSignalTargetingGroupOperator::None {
                "IS_NOT"
            } else {
                "IS"
            };
            let members = [leaf("keyId", key.id)]
                .into_iter()
                .chain(values)
                .chain([leaf("operator", operator)]);
            criteria.push(node("children", members).of_kind("CustomCriteria"));
        }
        Ok(some(criteria).map(|criteria| {
            let all =
                node("children", [leaf("logicalOperator", "AND")].into_iter().chain(criteria));
            node(
                "customTargeting",
                [leaf("logicalOperator", "OR"), all.of_kind("CustomCriteriaSet")],
            )
        }))
    }

    /// A line item's targeting. `agreed` has what Ad Manager does not keep: the countries around narrower places, and a cap's unit.
    pub fn read(&self, line: &Element, agreed: &Targeting) -> Targeting {
        // An id that has left the products file has no code any more, and must not pass for no targeting.
        if self.check(agreed, "").is_err() {
            return agreed.clone();
        }
        let mut own = Targeting::new();
        let [targeted, excluded] = ["targeted", "excluded"]
            .map(|side| line.values(&format!("targeting/geoTargeting/{side}Locations/id")));
        (own.geo_regions, own.geo_regions_exclude) =
            (codes(&self.regions, &targeted), codes(&self.regions, &excluded));
        own.geo_metros = codes(&self.metros, &targeted)
            .map(|codes| vec![GeoMetro::new(MetroSystem::NielsenDma, codes)]);
        own.geo_metros_exclude = codes(&self.metros, &excluded)
            .map(|codes| vec![TargetingGeoMetrosExcludeItem::new(MetroSystem::NielsenDma, codes)]);
        let around = agreed
            .geo_countries
            .clone()
            .filter(|_| own.geo_regions.is_some() || own.geo_metros.is_some());
        own.geo_countries = codes(&self.countries, &targeted).or(around);
        own.geo_countries_exclude = codes(&self.countries, &excluded);

        [own.device_type, own.device_type_exclude] = ["targeted", "excluded"].map(|side| {
            let ids: Vec<u64> = line.values(&format!(
                "targeting/technologyTargeting/deviceCategoryTargeting/{side}DeviceCategories/id"
            ));
            let name = |id| self.devices.iter().find(|(_, own)| own.first() == Some(id));
            some(ids.iter().filter_map(name).map(|(name, _)| name.as_str().into()).collect())
        });

        let groups = line
            .all("targeting/customTargeting/children/children")
            .into_iter()
            .filter_map(|criteria| {
                let (name, key) = self
                    .key_values
                    .iter()
                    .find(|(_, key)| criteria.values::<u64>("keyId") == [key.id])?;
                let signal = PackageSignalTargetingCategorical::new(
                    SignalRefProduct::new(name),
                    codes(&key.values, &criteria.values("valueIds"))?,
                );
                Some(PackageSignalTargetingGroup::new(
                    if criteria.text("operator") == "IS_NOT" {
                        PackageSignalTargetingGroupOperator::None
                    } else {
                        PackageSignalTargetingGroupOperator::Any
                    },
                    [signal],
                ))
            });
        own.signal_targeting_groups = some(groups.collect()).map(|all| {
            Box::new(PackageSignalTargetingGroups::new(
                PackageSignalTargetingGroupsOperator::All,
                all,
            ))
        });

        own.frequency_cap = line.all("frequencyCaps").first().and_then(|cap| {
            let (unit, _) = WINDOWS.into_iter().find(|(_, unit)| *unit == cap.text("timeUnit"))?;
            let per = agreed
                .frequency_cap
                .as_ref()
                .and_then(|own| own.per.clone())
                .unwrap_or(ReachUnit::Devices);
            let window = Duration::new(cap.value::<i64>("numTimeUnits").unwrap_or(1).max(1), unit);
            Some(Box::new(
                FrequencyCap::new()
                    .max_impressions(cap.value::<i64>("maxImpressions").ok()?)
                    .per(per)
                    .window(window),
            ))
        });
        own
    }

    /// Where a line item has other ids than those of the targeting that was [read](Self::read) from it,
    /// in a list that the buyer has `agreed` values for.
    pub fn differences(
        &self,
        line: &Element,
        agreed: &Targeting,
        read: &Targeting,
    ) -> Vec<Difference> {
        let (geo, devices) = ("geoTargeting", "technologyTargeting/deviceCategoryTargeting");
        let lists = [
            (geo, "targetedLocations", "places"),
            (geo, "excludedLocations", "excluded places"),
            (devices, "targetedDeviceCategories", "devices"),
            (devices, "excludedDeviceCategories", "excluded devices"),
        ];
        let differs = |(part, list, what): (&str, &str, &str)| {
            let ids = |own: &Targeting| -> Option<BTreeSet<u64>> {
                let element = if part == geo { self.geo(own, "") } else { self.devices(own, "") };
                Some(element.ok()??.values(&format!("{list}/id")).into_iter().collect())
            };
            ids(agreed).filter(|all| !all.is_empty())?;
            let held = BTreeSet::from_iter(line.values(&format!("targeting/{part}/{list}/id")));
            (ids(read).unwrap_or_default() != held)
                .then(|| Difference::of_targeting(format!("the ad server has other {what}")))
        };
        lists.into_iter().filter_map(differs).collect()
    }
}

/// A line item's `frequencyCaps`.
pub fn frequency_cap(asked: &Targeting, at: &str) -> Result<Option<Element>> {
    let Some(cap) = &asked.frequency_cap else { return Ok(None) };
    let element = || {
        let window = cap
            .window
            .as_ref()
            .filter(|_| cap.suppress.is_none() && cap.suppress_minutes.is_none())?;
        let (_, unit) = WINDOWS.into_iter().find(|(unit, _)| *unit == window.unit.as_str())?;
        cap.per.as_ref().filter(|per| CAP_UNITS.contains(&per.as_str()))?;
        let [most, count] =
            [cap.max_impressions?, window.interval].map(|own| i32::try_from(own).ok());
        Some(node(
            "frequencyCaps",
            [leaf("maxImpressions", most?), leaf("numTimeUnits", count?), leaf("timeUnit", unit)],
        ))
    };
    let why =
        "a cap is a number of impressions for each user, in minutes, hours, days or the campaign";
    element().map(Some).ok_or_else(|| unsupported(at, "frequency_cap", why))
}
