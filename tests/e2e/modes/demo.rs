//! The README's first command.

use adcp_tests::{peers, programs};

#[test]
fn the_demo_buys_once_from_the_mock() {
    let shown = peers::output(programs::cargo().args(["run", "--example", "demo"]));
    let lines: Vec<&str> = shown.lines().map(str::trim).collect();
    for expected in ["1 POST /v1/orders", "1 GET /v1/orders/{id}/delivery"] {
        assert!(lines.contains(&expected), "{shown}");
    }
    assert!(shown.contains("UNSUPPORTED_FEATURE at daily_budget_cap"), "{shown}");
    assert!(shown.contains("submitted as task_") && shown.contains("approved as ord_"), "{shown}");
}
