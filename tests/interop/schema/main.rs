//! The validator against Python's jsonschema, and the pinned schemas against the official ones.
//!
//! `ADCP_SEEDS=20` makes twenty documents for each schema, not one.

mod suite;

use std::fmt::Write;
use std::process::Command;

use adcp::schema::Schemas;
use adcp::types::TOOLS;
use adcp::types::json::Doc;
use adcp_tests::documents::Documents;
use adcp_tests::{damage, peers, programs};
use fastrand::Rng;
use serde_json::{Value, json};

const DAMAGED_COPIES: usize = 8;

#[test]
fn verdicts_equal_those_of_python_jsonschema() {
    let seeds = adcp_tests::env::setting("ADCP_SEEDS", 1);
    let (documents, mut rng) = (Documents::pinned(), Rng::with_seed(1));
    let mut cases = Vec::new();
    for path in TOOLS.iter().flat_map(|tool| [tool.request_schema, tool.response_schema]) {
        for seed in 0..seeds {
            let document = documents.make(path, seed);
            cases.extend((0..DAMAGED_COPIES).map(|_| (path, damage::value(&document, &mut rng))));
            cases.push((path, document));
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        cases.iter().map(|case| json!(case).to_string() + "\n").collect::<String>(),
    )
    .unwrap();
    let script = programs::root().join("tests/interop/schema/verdicts.py");
    let verdicts =
        peers::output(peers::python().arg(script).arg(peers::schemas("3.2")).arg(file.path()));
    assert_eq!(verdicts.lines().count(), cases.len());

    let (mut differences, mut refused) = (String::new(), 0);
    for ((path, document), theirs) in cases.iter().zip(verdicts.lines()) {
        let text = document.to_string();
        let doc = Doc::parse(text.as_bytes()).unwrap();
        let ours = Schemas::pinned().get(path).unwrap().validate(doc.root()).err();
        refused += usize::from(ours.is_some());
        // All that jsonschema asks of an email address is an `@`.
        let only_email = ours.iter().flatten().all(|issue| issue.message.contains("email address"));
        if ours.is_some() != (theirs != r#""""#) && !(ours.is_some() && only_email) {
            writeln!(differences, "{path}: ours {ours:?}, theirs {theirs}").unwrap();
        }
    }
    println!("{} documents, {refused} of them invalid", cases.len());
    assert!(differences.is_empty(), "{differences}");
    assert!(refused > cases.len() / 3 && refused < cases.len() * 8 / 9);
}

#[test]
fn every_schema_of_every_release_compiles() {
    for folder in ["3.0", "3.1", "3.2"].map(peers::schemas) {
        let schemas = Schemas::from_dir(&folder).unwrap();
        let manifest: Value =
            serde_json::from_slice(&std::fs::read(folder.join("manifest.json")).unwrap()).unwrap();
        for tool in manifest["tools"].as_object().unwrap().values() {
            for key in ["request_schema", "response_schema"] {
                schemas.get(tool[key].as_str().unwrap()).unwrap().compile_all().unwrap();
            }
        }
    }
}

#[test]
fn the_pinned_schemas_are_an_import_of_the_official_ones() {
    for (release, folder) in [("3.2", ""), ("3.1", "earlier/3.1"), ("3.0", "earlier/3.0")] {
        let out = tempfile::tempdir().unwrap();
        let mut import = Command::new(programs::binary("adcp-gen"));
        peers::output(
            import.arg("import").arg(peers::schemas(release)).arg("--out").arg(out.path()),
        );
        for name in ["release", "lock.toml"] {
            let pinned = programs::root().join("schemas").join(folder).join(name);
            peers::output(Command::new("diff").arg("-r").arg(pinned).arg(out.path().join(name)));
        }
    }
}
