//! What the operating system says of the machine. Where it is not Linux, most of this is unknown.

use std::fs::read_to_string;
use std::time::{Duration, Instant};

use cmm_protocol::WorkerUsage;

/// The owner's load is sampled this often. So many samples in a row show that the machine is needed, and free again.
const SAMPLE_EVERY: Duration = Duration::from_millis(500);
const BUSY_SAMPLES: u32 = 2;
const IDLE_SAMPLES: u32 = 6;

/// The owner needs the machine when using this many cores, and this share of them all.
const BUSY_CORES: f64 = 0.5;
const BUSY_SHARE: f64 = 0.1;

pub(super) fn host_name() -> String {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_string_lossy().into_owned();
    #[cfg(not(unix))]
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// The bytes of memory of the machine, or of the container.
pub(super) fn memory() -> Option<u64> {
    let container = read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    Some(kibibytes("/proc/meminfo", "MemTotal:")?.min(container.unwrap_or(u64::MAX)))
}

/// The bytes of memory that a process holds for itself.
pub(super) fn memory_of(process: u32) -> Option<u64> {
    kibibytes(&format!("/proc/{process}/status"), "RssAnon:")
}

/// What a process has had of the processors, in clock ticks, and the memory that it holds.
pub(super) fn usage_of(process: u32) -> Option<WorkerUsage> {
    Some(WorkerUsage { ticks: ticks_of(process, OWN_TICKS)?, memory: memory_of(process)? })
}

fn kibibytes(path: &str, key: &str) -> Option<u64> {
    let text = read_to_string(path).ok()?;
    let count: u64 = text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()?;
    Some(count << 10)
}

/// The clock ticks of all cores together.
#[derive(Clone, Copy)]
struct CpuTicks {
    /// Those of programs at ordinary priority, and of the kernel where it has not worked for this provider. Workers run
    /// at a low one, which is counted apart.
    owner: u64,
    all: u64,
    cores: usize,
}

/// Places after the name in a process's `stat`: all its own ticks; and those in the kernel, with those of its children
/// that have ended.
const OWN_TICKS: [usize; 2] = [11, 12];
const KERNEL_TICKS: [usize; 2] = [12, 14];

fn ticks_of(process: u32, places: [usize; 2]) -> Option<u64> {
    let text = read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
    places.into_iter().map(|place| fields.get(place)?.parse::<u64>().ok()).sum()
}

impl CpuTicks {
    fn read(workers: &[u32]) -> Option<CpuTicks> {
        let text = read_to_string("/proc/stat").ok()?;
        let mut lines = text.lines().filter(|line| line.starts_with("cpu"));
        let counts: Vec<u64> =
            lines.next()?.split_whitespace().filter_map(|count| count.parse().ok()).take(8).collect();
        let [user, _nice, system, ..] = counts[..] else { return None };
        let processes = workers.iter().copied().chain([std::process::id()]);
        let own: u64 = processes.filter_map(|process| ticks_of(process, KERNEL_TICKS)).sum();
        Some(CpuTicks { owner: (user + system).saturating_sub(own), all: counts.iter().sum(), cores: lines.count() })
    }
}

/// Tells whether the machine's owner needs it.
pub(super) struct OwnerActivity {
    last: (CpuTicks, Instant),
    is_busy: bool,
    /// The samples in a row that say otherwise.
    contrary_samples: u32,
}

impl OwnerActivity {
    /// Watches for one sample. The result is none if this system does not show its load.
    pub async fn watch() -> Option<OwnerActivity> {
        let first = CpuTicks::read(&[])?;
        tokio::time::sleep(SAMPLE_EVERY).await;
        let second = CpuTicks::read(&[])?;
        Some(OwnerActivity { last: (second, Instant::now()), is_busy: is_busy(first, second), contrary_samples: 0 })
    }

    pub fn is_busy(&mut self, workers: &[u32], now: Instant) -> bool {
        if let Some(ticks) = (now >= self.last.1 + SAMPLE_EVERY).then(|| CpuTicks::read(workers)).flatten() {
            self.sample(ticks, now);
        }
        self.is_busy
    }

    fn sample(&mut self, ticks: CpuTicks, now: Instant) {
        let (earlier, _) = std::mem::replace(&mut self.last, (ticks, now));
        self.contrary_samples = if is_busy(earlier, ticks) == self.is_busy { 0 } else { self.contrary_samples + 1 };
        if self.contrary_samples >= if self.is_busy { IDLE_SAMPLES } else { BUSY_SAMPLES } {
            (self.is_busy, self.contrary_samples) = (!self.is_busy, 0);
        }
    }
}

fn is_busy(earlier: CpuTicks, later: CpuTicks) -> bool {
    let share = later.owner.saturating_sub(earlier.owner) as f64 / later.all.saturating_sub(earlier.all).max(1) as f64;
    share >= BUSY_SHARE && share * later.cores as f64 >= BUSY_CORES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_load_takes_the_machine_and_a_longer_rest_frees_it() {
        let (mut ticks, now) = (CpuTicks { owner: 0, all: 0, cores: 4 }, Instant::now());
        let mut owner = OwnerActivity { last: (ticks, now), is_busy: false, contrary_samples: 0 };
        let states = [90, 10, 90, 90, 10, 10, 10, 10, 10, 10].map(|percent_of_a_core| {
            (ticks.owner, ticks.all) = (ticks.owner + percent_of_a_core, ticks.all + 400);
            owner.sample(ticks, now);
            u8::from(owner.is_busy)
        });
        assert_eq!(states, [0, 0, 0, 1, 1, 1, 1, 1, 1, 0]);
    }
}
