//! Audiences, catalogs and events.

use super::Controller;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry, _: &mut Controller) {}
