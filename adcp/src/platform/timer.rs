//! Work that is stored for a later time, and runs for one account with no buyer present.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::journal::Setback;
use super::{Ctx, HasJob, Job, Origin, Platform, Scope};
use crate::Result;
use crate::store::{Key, Write};

pub(crate) const KIND: &str = "timer";

/// Handles the timer `T`. List it on the `Platform` impl: `#[adcp::platform(timers(T))]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no handler for the timer `{T}`",
    note = "add `impl Timer<{T}> for {Self}`"
)]
pub trait Timer<T: Serialize + DeserializeOwned + Send + 'static>: Platform {
    /// Runs when the timer is due, on one node, for the account that set it and in its mode.
    ///
    /// It runs again after a transient error or a crash, so a write that must happen once goes in a [step](Ctx::step).
    fn fire(&self, timer: T, cx: &Ctx<Self>) -> impl Future<Output = Result<()>> + Send;
}

/// A timer as it is stored. Its record is due when it is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredTimer {
    pub origin: Origin,
    pub job: Job,
    /// Tells this setting of the timer from any other, and names its journal.
    pub run: String,
    /// The attempt that holds it until its record is due.
    pub holder: Option<u64>,
    pub failures: u32,
    /// Why its steps are neither finished nor undone, if they are not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

impl StoredTimer {
    pub fn key(scope: &Scope, job: &str, id: &str) -> Key {
        Key::new(KIND, scope.of_account(), super::scope_of(&[job, id]))
    }

    /// The write that sets the account's timer `id` of this job's kind, in place of any earlier one.
    pub fn set(scope: &Scope, id: &str, at: Timestamp, job: Job) -> Result<Write> {
        let (key, run) =
            (Self::key(scope, &job.name, id), uuid::Uuid::new_v4().simple().to_string());
        let timer = StoredTimer {
            origin: Origin::of(scope),
            job,
            run,
            holder: None,
            failures: 0,
            setback: None,
        };
        Ok(Write::put(key, serde_json::to_vec(&timer)?).due(at.as_millisecond()))
    }
}

impl<P: Platform> Ctx<P> {
    /// Has [`Timer::fire`] run at `at`, for this caller and account. It replaces an earlier timer of this type and `id`.
    pub async fn set_timer<T>(&self, id: &str, at: Timestamp, timer: T) -> Result<()>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        P: HasJob<T> + Timer<T>,
    {
        let job = Job { name: <P as HasJob<T>>::NAME.into(), state: serde_json::to_value(timer)? };
        self.commit(StoredTimer::set(self.scope(), id, at, job)?).await
    }

    /// Removes the timer of this type and `id`, if there is one.
    pub async fn cancel_timer<T>(&self, id: &str) -> Result<()>
    where
        P: HasJob<T>,
    {
        self.commit(Write::delete(StoredTimer::key(self.scope(), <P as HasJob<T>>::NAME, id))).await
    }

    async fn commit(&self, write: Write) -> Result<()> {
        self.scope().trail.writes_record()?;
        self.scope().store.commit(vec![write]).await?;
        Ok(())
    }
}
