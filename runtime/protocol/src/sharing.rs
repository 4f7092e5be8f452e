//! How a provider shares its memory and its threads among jobs.

/// Whether a provider with so much memory takes a job of this size, which its worker holds twice while it checks it.
pub fn has_room_for(job_bytes: u64, memory: u64) -> bool {
    job_bytes <= memory / 2
}

/// The share of the time for each job's workers, when they would keep so many of a provider's threads busy. Each job
/// gets what it demands, up to a level that is the same for all.
pub fn shares(threads: usize, demands: &[usize]) -> impl Iterator<Item = f64> {
    let mut sorted = demands.to_vec();
    sorted.sort_unstable();
    let (mut free, mut level) = (threads, f64::INFINITY);
    for (served, &demand) in sorted.iter().enumerate() {
        let even = free as f64 / (sorted.len() - served) as f64;
        if demand as f64 > even {
            level = even;
            break;
        }
        free -= demand;
    }
    demands.iter().map(move |&demand| (level / demand.max(1) as f64).min(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_get_equal_shares_of_what_smaller_ones_leave() {
        let shares = |threads, demands: &[usize]| shares(threads, demands).collect::<Vec<_>>();
        assert_eq!(shares(8, &[8]), [1.0]);
        assert_eq!(shares(8, &[8, 0, 8]), [0.5, 1.0, 0.5]);
        assert_eq!(shares(8, &[8, 1, 8]), [3.5 / 8.0, 1.0, 3.5 / 8.0]);
        assert_eq!(shares(1, &[1; 4]), [0.25; 4]);
    }
}
