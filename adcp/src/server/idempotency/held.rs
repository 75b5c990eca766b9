//! The operator's view of claims whose outcome was lost.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::record::{Header, KIND, REMEMBERED, State};
use crate::mode::Mode;
use crate::schema::Schemas;
use crate::store::{Commit, Record, Store, Write, now};
use crate::types::json::Doc;
use crate::types::{self, ErrorCode, Wire};
use crate::{Error, Result};

/// The longest replay window that an agent may have.
const WEEK: i64 = 7 * 86_400_000;

/// Lists and settles the held claims in a store. Agents may be serving from it meanwhile.
#[derive(Clone, Debug)]
pub struct Claims(Store);

/// A request that may or may not have taken effect. The buyer's retries get `IDEMPOTENCY_IN_FLIGHT`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Held {
    /// Names the claim. It is the key that the upstream was offered, [`Ctx::idempotency_key`](crate::platform::Ctx::idempotency_key).
    pub id: String,
    /// The tool that was called.
    pub tool: String,
    /// The caller's name.
    pub caller: String,
    /// The account's mode, which says which upstream to look at.
    pub mode: Mode,
    /// The account's id.
    pub account: String,
    /// The account's tenant. It is none if the caller used the account before it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// When the last attempt began.
    pub began: Timestamp,
}

/// What an operator found at the upstream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing took effect. The key is freed, so the buyer's next retry runs the handler.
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
        let describe = |(record, header): (Record, Header)| {
            let (tenant, parts) = crate::platform::parts_of(&record.key.scope)?;
            let (caller, mode, account) = serde_json::from_value(parts.into())?;
            let began = Timestamp::from_millisecond(header.at).map_err(Error::internal)?;
            Ok(Held {
                id: header.upstream_key(&record.key),
                tool: header.tool,
                caller,
                mode,
                account,
                tenant,
                began,
            })
        };
        self.lapsed().await?.into_iter().map(describe).collect()
    }

    /// Settles the claim `id`. A verdict that is refused changes nothing.
    pub async fn settle(&self, id: &str, verdict: Verdict) -> Result<()> {
        let gone = || Error::new(ErrorCode::ReferenceNotFound, "no held claim has this id");
        let mut lapsed = self.lapsed().await?.into_iter();
        let (record, header) = lapsed
            .find(|(record, header)| header.upstream_key(&record.key) == id)
            .ok_or_else(gone)?;
        let settled = |state, output: &[u8]| {
            let header = Header { state, at: now(), holder: 0, ..header.clone() };
            header.write(&record.key, output).expires(header.at + WEEK + REMEMBERED)
        };
        let write = match verdict {
            Verdict::NotDone if now() < header.quiet => {
                let seconds = (header.quiet - now()) / 1000 + 1;
                let why = format!(
                    "the request's write may yet reach the upstream: look again in {seconds} s"
                );
                return Err(Error::new(ErrorCode::InvalidState, why));
            }
            Verdict::NotDone => Write::delete(record.key.clone()),
            Verdict::Done(output) => settled(State::Settled, &checked(&header.tool, output)?),
            Verdict::Purged => settled(State::Purged, &[]),
        };
        match self.0.commit(vec![write.if_version(record.version)]).await? {
            Commit::Done => Ok(()),
            Commit::Conflict => Err(gone()),
        }
    }

    /// A read's claim expires by itself, and is never held.
    async fn lapsed(&self) -> Result<Vec<(Record, Header)>> {
        let records = self.0.due(KIND, now(), usize::MAX).await?;
        let held = records.into_iter().filter(|record| record.expires.is_none());
        held.map(|record| Ok((record.clone(), Header::read(&record)?.0))).collect()
    }
}

/// The bytes of `output`, if it is a successful answer of `tool`.
fn checked(tool: &str, output: Value) -> Result<Vec<u8>> {
    let info =
        types::tool(tool).ok_or_else(|| Error::config(format!("this build has no tool {tool}")))?;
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
