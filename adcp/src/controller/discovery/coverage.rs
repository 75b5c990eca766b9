//! The filters `countries` and `metros`, and the areas that a fixture says it covers in `ext.training.coverage`.

use serde_json::Value;

use super::fixtures;
use crate::controller::json::Object;
use crate::server::{Call, Registry};
use crate::services::compact::Supplied;
use crate::types::tools::{GetProducts, ListProducts, RequestProposals};
use crate::types::{ErrorCode, ErrorInfo, GetProductsRequest, ProductFiltersMetro, Recovery, Tool};
use crate::{Error, Result};

const COUNTRIES: &str = pointer!(GetProductsRequest.filters.countries);
const METROS: &str = pointer!(GetProductsRequest.filters.metros);

/// The same filters in the compact tools.
const OF_CRITERIA: &[&str] = &[
    pointer!(ListProductsRequest.criteria.offer_filters.countries),
    pointer!(ListProductsRequest.criteria.offer_filters.metros),
];

/// The storyboards filter by area, which few upstreams can do.
pub(super) fn allow(registry: &mut Registry) {
    registry.allow_fields::<GetProducts>(&[COUNTRIES, METROS]);
    let Some(&supplied) = registry.setting::<Supplied>() else { return };
    registry.allow_fields::<ListProducts>(OF_CRITERIA);
    if supplied.proposals {
        registry.allow_fields::<RequestProposals>(OF_CRITERIA);
    }
}

/// The areas that a discovery asks for.
#[derive(Default)]
pub(super) struct Coverage {
    countries: Option<Vec<String>>,
    metros: Option<Vec<ProductFiltersMetro>>,
    /// Whether a product must state its coverage to be listed, which leaves out the adapter's own.
    pub is_of_fixtures: bool,
    /// What the buyer is told of a filter that nothing applied.
    pub warning: Option<ErrorInfo>,
}

impl Coverage {
    /// Takes the filters that the adapter does not apply out of the request. If the running test has
    /// seeded no coverage either, they are refused, except for `countries` where a response can warn of it.
    pub async fn take(request: &mut GetProductsRequest, call: Call<'_>) -> Result<Coverage> {
        let Some(filters) = request.filters.as_deref_mut() else { return Ok(Coverage::default()) };
        let (countries, metros) = (filters.countries.clone(), filters.metros.clone());
        let mut asked = Coverage { countries, metros, ..Coverage::default() };
        let own = call.engine.registry.fields::<GetProducts>();
        let drops_countries = filters.countries.take_if(|_| !own.accepts(COUNTRIES)).is_some();
        let drops_metros = filters.metros.take_if(|_| !own.accepts(METROS)).is_some();
        if !drops_countries && !drops_metros {
            return Ok(asked);
        }

        call.touched_overlay();
        if fixtures::shelves(call).await?.leading.iter().any(|own| stated(own).is_object()) {
            asked.is_of_fixtures = true;
        } else if drops_metros || call.tool.index != GetProducts::INFO.index {
            let message = "this agent does not apply this filter, so it has done nothing";
            let place = if drops_metros { METROS } else { COUNTRIES };
            return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(place));
        } else {
            let message = "the adapter does not apply this filter, so a live account is refused it";
            let warning = ErrorInfo::new(ErrorCode::UnsupportedFeature, message);
            asked.warning =
                Some(warning.field("filters.countries").recovery(Recovery::Correctable));
        }
        Ok(asked)
    }

    /// Whether a fixture covers at least one of the areas in each filter.
    pub fn admits(&self, fixture: &Value) -> bool {
        let stated = stated(fixture);
        if !stated.is_object() {
            return !self.is_of_fixtures;
        }
        let has_country = |asked: &String| stated.list("countries").iter().any(|own| own == asked);
        let has_metro = |asked: &ProductFiltersMetro| {
            let mut own = stated.list("metros").iter();
            own.any(|own| own["system"] == asked.system.as_str() && own["code"] == asked.code)
        };
        self.countries.as_ref().is_none_or(|asked| asked.iter().any(has_country))
            && self.metros.as_ref().is_none_or(|asked| asked.iter().any(has_metro))
    }
}

fn stated(fixture: &Value) -> &Value {
    &fixture["ext"]["training"]["coverage"]
}
