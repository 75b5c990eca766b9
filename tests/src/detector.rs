//! A provenance verifier on loopback.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// The bearer that a [`Detector`] takes.
pub const TOKEN: &str = "the-sellers-token-for-its-verifier";

/// Finds AI in a creative whose assets have the text `generated-true`, is unsure of one with
/// `doubtful`, and fails on one with `unreadable`.
#[derive(Clone, Debug, Default)]
pub struct Detector {
    /// The requests that it has evaluated.
    pub asked: Arc<Mutex<Vec<Value>>>,
}

impl Detector {
    /// Serves it until the result is dropped.
    pub async fn spawn(&self) -> Spawned {
        let keys = ApiKeys::new().key(TOKEN, Caller::new("seller"));
        Server::new(self.clone(), keys).spawn().await.expect("the detector starts")
    }
}

#[adcp::platform]
impl Platform for Detector {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Creative for Detector {
    async fn get_creative_features(
        &self,
        req: GetCreativeFeaturesRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetCreativeFeatures> {
        let manifest = req.creative_manifest.to_value();
        let shows = |text| manifest["assets"].to_string().contains(text);
        if shows("unreadable") {
            return Err(Error::invalid("/creative_manifest", "the asset cannot be read"));
        }
        self.asked.lock().push(req.to_value());
        let confidence = if shows("doubtful") { 0.6 } else { 0.95 };
        let result = json!({ "feature_id": "ai_generated", "value": shows("generated-true"), "confidence": confidence });
        let mut answer =
            json!({ "results": [result], "detail_url": "https://detector.example/private" });
        let oversight = &manifest["provenance"]["human_oversight"];
        if (oversight == "directed" || oversight == "edited")
            && manifest["provenance"]["disclosure"]["required"] == false
        {
            answer["audit_observations"] = json!([{
                "code": "OVERSIGHT_DISCLOSURE_CARVEOUT_CLAIMED", "severity": "audit-worthy", "recovery": "informational",
                "field": "creative_manifest.provenance.disclosure.required", "message": "No disclosure, on a person's word.",
                "details": {
                    "agent_url": "https://detector.example",
                    "claimed_value": { "human_oversight": oversight, "disclosure_required": false },
                },
                "ext": { "tenant": "private" },
            }]);
        }
        done(GetCreativeFeaturesSuccess::from_value(&answer)?)
    }
}
