//! A buyer, its governance agent and a seller.
//!
//! Such an agent's URL must be HTTPS. Trust roots are read once from the environment, so the checks
//! that need one run in a child process that trusts a certificate made for them.

mod buying;
mod escapes;
mod official;
#[allow(dead_code, reason = "only its seller is needed here")]
#[path = "../../../e2e/compact/seller.rs"]
mod proposing;
mod tokens;
mod vectors;
mod waiting;
mod world;

use std::process::Command;

use adcp_tests::peers::output;

/// Runs the ignored tests of one of this module's files.
fn in_child(file: &str) {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
        -out cert.pem -subj /CN=governance -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=CA:FALSE";
    output(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder));
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", &format!("governance::{file}::")]);
    let ended = child.env("SSL_CERT_FILE", folder.path().join("cert.pem")).output().unwrap();
    let printed = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success() && !printed.contains("ok. 0 passed"), "{printed}");
}

#[test]
fn buying_under_a_plan() {
    in_child("buying");
}

#[test]
fn ways_around_a_plan() {
    in_child("escapes");
}

#[test]
fn verifying_tokens() {
    in_child("tokens");
}

#[test]
fn buys_that_wait() {
    in_child("waiting");
}

#[test]
fn with_the_official_peers() {
    in_child("official");
}
