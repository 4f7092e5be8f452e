//! Writes one function. This file has its instructions, `frames` how it starts, stops and goes on, `arrays` what it does with
//! those, `output` its records, and `counted` and `elementwise` the faster copies of its loops.

mod arrays;
mod counted;
mod elementwise;
mod frames;
mod output;

use cmm_vm::Type;
use cmm_vm::bytecode::BinaryOp;
use cmm_vm::ir::{Call, Function, Instr, Operand, Pc};

use super::Context;
use super::arithmetic::Writer as Arithmetic;
use super::code::{Body, Label, Shorthand, Sink, value_type};
use super::control::Control;
use super::locals::{FUEL, Locals, USED, native_arguments, native_results};
use super::vector::is_comparison;
use crate::layout::{Place, Status, cell};

struct Writer<'a> {
    context: &'a Context<'a>,
    index: usize,
    function: &'a Function,
    locals: &'a Locals,
    control: &'a Control,
    body: Body,
    /// Whether every stop saves all locals in one place, which keeps the code of a huge function linear in size.
    saves_all: bool,
}

/// The code of the function with this number.
pub(super) fn write(context: &Context<'_>, index: usize) -> Body {
    let module = context.instance.module();
    let function = &module.functions()[index];
    let setup_end = if index == 0 { module.setup().end } else { 0 };
    let (locals, control) = (&Locals::new(module, function), &Control::new(function, setup_end));
    let body =
        Body::new(USED + 1 + native_arguments(function).len() as u32, locals.declared.iter().copied().map(value_type));
    let mut writer = Writer { context, index, function, locals, control, body, saves_all: frames::saves_all(function) };
    writer.begin();
    for (pc, instr) in (0..).zip(function.code()) {
        (0..control.closes.get(&pc).copied().unwrap_or(0)).for_each(|_| writer.body.close());
        if pc == setup_end && pc > 0 {
            writer.body.sink().cell(cell::HALT);
            writer.stop_if(Status::SetupEnd, pc);
        }
        for &label in control.opens.get(&pc).into_iter().flatten() {
            if label == Label::Head(pc) {
                writer.unchecked_copies(pc);
            }
            writer.body.open(label);
        }
        if pc == 0 {
            writer.enter();
        } else if control.dispatches.contains_key(&pc) {
            writer.body.sink().local_get(locals.resume);
            writer.body.open_rare_if();
            writer.dispatch(pc);
            writer.body.close();
        }
        writer.instruction(pc, instr);
    }
    (0..control.closes.get(&(function.code().len() as Pc)).copied().unwrap_or(0)).for_each(|_| writer.body.close());
    writer.end();
    writer.body
}

fn push<'s, 'c>(code: &'s mut Sink<'c>, locals: &Locals, operand: Operand) -> &'s mut Sink<'c> {
    match operand {
        Operand::Slot(slot) => code.local_get(locals.slot(slot)),
        Operand::Constant(ty, bits) => code.constant(ty, bits),
    }
}

impl Writer<'_> {
    fn push(&mut self, operand: Operand) {
        push(&mut self.body.sink(), self.locals, operand);
    }

    fn set(&mut self, slot: u32) {
        self.body.sink().local_set(self.locals.slot(slot));
    }

    fn push_global(&mut self, global: u32) {
        match self.locals.globals.get(&global) {
            Some(&local) => self.body.sink().local_get(local),
            None => self.body.sink().cell(self.context.layout.global(self.context.instance.module(), global)),
        };
    }

    fn instruction(&mut self, pc: Pc, instr: &Instr) {
        let (Context { instance, layout, features, .. }, locals) = (self.context, self.locals);
        let pusher = |operand| move |code: &mut Sink<'_>| _ = push(code, locals, operand);
        let label = |target| if target > pc { Label::Before(target) } else { Label::Head(target) };
        match *instr {
            Instr::Safepoint { steps } => {
                self.body.sink().local_get(FUEL).word(steps).i32_sub().local_tee(FUEL).word(0).i32_lt_s();
                self.stop_if(Status::Safepoint, pc + 1);
            }
            Instr::Jump { target } => self.body.jump(label(target)),
            Instr::Branch { condition, when, target } => {
                self.push(condition);
                if !when {
                    self.body.sink().i32_eqz();
                }
                self.body.branch(label(target));
            }
            Instr::Call(ref call) => self.call(pc, call),
            Instr::Return(ref results) => self.return_(results),
            Instr::Fail { .. } => self.trap(Status::Trap, pc),
            Instr::FailRandom { bound } => {
                self.body.sink().set_cell(cell::DETAIL, |code| push(code, locals, bound));
                self.trap(Status::Trap, pc);
            }

            Instr::Move { src, .. } => self.push(src),
            Instr::Unary { op, ty, a, .. } => _ = Arithmetic(&mut self.body.function).unary(op, ty, &pusher(a)),
            Instr::Binary { op, ty, a, b, .. } => {
                let may_be = |bits: u64| !matches!(b, Operand::Constant(_, known) if known != ty.canonical(bits));
                if ty.is_integer() && matches!(op, BinaryOp::Div | BinaryOp::Rem) && may_be(0) {
                    Arithmetic(&mut self.body.function).unary(cmm_vm::bytecode::UnaryOp::Not, ty, &pusher(b));
                    self.trap_if(Status::Trap, pc, |_| {});
                }
                Arithmetic(&mut self.body.function).binary(op, ty, [&pusher(a), &pusher(b)], may_be(u64::MAX));
            }
            Instr::Fma { ty, a, b, c, .. } => {
                let operands: [&dyn Fn(&mut Sink<'_>); 3] = [&pusher(a), &pusher(b), &pusher(c)];
                Arithmetic(&mut self.body.function).fma(ty, operands, features.has_fused_madd);
            }
            Instr::Convert { from, to, a, .. } => _ = Arithmetic(&mut self.body.function).convert(from, to, &pusher(a)),
            Instr::Select { ty, condition, a, b, .. } => self.select(pc, ty, condition, [a, b]),
            Instr::GetGlobal { global, .. } => self.push_global(global),
            Instr::SetGlobal { global, src } => match locals.globals.get(&global) {
                Some(&local) => _ = push(&mut self.body.sink(), locals, src).local_set(local),
                None => {
                    self.body.sink().set_cell(layout.global(instance.module(), global), |code| push(code, locals, src));
                }
            },
            Instr::Parameter { dst, index } => {
                let ty = self.function.slots()[dst as usize];
                self.body.sink().cell(Place { offset: layout.parameters + 8 * index, ty });
            }

            Instr::Length { array, .. } => self.push_length(array),
            Instr::Load { field, index, .. } => self.load(pc, field, index),
            Instr::Store { field, index, value } => self.store(pc, field, index, value),
            Instr::Own { array } => self.own(pc, array),
            Instr::Resize { array, stride, length } => self.resize(pc, array, stride, length),
            Instr::Clear { array } => self.clear(array),
            Instr::Share { array, source } => self.share(pc, array, source),
            Instr::Copy { to, from, stride, cursor } => self.copy([to, from], stride, cursor),

            Instr::Emit { channel, scalar, value } => self.emit(pc, channel, scalar, value),
            Instr::EmitText { channel, array } => self.emit_text(pc, channel, array),
            Instr::Mark(mark) => self.mark(pc, mark),
        }
        instr.writes().iter().rev().filter(|_| !matches!(instr, Instr::Call(_))).for_each(|slot| self.set(*slot));
    }

    /// V8 makes a branch of a choice between floating values, which is slow where that cannot be foreseen.
    fn select(&mut self, pc: Pc, ty: Type, condition: Operand, choices: [Operand; 2]) {
        let (locals, is_joined) = (self.locals, self.function.block_starts().binary_search(&pc).is_ok());
        let comparison = match self.function.code()[pc as usize - 1] {
            Instr::Binary { op, ty: compared, dst, a, b } if compared == ty && Operand::Slot(dst) == condition => {
                Some((op, [a, b])).filter(|_| is_comparison(op) && !is_joined && self.context.features.has_simd)
            }
            _ => None,
        };
        let mut arithmetic = Arithmetic(&mut self.body.function);
        let pusher = |operand| move |code: &mut Sink<'_>| _ = push(code, locals, operand);
        let [a, b] = choices.map(pusher);
        match comparison.filter(|_| !ty.is_integer()) {
            Some((op, [left, right])) => arithmetic.select_by_mask(op, ty, [&pusher(left), &pusher(right)], [&a, &b]),
            None => arithmetic.select(ty, &pusher(condition), [&a, &b]),
        };
    }

    /// The place in memory of the argument or result with this number.
    fn transferred(&self, number: usize, ty: Type) -> Place {
        Place { offset: self.context.layout.transfer + 8 * number as u32, ty }
    }

    fn call(&mut self, pc: Pc, call: &Call) {
        let callee = &self.context.instance.module().functions()[call.function as usize];
        let native = native_arguments(callee).len();
        self.body.sink().local_get(FUEL).local_get(USED).word(callee.frame_bytes() as u32).i32_add();
        for (number, ty) in super::locals::arguments(callee).into_iter().enumerate() {
            if number >= native {
                self.body.sink().word(0);
            }
            match call.arguments.get(number) {
                Some(argument) => self.push(*argument),
                None => self.push_descriptor(call.arrays[number - call.arguments.len()]),
            }
            if number >= native {
                let place = self.transferred(number, ty);
                self.body.sink().store(place);
            }
        }
        self.body.sink().call(super::function_index(call.function as usize));
        // What a callee that has stopped gives is dead until the call has ended. Of two results for one slot, the last holds.
        let native = native_results(callee).len();
        for (number, slot) in call.results[..native].iter().enumerate().rev() {
            if call.results[number + 1..native].contains(slot) {
                self.body.sink().drop();
            } else {
                self.set(*slot);
            }
        }
        self.body.sink().local_tee(FUEL).word(0).i32_lt_s();
        self.stop_if(Status::Unchanged, pc);
        for (number, (slot, ty)) in call.results.iter().zip(callee.results()).enumerate().skip(native) {
            let place = self.transferred(number, *ty);
            self.body.sink().cell(place);
            self.set(*slot);
        }
        if self.context.changes_arrays[call.function as usize] {
            self.refresh_after_call(&call.arrays);
        }
    }

    fn return_(&mut self, results: &[Operand]) {
        let (native, locals) = (native_results(self.function).len(), self.locals);
        self.write_globals();
        self.close_own_arrays();
        for (number, result) in results.iter().enumerate().skip(native) {
            let place = self.transferred(number, self.function.type_of(*result));
            self.body.sink().set_cell(place, |code| push(code, locals, *result));
        }
        self.body.sink().local_get(FUEL);
        results[..native].iter().for_each(|result| self.push(*result));
        self.body.sink().return_();
    }
}
