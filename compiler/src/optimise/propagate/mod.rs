//! One walk through a function that propagates constants and copies, folds, reuses values that are at hand, loads among
//! them, and decides branches, also ahead of a jump that leads to one.
//!
//! Jumps go forward, so all that reaches a label is known when the walk gets there. A loop's head forgets what the loop
//! may change.

mod algebra;
mod knowledge;
mod values;

use cmm_vm::Type;
use cmm_vm::bytecode::{ArrayRef, BinaryOp};
use cmm_vm::ir::Source;
use rustc_hash::FxHashMap;

use super::effects::{Effects, Regions, by_loop};
use crate::ir::{Bounds, Function, Instr, Kind, Label, Local, Loop, Operand, Pure, Tables, Test, loops};
use algebra::Algebra;
use knowledge::Knowledge;
use values::Values;

/// How often one operation is rewritten, and how many decided branches one jump skips.
const MAX_STEPS: usize = 6;

/// How often the heads of nested loops may look through the function, on average, before they forget everything instead.
const LOOP_SCANS: usize = 16;

pub fn propagate(function: &mut Function, effects: &Effects, tables: &Tables) {
    let loops = loops(function);
    let changed = by_loop(&function.code, &loops, |instr| effects.writes(instr, &function.arrays));
    let (values, labels) = (Values::new(function), function.label_positions());
    let code = std::mem::take(&mut function.code);
    let mut walk = Walk {
        function,
        code: &code,
        effects,
        tables,
        values,
        reached: true,
        labels,
        added_labels: FxHashMap::default(),
        waiting: FxHashMap::default(),
        scan_budget: code.len() * LOOP_SCANS,
    };
    let mut loops = loops.into_iter().zip(changed).peekable();
    for (position, instr) in code.iter().enumerate() {
        if let Some(label) = walk.added_labels.remove(&position) {
            walk.join(label, instr.site);
        }
        if let Some((extent, changed)) = loops.next_if(|(next, _)| next.head == position) {
            walk.enter_loop(extent, changed);
        }
        match instr.kind {
            Kind::Label(label) => walk.label(label, position),
            _ if walk.reached => walk.instruction(instr.clone(), position),
            _ => {}
        }
    }
}

struct Walk<'a> {
    /// Takes the new code.
    function: &'a mut Function,
    code: &'a [Instr],
    effects: &'a Effects,
    tables: &'a Tables,
    values: Values,
    /// Whether the instruction in hand can run.
    reached: bool,
    /// The position of each label in the old code.
    labels: Vec<usize>,
    /// New labels, by the position that they are to stand before.
    added_labels: FxHashMap<usize, Label>,
    /// For each label ahead, what holds on all jumps to it so far.
    waiting: FxHashMap<Label, Knowledge>,
    scan_budget: usize,
}

impl Walk<'_> {
    fn algebra(&mut self) -> Algebra<'_> {
        Algebra { values: &mut self.values, locals: &self.function.locals, tables: self.tables }
    }

    fn source(&self, read: Pure) -> Regions {
        self.effects.source(read, &self.function.arrays)
    }

    fn instruction(&mut self, mut instr: Instr, position: usize) {
        instr.operands.iter_mut().for_each(|operand| *operand = self.values.canonical(*operand));
        match instr.kind {
            Kind::Set(local, pure) => self.set(local, pure, instr, position),
            Kind::Jump(label) => self.jump(label, position, instr.site),
            Kind::Branch(test, label) => self.branch(test, label, instr, position),
            _ => self.effect(instr),
        }
    }

    fn set(&mut self, local: Local, mut pure: Pure, mut instr: Instr, position: usize) {
        let ty = self.function.locals[local.index()];
        // A counter keeps its own step, even if the sum is at hand: that is how engines recognise a counted loop.
        if pure == Pure::Move
            && ty.is_integer()
            && self.ends_a_iteration(position)
            && let Some((step @ Pure::Binary(BinaryOp::Add), operands)) = self.values.computation(instr.operands[0])
            && operands[0] == local.into()
            && operands[1].as_integer().is_some()
        {
            (pure, instr.operands) = (step, operands);
        }
        let is_step = matches!(pure, Pure::Binary(BinaryOp::Add | BinaryOp::Sub))
            && ty.is_integer()
            && instr.operands[..2].contains(&local.into());
        for _ in 0..MAX_STEPS {
            let Some(simpler) = self.algebra().rewrite(pure, &instr.operands, ty) else { break };
            (pure, instr.operands) = simpler;
        }
        let value = self.values.result(pure, &instr.operands, self.source(pure));
        match (self.values.operand(value), &mut pure) {
            (Some(at_hand), _) if at_hand == local.into() => return,
            (Some(at_hand), _) if !is_step => instr = Instr::moving(local, at_hand, instr.site),
            (_, Pure::Load(array, _, bounds)) => {
                if self.check_index(*array, instr.operands[0]) == Bounds::Within {
                    *bounds = Bounds::Within;
                }
                instr.kind = Kind::Set(local, pure);
            }
            _ => instr.kind = Kind::Set(local, pure),
        }
        self.values.assign(local, value, is_step);
        self.function.code.push(instr);
    }

    /// Whether only a few computations stand between an instruction and a branch back.
    fn ends_a_iteration(&self, position: usize) -> bool {
        let mut ahead = self.code[position..].iter().take(2 * MAX_STEPS);
        let next = ahead.find(|instr| !matches!(instr.kind, Kind::Set(..)));
        next.and_then(Instr::target).is_some_and(|label| self.labels[label.index()] < position)
    }

    fn check_index(&mut self, array: ArrayRef, index: Operand) -> Bounds {
        self.values.check_index(array, self.source(Pure::Length(array)), index)
    }

    fn effect(&mut self, mut instr: Instr) {
        // The read that gives back what the instruction writes, and that value.
        let written = match instr.kind {
            Kind::SetGlobal(global) => Some((Pure::Global(global), &[][..], instr.operands[0])),
            Kind::Store(array, field, _) => {
                if self.check_index(array, instr.operands[0]) == Bounds::Within {
                    instr.kind = Kind::Store(array, field, Bounds::Within);
                }
                Some((Pure::Load(array, field, Bounds::Unknown), &instr.operands[..1], instr.operands[1]))
            }
            Kind::Resize(array) => Some((Pure::Length(array), &[][..], instr.operands[0])),
            Kind::Clear(array) => Some((Pure::Length(array), &[][..], Operand::int(0))),
            Kind::Share(array, Source::Constant(constant)) => {
                Some((Pure::Length(array), &[][..], Operand::integer(Type::I32, self.tables.length(constant).into())))
            }
            _ => None,
        };
        if let (Kind::SetGlobal(_) | Kind::Store(_, _, Bounds::Within), Some((read, operands, value))) =
            (&instr.kind, written)
            && self.values.result(read, operands, self.source(read)) == self.values.of(value)
        {
            return;
        }
        self.values.forget(instr.writes(), self.effects.writes(&instr, &self.function.arrays));
        if let Some((read, operands, value)) = written {
            self.values.note_written(read, operands, self.source(read), value);
        }
        self.reached = instr.falls_through();
        self.function.code.push(instr);
    }

    fn enter_loop(&mut self, extent: Loop, changed: Regions) {
        let body = &self.code[extent.positions()];
        match self.scan_budget.checked_sub(body.len()) {
            Some(left) => {
                self.scan_budget = left;
                let entry = self.tests_at_head(body);
                self.values.forget(&[], changed);
                body.iter().for_each(|instr| self.values.forget(instr.writes(), Regions::default()));
                for (test, operands) in entry {
                    self.values.note_passed(test, &operands, self.function.type_of(operands[0]));
                }
            }
            None => self.values.known.forget_all(),
        }
    }

    /// What holds at the start of every iteration of the loop that is being entered.
    fn tests_at_head(&mut self, body: &[Instr]) -> Vec<(Test, [Operand; 2])> {
        let [Instr { kind: Kind::Loop(head), .. }, rest @ .., latch] = body else { return Vec::new() };
        let (&Kind::Branch(test, target), &[a, b]) = (&latch.kind, &latch.operands[..]) else { return Vec::new() };
        let ty = self.function.type_of(a);
        let is_only_way_back = target == *head && rest.iter().all(|instr| instr.target() != Some(target));
        if !is_only_way_back || self.values.passes(test, &[a, b], ty) != Some(true) {
            return Vec::new();
        }
        let mut tests = vec![(test, [a, b])];
        // A counter that is below something cannot wrap when it goes up by one.
        if let Some((step, others)) = rest.split_last()
            && matches!(step.kind, Kind::Set(counter, Pure::Binary(BinaryOp::Add)) if a == counter.into())
            && ty.is_integer()
            && step.operands[..] == [a, Operand::integer(ty, 1)]
            && test.as_comparison(ty) == Some(BinaryOp::Lt)
            && others.iter().flat_map(Instr::writes).all(|local| a != (*local).into())
            && self.values.is_natural(a, ty)
        {
            tests.push((Test::that(BinaryOp::Ge), [a, Operand::zero(ty)]));
        }
        tests
    }

    fn label(&mut self, label: Label, position: usize) {
        let site = self.code[position].site;
        // Running into a label is a jump to it, which may know where the next branch goes while the others do not.
        if self.reached && self.waiting.contains_key(&label) {
            self.jump(label, position, site);
        }
        self.join(label, site);
    }

    fn join(&mut self, label: Label, site: u32) {
        let Some(mut known) = self.waiting.remove(&label) else { return };
        if self.reached {
            known.intersect(&self.values.known);
        }
        (self.values.known, self.reached) = (known, true);
        self.function.code.push(Instr::new(Kind::Label(label), &[], site));
    }

    fn jump(&mut self, label: Label, position: usize, site: u32) {
        let label = self.leave_for(label, position);
        self.function.code.push(Instr::new(Kind::Jump(label), &[], site));
        self.reached = false;
    }

    fn branch(&mut self, mut test: Test, label: Label, mut instr: Instr, position: usize) {
        if let (Operand::Constant(..), Some(swapped)) = (instr.operands[0], test.comparison.swapped()) {
            test.comparison = swapped;
            instr.operands.reverse();
        }
        for _ in 0..MAX_STEPS {
            let Some(inner) = self.algebra().inner_test(test, &instr.operands) else { break };
            (test, instr.operands) = inner;
        }
        if let Some((comparison, operands)) = self.algebra().without_root(test.comparison, &instr.operands) {
            (test.comparison, instr.operands) = (comparison, operands);
        }
        let ty = self.function.type_of(instr.operands[0]);
        match self.values.passes(test, &instr.operands, ty) {
            Some(true) => self.jump(label, position, instr.site),
            Some(false) => {}
            None => {
                let before = self.values.known.clone();
                self.values.note_passed(test, &instr.operands, ty);
                instr.kind = Kind::Branch(test, self.leave_for(label, position));
                self.values.known = before;
                self.values.note_passed(test.negated(), &instr.operands, ty);
                self.function.code.push(instr);
            }
        }
    }

    /// Follows a jump from `position` through the branches that it is sure to take or not, and gives the label where it
    /// ends.
    fn leave_for(&mut self, label: Label, position: usize) -> Label {
        let (mut label, mut at) = (Some(label), self.labels[label.index()]);
        for _ in 0..MAX_STEPS {
            let Instr { kind, operands, .. } = &self.code[at];
            let target = match *kind {
                Kind::Label(next) => {
                    (label, at) = (label.or(Some(next)), at + 1);
                    continue;
                }
                Kind::Branch(test, target) => {
                    match self.values.passes(test, operands, self.function.type_of(operands[0])) {
                        Some(taken) => taken.then_some(target),
                        None => break,
                    }
                }
                _ => break,
            };
            (label, at) = (target, target.map_or(at + 1, |target| self.labels[target.index()]));
        }
        let label = label.unwrap_or_else(|| *self.added_labels.entry(at).or_insert_with(|| self.function.new_label()));
        if at > position {
            let known = &self.values.known;
            self.waiting.entry(label).and_modify(|others| others.intersect(known)).or_insert_with(|| known.clone());
        }
        label
    }
}
