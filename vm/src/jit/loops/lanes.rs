//! Decides whether the iterations of a counted loop can run side by side in vector lanes with no bit changed: each
//! operation is then done for several iterations before the next. Floating sums keep their order, so they are never
//! spread over lanes.

use super::{CountedLoop, Id, Iteration, Motion, Origin};
use crate::bytecode::{ArrayRef, BinaryOp, UnaryOp};
use crate::ir::{Field, Function, Instr, Pc, Slot};
use crate::{Type, VerifiedModule};

/// Past this the guard would cost more than short loops gain.
const MAX_HAZARDS: usize = 16;

/// The lanes of a loop that only fills or copies bytes. Where bytes are computed with, each takes 32 bits.
pub(in crate::jit) const BYTE_LANES: u32 = 16;

/// A local that gathers one term from each iteration, by an operation whose order does not matter.
#[derive(Debug)]
pub(in crate::jit) struct Reduction {
    pub slot: Slot,
    pub start: Id,
    pub op: BinaryOp,
}

impl Reduction {
    /// What lanes start from. Without it they take the local's value, which does no harm if it is gathered again.
    pub fn neutral(&self) -> Option<u64> {
        match self.op {
            BinaryOp::Add | BinaryOp::Xor => Some(0),
            BinaryOp::Mul => Some(1),
            _ => None,
        }
    }
}

/// Two accesses, one of them a store, that may meet in memory. The guard must see that they do not.
#[derive(Debug)]
pub(in crate::jit) enum Hazard {
    /// `later` follows `earlier` in the body, so it must not touch what `earlier` does a few iterations on.
    Overtaking { earlier: Pc, later: Pc },
    /// `load` reads one element in all iterations, so `store` must never reach it.
    Overwriting { load: Pc, store: Pc },
}

#[derive(Debug)]
pub(in crate::jit) struct Lanes {
    /// The iterations in one go: as many as the narrowest value fits a vector.
    pub count: u32,
    /// How often the body is repeated between two tests.
    pub repeats: u32,
    /// 1 if the loop goes up through its arrays, and -1 if down. Then a group's first iteration is in its last lane.
    pub direction: i64,
    pub reductions: Vec<Reduction>,
    pub hazards: Vec<Hazard>,
    /// The most iterations that could run at once without one overtaking another in its own stream.
    pub max_count: u32,
    /// The fixed and linear values that the lanes use.
    pub inputs: Vec<Id>,
    /// What an iteration computes, loads and stores.
    pub operations: u32,
}

impl CountedLoop {
    pub(super) fn find_lanes(&self, module: &VerifiedModule, function: &Function) -> Option<Lanes> {
        let iteration = &self.iteration;
        let (_, body) = iteration.actions.split_last()?;
        // What must be computed lane by lane. Indices and the test are not.
        let mut needed = vec![false; iteration.nodes.len()];
        let mut memory = Vec::new();
        for action in body {
            match function.code()[action.pc as usize] {
                Instr::Load { field, .. } => memory.push((action.pc, field, false)),
                Instr::Store { field, .. } => {
                    memory.push((action.pc, field, true));
                    needed[action.operands[1]] = true;
                }
                Instr::Own { .. } => {}
                _ if action.result.is_some_and(|id| cannot_trap(iteration, id)) => {}
                _ => return None,
            }
        }

        let mut reductions = Vec::new();
        let outlives_loop = function.liveness.test_at(self.range.end);
        let outlives_iteration = function.liveness.test_at(self.range.start);
        for (&slot, &end) in &iteration.ends {
            if self.counters.iter().any(|(counter, _)| *counter == slot) {
                continue;
            }
            if let Some(start) = iteration.start_of(slot) {
                reductions.push(Reduction { slot, start, op: gathering(iteration, start, end)? });
                needed[end] = true;
            } else if outlives_loop(slot) || outlives_iteration(slot) {
                return None;
            }
        }
        if !reductions.iter().all(|reduction| is_private(self, function, reduction, &reductions)) {
            return None;
        }

        let (mut operations, mut is_narrow, mut only_moves) = (0, false, true);
        for id in (0..iteration.nodes.len()).rev() {
            let node = &iteration[id];
            if !needed[id] {
                continue;
            }
            operations += u32::from(node.motion != Motion::Fixed);
            is_narrow |= !node.ty.is_wide() && node.motion != Motion::Fixed;
            only_moves &= node.motion == Motion::Fixed || matches!(node.origin, Origin::Load(_));
            if node.motion == Motion::Free && !matches!(node.origin, Origin::Load(_) | Origin::Start(_)) {
                has_vector_form(iteration, id).then_some(())?;
                node.operands.iter().for_each(|operand| needed[*operand] = true);
            }
        }
        is_narrow |= memory.iter().any(|(_, field, _)| field.scalar.size() < 8);
        let count = match is_narrow {
            true if only_moves && memory.iter().all(|(_, field, _)| field.scalar.size() == 1) => BYTE_LANES,
            true => 4,
            false => 2,
        };
        let goes_down = memory.iter().any(|(pc, ..)| motion(self, *pc) == Some(Motion::Linear(Some(-1))));
        let direction = if goes_down { -1 } else { 1 };
        let (hazards, max_count) = hazards(module, function, self, &memory, direction)?;
        let repeats = match operations {
            ..8 if count == 2 => 4,
            ..24 => 2,
            _ => 1,
        };
        let inputs = (0..needed.len()).filter(|id| needed[*id] && iteration[*id].motion != Motion::Free).collect();
        operations += memory.iter().filter(|(.., is_store)| *is_store).count() as u32;
        let lanes = Lanes { count, repeats, direction, reductions, hazards, max_count, inputs, operations };
        (needed.contains(&true) && count <= max_count).then_some(lanes)
    }
}

fn cannot_trap(iteration: &Iteration, id: Id) -> bool {
    match iteration[id].origin {
        Origin::Binary(BinaryOp::Div | BinaryOp::Rem, ty) if ty.is_integer() => {
            iteration.constant(iteration[id].operands[1]).is_some_and(|divisor| divisor != 0)
        }
        _ => true,
    }
}

fn has_vector_form(iteration: &Iteration, id: Id) -> bool {
    let node = &iteration[id];
    match node.origin {
        Origin::Unary(op, _) => {
            use UnaryOp::*;
            match op {
                Neg | Abs | Not | Sqrt | Floor | Ceil | Trunc | Round | ToBits | FromBits => true,
                Clz | Popcount => false,
            }
        }
        Origin::Binary(op, ty) => {
            use BinaryOp::*;
            match op {
                Shl | Shr | Ushr | Rotl => iteration[node.operands[1]].motion == Motion::Fixed,
                Div | Rem if ty == Type::I32 => iteration.constant(node.operands[1]).is_some_and(|divisor| divisor > 1),
                Div | Rem => ty != Type::I64,
                Add | Sub | Mul | Min | Max | And | Or | Xor | Eq | Ne | Lt | Le | Gt | Ge => true,
            }
        }
        Origin::Convert(from) => {
            matches!((from, node.ty), (Type::I32, _) | (Type::F32, Type::I32 | Type::F64) | (Type::F64, Type::F32))
                || (from.is_wide() && node.ty == Type::I32)
        }
        Origin::Fma | Origin::Select => true,
        _ => false,
    }
}

/// The nodes whose values depend on `start`.
fn dependents(iteration: &Iteration, start: Id) -> Vec<bool> {
    let mut depends = vec![false; iteration.nodes.len()];
    for (id, node) in iteration.nodes.iter().enumerate() {
        depends[id] = id == start || node.operands.iter().any(|operand| depends[*operand]);
    }
    depends
}

/// The operation by which terms are gathered on every way from `start` to `end`, if there is just one.
fn gathering(iteration: &Iteration, start: Id, end: Id) -> Option<BinaryOp> {
    use BinaryOp::*;
    let depends = dependents(iteration, start);
    let mut found = None;
    for id in (start + 1..iteration.nodes.len()).filter(|id| depends[*id]) {
        let through: Vec<_> = iteration[id].operands.iter().map(|operand| depends[*operand]).collect();
        let op = match (iteration[id].origin, &through[..]) {
            (Origin::Select, [false, true, true]) => continue,
            (Origin::Binary(Sub, ty), [true, false]) if ty.is_integer() => Add,
            (Origin::Binary(op @ (Add | Mul | And | Or | Xor), ty), [a, b]) if a != b && ty.is_integer() => op,
            (Origin::Binary(op @ (Min | Max), _), [a, b]) if a != b => op,
            _ => return None,
        };
        if *found.get_or_insert(op) != op {
            return None;
        }
    }
    found.filter(|_| depends[end])
}

/// Whether nothing sees a reduction's partial results, which differ in lanes.
fn is_private(counted: &CountedLoop, function: &Function, reduction: &Reduction, all: &[Reduction]) -> bool {
    let iteration = &counted.iteration;
    let depends = dependents(iteration, reduction.start);
    let stores = iteration.actions.iter().filter(|a| matches!(function.code()[a.pc as usize], Instr::Store { .. }));
    let others = all.iter().filter(|other| other.slot != reduction.slot).map(|other| &iteration.ends[&other.slot]);
    !stores.flat_map(|store| &store.operands).chain(others).any(|id| depends[*id])
}

/// How the index of an access moves, if the guard has checked it.
fn motion(counted: &CountedLoop, access: Pc) -> Option<Motion> {
    Some(counted.iteration[counted.streams[counted.accesses.get(&access)?.stream].index].motion)
}

/// What the guard must rule out, and [`Lanes::max_count`], unless some access cannot be made in lanes. Each comes with
/// whether it is a store.
fn hazards(
    module: &VerifiedModule,
    function: &Function,
    counted: &CountedLoop,
    memory: &[(Pc, Field, bool)],
    direction: i64,
) -> Option<(Vec<Hazard>, u32)> {
    let motion = |pc| motion(counted, pc);
    let is_parameter = |array| matches!(array, ArrayRef::Local(index) if index < function.array_parameters());
    let may_be_one = |a: ArrayRef, b: ArrayRef| {
        a == b
            || (is_parameter(a) || is_parameter(b))
                && module.layout_of(function, a).stride() == module.layout_of(function, b).stride()
    };
    let (mut hazards, mut max_count) = (Vec::new(), u32::MAX);
    for (position, &(later, field, is_store)) in memory.iter().enumerate() {
        let stays = motion(later)? == Motion::Fixed && !is_store;
        if !stays && (motion(later)? != Motion::Linear(Some(direction)) || field.stride as usize != field.scalar.size())
        {
            return None;
        }
        for &(earlier, other, other_is_store) in &memory[..position] {
            if !(is_store || other_is_store) || !may_be_one(field.array, other.array) {
                continue;
            }
            let (first, second) = (counted.accesses[&earlier], counted.accesses[&later]);
            let ahead = i64::from(second.displacement - first.displacement) * direction;
            if stays {
                hazards.push(Hazard::Overwriting { load: later, store: earlier });
            } else if motion(earlier)? == Motion::Fixed {
                hazards.push(Hazard::Overwriting { load: earlier, store: later });
            } else if first.stream != second.stream {
                hazards.push(Hazard::Overtaking { earlier, later });
            } else if ahead > 0 {
                max_count = max_count.min(ahead as u32 / field.stride);
            }
        }
    }
    (hazards.len() <= MAX_HAZARDS).then_some((hazards, max_count))
}
