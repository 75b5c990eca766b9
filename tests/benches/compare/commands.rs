//! Programs that run to their end: the storyboard runners, and the builds of an adopter's project.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use adcp_tests::examples::Example;
use adcp_tests::peers::{OfficialMock, Referee};
use adcp_tests::programs::{binary, cargo, output, root};
use adcp_tests::usage::{cpu_of_ended_children, megabytes};

use crate::servers::Lab;

/// The processes below `pid`, but for those `known` and theirs.
fn descendants(pid: u32, known: &[u32]) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let lists = lists.collect::<Vec<_>>().join(" ");
    let children = lists.split_whitespace().filter_map(|child| child.parse().ok());
    let new = children.filter(|child| !known.contains(child));
    new.flat_map(|child| [child].into_iter().chain(descendants(child, known))).collect()
}

/// Runs `work`, and gives the cells for what its processes took, with their CPU seconds.
fn spent(work: impl FnOnce()) -> (String, f64) {
    let (me, ended) = (std::process::id(), AtomicBool::new(false));
    let (known, before, began) = (descendants(me, &[]), cpu_of_ended_children(), Instant::now());
    let peak = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0_f64;
            while !ended.load(Ordering::Relaxed) {
                let sizes = descendants(me, &known).into_iter();
                peak = sizes.filter_map(|pid| megabytes(pid, "VmHWM")).fold(peak, f64::max);
                std::thread::sleep(Duration::from_millis(20));
            }
            peak
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        ended.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        watcher.join().expect("the watcher ends")
    });
    let cpu = (cpu_of_ended_children() - before).as_secs_f64();
    (format!("{:.1} | {cpu:.2} | {peak:.0} |", began.elapsed().as_secs_f64()), cpu)
}

/// A full assessment of `guaranteed_seller` on set 3.1, by each runner.
pub fn runners() {
    println!("| runner | steps passed | seconds | CPU s | peak MB | CPU against ours |");
    println!("|---|---|---|---|---|---|");
    let mut ours = None;
    for (name, program) in [("ours", Some(binary("adcp"))), ("official", None)] {
        let mock = OfficialMock::start("sales-guaranteed");
        let seller = Example::start("guaranteed_seller", &mock.url);
        let referee = program.iter().fold(Referee::new(seller.url()), Referee::runner);
        let mut passed = 0;
        let (cells, cpu) = spent(|| passed = referee.full().passed().count());
        println!("| {name} | {passed} | {cells} {:.1}x |", cpu / *ours.get_or_insert(cpu));
    }
}

/// Builds a project from `adcp new`, and the types alone, in a target folder of their own.
pub fn builds(lab: &Lab) {
    let (project, target) = (lab.path("agent"), lab.path("target"));
    let mut new = std::process::Command::new(binary("adcp"));
    output(new.arg("new").arg(&project).arg("--sdk-path").arg(root().join("adcp")));
    let run = |folder: &Path, arguments: &str| {
        let mut cargo = cargo();
        cargo.args(arguments.split(' ')).current_dir(folder).env("CARGO_TARGET_DIR", &target);
        output(&mut cargo);
    };
    let row = |name: &str, folder: &Path, arguments: &str| {
        println!("| {name} | `cargo {arguments}` | {}", spent(|| run(folder, arguments)).0);
    };
    println!("| build | command | seconds | CPU s | peak MB |\n|---|---|---|---|---|");
    if lab.wants("baseline") {
        let plain = lab.path("plain");
        run(&lab.path(""), "new --vcs none plain");
        let features = "tokio/full,reqwest/json,serde/derive,rusqlite/bundled";
        run(
            &plain,
            &format!("add tokio axum reqwest serde serde_json rusqlite --features {features}"),
        );
        run(&plain, "fetch");
        row("Only tokio, axum, reqwest, serde and SQLite", &plain, "build");
        run(&plain, "clean");
    }
    if lab.wants("project") {
        let edit = |round: usize| {
            let main = project.join("src/main.rs");
            let code = fs::read_to_string(&main).expect("the project has a program");
            let edited = code.replacen(
                "-> Reply<GetProducts> {",
                &format!("-> Reply<GetProducts> {{ let _ = {round};"),
                1,
            );
            assert_ne!(code, edited, "the project has no `get_products`");
            fs::write(main, edited).expect("the project is writable");
        };
        run(&project, "fetch");
        row("A new project, from cold", &project, "build");
        edit(1);
        row("After an edit of a handler", &project, "build");
        run(&project, "check");
        edit(2);
        row("The same", &project, "check");
        run(
            &project,
            "add anyhow async-trait chrono rand thiserror tracing url uuid --features url/serde,uuid/serde",
        );
        run(&project, "fetch");
        row("After adding eight common crates", &project, "build");
    }
    if lab.wants("release") {
        run(&project, "fetch");
        row("A new project, from cold", &project, "build --release");
        let binary = fs::metadata(target.join("release/agent")).expect("the program is built");
        println!("\nThe program takes {} MB.\n", binary.len() / 1_000_000);
    }
    if lab.wants("types") {
        for command in ["check -p adcp-types", "build -p adcp-types"] {
            run(root(), command);
            run(root(), "clean -p adcp-types");
            row("The types of all tools, with their generation", root(), command);
        }
    }
}
