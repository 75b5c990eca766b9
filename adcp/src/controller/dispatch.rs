//! `comply_test_controller`: its gate, and the dispatch of its scenarios.

use serde_json::{Value, json};

use super::{Controller, Refusal};
use crate::platform::{AccountKey, Caller, Step};
use crate::server::envelope::{self, Sealed};
use crate::server::overlay::TestController;
use crate::server::{Call, ControllerDenied, Engine, admit_to_controller};
use crate::types::json::{Doc, Node};
use crate::types::tools::ComplyTestController;
use crate::types::{ErrorCode, Tool, Wire};
use crate::wire::Version;
use crate::{Error, Result};

impl Controller {
    /// Serves a caller that may see the controller. A live target is denied whatever else is wrong with the request.
    pub(super) async fn control(
        &self,
        engine: &Engine,
        caller: &Caller,
        input: Node<'_>,
        version: Version,
    ) -> Result<Sealed> {
        // A reference that names no account, such as `{"sandbox": true}`, means the caller's home account.
        let key = input.get("account").and_then(AccountKey::read);
        let mut session = engine.open(caller, key.clone(), version, Default::default()).await;
        // An account that is about to be seeded cannot resolve yet, so the home account stands for it.
        let text = |node: Option<Node<'_>>| Some(node?.as_str()?.to_owned());
        let seeded = text(input.get("params").and_then(|params| params.get("account_id")));
        if text(input.get("scenario")).as_deref() == Some("seed_account")
            && key == seeded.map(AccountKey::Id)
            && session.as_ref().is_err_and(|error| *error.code() == ErrorCode::AccountNotFound)
        {
            session = engine.open(caller, None, version, Default::default()).await;
        }
        let session = session.ok();
        let mode = session.as_ref().map(|session| session.scope.account.mode);
        let (Ok(()), Some(session)) = (admit_to_controller(mode), session) else {
            return Ok(forbidden(version));
        };
        if let Err(error) = engine.validate(ComplyTestController::INFO, input, version) {
            let mut members = Refusal::invalid_params(error.message()).members();
            members["adcp_error"] = error.to_value();
            return Ok(envelope::failure_with(members, version));
        }
        let call = Call { engine, session: &session, tool: ComplyTestController::INFO, input };
        match engine.guarded(call.scope(), run(self, call)).await? {
            Ok(mut members) => {
                members["success"] = true.into();
                let sealed = envelope::seal(call, &members)?;
                engine.commit(call, &[]).await?;
                Ok(sealed)
            }
            Err(refusal) => Ok(envelope::failure_with(refusal.members(), version)),
        }
    }
}

/// Runs the adopter's handler of the scenario, and then the SDK's.
async fn run(controller: &Controller, call: Call<'_>) -> Result<Result<Value, Refusal>> {
    let name = call.input.get("scenario").and_then(Node::as_str).unwrap_or_default();
    if name == "list_scenarios" {
        super::runs::note(call).await?;
        return Ok(Ok(json!({ "scenarios": controller.scenarios(call.engine, call.mode()) })));
    }
    let mut answer = Err(Refusal::new(
        "UNKNOWN_SCENARIO",
        "this agent has no such scenario; `list_scenarios` names them",
    ));
    if call.engine.own_scenarios.names.contains(&name) {
        let request = Box::new(call.request::<ComplyTestController>()?);
        let Step::Done(output) = call.session.handle(call.engine, call.tool, request).await? else {
            return Err(Error::config("a controller scenario must answer at once"));
        };
        answer = Refusal::or_members(output.of::<ComplyTestController>()?.to_value());
        if answer.is_err() {
            return Ok(answer);
        }
    }
    let empty = Doc::parse(b"{}").map_err(Error::internal)?;
    let params = call.input.get("params").unwrap_or(empty.root());
    if name == super::TRAFFIC && !call.engine.own_scenarios.replace_defaults {
        return Ok(controller.traffic.query(params, call));
    }
    let scenarios: Vec<_> =
        controller.defaults(call.engine, call.mode()).filter(|(known, _)| *known == name).collect();
    // Scenarios may share a name, each for its own kind of entity. The first that finds the entity answers.
    for (_, scenario) in scenarios {
        answer = scenario(params, call).await;
        if !answer.as_ref().is_err_and(Refusal::is_not_found) {
            break;
        }
    }
    Ok(answer)
}

/// One answer that fits both the controller's own form and the protocol's error.
fn forbidden(version: Version) -> Sealed {
    let mut members = Refusal::new("FORBIDDEN", ControllerDenied::MESSAGE).members();
    members["adcp_error"] =
        Error::new(ErrorCode::PermissionDenied, ControllerDenied::MESSAGE).to_value();
    envelope::failure_with(members, version)
}
