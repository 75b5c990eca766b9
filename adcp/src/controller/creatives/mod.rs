//! The creative library.

use super::Controller;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry, _: &mut Controller) {}
