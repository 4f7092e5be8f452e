//! The steps and the output of a job's microtasks, as running totals, so that work of any length is one look-up.

/// Where a stretch of like microtasks begins, and all that comes before it.
#[derive(Clone, Copy, Default)]
struct SegmentStart {
    microtask: u64,
    steps: f64,
    bytes: f64,
}

pub(crate) struct CumulativeCosts {
    /// The last is the job's end.
    marks: Vec<SegmentStart>,
    longest: f64,
}

impl CumulativeCosts {
    /// From stretches: so many microtasks, with so many steps and bytes of output each.
    pub fn new(stretches: impl IntoIterator<Item = (u64, f64, f64)>) -> CumulativeCosts {
        let (mut marks, mut longest) = (vec![SegmentStart::default()], 0.0);
        for (count, steps, bytes) in stretches.into_iter().filter(|(count, ..)| *count > 0) {
            let (last, steps) = (marks[marks.len() - 1], steps.max(1.0));
            let (microtask, bytes) = (last.microtask + count, last.bytes + bytes * count as f64);
            marks.push(SegmentStart { microtask, steps: last.steps + steps * count as f64, bytes });
            longest = steps.max(longest);
        }
        CumulativeCosts { marks, longest }
    }

    pub fn microtasks(&self) -> u64 {
        self.marks[self.marks.len() - 1].microtask
    }

    pub fn steps(&self) -> f64 {
        self.marks[self.marks.len() - 1].steps
    }

    pub fn longest(&self) -> f64 {
        self.longest
    }

    pub fn steps_before(&self, microtask: u64) -> f64 {
        self.before(microtask, |mark| mark.steps)
    }

    pub fn bytes_before(&self, microtask: u64) -> f64 {
        self.before(microtask, |mark| mark.bytes)
    }

    /// The microtask that is running after so many steps of the whole job. It is looked for from this one on.
    pub fn at_steps(&self, steps: f64, from: u64) -> u64 {
        self.at(steps, from, |mark| mark.steps)
    }

    /// The one that writes this byte of the whole output.
    pub fn at_bytes(&self, bytes: f64, from: u64) -> u64 {
        self.at(bytes, from, |mark| mark.bytes)
    }

    fn before(&self, microtask: u64, total: fn(&SegmentStart) -> f64) -> f64 {
        // Where each microtask has a mark of its own, that needs no search.
        if let Some(mark) = self.marks.get(microtask as usize).filter(|mark| mark.microtask == microtask) {
            return total(mark);
        }
        let next = self.marks.partition_point(|mark| mark.microtask <= microtask);
        let from = &self.marks[next - 1];
        let Some(to) = self.marks.get(next) else { return total(from) };
        let each = (total(to) - total(from)) / (to.microtask - from.microtask) as f64;
        total(from) + each * (microtask - from.microtask) as f64
    }

    fn at(&self, amount: f64, from: u64, total: fn(&SegmentStart) -> f64) -> u64 {
        if amount >= total(&self.marks[self.marks.len() - 1]) {
            return self.microtasks();
        }
        // It is mostly near, and a search of all marks would miss the cache at each step.
        let is_own = self.marks.get(from as usize).is_some_and(|mark| mark.microtask == from && total(mark) <= amount);
        let marks = &self.marks[if is_own { from as usize } else { 0 }..];
        let reach = std::iter::successors(Some(4), |reach| Some(reach * 4))
            .find(|&reach| marks.get(reach).is_none_or(|mark| total(mark) > amount));
        let near = &marks[..reach.unwrap_or(0).min(marks.len())];
        let next = (self.marks.len() - marks.len() + near.partition_point(|mark| total(mark) <= amount)).max(1);
        let (from, to) = (&self.marks[next - 1], &self.marks[next]);
        let count = to.microtask - from.microtask;
        from.microtask + (((amount - total(from)) / (total(to) - total(from)) * count as f64) as u64).min(count - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_and_microtasks_are_found_from_each_other() {
        let costs = CumulativeCosts::new([(4, 10.0, 0.0), (0, 99.0, 0.0), (1, 50.0, 8.0), (2, 5.0, 1.0)]);
        assert_eq!(
            [0, 3, 4, 5, 6, 7].map(|microtask| costs.steps_before(microtask)),
            [0.0, 30.0, 40.0, 90.0, 95.0, 100.0]
        );
        assert_eq!([0.0, 39.0, 40.0, 89.0, 96.0, 100.0].map(|steps| costs.at_steps(steps, 0)), [0, 3, 4, 4, 6, 7]);
        assert_eq!((costs.at_bytes(0.0, 0), costs.bytes_before(6), costs.longest()), (4, 9.0, 50.0));
    }
}
