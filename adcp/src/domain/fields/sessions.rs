//! The classes of the fields of the Sponsored Intelligence tools.

pub(super) const TOOLS: super::Tools = tools![];
