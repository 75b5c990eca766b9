//! Where the test controller attaches. The pipeline and the services know nothing more of it.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::envelope::Sealed;
use super::service::typed;
use super::{Call, Engine, Flow, Registry, Work};
use crate::Result;
use crate::domain::fields::{Fields, Handling};
use crate::mode::Mode;
use crate::platform::{Caller, Erased, Output, Scope, Step};
use crate::types::Tool;
use crate::types::ToolInfo;
use crate::types::json::Node;
use crate::wire::Version;

/// Serves `comply_test_controller`, and says which accounts have an overlay.
pub(crate) trait TestController: Send + Sync {
    /// The holder that a caller's accounts in `mode` share, if they have an overlay.
    fn pool(&self, caller: &Caller, mode: Mode) -> Option<String>;

    /// Edits what the resolver said of an account that has an overlay.
    fn wrap_account<'a>(&'a self, scope: &'a mut Scope, work: &'a Work) -> Running<'a, ()>;

    /// Answers a test account's read with what the upstream alone reports, if it asks for that.
    fn read_upstream<'a>(&'a self, _: Call<'a>) -> Option<Running<'a, Step>> {
        None
    }

    /// The release to serve a caller with an overlay, for a `pin` that is refused to any other.
    fn release_for(&self, _: &ToolInfo, _pin: &str) -> Option<Version> {
        None
    }

    /// The names of the scenarios for an account in `mode`.
    fn scenarios(&self, engine: &Engine, mode: Mode) -> Vec<&'static str>;

    /// Answers a caller that may see the controller.
    fn serve<'a>(
        &'a self,
        engine: &'a Engine,
        caller: &'a Caller,
        input: Node<'a>,
        version: Version,
    ) -> BoxFuture<'a, Result<Sealed>>;

    /// Whether all of the caller's accounts in the call's mode see the task of a deferred call.
    fn shares_task(&self, call: Call<'_>, deferred: &crate::platform::Deferred) -> bool;

    /// Whether a webhook may be registered with no `operation_id`.
    fn waives_operation_id(
        &self,
        call: Call<'_>,
        webhook: &crate::types::PushNotificationConfig,
    ) -> bool;

    /// Takes note of the upstream calls that a request has made.
    fn observe(&self, scope: &Scope);
}

type Running<'a, T> = BoxFuture<'a, Result<T>>;
type Before = Box<dyn for<'a> Fn(Erased, Call<'a>) -> Running<'a, Erased> + Send + Sync>;
type Instead = Box<dyn for<'a> Fn(Erased, Call<'a>) -> Running<'a, Step> + Send + Sync>;
type After =
    Box<dyn for<'a> Fn(Box<dyn Output>, Call<'a>) -> Running<'a, Box<dyn Output>> + Send + Sync>;

/// What stands around one tool for an account that has an overlay.
#[derive(Default)]
pub(crate) struct Wrappers {
    pub(super) request: Option<Before>,
    pub(super) handler: Option<Instead>,
    pub(super) response: Option<After>,
    /// The fields that the wrapped handler takes, if those are more than the adapter's own.
    pub(super) fields: Option<Fields>,
    pub(super) input_schema: Option<fn(&mut Value)>,
}

/// For the controller. A tool has at most one wrapper of each kind.
impl Registry {
    /// Edits a request of `T` before its service sees it.
    pub fn wrap_request<T: Tool>(
        &mut self,
        edit: for<'a> fn(T::Request, Call<'a>) -> Running<'a, T::Request>,
    ) {
        self.tools[T::INFO.index].wrappers.request = Some(Box::new(move |request, call| {
            Box::pin(
                async move { Ok(Box::new(edit(*typed::<T>(request)?, call).await?) as Erased) },
            )
        }));
    }

    /// Stands in for the adapter's handler of `T`, whichever service calls it. It reaches the
    /// handler itself by [`Call::bare_adapter`]. A job that is resumed does not come through it.
    pub fn wrap_handler<T: Tool>(
        &mut self,
        handler: for<'a> fn(T::Request, Call<'a>) -> Running<'a, Flow<T>>,
    ) {
        self.tools[T::INFO.index].wrappers.handler = Some(Box::new(move |request, call| {
            Box::pin(async move { handler(*typed::<T>(request)?, call).await.map(Flow::step) })
        }));
    }

    /// Edits a response of `T` after its service, at once or when its task ends.
    pub fn wrap_response<T: Tool>(
        &mut self,
        edit: for<'a> fn(T::Output, Call<'a>) -> Running<'a, T::Output>,
    ) {
        self.tools[T::INFO.index].wrappers.response = Some(Box::new(move |output, call| {
            Box::pin(async move { Ok(Box::new(edit(output.of::<T>()?, call).await?) as _) })
        }));
    }

    /// Edits the input schema of `T` in `tools/list`.
    pub fn wrap_input_schema<T: Tool>(&mut self, edit: fn(&mut Value)) {
        self.tools[T::INFO.index].wrappers.input_schema = Some(edit);
    }

    /// Gives the accounts that have an overlay this [setting](Call::setting) in place of the agent's own.
    pub fn allow_setting<S: Clone + Send + Sync + 'static>(&mut self, setting: S) {
        self.allowed_settings.insert(setting);
    }

    /// Has the wrapped handler of `T` take the fields at these pointers, though the adapter does not.
    pub fn allow_fields<T: Tool>(&mut self, pointers: &[&'static str]) {
        let tool = &mut self.tools[T::INFO.index];
        let fields = tool.wrappers.fields.get_or_insert_with(|| tool.fields.clone());
        for pointer in pointers {
            if let Err(fault) = fields.declare((Handling::Applies, pointer)) {
                tracing::error!("an allowance of {}: {fault}", T::INFO.name);
            }
        }
    }
}
