//! Revive's statistics, which appear after its hourly maintenance.

use std::collections::BTreeSet;

use adcp::Result;
use adcp::trafficking::{Delivery, Figures, Row};
use dxr::Value;

use crate::rpc::{Members, Revive, day, int};

impl Revive {
    /// Totals take one call for each advertiser, and days one for each campaign.
    pub(crate) async fn statistics(&self, delivery: &Delivery<Revive>) -> Result<Vec<Row>> {
        let owners: BTreeSet<u64> = delivery
            .lines()
            .iter()
            .map(|line| if delivery.by_day { line.id } else { line.advertiser })
            .collect();
        let method = if delivery.by_day {
            "campaignDailyStatistics"
        } else {
            "advertiserCampaignStatistics"
        };
        let mut rows = Vec::new();
        for owner in owners {
            let in_own_time_zone = Value::Boolean(true);
            let params = [
                int(owner)?,
                day(*delivery.days.start())?,
                day(*delivery.days.end())?,
                in_own_time_zone,
            ];
            rows.extend(self.list(method, &params).await?.iter().map(|row| Row {
                line: if delivery.by_day { owner } else { row.count("campaignId") },
                day: row.day("day"),
                figures: Figures {
                    impressions: row.count("impressions") as f64,
                    clicks: row.count("clicks") as f64,
                    spend: row.get("revenue").unwrap_or_default(),
                    completed_views: 0.0,
                },
            }));
        }
        Ok(rows)
    }
}
