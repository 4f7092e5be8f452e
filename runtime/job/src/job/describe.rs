//! Puts a job, or one of its microtasks, into words.

use std::fmt;

use super::draws::Draws;
use super::pieces::{Bounds, Shape};
use super::{Each, InputBinding, Job};
use crate::output::Columns;
use crate::text::excerpt;

impl Job {
    /// What a microtask works on, such as `k=7, range 4..8`. It is empty for a job without a split.
    pub fn describe_microtask(&self, microtask: u64) -> String {
        if microtask >= self.microtasks() {
            return String::new();
        }
        let mut parts = self.assignments(microtask / self.pieces());
        let (first, bounds) = self.0.pieces.piece(microtask % self.pieces());
        match (self.0.pieces.shape, bounds) {
            (Shape::Uncut, _) => {}
            (Shape::Runs { .. }, Bounds::Whole([_, runs])) => {
                parts.push(format!("runs {first}..{}", first + runs as u64));
            }
            (_, Bounds::Whole([lower, upper])) => {
                let inclusive = if self.0.options.inclusive_upper { "=" } else { "" };
                parts.push(format!("range {lower}..{inclusive}{upper}"));
            }
            (_, Bounds::Decimal([lower, upper])) => parts.push(format!("range {lower:?}..{upper:?}")),
        }
        parts.join(", ")
    }

    /// A microtask's round, number and work, such as `microtask 1 (range 4..8)`.
    pub fn name_microtask(&self, number: u64) -> String {
        let round = if self.rounds() > 1 { format!("round {}, ", self.round()) } else { String::new() };
        match self.describe_microtask(number) {
            work if work.is_empty() => format!("{round}microtask {number}"),
            work => format!("{round}microtask {number} ({work})"),
        }
    }

    /// `name=value` for each varied input.
    pub fn assignments(&self, combination: u64) -> Vec<String> {
        let mut values = Vec::new();
        self.combination(combination, &mut values);
        self.0.axes.iter().zip(values).map(|(axis, value)| format!("{}={value}", self.name_of(axis))).collect()
    }
}

/// One `name: value` line for each setting, without a line break at the end.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = &*self.0;
        for (input, given) in self.module().inputs().iter().zip(&plan.given) {
            let (name, ty) = (&input.name, input.ty);
            match given {
                Some(InputBinding::Scalar(value)) => writeln!(f, "input: {ty} {name} = {value}")?,
                Some(InputBinding::Array(bytes)) => {
                    writeln!(f, "input: {ty} {name}, {} elements", bytes.len() / ty.scalar().size())?;
                }
                Some(InputBinding::Varied(_) | InputBinding::Round) | None => {}
            }
        }
        for axis in &plan.axes {
            write!(f, "each: {}", self.name_of(axis))?;
            if let Each::Range(range, step) = &axis.each {
                write!(f, "={range}")?;
                step.iter().try_for_each(|step| write!(f, ":{step}"))?;
            }
            writeln!(f, ", {} values", axis.count)?;
        }
        plan.options.range.iter().try_for_each(|range| writeln!(f, "range: {range}"))?;
        plan.options.runs.iter().try_for_each(|runs| writeln!(f, "runs: {runs}"))?;
        match (&plan.options.grain, plan.pieces.whole_grain()) {
            (Some(grain), _) => writeln!(f, "grain: {grain}")?,
            (None, Some(grain @ 2..)) => writeln!(f, "grain: {grain}, the default when the job began")?,
            (None, _) => {}
        }
        match plan.draws {
            Draws::Common => writeln!(f, "draws: common to all combinations")?,
            Draws::ByValue if self.repeats_draw_alike() => writeln!(f, "draws: alike for repeated values")?,
            Draws::ByValue | Draws::Apart(_) => {}
        }
        if plan.options.inclusive_upper {
            writeln!(f, "upper bounds: inclusive")?;
        }
        match &plan.options.columns {
            Some(Columns::Count(count)) => writeln!(f, "columns: {count}")?,
            Some(Columns::Named(names)) => writeln!(f, "columns: {}", excerpt(&names.join(",")))?,
            None => {}
        }
        let overall = if plan.options.overall { ", overall" } else { "" };
        let mut reducers: Vec<_> = plan.options.reduce.iter().map(ToString::to_string).collect();
        if reducers.iter().all(|other| *other == reducers[0]) {
            reducers.truncate(1);
        }
        if !reducers.is_empty() {
            writeln!(f, "reduce: {}{overall}", reducers.join(","))?;
        }
        if let Some(rounds) = plan.rounds {
            writeln!(f, "rounds: {}, feeding {}", rounds.count, self.module().inputs()[rounds.feed].name)?;
        }
        plan.options.only.iter().try_for_each(|only| writeln!(f, "only: microtask {only}"))?;
        let limits = plan.instance.limits();
        for (name, limit) in [("steps", limits.steps), ("memory", limits.memory), ("output", limits.output)] {
            if limit != u64::MAX {
                writeln!(f, "max {name}: {limit}")?;
            }
        }
        write!(f, "seed: {}\nmicrotasks: {}", plan.seed(), self.microtasks())
    }
}
