//! The tools that find and activate signals.

mod activate_signal;
mod get_signals;

use crate::Result;
use crate::server::Registry;
use crate::types::Tool;
use crate::types::tools::{ActivateSignal, GetSignals};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if registry.handles(GetSignals::INFO) {
        registry.service::<get_signals::Discovery>();
    }
    if registry.handles(ActivateSignal::INFO) {
        registry.service::<activate_signal::Activation>();
    }
    Ok(())
}
