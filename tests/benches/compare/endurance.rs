//! Start-up, many slow calls at once, and a long run.

use std::process::Command;
use std::time::{Duration, Instant};

use adcp_tests::peers;
use adcp_tests::programs::{binary, output};
use adcp_tests::usage::cpu;
use serde_json::Value;

use crate::inputs;
use crate::load::Load;
use crate::servers::{Lab, Running};

pub fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

/// The time from starting a server to its first answer, and that of a command to its end.
pub async fn start(lab: &Lab) {
    println!("| program | median ms | CPU ms | MB |\n|---|---|---|---|");
    let catalogue = lab.catalogue(50, inputs::product);
    let servers: [(&str, usize, &dyn Fn() -> Running); 4] = [
        ("our seller, memory", 9, &|| lab.ours(50, None)),
        ("our seller, new SQLite file", 9, &|| lab.ours(50, Some(&lab.sqlite()))),
        ("TypeScript seller", 1, &|| lab.typescript(&catalogue)),
        ("Python seller", 1, &|| lab.python(&catalogue)),
    ];
    let input = inputs::products(50);
    for (name, rounds, start) in servers.into_iter().filter(|row| lab.wants(row.0)) {
        let (mut times, mut spent, mut size) = (Vec::new(), Vec::new(), 0.0);
        for _ in 0..rounds {
            let server = start();
            Load::new(&server, &input).once().await;
            times.push(server.began.elapsed());
            spent.push(cpu(server.pid()));
            size = server.megabytes("VmHWM");
        }
        println!("| {name} | {:.0} | {:.0} | {size:.0} |", median(times), median(spent));
    }

    let request = lab.file("request.json", &inputs::discovery("gardens"));
    let ours = || Command::new(binary("adcp"));
    let commands: [(&str, Command, &[&str]); 3] = [
        ("our `adcp --version`", ours(), &["--version"]),
        ("our `adcp validate`", ours(), &["validate", "get_products", "request", &request]),
        ("official `adcp --version`", peers::official_command(), &["--version"]),
    ];
    for (name, mut command, arguments) in commands.into_iter().filter(|row| lab.wants(row.0)) {
        command.args(arguments);
        let run = |_| {
            let began = Instant::now();
            output(&mut command);
            began.elapsed()
        };
        println!("| {name} | {:.0} | | |", median((0..5).map(run).collect()));
    }
}

/// A thousand callers wait on a slow upstream while one more makes calls that need none.
pub async fn slow_upstream(lab: &Lab) {
    let upstream = lab.upstream();
    let seller = lab.wide(&upstream, 10, &Value::Null);
    let (slow, fast) = (inputs::fetched_products(2_000, 10), inputs::products(2));
    let (slow, fast) = (Load::new(&seller, &slow), Load::new(&seller, &fast));
    let began = Instant::now();
    let meanwhile = |_| began.elapsed() < Duration::from_secs(6);
    let (slow, fast) = tokio::join!(slow.run(1_000, |made| made < 3_000), fast.run(1, meanwhile));
    println!("| calls | answered | p50 ms | p99 ms |\n|---|---|---|---|");
    for (name, times) in [("1,000 at once, 2 s upstream", slow), ("fast, meanwhile", fast)] {
        let [p50, p99] = [50, 99].map(|share| times[times.len() * share / 100].as_secs_f64() * 1e3);
        println!("| {name} | {} | {p50:.2} | {p99:.2} |", times.len());
    }
    println!("\nPeak memory: {:.0} MB", seller.megabytes("VmHWM"));
}

/// Creates, replays, discoveries and refusals at once on SQLite, with the memory at each tenth.
pub async fn soak(lab: &Lab, length: Duration) {
    let seller = lab.ours(50, Some(&lab.sqlite()));
    let inputs = [inputs::buy(1), inputs::replay(), inputs::products(50), inputs::refused()];
    let loads = inputs.each_ref().map(|input| Load::new(&seller, input));
    loads[1].once().await;
    println!("| seconds | requests | of which creates | MB |\n|---|---|---|---|");
    let (began, mut requests, mut creates) = (Instant::now(), 0, 0);
    for tenth in 1..=10 {
        let more = |_| began.elapsed() < length * tenth / 10;
        let made = futures_util::future::join_all(loads.iter().map(|load| load.run(8, more))).await;
        requests += made.iter().map(Vec::len).sum::<usize>();
        creates += made[0].len();
        let size = seller.megabytes("VmRSS");
        println!("| {} | {requests} | {creates} | {size:.1} |", began.elapsed().as_secs());
    }
    println!("\nPeak memory: {:.0} MB", seller.megabytes("VmHWM"));
}
