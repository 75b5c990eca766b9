//! The classes of the fields of the creative library's tools.

pub(super) const TOOLS: super::Tools = tools![];
