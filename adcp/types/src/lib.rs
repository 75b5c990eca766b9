//! Wire types, the tool table and schema validation for the Ad Context Protocol.

pub mod json;
