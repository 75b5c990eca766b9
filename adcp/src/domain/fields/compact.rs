//! The classes of the fields of the compact buying tools.

pub(super) const TOOLS: super::Tools = tools![];
