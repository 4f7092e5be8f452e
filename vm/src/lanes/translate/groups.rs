//! Splits groups of lanes at branches, and merges them where they meet.

use std::collections::BTreeMap;

use super::Translator;
use crate::ir::Instr;
use crate::lanes::inline::{Kind, Position};
use crate::lanes::plan::Variable;
use crate::simd::ir::{Binary, BlockId, Op, Test, Value};
use crate::simd::values::{Mask, Parts, Val};

/// Code of more nodes than this is jumped over when no lane is in it.
const WORTH_SKIPPING: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub mask: Mask,
    /// A value means nothing in the lanes outside the mask.
    pub variables: BTreeMap<Variable, Val>,
    /// Whether the mask is known to have a lane. Only then can a uniform value be trusted.
    pub is_occupied: bool,
}

/// What the code has in hand beside the active group.
#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub waiting: BTreeMap<Position, Group>,
    pub fuel: Value,
    pub log: Value,
    pub steps: Parts,
    /// It changes wherever lanes may have been parked or taken up again.
    pub epoch: u32,
}

/// The lanes that are not active. Where these are the same, so are the active ones.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Waiting {
    epoch: u32,
    masks: Vec<(Position, Mask)>,
}

pub(super) struct Converged {
    mask: Mask,
    is_occupied: bool,
    block: BlockId,
}

impl Translator<'_> {
    pub(super) fn active(&mut self) -> &mut Group {
        self.active.as_mut().expect("only reachable nodes are translated")
    }

    pub(super) fn get(&mut self, variable: Variable) -> Val {
        match self.active().variables.get(&variable) {
            Some(value) => value.clone(),
            // Only code that a constant condition keeps from running can read what nothing has written.
            None => self.b.constant(self.type_of(variable), 0),
        }
    }

    pub(super) fn set(&mut self, variable: Variable, value: Val) {
        self.active().variables.insert(variable, value);
    }

    pub(super) fn next_epoch(&mut self) {
        self.epochs += 1;
        self.flow.epoch = self.epochs;
    }

    fn waiting(&self) -> Waiting {
        let masks = self.flow.waiting.iter().map(|(position, group)| (*position, group.mask.clone()));
        Waiting { epoch: self.flow.epoch, masks: masks.collect() }
    }

    /// Notes the active mask, so that it need not be put together again when its lanes have parted and met.
    fn note_convergence(&mut self) {
        let Group { mask, is_occupied, .. } = self.active();
        let converged = Converged { mask: mask.clone(), is_occupied: *is_occupied, block: self.b.ir.current };
        self.convergence.insert(self.waiting(), converged);
    }

    /// Drops the variables that do not matter at a node.
    pub(super) fn prune(&self, group: &mut Group, position: Position) {
        let node = self.program.nodes[position];
        if node.kind == Kind::End {
            return group.variables.clear();
        }
        let (function, stack) = (self.function(node.frame), self.program.stack(node.frame).collect::<Vec<_>>());
        let is_alive = function.liveness.test_at(node.pc);
        group.variables.retain(|variable, _| match *variable {
            Variable::Slot(frame, slot) if frame == node.frame => slot < function.locals() && is_alive(slot),
            Variable::Slot(frame, _) => stack.contains(&frame),
            Variable::Length(array) | Variable::Sharing(array) => stack.contains(&self.program.arrays[array].frame),
            Variable::Global(_) => true,
        });
    }

    /// Has a group wait at a node, with those that already do.
    fn send(&mut self, mut group: Group, target: Position) {
        self.prune(&mut group, target);
        if let Some(earlier) = self.flow.waiting.remove(&target) {
            for (variable, old) in earlier.variables {
                let merged = match group.variables.get(&variable) {
                    Some(new) if !self.is_settled(target, variable, &old, new) => {
                        self.b.blend(self.type_of(variable), &group.mask, new, &old)
                    }
                    _ => old,
                };
                group.variables.insert(variable, merged);
            }
            group.mask = self.b.combine(Binary::Or, &earlier.mask, &group.mask);
            group.is_occupied |= earlier.is_occupied;
        }
        self.flow.waiting.insert(target, group);
    }

    /// Ends a block with a way to the earliest lanes that wait.
    pub(super) fn add_edge(&mut self, block: BlockId, flow: Flow) {
        let earliest = *flow.waiting.keys().next().expect("a gang always has a lane");
        self.edges.entry(earliest).or_default().push((block, flow));
    }

    pub(super) fn jump(&mut self, target: Position) {
        let group = self.active.take().expect("only reachable nodes are translated");
        self.send(group, target);
        self.add_edge(self.b.ir.current, self.flow.clone());
    }

    pub(super) fn branch(&mut self, condition: &Val, when: bool, target: Position) {
        if let Some(constant) = self.b.integer_of(condition) {
            if (constant != 0) == when {
                self.jump(target);
            }
        } else if let Val::Scalar(condition) = *condition {
            let (test, operands) = self.b.ir.truth(condition);
            let taken = self.b.ir.branch_off(test, &operands, when);
            let (active, flow, next) = (self.active.clone(), self.flow.clone(), self.b.ir.current);
            self.b.ir.current = taken;
            self.jump(target);
            (self.active, self.flow, self.b.ir.current) = (active, flow, next);
        } else {
            self.note_convergence();
            let (holds, all) = (self.b.truth(condition), self.mask());
            let holding = self.b.combine(Binary::And, &holds, &all);
            // With mask registers the comparison is made under the mask, and is not there without it.
            let others = self.b.combine(
                Binary::NotAnd,
                if self.plan.target.has_mask_registers() { &holding } else { &holds },
                &all,
            );
            let (leaving, staying) = if when { (holding, others) } else { (others, holding) };
            let group = self.active();
            (group.mask, group.is_occupied) = (staying, false);
            let leaving = Group { mask: leaving, ..group.clone() };
            self.send(leaving, target);
            self.skip_if_worthwhile(self.position + 1);
        }
    }

    /// Gathers the lanes that come to the node in hand, and makes them the active ones.
    pub(super) fn arrive(&mut self) {
        let (position, node) = (self.position, self.program.nodes[self.position]);
        if self.active.is_some() {
            match node.kind {
                Kind::Latch { after } => self.jump(self.program.frames[node.frame].positions[after as usize]),
                _ if self.edges.contains_key(&position) || self.flow.waiting.contains_key(&position) => {
                    self.jump(position)
                }
                _ => {}
            }
        }
        let Some(edges) = self.edges.remove(&position) else { return };
        self.join(edges);
        let mut group = self.flow.waiting.remove(&position).expect("an edge leads to lanes that wait");
        let converged = self.convergence.get(&self.waiting());
        if let Some(converged) = converged.filter(|converged| self.b.ir.dominates(converged.block, self.b.ir.current)) {
            group.mask = converged.mask.clone();
            group.is_occupied |= converged.is_occupied;
        }
        self.active = Some(group);
        self.skip_if_worthwhile(position);
    }

    fn skip_if_worthwhile(&mut self, from: Position) {
        let until = self.flow.waiting.keys().next().map_or(from, |earliest| *earliest);
        let is_straight = |node: &&crate::lanes::inline::Node| {
            let instr = &self.function(node.frame).code()[node.pc as usize];
            !matches!(node.kind, Kind::Latch { .. }) && !matches!(instr, Instr::Jump { .. } | Instr::Return(_))
        };
        if self.program.nodes[from..until].iter().take_while(is_straight).nth(WORTH_SKIPPING).is_some() {
            self.skip_if_empty();
        }
    }

    /// From here on the active group has a lane.
    pub(super) fn skip_if_empty(&mut self) {
        if !std::mem::replace(&mut self.active().is_occupied, true) && !self.flow.waiting.is_empty() {
            let mask = self.mask();
            let any = self.b.any(&mask);
            let empty = self.b.ir.branch_off(Test::Any, &[any], false);
            self.add_edge(empty, self.flow.clone());
        }
    }

    /// Leaves the microtasks in the gang to scalar code, if a lane is here.
    pub(super) fn give_up(&mut self) {
        self.skip_if_empty();
        self.b.ir.mark_cold(self.b.ir.current);
        self.active = None;
    }

    /// The test that an `int` is not zero in some active lane, unless it is always zero.
    pub(super) fn test_any(&mut self, condition: &Val) -> Option<(Test, Parts)> {
        match *condition {
            _ if self.b.integer_of(condition) == Some(0) => None,
            Val::Scalar(condition) => {
                let (test, operands) = self.b.ir.truth(condition);
                Some((test, operands[..].into()))
            }
            _ => {
                let (holds, all) = (self.b.truth(condition), self.mask());
                let active = self.b.combine(Binary::And, &all, &holds);
                Some((Test::Any, [self.b.any(&active)][..].into()))
            }
        }
    }

    /// Gives up if an `int` is not zero in some active lane.
    pub(super) fn give_up_if(&mut self, condition: &Val) {
        if condition.is_uniform() && self.b.integer_of(condition) != Some(0) {
            self.skip_if_empty();
        }
        if let Some((test, operands)) = self.test_any(condition) {
            self.b.ir.guarded(Op::GiveUpIf(test), &operands);
        }
    }

    /// Computes a value the quick way, unless an `int` is not zero in some active lane.
    pub(super) fn quickly_unless(
        &mut self,
        condition: &Val,
        quick: impl FnOnce(&mut Self) -> Parts,
        general: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let Some((test, operands)) = self.test_any(condition) else { return quick(self) };
        let other = self.b.ir.branch_off(test, &operands, true);
        let quick = quick(self);
        let first = (self.b.ir.current, quick.to_vec());
        self.b.ir.current = other;
        let general = general(self);
        self.b.ir.join(vec![first, (self.b.ir.current, general.to_vec())]).into()
    }
}
