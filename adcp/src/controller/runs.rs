//! Whether a caller is running storyboards, which cannot wait for a person as a developer can.
//!
//! A runner lists the scenarios before its first step, and seeds products as it goes.

use crate::Result;
use crate::platform::Scope;
use crate::server::Call;
use crate::store::{Table, now};

/// How long a run is taken to go on after either, in milliseconds.
const LASTS: i64 = 3_600_000;

/// When the run is over.
fn ends(scope: &Scope) -> Table<'_, i64> {
    Table::new(&scope.store, "storyboard_run", scope.of_caller())
}

pub(super) async fn note(call: Call<'_>) -> Result<()> {
    if call.scope().pool.is_some() {
        let end = now() + LASTS;
        call.engine.store.commit(vec![ends(call.scope()).write("", &end)?.expires(end)]).await?;
    }
    Ok(())
}

pub(super) async fn is_on(scope: &Scope) -> Result<bool> {
    Ok(ends(scope).get("").await?.is_some_and(|end| end > now()))
}
