//! Which products answer a buyer's request, and what is shown of them.

pub(crate) mod configured;
