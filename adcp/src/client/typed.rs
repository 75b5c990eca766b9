//! Typed calls: one method for each tool of the generated table.

use std::borrow::Borrow;

use adcp_types::{
    ErrorCode, Tool, ToolInfo, Wire, for_each_tool,
    json::{Doc, Node},
    tools,
};
use bytes::Bytes;

use super::{
    Client, Done, Outcome, Question, SavedTask, Task,
    answer::Answer,
    retry::Repeat,
    step::{self, Step},
    stop::Stops,
};
use crate::wire::members::text;
use crate::{Error, Result, schema::Schemas};

macro_rules! methods {
    ($($Domain:ident $name:literal { $($Tool:ident $method:ident $Request:ident $summary:literal;)* })*) => {$(
        #[doc = concat!("The tools of the `", $name, "` domain. Each is [`call`](Client::call) for one tool.")]
        impl Client {$(
            #[doc = $summary]
            pub async fn $method(
                &self,
                request: impl Borrow<adcp_types::$Request>,
            ) -> Result<Outcome<tools::$Tool>> {
                self.call::<tools::$Tool>(request).await
            }
        )*}
    )*};
}

for_each_tool!(methods);

/// A request, ready to be sent as often as need be.
struct Prepared {
    input: Vec<u8>,
    /// What its task, if it gets one, is followed by.
    call: SavedTask,
    schemas: Schemas,
    /// The idempotency key, if the agent will know a repeat by it.
    replayed_by: Option<String>,
    harmless: bool,
}

impl Prepared {
    fn repeat(&self) -> Repeat<'_> {
        match &self.replayed_by {
            Some(key) => Repeat::Replayed(key),
            None if self.harmless => Repeat::Harmless,
            None => Repeat::Unsafe,
        }
    }
}

impl Client {
    /// Calls the tool `T`.
    ///
    /// The request is sent with the negotiated release, and with the [receiver](Self::receiver)'s
    /// address if the tool can finish later. Transient errors are retried with the same bytes, but
    /// a change is repeated only to an agent that promises to know its idempotency key. A request
    /// that breaks its schema is not sent.
    pub async fn call<T: Tool>(&self, request: impl Borrow<T::Request>) -> Result<Outcome<T>> {
        self.typed(tidy::<T>(request.borrow()), None).await
    }

    pub(super) async fn typed<T: Tool>(
        &self,
        input: Vec<u8>,
        question: Option<&Question>,
    ) -> Result<Outcome<T>> {
        let request = Box::pin(self.prepare(T::INFO, input, question)).await?;
        let outcome = self.send_prepared(&request, question).await;
        #[cfg(feature = "media-buy")]
        if outcome.as_ref().is_err_and(|error| error.code().as_str() == super::answer::NO_TOOL)
            && let Some((tool, input)) = Box::pin(self.as_compact(T::INFO, &request.input)).await?
        {
            let mut compact = Box::pin(self.prepare(tool, input, question)).await?;
            (compact.call.tool, compact.call.sent_as) =
                (T::INFO.name.into(), Some(tool.name.into()));
            return self.send_prepared(&compact, question).await.map_err(super::compact::advise);
        }
        outcome
    }

    async fn send_prepared<T: Tool>(
        &self,
        request: &Prepared,
        question: Option<&Question>,
    ) -> Result<Outcome<T>> {
        let paused = question.and_then(|question| question.paused.as_ref());
        let attempt = || async {
            let answer = self.attempt(request.call.wire_tool(), &request.input, paused).await?;
            self.outcome(&answer, request)
        };
        let outcome = Box::pin(self.retrying(request.repeat(), attempt)).await;
        if outcome.as_ref().is_err_and(|error| *error.code() == ErrorCode::VersionUnsupported) {
            self.forget_declared().await;
        }
        outcome
    }

    /// A request with the fields that the client adds to it.
    #[cfg(all(feature = "client", feature = "governance"))]
    pub(super) async fn as_sent<T: Tool>(&self, request: &T::Request) -> Result<Vec<u8>> {
        Ok(Box::pin(self.prepare(T::INFO, tidy::<T>(request), None)).await?.input)
    }

    async fn prepare(
        &self,
        tool: &ToolInfo,
        mut input: Vec<u8>,
        question: Option<&Question>,
    ) -> Result<Prepared> {
        let declared = self.declared().await?;
        let doc = Doc::parse(&input).map_err(|error| {
            Error::invalid(error.pointer(), format!("the request was not sent: {error}"))
        })?;
        let request = doc.root();
        let key = text(request, field!(SyncAccountsRequest.idempotency_key));
        let repeat = self.repeat(&declared, Some(tool), key)?;

        let mut added = Vec::new();
        if request.get(field!(SyncAccountsRequest.adcp_version)).is_none()
            && request.get(field!(SyncAccountsRequest.adcp_major_version)).is_none()
        {
            added = self.version_fields(&declared, tool.name)?;
        }
        let mut call = SavedTask::new(self, tool.name, request.get("account").map(Node::to_value));
        call.stops = Stops::of(tool.name, request);
        // A feed is always read at once, and a seller may refuse a webhook for it.
        let is_feed = text(request, "buying_mode") == Some("wholesale");
        if let Some(hooks) = self.settings.hooks.as_ref().filter(|_| tool.deferrable && !is_feed) {
            let registration = hooks.registration(self.url(), key);
            let operation = registration[field!(PushNotificationConfig.operation_id)].as_str();
            call.operation_id = operation.map(str::to_owned);
            added.push((field!(SyncAccountsRequest.push_notification_config), registration));
        }
        let conversation = question
            .and_then(|question| question.data.get(field!(ListAccountsResponse.context_id)));
        added.extend(conversation.map(|id| (field!(ListAccountsResponse.context_id), id.clone())));
        added.retain(|(name, _)| request.get(name).is_none());

        let named = text(request, field!(SyncAccountsRequest.adcp_version)).map(str::to_owned);
        let schemas =
            declared.schemas(&named.map_or_else(|| self.release(&declared, tool.name), Ok)?);
        let replayed_by = key.filter(|_| matches!(repeat, Repeat::Replayed(_))).map(str::to_owned);
        let harmless = matches!(repeat, Repeat::Harmless);
        for (name, value) in added {
            input.pop();
            let comma = if input.len() > 1 { "," } else { "" };
            input.extend(format!(r#"{comma}"{name}":{value}}}"#).bytes());
        }
        check(tool, &input, &schemas)?;
        Ok(Prepared { input, call, schemas, replayed_by, harmless })
    }

    fn outcome<T: Tool>(&self, answer: &Answer, request: &Prepared) -> Result<Outcome<T>> {
        let json = answer.found.data.clone().unwrap_or_default();
        let doc = (!json.is_empty()).then(|| step::parse(&json)).transpose()?;
        let data = doc.as_ref().map(Doc::root);
        let step = step::of_answer(request.call.wire_tool(), answer, data)?;
        if matches!(step, Step::Done) {
            return finish(&request.call, json.clone(), Some(&request.schemas)).map(Outcome::Done);
        }
        Ok(match request.call.clone().following(step) {
            Some(saved) => {
                let warnings = data.map(step::warnings).unwrap_or_default();
                Outcome::Pending(Task::new(self.clone(), saved, warnings))
            }
            None => Outcome::NeedsInput(Question {
                client: self.clone(),
                data: data.map(Node::to_value).unwrap_or_default(),
                note: answer.found.note.clone(),
                paused: answer.found.open.clone(),
            }),
        })
    }
}

/// A request's JSON, without the nulls that came with parts copied from a response.
pub(super) fn tidy<T: Tool>(request: &T::Request) -> Vec<u8> {
    let input = request.to_vec();
    let has_null = input.windows(5).any(|own| own == b":null");
    let doc = has_null.then(|| Doc::parse(&input).ok()).flatten();
    let tidied = doc.and_then(|own| T::Request::read_without_idle_nulls(own.root()).ok());
    tidied.map_or(input, |own| own.to_vec())
}

/// Refuses a request that is valid neither in the current release nor in the agent's.
fn check(tool: &ToolInfo, input: &[u8], theirs: &Schemas) -> Result<()> {
    let doc = step::parse(input)?;
    let issues = |schemas: &Schemas| {
        schemas.get(tool.request_schema).ok().map(|own| own.validate(doc.root()).err())
    };
    match issues(Schemas::pinned()).flatten() {
        Some(found) if issues(theirs) != Some(None) => {
            let first = found.first().map(ToString::to_string).unwrap_or_default();
            let message = format!("the request was not sent, since it breaks the schema: {first}");
            Err(Error::new(ErrorCode::InvalidRequest, message).issues(found))
        }
        _ => Ok(()),
    }
}

/// Reads the result of a `call` that has finished.
pub(super) fn finish<T: Tool>(
    call: &SavedTask,
    json: Bytes,
    schemas: Option<&Schemas>,
) -> Result<Done<T>> {
    let doc = step::parse(&json)?;
    call.stops.iter().try_for_each(|stops| stops.check(doc.root()))?;
    #[cfg(feature = "media-buy")]
    if let Some(tool) = &call.sent_as {
        let older = super::compact::older_response(tool, doc.root().to_value()).to_vec();
        let done = Done::<T>::read(json.clone(), step::parse(&older)?.root(), None)?;
        return Ok(match adcp_types::tool(tool).zip(schemas) {
            Some((tool, schemas)) => done.given_by(tool, doc.root(), schemas),
            None => done,
        });
    }
    Done::read(json.clone(), doc.root(), schemas)
}
