//! Regroups two integer operations in a loop so that the operands that do not change meet first, ready to be hoisted:
//! `(row + x) + width` becomes `(row + width) + x`.

use cmm_vm::bytecode::BinaryOp::{self, Add, And, Mul, Or, Sub, Xor};

use super::effects::Effects;
use super::invariance::Invariance;
use crate::ir::{Function, Instr, Kind, OpenLoops, Operand, Pure};

/// How far apart the two may stand.
const MAX_DISTANCE: usize = 8;

/// Tells whether there were any.
pub fn group_invariants(function: &mut Function, effects: &Effects) -> bool {
    let (invariance, usage) = (Invariance::new(function, effects), function.usage());
    let mut open = OpenLoops::new(&invariance.loops);
    let mut changes: Vec<[(usize, Instr); 2]> = Vec::new();
    for (position, outer) in function.code.iter().enumerate() {
        let (Some(&number), Some(outer_op)) = (open.at(position).last(), integer_op(outer, function)) else { continue };
        let is_fixed = |operand: Operand| operand.local().is_none_or(|local| invariance.keeps(local, number));
        let Some(side) = (0..2).find(|side| is_fixed(outer.operands[1 - side])) else { continue };
        let Some(link) = outer.operands[side].local().filter(|link| usage[link.index()].reads == 1) else { continue };
        let done = changes.last().map_or(0, |[_, (last, _)]| *last);
        let nearby = done.max(position.saturating_sub(MAX_DISTANCE)) + 1..position;
        let Some(at) = usage[link.index()].definition().filter(|at| nearby.contains(at)) else { continue };
        let inner = &function.code[at];
        let Some(inner_op) = integer_op(inner, function) else { continue };
        let Some(moving) = (0..2).find(|side| is_fixed(inner.operands[1 - side]) && !is_fixed(inner.operands[*side]))
        else {
            continue;
        };
        let (x, a, b) = (inner.operands[moving], inner.operands[1 - moving], outer.operands[1 - side]);
        let spoils = |between: &Instr| between.is_label() || between.writes().iter().any(|local| x == (*local).into());
        if function.code[at + 1..=position].iter().any(spoils) {
            continue;
        }
        let is_negated = |op, side| op == Sub && side == 1;
        let link_negated = is_negated(outer_op, side);
        let x_negated = is_negated(inner_op, moving) != link_negated;
        let signs = (is_negated(inner_op, 1 - moving) != link_negated, is_negated(outer_op, 1 - side));
        let link = Operand::Local(link);
        let (first, second) = match (inner_op, outer_op) {
            (Add | Sub, Add | Sub) => {
                let second = if x_negated { (Sub, [link, x]) } else { (Add, [link, x]) };
                match signs {
                    (false, false) => ((Add, [a, b]), second),
                    (false, true) => ((Sub, [a, b]), second),
                    (true, false) => ((Sub, [b, a]), second),
                    (true, true) if !x_negated => ((Add, [a, b]), (Sub, [x, link])),
                    (true, true) => continue,
                }
            }
            (op, same) if op == same => ((op, [a, b]), (op, [link, x])),
            _ => continue,
        };
        changes.push([(at, inner, first), (position, outer, second)].map(|(position, old, (op, operands))| {
            (position, Instr::new(Kind::Set(old.writes()[0], Pure::Binary(op)), &operands, old.site))
        }));
    }
    let changed = !changes.is_empty();
    changes.into_iter().flatten().for_each(|(position, instr)| function.code[position] = instr);
    changed
}

fn integer_op(instr: &Instr, function: &Function) -> Option<BinaryOp> {
    match instr.kind {
        Kind::Set(local, Pure::Binary(op @ (Add | Sub | Mul | And | Or | Xor))) => {
            function.locals[local.index()].is_integer().then_some(op)
        }
        _ => None,
    }
}
