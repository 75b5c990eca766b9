//! The mock upstream that `MockServer::spawn` starts, as an adopter's crate has it.

fn main() -> std::process::ExitCode {
    adcp::mock::main()
}
