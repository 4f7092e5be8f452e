//! The loop over the microtasks of a [`Batch`](crate::Batch): the top level's end goes straight back to its start, or
//! to the end of its set-up.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value, types};
use cranelift_frontend::Variable;

use super::memory::field;
use super::{Translator, clif_type};
use crate::jit::helpers;

/// More globals than this are reset by a helper.
const MAX_GLOBALS_IN_LINE: usize = 16;

pub(super) struct BatchLoop {
    pub head: Block,
    /// Where each return goes, once there is one.
    pub end: Option<Block>,
    /// The address of the microtask's parameters.
    pub parameters: Variable,
}

impl Translator<'_> {
    /// Whether this region holds the loop. Each microtask reads its locals from the frame, which must still be as the
    /// set-up has left it. So the region cannot be one that is entered again for the next iteration of a large loop.
    pub(super) fn starts_microtasks(&self) -> bool {
        let range = &self.unit.range;
        let is_cut = self.function.loops().iter().any(|head| head.start == range.start && head.end > range.end);
        self.unit.function == 0 && range.start == self.module.setup().end && !is_cut
    }

    /// Starts the loop.
    pub(super) fn open_batch(&mut self) {
        let (head, parameters) = (self.b.create_block(), self.b.declare_var(types::I64));
        let first = self.load_state(self.state, field!(batch_cursor.parameters));
        self.b.def_var(parameters, first);
        self.b.ins().jump(head, &[]);
        self.b.switch_to_block(head);
        self.batch = Some(BatchLoop { head, end: None, parameters });
    }

    /// Fills in the end of a microtask: it starts the next, as `Machine::run_batch` would, or leaves the region.
    pub(super) fn close_batch(&mut self) {
        let Some(BatchLoop { head, end: Some(end), parameters }) = self.batch.take() else { return };
        let last = self.b.create_block();
        self.b.switch_to_block(end);
        let state = self.state;
        let load = |this: &mut Self, field| this.load_state(state, field);
        let stop_if = |this: &mut Self, condition, a: Value, field| {
            let b = load(this, field);
            let holds = this.b.ins().icmp(condition, a, b);
            this.branch(holds, true, last);
        };

        let left = load(self, field!(batch_cursor.left));
        self.branch(left, false, last);
        let (horizon, fuel) = (load(self, field!(horizon)), self.b.use_var(self.fuel));
        let steps = self.b.ins().isub(horizon, fuel);
        stop_if(self, IntCC::UnsignedGreaterThanOrEqual, steps, field!(batch_cursor.enough));
        let (used, values) = (load(self, field!(output.used)), load(self, field!(output.values)));
        stop_if(self, IntCC::UnsignedGreaterThanOrEqual, used, field!(batch_cursor.output));
        let (earlier, row) = (load(self, field!(batch_cursor.before.values)), load(self, field!(batch_cursor.row)));
        let own = self.b.ins().isub(values, earlier);
        // This is 0 if the microtask has output nothing or one row, or if any number of values will do.
        let missing = self.b.ins().isub(row, own);
        let odd = self.b.ins().umin(own, missing);
        let odd = self.b.ins().umin(odd, row);
        self.branch(odd, true, last);
        if self.unit.range.start == 0 {
            self.forget_microtask();
        } else {
            self.skip_setup(last);
        }

        let correction = load(self, field!(output.correction));
        let left = self.b.ins().iadd_imm_s(left, -1);
        let row_bytes = size_of::<u64>() * self.module.parameters().len();
        let next = self.b.use_var(parameters);
        let next = self.add_in_place(next, row_bytes as i64);
        self.b.def_var(parameters, next);
        for (field, value) in [
            (field!(batch_cursor.left), left),
            (field!(batch_cursor.parameters), next),
            (field!(batch_cursor.before.steps), steps),
            (field!(batch_cursor.before.values), values),
            (field!(batch_cursor.before.used), used),
            (field!(batch_cursor.before.correction), correction),
        ] {
            self.store_state(state, field, value);
        }
        self.b.ins().jump(head, &[]);

        self.b.switch_to_block(last);
        self.finish_top_level();
    }

    /// Puts back what the set-up has left, and charges its steps. It goes to `last` if there is no memory for that.
    fn skip_setup(&mut self, last: Block) {
        let (module, setup) = (self.module.module(), self.module.setup());
        if !setup.arrays.is_empty() || setup.globals.len() > MAX_GLOBALS_IN_LINE {
            let nothing = self.word(0);
            let fuel = self.helper_result(helpers::restore, nothing, &[]);
            let declined = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
            self.branch(declined, true, last);
        } else {
            for &global in &setup.globals {
                let saved = self.load_state(self.state, field!(saved.globals_address));
                let (base, offset) = self.nth_word(saved, global as usize);
                // The address is only good in a batch, so the load must stay behind the test for that.
                let value =
                    self.b.ins().load(clif_type(module.globals[global as usize]), self.areas.state, base, offset);
                self.set_global(global, value);
            }
        }
        let (fuel, steps) = (self.b.use_var(self.fuel), self.load_state(self.state, field!(batch_cursor.setup_steps)));
        let fuel = self.b.ins().isub(fuel, steps);
        self.b.def_var(self.fuel, fuel);
    }

    fn forget_microtask(&mut self) {
        let module = self.module.module();
        let has_arrays = !module.global_arrays.is_empty() || self.function.own_arrays() > 0;
        if has_arrays || module.globals.len() > MAX_GLOBALS_IN_LINE {
            let globals = self.word(module.globals.len() as u64);
            return self.call_sure_helper(helpers::forget, globals, []);
        }
        for global in 0..module.globals.len() {
            let zero = self.constant(module.globals[global], 0);
            self.set_global(global as u32, zero);
        }
    }
}
