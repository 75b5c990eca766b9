//! What buyers see of their tasks.

use super::Controller;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry, _: &mut Controller) {}
