//! Runs storyboards: YAML files that script a conversation with an agent and say what must hold.
//!
//! A [`Runner`] judges any agent from the wire alone. [`Runner::run_step`] is the primitive;
//! [`Runner::run_storyboard`] is built on it, and [`Runner::comply`] on that. Each gives plain data,
//! and a [`Report`] has views for a terminal, CI and a browser.

mod bundle;
mod check;
mod format;
mod probe;
mod report;
pub(crate) mod run;
mod value;

pub use self::bundle::{Archives, Bundle, PLATFORM_TYPES, PlatformType, Selection};
pub use self::format::{Reading, Step, Storyboard};
pub use self::probe::WebhookListener;
pub(crate) use self::report::terminal::Plain;
pub use self::report::{
    Cause, CheckResult, Counts, Extraction, Outcome, Place, Report, Skip, SkipReason, Status,
    StepResult, StoryboardResult, Verdict,
};
pub use self::run::{Context, Runner};
use crate::Result;
use crate::client::Client;

/// [`Runner::run_step`], with the default options.
///
/// # Errors
/// The agent cannot be reached, or refuses to list its tools.
pub async fn run_step(
    client: &Client,
    step: Step<'_>,
    context: Context,
) -> Result<(StepResult, Context)> {
    Runner::new(client).run_step(step, context).await
}

/// [`Runner::run_storyboard`], with the default options.
///
/// # Errors
/// As for [`run_step`].
pub async fn run_storyboard(client: &Client, story: &Storyboard) -> Result<StoryboardResult> {
    Runner::new(client).run_storyboard(story).await
}

/// [`Runner::comply`], with the default options.
///
/// # Errors
/// As for [`run_step`] and [`Bundle::select`].
pub async fn comply(client: &Client, bundle: &Bundle, selection: &Selection) -> Result<Report> {
    Runner::new(client).comply(bundle, selection).await
}

impl Storyboard {
    /// Runs this storyboard alone, with the default options.
    ///
    /// # Errors
    /// As for [`run_step`].
    pub async fn run(&self, client: &Client) -> Result<Report> {
        Runner::new(client).run(std::slice::from_ref(self)).await
    }
}
