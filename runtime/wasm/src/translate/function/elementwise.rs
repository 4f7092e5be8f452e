//! A counted loop that only maps elements to elements gets one more copy, which runs four iterations at once in SIMD.

use std::collections::{BTreeSet, HashMap};

use cmm_vm::Type;
use cmm_vm::bytecode::{BinaryOp, UnaryOp};
use cmm_vm::ir::{Field, Instr, Slot};
use cmm_vm::iteration::{Id, Motion, Origin};
use wasm_encoder::BlockType;

use super::Writer;
use super::counted::CountedLoop;
use crate::layout::LANES;
use crate::translate::arithmetic::Writer as Arithmetic;
use crate::translate::code::{Shorthand, Sink, at};
use crate::translate::locals::FUEL;
use crate::translate::vector::{Vector, halves, is_comparison};

/// Each store is tested against each other access.
const MAX_PAIRS: usize = 40;

/// A load or a store: its stream's pointer, its distance from that, and the bytes of an element.
#[derive(Clone, Copy)]
struct Access {
    pointer: u32,
    offset: u32,
    size: u32,
    is_store: bool,
}

struct Plan {
    accesses: Vec<Access>,
    /// The nodes that the stored values come from.
    needed: BTreeSet<Id>,
    /// The locals that are carried from one iteration to the next, with what each adds to them.
    counters: Vec<(Slot, i64)>,
}

/// There is none unless the loop suits.
fn plan(counted: &CountedLoop, code: &[Instr]) -> Option<Plan> {
    let (iteration, mut accesses, mut pending) = (&counted.iteration, Vec::new(), Vec::new());
    for action in iteration.actions.split_last()?.1 {
        let mut note = |field: Field, is_store| {
            let (stream, offset) = counted.access(action.pc, field)?;
            accesses.push(Access { pointer: stream.pointer, offset, size: field.stride, is_store });
            (stream.pace == 1 && field.stride >= 4 && field.stride == field.scalar.size() as u32).then_some(())
        };
        match code[action.pc as usize] {
            Instr::Load { field, .. } => note(field, false)?,
            Instr::Store { field, .. } => note(field, true).map(|()| pending.push(action.operands[1]))?,
            Instr::Binary { op: BinaryOp::Div | BinaryOp::Rem, ty, .. } if ty.is_integer() => return None,
            Instr::Move { .. }
            | Instr::Unary { .. }
            | Instr::Binary { .. }
            | Instr::Fma { .. }
            | Instr::Convert { .. } => {}
            Instr::Select { .. } | Instr::GetGlobal { .. } | Instr::Length { .. } | Instr::Own { .. } => {}
            _ => return None,
        }
    }
    (1..=MAX_PAIRS).contains(&(pending.len() * accesses.len())).then_some(())?;
    let mut needed = BTreeSet::new();
    while let Some(id) = pending.pop() {
        match (iteration[id].motion, iteration[id].origin) {
            _ if !needed.insert(id) => {}
            (Motion::Fixed, _) | (_, Origin::Load(_)) => {}
            (_, Origin::Start(_) | Origin::Unknown(_)) => return None,
            _ => pending.extend(&iteration[id].operands),
        }
    }
    let carried = iteration.ends.keys().filter_map(|&slot| Some((slot, iteration.start_of(slot)?)));
    let counter = |(slot, id): (Slot, Id)| {
        if let Motion::Linear(pace) = iteration[id].motion { Some((slot, pace?)) } else { None }
    };
    Some(Plan { accesses, needed, counters: carried.map(counter).collect::<Option<_>>()? })
}

impl Writer<'_> {
    /// It leaves one iteration at least to the scalar copy, which so sets all the locals that are not carried.
    pub(super) fn elementwise_copy(&mut self, counted: &mut CountedLoop) -> Option<()> {
        let code = self.function.code();
        let Plan { accesses, needed, counters } = plan(counted, code).filter(|_| self.context.features.has_simd)?;
        self.body.sink().block(BlockType::Empty);
        for store in accesses.iter().filter(|access| access.is_store) {
            // Arrays with elements of another size are other arrays.
            accesses
                .iter()
                .filter(|other| other.size == store.size)
                .for_each(|other| self.leave_if_near(*store, *other));
        }
        let mut values = HashMap::new();
        for &id in &needed {
            let node = &counted.iteration[id];
            let (ty, origin) = (node.ty, node.origin);
            if let Origin::Constant(bits) = origin {
                values.insert(id, Vector::Constant(ty, bits));
            } else if node.motion == Motion::Fixed {
                let local = self.first_value(counted, id);
                values.insert(id, self.body.splat(ty, |code| _ = code.local_get(local)));
            }
        }

        self.body.sink().loop_(BlockType::Empty);
        let mut accesses = accesses.into_iter();
        for action in &counted.iteration.actions {
            let operands = || action.operands.iter().map(|id| values[id]).collect::<Vec<_>>();
            let is_new = action.result.is_some_and(|id| needed.contains(&id) && !values.contains_key(&id));
            let value = match code[action.pc as usize] {
                Instr::Load { field, .. } => {
                    let Access { pointer, offset, .. } = accesses.next()?;
                    let load =
                        |code: &mut Sink<'_>, half| _ = code.local_get(pointer).v128_load(at(offset + 16 * half));
                    self.body.by_half(field.scalar.slot_type(), load)
                }
                Instr::Store { .. } => {
                    let (Access { pointer, offset, .. }, value) = (accesses.next()?, values[&action.operands[1]]);
                    for half in halves(value.ty()) {
                        value.push(self.body.sink().local_get(pointer), half).v128_store(at(offset + 16 * half));
                    }
                    continue;
                }
                ref instr if is_new => self.vector_operation(instr, &operands()),
                _ => continue,
            };
            values.extend(action.result.map(|id| (id, value)));
        }
        for (slot, pace) in counters {
            let (local, ty) = (self.locals.slot(slot), self.function.slots()[slot as usize]);
            let more = |code: &mut Sink<'_>| _ = code.constant(ty, (pace * i64::from(LANES)) as u64);
            Arithmetic(&mut self.body.function).binary(
                BinaryOp::Add,
                ty,
                [&|code| _ = code.local_get(local), &more],
                false,
            );
            self.set(slot);
        }
        let (code, steps) = (&mut self.body.sink(), u32::from(LANES) * counted.steps);
        counted.advance(code, LANES.into());
        code.local_get(FUEL).word(steps).i32_sub().local_tee(FUEL);
        code.local_get(counted.last_fuel).word(steps).i32_add().i32_gt_s().br_if(0).end().end();
        Some(())
    }

    /// Iterations may run at once unless one stores what another of them reads or stores.
    fn leave_if_near(&mut self, store: Access, other: Access) {
        let (distance, reach) = (self.locals.scratch, u32::from(LANES) * store.size);
        let code = &mut self.body.sink();
        code.local_get(store.pointer).local_get(other.pointer).i32_sub();
        code.word(store.offset.wrapping_sub(other.offset)).i32_add().local_tee(distance).word(0).i32_ne();
        code.local_get(distance).word(reach - 1).i32_add().word(2 * reach - 1).i32_lt_u().i32_and().br_if(0);
    }

    fn vector_operation(&mut self, instr: &Instr, operands: &[Vector]) -> Vector {
        let body = &mut self.body;
        match (instr, operands) {
            (&Instr::Unary { op, .. }, &[a]) => body.unary(op, a),
            (&Instr::Binary { op, .. }, &[a, b]) if is_comparison(op) => {
                let mask = body.compare(op, a, b);
                body.unary(UnaryOp::Neg, mask)
            }
            (&Instr::Binary { op, .. }, &[a, b]) => body.binary(op, a, b),
            (Instr::Fma { .. }, &[a, b, c]) => body.fma([a, b, c], self.context.features.has_fused_madd),
            (&Instr::Convert { to, .. }, &[a]) => body.convert(to, a),
            (Instr::Select { .. }, &[condition, a, b]) => {
                let mask = body.compare(BinaryOp::Ne, condition, Vector::Constant(Type::I32, 0));
                body.select(mask, a, b)
            }
            _ => unreachable!("the plan admits no other instruction that makes a node"),
        }
    }
}
