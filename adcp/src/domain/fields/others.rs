//! The classes of the fields of the tools that an adapter serves whole.

pub(super) const TOOLS: super::Tools = tools![];
