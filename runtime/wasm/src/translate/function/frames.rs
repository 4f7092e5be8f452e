//! How a function starts, stops and goes on. A stop saves the frame's live locals and returns, and so does each caller in turn.
//! The scripts keep those frames, and have the innermost go on alone, so no recursion is too deep for the native stack.

use cmm_vm::ir::{Function, Instr, Pc, Slot};

use super::Writer;
use crate::layout::{Status, array, cell, frame};
use crate::translate::code::{Label, Shorthand};
use crate::translate::helper::Helper;
use crate::translate::locals::{FUEL, RESUMES, USED, arguments, native_arguments, native_results};

/// The slots that all stops together may save in code of their own: for each instruction, and besides.
const SAVES_PER_INSTRUCTION: usize = 4;
const FREE_SAVES: usize = 4000;

/// Nor are the live slots looked up if that takes more than this.
const MAX_LOOKUPS: usize = 1 << 24;

pub(super) fn saves_all(function: &Function) -> bool {
    let stops = || (0..).zip(function.code()).filter(|(_, it)| matches!(it, Instr::Safepoint { .. } | Instr::Call(_)));
    let saves = || stops().map(|(pc, _)| function.live_at(pc + 1).count()).sum::<usize>();
    stops().count() * function.locals() as usize > MAX_LOOKUPS
        || saves() > FREE_SAVES + SAVES_PER_INSTRUCTION * function.code().len()
}

impl Writer<'_> {
    /// Writes what comes before all blocks of the function's own.
    pub(super) fn begin(&mut self) {
        for (number, ty) in arguments(self.function).into_iter().enumerate().skip(native_arguments(self.function).len())
        {
            let place = self.transferred(number, ty);
            self.body.sink().cell(place).local_set(self.locals.arguments[number]);
        }
        for (&global, &local) in &self.locals.globals {
            self.body.sink().cell(self.context.layout.global(self.context.instance.module(), global)).local_set(local);
        }
        self.body.open(Label::Stopped);
        if self.saves_all {
            self.body.open(Label::SaveAll);
        }
    }

    /// Writes what comes before the first instruction: a saved frame is taken up, or a new one made.
    pub(super) fn enter(&mut self) {
        let (function, locals) = (self.function, self.locals);
        let record = locals.scratch;
        self.body.sink().local_get(USED).cell(cell::CEILING).i32_gt_u();
        self.body.open_rare_if();
        self.body.sink().local_get(USED).word(RESUMES).i32_ne();
        self.stop_if(Status::Ceiling, 0);
        self.body.sink().word(function.frame_bytes() as u32).local_set(USED).cell(cell::FRAME).local_set(record);
        self.restore(0..function.parameters());
        for (index, local) in (0..).zip(&locals.arguments[function.parameters() as usize..]) {
            self.body.sink().field(record, frame::passed_array(function, index)).local_set(*local);
        }
        self.body.sink().field(record, frame::PC).local_tee(locals.resume);
        self.body.open_rare_if();
        self.restore(function.parameters()..function.locals());
        self.body.sink().field(record, frame::OWN_ARRAYS).local_set(locals.own_arrays);
        self.refresh(|_| true);
        self.dispatch(0);
        self.body.close();
        self.body.close();

        if function.own_arrays() > 0 {
            let mut code = self.body.sink();
            code.cell(cell::ARRAY_TOP)
                .local_tee(locals.own_arrays)
                .word(function.own_arrays() * array::BYTES)
                .i32_add();
            code.local_tee(record).word(self.context.layout.arrays_end).i32_gt_u();
            code.then(|code| code.call(Helper::OutOfMemory.index()));
            code.set_cell(cell::ARRAY_TOP, |code| code.local_get(record));
        }
        self.refresh(|_| true);
    }

    fn restore(&mut self, slots: std::ops::Range<Slot>) {
        for slot in slots {
            self.body.sink().field(self.locals.scratch, frame::local(self.function, slot));
            self.set(slot);
        }
    }

    /// Sends a frame that goes on towards its place, from the function's start or the loop's head at `pc`.
    pub(super) fn dispatch(&mut self, pc: Pc) {
        let (dispatch, resume, bound_for) = (&self.control.dispatches[&pc], self.locals.resume, self.locals.scratch);
        self.body.sink().local_get(resume).local_set(bound_for).word(0).local_set(resume);
        for entry in &dispatch.entries {
            self.body.sink().local_get(bound_for).word(entry.pc).i32_eq();
            if entry.refund == 0 {
                self.body.branch(Label::Before(entry.target));
            } else {
                self.body.open_rare_if();
                self.body.sink().local_get(FUEL).word(entry.refund).i32_add().local_set(FUEL);
                self.body.jump(Label::Before(entry.target));
                self.body.close();
            }
        }
        self.body.sink().local_get(bound_for).local_set(resume);
        for &(head, end) in &dispatch.loops {
            self.body.sink().local_get(bound_for).word(end).i32_lt_u();
            self.body.branch(Label::Before(head));
        }
        self.body.sink().unreachable();
    }

    /// Begins the frame's record, and leaves its address on the stack.
    fn begin_record(&mut self, status: Status, pc: Pc) {
        let mut code = self.body.sink();
        code.word(self.index as u32).word(pc).word(frame::size(self.function)).word(status as u32).local_get(FUEL);
        code.call(Helper::Stop.index());
    }

    /// Stops if the `i32` on the stack is not zero. The frame then stands at `pc`, or waits at the call there.
    pub(super) fn stop_if(&mut self, status: Status, pc: Pc) {
        self.body.open_rare_if();
        self.begin_record(status, pc);
        self.body.sink().local_set(self.locals.scratch);
        let function = self.function;
        match status {
            _ if self.saves_all => self.body.jump(Label::SaveAll),
            Status::Ceiling => self.save(0..function.parameters()),
            Status::Unchanged => self.save(function.live_across_call(pc)),
            _ => self.save(function.live_at(pc)),
        }
        self.body.close();
    }

    fn save(&mut self, slots: impl Iterator<Item = Slot>) {
        let (function, locals, mut code) = (self.function, self.locals, self.body.sink());
        for slot in slots {
            code.set_field(locals.scratch, frame::local(function, slot), |code| code.local_get(locals.slot(slot)));
        }
        for (index, local) in (0..).zip(&locals.arguments[function.parameters() as usize..]) {
            code.set_field(locals.scratch, frame::passed_array(function, index), |code| code.local_get(*local));
        }
        if function.own_arrays() > 0 {
            code.set_field(locals.scratch, frame::OWN_ARRAYS, |code| code.local_get(locals.own_arrays));
        }
        self.body.jump(Label::Stopped);
    }

    /// A trap saves only its place.
    pub(super) fn trap(&mut self, status: Status, pc: Pc) {
        self.begin_record(status, pc);
        self.body.sink().drop();
        self.body.jump(Label::Stopped);
    }

    /// Traps if the `i32` on the stack is not zero, after `explain` has written the details.
    pub(super) fn trap_if(&mut self, status: Status, pc: Pc, explain: impl FnOnce(&mut Self)) {
        self.body.open_rare_if();
        explain(self);
        self.trap(status, pc);
        self.body.close();
    }

    /// Puts the globals that are in locals back.
    pub(super) fn write_globals(&mut self) {
        for (&global, &local) in &self.locals.globals {
            let place = self.context.layout.global(self.context.instance.module(), global);
            self.body.sink().set_cell(place, |code| code.local_get(local));
        }
    }

    /// The top level's arrays stay, as the next microtask may start from the set-up that has made them.
    pub(super) fn close_own_arrays(&mut self) {
        if self.index > 0 && self.function.own_arrays() > 0 {
            self.body.sink().local_get(self.locals.own_arrays).call(Helper::Close.index());
        }
    }

    /// Writes what follows the last instruction.
    pub(super) fn end(&mut self) {
        if self.saves_all {
            self.body.close();
            self.save(0..self.function.locals());
        }
        self.body.close();
        self.write_globals();
        let mut code = self.body.sink();
        code.i32_const(-1);
        for ty in native_results(self.function) {
            code.constant(*ty, 0);
        }
        code.end();
    }
}
