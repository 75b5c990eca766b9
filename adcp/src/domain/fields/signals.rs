//! The classes of the fields of the signal tools.

pub(super) const TOOLS: super::Tools = tools![];
