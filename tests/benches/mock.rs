//! How long a mock upstream takes from its start to its first answer, and the memory it then holds.
//!
//! `cargo bench --workspace --bench mock`. With `--features adcp-tests/interop` it measures the
//! official command too.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use adcp::mock::Specialism;
use adcp_tests::peers;
use adcp_tests::programs::{Process, binary, free_port, output};

fn start(mut command: Command, specialism: Specialism) -> (Duration, u32) {
    let port = free_port();
    command.args(["mock-server", specialism.as_str(), "--port", &port.to_string()]);
    let began = Instant::now();
    let process = Process::listening(command.stdout(Stdio::null()), port);
    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.write_all(b"GET /_debug/traffic HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    let took = began.elapsed();
    assert_eq!(&status, b"HTTP/1.1 200");
    let id = process.0.id().to_string();
    let kilobytes = output(Command::new("ps").args(["-o", "rss=", "-p", &id]));
    (took, kilobytes.trim().parse().unwrap())
}

fn measure(name: &str, rounds: usize, command: impl Fn() -> Command) {
    let starts = Specialism::ALL.repeat(rounds).into_iter().map(|kind| start(command(), kind));
    let (mut times, sizes): (Vec<_>, Vec<_>) = starts.unzip();
    times.sort();
    let (count, largest) = (times.len(), f64::from(*sizes.iter().max().unwrap()) / 1e3);
    println!("{name}: {count} starts, median {:.1?}, largest {largest:.1} MB", times[count / 2]);
}

fn main() {
    let adcp = binary("adcp");
    measure("ours", 5, || Command::new(&adcp));
    if cfg!(feature = "interop") {
        measure("official", 1, peers::official_command);
    }
}
