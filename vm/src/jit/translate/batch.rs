//! The loop over the microtasks of a [`Batch`](crate::Batch): the top level's end goes straight back to its start.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value, types};
use cranelift_frontend::Variable;

use super::Translator;
use super::memory::field;
use crate::jit::helpers;

/// More globals than this are cleared by a helper.
const MOST_GLOBALS_IN_LINE: usize = 16;

pub(super) struct BatchLoop {
    pub head: Block,
    /// Where each return goes, once there is one.
    pub end: Option<Block>,
    /// The address of the microtask's parameters.
    pub parameters: Variable,
}

impl Translator<'_> {
    /// Starts the loop, in the region that the top level starts with.
    pub(super) fn open_batch(&mut self) {
        let (head, parameters) = (self.b.create_block(), self.b.declare_var(types::I64));
        let first = self.load_state(self.state, field!(sequel.parameters));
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

        let left = load(self, field!(sequel.left));
        self.branch(left, false, last);
        let (horizon, fuel) = (load(self, field!(horizon)), self.b.use_var(self.fuel));
        let steps = self.b.ins().isub(horizon, fuel);
        stop_if(self, IntCC::UnsignedGreaterThanOrEqual, steps, field!(sequel.enough));
        let (used, values) = (load(self, field!(output.used)), load(self, field!(output.values)));
        stop_if(self, IntCC::UnsignedGreaterThanOrEqual, used, field!(sequel.output));
        let (earlier, row) = (load(self, field!(sequel.before.values)), load(self, field!(sequel.row)));
        let own = self.b.ins().isub(values, earlier);
        // This is 0 if the microtask has output nothing or one row, or if any number of values will do.
        let missing = self.b.ins().isub(row, own);
        let odd = self.b.ins().umin(own, missing);
        let odd = self.b.ins().umin(odd, row);
        self.branch(odd, true, last);

        let correction = load(self, field!(output.correction));
        let left = self.b.ins().iadd_imm_s(left, -1);
        let row_bytes = size_of::<u64>() * self.module.parameters().len();
        let next = self.b.use_var(parameters);
        let next = self.add_in_place(next, row_bytes as i64);
        self.b.def_var(parameters, next);
        for (field, value) in [
            (field!(sequel.left), left),
            (field!(sequel.parameters), next),
            (field!(sequel.before.steps), steps),
            (field!(sequel.before.values), values),
            (field!(sequel.before.used), used),
            (field!(sequel.before.correction), correction),
        ] {
            self.store_state(state, field, value);
        }
        self.forget_microtask();
        self.b.ins().jump(head, &[]);

        self.b.switch_to_block(last);
        self.finish_top_level();
    }

    fn forget_microtask(&mut self) {
        let module = self.module.module();
        let has_arrays = !module.global_arrays.is_empty() || self.function.own_arrays() > 0;
        if has_arrays || module.globals.len() > MOST_GLOBALS_IN_LINE {
            let globals = self.word(module.globals.len() as u64);
            return self.call_sure_helper(helpers::forget, globals, []);
        }
        for global in 0..module.globals.len() {
            let zero = self.constant(module.globals[global], 0);
            self.set_global(global as u32, zero);
        }
    }
}
