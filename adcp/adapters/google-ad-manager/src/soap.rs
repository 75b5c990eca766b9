//! Ad Manager's SOAP API: signing in, statements and faults.

use std::sync::Arc;

use adcp::prelude::{Error, ErrorCode, Result};
use adcp::upstream::{Endpoint, Upstream, Usage, XmlHttp};
use yup_oauth2::ServiceAccountAuthenticator;
use yup_oauth2::authenticator::DefaultAuthenticator;

use crate::Catalog;
use crate::xml::{Element, leaf, node};

/// The release of the API. Google withdraws each about a year after it comes out.
const VERSION: &str = "v202605";
const SCOPES: [&str; 1] = ["https://www.googleapis.com/auth/dfp"];
/// The most results that Google suggests asking for at once.
pub const PAGE: usize = 500;
/// How a fault of the type `ForecastError` names itself.
pub const FORECAST_FAULT: &str = "ForecastingError";

/// A client for Ad Manager. Its upstream's `url` is `https://ads.google.com`, and its `token` is the path of a service account's key file.
#[derive(Clone)]
pub struct AdManager {
    pub(crate) http: XmlHttp,
    account: Arc<DefaultAuthenticator>,
}

impl Upstream for AdManager {
    const REPORTS_CALLS: bool = true;

    async fn connect(endpoint: &Endpoint) -> Result<AdManager> {
        // The token is not named in an error, in case it is the key itself.
        let unusable = |why: std::io::Error| {
            Error::config(format!("the service account's key file: {}", why.kind()))
        };
        let key = yup_oauth2::read_service_account_key(
            endpoint.credential().expose().unwrap_or_default(),
        );
        let account = ServiceAccountAuthenticator::builder(key.await.map_err(unusable)?);
        let account =
            account.with_timeout(endpoint.limits().timeout).build().await.map_err(unusable)?;
        Ok(AdManager { http: XmlHttp::new(endpoint)?, account: Arc::new(account) })
    }

    fn for_request(&self, usage: &Usage) -> Option<AdManager> {
        Some(AdManager { http: self.http.for_request(usage), account: self.account.clone() })
    }
}

/// The value of a bind variable.
pub enum Bind<'a> {
    Text(&'a str),
    Number(u64),
    Numbers(&'a [u64]),
}

impl Bind<'_> {
    fn element(&self, name: &str) -> Element {
        match self {
            Bind::Text(text) => node(name, [leaf("value", text)]).of_kind("TextValue"),
            Bind::Number(number) => node(name, [leaf("value", number)]).of_kind("NumberValue"),
            Bind::Numbers(all) => {
                node(name, all.iter().map(|own| Bind::Number(*own).element("values")))
                    .of_kind("SetValue")
            }
        }
    }
}

/// A statement. Its query is a constant, so no buyer's text can be part of it.
pub fn filter(query: &'static str, binds: &[(&str, Bind)]) -> Element {
    let binds =
        binds.iter().map(|(key, value)| node("values", [leaf("key", key), value.element("value")]));
    node("filterStatement", [leaf("query", query)].into_iter().chain(binds))
}

impl AdManager {
    /// Calls a method, and gives the element that holds its `rval`. The service is named without `Service`.
    pub(crate) async fn call(
        &self,
        catalog: &Catalog,
        service: &str,
        method: &str,
        params: Vec<Element>,
    ) -> Result<Element> {
        let writes = ["create", "update", "perform"].iter().any(|verb| method.starts_with(verb));
        let header = [
            leaf("networkCode", catalog.settings.network_code),
            leaf("applicationName", "adcp-google-ad-manager"),
        ];
        let namespace = format!("https://www.google.com/apis/ads/publisher/{VERSION}");
        let xml =
            Element::envelope(&namespace, &[node("RequestHeader", header)], &node(method, params))?;
        let service = format!("{service}Service");
        let mut token = self.account.token(&SCOPES).await;
        let mut may_sign_in_again = true;
        loop {
            let bearer = token.map_err(|why| match why {
                yup_oauth2::Error::AuthError(_) => {
                    Error::config(format!("Google refused the service account: {why}"))
                }
                _ => Error::internal(format!("signing in to Google: {why}")),
            })?;
            let call = self.http.announce(method, writes).await?.payload(&xml);
            let path = ["apis", "ads", "publisher", VERSION, &service];
            let (call, body) = self.http.post(call, &path, bearer.token(), xml.clone()).await?;
            let body = Element::parse(&body)?.children.into_iter().find(|own| own.name == "Body");
            let response = body.and_then(|mut body| body.children.pop());
            let response = response
                .ok_or_else(|| Error::internal(format!("the response to {method} is not SOAP")))?;
            if response.name != "Fault" {
                call.succeeded();
                return Ok(response);
            }
            let reason = response.text("detail/ApiExceptionFault/errors/errorString");
            let cause = format!("Ad Manager refused {method}: {}", response.text("faultstring"));
            let Some(error) = refusal(reason, &cause) else { return Err(Error::internal(cause)) };
            call.wrote_nothing();
            if reason != "AuthenticationError.AUTHENTICATION_FAILED"
                || !std::mem::take(&mut may_sign_in_again)
            {
                return Err(error);
            }
            token = self.account.force_refreshed_token(&SCOPES).await;
        }
    }

    /// Makes one thing, such as `orders`, and gives its id.
    pub(crate) async fn create(
        &self,
        catalog: &Catalog,
        service: &str,
        method: &str,
        new: Element,
    ) -> Result<u64> {
        self.call(catalog, service, method, vec![new]).await?.value("rval/id")
    }

    /// The results of a `get...ByStatement`.
    pub(crate) async fn query(
        &self,
        catalog: &Catalog,
        service: &str,
        method: &str,
        filter: Element,
    ) -> Result<Vec<Element>> {
        let page = self
            .call(catalog, service, method, vec![filter])
            .await?
            .children
            .pop()
            .unwrap_or_default();
        Ok(page.children.into_iter().filter(|own| own.name == "results").collect())
    }

    /// The results of a `get...ByStatement` whose `query` binds `:ids`, asked for a page of ids at a time.
    pub(crate) async fn query_ids(
        &self,
        catalog: &Catalog,
        service: &str,
        method: &str,
        query: &'static str,
        ids: &[u64],
    ) -> Result<Vec<Element>> {
        let mut all = Vec::new();
        for ids in ids.chunks(PAGE) {
            let wanted = filter(query, &[("ids", Bind::Numbers(ids))]);
            all.extend(self.query(catalog, service, method, wanted).await?);
        }
        Ok(all)
    }

    /// The id of the first result of a `get...ByStatement`.
    pub(crate) async fn find(
        &self,
        catalog: &Catalog,
        service: &str,
        method: &str,
        filter: Element,
    ) -> Result<Option<u64>> {
        self.query(catalog, service, method, filter)
            .await?
            .first()
            .map(|own| own.value("id"))
            .transpose()
    }

    /// Performs an action, such as `PauseLineItems`, on all that a filter selects.
    pub(crate) async fn perform(
        &self,
        catalog: &Catalog,
        service: &str,
        action: &str,
        filter: Element,
    ) -> Result<()> {
        let name = format!("{}{}Action", service[..1].to_lowercase(), &service[1..]);
        let params = vec![node(&name, []).of_kind(action), filter];
        self.call(catalog, service, &format!("perform{service}Action"), params).await.map(drop)
    }
}

/// What the buyer is told of a fault that changed nothing. It is none for a fault after which that is not known.
fn refusal(reason: &str, cause: &str) -> Option<Error> {
    let error = match reason.split_once('.')? {
        ("ServerError" | "InternalApiError", _) => return None,
        (_, "EXCEEDED_QUOTA" | "REPORT_JOB_LIMIT") => {
            Error::new(ErrorCode::RateLimited, "the seller's ad server is busy").retry_after(30)
        }
        // A new line item has no forecast for some minutes, and cannot be reserved until it has.
        (_, "CONCURRENT_MODIFICATION")
        | (FORECAST_FAULT, "SERVER_NOT_AVAILABLE" | "INTERNAL_ERROR" | "NO_FORECAST_YET") => {
            Error::new(ErrorCode::ServiceUnavailable, "the seller's ad server is busy")
        }
        (FORECAST_FAULT, _) => Error::new(
            ErrorCode::ProductUnavailable,
            "the seller cannot reserve this many impressions",
        ),
        ("LineItemFlightDateError", _) => {
            Error::new(ErrorCode::InvalidRequest, "the seller's ad server cannot run this flight")
        }
        (
            "GeoTargetingError"
            | "FrequencyCapError"
            | "TechnologyTargetingError"
            | "CustomTargetingError",
            _,
        ) => Error::new(
            ErrorCode::InvalidRequest,
            "the seller's ad server cannot run this targeting",
        ),
        (
            "InvalidUrlError"
            | "CreativeError"
            | "RequiredSizeError"
            | "LineItemCreativeAssociationError",
            _,
        ) => Error::new(ErrorCode::CreativeRejected, "the seller's ad server refused a creative"),
        (
            "LineItemOperationError" | "OrderActionError",
            "NOT_APPLICABLE" | "HAS_COMPLETED" | "HAS_ENDED" | "IS_ARCHIVED",
        )
        | ("LineItemError", "ALREADY_STARTED" | "UPDATE_RESERVATION_NOT_ALLOWED") => Error::new(
            ErrorCode::InvalidState,
            "the seller's ad server cannot make this change now",
        ),
        ("AuthenticationError" | "PermissionError" | "ApiVersionError", _) => {
            return Some(Error::config(cause));
        }
        // What is left is the seller's to mend, such as an ad unit's id or an advertiser's credit.
        _ => Error::new(ErrorCode::ProductUnavailable, "the seller's ad server refused this"),
    };
    Some(error.cause(cause))
}
