//! A storyboard file, as it is written. Members that only describe are left in `other`.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

pub(crate) type Object = Map<String, Value>;

/// Reads a member whose `null` differs from its absence.
fn given<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

/// Reads a member that may be written with nothing after its colon.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::<T>::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Debug, Deserialize)]
pub(crate) struct File {
    pub id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub title: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub summary: String,
    pub track: Option<String>,
    pub introduced_in: Option<Value>,
    #[serde(default, deserialize_with = "or_empty")]
    pub required_tools: Vec<String>,
    #[serde(default)]
    pub required_any_of_tools: Vec<ToolFamily>,
    #[serde(default)]
    pub requires: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub requires_scenarios: Vec<String>,
    pub requires_capability: Option<Spanned<Predicate>>,
    #[serde(default)]
    pub requires_all_capabilities: Vec<Spanned<Predicate>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub prerequisites: Prerequisites,
    #[serde(default, deserialize_with = "or_empty")]
    pub fixtures: Fixtures,
    pub fixture_resolution: Option<FixtureResolution>,
    pub creative_build_probe: Option<BuildProbe>,
    #[serde(default, deserialize_with = "or_empty")]
    pub context: Object,
    pub invariants: Option<Spanned<Value>>,
    pub default_agent: Option<String>,
    pub phases: Vec<Phase>,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ToolFamily {
    pub tools: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Prerequisites {
    pub test_kit: Option<String>,
    #[serde(default)]
    pub controller_seeding: bool,
}

/// A test on one member of the agent's capabilities.
#[derive(Debug, Deserialize)]
pub(crate) struct Predicate {
    pub path: String,
    #[serde(default, deserialize_with = "given")]
    pub equals: Option<Value>,
    pub present: Option<bool>,
    pub contains: Option<Value>,
    pub not_contains: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Fixtures {
    pub accounts: Vec<Spanned<Object>>,
    pub buyer_agents: Vec<Spanned<Object>>,
    pub products: Vec<Spanned<Object>>,
    pub pricing_options: Vec<Spanned<Object>>,
    pub creative_formats: Vec<Spanned<Object>>,
    pub creatives: Vec<Spanned<Object>>,
    pub plans: Vec<Spanned<Object>>,
    pub media_buys: Vec<Spanned<Object>>,
    /// The seller that a storyboard for buyers has the runner play.
    pub fixture_publisher: Option<Value>,
}

/// Asks for a format that the agent builds, and an input that is valid for it.
#[derive(Debug, Deserialize)]
pub(crate) struct BuildProbe {
    pub context_prefix: String,
    pub message: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct FixtureResolution {
    pub products: Vec<Resolution>,
    pub pricing_options: Vec<Resolution>,
}

/// How a product or price that the storyboard names is to be had from the agent.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Resolution {
    pub handle: String,
    pub product_handle: Option<String>,
    pub strategies: Option<Vec<Strategy>>,
    #[serde(default, rename = "match")]
    pub clauses: Vec<Clause>,
    #[serde(default)]
    pub allow_reuse: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    Seed,
    Discover,
    /// No way to construct a product or a price is specified, so this never finds one.
    Construct,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Clause {
    pub path: String,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
    #[serde(default, rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<Clause>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operator {
    Equals,
    Present,
    ContainsAll,
    AnyMatch,
    CanonicalFormatSatisfies,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Phase {
    pub id: Spanned<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub title: String,
    #[serde(default)]
    pub optional: bool,
    pub skip_if: Option<Spanned<String>>,
    pub requires_capability: Option<Spanned<Predicate>>,
    pub depends_on: Option<Vec<String>>,
    pub branch_set: Option<BranchSet>,
    #[serde(default, deserialize_with = "or_empty")]
    pub steps: Vec<Spanned<StepSpec>>,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug, Deserialize)]
pub(crate) struct BranchSet {
    pub id: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct StepSpec {
    pub id: String,
    #[serde(deserialize_with = "or_empty")]
    pub title: String,
    pub task: String,
    pub task_default: Option<String>,
    pub agent: Option<String>,
    pub expected: Option<String>,
    pub stateful: bool,
    pub expect_error: bool,
    pub negative_path: Option<String>,
    /// The request breaks its schema on purpose.
    pub sample_request_skip_schema: bool,
    /// Complete the request although it is to be refused.
    pub enrich_request: bool,
    pub omit_account: bool,
    pub omit_idempotency_key: bool,
    /// Call the tool even though the agent does not list it.
    pub unlisted: bool,
    pub requires_tool: Option<String>,
    pub requires_contract: Option<String>,
    pub response_schema_ref: Option<String>,
    pub auth: Option<Value>,
    pub sample_request: Option<Object>,
    #[serde(deserialize_with = "or_empty")]
    pub context_inputs: Vec<ContextInput>,
    #[serde(deserialize_with = "or_empty")]
    pub context_outputs: Vec<Spanned<ContextOutput>>,
    #[serde(deserialize_with = "or_empty")]
    pub validations: Vec<Spanned<Check>>,
    pub invariants: Option<Spanned<Value>>,
    pub not_applicable_if: Option<Value>,
    pub contributes: bool,
    pub contributes_to: Option<String>,
    pub contributes_if: Option<Spanned<String>>,
    #[serde(alias = "peer_substitutes_for")]
    pub provides_state_for: Option<Value>,
    pub parallel_dispatch: Option<ParallelDispatch>,
    pub rate_limit_trip: Option<RateLimitTrip>,

    pub triggered_by: Option<String>,
    pub filter: Option<Value>,
    pub timeout_seconds: Option<f64>,
    pub expect_idempotency_key: Option<bool>,
    pub expect_max_deliveries_per_logical_event: Option<usize>,
    pub expect_min_deliveries: Option<usize>,
    pub webhook_payload_schema_ref: Option<String>,
    pub retry_trigger: RetryTrigger,
    pub vector_ref: Option<String>,

    pub source: Option<String>,
    pub source_path: Option<String>,
    pub macro_template: Option<String>,
    pub catalog_bindings: Vec<CatalogBinding>,
    #[serde(alias = "require_all_bindings_observed")]
    pub require_every_binding_observed: Option<bool>,

    /// Set on a step that was made from a fixture.
    #[serde(skip)]
    pub seed: Option<Seed>,
    /// Set on a step that was made from a request-signing vector.
    #[serde(skip)]
    pub vector: Option<Value>,
    /// Where a bundle has the vectors in both profiles, whether this one is for a verifier that requires digests.
    #[serde(skip)]
    pub needs_digests: Option<bool>,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug)]
pub(crate) struct Seed {
    pub scenario: &'static str,
    pub params: Object,
    pub resolution: Option<Resolution>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ContextInput {
    pub key: String,
    pub inject_at: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ContextOutput {
    #[serde(alias = "name")]
    pub key: String,
    pub path: Option<String>,
    pub generate: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ParallelDispatch {
    pub count: usize,
    pub same_idempotency_key: Option<bool>,
    pub barrier_timeout_ms: Option<u32>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct RateLimitTrip {
    pub trip_target_task: String,
    pub trip_target_sample_request: Object,
    pub max_attempts: usize,
    pub replay_max_wait_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct RetryTrigger {
    pub count: Option<usize>,
    pub http_status: Option<u16>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CatalogBinding {
    #[serde(rename = "macro")]
    pub name: String,
    pub vector_name: Option<String>,
    pub raw_value: Option<String>,
    pub expected_encoded: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Check {
    pub check: String,
    pub id: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub description: String,
    pub severity: Severity,
    pub expires_after_version: Option<String>,
    pub path: Option<String>,
    #[serde(deserialize_with = "given")]
    pub value: Option<Value>,
    pub allowed_values: Vec<Value>,
    pub pattern: Option<String>,
    pub context_key: Option<String>,
    pub min: Option<usize>,
    pub max: Option<usize>,

    pub source: Option<RefSet>,
    pub target: Option<RefSet>,
    pub match_keys: Vec<String>,
    pub scope: Option<RefScope>,
    pub on_out_of_scope: Option<String>,

    pub min_count: Option<usize>,
    pub endpoint_pattern: Option<String>,
    pub purpose_filter: Vec<String>,
    pub payload_must_contain: Vec<PayloadRule>,
    pub identifier_paths: Vec<String>,
    pub attestation_mode_required: Option<String>,
    pub since: Option<String>,

    #[serde(flatten)]
    pub other: Object,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    #[default]
    Required,
    Advisory,
}

#[derive(Debug, Deserialize)]
pub(crate) struct RefSet {
    pub from: String,
    pub path: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct RefScope {
    pub key: String,
    pub equals: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct PayloadRule {
    pub path: String,
    #[serde(default, rename = "match")]
    pub test: PayloadTest,
    #[serde(default)]
    pub value: Value,
    #[serde(default)]
    pub allowed_values: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PayloadTest {
    #[default]
    Present,
    Equals,
    ContainsAny,
}

impl RetryTrigger {
    /// How many deliveries the receiver refuses.
    pub fn refusals(self) -> usize {
        self.count.unwrap_or(3)
    }
}

impl StepSpec {
    /// How many deliveries show that a refused webhook is sent again.
    pub fn least_deliveries(&self) -> usize {
        self.expect_min_deliveries.unwrap_or(2)
    }

    /// The steps of the same phase whose state this one can supply in their place.
    pub fn stands_in_for(&self) -> impl Iterator<Item = &str> {
        let named = self.provides_state_for.as_ref();
        named
            .map_or(&[][..], crate::storyboard::value::one_or_many)
            .iter()
            .filter_map(Value::as_str)
    }
}

/// The numbers of a semantic version.
pub(crate) fn version_numbers(version: &str) -> Option<[u64; 3]> {
    let numbers = version.split(['-', '+']).next()?.split('.').map(|number| number.parse().ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}
