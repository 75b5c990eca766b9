//! What a seller tells a buyer's governance agent, and what it makes of the response.

mod commitment;
mod decision;
mod planned;
mod statement;

pub(crate) use commitment::{commits_more, only_stops};
pub(crate) use decision::Decision;
pub(crate) use planned::{added_commitment, planned_buy, planned_purchase};
pub(crate) use statement::statement;

#[cfg(test)]
mod tests;
