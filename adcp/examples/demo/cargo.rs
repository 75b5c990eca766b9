//! Runs Cargo from a program that Cargo started.

use std::process::Command;

/// Cargo, without the variables that describe the running program's package.
/// Build scripts watch some of those, so leaving them set would rebuild dependencies.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO"));
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|prefix| text.starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}
