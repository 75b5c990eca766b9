use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::currency::settle_currency;
use super::{Calendar, Frequency, metrics};
use crate::types::{AvailableMetric, MediaBuyDelivery, Wire};

#[test]
fn periods_follow_each_other_with_no_gap_in_any_zone() {
    let zones = [
        "UTC",
        "America/New_York",
        "America/Santiago",
        "America/Havana",
        "Asia/Kolkata",
        "Africa/Cairo",
        "Pacific/Chatham",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for zone in zones {
        let calendar = Calendar::named(zone).unwrap();
        for (frequency, count) in
            [(Frequency::Hourly, 9000), (Frequency::Daily, 800), (Frequency::Monthly, 30)]
        {
            let first = Timestamp::from_second(random.i64(1_700_000_000..1_900_000_000)).unwrap();
            let mut period = calendar.period(frequency, first).unwrap();
            assert!(period.contains(&first));
            for _ in 0..count {
                let next = calendar.period(frequency, period.end).unwrap();
                assert_eq!(next.start, period.end, "{zone} {frequency:?}");
                period = next;
            }
        }
    }
}

#[test]
fn the_day_on_which_clocks_go_forward_has_23_hours() {
    let noon = "2027-03-14T16:00:00Z".parse().unwrap();
    let day = Calendar::named("America/New_York").unwrap().period(Frequency::Daily, noon).unwrap();
    assert_eq!(day.start.to_string(), "2027-03-14T05:00:00Z");
    assert_eq!(day.end.duration_since(day.start), SignedDuration::from_hours(23));
    assert_eq!(Calendar::utc().period(Frequency::Daily, Timestamp::MAX), None);
}

fn row(currencies: [&str; 2]) -> MediaBuyDelivery {
    let line = |currency| {
        json!({
            "package_id": currency, "spend": 5, "pricing_model": "cpm", "rate": 1, "currency": currency, "clicks": 2,
            "viewability": { "viewable_rate": 0.5 },
            "daily_breakdown": [{ "date": "2027-01-01", "impressions": 1, "spend": 5, "conversions": 1 }],
        })
    };
    let totals = json!({ "impressions": 9, "spend": 10, "clicks": 4, "cpm": 1 });
    let row = json!({ "media_buy_id": "b", "status": "active", "totals": totals, "by_package": currencies.map(line) });
    MediaBuyDelivery::from_value(&row).unwrap()
}

#[test]
fn a_requested_figure_keeps_its_carrier_and_other_metrics_go_at_every_level() {
    let mut row = row(["USD", "USD"]);
    metrics::narrow(&mut row, &[AvailableMetric::ViewableRate]).unwrap();
    assert_eq!(row.totals.to_value(), json!({ "impressions": 9, "spend": 10 }));
    let line = &row.by_package[0];
    assert_eq!((line.clicks, line.viewability.is_some()), (None, true));
    assert_eq!(line.daily_breakdown.as_ref().unwrap()[0].conversions, None);
}

#[test]
fn dollars_and_yen_are_never_added() {
    let (mut mixed, mut alike) = (row(["USD", "JPY"]), row(["JPY", "JPY"]));
    settle_currency(&mut mixed, Some("USD"));
    settle_currency(&mut alike, Some("USD"));
    assert_eq!(
        (mixed.currency, mixed.totals.to_value()),
        (None, json!({ "impressions": 9, "clicks": 4 }))
    );
    assert_eq!((alike.currency.as_deref(), alike.totals.spend), (Some("JPY"), Some(10.0)));
}
