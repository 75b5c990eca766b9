//! What the protocol demands around one tool's handler, in two typed halves.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Call;
use crate::platform::{Erased, Output, Step};
use crate::types::{Tool, ToolInfo, Wire};
use crate::{Error, Result};

pub(crate) type Request<S> = <<S as Service>::Tool as Tool>::Request;
pub(crate) type Response<S> = <<S as Service>::Tool as Tool>::Output;

/// The rules of a tool whose call may be deferred, or settled after its outcome was lost.
///
/// A tool that only reads and always answers at once is one function: see [`Registry::serve`](super::Registry::serve).
pub(crate) trait Service: Sized + 'static {
    type Tool: Tool;

    /// What `prepare` tells `finish`. It is stored in the journal, and with the task if the call is deferred.
    type Prepared: Serialize + DeserializeOwned + Send + Sync;

    /// What `execute` comes to, which is the tool's own output unless the call is delegated.
    type Outcome: Outcome;

    /// Whether `prepare` calls [`Call::check_fields`] itself, once it has dropped the values that change nothing.
    const CHECKS_FIELDS: bool = false;

    /// Whether the handler gets the fields that the schema does not define. The service must then store none.
    const KEEPS_UNDEFINED: bool = false;

    /// Whether `prepare` depends on the request alone, and so runs again in each attempt. The journal then has no copy of
    /// a request that may be long, unless the handler has steps to undo.
    const PREPARES_AGAIN: bool = false;

    /// Checks the request, and makes it the one that the handler is to get. It writes nothing upstream.
    fn prepare(
        request: &mut Request<Self>,
        call: Call<'_>,
    ) -> impl Future<Output = Result<Self::Prepared>> + Send;

    /// Has the request carried out. After an interruption it runs again, with what the first attempt prepared.
    fn execute(
        request: Request<Self>,
        prepared: &Self::Prepared,
        call: Call<'_>,
    ) -> impl Future<Output = Result<Step>> + Send {
        let _ = prepared;
        call.handler(Self::Tool::INFO, Box::new(request))
    }

    /// Records what was done and completes the response, at once or when the task ends.
    ///
    /// The upstream has acted by then, so an error here leaves the buyer's key claimed. It may run more than once.
    fn finish(
        prepared: Self::Prepared,
        outcome: Self::Outcome,
        call: Call<'_>,
    ) -> impl Future<Output = Result<Response<Self>>> + Send;

    /// Stands in for `prepare` where nothing that it made was kept, as for a request that is settled
    /// after a crash. The request has taken effect, so this should refuse nothing.
    fn recover(call: Call<'_>) -> impl Future<Output = Result<Self::Prepared>> + Send {
        async move { Self::prepare(&mut call.request::<Self::Tool>()?, call).await }
    }

    /// Runs before a deferred call's job is resumed.
    fn resuming(prepared: Self::Prepared, call: Call<'_>) {
        let _ = (prepared, call);
    }

    /// Runs when a deferred call ends in failure.
    fn failed(prepared: Self::Prepared, call: Call<'_>) -> impl Future<Output = Result<()>> + Send {
        let _ = (prepared, call);
        async { Ok(()) }
    }
}

/// The output of whichever tool carried a call out.
pub(crate) trait Outcome: Sized + Send {
    /// Gives back an output of another type.
    fn of(output: Box<dyn Output>) -> Result<Self, Box<dyn Output>>;
}

impl<W: Wire + Send + Sync + 'static> Outcome for W {
    fn of(output: Box<dyn Output>) -> Result<W, Box<dyn Output>> {
        output.downcast()
    }
}

/// The outcome of a call that is delegated to one of two tools.
pub(crate) enum Either<A, B> {
    First(A),
    Second(B),
}

impl<A: Outcome, B: Outcome> Outcome for Either<A, B> {
    fn of(output: Box<dyn Output>) -> Result<Self, Box<dyn Output>> {
        A::of(output).map(Either::First).or_else(|output| B::of(output).map(Either::Second))
    }
}

/// A service, of whichever tool.
pub(crate) trait AnyService: Send + Sync {
    /// `name` is that of the journal's entry for what `prepare` agrees, if the journal keeps it.
    fn run<'a>(
        &'a self,
        request: Erased,
        name: Option<String>,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<Step>>;

    fn checks_fields(&self) -> bool {
        false
    }

    fn keeps_undefined(&self) -> bool {
        false
    }

    fn prepares_again(&self) -> bool {
        false
    }

    /// Finishes a call whose output did not come through [`run`](Self::run).
    fn complete<'a>(
        &'a self,
        output: Box<dyn Output>,
        _: Call<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        Box::pin(async { Ok(output) })
    }

    fn resuming(&self, _: Call<'_>) -> Result<()> {
        Ok(())
    }

    fn failed<'a>(&'a self, _: Call<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

pub(super) struct Halves<S>(pub PhantomData<fn() -> S>);

/// A request as its handler is to get it, and what was prepared with it.
#[derive(Serialize, Deserialize)]
struct Agreement<P> {
    request: String,
    prepared: P,
}

/// The kind of the journal's entries for the agreements of a tool.
pub(super) fn agreement_of(tool: &ToolInfo) -> String {
    format!("agreement of {}", tool.name)
}

impl<S: Service> Halves<S> {
    fn stored(call: Call<'_>) -> Result<Option<S::Prepared>> {
        if let Some(text) = call.session.work.prepared.lock().get(S::Tool::INFO.name) {
            return Ok(Some(serde_json::from_str(text.get())?));
        }
        let first = agreement_of(S::Tool::INFO) + " 1";
        Ok(call.scope().journal.recall(&first)?.map(|own: Agreement<_>| own.prepared))
    }

    /// Prepares the request, or makes it the one that an earlier attempt prepared.
    async fn agree(
        request: &mut Request<S>,
        name: Option<String>,
        call: Call<'_>,
    ) -> Result<S::Prepared> {
        let journal = &call.scope().journal;
        if let Some(name) = &name
            && let Some(earlier) = journal.recall::<Agreement<S::Prepared>>(name)?
        {
            *request = Wire::read(super::envelope::parsed(earlier.request.as_bytes())?.root())?;
            return Ok(earlier.prepared);
        }
        let was_preparing = std::mem::replace(&mut journal.attempt().is_preparing, true);
        let prepared = S::prepare(request, call).await;
        journal.attempt().is_preparing = was_preparing;
        let prepared = prepared?;
        if let Some(name) = name {
            let request = String::from_utf8(request.to_vec()).map_err(Error::internal)?;
            journal.keep(&name, &Agreement { request, prepared: &prepared })?;
        }
        Ok(prepared)
    }

    async fn prepared(call: Call<'_>) -> Result<S::Prepared> {
        match Self::stored(call)? {
            Some(prepared) => Ok(prepared),
            None => S::recover(call).await,
        }
    }
}

impl<S: Service> AnyService for Halves<S> {
    fn run<'a>(
        &'a self,
        request: Erased,
        name: Option<String>,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<Step>> {
        Box::pin(async move {
            let mut request = typed::<S::Tool>(request)?;
            let prepared = Self::agree(&mut request, name, call).await?;
            match S::execute(*request, &prepared, call).await? {
                Step::Done(output) => {
                    let outcome = S::Outcome::of(output).map_err(|_| foreign::<S::Tool>())?;
                    let response = S::finish(prepared, outcome, call).await;
                    response.map(Step::done).map_err(|error| call.too_late(error))
                }
                waiting => {
                    let prepared = serde_json::value::to_raw_value(&prepared)?;
                    call.session.work.prepared.lock().insert(S::Tool::INFO.name.into(), prepared);
                    Ok(waiting)
                }
            }
        })
    }

    fn checks_fields(&self) -> bool {
        S::CHECKS_FIELDS
    }

    fn keeps_undefined(&self) -> bool {
        S::KEEPS_UNDEFINED
    }

    fn prepares_again(&self) -> bool {
        S::PREPARES_AGAIN
    }

    fn complete<'a>(
        &'a self,
        output: Box<dyn Output>,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        Box::pin(async move {
            let response = match S::Outcome::of(output) {
                Ok(outcome) => S::finish(Self::prepared(call).await?, outcome, call).await?,
                // An operator may settle a delegated call with the response of the buyer's own tool.
                Err(output) => output.of::<S::Tool>()?,
            };
            Ok(Box::new(response) as Box<dyn Output>)
        })
    }

    fn resuming(&self, call: Call<'_>) -> Result<()> {
        Self::stored(call)?.into_iter().for_each(|prepared| S::resuming(prepared, call));
        Ok(())
    }

    fn failed<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match Self::prepared(call).await {
                Ok(prepared) => S::failed(prepared, call).await,
                Err(error) if error.is_transient() => Err(error),
                // What could not even be prepared has left nothing to give back.
                Err(_) => Ok(()),
            }
        })
    }
}

/// Serves a tool in one piece.
pub(crate) type Serve<T> =
    for<'a> fn(<T as Tool>::Request, Call<'a>) -> BoxFuture<'a, Result<<T as Tool>::Output>>;

pub(super) struct AtOnce<T: Tool>(pub Serve<T>);

impl<T: Tool> AnyService for AtOnce<T> {
    fn run<'a>(
        &'a self,
        request: Erased,
        _: Option<String>,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<Step>> {
        Box::pin(async move { self.0(*typed::<T>(request)?, call).await.map(Step::done) })
    }
}

pub(super) fn typed<T: Tool>(request: Erased) -> Result<Box<T::Request>> {
    request.downcast().map_err(|_| Error::internal("a request reached another tool's service"))
}

fn foreign<T: Tool>() -> Error {
    Error::config(format!("the response is not one of {}", T::INFO.name))
}
