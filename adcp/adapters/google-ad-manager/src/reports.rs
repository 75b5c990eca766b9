//! Report jobs.

use std::time::Duration;

use adcp::prelude::{Error, Result};
use adcp::trafficking::{Delivery, Figures, Row};
use jiff::civil::Date;

use crate::Catalog;
use crate::line_items::date;
use crate::soap::AdManager;
use crate::xml::{leaf, node};

const DIMENSIONS: [&str; 2] = ["DATE", "LINE_ITEM_ID"];
const COLUMNS: [&str; 4] = [
    "AD_SERVER_IMPRESSIONS",
    "AD_SERVER_CLICKS",
    "AD_SERVER_CPM_AND_CPC_REVENUE",
    "VIDEO_VIEWERSHIP_COMPLETE",
];

/// How long to wait before each look at a job. One that takes longer is looked at again for a later request.
const WAITS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];

#[derive(serde::Deserialize)]
struct CsvRow {
    #[serde(rename = "Dimension.DATE")]
    day: Date,
    #[serde(rename = "Dimension.LINE_ITEM_ID")]
    line: u64,
    #[serde(rename = "Column.AD_SERVER_IMPRESSIONS")]
    impressions: f64,
    #[serde(rename = "Column.AD_SERVER_CLICKS")]
    clicks: f64,
    #[serde(rename = "Column.AD_SERVER_CPM_AND_CPC_REVENUE")]
    micros: f64,
    #[serde(rename = "Column.VIDEO_VIEWERSHIP_COMPLETE")]
    completed_views: f64,
}

impl AdManager {
    /// Starts a report by day and line item, in the network's time zone.
    pub(crate) async fn start_report(
        &self,
        catalog: &Catalog,
        delivery: &Delivery<AdManager>,
    ) -> Result<u64> {
        // A report's filter takes no bind variable for a list. These are numbers that Ad Manager gave.
        let ids =
            Vec::from_iter(delivery.lines().iter().map(|line| line.id.to_string())).join(", ");
        let mut query = Vec::from(DIMENSIONS.map(|own| leaf("dimensions", own)));
        query.extend(COLUMNS.map(|own| leaf("columns", own)));
        query.extend([
            date("startDate", *delivery.days.start()),
            date("endDate", *delivery.days.end()),
            leaf("dateRangeType", "CUSTOM_DATE"),
            node("statement", [leaf("query", format!("WHERE LINE_ITEM_ID IN ({ids})"))]),
            leaf("timeZoneType", "PUBLISHER"),
        ]);
        self.create(
            catalog,
            "Report",
            "runReportJob",
            node("reportJob", [node("reportQuery", query)]),
        )
        .await
    }

    /// A job's rows, if it ends within a few seconds.
    pub(crate) async fn report(&self, catalog: &Catalog, job: u64) -> Result<Option<Vec<Row>>> {
        for wait in WAITS {
            tokio::time::sleep(wait).await;
            match self
                .call(catalog, "Report", "getReportJobStatus", vec![leaf("reportJobId", job)])
                .await?
                .text("rval")
            {
                "IN_PROGRESS" => {}
                "COMPLETED" => return self.download(catalog, job).await.map(Some),
                status => {
                    return Err(Error::internal(format!("the report job {job} ended as {status}")));
                }
            }
        }
        Ok(None)
    }

    async fn download(&self, catalog: &Catalog, job: u64) -> Result<Vec<Row>> {
        let options = [
            leaf("exportFormat", "CSV_DUMP"),
            leaf("includeReportProperties", false),
            leaf("includeTotalsRow", false),
            leaf("useGzipCompression", false),
        ];
        let params = vec![leaf("reportJobId", job), node("reportDownloadOptions", options)];
        let url = self.call(catalog, "Report", "getReportDownloadUrlWithOptions", params).await?;
        let text = self.http.download(url.text("rval")).await?;
        let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize().map(|row| {
            let CsvRow { day, line, impressions, clicks, micros, completed_views } =
                row.map_err(Error::internal)?;
            Ok(Row {
                line,
                day: Some(day),
                figures: Figures { impressions, clicks, spend: micros / 1e6, completed_views },
            })
        });
        rows.collect()
    }
}
