//! `control_media_buy`, as an `update_media_buy`. The two name their fields alike, so errors need no moving.

use super::accepted;
use super::handover::{self, Handover};
use crate::domain::proposals::{Plan, change_terms, mapping};
use crate::platform::Step;
use crate::server::{Call, Service};
use crate::types::tools::{ControlMediaBuy, UpdateMediaBuy};
use crate::types::{
    ControlMediaBuyRequest, ControlMediaBuySuccess, ErrorCode, UpdateMediaBuySuccess,
};
use crate::{Error, Result};

pub(super) struct Control;

impl Service for Control {
    type Tool = ControlMediaBuy;
    type Prepared = ();
    type Outcome = UpdateMediaBuySuccess;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(_: &mut ControlMediaBuyRequest, call: Call<'_>) -> Result<()> {
        Handover::<ControlMediaBuy>::check(call)
    }

    async fn execute(request: ControlMediaBuyRequest, (): &(), call: Call<'_>) -> Result<Step> {
        match handover::to::<UpdateMediaBuy>(call, mapping::update(&request)?).await {
            Err(error) if *error.code() == ErrorCode::RequoteRequired => {
                Err(naming_term(error, accepted_plan(call, &request.media_buy_id).await))
            }
            step => step,
        }
    }

    async fn finish(
        (): (),
        changed: UpdateMediaBuySuccess,
        call: Call<'_>,
    ) -> Result<ControlMediaBuySuccess> {
        let plan = accepted_plan(call, &changed.media_buy_id).await;
        let affected = changed.affected_packages.iter().flatten().map(|own| &own.package_id);
        let mut response =
            ControlMediaBuySuccess::new(&changed.media_buy_id, changed.revision.unwrap_or(1))
                .affected_package_ids(affected)
                .available_actions(handover::actions(
                    call,
                    changed.available_actions.iter().flatten(),
                    plan.as_ref().map(Plan::terms),
                ));
        response.media_buy_status = changed.media_buy_status;
        response.implementation_date = changed.implementation_date;
        response.warnings = changed.warnings;
        // A cancellation's charge is in here.
        response.ext = changed.ext;
        Ok(response)
    }

    async fn recover(_: Call<'_>) -> Result<()> {
        Ok(())
    }
}

/// The buy's accepted proposal. It only gives the ids of terms, so a control does not fail for want of it.
async fn accepted_plan(call: Call<'_>, id: &str) -> Option<Plan> {
    accepted::stored(call, id).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a control's response names no change terms");
        None
    })
}

/// Has the refusal of a control that is out of bounds name the change term that sets them.
fn naming_term(error: Error, plan: Option<Plan>) -> Error {
    let Some((mut details, plan)) = error.detail_data().cloned().zip(plan) else { return error };
    let action = details[field!(ActionNotAllowed.attempted_action)].as_str();
    let Some(term) = action.and_then(|action| change_terms::find(plan.terms(), action)) else {
        return error;
    };
    details[field!(RequoteRequired.change_term_id)] = term.term_id.as_str().into();
    error.details(details)
}
