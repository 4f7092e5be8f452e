//! Cuts a range or a number of runs into pieces, and gives each piece's bounds.

use cmm_vm::Type;
use cmm_vm::bytecode::{Bound, Keyword};

use crate::error::JobError;
use crate::number::{Number, Range, aligned};
use crate::options::{JobOptions, RangeOption};
use crate::version::Version;

/// The pieces of one combination.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pieces {
    pub count: u64,
    pub shape: Shape,
}

/// Where the pieces lie. Whole bounds are worked out with wrapping, which is exact as they are known to fit.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// There is one piece, which has no bounds.
    Uncut,
    /// `lowered` is what inclusive upper bounds take off.
    Whole {
        start: i64,
        grain: i64,
        end: i64,
        lowered: i64,
    },
    Runs {
        grain: i64,
        total: i64,
    },
    Decimal {
        start: f64,
        grain: f64,
        end: f64,
    },
}

/// A piece's lower and upper bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Bounds {
    Whole([i64; 2]),
    Decimal([f64; 2]),
}

impl Bounds {
    /// The bits of a keyword.
    #[inline(always)]
    pub fn bits(self, keyword: Keyword) -> u64 {
        let end = keyword.bound as usize;
        match (self, keyword.ty) {
            (Bounds::Whole(ends), Type::I32) => u64::from(ends[end] as u32),
            (Bounds::Whole(ends), Type::I64) => ends[end] as u64,
            (Bounds::Whole(ends), Type::F32) => u64::from((ends[end] as f32).to_bits()),
            (Bounds::Whole(ends), Type::F64) => (ends[end] as f64).to_bits(),
            (Bounds::Decimal(ends), Type::F64) => ends[end].to_bits(),
            (Bounds::Decimal(ends), _) => u64::from((ends[end] as f32).to_bits()),
        }
    }
}

impl Pieces {
    /// Cuts for a program that mentions these keywords.
    pub fn new(options: &JobOptions, keywords: &[Keyword], version: Version) -> Result<Pieces, JobError> {
        if let Some(grain) = options.grain.as_ref().filter(|grain| !grain.is_positive()) {
            return Err(bad_grain(grain, "must be above 0"));
        }
        let decimal_grain = options.grain.as_ref().is_some_and(Number::is_decimal);
        let pieces = match (options.range.as_ref().map(RangeOption::resolved), options.runs) {
            (Some(_), Some(_)) => return Err(JobError::RangeAndRuns),
            (Some(range), None) if decimal_grain || range.start.is_decimal() || range.end.is_decimal() => {
                decimal(range, options, keywords)?
            }
            (Some(range), None) => whole(range, options, keywords, version)?,
            (None, Some(total)) => runs(total, options, keywords, version)?,
            (None, None) => match (keywords.first(), &options.grain) {
                (Some(&keyword), _) => return Err(JobError::NeedsSplit(keyword)),
                (None, Some(_)) => return Err(JobError::GrainWithoutSplit),
                (None, None) => Pieces { count: 1, shape: Shape::Uncut },
            },
        };
        if options.inclusive_upper && !matches!(pieces.shape, Shape::Whole { .. }) {
            return Err(JobError::InclusiveUpperWithoutRange);
        }
        Ok(pieces)
    }

    /// The size of a piece of a whole range or of runs.
    pub fn whole_grain(&self) -> Option<u64> {
        match self.shape {
            Shape::Whole { grain, .. } | Shape::Runs { grain, .. } => Some(grain as u64),
            Shape::Uncut | Shape::Decimal { .. } => None,
        }
    }

    /// The first `count` pieces of a whole range or of runs, which must have more, or one piece that covers them.
    pub fn first(&self, count: u64, joined: bool) -> Pieces {
        let mut shape = self.shape;
        let (start, grain, end) = match &mut shape {
            Shape::Whole { start, grain, end, .. } => (*start, grain, end),
            Shape::Runs { grain, total } => (0, grain, total),
            Shape::Uncut | Shape::Decimal { .. } => return *self,
        };
        let items = grain.wrapping_mul(count as i64);
        *end = start.wrapping_add(items);
        if joined {
            *grain = items;
        }
        Pieces { count: if joined { 1 } else { count }, shape }
    }

    /// What a piece adds to its generator's seed, and its bounds.
    #[inline(always)]
    pub fn piece(&self, index: u64) -> (u64, Bounds) {
        let last = index + 1 == self.count;
        match self.shape {
            Shape::Uncut => (0, Bounds::Whole([0, 0])),
            Shape::Whole { start, grain, end, lowered } => {
                let lower = start.wrapping_add(grain.wrapping_mul(index as i64));
                let upper = if last { end } else { lower.wrapping_add(grain) };
                (lower as u64, Bounds::Whole([lower, upper.wrapping_sub(lowered)]))
            }
            Shape::Runs { grain, total } => {
                let first = grain.wrapping_mul(index as i64);
                (first as u64, Bounds::Whole([0, if last { total.wrapping_sub(first) } else { grain }]))
            }
            Shape::Decimal { start, grain, end } => {
                let lower = start + index as f64 * grain;
                let upper = if last { end } else { start + (index + 1) as f64 * grain };
                (lower.to_bits(), Bounds::Decimal([lower, upper]))
            }
        }
    }
}

fn bad_grain(grain: &Number, cause: &'static str) -> JobError {
    JobError::Grain { grain: grain.to_string(), cause }
}

fn bad_range(range: &Range, cause: &'static str) -> JobError {
    JobError::Range { range: range.to_string(), cause }
}

const BACKWARD: &str = "runs backward";

/// Whether a program with these keywords can handle more than one item in a microtask.
pub(super) fn has_upper(keywords: &[Keyword]) -> bool {
    keywords.iter().any(|keyword| keyword.bound == Bound::Upper)
}

/// The grain for so many items, which is never more than they are, and the number of pieces.
fn whole_grain(
    items: u128,
    options: &JobOptions,
    keywords: &[Keyword],
    version: Version,
) -> Result<(i128, u64), JobError> {
    let has_upper = has_upper(keywords);
    let grain = match &options.grain {
        None if has_upper => version.default_grain(items),
        None => 1,
        Some(grain) if grain.is_decimal() => return Err(bad_grain(grain, "must be a whole number of runs")),
        Some(grain) if !has_upper && grain.to_integer() != Some(1) => {
            let cause = "is refused: the program mentions no upper bound, so it handles one item per microtask";
            return Err(bad_grain(grain, cause));
        }
        Some(grain) => grain.to_integer().map_or(items, i128::unsigned_abs),
    };
    let grain = grain.min(items).max(1);
    let count = i64::try_from(items.div_ceil(grain)).map_err(|_| JobError::TooManyMicrotasks)?;
    Ok((grain as i128, count as u64))
}

/// Checks that the keywords hold the bounds of all pieces exactly. Bounds are evenly spaced but for the last, so if a type
/// holds those next to each end, it holds all between.
fn check_fit(keywords: &[Keyword], count: u64, bounds: impl Fn(i128) -> [i128; 2]) -> Result<(), JobError> {
    let count = i128::from(count);
    let pieces = [0, count - 1, 1, count - 2, count - 3].into_iter().filter(|piece| (0..count).contains(piece));
    for &keyword in keywords {
        for value in pieces.clone().map(|piece| bounds(piece)[keyword.bound as usize]) {
            let fits = match keyword.ty {
                Type::I32 => i32::try_from(value).is_ok(),
                Type::I64 => true,
                Type::F32 => value as f32 as i128 == value,
                Type::F64 => value as f64 as i128 == value,
            };
            if !fits {
                return Err(JobError::DoesNotFit { keyword, value: value.to_string() });
            }
        }
    }
    Ok(())
}

fn whole(range: &Range, options: &JobOptions, keywords: &[Keyword], version: Version) -> Result<Pieces, JobError> {
    let too_large = || bad_range(range, "does not fit a long");
    let long = |value: i128| i64::try_from(value).map(i128::from).map_err(|_| too_large());
    let start = long(range.start.to_integer().ok_or_else(too_large)?)?;
    let written_end = range.end.to_integer().ok_or_else(too_large)?;
    if written_end < start {
        return Err(bad_range(range, BACKWARD));
    }
    let end = written_end.saturating_add(range.inclusive.into());
    let lowered = i128::from(options.inclusive_upper);
    if end > start {
        long(end - if has_upper(keywords) { lowered } else { 1 })?;
    }
    let (grain, count) = whole_grain(end.abs_diff(start), options, keywords, version)?;
    check_fit(keywords, count, |piece| [start + grain * piece, end.min(start + grain * (piece + 1)) - lowered])?;
    let shape = Shape::Whole { start: start as i64, grain: grain as i64, end: end as i64, lowered: lowered as i64 };
    Ok(Pieces { count, shape })
}

fn runs(total: u64, options: &JobOptions, keywords: &[Keyword], version: Version) -> Result<Pieces, JobError> {
    let signed = i64::try_from(total).map_err(|_| JobError::TooManyMicrotasks)?;
    let (grain, count) = whole_grain(total.into(), options, keywords, version)?;
    check_fit(keywords, count, |piece| [0, grain.min(i128::from(total) - grain * piece)])?;
    Ok(Pieces { count, shape: Shape::Runs { grain: grain as i64, total: signed } })
}

fn decimal(range: &Range, options: &JobOptions, keywords: &[Keyword]) -> Result<Pieces, JobError> {
    let grain = options.grain.as_ref().ok_or_else(|| JobError::DecimalRangeWithoutGrain(range.to_string()))?;
    if keywords.is_empty() || keywords.iter().any(|keyword| keyword.ty.is_integer()) {
        let cause = "is cut into decimal pieces, so the program must use the keywords that end in F or D, such as \
                     rangeLowerBoundD, and no others";
        return Err(bad_range(range, cause));
    }
    if range.inclusive {
        return Err(bad_range(range, "is cut into decimal pieces, so it must be written A..B: the last ends at B"));
    }
    let ([start, end, step], _) = aligned([&range.start, &range.end, grain]);
    if end < start {
        return Err(bad_range(range, BACKWARD));
    }
    let count = i64::try_from((end - start + &step - 1) / step).map_err(|_| JobError::TooManyMicrotasks)? as u64;
    let [start, end, step] = [&range.start, &range.end, grain].map(Number::to_double);
    if !step.is_finite() || step == 0.0 {
        return Err(bad_grain(grain, "does not fit a double"));
    }
    if !(end - start).is_finite() {
        return Err(bad_range(range, "does not fit a double"));
    }
    let narrow = keywords.iter().find(|keyword| keyword.ty == Type::F32);
    if let Some((&keyword, value)) = narrow.zip([start, end].into_iter().find(|&value| !(value as f32).is_finite())) {
        return Err(JobError::DoesNotFit { keyword, value: format!("{value:?}") });
    }
    Ok(Pieces { count, shape: Shape::Decimal { start, grain: step, end } })
}
