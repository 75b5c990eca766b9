//! The classes of the fields of `get_products`.

pub(super) const TOOLS: super::Tools = tools![];
