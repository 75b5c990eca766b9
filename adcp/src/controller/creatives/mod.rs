//! The creative library.

mod placeholders;

pub(crate) use self::placeholders::add_placeholders;
use super::Controller;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry, _: &mut Controller) {}
