//! A creative agent's builds and previews.

use super::Controller;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry, _: &mut Controller) {}
