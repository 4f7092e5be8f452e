//! Reducers give the same bits however their rows are grouped, merged and stored, and the right ones.

use cmm_vm::bytecode::Module;
use cmm_vm::output::{Record, Records};
use cmm_vm::{Scalar, Value};
use proptest::prelude::*;
use proptest::sample::select;

use super::quantile::Capacity;
use super::*;
use crate::codec::{Reader, Writer};
use crate::options::JobOptions;
use crate::{Columns, Item, Output, Version};

const REDUCERS: &[&str] =
    &["sum", "mean", "min", "max", "count", "argmin", "argmax", "var+std+stderr", "quantile:0.3+mean", "hist:-2..=7:3"];

/// Quantiles have so little room that a few values need several passes.
fn reduction(reducers: &str, width: usize) -> Reduction {
    let (reduce, columns) = (vec![reducers.parse().unwrap()], Some(Columns::Count(width)));
    let reduction = Reduction::new(&JobOptions { reduce, columns, ..JobOptions::default() }, &Module::default(), 0);
    reduction.unwrap().unwrap().with_capacity(Capacity::TINY)
}

/// The result after as many passes as it needs, in each of which `fill` gives a fold the rows.
fn result(mut reduction: Reduction, fill: impl Fn(&mut Fold, &Reduction)) -> Option<Vec<u8>> {
    for _ in 0..10 {
        let (mut fold, mut rows, mut narrowed) = (Fold::new(&reduction), Vec::new(), Windows::default());
        fill(&mut fold, &reduction);
        let finished =
            &mut Finished { combination: 0, version: Version::NEWEST, rows: &mut rows, narrowed: &mut narrowed };
        fold.finish(finished).ok()?;
        if narrowed.is_empty() {
            return Some(rows);
        }
        let mut windows = reduction.windows().clone();
        windows.extend(narrowed);
        reduction = reduction.with_windows(windows);
    }
    panic!("the passes do not end");
}

fn doubles(reducers: &str, values: &[f64]) -> Vec<f64> {
    let add = |fold: &mut Fold, _: &Reduction| {
        values.iter().for_each(|&value| fold.add(&[Cell::Floating(value)], 0, &mut Vec::new()));
    };
    let double = |item| if let Item::Value(value) = item { Cell::from(value).to_double() } else { unreachable!() };
    Output(&result(reduction(reducers, 1), add).unwrap()).items().map(double).collect()
}

/// Few different values, so that ties, NaNs and zeros of both signs are common.
fn value(scalar: Scalar, choice: usize) -> Value {
    let floating = [0.0, -0.0, 1.5, -2.0, 1e30, 0.1, 1e-200, f64::INFINITY, f64::NAN][choice];
    match scalar {
        Scalar::Float => Value::Float(floating as f32),
        Scalar::Double => Value::Double(floating),
        _ => Value::from_bits(scalar, [0, 1, 2, -2, 7, 200, 1 << 40, i64::MAX, i64::MIN][choice] as u64),
    }
}

fn add_stream(fold: &mut Fold, stream: &[u8]) {
    let mut records = Records::new(stream);
    while !records.rest().is_empty() {
        records = Records::new(fold.add_regular(records.rest(), 0, &mut Vec::new()));
        let cell = |record| if let Record::Value(value) = record { Cell::from(value) } else { unreachable!() };
        let row: Vec<_> = records.by_ref().take(fold.width()).map(cell).collect();
        if !row.is_empty() {
            fold.add(&row, 0, &mut Vec::new());
        }
    }
}

proptest! {
    #[test]
    fn runs_of_rows_that_are_stored_and_merged_fold_as_single_rows_do(
        reducers in select(REDUCERS),
        width in 1..4_usize,
        variety in 1..=9_usize,
        runs in prop::collection::vec(
            ([select(&Scalar::ALL[..]), select(&Scalar::ALL[..]), select(&Scalar::ALL[..])],
             prop::collection::vec([0..9_usize, 0..9, 0..9], 1..12)),
            1..5,
        ),
    ) {
        let row = |scalars: [Scalar; 3], choices: &[usize; 3]| -> Vec<_> {
            (0..width).map(|at| value(scalars[at], choices[at] % variety)).collect()
        };
        let runs: Vec<Vec<_>> = runs.iter().map(|(scalars, rows)| rows.iter().map(|choices| row(*scalars, choices)).collect()).collect();
        let single = result(reduction(reducers, width), |fold, _| {
            for row in runs.iter().flatten() {
                fold.add(&row.iter().copied().map(Cell::from).collect::<Vec<_>>(), 0, &mut Vec::new());
            }
        });
        let merged = result(reduction(reducers, width), |fold, reduction| {
            let mut worker = Fold::new(reduction);
            for run in &runs {
                let (mut stream, mut stored) = (Vec::new(), Vec::new());
                run.iter().flatten().for_each(|&value| Record::Value(value).write(&mut stream));
                add_stream(&mut worker, &stream);
                worker.take().write(&mut Writer::unversioned(&mut stored)).unwrap();
                fold.merge(Fold::read(&mut Reader::unversioned(&stored), reduction).unwrap());
            }
        });
        prop_assert_eq!(single, merged);
    }

    #[test]
    fn a_quantile_is_that_of_the_sorted_values(
        mut values in prop::collection::vec(prop_oneof![-3.0..3.0, 1e9..1e9 + 1e-5, Just(0.25), -1e300..1e300], 1..300),
        probability in prop_oneof![0.0..1.0, Just(0.0), Just(0.5), Just(1.0)],
    ) {
        let found = doubles(&format!("quantile:{probability}"), &values);
        values.sort_by(f64::total_cmp);
        let position: f64 = (values.len() - 1) as f64 * probability;
        let (low, high, part) = (values[position as usize], values[position.ceil() as usize], position.fract());
        prop_assert_eq!(found, [if part < 0.5 { low + (high - low) * part } else { high - (high - low) * (1.0 - part) }]);
    }
}

#[test]
fn a_spread_is_rounded_once_at_any_magnitude() {
    assert_eq!(doubles("var+std+stderr", &[1e9 - 1.0, 1e9, 1e9 + 1.0]), [1.0, 1.0, 0.577_350_269_189_625_7]);
    assert_eq!(doubles("var+std", &[0.1; 7]), [0.0, 0.0]);
    assert_eq!(doubles("var+std", &[-1e300, 0.0, 1e300]), [f64::INFINITY, 1e300]);
    assert_eq!(doubles("var+std", &[-1e-300, 0.0, 1e-300]), [0.0, 1e-300]);
    assert_eq!(doubles("std", &[0.0, 1.5e-323, 3e-323]), [1.5e-323]);
    assert!(doubles("var", &[1.0])[0].is_nan() && doubles("std", &[1.0, f64::INFINITY])[0].is_nan());
}

#[test]
fn a_bin_has_its_lower_edge_as_that_is_written() {
    let values = [-1.5, -1.0, 0.3, 0.29999999999999993, 1.0, f64::INFINITY];
    let filled = |counts: Vec<f64>| (0..).zip(counts).filter(|(_, count)| *count > 0.0).collect::<Vec<_>>();
    assert_eq!(filled(doubles("hist:-1..1:20", &values)), [(0, 1.0), (1, 1.0), (13, 1.0), (14, 1.0), (21, 2.0)]);
    assert_eq!(filled(doubles("hist:-1..=1e+0:20", &values))[4..], [(20, 1.0), (21, 1.0)]);
}
