use std::collections::BTreeSet;

use super::assignments::{Lineup, Operation};
use super::{Content, CreativeRecord};
use crate::types::{CreativeAssignment, CreativeId, CreativeStatus, DateTime};

#[test]
fn a_lineup_has_each_creative_once_whatever_the_operations() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..200 {
        let mut lineup = Lineup::default();
        let mut expected = BTreeSet::new();
        for _ in 0..12 {
            let [id, old] = [(); 2].map(|()| CreativeId::from(random.u8(..4).to_string()));
            let removes = random.u8(..3) == 0;
            let operation = Operation {
                at: String::new(),
                package_id: "p".into(),
                assignment: CreativeAssignment::new(&id),
                removes,
                replaces: (!removes && random.bool()).then_some(old),
            };
            let is_valid = operation.replaces.as_ref().is_none_or(|old| expected.contains(old));
            assert_eq!(lineup.check(&operation).is_ok(), is_valid);
            if is_valid {
                lineup.apply(&operation);
                expected.retain(|own| *own != id && Some(own) != operation.replaces.as_ref());
                expected.extend((!removes).then_some(id));
            }
        }
        let assignments = lineup.into_assignments().into_iter();
        let mut ids: Vec<_> = assignments.map(|own| own.creative_id).collect();
        ids.sort();
        assert_eq!(ids, Vec::from_iter(expected));
    }
}

#[test]
fn only_one_positive_weight_for_all_is_equal_rotation() {
    let is_equal = |weights: &[Option<f64>]| {
        let assignment = |(index, weight): (usize, &Option<f64>)| {
            let mut assignment = CreativeAssignment::new(index.to_string());
            assignment.weight = *weight;
            assignment
        };
        Lineup::new(&Vec::from_iter(weights.iter().enumerate().map(assignment))).has_equal_weights()
    };
    assert!(is_equal(&[Some(100.0)]) && is_equal(&[Some(50.0); 2]) && is_equal(&[None; 2]));
    assert!(!is_equal(&[Some(0.0)]) && !is_equal(&[None, Some(50.0)]));
    assert!(!is_equal(&[Some(80.0), Some(20.0)]));
}

#[test]
fn records_of_the_first_stored_format_open() {
    let at = "2027-01-01T00:00:00Z";
    let read = |creative: &str| -> CreativeRecord {
        let text = format!(
            r#"{{"creative":{creative},"status":"approved","previous":null,"since":"{at}","reason":null,
            "upstream":"approved","created":"{at}","updated":"{at}","seeded":false,"purge":null}}"#
        );
        let record: CreativeRecord = serde_json::from_str(&text).unwrap();
        serde_json::from_str(&serde_json::to_string(&record).unwrap()).unwrap()
    };
    assert!(read(r#"{"creative_id":"a"}"#).creative == Content::OnlyId("a".into()));
    let mut synced = read(r#"{"creative_id":"a","name":"A","format_kind":"image","assets":{}}"#);
    assert_eq!(synced.creative.synced().unwrap().name, "A");

    assert!(synced.impairment(&"buy".into(), Vec::new()).is_none());
    assert!(synced.enter(&CreativeStatus::Suspended, None, &DateTime::from(at)));
    let impairment = synced.impairment(&"buy".into(), vec!["p".into()]).unwrap();
    assert_eq!(impairment.transition.from.as_deref(), Some("approved"));
}
