//! The transport under a SOAP or XML-RPC client.

use http::header::CONTENT_TYPE;
use url::Url;

use super::{Endpoint, HttpLimits, UpstreamCall, Usage};
use crate::wire::http::client_for;
use crate::wire::http::read_capped;
use crate::{Error, Result};

/// Posts XML to an upstream, within the server's limits, and announces each call.
///
/// These protocols report a fault in the body, so the client that reads it ends the call.
#[derive(Clone)]
pub struct XmlHttp {
    client: reqwest::Client,
    base: Url,
    limits: HttpLimits,
    usage: Usage,
}

impl XmlHttp {
    /// A transport to `endpoint`. It does not send the endpoint's credential.
    pub fn new(endpoint: &Endpoint) -> Result<XmlHttp> {
        let (base, limits) = (endpoint.url().clone(), endpoint.limits());
        let client = client_for(&base).timeout(limits.timeout).build().map_err(Error::config)?;
        Ok(XmlHttp { client, base, limits, usage: Usage::default() })
    }

    /// The same transport, for one request.
    pub fn for_request(&self, usage: &Usage) -> XmlHttp {
        XmlHttp { usage: usage.clone(), ..self.clone() }
    }

    /// Announces a call, which [`post`](Self::post) then makes.
    pub async fn announce(&self, operation: &str, writes: bool) -> Result<UpstreamCall> {
        if writes { self.usage.write(operation).await } else { self.usage.read(operation).await }
    }

    /// Posts `xml` to `path`, below the base URL. It gives back the call, and the body of a success or of
    /// the status 500, with which SOAP sends its faults.
    pub async fn post(
        &self,
        call: UpstreamCall,
        path: &[&str],
        bearer: Option<&str>,
        xml: String,
    ) -> Result<(UpstreamCall, String)> {
        let mut url = self.base.clone();
        url.path_segments_mut().map_err(|()| Error::config("no path"))?.pop_if_empty().extend(path);
        let mut request = self.client.post(url).header(CONTENT_TYPE, "text/xml; charset=utf-8");
        if let Some(bearer) = bearer {
            request = request.bearer_auth(bearer);
        }
        let response = match request.header("SOAPAction", "\"\"").body(xml).send().await {
            Ok(response) => response,
            Err(error) => {
                if error.is_connect() {
                    call.wrote_nothing();
                }
                return Err(super::request::broken(error));
            }
        };
        let status = response.status();
        if status.is_success() || status == 500 {
            return Ok((call, self.text(response).await?));
        }
        let cause = format!("upstream {} answered {status}", path.join("/"));
        if status.is_server_error() || status == 408 {
            return Err(Error::internal(cause));
        }
        call.wrote_nothing();
        Err(match status.as_u16() {
            429 => super::request::refusal(status).cause(cause),
            _ => Error::config(cause),
        })
    }

    /// Fetches a file whose address the upstream gave, such as a report. No credential goes with it.
    ///
    /// The address must be `https`, or else at the upstream's own origin.
    pub async fn download(&self, url: &str) -> Result<String> {
        let url = Url::parse(url).map_err(Error::internal)?;
        if url.scheme() != "https" && url.origin() != self.base.origin() {
            return Err(Error::internal("the upstream's download is not at an https address"));
        }
        let call = self.usage.read("download").await?;
        let response = self.client.get(url).send().await.and_then(|own| own.error_for_status());
        let text = self.text(response.map_err(super::request::broken)?).await?;
        call.succeeded();
        Ok(text)
    }

    async fn text(&self, response: reqwest::Response) -> Result<String> {
        let body = read_capped(response, self.limits.response_bytes).await;
        String::from_utf8(body.map_err(Error::internal)?.into()).map_err(Error::internal)
    }
}
