//! The old rules' way to the verifier.

use serde_json::Value;

use crate::server::Call;
use crate::server::rules::values::typed;
use crate::types::CreativeToSync;
use crate::{Error, Result};

pub(crate) async fn refutations(
    call: Call<'_>,
    creatives: &[(String, &Value)],
    trial: bool,
) -> Result<Vec<Option<Error>>> {
    let all: Vec<CreativeToSync> =
        creatives.iter().map(|own| typed(own.1)).collect::<Result<_>>()?;
    let all: Vec<_> = creatives.iter().map(|own| own.0.clone()).zip(&all).collect();
    crate::services::creatives::claims::refutations(call, &all, trial).await
}
