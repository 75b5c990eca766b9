//! A process's CPU time and memory, from Linux's `/proc`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::Duration;

/// The sum of a user time and the system time after it, at this place in a process's `stat`.
fn times(pid: u32, place: usize) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).expect("the process runs");
    let fields = stat.rsplit(')').next().expect("a name in brackets").split_whitespace();
    Duration::from_millis(
        fields.skip(place).take(2).map(|ticks| ticks.parse::<u64>().unwrap() * 10).sum(),
    )
}

/// A process's user and system time so far, over all its threads.
pub fn cpu(pid: u32) -> Duration {
    times(pid, 11)
}

/// The same for all the processes that this one has waited for.
pub fn cpu_of_ended_children() -> Duration {
    times(std::process::id(), 13)
}

/// The CPU time of each of this process's running threads, in nanoseconds.
pub fn cpu_of_threads() -> HashMap<OsString, u64> {
    let of = |thread: std::fs::DirEntry| {
        let text = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), text.split(' ').next()?.parse::<u64>().ok()?))
    };
    std::fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(of).collect()
}

/// A running process's memory in MB: `VmRSS` for now, or `VmHWM` for its peak.
pub fn megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
