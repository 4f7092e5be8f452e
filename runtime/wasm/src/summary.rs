//! What `js/summary.js` works out of a reduced job's output, so that this need not cross the network.
//!
//! An *entry* stands for the values of one element that have one *part*: integers, floating values of like size, one kind of
//! value that is not finite, or one bin. Its limbs are their count, and sums of 16-bit digits of the values and their squares.

use std::cmp::Ordering;

use cmm_vm::Value;
use cmm_vm::bytecode::rules::{MAX_OUTPUTS, MAX_RANK};
use cmm_vm::output::{Key, Record, Records};
use cmm_vm::summary::{Measures, Summary, SummaryPlan, Total};
use serde_json::json;

use crate::wire::{Reader, ReplyError, require};

/// The parts below the first of these are the shifts of floating values.
const WHOLE: u32 = 2048;
const INFINITY: u32 = 2049;
const NEGATIVE_INFINITY: u32 = 2050;
const NAN: u32 = 2051;
const LENGTH: u32 = 2052;
const FIRST_BIN: u32 = 4096;
const PART_BITS: u32 = 19;

/// Where an integer's digits stand, in units of the least double.
const WHOLE_SHIFT: u32 = 1074;

const SUM_LIMBS: usize = 4;
const SQUARE_LIMBS: usize = 7;

/// The plan as the script takes it, unless it is too large for that.
pub(crate) fn describe(plan: &SummaryPlan) -> Option<serde_json::Value> {
    let fits =
        |column: &Measures| column.edges.len() < 1 << (PART_BITS - 1) && column.edges.iter().all(|it| it.is_finite());
    let column = |it: &Measures| json!({"squares": it.squares, "extremes": it.extremes, "edges": it.edges});
    ((1..=MAX_OUTPUTS).contains(&plan.columns.len()) && plan.columns.iter().all(fits)).then(|| {
        json!({
            "isNamed": plan.is_named,
            "columns": plan.columns.iter().map(column).collect::<Vec<_>>(),
            "pick": plan.pick.map(|(side, column)| json!({"least": side == Ordering::Less, "column": column})),
        })
    })
}

fn values(bytes: &[u8]) -> Result<Vec<Value>, ReplyError> {
    let value = |record| if let Record::Value(value) = record { Some(value) } else { None };
    Records::new(bytes).map(value).collect::<Option<_>>().ok_or(ReplyError::Malformed("a summary holds a text"))
}

fn digits(limbs: &[i64]) -> i128 {
    limbs.iter().rev().fold(0, |higher, limb| (higher << 16) + i128::from(*limb))
}

pub(crate) fn read(
    reader: &mut Reader<'_>,
    plan: &SummaryPlan,
    microtasks: u32,
    steps: u64,
) -> Result<Summary, ReplyError> {
    let mut summary = Summary { microtasks, steps, totals: Vec::new(), picked: values(reader.sized()?)? };
    let has_rows = |count: u32| plan.pick.is_none() || count == 0 || summary.picked.len() == plan.columns.len();
    for (number, _) in (0..).zip(&plan.columns).filter(|(_, column)| column.extremes) {
        if let [least, greatest] = values(reader.sized()?)?[..] {
            summary.totals.push((Key::Element(number, 0), Total::Extremes([least, greatest])));
        }
    }
    let (count, has_squares) = (reader.word()?, plan.columns.iter().any(|column| column.squares));
    require(has_rows(count), "a summary lacks the row that it has picked")?;
    let mut limbs = vec![0; 1 + SUM_LIMBS + if has_squares { SQUARE_LIMBS } else { 0 }];
    for _ in 0..count {
        let (element, kind) = (reader.word()?, reader.word()?);
        for limb in &mut limbs {
            *limb = reader.integer()?;
        }
        let (number, part) = (kind >> PART_BITS, kind % (1 << PART_BITS));
        let column =
            plan.columns.get(number as usize).ok_or(ReplyError::Malformed("a summary has a column too many"))?;
        require(limbs[0] >= 0 && limbs[0] <= u32::MAX.into(), "a summary has too many values")?;
        if part == LENGTH {
            require(plan.is_named && (element as usize) < MAX_RANK, "a summary has an axis too many")?;
            let (greatest, least, has_zero) = (limbs[1], limbs[2], limbs[3] != 0);
            let lengths = [Some(greatest), (least > 0).then_some(least), has_zero.then_some(0)].into_iter().flatten();
            summary.totals.extend(lengths.map(|length| (Key::Axis(number, element), Total::Length(length as u32))));
        } else {
            require(element < 1 << 31, "a summary has an element too many")?;
            summary
                .totals
                .extend(totals(column, part, &limbs)?.into_iter().map(|it| (Key::Element(number, element), it)));
        }
    }
    Ok(summary)
}

fn totals(column: &Measures, part: u32, limbs: &[i64]) -> Result<Vec<Total>, ReplyError> {
    let (count, (sum, squares)) = (limbs[0] as u64, limbs[1..].split_at(SUM_LIMBS));
    let (sum, shift) = match part {
        0..WHOLE => (Total::Floating { digits: digits(sum), shift: part }, Some(part)),
        WHOLE => (Total::Whole(digits(sum)), Some(WHOLE_SHIFT)),
        INFINITY => (Total::NotFinite(f64::INFINITY), None),
        NEGATIVE_INFINITY => (Total::NotFinite(f64::NEG_INFINITY), None),
        NAN => (Total::NotFinite(f64::NAN), None),
        FIRST_BIN.. => return Ok(vec![Total::InBin { edges: (part - FIRST_BIN) as usize, count }]),
        _ => return Err(ReplyError::Malformed("a summary has an unknown part")),
    };
    let mut totals = Vec::new();
    totals.extend(column.count.then_some(Total::Count(count)));
    totals.extend(column.sum.then_some(sum));
    if let Some(shift) = shift.filter(|_| column.squares) {
        let halves = [(&squares[..4], 0), (&squares[4..], 64)];
        totals.extend(halves.map(|(limbs, up)| Total::Squares { digits: digits(limbs), shift: 2 * shift + up }));
    }
    Ok(totals)
}
