//! A creative agent's capabilities and the fields that it takes always agree.

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::upstream::NoUpstream;
use serde_json::{Value, json};

use crate::{BUYER, column, refusal};

struct Voices;

#[adcp::platform]
impl Platform for Voices {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("studio", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Creative for Voices {
    /// Gives back the brief that it got.
    #[applies(transformer_id, config)]
    async fn build_creative(
        &self,
        req: BuildCreativeRequest,
        _: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        let script = AssetUnion::from(TextAsset::new(req.message.unwrap_or_default()));
        let manifest = CreativeManifest::new([("script".to_owned(), script)]);
        done(BuildCreativeSingle::new(manifest.format_kind(CanonicalFormatKind::AudioHosted)))
    }

    async fn list_transformers(
        &self,
        _: ListTransformersRequest,
        _: &Ctx<Self>,
    ) -> Reply<ListTransformers> {
        let voice = |name| {
            Transformer::new(name, name)
                .output_capability_ids(["audio"])
                .pricing_options([VendorPricingOptionCpm::new("cpm", 1.0, "USD")])
        };
        done(ListTransformersResponse::new(["warm-a", "cold", "warm-b"].map(voice)))
    }
}

async fn start(creative: Value) -> Result<Spawned> {
    let keys = ApiKeys::new().key(BUYER, Caller::new("buyer"));
    Server::new(Voices, keys).capabilities(json!({ "creative": creative })).spawn().await
}

async fn call(agent: &Spawned, tool: &str, request: Value) -> Value {
    adcp_tests::shop::call(agent, BUYER, tool, request).await
}

#[tokio::test]
async fn a_declared_field_sets_its_capability_and_a_stated_capability_opens_its_fields() {
    let brief = json!({ "message": "Go further.", "target_capability_id": "audio" });
    let plain = start(json!({})).await.unwrap();
    let declared = call(&plain, "get_adcp_capabilities", json!({})).await;
    assert_eq!(declared["creative"]["supports_transformers"], true, "{declared}");
    assert_eq!(refusal(&call(&plain, "build_creative", brief.clone()).await).1, "message");

    let generative = start(json!({ "supports_generation": true })).await.unwrap();
    let built = call(&generative, "build_creative", brief).await;
    assert_eq!(built["creative_manifest"]["assets"]["script"]["content"], "Go further.", "{built}");

    let fault = start(json!({ "supports_transformers": false })).await.err().unwrap();
    assert!(format!("{fault:?}").contains("supports_transformers"), "{fault:?}");
}

#[tokio::test]
async fn transformers_are_filtered_and_paged_and_priced_only_on_request() {
    let agent = start(json!({})).await.unwrap();
    let mut request = json!({ "name_search": "WARM", "pagination": { "max_results": 1 } });
    let first = call(&agent, "list_transformers", request.clone()).await;
    assert_eq!(column(&first["transformers"], "pricing_options"), json!([null]), "{first}");
    request["pagination"]["cursor"] = first["pagination"]["cursor"].clone();
    let second = call(&agent, "list_transformers", request).await;
    assert_eq!(column(&second["transformers"], "name"), json!(["warm-b"]));
    assert_eq!(second["pagination"]["has_more"], false);
}
