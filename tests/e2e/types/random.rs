//! Seeded documents made from the schemas. `ADCP_SEEDS=500` makes that many for each schema.

use adcp::types::TOOLS;
use adcp_tests::documents::{Documents, seeds};

use crate::fidelity::{Types, assert_none};

/// Checks documents for each of `files`, and counts the unions in them.
fn survive(types: &Types, files: &[&str], seeds: u64) -> usize {
    let release = Documents::pinned();
    let (mut faults, mut unions) = (Vec::new(), 0);
    for (index, file) in (0..).zip(files) {
        for seed in 0..seeds {
            match types.check(&release, file, &release.make(file, index << 32 | seed)) {
                Ok(count) => unions += count,
                Err(fault) => faults.push(fault),
            }
        }
    }
    println!("{} documents, {unions} unions", files.len() as u64 * seeds);
    assert_none(&faults);
    unions
}

#[test]
fn every_request_and_response_survives() {
    let files: Vec<_> =
        TOOLS.iter().flat_map(|tool| [tool.request_schema, tool.response_schema]).collect();
    assert_eq!(files.len(), 2 * 78);
    assert!(survive(&Types::all(), &files, seeds(8)) > 1000);
}

#[test]
fn an_earlier_release_s_answers_can_be_read() {
    let (types, mut faults) = (Types::all(), Vec::new());
    for release in ["3.0", "3.1"] {
        let earlier = Documents::open(format!("{}/{release}/release", adcp_schemas::EARLIER_DIR));
        for tool in TOOLS.iter().filter(|tool| earlier.sources().contains_key(tool.response_schema))
        {
            // 3.0 tags these answers by `status`, which the client respells before it reads them.
            if (release, tool.name) == ("3.0", "acquire_rights") {
                continue;
            }
            for seed in 0..seeds(3) {
                let answer = earlier.make(tool.response_schema, (tool.index as u64) << 32 | seed);
                faults.extend(
                    types
                        .read(tool.response_schema, &answer)
                        .err()
                        .map(|fault| format!("{release} {fault}")),
                );
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn every_interim_answer_webhook_and_part_survives() {
    let types = Types::all();
    let of_tool = |file: &&str| {
        TOOLS.iter().any(|tool| [tool.request_schema, tool.response_schema].contains(file))
    };
    let files: Vec<_> = types.files().filter(|file| !of_tool(file)).collect();
    let interim = TOOLS.iter().flat_map(|tool| tool.async_schemas);
    for file in interim.chain(&["core/mcp-webhook-payload.json"]) {
        assert!(files.contains(file), "{file} has no type");
    }
    assert!(survive(&types, &files, seeds(2)) > 200);
}
