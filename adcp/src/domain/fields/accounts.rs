//! The classes of the fields of the account and task tools.

pub(super) const TOOLS: super::Tools = tools![];
