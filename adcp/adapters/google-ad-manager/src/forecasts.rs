//! Forecasts of how much of a product is still to be had.

use adcp::Flight;
use adcp::prelude::{
    DateTime, DeliveryForecast, Error, ForecastPoint, ForecastPointMetrics, ForecastRange, Result,
    Targeting,
};
use adcp::trafficking::{Listing, Plan};

use crate::soap::{AdManager, FORECAST_FAULT};
use crate::xml::node;
use crate::{Catalog, Inventory, line_items};

impl AdManager {
    /// The impressions of a product that are still to be had. It is none if Ad Manager has no forecast for it.
    pub(crate) async fn available(
        &self,
        catalog: &Catalog,
        listing: &Listing<Inventory>,
        flight: Flight,
        targeting: &Targeting,
    ) -> Result<Option<f64>> {
        let plan = Plan {
            flight,
            cpm: listing.cpm(),
            impressions: 1,
            pacing: None,
            targeting: targeting.clone(),
        };
        let line = line_items::prospective(
            catalog,
            listing.inventory(),
            listing.formats(),
            listing.guaranteed,
            catalog.currency(),
            &plan,
        )?;
        let params = vec![node("lineItem", [line]), node("forecastOptions", [])];
        match self.call(catalog, "Forecast", "getAvailabilityForecast", params).await {
            Err(error) if has_no_forecast(&error) => Ok(None),
            forecast => forecast?.value("rval/availableUnits").map(Some),
        }
    }
}

fn has_no_forecast(error: &Error) -> bool {
    let cause = error.cause_text().unwrap_or_default();
    cause.contains("NO_FORECAST_YET") || (!error.is_transient() && cause.contains(FORECAST_FAULT))
}

pub(crate) fn forecast(impressions: f64, currency: &str) -> DeliveryForecast {
    let metrics = ForecastPointMetrics::new().impressions(ForecastRange::new().mid(impressions));
    DeliveryForecast::new(
        [ForecastPoint::new(metrics)],
        adcp::types::ForecastMethod::Modeled,
        currency,
    )
    .forecast_range_unit(adcp::types::ForecastRangeUnit::Availability)
    .generated_at(DateTime::now())
}
