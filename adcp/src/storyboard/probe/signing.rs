//! Sends the request-signing vectors to an agent, each moved to its address and to the present.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::fetch::post;
use crate::client::Protocol;
use crate::storyboard::report::SkipReason::*;
use crate::storyboard::report::{Outcome, Skip};
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::signatures::test_key;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::{among, items, uuid};
use crate::wire::canonical_url::CanonicalUrl;
use crate::wire::signing::{Signer, SigningKey, signature_base};

/// How many nonces of one key the test kit asks an agent to take.
const NONCE_CAP: usize = 100;

struct Vector<'v> {
    all: &'v Value,
    /// The end of the error code that it must get; empty if it must be taken.
    fault: &'v str,
    /// The tool that it calls; none if its body is a whole JSON-RPC message.
    tool: Option<&'v str>,
    arguments: Value,
}

impl Vector<'_> {
    /// Why it says nothing of an agent with these settings.
    fn obstacle(&self, settings: &Value) -> Option<Skip> {
        let (url, assumed) = (
            self.all["request"]["url"].as_str().unwrap_or_default(),
            &self.all["verifier_capability"],
        );
        let is_of_host = self.fault == "request_target_uri_malformed";
        if is_of_host || !url.is_ascii() || self.all.get("jwks_override").is_some() {
            return Some(
                TransportUngradable
                    .because("it needs another host name or key set than the agent's"),
            );
        }
        let is_plain = CanonicalUrl::parse(url).is_ok_and(|own| own.as_str() == url)
            && !url.contains(['%', '?', '[']);
        if self.fault.is_empty() && !is_plain {
            return Some(
                McpModeFlattensUrlEdges.because("every vector goes to the one MCP endpoint"),
            );
        }
        let (own, meant) = (
            settings["covers_content_digest"].as_str().unwrap_or("either"),
            assumed["covers_content_digest"].as_str().unwrap_or("either"),
        );
        let differs = if self.fault.starts_with("components") {
            meant != "either" && meant != own
        } else {
            meant == "required" && own == "forbidden"
        };
        let is_demanded = |list: &str| {
            items(&assumed[list]).iter().all(|name| among(name, items(&settings[list])))
        };
        let list =
            if self.tool.is_some() { "required_for" } else { "protocol_methods_required_for" };
        (differs || self.fault == "required" && !is_demanded(list)).then(|| {
            CapabilityProfileMismatch.because(format!("it is for a verifier with {assumed}"))
        })
    }
}

impl Turn<'_> {
    pub(super) async fn send_signing_vector(&mut self) -> Flow<Seen> {
        let all = self
            .step
            .spec
            .vector
            .as_ref()
            .ok_or("this task is made from the bundle's vectors, not written")?;
        let code = all["expected_outcome"]["error_code"].as_str().unwrap_or_default();
        let mut arguments: Value =
            serde_json::from_str(all["request"]["body"].as_str().unwrap_or_default())
                .unwrap_or(json!({}));
        // A vector's own account may be a live one, and its body is signed afresh in any case.
        if let Some(account) = arguments.get_mut("account") {
            *account = self.runner.account();
        }
        let tool = all["request"]["url"]
            .as_str()
            .and_then(|url| url.rsplit('/').next())
            .filter(|_| arguments.get("jsonrpc").is_none());
        let vector =
            Vector { all, fault: code.trim_start_matches("request_signature_"), tool, arguments };
        if self.step.spec.needs_digests.is_some_and(|needs| needs != self.requires_digests()) {
            return Err(PeerBranchTaken
                .because("the agent is graded on the vectors of the other signing profile")
                .into());
        }
        if self.agent.protocol != Protocol::Mcp {
            return Err(TransportUngradable.because("the vectors are sent over MCP").into());
        }
        vector.obstacle(&self.agent.capabilities["request_signing"]).map_or(Ok(()), Err)?;
        self.guard(&self.agent.client, tool.unwrap_or_default(), &vector.arguments).await?;
        let body = tool.map_or_else(
            || vector.arguments.clone(),
            |tool| json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": vector.arguments } }),
        );
        let (text, url) = (body.to_string(), &self.agent.endpoint);
        self.result.request = Some(body);
        // The cap on nonces comes before the signature's check, so a false signature must get the cap's error.
        let is_forged = ["invalid", "rate_abuse"].contains(&vector.fault);
        let headers = self.headers(&vector, &text, is_forged).await?;
        match all["requires_contract"].as_str() {
            Some("replay_window") if !post(url, headers.clone(), text.clone()).await?.ok => {
                return Err("the first of the two requests was refused".into());
            }
            Some("rate_abuse") => {
                for _ in 0..NONCE_CAP {
                    post(url, self.headers(&vector, &text, false).await?, text.clone()).await?;
                }
            }
            _ => {}
        }
        let seen = post(url, headers, text).await?;
        let holds = if code.is_empty() { seen.ok } else { seen.is_challenge_of(code) };
        let expected = if code.is_empty() { "2xx".to_owned() } else { format!("401 {code}") };
        let actual = format!("{} {}", seen.status.unwrap_or(0), seen.challenge());
        self.expect("The agent answers as the vector says", Outcome::of(holds, expected, actual));
        Ok(seen)
    }

    /// Whether the agent takes only signatures that cover the body's digest.
    fn requires_digests(&self) -> bool {
        self.agent.capabilities["request_signing"]["covers_content_digest"] == "required"
    }

    /// The vector's headers, with whatever is wrong in them still wrong. They are signed afresh, unless `is_forged`.
    async fn headers(&self, vector: &Vector<'_>, body: &str, is_forged: bool) -> Flow<HeaderMap> {
        let value = |text: &str| HeaderValue::from_str(text).map_err(|error| error.to_string());
        let mut headers = self.runner.client.session_headers().await?;
        headers.insert("accept", value("application/json, text/event-stream")?);
        for (name, text) in vector.all["request"]["headers"].as_object().into_iter().flatten() {
            headers.insert(
                HeaderName::try_from(name).map_err(|error| error.to_string())?,
                value(text.as_str().unwrap_or_default())?,
            );
        }
        let written = headers
            .get("signature-input")
            .and_then(|input| input.to_str().ok())
            .filter(|_| vector.fault != "header_malformed");
        let Some((label, input)) = written.and_then(|input| input.split_once('=')) else {
            return Ok(headers);
        };
        let (label, (input, others)) =
            (label.to_owned(), input.split_at(input.find(", ").unwrap_or(input.len())));
        let others = others.to_owned();

        let shift = jiff::Timestamp::now()
            .as_second()
            .saturating_sub(vector.all["reference_now"].as_i64().unwrap_or(0));
        let dated = Regex::new(r#"(created|expires)=([0-9]{1,12})|nonce="[^"]*""#)
            .map_err(|error| error.to_string())?;
        let fresh = |found: &Captures<'_>| match found
            .get(2)
            .and_then(|time| time.as_str().parse::<i64>().ok())
        {
            Some(time) => format!("{}={}", &found[1], time.saturating_add(shift)),
            None => format!("nonce=\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(uuid())),
        };
        let mut input = dated.replace_all(input, fresh).into_owned();
        if self.requires_digests()
            && !input.contains("content-digest")
            && !vector.fault.starts_with("components")
        {
            input = input.replacen(')', " \"content-digest\")", 1);
        }
        let base64 = if vector.all["signing_profile_version"] == "3.2" {
            BASE64_STANDARD
        } else {
            BASE64_URL_SAFE_NO_PAD
        };
        if input.contains("content-digest") && vector.fault != "digest_mismatch" {
            let digest =
                |algorithm| base64.encode(ring::digest::digest(algorithm, body.as_bytes()));
            let mut digests = format!("sha-256=:{}:", digest(&ring::digest::SHA256));
            let written = headers.get("content-digest").and_then(|written| written.to_str().ok());
            if written.is_some_and(|written| written.contains("sha-512=")) {
                digests += &format!(", sha-512=:{}:", digest(&ring::digest::SHA512));
            }
            headers.insert("content-digest", value(&digests)?);
        }
        headers.insert("signature-input", value(&format!("{label}={input}{others}"))?);
        if !is_forged {
            let components: Vec<_> =
                input.split(')').next().unwrap_or_default().split('"').skip(1).step_by(2).collect();
            let url = CanonicalUrl::parse(self.agent.endpoint.as_str())
                .map_err(|error| error.to_string())?;
            let base = signature_base("POST", &url, &headers, &components, &input)
                .ok_or("the vector lacks a header that it covers")?;
            let signature =
                self.key(&input)?.sign(base.as_bytes()).await.map_err(|error| error.to_string())?;
            let old =
                headers.get("signature").and_then(|old| old.to_str().ok()).unwrap_or_default();
            let others = &old[old.find(", ").unwrap_or(old.len())..];
            headers.insert(
                "signature",
                value(&format!("{label}=:{}:{others}", base64.encode(signature)))?,
            );
        }
        Ok(headers)
    }

    /// The test key that a signature names, or else the first.
    fn key(&self, input: &str) -> Flow<SigningKey> {
        let release = &self.step.story.release;
        let named = test_key(release, |id| input.contains(&format!("keyid={id}")));
        Ok(named.or_else(|_| test_key(release, |_| true))?)
    }
}
