//! The classes of the fields of the tools that sync audiences, catalogs and events.

pub(super) const TOOLS: super::Tools = tools![];
