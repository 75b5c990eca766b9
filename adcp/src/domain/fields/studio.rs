//! The classes of the fields of the tools of creative agents.

pub(super) const TOOLS: super::Tools = tools![];
