//! The generated types against the official samples, and against other releases.

mod bump;
#[path = "../../e2e/types/fidelity.rs"]
mod fidelity;
mod versions;

use adcp::types::json::Value;
use adcp_tests::documents::{Documents, samples};
use adcp_tests::peers;

use fidelity::{Types, assert_none};

/// Checks the samples that are valid and have a type, and counts them.
fn survive(samples: &[(&str, Value)]) -> usize {
    let (types, release) = (Types::all(), Documents::pinned());
    let typed = samples.iter().filter(|(file, _)| types.files().any(|known| known == *file));
    let valid: Vec<_> = typed.filter(|(file, sample)| release.accepts(file, sample)).collect();
    let faults =
        valid.iter().filter_map(|(file, sample)| types.check(&release, file, sample).err());
    assert_none(&faults.collect::<Vec<_>>());
    println!("{} of {} samples are valid and have a type", valid.len(), samples.len());
    valid.len()
}

#[test]
fn the_bundles_samples_survive() {
    let bundles = ["3.0.25", "3.1.18", "3.2.0-beta.5"].map(peers::bundle);
    let newest = peers::vectors().parent().unwrap().to_owned();
    let samples: Vec<_> =
        bundles.iter().chain([&newest]).flat_map(|bundle| samples::in_bundle(bundle)).collect();
    assert!(survive(&samples) > 1500);
}

#[test]
fn the_schemas_examples_survive() {
    assert!(survive(&samples::in_schemas(&Documents::open(peers::schemas("3.2")))) > 100);
}
