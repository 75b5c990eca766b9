//! Misuse that must not compile. Each `cases/NAME.fail.rs` has its message in `NAME.fail.stderr`, and beside it
//! `NAME.pass.rs`, which differs only by the mistake. `TRYBUILD=overwrite` rewrites the messages.

mod renamed;
mod shapes;

/// The twins are modules of this program, which is much quicker than a program for each.
macro_rules! twins {
    ($($name:ident)*) => {
        const TWINS: &[&str] = &[$(stringify!($name)),*];

        $(#[allow(dead_code)]
        mod $name {
            include!(concat!("cases/", stringify!($name), ".pass.rs"));
        })*
    };
}

twins! {
    attribute_left_off attribute_on_inherent_impl claim_without_its_tools context_by_value
    context_spawned controller_takes_any_mode field_declared_twice field_misspelt
    field_nested_wrongly field_reported_wrongly forged_proof gate_reached_around
    gate_with_mock_proof gate_without_proof gated_resource_kept generic_platform_unlisted
    immediate_tool_deferred job_finishes_another_tool job_holds_client job_holds_proof
    job_holds_secret job_not_listed job_without_resume jobs_on_a_domain
    live_proof_in_controller live_secret_for_mock method_not_async misspelt_tool
    mock_secret_for_live mode_set_after_resolution proof_kept sales_takes_test_only
    secret_displayed secret_serialised string_as_mode unknown_argument
    upstream_cloned upstream_spawned url_as_path wire_flag_as_mode
}

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("ui/cases/*.fail.rs");
}

#[test]
fn each_case_has_a_twin_and_gives_one_error_on_its_own_line() {
    let folder = adcp_tests::programs::root().join("tests/ui/cases");
    let files = std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut cases: Vec<String> =
        files.filter_map(|name| Some(name.strip_suffix(".fail.rs")?.to_owned())).collect();
    cases.sort();
    assert_eq!(cases, TWINS);
    for case in cases {
        let message = std::fs::read_to_string(folder.join(format!("{case}.fail.stderr"))).unwrap();
        assert_eq!(message.lines().filter(|line| line.starts_with("error")).count(), 1, "{case}");
        assert!(
            message.lines().nth(1).unwrap().contains(&format!("ui/cases/{case}.fail.rs")),
            "{case}"
        );
    }
}
