//! Each draft-07 keyword and format, on schemas written for the purpose.

use adcp::schema::Schemas;
use adcp::types::TOOLS;
use serde_json::{Map, Value, json};

use crate::{compile, issues};

#[track_caller]
fn check(schema: Value, valid: Value, invalid: Value) {
    let compiled = compile(&schema).unwrap();
    for (values, wanted) in [(valid, true), (invalid, false)] {
        for value in values.as_array().unwrap() {
            let found = issues(&compiled, value);
            assert_eq!(found.is_empty(), wanted, "{value} under {schema}: {found:?}");
            assert!(found.iter().all(|issue| issue.keyword != "schema"), "{found:?}");
        }
    }
}

#[test]
fn scalars() {
    check(json!({"type": "integer"}), json!([6, 6.0, -0.0, 1e300]), json!([6.5, "6", true]));
    check(json!({"type": ["null", "string"]}), json!([null, ""]), json!([0, []]));
    check(json!({"minimum": 1, "exclusiveMaximum": 3}), json!([1, 2.9, "x"]), json!([0.9, 3]));
    check(json!({"exclusiveMinimum": 1, "maximum": 3}), json!([1.1, 3]), json!([1, 3.1]));
    check(json!({"multipleOf": 0.5}), json!([0, 1.5]), json!([0.3]));
    check(json!({"minLength": 2, "maxLength": 2}), json!(["ab", "😀😀", 1]), json!(["😀", "abc"]));
    check(json!({"const": {"a": 1, "b": [2]}}), json!([{"b": [2.0], "a": 1}]), json!([{"a": 1}]));
    check(json!({"enum": [1, false, "a"]}), json!([1.0, false, "a"]), json!([0, true, "1", null]));
    let long = json!({"enum": ["same_head_one_same_tail"]});
    check(long, json!(["same_head_one_same_tail"]), json!(["same_head_two_same_tail"]));
}

#[test]
fn patterns_are_those_of_ecmascript() {
    let pattern = |source: &str| json!({"pattern": source});
    check(
        pattern("^[A-Z_.-]{2,3}$"),
        json!(["A-", "_.Z"]),
        json!(["A", "ABCD", "AB\n", "É", "a-"]),
    );
    check(pattern(r"^\d+$"), json!(["09"]), json!(["٣", "1\n"]));
    check(pattern(r"\S"), json!([" a"]), json!([" \u{FEFF}\t"]));
    check(pattern(r"^[^\s[]&&.$"), json!(["a&&b"]), json!(["[&&b", "a&&\r"]));
    check(pattern(r"^P(?!$)(\d+Y)?$"), json!(["P1Y"]), json!(["P"]));
}

#[test]
fn formats() {
    let format = |name: &str| json!({"format": name});
    check(
        format("date-time"),
        json!([
            "2099-01-01T09:00:00.50+09:00",
            "2096-02-29t00:00:00z",
            "1998-12-31T15:59:60-08:00"
        ]),
        json!([
            "2099-01-01T09:00:00",
            "2100-02-29T00:00:00Z",
            "2099-01-01 09:00:00Z",
            "2099-01-01T24:00:00Z",
            "2099-01-01T09:00:60Z",
            "2099-01-01T09:00:00.Z",
            "2099-01-01T09:00:00+0900",
            "2099-01-0éT09:00:00Z",
            "asap"
        ]),
    );
    check(format("date"), json!(["9999-12-31"]), json!(["2099-1-31", "12099-01-31", "2099-04-31"]));
    check(
        format("uri"),
        json!(["https://u:p@a.example:8/b%20?c=d#e", "urn:a:1", "http://[::1]:80", "file:///a"]),
        json!([
            "/a",
            "a.example",
            "http://a/b c",
            "http://a/{b}",
            "http://a/%2",
            "http://a:b/",
            "a:#b#"
        ]),
    );
    check(
        format("uri-template"),
        json!(["https://a.example/{b}?{+c,d:3,e*}", "é"]),
        json!(["{a", "a}", "{}", "{a b}", "{a:0}", "{{a}}"]),
    );
    check(format("email"), json!(["a.b+c@d.example"]), json!(["a", "@b.c", "a..b@c.d", "a@b c"]));
    check(format("hostname"), json!(["a-1.example"]), json!(["", "-a.b", "a_b.c", "a..b"]));
    let id = "2eb8aa08-AA98-11ea-b4aa-73b441d16380";
    check(format("uuid"), json!([id]), json!([id.replace('-', ""), &id[1..]]));
}

#[test]
fn arrays() {
    let unique = json!({"uniqueItems": true});
    let same = json!([[1, 1.0], ["a", "b", "a"], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]]);
    check(unique, json!([[1, true, "1", [1]], [{"a": 1}, {"a": 2}]]), same);
    check(json!({"minItems": 1, "maxItems": 1}), json!([[0], {}]), json!([[], [0, 0]]));
    check(json!({"contains": {"const": 1}}), json!([[0, 1], 0]), json!([[], [0]]));
    let pair = json!({"items": [{"type": "string"}], "additionalItems": {"type": "null"}});
    check(pair, json!([[], ["a", null]]), json!([[null], ["a", "b"]]));
}

#[test]
fn objects() {
    let closed = json!({
        "properties": {"a": {"type": "number"}},
        "patternProperties": {"^[ax]": {"minimum": 1}},
        "additionalProperties": false,
        "allOf": [{"properties": {"b": true}}],
    });
    check(closed, json!([{"a": 1, "xy": "z"}, 0]), json!([{"a": 0}, {"x": 0}, {"b": 1}, {"c": 1}]));
    check(json!({"propertyNames": {"maxLength": 1}}), json!([{"\"": 1}]), json!([{"ab": 1}]));
    check(json!({"minProperties": 1, "maxProperties": 1}), json!([{"a": 1}, []]), json!([{}]));
    let depends = json!({"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}});
    check(depends, json!([{"b": 1}, {"a": 1, "b": 1}, 0]), json!([{"a": 1}, {"c": 1, "b": 1}]));
}

#[test]
fn more_members_than_the_mask_has_bits() {
    let all: Map<_, _> = (0..70).map(|index| (format!("k{index}"), json!(1))).collect();
    let without = |key| all.clone().into_iter().filter(|(name, _)| name != key).collect::<Value>();
    let mut extra = all.clone();
    extra.insert("no".into(), json!(1));
    let schema = json!({"required": all.keys().collect::<Vec<_>>(), "not": {"required": ["no"]}});
    check(schema, json!([all]), json!([without("k0"), without("k63"), without("k69"), extra]));
}

#[test]
fn logic() {
    let one = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    check(one, json!([{"a": 1}, {"b": 1}]), json!([{}, {"a": 1, "b": 1}, 0]));
    check(json!({"not": {"required": ["a"]}}), json!([{}]), json!([{"a": 1}, 0]));
    let when = json!({
        "if": {"properties": {"k": {"const": 1}}},
        "then": {"required": ["a"]},
        "else": {"not": {"required": ["a"]}},
    });
    check(when, json!([{"a": 1}, {"k": 2}]), json!([{}, {"k": 1}, {"k": 2, "a": 1}]));
    let arm =
        |tag: &str, needs: &str| json!({"properties": {"k": {"const": tag}}, "required": [needs]});
    check(
        json!({"oneOf": [arm("x", "a"), arm("y", "b"), {"required": ["c"]}]}),
        json!([{"k": "x", "a": 1, "b": 1}, {"a": 1}, {"k": "z", "c": 1}, {"k": 1, "c": 1}]),
        json!([{"k": "x", "b": 1}, {"a": 1, "b": 1}, {"k": "x", "a": 1, "c": 1}]),
    );
    let tree = json!({"type": "array", "items": {"$ref": "#", "type": "string"}});
    check(tree, json!([[[[]], []]]), json!([[[[1]]]]));
}

#[test]
fn a_schema_that_cannot_be_understood_passes_nothing() {
    let error = compile(&json!({"unevaluatedProperties": false})).unwrap_err().to_string();
    assert_eq!(error, "it.json#: the keyword `unevaluatedProperties` is not supported");
    for bad in [json!({"format": "colour"}), json!({"pattern": "("}), json!({"$ref": "#"})] {
        assert!(compile(&bad).is_err(), "{bad}");
    }
    for target in ["../up.json", "https://schemas.example/a.json", "#/absent"] {
        let schema = compile(&json!({"not": {"properties": {"a": {"$ref": target}}}})).unwrap();
        assert_eq!(issues(&schema, &json!({"a": 1}))[0].keyword, "schema");
        assert!(schema.compile_all().unwrap_err().to_string().contains("/not/properties/a"));
    }
    let endless = compile(&json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})).unwrap();
    assert_eq!(issues(&endless, &json!(1))[0].keyword, "schema");
}

#[test]
fn every_tool_compiles() {
    for tool in TOOLS.iter() {
        for path in [tool.request_schema, tool.response_schema].iter().chain(tool.async_schemas) {
            Schemas::pinned().get(path).unwrap().compile_all().unwrap();
        }
    }
}

/// Comparing each item with each would take hours.
#[test]
fn a_long_list_is_checked_for_repeats() {
    let schema = compile(&json!({"uniqueItems": true})).unwrap();
    for item in [|n: u32| json!({"id": n}), |n: u32| json!(n.to_string())] {
        let list: Value = (0..100_000).chain([7]).map(item).collect();
        assert!(issues(&schema, &list)[0].message.contains("item 100000"));
    }
}

#[test]
fn a_repeated_value_passes_only_the_rule_that_it_has_passed() {
    let most = |most| json!({"items": {"maximum": most}});
    let schema = json!({"items": {"properties": {"wide": most(9), "narrow": most(1)}}});
    let list =
        |last: Value| [vec![json!({"wide": [5, 5], "narrow": [1]}); 99], vec![last]].concat();
    let valid = [json!({"wide": [5, 5]}), json!({"narrow": [1, 1]})];
    let invalid =
        [json!({"narrow": [5, 5]}), json!({"wide": [5, 55]}), json!({"wide": [5, 5, 10]})];
    check(schema, json!(valid.map(list)), json!(invalid.map(list)));
}
