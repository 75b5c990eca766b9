//! Typed calls: one method for each tool of the generated table.

use std::borrow::Borrow;

use adcp_types::{
    ErrorCode, Tool, ToolInfo, Wire, for_each_tool,
    json::{Doc, Node, Value},
    tools,
};

use super::{
    Client, Done, Outcome, Question, SavedTask, Task,
    answer::Answer,
    retry::Repeat,
    rpc::text,
    step::{self, Step},
};
use crate::{Error, Result, wire::Version};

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
    account: Option<Value>,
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
    /// a change is repeated only to an agent that promises to know its idempotency key.
    pub async fn call<T: Tool>(&self, request: impl Borrow<T::Request>) -> Result<Outcome<T>> {
        let input = request.borrow().to_vec();
        self.typed(input, None).await
    }

    pub(super) async fn typed<T: Tool>(
        &self,
        input: Vec<u8>,
        question: Option<&Question>,
    ) -> Result<Outcome<T>> {
        let request = Box::pin(self.prepare(T::INFO, input, question)).await?;
        let paused = question.and_then(|question| question.paused.as_ref());
        let attempt = || async {
            let answer = self.attempt(T::INFO.name, &request.input, paused).await?;
            self.outcome(&answer, &request)
        };
        let outcome = Box::pin(self.retrying(request.repeat(), attempt)).await;
        if outcome.as_ref().is_err_and(|error| *error.code() == ErrorCode::VersionUnsupported) {
            self.forget_declared().await;
        }
        outcome
    }

    /// A request with the fields that the client adds to it.
    pub(super) async fn as_sent(&self, tool: &ToolInfo, input: Vec<u8>) -> Result<Vec<u8>> {
        Ok(Box::pin(self.prepare(tool, input, None)).await?.input)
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
            let major = self.settings.release.unwrap_or_else(Version::current).major;
            added.push((field!(SyncAccountsRequest.adcp_version), self.release(&declared)?.into()));
            added.push((field!(SyncAccountsRequest.adcp_major_version), major.into()));
        }
        if let Some(hooks) = self.settings.hooks.as_ref().filter(|_| tool.deferrable) {
            added.push((
                field!(SyncAccountsRequest.push_notification_config),
                hooks.registration(self.url(), key),
            ));
        }
        let conversation = question
            .and_then(|question| question.data.get(field!(ListAccountsResponse.context_id)));
        added.extend(conversation.map(|id| (field!(ListAccountsResponse.context_id), id.clone())));
        added.retain(|(name, _)| request.get(name).is_none());

        let account = request.get("account").map(Node::to_value);
        let replayed_by = key.filter(|_| matches!(repeat, Repeat::Replayed(_))).map(str::to_owned);
        let harmless = matches!(repeat, Repeat::Harmless);
        for (name, value) in added {
            input.pop();
            let comma = if input.len() > 1 { "," } else { "" };
            input.extend(format!(r#"{comma}"{name}":{value}}}"#).bytes());
        }
        Ok(Prepared { input, account, replayed_by, harmless })
    }

    fn outcome<T: Tool>(&self, answer: &Answer, request: &Prepared) -> Result<Outcome<T>> {
        let json = answer.found.data.clone().unwrap_or_default();
        let doc = (!json.is_empty()).then(|| step::parse(&json)).transpose()?;
        let data = doc.as_ref().map(Doc::root);
        Ok(match (step::of_answer(T::INFO.name, answer, data)?, data) {
            (Step::Done, Some(data)) => Outcome::Done(Done::read(json.clone(), data)?),
            (Step::Pending(id), Some(data)) => {
                let saved = SavedTask::new(self, T::INFO.name, id, request.account.clone());
                Outcome::Pending(Task::new(self.clone(), saved, step::warnings(data)))
            }
            _ => Outcome::NeedsInput(Question {
                client: self.clone(),
                data: data.map(Node::to_value).unwrap_or_default(),
                note: answer.found.note.clone(),
                paused: answer.found.open.clone(),
            }),
        })
    }
}
