//! Being an agent.

pub mod listen;
