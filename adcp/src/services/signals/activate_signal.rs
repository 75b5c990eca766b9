//! `activate_signal`. A seat and a deactivation reach only a handler that declares them.

use crate::Result;
use crate::domain::signals::hide_early_keys;
use crate::server::Call;
use crate::server::service::Service;
use crate::types::tools::ActivateSignal;
use crate::types::{ActivateSignalRequest, ActivateSignalSuccess};

pub(super) struct Activation;

impl Service for Activation {
    type Tool = ActivateSignal;
    type Prepared = ();
    type Outcome = ActivateSignalSuccess;

    async fn prepare(_: &mut ActivateSignalRequest, _: Call<'_>) -> Result<()> {
        Ok(())
    }

    async fn finish(
        (): (),
        mut activated: ActivateSignalSuccess,
        _: Call<'_>,
    ) -> Result<ActivateSignalSuccess> {
        hide_early_keys(&mut activated.deployments);
        Ok(activated)
    }
}
