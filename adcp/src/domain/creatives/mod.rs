//! Creatives.

pub(crate) mod provenance;

pub(crate) mod assignments;
pub(crate) mod listing;
mod record;
#[cfg(test)]
mod tests;

pub(crate) use record::{Content, CreativeRecord, can_transition, usual_reason};
