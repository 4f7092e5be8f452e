//! Numbers values so that equal numbers mean equal bits, and tracks what is known of them on the path in hand.

use cmm_vm::bytecode::{ArrayRef, BinaryOp};
use cmm_vm::{Type, arithmetic};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::knowledge::Knowledge;
use crate::ir::{Bounds, Function, Interner, Local, Operand, Operands, Pure, Test};
use crate::optimise::effects::{REGIONS, Regions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Unknown,
    Constant(Type, u64),
    /// An operation that reads memory has one more operand: a value that stands for the state of its region.
    Operation(Pure, SmallVec<[Value; 3]>),
}

/// Something that a path can have shown to be true or false.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    Comparison(BinaryOp, Value, Value),
    IsIndex { index: Value, length: Value },
}

pub struct Values {
    /// The state of each region, then the value of each local, then the truth of each fact.
    pub known: Knowledge,
    first_fact: u32,
    facts: Interner<Fact>,
    origins: Vec<Origin>,
    numbers: FxHashMap<Origin, Value>,
    /// For each value, the local to read it from, provided that it still has it.
    holders: Vec<Option<Local>>,
}

impl Values {
    /// Each instruction may add one fact, and the head of a loop two.
    pub fn new(function: &Function) -> Values {
        let first_fact = REGIONS + function.locals.len() as u32;
        Values {
            known: Knowledge::new(first_fact + 2 * function.code.len() as u32),
            first_fact,
            facts: Interner::default(),
            origins: Vec::new(),
            numbers: FxHashMap::default(),
            holders: Vec::new(),
        }
    }

    fn add(&mut self, origin: Origin) -> Value {
        self.origins.push(origin);
        self.holders.push(None);
        Value(self.origins.len() as u32 - 1)
    }

    fn number(&mut self, origin: Origin) -> Value {
        self.numbers.get(&origin).copied().unwrap_or_else(|| {
            let value = self.add(origin.clone());
            self.numbers.insert(origin, value);
            value
        })
    }

    /// What a region or a local holds. If that is not known, it gets a number of its own now.
    fn content(&mut self, key: u32) -> Value {
        self.known.get(key).map(Value).unwrap_or_else(|| {
            let value = self.add(Origin::Unknown);
            self.known.set(key, value.0);
            value
        })
    }

    pub fn of(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Constant(ty, bits) => self.number(Origin::Constant(ty, bits)),
            Operand::Local(local) => {
                let value = self.content(REGIONS + local.0);
                if self.operand(value).is_none() {
                    self.holders[value.0 as usize] = Some(local);
                }
                value
            }
        }
    }

    /// The constant or the local that has a value, if any does.
    pub fn operand(&self, value: Value) -> Option<Operand> {
        if let Origin::Constant(ty, bits) = self.origins[value.0 as usize] {
            return Some(Operand::Constant(ty, bits));
        }
        self.holders[value.0 as usize]
            .filter(|local| self.known.get(REGIONS + local.0) == Some(value.0))
            .map(Operand::Local)
    }

    /// The one operand that stands for all those with the same value.
    pub fn canonical(&mut self, operand: Operand) -> Operand {
        let value = self.of(operand);
        self.operand(value).unwrap_or(operand)
    }

    /// The arithmetic that gave a value, if its operands are still at hand.
    pub fn computation(&mut self, operand: Operand) -> Option<(Pure, Operands)> {
        let value = self.of(operand);
        match &self.origins[value.0 as usize] {
            Origin::Operation(pure @ (Pure::Unary(_) | Pure::Binary(_) | Pure::Convert(_)), operands) => {
                Some((*pure, operands.iter().map(|value| self.operand(*value)).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Whether a value can only be 0 or 1.
    pub fn is_boolean(&mut self, operand: Operand) -> bool {
        let value = self.of(operand);
        matches!(self.origins[value.0 as usize], Origin::Operation(Pure::Binary(op), _) if op.is_comparison())
    }

    /// Whether a floating value is a sum of a few squares, and so not negative.
    pub fn is_sum_of_squares(&mut self, operand: Operand) -> bool {
        const MAX_DEPTH: u32 = 4;
        fn is_one(origins: &[Origin], value: Value, depth: u32) -> bool {
            match &origins[value.0 as usize] {
                Origin::Operation(Pure::Binary(BinaryOp::Mul), factors) => factors[0] == factors[1],
                Origin::Operation(Pure::Binary(BinaryOp::Add), terms) if depth < MAX_DEPTH => {
                    terms.iter().all(|term| is_one(origins, *term, depth + 1))
                }
                _ => false,
            }
        }
        let value = self.of(operand);
        is_one(&self.origins, value, 0)
    }

    /// Whether an integer is known not to be negative.
    pub fn is_natural(&mut self, operand: Operand, ty: Type) -> bool {
        let value = self.of(operand);
        let small = [0, 1, 2].map(|bound| self.of(Operand::integer(ty, bound)));
        self.is_natural_within(value, small, 3)
    }

    /// `small` are the constants that it is commonly compared with.
    fn is_natural_within(&self, value: Value, small: [Value; 3], depth: u32) -> bool {
        use BinaryOp::{And, Div, Lt, Max, Rem, Shr, Ushr};
        let has_been_tested = small.iter().any(|&bound| {
            self.truth(Fact::Comparison(Lt, bound, value)) == Some(true)
                || self.truth(Fact::Comparison(Lt, value, bound)) == Some(false)
        });
        let is_natural = |operand: &Value| depth > 0 && self.is_natural_within(*operand, small, depth - 1);
        let constant = |value: Value| self.operand(value).and_then(Operand::as_integer);
        has_been_tested
            || match &self.origins[value.0 as usize] {
                Origin::Constant(..) => constant(value).is_some_and(|constant| constant >= 0),
                Origin::Operation(Pure::Length(_), _) => true,
                Origin::Operation(Pure::Binary(And | Max), operands) => operands.iter().any(is_natural),
                Origin::Operation(Pure::Binary(Div), operands) => operands.iter().all(is_natural),
                Origin::Operation(Pure::Binary(Rem | Shr), operands) => is_natural(&operands[0]),
                Origin::Operation(Pure::Binary(Ushr), operands) => matches!(constant(operands[1]), Some(1..32)),
                _ => false,
            }
    }

    /// Whether this path has found the remainder of a division to be zero.
    pub fn is_multiple(&mut self, dividend: Operand, divisor: Operand, ty: Type) -> bool {
        let remainder = self.result(Pure::Binary(BinaryOp::Rem), &[dividend, divisor], Regions::default());
        let zero = self.of(Operand::zero(ty));
        self.truth(Fact::Comparison(BinaryOp::Eq, remainder.min(zero), remainder.max(zero))) == Some(true)
    }

    fn origin(&mut self, pure: Pure, operands: &[Operand], source: Regions) -> Origin {
        let mut values: SmallVec<_> = operands.iter().map(|operand| self.of(*operand)).collect();
        values.extend(source.numbers().map(|region| self.content(region)));
        match pure {
            Pure::Load(array, field, _) => Origin::Operation(Pure::Load(array, field, Bounds::Unknown), values),
            Pure::Binary(op) if op.swapped() == Some(op) && operands[1].local().is_some() => {
                values.sort_unstable();
                Origin::Operation(pure, values)
            }
            _ => Origin::Operation(pure, values),
        }
    }

    /// The value of an operation that reads the region `source`, or none.
    pub fn result(&mut self, pure: Pure, operands: &[Operand], source: Regions) -> Value {
        if pure == Pure::Move {
            return self.of(operands[0]);
        }
        let origin = self.origin(pure, operands, source);
        self.number(origin)
    }

    /// Notes what a read gives after a write. The region must have been forgotten just now, so that its state is new.
    pub fn note_written(&mut self, read: Pure, operands: &[Operand], source: Regions, written: Operand) {
        let (origin, value) = (self.origin(read, operands, source), self.of(written));
        self.numbers.insert(origin, value);
    }

    /// With `prefer`, the value is read from this local from now on, even if an older one has it too.
    pub fn assign(&mut self, local: Local, value: Value, prefer: bool) {
        self.known.set(REGIONS + local.0, value.0);
        if prefer || self.operand(value).is_none() {
            self.holders[value.0 as usize] = Some(local);
        }
    }

    pub fn forget(&mut self, locals: &[Local], regions: Regions) {
        locals.iter().map(|local| REGIONS + local.0).chain(regions.numbers()).for_each(|key| self.known.forget(key));
    }

    fn truth(&self, fact: Fact) -> Option<bool> {
        Some(self.known.get(self.first_fact + self.facts.find(&fact)?)? != 0)
    }

    fn note(&mut self, fact: Fact, truth: bool) {
        self.known.set(self.first_fact + self.facts.number(fact), truth.into());
    }

    /// The one fact for all ways to write a test of operands of type `ty`, and its truth when the test passes.
    fn fact(&mut self, test: Test, operands: &[Operand], ty: Type) -> (Fact, bool) {
        let (a, b) = (self.of(operands[0]), self.of(operands[1]));
        let (comparison, a, b, same) = match test.comparison {
            BinaryOp::Eq | BinaryOp::Ne => (BinaryOp::Eq, a.min(b), a.max(b), test.comparison == BinaryOp::Eq),
            BinaryOp::Gt => (BinaryOp::Lt, b, a, true),
            BinaryOp::Ge if ty.is_integer() => (BinaryOp::Lt, a, b, false),
            BinaryOp::Le if ty.is_integer() => (BinaryOp::Lt, b, a, false),
            BinaryOp::Ge => (BinaryOp::Le, b, a, true),
            other => (other, a, b, true),
        };
        (Fact::Comparison(comparison, a, b), same == test.holds)
    }

    /// Whether a test passes, if that is known.
    pub fn passes(&mut self, test: Test, operands: &[Operand], ty: Type) -> Option<bool> {
        let (a, b) = match (self.canonical(operands[0]), self.canonical(operands[1])) {
            (Operand::Constant(_, a), Operand::Constant(_, b)) => (a, b),
            (a, b) if a == b && ty.is_integer() => (0, 0),
            (a, Operand::Constant(_, 0))
                if ty.is_integer()
                    && matches!(test.comparison, BinaryOp::Lt | BinaryOp::Ge)
                    && self.is_natural(a, ty) =>
            {
                (0, 0)
            }
            _ => {
                let (fact, when_passed) = self.fact(test, operands, ty);
                return Some(self.truth(fact)? == when_passed);
            }
        };
        Some(arithmetic::binary(test.comparison, ty, a, b)? == u64::from(test.holds))
    }

    pub fn note_passed(&mut self, test: Test, operands: &[Operand], ty: Type) {
        let (fact, truth) = self.fact(test, operands, ty);
        self.note(fact, truth);
    }

    /// Notes that an index has been checked against an array whose length lies in `source`, and tells if that was idle.
    pub fn check_index(&mut self, array: ArrayRef, source: Regions, index: Operand) -> Bounds {
        let length = self.result(Pure::Length(array), &[], source);
        let fact = Fact::IsIndex { index: self.of(index), length };
        let constants = index.as_integer().zip(self.operand(length).and_then(Operand::as_integer));
        if self.truth(fact).is_some() || constants.is_some_and(|(index, length)| (0..length).contains(&index)) {
            return Bounds::Within;
        }
        self.note(fact, true);
        Bounds::Unknown
    }
}
