//! Why a step is skipped.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a step proved nothing.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skip {
    /// The kind of cause.
    pub reason: SkipReason,
    /// The cause.
    pub detail: String,
    /// The entry of the storyboard's `requires` that is not met, if that is the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requirement: Option<String>,
}

/// The kinds of cause for a skip. `Display` gives the name that reports use.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SkipReason {
    /// The step does not apply to this agent or run.
    NotApplicable,
    /// The agent does not declare a capability that the storyboard needs.
    CapabilityUnsupported,
    /// The agent does not offer OAuth.
    OauthNotAdvertised,
    /// The controller cannot force this state.
    ForceScenarioUnsupported,
    /// The controller cannot seed one of the fixtures.
    FixtureSeedUnsupported,
    /// The agent never answered `RATE_LIMITED`.
    RateLimitNotTriggered,
    /// The signing vector tests a form of URL that one endpoint cannot have.
    McpModeFlattensUrlEdges,
    /// The signing vector cannot be sent to an agent.
    TransportUngradable,
    /// The signing vector is for a verifier with other settings.
    CapabilityProfileMismatch,
    /// The storyboard has no steps.
    NoPhases,
    /// A step that this one depends on did not pass.
    PrerequisiteFailed,
    /// A fixture could not be seeded.
    ControllerSeedingFailed,
    /// The agent does not list the tool.
    MissingTool,
    /// The agent has no test controller.
    MissingTestController,
    /// The test kit has no asset that fits the agent's format.
    FixtureUnavailable,
    /// The agent has no product or price that fits a fixture.
    FixtureUnsatisfied,
    /// The step needs something of the runner that was not set up.
    UnsatisfiedContract,
    /// The step needs a contract that was not asked for.
    MissingTestKitContract,
    /// The agent took another branch that the storyboard allows.
    PeerBranchTaken,
    /// Another step gave the same state.
    PeerSubstituted,
    /// The run lacks something that the whole storyboard needs.
    RequirementUnmet,
    /// The phase's `skip_if` held.
    PhaseSkipped,
    /// The storyboard ended at an earlier step.
    StoryboardStopped,
    /// The step might have changed a live account.
    LiveGuard,
}

impl SkipReason {
    pub(crate) fn because(self, detail: impl Into<String>) -> Skip {
        Skip { reason: self, detail: detail.into(), requirement: None }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
