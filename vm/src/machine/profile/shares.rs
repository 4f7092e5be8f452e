//! Turns counts of instructions into the steps of lines and procedures.
//!
//! A safepoint charges for all the code that it may lead to. Its steps are shared among the instructions that did run, so
//! a branch that is never taken has none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::trace::Counts;
use crate::bytecode::{Module, Site};
use crate::ir::{Function, Instr, Operand, Pc};
use crate::{StackFrame, VerifiedModule};

/// The steps that a line or a procedure takes itself. Those of standard functions belong to the line that calls them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Share {
    /// The line; for a procedure, its heaviest.
    pub place: StackFrame,
    /// Its steps.
    pub steps: u64,
}

/// Where steps went. Each list has the heaviest first, and adds up to `steps`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// All steps that were taken.
    pub steps: u64,
    /// Whether the shares are estimates from samples.
    pub sampled: bool,
    /// The lines.
    pub lines: Vec<Share>,
    /// The procedures and the top level, whether they were inlined or not.
    pub procedures: Vec<Share>,
}

/// A file, a procedure and a line.
type Line = (u32, Option<u32>, u32);

pub(super) fn profile(verified: &VerifiedModule, exact: &Counts, bursts: &Counts, skipped: u64) -> Profile {
    let mut weights = BTreeMap::new();
    let burst_steps = weigh(verified, bursts, &mut weights);
    weights.values_mut().for_each(|weight| *weight *= 1.0 + skipped as f64 / burst_steps as f64);
    let steps = weigh(verified, exact, &mut weights) + burst_steps + skipped;

    // Rounding the running total keeps the sum exact.
    let (total, mut running, mut given) = (weights.values().sum::<f64>(), 0.0, 0);
    let lines: Vec<(Line, u64)> = (weights.into_iter())
        .map(|(line, weight)| {
            running += weight;
            let reached =
                if running < total { steps.min((running / total * steps as f64).round() as u64) } else { steps };
            (line, reached - std::mem::replace(&mut given, reached))
        })
        .collect();
    let procedures = lines.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)).filter_map(|lines| {
        Some((lines.iter().max_by_key(|(_, steps)| steps)?.0, lines.iter().map(|(_, steps)| steps).sum()))
    });
    let module = verified.module();
    Profile { steps, sampled: skipped > 0, procedures: ranked(module, procedures), lines: ranked(module, lines) }
}

fn ranked(module: &Module, lines: impl IntoIterator<Item = (Line, u64)>) -> Vec<Share> {
    let mut shares: Vec<_> = (lines.into_iter().filter(|(_, steps)| *steps > 0))
        .map(|((file, procedure, line), steps)| {
            let procedure = procedure.map(|name| module.strings[name as usize].clone());
            Share { place: StackFrame { procedure, file: module.files[file as usize].name.clone(), line }, steps }
        })
        .collect();
    shares.sort_by_key(|share| Reverse(share.steps));
    shares
}

/// Adds the counted steps to their lines, and gives their number.
fn weigh(verified: &VerifiedModule, counts: &Counts, weights: &mut BTreeMap<Line, f64>) -> u64 {
    let mut total = 0;
    for (function, counts) in verified.functions().iter().zip(&counts.0) {
        let payers = payers(function);
        let work = |pc: usize| counts[pc].runs as f64 * size(function, &function.code()[pc]);
        let mut paid_for = vec![0.0; counts.len()];
        payers.iter().enumerate().for_each(|(pc, payer)| paid_for[*payer] += work(pc));
        for (pc, payer) in payers.into_iter().enumerate() {
            let charged = counts[payer].runs * u64::from(function.steps_at(payer as Pc).unwrap_or(0));
            total += counts[pc].steps + if pc == payer { charged } else { 0 };
            let share = if charged > 0 { charged as f64 * work(pc) / paid_for[payer] } else { 0.0 };
            let weight = share + counts[pc].steps as f64;
            if weight > 0.0 {
                *weights.entry(users_line(verified.module(), function.site(pc as Pc))).or_default() += weight;
            }
        }
    }
    total
}

/// For each instruction, the safepoint that charges for it: that of the innermost loop, or of the function.
fn payers(function: &Function) -> Vec<usize> {
    let (mut loops, mut open) = (function.loops().iter().peekable(), Vec::new());
    (0..function.code().len() as Pc)
        .map(|pc| {
            while open.pop_if(|open: &mut &std::ops::Range<Pc>| open.end <= pc).is_some() {}
            open.extend(loops.next_if(|next| next.start == pc));
            open.last().map_or(0, |open| open.start as usize)
        })
        .collect()
}

/// The bytecode instructions that it stands for: itself, and those that read and write its locals and constants.
fn size(function: &Function, instr: &Instr) -> f64 {
    let is_named = |operand: &Operand| !matches!(operand, Operand::Slot(slot) if *slot >= function.locals());
    let written = instr.writes().iter().map(|slot| Operand::Slot(*slot));
    (usize::from(!matches!(instr, Instr::Move { .. })) + instr.operands().chain(written).filter(is_named).count())
        as f64
}

fn users_line(module: &Module, site: u32) -> Line {
    let mut site: Site = module.sites[site as usize];
    while let Some(caller) = site.caller.filter(|_| module.files[site.file as usize].built_in) {
        site = module.sites[caller as usize];
    }
    (site.file, site.procedure, site.line)
}
