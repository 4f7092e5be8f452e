//! Loops: what they carry from one iteration to the next, and parking the lanes that stay long in one.
//!
//! Lanes that leave a loop wait after it for the rest. In the loop that *refills*, the rest are parked in the context
//! once that has gone on for too long. The others can then finish and take new microtasks, and the next group that comes
//! to the loop takes the parked lanes along.

use std::collections::{BTreeMap, BTreeSet};

use super::Translator;
use super::groups::{Flow, Group};
use super::suspensions::{SavedGroup, SavedValue};
use crate::ir::Instr;
use crate::lanes::context::{COUNT, HAS_MORE, NEXT, PARKED, PATIENCE};
use crate::lanes::inline::{Kind, Position};
use crate::lanes::plan::Variable;
use crate::simd::ir::{Binary, BlockId, Builder, Condition, Op, Test, Value, Width};
use crate::simd::values::{Mask, Parts, Val};

/// What a loop changes, by where the group stands: at its latch, or somewhere after it.
#[derive(Clone, Debug, Default)]
pub(super) struct Carried {
    masks: BTreeSet<Position>,
    /// With whether the lanes may then differ in it.
    variables: BTreeMap<(Position, Variable), bool>,
}

pub(super) struct OpenLoop {
    head: Position,
    latch: Position,
    block: BlockId,
    /// As it is at the head, with the active group at the latch.
    flow: Flow,
    refill: Option<Refill>,
    /// For variables of the groups after it: the value that they already have in the lanes that are still in the loop.
    settled: BTreeMap<(Position, Variable), Val>,
}

#[derive(Clone, Copy)]
struct Refill {
    /// How many lanes have entered the loop.
    entered: Value,
    /// How many more iterations lanes may wait in all.
    wait_budget: Value,
}

impl Translator<'_> {
    /// What the loop passes to its head, from a flow that has the active group at the latch.
    fn loop_arguments(&mut self, head: Position, flow: &Flow, form: &Flow) -> Vec<Value> {
        let carried = self.carried.entry(head).or_default().clone();
        let mut arguments = vec![flow.fuel, flow.log];
        arguments.extend(&flow.steps);
        for position in &carried.masks {
            arguments.extend(&flow.waiting[position].mask.parts);
        }
        for &(position, variable) in carried.variables.keys() {
            let Some(form) = form.waiting.get(&position).and_then(|group| group.variables.get(&variable)) else {
                continue;
            };
            let value = flow.waiting[&position].variables.get(&variable).unwrap_or(form);
            match form {
                Val::Lanes(_) => arguments.extend(self.b.parts(value, self.type_of(variable))),
                _ => arguments.extend(value.registers()),
            }
        }
        arguments
    }

    /// Puts the loop's parameters in the places that `loop_arguments` takes them from.
    fn take_parameters(&mut self, head: Position, parameters: &mut impl Iterator<Item = Value>) {
        let (carried, flow) = (&self.carried[&head], &mut self.flow);
        let mut take = |count: usize| parameters.take(count).collect::<Parts>();
        (flow.fuel, flow.log, flow.steps) = (take(1)[0], take(1)[0], take(flow.steps.len()));
        for (_, group) in flow.waiting.iter_mut().filter(|(position, _)| carried.masks.contains(position)) {
            group.mask.parts = take(group.mask.parts.len());
        }
        for (position, variable) in carried.variables.keys() {
            if let Some(value) = flow.waiting.get_mut(position).and_then(|group| group.variables.get_mut(variable)) {
                *value = value.with_registers(take(value.registers().len()));
            }
        }
    }

    pub(super) fn open_loop(&mut self, latch: Position) {
        let head = self.position;
        self.skip_if_empty();
        let mut group = self.active.take().expect("only reachable nodes are translated");
        self.prune(&mut group, head);
        let carried = self.carried.entry(head).or_default().clone();
        let refill = (self.plan.refill == Some(head)).then(|| self.take_parked(&mut group, &carried, latch));
        for &position in carried.masks.range(latch + 1..) {
            if !self.flow.waiting.contains_key(&position) {
                let mut exit = Group { mask: self.b.empty_mask(), is_occupied: false, ..group.clone() };
                self.prune(&mut exit, position);
                self.flow.waiting.insert(position, exit);
            }
        }
        let settled = self.settle_exits(&group, &carried, latch);
        self.flow.waiting.insert(latch, group);
        for (&(position, variable), &varies) in &carried.variables {
            let Some(group) = self.flow.waiting.get(&position) else { continue };
            let (value, ty) = (group.variables.get(&variable).cloned(), self.type_of(variable));
            let value = value.unwrap_or_else(|| self.b.constant(ty, 0));
            let value = if varies || !value.is_uniform() { Val::Lanes(self.b.parts(&value, ty)) } else { value };
            self.flow.waiting.entry(position).and_modify(|group| _ = group.variables.insert(variable, value));
        }

        let flow = self.flow.clone();
        let mut arguments = self.loop_arguments(head, &flow, &flow);
        arguments.extend(refill.map(|refill| refill.wait_budget));
        let (block, parameters) = self.b.ir.open_loop(arguments);
        let mut remaining = parameters.iter().copied();
        self.take_parameters(head, &mut remaining);
        let refill = refill.zip(remaining.next()).map(|(refill, wait_budget)| Refill { wait_budget, ..refill });
        if self.plan.refill.is_some_and(|refill| (head..latch).contains(&refill)) {
            self.next_epoch();
        }
        self.loops.push(OpenLoop { head, latch, block, flow: self.flow.clone(), refill, settled });
        self.active = self.flow.waiting.remove(&latch);

        let is_output = |node: &crate::lanes::inline::Node| {
            let instr = &self.function(node.frame).code()[node.pc as usize];
            node.kind == Kind::Instruction && matches!(instr, Instr::Emit { .. } | Instr::EmitText { .. })
        };
        let writes_log = self.program.nodes[head..latch].iter().any(is_output);
        self.suspend_if_due(writes_log, None, block, &parameters);
    }

    /// Before a loop, gives the groups that its lanes will join the values that it does not change, so that leaving it
    /// takes no select for those.
    fn settle_exits(
        &mut self,
        group: &Group,
        carried: &Carried,
        latch: Position,
    ) -> BTreeMap<(Position, Variable), Val> {
        let mut settled = BTreeMap::new();
        // Other lanes come into a loop around the one that refills.
        if self.plan.refill.is_some_and(|refill| (self.position + 1..latch).contains(&refill)) {
            return settled;
        }
        for &position in carried.masks.range(latch + 1..) {
            let Some(mut exit) = self.flow.waiting.remove(&position) else { continue };
            for (&variable, old) in &mut exit.variables {
                let is_fixed = [latch, position].iter().all(|at| !carried.variables.contains_key(&(*at, variable)));
                if let Some(new) = group.variables.get(&variable).filter(|_| is_fixed) {
                    *old = self.b.blend(self.type_of(variable), &group.mask, new, old);
                    settled.insert((position, variable), new.clone());
                }
            }
            self.flow.waiting.insert(position, exit);
        }
        settled
    }

    /// Whether the group that waits at a node already has this value for the active lanes.
    pub(super) fn is_settled(&self, position: Position, variable: Variable, held: &Val, value: &Val) -> bool {
        self.loops.iter().any(|open| {
            let at_head = open.flow.waiting.get(&position).and_then(|group| group.variables.get(&variable));
            open.settled.get(&(position, variable)) == Some(value) && at_head == Some(held)
        })
    }

    pub(super) fn close_loop(&mut self) {
        let Some(open) = self.loops.pop_if(|open| open.latch == self.position) else { return };
        if self.active.is_some() {
            self.skip_if_empty();
            let wait_budget = open.refill.map(|refill| self.park_if_due(refill));
            let mut flow = self.flow.clone();
            flow.waiting.extend(self.active.take().map(|group| (open.latch, group)));
            if self.learn(&open, &flow) {
                self.has_learnt = true;
            } else {
                let mut arguments = self.loop_arguments(open.head, &flow, &open.flow);
                arguments.extend(wait_budget);
                self.b.ir.jump(open.block, arguments);
            }
        }
        self.b.ir.close_loop();
    }

    /// Notes what an iteration has changed, and tells whether any of that is new.
    fn learn(&mut self, open: &OpenLoop, flow: &Flow) -> bool {
        let carried = self.carried.entry(open.head).or_default();
        let mut is_new = false;
        for (&position, group) in &flow.waiting {
            let Some(before) = open.flow.waiting.get(&position) else {
                is_new |= carried.masks.insert(position);
                continue;
            };
            if group.mask != before.mask && carried.masks.insert(position) {
                is_new = true;
                // The next pass settles what the loop does not change.
                if position != open.latch {
                    continue;
                }
            }
            for (&variable, value) in &group.variables {
                let before = before.variables.get(&variable);
                if before != Some(value) {
                    let varies = !value.is_uniform();
                    let known = carried.variables.get(&(position, variable)).copied();
                    carried.variables.insert((position, variable), varies || known == Some(true));
                    is_new |= known.is_none() || varies && before.is_some_and(Val::is_uniform);
                }
            }
        }
        is_new
    }

    /// Adds the parked lanes to a group that is about to enter the loop.
    fn take_parked(&mut self, group: &mut Group, carried: &Carried, latch: Position) -> Refill {
        let (bits, zero) = (self.b.ir.load_field(PARKED), self.b.ir.integer(0));
        self.b.ir.save(PARKED, zero);
        let parked = self.b.mask_from_bits(bits);
        let mut saved = SavedGroup { position: self.position, mask: PARKED, values: Vec::new() };
        let names: BTreeSet<_> = carried.variables.keys().filter(|key| key.0 == latch).map(|key| key.1).collect();
        for (&variable, value) in &mut group.variables {
            let (ty, offset) = (self.type_of(variable), self.interface.layout.reserve(8 * self.interface.lanes));
            let is_invariant = value.is_uniform() && self.b.ir.graph.is_invariant(value.registers()[0]);
            if is_invariant && !names.contains(&variable) {
                let here = std::mem::replace(&mut self.b.ir.current, 0);
                self.b.save_parts(offset, value.registers());
                self.b.ir.current = here;
            } else {
                let stored = Val::Lanes(self.b.load_parts(offset, Width::of(ty), Builder::effect));
                *value = self.b.blend(ty, &parked, &stored, value);
            }
            saved.values.push(SavedValue { variable, ty, offset, is_uniform: value.is_uniform() });
        }
        self.interface.parked = Some(saved);
        group.mask = self.b.combine(Binary::Or, &parked, &group.mask);

        // Lanes are only parked while there are microtasks that can come and take them along.
        let [next, count, has_more, wait_budget] =
            [NEXT, COUNT, HAS_MORE, PATIENCE].map(|field| self.b.ir.load_field(field));
        let left = self.b.ir.scalar(Binary::Sub, count, next);
        let (left, endless) = (self.b.ir.scalar(Binary::Or, left, has_more), self.b.ir.integer(i64::MAX));
        Refill {
            entered: self.count(&group.mask),
            wait_budget: self.b.ir.pure(Op::SelectScalar, &[left, wait_budget, endless]),
        }
    }

    fn count(&mut self, mask: &Mask) -> Value {
        let bits = self.b.bits(mask);
        self.b.ir.pure(Op::CountOnes, &[bits])
    }

    /// At the latch, parks the active lanes if the others have waited long enough. It gives the patience that is left.
    fn park_if_due(&mut self, Refill { entered, wait_budget }: Refill) -> Value {
        if self.flow.waiting.is_empty() {
            return wait_budget;
        }
        let mask = self.mask();
        let staying = self.count(&mask);
        let idle = self.b.ir.scalar(Binary::Sub, entered, staying);
        let (wait_budget, zero) = (self.b.ir.scalar(Binary::Sub, wait_budget, idle), self.b.ir.integer(0));
        let parking = self.b.ir.branch_off(Test::Scalars(Condition::Lt), &[wait_budget, zero], true);
        let looping = std::mem::replace(&mut self.b.ir.current, parking);
        let bits = self.b.bits(&mask);
        self.b.ir.save(PARKED, bits);
        let saved = self.interface.parked.iter().flat_map(|parked| &parked.values).filter(|saved| !saved.is_uniform);
        for saved in saved.copied().collect::<Vec<_>>() {
            let value = self.get(saved.variable);
            let parts = self.b.parts(&value, saved.ty);
            self.b.save_parts(saved.offset, &parts);
        }
        self.next_epoch();
        self.add_edge(parking, self.flow.clone());
        self.b.ir.current = looping;
        wait_budget
    }
}
