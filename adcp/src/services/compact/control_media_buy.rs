//! `control_media_buy`, as an `update_media_buy`. The two name their fields alike, so errors need no moving.

use super::handover::{self, Handover};
use crate::Result;
use crate::domain::proposals::mapping;
use crate::platform::Step;
use crate::server::{Call, Service};
use crate::types::tools::{ControlMediaBuy, UpdateMediaBuy};
use crate::types::{ControlMediaBuyRequest, ControlMediaBuySuccess, UpdateMediaBuySuccess};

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
        handover::to::<UpdateMediaBuy>(call, mapping::update(&request)?).await
    }

    async fn finish(
        (): (),
        changed: UpdateMediaBuySuccess,
        call: Call<'_>,
    ) -> Result<ControlMediaBuySuccess> {
        let affected = changed.affected_packages.iter().flatten().map(|own| &own.package_id);
        let mut response =
            ControlMediaBuySuccess::new(&changed.media_buy_id, changed.revision.unwrap_or(1))
                .affected_package_ids(affected)
                .available_actions(handover::actions(
                    call,
                    changed.available_actions.iter().flatten(),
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
