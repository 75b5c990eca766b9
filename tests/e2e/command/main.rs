//! The `adcp` command as a whole, and the projects that it makes.

mod help;
mod new;

use std::process::Command;

use adcp_tests::programs::binary;

fn adcp() -> Command {
    Command::new(binary("adcp"))
}

/// Runs a command, and returns its exit code and what it wrote to stdout and stderr.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}
