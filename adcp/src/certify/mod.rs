//! Proves, field by field, that what a selling agent confirms is true at its ad server.
//!
//! [The guide](crate::guide::certify) says what is tried and what counts as proof.

mod certificate;
mod probes;
mod read_back;
mod samples;
mod script;
mod session;
mod survey;
mod traffic;
mod trials;

use std::time::{Duration, Instant};

pub use self::certificate::{Certificate, Finding, Leftover, Verdict};
use self::script::Script;
use self::session::Session;
use self::survey::Survey;
use crate::types::{AccountRef, CreativeToSync};
use crate::{Client, Error, Result};

/// Certifies the agent that a client calls, on a sandbox account. It writes to no other.
#[derive(Debug)]
#[must_use]
pub struct Certifier {
    client: Client,
    account: Option<AccountRef>,
    brand: Option<String>,
    product: Option<String>,
    budget: Option<f64>,
    creative: Option<CreativeToSync>,
    wait: Duration,
    with_staff: bool,
}

impl Certifier {
    /// A certifier for the agent that `client` calls, as the caller that it authenticates.
    pub fn new(client: &Client) -> Certifier {
        Certifier {
            client: client.clone(),
            account: None,
            brand: None,
            product: None,
            budget: None,
            creative: None,
            wait: Duration::from_secs(30),
            with_staff: false,
        }
    }

    /// Uses this account. The default is the sandbox account of `buyer.example`, or else the first that the agent lists.
    pub fn account(self, account: impl Into<AccountRef>) -> Certifier {
        Certifier { account: Some(account.into()), ..self }
    }

    /// Buys for the brand with this domain. The default is the account's.
    pub fn brand(self, domain: impl Into<String>) -> Certifier {
        Certifier { brand: Some(domain.into()), ..self }
    }

    /// Buys this product. The default is the first that takes an image, a video or a sound.
    pub fn product(self, id: impl Into<String>) -> Certifier {
        Certifier { product: Some(id.into()), ..self }
    }

    /// Gives each buy this budget, in the product's currency. The default is 1,000, or the product's minimum.
    pub fn budget(self, amount: f64) -> Certifier {
        Certifier { budget: Some(amount), ..self }
    }

    /// Syncs copies of this creative. The default names files that do not exist, which an ad server that fetches them refuses.
    pub fn creative(self, creative: CreativeToSync) -> Certifier {
        Certifier { creative: Some(creative), ..self }
    }

    /// Waits this long for each task. The default is 30 seconds.
    pub fn wait(self, wait: Duration) -> Certifier {
        Certifier { wait, ..self }
    }

    /// Also asks for the changes that the seller's staff make, and waits for each.
    pub fn with_staff(self) -> Certifier {
        Certifier { with_staff: true, ..self }
    }

    /// Runs the certification, and cancels what it has bought, whatever has failed.
    ///
    /// # Errors
    /// The agent cannot be reached. If it has no sandbox account for the caller, the certificate says so and does not hold.
    pub async fn run(&self) -> Result<Certificate> {
        self.run_until(&|| false).await
    }

    /// Like [`run`](Self::run), but goes on to the cancellations as soon as `is_stopping` says so.
    ///
    /// # Errors
    /// As for `run`.
    pub async fn run_until(&self, is_stopping: &(dyn Fn() -> bool + Sync)) -> Result<Certificate> {
        let (began, mut script) = (Instant::now(), Script::new(&self.client).await?);
        let cause = |error: &Error| error.for_staff().to_owned();
        let survey = match Box::pin(Survey::take(self, &script)).await {
            Ok(survey) => survey,
            Err(error) => {
                script.report.stopped = Some(cause(&error));
                return Ok(Certificate { report: script.report, ..Certificate::default() });
            }
        };
        script.values = survey.purchase.values();
        script.values.insert("package".into(), survey.purchase.package(survey.declared.is_none()));
        let mut session = Session {
            options: self,
            script,
            survey,
            fields: Vec::new(),
            open: Vec::new(),
            left: Vec::new(),
            shows_traffic: false,
            has_asked_upstream: false,
            has_waited_in_vain: false,
            is_stopping,
        };
        session.script.report.stopped = Box::pin(session.run()).await.err().as_ref().map(cause);
        session.script.begin("clean_up");
        Box::pin(session.cancel_all_but(&[])).await;
        session.script.report.duration_ms = began.elapsed().as_millis() as u64;
        Ok(session.into_certificate())
    }
}
