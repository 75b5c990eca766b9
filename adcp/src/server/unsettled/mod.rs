//! The operator's view of the requests that are neither finished nor undone.

mod held;
mod setback;

use std::time::Duration;

use serde_json::Value;

pub(crate) use self::held::Subject;
pub use self::held::{Held, HeldStep};
pub(crate) use self::setback::Setback;
use super::idempotency::record::{Header, KIND, REMEMBERED, State};
use super::lease;
use super::registry::stored_tool;
use super::tasks::{self, Ruling, Task};
use crate::platform::journal::Journal;
use crate::platform::timer::{self, StoredTimer};
use crate::platform::{Origin, TaskRef, parts_of};
use crate::schema::Schemas;
use crate::store::{Commit, Record, Store, Write, decode, now};
use crate::types::json::Doc;
use crate::types::{ErrorCode, Wire};
use crate::{Error, Result};

/// The longest replay window that an agent may have.
const WEEK: i64 = 7 * 86_400_000;

/// A timer that has failed is due again within this many milliseconds.
const SOON: i64 = 600_000;

/// How often, and how far apart, a verdict waits for an attempt that is running.
const TRIES: usize = 50;
const PAUSE: Duration = Duration::from_millis(200);

/// Lists and settles the held claims in a store. Agents may be serving from it meanwhile.
#[derive(Clone, Debug)]
pub struct Claims(Store);

/// What an operator found at the upstream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing took effect, or staff have removed what did. The key is freed, so the buyer's next retry runs the handler.
    NotDone,
    /// It took effect, and this is what the handler would have answered.
    Done(Value),
    /// It took effect, but what it made has since been deleted.
    Purged,
}

impl Claims {
    /// The claims in `store`.
    pub fn new(store: Store) -> Claims {
        Claims(store)
    }

    /// Every held claim, oldest first.
    pub async fn list(&self) -> Result<Vec<Held>> {
        let mut all = Vec::new();
        for (record, header) in self.claims().await? {
            let (tenant, parts) = parts_of(&record.key.scope)?;
            let (id, whose) =
                (header.upstream_key(&record.key), serde_json::from_value(parts.into())?);
            let mut held = Held { tenant, ..Held::new(id, header.tool, whose, header.at)? };
            if let Some(run) = &header.run {
                let stored = (run.journal.as_str(), Header::read(&record)?.1);
                held.describe(&self.0, stored, run.setback.as_ref()).await?;
            }
            all.push(held);
        }
        for (record, task) in self.tasks().await? {
            let (id, whose) = (
                task.claim_id(&record.key.id),
                (task.caller.name().into(), task.mode, task.account.clone()),
            );
            let mut held = Held::new(id, task.call.tool.clone(), whose, task.created)?;
            let stored = (task.journal_id(&record.key.id), task.call.input.as_bytes());
            held.describe(&self.0, stored, task.setback.as_ref()).await?;
            all.push(Held { tenant: task.tenant, task_id: Some(record.key.id), ..held });
        }
        for (_, timer) in self.timers().await? {
            let Origin { caller, mode, account, tenant, .. } = timer.origin;
            let began = timer.setback.as_ref().map_or(0, |own| own.since);
            let mut held = Held::new(
                timer.run.clone(),
                timer.job.name,
                (caller.name().into(), mode, account),
                began,
            )?;
            held.describe(&self.0, (&timer.run, &[]), timer.setback.as_ref()).await?;
            all.push(Held { tenant, ..held });
        }
        all.sort_by_key(|held| held.began);
        Ok(all)
    }

    /// Settles the claim `id`. A verdict that is refused changes nothing. `Operator::settle` also records its author.
    pub async fn settle(&self, id: &str, verdict: Verdict) -> Result<()> {
        self.settle_with(id, verdict, &[]).await
    }

    /// The same, with further writes in its commit.
    pub(crate) async fn settle_with(
        &self,
        id: &str,
        verdict: Verdict,
        further: &[Write],
    ) -> Result<()> {
        for _ in 0..TRIES {
            let claim = self
                .claims()
                .await?
                .into_iter()
                .find(|(record, own)| own.upstream_key(&record.key) == id);
            let task = self
                .tasks()
                .await?
                .into_iter()
                .find(|(record, own)| own.claim_id(&record.key.id) == id);
            let timer = self.timers().await?.into_iter().find(|(_, own)| own.run == id);
            let writes = match (claim, task, timer) {
                (Some((record, header)), ..) => self.settle_claim(record, header, &verdict).await?,
                (_, Some((record, task)), _) => {
                    let journal = Journal::read(&self.0, task.journal_id(&record.key.id)).await?;
                    check_quiet(&verdict, journal.last_quiet().unwrap_or(0))?;
                    settle_task(record, task, &verdict)?
                }
                (.., Some((record, timer))) => self.settle_timer(record, &timer, &verdict).await?,
                _ => {
                    return Err(Error::new(
                        ErrorCode::ReferenceNotFound,
                        "no held claim has this id",
                    ));
                }
            };
            if !writes.is_empty()
                && self.0.commit([&writes, further].concat()).await? == Commit::Done
            {
                return Ok(());
            }
            tokio::time::sleep(PAUSE).await;
        }
        Err(Error::new(
            ErrorCode::InvalidState,
            "the agent is trying the request now: look again when it has ended",
        ))
    }

    /// The writes that settle a claim. There are none while an attempt has it.
    async fn settle_claim(
        &self,
        record: Record,
        header: Header,
        verdict: &Verdict,
    ) -> Result<Vec<Write>> {
        if header.is_running(record.due) {
            return Ok(Vec::new());
        }
        check_quiet(verdict, header.quiet)?;
        let settled = |state, output: &[u8]| {
            let header = Header {
                state,
                at: now(),
                holder: 0,
                run: None,
                is_waiting: false,
                ..header.clone()
            };
            header.write(&record.key, output).expires(header.at + WEEK + REMEMBERED)
        };
        let write = match verdict {
            Verdict::NotDone => header.freed(&record.key),
            Verdict::Done(output) => {
                settled(State::Settled, &checked(&header.tool, output.clone())?)
            }
            Verdict::Purged => settled(State::Purged, &[]),
        };
        let mut writes = vec![write.if_version(record.version)];
        if let Some(run) = &header.run {
            writes.extend(Journal::read(&self.0, &run.journal).await?.closing(false).await?);
        }
        Ok(writes)
    }

    /// The writes that end a timer, whatever the verdict, since nobody waits for its outcome.
    async fn settle_timer(
        &self,
        record: Record,
        timer: &StoredTimer,
        verdict: &Verdict,
    ) -> Result<Vec<Write>> {
        if lease::is_held(timer.holder, record.due) {
            return Ok(Vec::new());
        }
        let journal = Journal::read(&self.0, &timer.run).await?;
        check_quiet(verdict, journal.last_quiet().unwrap_or(0))?;
        Ok([
            journal.closing(false).await?,
            vec![Write::delete(record.key).if_version(record.version)],
        ]
        .concat())
    }

    /// The timers whose steps are neither finished nor undone.
    async fn timers(&self) -> Result<Vec<(Record, StoredTimer)>> {
        let records = self.0.due(timer::KIND, now() + SOON, usize::MAX).await?.into_iter();
        let timers =
            records.filter_map(|record| decode(&record).ok().map(|own: StoredTimer| (record, own)));
        Ok(timers.filter(|(_, own)| own.setback.is_some()).collect())
    }

    /// The claims that an attempt has left unfinished. A read's claim expires by itself, and is never held.
    async fn claims(&self) -> Result<Vec<(Record, Header)>> {
        let mut held = Vec::new();
        for record in self.0.due(KIND, i64::MAX, usize::MAX).await? {
            // The worker logs a record that cannot be read. It must not hide the others.
            let Ok((header, _)) = Header::read(&record) else { continue };
            let has_failed = header.run.as_ref().is_some_and(|run| run.setback.is_some());
            if record.expires.is_none() && (has_failed || !header.is_running(record.due)) {
                held.push((record, header));
            }
        }
        Ok(held)
    }

    /// The tasks whose steps are neither finished nor undone.
    async fn tasks(&self) -> Result<Vec<(Record, Task)>> {
        let records = self.0.due(tasks::KIND, i64::MAX, usize::MAX).await?.into_iter();
        // Most have none, and are not worth reading whole.
        let records = records.filter(|own| {
            str::from_utf8(&own.value).is_ok_and(|text| text.contains("\"setback\":"))
        });
        let tasks =
            records.filter_map(|record| decode(&record).ok().map(|task: Task| (record, task)));
        Ok(tasks.filter(|(_, task)| task.setback.is_some() && task.ruling.is_none()).collect())
    }
}

/// Refuses to take it that nothing happened while a write may still be on its way.
fn check_quiet(verdict: &Verdict, quiet: i64) -> Result<()> {
    if matches!(verdict, Verdict::NotDone) && now() < quiet {
        let seconds = (quiet - now()) / 1000 + 1;
        let why =
            format!("the request's write may yet reach the upstream: look again in {seconds} s");
        return Err(Error::new(ErrorCode::InvalidState, why));
    }
    Ok(())
}

/// The write that has a task end as the operator says. There is none while a run has it.
fn settle_task(record: Record, mut task: Task, verdict: &Verdict) -> Result<Vec<Write>> {
    if lease::is_held(task.holder, record.due) {
        return Ok(Vec::new());
    }
    task.ruling = Some(match verdict {
        Verdict::Done(output) => {
            let text = checked(&task.call.tool, output.clone())?;
            Ruling::Done(String::from_utf8(text).map_err(Error::internal)?)
        }
        Verdict::NotDone | Verdict::Purged => Ruling::NotDone,
    });
    let reference = TaskRef { scope: record.key.scope, id: record.key.id };
    Ok(vec![task.write(&reference, Some(now()))?.if_version(record.version)])
}

/// The bytes of `output`, if it is a successful answer of `tool`.
fn checked(tool: &str, output: Value) -> Result<Vec<u8>> {
    let info = stored_tool(tool)?;
    let refuse = |why: String| {
        Error::new(
            ErrorCode::InvalidRequest,
            format!("this is not a successful answer of {tool}: {why}"),
        )
    };
    let Value::Object(mut members) = output else {
        return Err(refuse("it is not an object".into()));
    };
    if let Some(member) =
        ["errors", field!(ListAccountsResponse.adcp_error), field!(GetTaskStatusResponse.task_id)]
            .into_iter()
            .find(|member| members.contains_key(*member))
    {
        return Err(refuse(format!("it has `{member}`")));
    }
    let bytes = members.to_vec();
    members.entry("status").or_insert_with(|| "completed".into());
    let whole = members.to_vec();
    let doc = Doc::parse(&whole).map_err(|error| refuse(error.to_string()))?;
    let schema = Schemas::pinned().get(info.response_schema).map_err(Error::config)?;
    schema.validate(doc.root()).map_err(|issues| {
        refuse(issues.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
    })?;
    Ok(bytes)
}
