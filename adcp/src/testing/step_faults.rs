//! Breaks each step of a handler in turn, in every way, and has a test check the upstream after each.

use std::fmt;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::platform::faults::{Fault, Faults, Plan};
use crate::platform::{AccountKey, Caller, Platform};
use crate::server::{Agent, Server};
use crate::store::Store;
use crate::types::json::Doc;
use crate::types::tools::GetTaskStatus;
use crate::types::{GetTaskStatusRequest, GetTaskStatusResponse, TaskStatus, Tool, Wire};
use crate::{Error, Result};

const FAULTS: [Fault; 4] = [Fault::Refused, Fault::NeverSent, Fault::ResponseLost, Fault::Repeated];

/// How often a request is sent before it counts as stuck.
const TRIES: usize = 20;

/// How long a task may take.
const TASK_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(50);

/// An agent in the test's own process, whose [steps](crate::platform::Ctx::step) can be broken. See [the guide](crate::guide::steps#testing).
pub struct StepFaults {
    agent: Agent,
    caller: Caller,
    faults: Faults,
}

/// One request, and the fault that it met.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trial<T: Tool> {
    /// The request that was sent.
    pub request: T::Request,
    /// The step's name and its fault. The first trial has none.
    pub fault: Option<(String, Fault)>,
    /// What the buyer was told in the end. After an error, the upstream must have nothing of the request.
    pub outcome: Result<T::Output>,
}

impl<T: Tool> fmt::Display for Trial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", T::INFO.name, describe(self.fault.as_ref()))
    }
}

fn describe(fault: Option<&(String, Fault)>) -> String {
    fault.map_or("with no fault".to_owned(), |(step, fault)| {
        format!("with {fault:?} at the step `{step}`")
    })
}

impl StepFaults {
    /// Starts `server` with a store in memory and no listener. Its calls are those of `caller`.
    pub async fn start<P: Platform>(server: Server<P>, caller: Caller) -> Result<StepFaults> {
        let faults = Faults::default();
        let agent = server.store(Store::memory()).with_faults(faults.clone()).start().await?;
        Ok(StepFaults { agent, caller, faults })
    }

    /// Sends a request as a patient buyer would: again after a transient error, and following any task to its end.
    ///
    /// The outer error means that the request is stuck, or is for a live account.
    pub async fn call<T: Tool>(&self, request: &T::Request) -> Result<Result<T::Output>> {
        let mut response = self.send::<T>(request).await?;
        for _ in 1..TRIES {
            if !error_of(&response).is_some_and(|error| error.is_transient()) {
                break;
            }
            sleep(PAUSE).await;
            response = self.send::<T>(request).await?;
        }
        if let Some(error) = error_of(&response).filter(Error::is_transient) {
            return Err(self.stuck(&error).await);
        }
        let task = response.get(field!(GetTaskStatusResponse.task_id)).and_then(|id| id.as_str());
        if let Some(task) = task.filter(|_| response["status"] == TaskStatus::Submitted.as_str()) {
            response = self.follow(task).await?;
        }
        Ok(match error_of(&response) {
            Some(error) => Err(error),
            None => Ok(Wire::from_value(&response)?),
        })
    }

    /// Sends one request with no fault, and then one for each of its steps and each [`Fault`]. It says how many it sent.
    ///
    /// `request` gives a new request each time, with a new key. `check` compares the upstream with what
    /// the buyer was told. It is an error if a request has no steps, is stuck, or fails without a refusal.
    pub async fn each<T: Tool>(
        &self,
        mut request: impl AsyncFnMut() -> Result<T::Request>,
        mut check: impl AsyncFnMut(&Trial<T>) -> Result<()>,
    ) -> Result<usize> {
        let (mut plan, mut count) = (vec![None], 0);
        while let Some(fault) = plan.pop() {
            let request = request().await?;
            let failure = |why: &dyn fmt::Display| {
                Error::internal(format!("{} {}: {why}", T::INFO.name, describe(fault.as_ref())))
            };
            *self.faults.0.lock() = Plan { next: fault.clone(), met: Vec::new() };
            let outcome = self.call::<T>(&request).await.map_err(|error| failure(&error))?;
            let left = std::mem::take(&mut *self.faults.0.lock());
            match (&outcome, &fault) {
                (
                    Err(error),
                    None | Some((_, Fault::NeverSent | Fault::ResponseLost | Fault::Repeated)),
                ) => {
                    return Err(failure(error));
                }
                _ if left.next.is_some() => {
                    return Err(failure(&"the handler did not reach that step"));
                }
                _ if left.met.is_empty() => return Err(failure(&"the handler made no step")),
                (_, None) => {
                    let each = left
                        .met
                        .iter()
                        .flat_map(|step| FAULTS.map(|own| Some((step.clone(), own))));
                    plan = each.rev().collect();
                }
                _ => {}
            }
            check(&Trial { request, fault: fault.clone(), outcome })
                .await
                .map_err(|error| failure(&error))?;
            count += 1;
        }
        Ok(count)
    }

    async fn send<T: Tool>(&self, request: &T::Request) -> Result<serde_json::Value> {
        let (engine, text) = (&self.agent.engine, request.to_vec());
        let doc = Doc::parse(&text).map_err(Error::internal)?;
        let key = doc.root().get(field!(ListAccountsRequest.account)).and_then(AccountKey::read);
        if !engine.resolve(&self.caller, key.as_ref()).await?.identity().mode.is_test() {
            return Err(Error::config("steps are broken only for a sandbox or mock account"));
        }
        let sealed = engine.dispatch(&self.caller, T::INFO.name, doc.root()).await;
        sealed
            .map_err(|_| Error::config(format!("the agent does not offer {}", T::INFO.name)))?
            .to_value()
    }

    /// The result of a task, once it has one.
    async fn follow(&self, task: &str) -> Result<serde_json::Value> {
        let (poll, end) =
            (GetTaskStatusRequest::new(task).include_result(true), Instant::now() + TASK_TIMEOUT);
        while Instant::now() < end {
            let mut status = self.send::<GetTaskStatus>(&poll).await?;
            if GetTaskStatusResponse::from_value(&status)?.completed_at.is_some() {
                return Ok(status[field!(GetTaskStatusResponse.result)].take());
            }
            sleep(PAUSE).await;
        }
        Err(self.stuck(&Error::internal("its task did not end")).await)
    }

    /// Says why a request is stuck, in the words that an operator would get.
    async fn stuck(&self, last: &Error) -> Error {
        let held = crate::server::Claims::new(self.agent.engine.store.clone()).list().await;
        let reason = held.ok().and_then(|mut all| all.pop()?.reason);
        Error::internal(format!("the request is stuck: {}", reason.unwrap_or(last.to_string())))
    }
}

fn error_of(response: &serde_json::Value) -> Option<Error> {
    Error::from_value(response.get(field!(ListAccountsResponse.adcp_error))?)
}
