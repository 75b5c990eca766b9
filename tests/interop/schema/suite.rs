//! The validator against the JSON Schema project's own tests for draft 7.

use adcp::schema::Schemas;
use adcp::types::json::Doc;
use adcp_tests::peers;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Group {
    description: String,
    schema: Box<RawValue>,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    description: String,
    data: Box<RawValue>,
    valid: bool,
}

/// What the draft leaves optional and the validator does not do: decoding a string's content, and
/// dividing a number whose quotient overflows.
const NOT_DONE: [&str; 2] = ["optional/content.json", "optional/float-overflow.json"];

#[test]
fn each_schema_of_the_public_suite_gives_its_verdicts_or_is_refused() {
    let (suite, scratch) = (peers::json_schema_suite(), tempfile::tempdir().unwrap());
    let (mut right, mut wrong, mut refused) = (0, Vec::new(), 0);
    for file in peers::files(&suite, "json") {
        let name = file.strip_prefix(&suite).unwrap().display().to_string();
        if NOT_DONE.contains(&&*name) {
            continue;
        }
        let groups: Vec<Group> = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        for group in groups {
            std::fs::write(scratch.path().join("schema.json"), group.schema.get()).unwrap();
            let schema = Schemas::from_dir(scratch.path()).unwrap().get("schema.json");
            let schema = match schema.and_then(|own| own.compile_all().map(|()| own)) {
                Ok(schema) => schema,
                Err(error) => {
                    // References are followed by path, and never by `$id` or to another host.
                    let is_foreign =
                        ["\"$id\"", "\"http"].iter().any(|text| group.schema.get().contains(text));
                    let is_format = error.to_string().ends_with("must be a known format");
                    assert!(is_foreign || is_format, "{name}: {}: {error}", group.description);
                    refused += group.tests.len();
                    continue;
                }
            };
            for case in group.tests {
                let doc = Doc::parse(case.data.get().as_bytes());
                let verdicts = doc.map_or([false; 2], |doc| {
                    [schema.is_valid(doc.root()), schema.validate(doc.root()).is_ok()]
                });
                match verdicts == [case.valid; 2] {
                    true => right += 1,
                    false => {
                        wrong.push(format!("{name}: {}: {}", group.description, case.description))
                    }
                }
            }
        }
    }
    println!("{right} verdicts are right, and {refused} cases have a schema that is refused");
    assert_eq!(wrong, [""; 0]);
    assert!(right > 1200, "only {right} cases ran");
}
