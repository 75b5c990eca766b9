//! Which products answer a buyer's request, and what is shown of them.

pub(crate) mod configured;
pub(crate) mod filters;
pub(crate) mod prices;
pub(crate) mod refine;
pub(crate) mod request;
pub(crate) mod seller;
pub(crate) mod shown;
#[cfg(test)]
mod tests;
