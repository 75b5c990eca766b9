//! What an agent publishes: OAuth metadata, and its signing keys.

use serde_json::{Value, json};
use url::Url;

use crate::storyboard::check::is_same_resource;
use crate::storyboard::report::{Outcome, SkipReason};
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::{among, items};
use crate::wire::http::is_secure;

pub(super) const KEYS: &str = "jwks";
const RESOURCE: &str = "protected_resource";
const MAX_ISSUERS: usize = 16;

/// A diagnostic code of the OAuth contract, and its cause.
type Fault = (&'static str, String);

/// Where RFC 8414 and RFC 9728 put the metadata of `url`.
fn well_known(url: &Url, name: &str) -> String {
    format!(
        "{}/.well-known/{name}{}",
        url.origin().ascii_serialization(),
        url.path().trim_end_matches('/')
    )
}

fn secure(named: &Value) -> Option<Url> {
    let url = Url::parse(named.as_str()?).ok().filter(is_secure)?;
    (url.username().is_empty() && url.password().is_none() && url.fragment().is_none())
        .then_some(url)
}

fn require(holds: bool, code: &'static str, cause: impl ToString) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((code, cause.to_string())) }
}

impl Turn<'_> {
    pub(super) async fn resource_metadata(&mut self) -> Flow<Seen> {
        let seen =
            self.fetch(&well_known(&self.agent.endpoint, "oauth-protected-resource"), true).await?;
        if seen.status == Some(404)
            && !self.step.checks().any(|(kind, _)| kind == "oauth_metadata_graph")
        {
            self.context.run.phase.no_oauth = true;
            return Err(SkipReason::OauthNotAdvertised
                .because("the agent has no protected-resource metadata")
                .into());
        }
        self.context.run.documents.insert(RESOURCE.to_owned(), seen.data.clone());
        Ok(seen)
    }

    pub(super) async fn issuer_metadata(&self) -> Flow<Seen> {
        let issuer = self
            .context
            .run
            .documents
            .get(RESOURCE)
            .and_then(|resource| secure(&resource["authorization_servers"][0]));
        let issuer = issuer.ok_or("no earlier step found an HTTPS authorization server")?;
        Ok(self.fetch(&well_known(&issuer, "oauth-authorization-server"), true).await?)
    }

    pub async fn oauth_graph(&self, resource: &Seen) -> Outcome {
        match self.walk_graph(resource).await {
            Ok(()) => Outcome::Passed,
            Err((code, detail)) => Outcome::of(
                false,
                json!({ "profile": "adcp/oauth-metadata-graph/v1" }),
                json!({ "code": code, "detail": detail }),
            ),
        }
    }

    async fn walk_graph(&self, seen: &Seen) -> Result<(), Fault> {
        let (named, issuers) = (&seen.data["resource"], items(&seen.data["authorization_servers"]));
        require(
            seen.status == Some(200),
            "oauth_protected_resource_metadata_unavailable",
            json!(seen.status),
        )?;
        require(
            issuers.len() <= MAX_ISSUERS,
            "oauth_graph_limit_exceeded",
            format!("over {MAX_ISSUERS} servers"),
        )?;
        require(
            secure(named).is_some(),
            "oauth_protected_resource_metadata_invalid",
            "`resource` is not an HTTPS URL",
        )?;
        require(is_same_resource(named, &self.agent.endpoint), "oauth_resource_mismatch", named)?;
        require(!issuers.is_empty(), "oauth_authorization_servers_empty", "none is named")?;
        for issuer in issuers {
            let url = secure(issuer)
                .filter(|url| url.query().is_none())
                .ok_or(("oauth_authorization_server_url_invalid", issuer.to_string()))?;
            let server = self.document(&well_known(&url, "oauth-authorization-server")).await;
            let server =
                server.map_err(|why| ("oauth_authorization_server_metadata_unavailable", why))?;
            self.check_server(issuer, &server).await?;
        }
        Ok(())
    }

    async fn check_server(&self, issuer: &Value, server: &Value) -> Result<(), Fault> {
        let usual = json!(["authorization_code", "implicit"]);
        let grants = items(server.get("grant_types_supported").unwrap_or(&usual));
        let redirects = grants.iter().any(|grant| among(grant, items(&usual)));
        let needed = [
            ("issuer", true),
            ("authorization_endpoint", redirects),
            ("response_types_supported", redirects),
            ("token_endpoint", grants.iter().any(|grant| grant != "implicit")),
        ];
        for (member, _) in needed.iter().filter(|(_, is_needed)| *is_needed) {
            let is_given = !server[member].is_null() && server[member] != json!([]);
            require(
                is_given,
                "oauth_authorization_server_metadata_invalid",
                format!("`{member}` is missing"),
            )?;
        }
        require(server["issuer"] == *issuer, "oauth_issuer_mismatch", &server["issuer"])?;
        for member in
            ["authorization_endpoint", "token_endpoint", "registration_endpoint", "jwks_uri"]
        {
            let Some(named) = server.get(member) else { continue };
            let url = secure(named).ok_or(("oauth_endpoint_url_invalid", member.to_owned()))?;
            match member {
                "registration_endpoint" => {}
                "jwks_uri" => require(
                    self.document(url.as_str()).await.is_ok_and(|set| set["keys"].is_array()),
                    "oauth_jwks_unavailable",
                    member,
                )?,
                _ => {
                    let status = self
                        .fetch(url.as_str(), false)
                        .await
                        .map_err(|why| ("oauth_endpoint_unreachable", why))?
                        .status
                        .unwrap_or(0);
                    // A token endpoint takes only POST, so any refusal of a GET shows that it is there.
                    let is_there = matches!(status, 200..=401 | 403 | 405 | 429)
                        || member == "token_endpoint" && status < 500 && status != 410;
                    require(
                        is_there,
                        "oauth_endpoint_unreachable",
                        format!("`{member}` answered HTTP {status}"),
                    )?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn brand_keys(&mut self) -> Flow<Seen> {
        let url = self.agent.capabilities["identity"]["brand_json_url"].as_str();
        let brand =
            self.document(url.ok_or("the capabilities have no `identity.brand_json_url`")?).await?;
        let holders = [&brand, &brand["house"]].into_iter().chain(items(&brand["brands"]));
        let mut own = holders
            .flat_map(|holder| items(&holder["agents"]))
            .filter(|agent| is_same_resource(&agent["url"], &self.agent.endpoint));
        let keys = own
            .find_map(|agent| agent["jwks_uri"].as_str())
            .ok_or("brand.json has no entry with this agent's URL and a `jwks_uri`")?;
        let keys = self.document(keys).await?;
        self.context.run.documents.insert(KEYS.to_owned(), keys.clone());
        Ok(Seen { status: Some(200), ..Seen::found(keys) })
    }

    pub(super) fn key_purpose(&self) -> Flow<Seen> {
        let keys = self
            .context
            .run
            .documents
            .get(KEYS)
            .ok_or("no earlier step fetched the agent's keys")?;
        let is_active = |key: &&Value| key["status"] != "revoked" && key["revoked"] != true;
        let signs = |key: &&Value| {
            key["adcp_use"] == "request-signing" || key["adcp_use"] == "webhook-signing"
        };
        match items(&keys["keys"]).iter().filter(is_active).filter(signs).count() {
            0 => {
                Err("no active key has the `adcp_use` `request-signing` or `webhook-signing`"
                    .into())
            }
            count => Ok(Seen::found(json!({ "matching_key_count": count }))),
        }
    }
}
