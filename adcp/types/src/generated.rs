//! The types that the build script generates from the schemas.

// Lints on style have no one to address in generated code, and not every feature set needs every import.
#![allow(clippy::all, unused_imports, rustdoc::bare_urls)]

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::codec::bridge::equal;
use crate::codec::{
    Arm, Codec, Constant, Filled, Out, Reading, Shape, Shaped, choose, fresh_key, list, map, put,
    put_any, set, set_boxed, set_list,
};
use crate::json::{Kind, Node, Value};
use crate::{Date, DateTime, Extra, Nullable, OneOrMany, Shared, Url};

include!(concat!(env!("OUT_DIR"), "/types.rs"));
