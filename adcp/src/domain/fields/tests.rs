use super::{Class, Fields, Handling, Table, table_of};
use crate::types::json::Doc;
use crate::types::{ErrorCode, TOOLS, reflect::Shaped};

/// Adds the pointer of each field that no table classes, and of each row that names no field.
fn unclassed(table: &Table, at: &str, depth: usize, found: &mut Vec<String>) {
    assert!(depth < 12, "the tables at {at} refer to each other without end");
    let fields = table.fields();
    for (name, _, row) in &fields {
        match row {
            None => found.push(format!("{at}/{name}")),
            Some(row) => row
                .inner
                .iter()
                .for_each(|inner| unclassed(inner, &format!("{at}/{name}"), depth + 1, found)),
        }
    }
    for (index, row) in table.rows.iter().enumerate() {
        if table.rows[..index].iter().any(|earlier| earlier.name == row.name) {
            found.push(format!("{at}/{} has two classes", row.name));
        }
        if fields.iter().all(|field| field.0 != row.name.trim_end_matches('_')) {
            found.push(format!("{at}/{} is not on the wire under that name", row.name));
        }
    }
}

#[test]
fn every_field_of_every_request_has_one_class() {
    let mut found = Vec::new();
    for tool in TOOLS {
        match table_of(tool) {
            Some(table) => unclassed(table, tool.name, 0, &mut found),
            None => found.push(format!("{} has no table", tool.name)),
        }
    }
    assert!(found.is_empty(), "class these in domain/fields:\n{}", found.join("\n"));
}

/// The tables are made from the generated types, so this holds those to the schemas' own lists.
#[test]
fn each_table_has_the_fields_of_its_schema() {
    for tool in TOOLS {
        let Some(table) = table_of(tool) else { continue };
        let fields = table.fields();
        let schema = crate::schema::Schemas::pinned().input_schema(tool, 0);
        let names = schema["properties"].as_object().unwrap().keys();
        let missing: Vec<_> =
            names.filter(|name| fields.iter().all(|own| own.0 != *name)).collect();
        assert!(missing.is_empty(), "{} lacks {missing:?}", tool.name);
    }
}

const fn row(name: &'static str, class: Class) -> super::Row {
    super::Row::plain(name, class)
}

/// A table of its own, so that these tests hold however the real ones change.
const REQUEST: Table = Table {
    shapes: &[<crate::types::ListTasksRequest as Shaped>::SHAPE],
    closed: false,
    rows: &[
        super::Row { inner: Some(&FILTERS), ..row("filters", Class::Basic) },
        super::Row {
            inner: Some(&SORT),
            code: Some("UNSUPPORTED_GRANULARITY"),
            ..row("sort", Class::Declared)
        },
        super::Row { neutral: Some("false"), ..row("include_history", Class::Declared) },
        row("pagination", Class::Basic),
    ],
};

/// It gives most of its fields no class, as if a spec bump had added them.
const FILTERS: Table = Table {
    shapes: &[<crate::types::ListTasksRequestFilters as Shaped>::SHAPE],
    closed: true,
    rows: &[
        row("protocol", Class::Basic),
        super::Row { neutral: Some("\"working\""), ..row("status", Class::Declared) },
    ],
};

const SORT: Table = Table {
    shapes: &[<crate::types::ListTasksRequestSort as Shaped>::SHAPE],
    closed: false,
    rows: &[row("field", Class::Declared), row("direction", Class::Declared)],
};

fn declared(declarations: &[super::Declaration]) -> Fields {
    let mut fields = Fields::basics(&REQUEST);
    declarations.iter().for_each(|own| fields.declare(*own).unwrap());
    fields
}

fn refused(fields: &Fields, request: &str) -> Vec<String> {
    fields.refused(Doc::parse(request.as_bytes()).unwrap().root())
}

#[test]
fn a_handler_with_no_attribute_takes_only_the_basics() {
    let request = r#"{"pagination":{},"context":{},"filters":{"protocol":"signals","status":"failed"},"sort":{}}"#;
    assert_eq!(refused(&declared(&[]), request), ["/filters/status", "/sort"]);
}

#[test]
fn a_refusal_has_its_place_and_the_code_that_the_table_names() {
    let check = |request: &str| declared(&[]).check(Doc::parse(request.as_bytes()).unwrap().root());
    let error = check(r#"{"filters":{"status":"failed"}}"#).unwrap_err();
    assert_eq!(
        (error.code(), error.field_path()),
        (&ErrorCode::UnsupportedFeature, Some("filters.status"))
    );
    assert_eq!(*check(r#"{"sort":{}}"#).unwrap_err().code(), ErrorCode::UnsupportedGranularity);
}

#[test]
fn a_null_or_a_neutral_value_asks_for_nothing() {
    let fields = declared(&[]);
    assert!(
        refused(&fields, r#"{"include_history":false,"sort":null,"filters":{"status":"working"}}"#)
            .is_empty()
    );
    assert_eq!(refused(&fields, r#"{"include_history":"false"}"#), ["/include_history"]);
    assert_eq!(refused(&fields, r#"{"include_history":true}"#), ["/include_history"]);
}

#[test]
fn each_item_of_a_list_is_checked_at_its_index() {
    let request = r#"{"filters":[{"protocol":"signals"},{"status":"failed"}]}"#;
    assert_eq!(refused(&declared(&[]), request), ["/filters/1/status"]);
}

#[test]
fn only_a_closed_object_refuses_a_field_that_the_schema_lacks() {
    let request = r#"{"novel":1,"filters":{"novel":1,"ext":{}}}"#;
    assert_eq!(refused(&declared(&[]), request), ["/filters/novel"]);
}

#[test]
fn declaring_one_field_opens_its_object_and_not_its_siblings() {
    let fields = declared(&[(Handling::ByHand, "/sort/field")]);
    assert_eq!(
        refused(&fields, r#"{"sort":{"field":"status","direction":"asc"}}"#),
        ["/sort/direction"]
    );
    assert_eq!(fields.handling("/sort/field"), Handling::ByHand);
    assert!(fields.declares("/sort") && !fields.declares("/filters"));
}

#[test]
fn declaring_an_object_covers_only_the_fields_that_have_a_class() {
    let request = r#"{"filters":{"status":"failed","has_webhook":true}}"#;
    assert_eq!(
        refused(&declared(&[(Handling::Applies, "/filters")]), request),
        ["/filters/has_webhook"]
    );
    let by_name =
        declared(&[(Handling::Applies, "/filters"), (Handling::Applies, "/filters/has_webhook")]);
    assert!(refused(&by_name, request).is_empty());
}

#[test]
fn a_basic_field_can_be_refused_with_all_that_is_in_it() {
    let fields = declared(&[(Handling::Refuses, "/filters")]);
    assert_eq!(refused(&fields, r#"{"filters":{"protocol":"signals"}}"#), ["/filters"]);
    assert!(fields.refuses("/filters/protocol") && fields.within("/filters").is_none());
    assert!(!fields.refuses("/novel") && !fields.accepts("/novel"));
}

#[test]
fn an_object_is_as_good_as_refused_when_each_of_its_fields_is() {
    assert!(!declared(&[]).refuses("/filters"));
    assert!(declared(&[(Handling::Refuses, "/filters/protocol")]).refuses("/filters"));
}

#[test]
fn a_declaration_that_cannot_hold_is_an_error() {
    let fault = |table, declaration| Fields::basics(table).declare(declaration).unwrap_err();
    assert!(fault(&REQUEST, (Handling::Applies, "/novel")).contains("not a field"));
    assert!(fault(&REQUEST, (Handling::Applies, "/pagination/cursor")).contains("declared whole"));
    let poll = <crate::types::GetTaskStatusRequest as super::Classed>::TABLE;
    assert!(fault(poll, (Handling::Refuses, "/task_id")).contains("required"));
}

/// The basic fields that a request may leave out, written as an attribute would name them.
fn basics(table: &Table) -> Vec<String> {
    let describe = |(name, required, row): (&str, bool, Option<super::Row>)| {
        let row = row.filter(|row| row.class == Class::Basic)?;
        let inner = row.inner.map(basics).unwrap_or_default();
        // An object in which every field must be declared asks for nothing by itself.
        let asks = row.inner.is_none_or(|table| table.fields().iter().any(|field| field.1));
        match inner.is_empty() {
            true => (asks && !required).then(|| name.to_owned()),
            false => Some(format!("{name}({})", inner.join(", "))),
        }
    };
    let mut basics: Vec<_> = table.fields().into_iter().filter_map(describe).collect();
    basics.sort();
    basics
}

#[test]
#[cfg(feature = "all-domains")]
fn the_manual_lists_each_tools_basics() {
    let row = |tool: &crate::types::ToolInfo| {
        let basics = basics(table_of(tool)?);
        (!basics.is_empty()).then(|| format!("| `{}` | `{}` |\n", tool.name, basics.join("`, `")))
    };
    let rows: String = TOOLS.iter().filter_map(row).collect();
    let page = include_str!("../../../docs/fields.md");
    assert!(page.ends_with(&format!("|---|---|\n{rows}")), "end docs/fields.md with:\n{rows}");
}
