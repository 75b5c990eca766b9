//! What the first stored format kept with a deferred purchase or change.

use super::buys::Approval;
use crate::Result;
use crate::server::Call;

/// The approval that was given before the task was deferred.
pub(crate) fn approval(call: Call<'_>) -> Result<Option<Approval>> {
    let noted = call.noted("governance_approval")?;
    Ok(noted.map(|(binding, planned_delivery)| Approval { binding, planned_delivery }))
}
