//! Prints the faults of a document.

use std::io::Write;

use adcp::schema::{Issue, MAX_ISSUES};

pub fn print(issues: &[Issue], out: &mut impl Write) -> std::io::Result<()> {
    for issue in issues {
        writeln!(out, "  {issue} [{}]", issue.keyword)?;
    }
    if issues.len() == MAX_ISSUES {
        writeln!(out, "  (these are the first {MAX_ISSUES} faults)")?;
    }
    Ok(())
}
