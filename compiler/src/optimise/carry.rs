//! Finds the values that one iteration of a loop has at hand and the next would compute or load again.
//!
//! The body is evaluated twice over, in symbols. Integer sums have a normal form, so the `a[j - 1]` of one iteration is
//! seen to be the `a[j]` of the iteration before.

use cmm_vm::Type;
use cmm_vm::bytecode::BinaryOp;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::effects::{Effects, Regions};
use crate::ir::{Bounds, Function, Instr, Interner, Kind, Local, Loop, Operand, Pure};

/// The most values carried in one loop, as each takes a register.
const MAX_CARRIED: usize = 6;
const MAX_TERMS: usize = 6;

/// Positions count from the loop's head. The consumer stands before the producer, which every full iteration runs.
pub struct Carried {
    pub consumer: usize,
    pub producer: usize,
    /// Where the value is just after the producer.
    pub value: Operand,
}

type Symbol = u32;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    AtHead(Local),
    /// Whatever the instruction at this moment has left in a local.
    Written(usize, Local),
    Constant(Type, u64),
    /// Multiples of symbols, in order of symbol, and a constant. It wraps as the type does.
    Sum(Type, SmallVec<[(Symbol, i64); 3]>, i64),
    /// With the moment of the last write to the memory that it reads, or 0.
    Operation(Pure, SmallVec<[Symbol; 3]>, usize),
}

struct Evaluation<'a> {
    function: &'a Function,
    effects: &'a Effects,
    forms: Interner<Form>,
    locals: FxHashMap<Local, Symbol>,
    writes: Vec<(usize, Regions)>,
    moment: usize,
}

/// `labels` are the positions of the function's labels.
pub fn find(function: &Function, extent: Loop, labels: &[usize], effects: &Effects) -> Vec<Carried> {
    let body = &function.code[extent.positions()];
    let targets = || body.iter().filter_map(|instr| Some(labels[instr.target()?.index()]));
    if targets().filter(|target| *target == extent.head).count() != 1 {
        return Vec::new();
    }
    let mut skipped_until = 0;
    let always_runs: Vec<_> = (extent.positions().zip(body))
        .map(|(position, instr)| {
            let runs = position >= skipped_until;
            let target = instr.target().map(|label| labels[label.index()]).filter(|target| *target <= extent.last);
            skipped_until = skipped_until.max(target.unwrap_or(0));
            runs
        })
        .collect();

    let (forms, locals, writes) = Default::default();
    let mut evaluation = Evaluation { function, effects, forms, locals, writes, moment: 0 };
    let mut at_hand = FxHashMap::default();
    for (position, instr) in body.iter().enumerate() {
        if let Some((symbol, value)) = evaluation.run(instr, always_runs[position]).filter(|_| always_runs[position]) {
            at_hand.entry(symbol).or_insert((position, value));
        }
    }
    // Iterations that can run side by side must stay independent, and what one stores for the next already prevents that.
    let may_vectorise = targets().all(|target| target <= extent.last) && evaluation.is_counted(&body[body.len() - 1]);
    let mut carried = Vec::new();
    for (consumer, instr) in body.iter().enumerate() {
        if let Some((symbol, _)) = evaluation.run(instr, always_runs[consumer])
            && let (Kind::Set(_, pure), Form::Operation(..)) = (&instr.kind, &evaluation.forms[symbol])
            && let Some(&(producer, value)) = at_hand.get(&symbol)
            && *pure != Pure::Move
            && consumer < producer
            && (!may_vectorise || matches!(body[producer].kind, Kind::Store(..)))
        {
            carried.push(Carried { consumer, producer, value });
        }
    }
    carried.truncate(MAX_CARRIED);
    carried
}

impl Evaluation<'_> {
    /// Gives what the instruction computes or stores, and the operand that has it afterwards.
    fn run(&mut self, instr: &Instr, always_runs: bool) -> Option<(Symbol, Operand)> {
        self.moment += 1;
        let written = self.effects.writes(instr, &self.function.arrays);
        self.writes.extend((!written.is_empty()).then_some((self.moment, written)));
        let given = match instr.kind {
            Kind::Set(local, pure) => Some((self.result(pure, &instr.operands, local.into()), local.into())),
            Kind::Store(array, field, _) => {
                let value = instr.operands[1];
                Some((self.result(Pure::Load(array, field, Bounds::Unknown), &instr.operands[..1], value), value))
            }
            _ => None,
        };
        for &local in instr.writes() {
            let known = given.filter(|_| always_runs).map(|(symbol, _)| symbol);
            let symbol = known.unwrap_or_else(|| self.forms.number(Form::Written(self.moment, local)));
            self.locals.insert(local, symbol);
        }
        given
    }

    fn of(&mut self, operand: Operand) -> Symbol {
        match (operand, operand.as_integer()) {
            (Operand::Constant(ty, _), Some(value)) => self.forms.number(Form::Sum(ty, SmallVec::new(), value)),
            (Operand::Constant(ty, bits), None) => self.forms.number(Form::Constant(ty, bits)),
            (Operand::Local(local), _) => {
                self.locals.get(&local).copied().unwrap_or_else(|| self.forms.number(Form::AtHead(local)))
            }
        }
    }

    fn result(&mut self, mut pure: Pure, operands: &[Operand], result: Operand) -> Symbol {
        let ty = self.function.type_of(result);
        let symbols: SmallVec<_> = operands.iter().map(|operand| self.of(*operand)).collect();
        let sum = match (&mut pure, operands.get(1).and_then(|operand| operand.as_integer())) {
            (Pure::Move, _) => Some(symbols[0]),
            (Pure::Binary(BinaryOp::Add), _) if ty.is_integer() => self.sum(ty, &[(symbols[0], 1), (symbols[1], 1)]),
            (Pure::Binary(BinaryOp::Sub), _) if ty.is_integer() => self.sum(ty, &[(symbols[0], 1), (symbols[1], -1)]),
            (Pure::Binary(BinaryOp::Mul), Some(factor)) => self.sum(ty, &[(symbols[0], factor)]),
            (Pure::Load(_, _, bounds), _) => {
                *bounds = Bounds::Unknown;
                None
            }
            _ => None,
        };
        sum.unwrap_or_else(|| {
            let source = self.effects.source(pure, &self.function.arrays);
            let state = self.writes.iter().rfind(|(_, written)| written.meets(source)).map_or(0, |(moment, _)| *moment);
            self.forms.number(Form::Operation(pure, symbols, state))
        })
    }

    fn sum(&mut self, ty: Type, parts: &[(Symbol, i64)]) -> Option<Symbol> {
        let (mut terms, mut constant): (SmallVec<[(Symbol, i64); 3]>, i64) = (SmallVec::new(), 0);
        for &(symbol, factor) in parts {
            let (inner, offset) = match &self.forms[symbol] {
                Form::Sum(_, inner, offset) => (inner.clone(), *offset),
                _ => (smallvec![(symbol, 1)], 0),
            };
            constant = constant.wrapping_add(offset.wrapping_mul(factor));
            for (symbol, times) in inner.into_iter().map(|(symbol, times)| (symbol, times.wrapping_mul(factor))) {
                match terms.binary_search_by_key(&symbol, |term| term.0) {
                    Ok(at) => terms[at].1 = terms[at].1.wrapping_add(times),
                    Err(at) => terms.insert(at, (symbol, times)),
                }
            }
        }
        terms.retain(|(_, times)| *times != 0);
        match terms[..] {
            [(symbol, 1)] if constant == 0 => Some(symbol),
            _ => (terms.len() <= MAX_TERMS).then(|| self.forms.number(Form::Sum(ty, terms, constant))),
        }
    }

    /// After one iteration: whether the latch tests only sums of what the locals held at the head.
    fn is_counted(&mut self, latch: &Instr) -> bool {
        latch.operands.iter().all(|operand| {
            let symbol = self.of(*operand);
            match &self.forms[symbol] {
                Form::Sum(_, terms, _) => terms.iter().all(|(term, _)| matches!(self.forms[*term], Form::AtHead(_))),
                form => matches!(form, Form::AtHead(_)),
            }
        })
    }
}
