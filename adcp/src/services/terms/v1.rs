//! What the first stored format kept with a deferred `update_media_buy`.

use crate::Result;
use crate::domain::terms::CancellationCharge;
use crate::server::Call;

/// The charge that was quoted when the task was deferred.
pub(crate) fn charge(call: Call<'_>) -> Result<Option<CancellationCharge>> {
    call.noted("cancellation_charge")
}
