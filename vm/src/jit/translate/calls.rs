//! Calls between functions and to helpers. The fuel goes in as the first argument and comes back as the first result.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, FuncRef, InstBuilder, Signature, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_module::{FuncId, Module};

use super::memory::field;
use super::{Translator, clif_type, platform_signature, resize};
use crate::bytecode::ArrayRef;
use crate::ir::{Call, Function, Operand};
use crate::jit::exit::{ExitPoint, Reason};
use crate::jit::helpers::{self, Helper};
use crate::jit::plan::Kind;
use crate::state::ARRAYS_THAT_KEEP_BUFFERS;
use crate::state::Array;

/// The fuel, the parameters, the addresses of the array parameters, and that of the first own array if there is one.
pub(in crate::jit) fn signature(function: &Function) -> Signature {
    let word = AbiParam::new(types::I64);
    let values = |types: &[crate::Type]| types.iter().map(|ty| AbiParam::new(clif_type(*ty))).collect::<Vec<_>>();
    let arrays = vec![word; (function.array_parameters() + function.own_arrays().min(1)) as usize];
    // This convention returns more values in registers than the platform's.
    let mut signature = Signature::new(CallConv::Tail);
    signature.params = [vec![word], values(&function.slots()[..function.parameters() as usize]), arrays].concat();
    signature.returns = [vec![word], values(function.results())].concat();
    signature
}

impl Translator<'_> {
    pub(super) fn enter_function(&mut self, arguments: &[Value]) {
        let (parameters, arrays) = arguments[1..].split_at(self.function.parameters() as usize);
        self.b.def_var(self.fuel, arguments[0]);
        (0..).zip(parameters).for_each(|(slot, value)| self.write(slot, *value));
        for &slot in self.function.starts_zero() {
            let zero = self.constant(self.function.slots()[slot as usize], 0);
            self.write(slot, zero);
        }
        self.array_arguments = arrays.to_vec();
    }

    /// The system may put two units any distance apart, so only a call of the unit itself is relative.
    pub(super) fn import(&mut self, id: FuncId, is_itself: bool) -> FuncRef {
        let callee = self.jit.declare_func_in_func(id, self.b.func);
        self.b.func.dfg.ext_funcs[callee].colocated = is_itself;
        callee
    }

    /// Gives whether the code after the call can be reached in this unit.
    pub(super) fn call(&mut self, call: &Call) -> bool {
        let Some(id) = self.callable[call.function as usize] else {
            self.exit_now(Reason::Serve);
            return false;
        };
        // The limit does not change while machine code runs, so one check serves all of a frame's later calls.
        if !std::mem::replace(&mut self.known.is_stack_checked, true) {
            let (state, stack) = (self.pinned_state(), self.b.ins().get_stack_pointer(types::I64));
            let limit = self.load_state(state, field!(native.stack_limit));
            let too_deep = self.b.ins().icmp(IntCC::UnsignedLessThan, stack, limit);
            self.exit_if(too_deep, Reason::Serve);
        }
        let own_arrays = self.claim_arrays(self.module.functions()[call.function as usize].own_arrays());

        let mut arguments = vec![self.b.use_var(self.fuel)];
        arguments.extend(call.arguments.iter().map(|argument| self.read(*argument)));
        arguments.extend(call.arrays.iter().map(|array| self.array_address(*array)));
        arguments.extend(own_arrays);
        let is_itself = self.unit.kind == Kind::Function && call.function == self.unit.function;
        let callee = self.callees.get(&call.function).copied().unwrap_or_else(|| self.import(id, is_itself));
        self.callees.insert(call.function, callee);
        let instruction = self.b.ins().call(callee, &arguments);
        let results = self.b.inst_results(instruction).to_vec();
        let has_left = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, results[0], 0);
        self.exit_if(has_left, Reason::Waiting);

        self.b.def_var(self.fuel, results[0]);
        call.results.iter().zip(&results[1..]).for_each(|(slot, value)| self.write(*slot, *value));
        if let Some(first) = own_arrays {
            self.release_arrays(first, &self.module.functions()[call.function as usize]);
        }
        true
    }

    /// Gives back the arrays of a callee that has returned, of which this is the first.
    fn release_arrays(&mut self, first: Value, callee: &Function) {
        if !resize::clears_own_arrays(callee) {
            return self.call_sure_helper(helpers::release, first, []);
        }
        let (state, done) = (self.pinned_state(), self.b.create_block());
        let used = self.load_state(state, field!(arrays_used));
        let with_buffers = self.module.module().constants.len() + ARRAYS_THAT_KEEP_BUFFERS;
        let drops_buffers = self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, used, with_buffers as i64);
        self.rarely(drops_buffers, |this| {
            this.call_rare_sure_helper(helpers::release, first, []);
            this.b.ins().jump(done, &[]);
        });
        let used = self.b.ins().iadd_imm_s(used, -i64::from(callee.own_arrays()));
        self.store_state(state, field!(arrays_used), used);
        self.b.ins().jump(done, &[]);
        self.start_block(done);
    }

    /// Takes the next `count` arrays of the table for a callee, and gives the address of the first.
    fn claim_arrays(&mut self, count: u32) -> Option<Value> {
        if count == 0 {
            return None;
        }
        let (first, all) = (self.load_state(self.state, field!(arrays_used)), self.fixed(field!(native.array_count)));
        let end = self.b.ins().iadd_imm_u(first, i64::from(count));
        let too_many = self.b.ins().icmp(IntCC::UnsignedGreaterThan, end, all);
        self.exit_if(too_many, Reason::Serve);
        self.store_state(self.state, field!(arrays_used), end);
        let (table, offset) =
            (self.fixed(field!(native.arrays)), self.b.ins().imul_imm_u(first, size_of::<Array>() as i64));
        Some(self.b.ins().iadd(table, offset))
    }

    pub(super) fn leave(&mut self, results: &[Operand]) {
        if self.unit.kind == Kind::Function {
            if self.function.own_arrays() > 0 && resize::clears_own_arrays(self.function) {
                for index in self.function.array_parameters()..self.function.arrays().len() as u32 {
                    self.clear(ArrayRef::Local(index));
                }
            }
            let mut values = vec![self.b.use_var(self.fuel)];
            values.extend(results.iter().map(|result| self.read(*result)));
            self.b.ins().return_(&values);
        } else if let Some(batch) = &mut self.batch {
            let end = *batch.end.get_or_insert_with(|| self.b.create_block());
            self.b.ins().jump(end, &[]);
        } else if self.unit.function == 0 {
            self.finish_top_level();
        } else {
            self.exit_now(Reason::Serve);
        }
    }

    pub(super) fn finish_top_level(&mut self) {
        let (state, fuel) = (self.pinned_state(), self.b.use_var(self.fuel));
        self.store_state(state, field!(fuel), fuel);
        let code = self.word(ExitPoint { function: 0, pc: 0, reason: Reason::Finished }.code());
        self.return_to_runner(code);
    }

    /// Calls a helper that may decline, and leave the instruction in hand to the runner.
    pub(super) fn call_helper<const N: usize>(&mut self, helper: Helper, array: Value, more: [Value; N]) {
        let fuel = self.helper_result(helper, array, &more);
        let declined = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
        self.exit_if(declined, Reason::Serve);
        self.b.def_var(self.fuel, fuel);
    }

    /// Calls a helper that never declines.
    pub(super) fn call_sure_helper<const N: usize>(&mut self, helper: Helper, array: Value, more: [Value; N]) {
        let fuel = self.helper_result(helper, array, &more);
        self.b.def_var(self.fuel, fuel);
    }

    pub(super) fn helper_result(&mut self, helper: Helper, array: Value, more: &[Value]) -> Value {
        const WORDS: usize = 5;
        let signature =
            *self.helper_signature.get_or_insert_with(|| self.b.import_signature(platform_signature(self.jit, WORDS)));
        let mut arguments = [&[self.pinned_state(), self.b.use_var(self.fuel), array], more].concat();
        arguments.resize(WORDS, self.word(0));
        let address = self.word(helper as usize as u64);
        let instruction = self.b.ins().call_indirect(signature, address, &arguments);
        self.b.inst_results(instruction)[0]
    }
}
