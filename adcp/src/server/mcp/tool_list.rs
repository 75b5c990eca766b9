//! The result of `tools/list`, within the bytes that a model's context can spare.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::schema::Schemas;
use crate::server::Engine;
use crate::types::{ToolInfo, Wire};

/// The bytes that input schemas may take together, and that one may take below its top-level fields.
const ALL_INPUT_SCHEMAS: usize = 76_000;
const ONE_INPUT_SCHEMA: usize = 6_000;

/// The most of those that top-level fields may take with their meanings. An agent with more tools gives no meanings.
const EXPLAINED: usize = 60_000;

/// The tools whose schemas get three times the room of the others, since a model cannot buy without their inner fields.
const BUYING: [&str; 4] =
    ["create_media_buy", "buy_products", "update_media_buy", "sync_creatives"];

/// The tools that a caller sees. A `tester` sees the controller, and a wrapped tool may take more fields.
pub(super) fn list(engine: &Engine, tester: bool, is_wrapped: bool) -> Vec<u8> {
    let outline = |tool: &ToolInfo, bytes, is_explained: bool, is_wrapped: bool| {
        let fields = engine.registry.tools[tool.index].fields_for(is_wrapped);
        let refused = |pointer: &str| fields.refuses(pointer);
        let meanings = if is_explained { tool.inputs } else { &[] };
        Schemas::pinned().input_schema_without(tool, bytes, &refused, meanings)
    };
    // The shares are the same for every caller, so that no schema's size tells of the controller.
    let least = |is_explained| {
        let size = |tool| outline(tool, 0, is_explained, true).to_string().len();
        engine.tools(true).map(|tool| (tool.index, size(tool))).collect::<HashMap<_, _>>()
    };
    let explained = least(true);
    let is_explained = explained.values().sum::<usize>() <= EXPLAINED;
    let least = if is_explained { explained } else { least(false) };
    let weight = |tool: &ToolInfo| if BUYING.contains(&tool.name) { 3 } else { 1 };
    let spare = ALL_INPUT_SCHEMAS.saturating_sub(least.values().sum());
    let unit = spare / engine.tools(true).map(weight).sum::<usize>();

    let describe = |tool: &'static ToolInfo| {
        let share = least[&tool.index] + (unit * weight(tool)).min(ONE_INPUT_SCHEMA);
        let mut input = outline(tool, share, is_explained, is_wrapped);
        let edit = engine.registry.tools[tool.index].wrappers.input_schema.filter(|_| is_wrapped);
        edit.into_iter().for_each(|edit| edit(&mut input));
        json!({
            "name": tool.name,
            "description": tool.summary,
            "inputSchema": input,
            "annotations": { "readOnlyHint": !tool.mutating },
        })
    };
    engine.tools(tester).map(describe).collect::<Value>().to_vec()
}
