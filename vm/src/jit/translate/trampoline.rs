//! Calls of helpers from cold code. They go through a function that saves every register, so that the hot code around
//! them can keep its values where they are.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Value, types,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module, ModuleError};

use super::{Translator, platform_signature};
use crate::jit::exit::Reason;
use crate::jit::helpers::Helper;

/// The trampoline takes the address of so many words: the helper, then its arguments but for the state. It leaves the
/// result in the first.
const WORDS: usize = 5;

fn offset(word: usize) -> i32 {
    (word * size_of::<u64>()) as i32
}

/// A module's trampoline, which is compiled once a unit needs it.
#[derive(Default)]
pub(in crate::jit) struct Trampoline {
    id: Option<FuncId>,
    is_defined: bool,
}

impl Trampoline {
    fn signature() -> Signature {
        let mut signature = Signature::new(CallConv::PreserveAll);
        signature.params.push(AbiParam::new(types::I64));
        signature
    }

    fn declare(&mut self, jit: &mut JITModule) -> FuncId {
        let declare = || jit.declare_anonymous_function(&Trampoline::signature()).expect("it has no name to clash");
        *self.id.get_or_insert_with(declare)
    }

    /// Compiles it, if a unit calls it and that has not been done.
    pub fn define(&mut self, jit: &mut JITModule) -> Result<(), Box<ModuleError>> {
        let Some(id) = self.id.filter(|_| !self.is_defined) else { return Ok(()) };
        let (mut context, mut builder_context) = (jit.make_context(), FunctionBuilderContext::new());
        context.func.signature = Trampoline::signature();
        let mut b = FunctionBuilder::new(&mut context.func, &mut builder_context);
        let entry = b.create_block();
        let words = b.append_block_param(entry, types::I64);
        b.switch_to_block(entry);
        let helper = b.ins().load(types::I64, MemFlagsData::trusted(), words, 0);
        let mut arguments = vec![b.ins().get_pinned_reg(types::I64)];
        arguments.extend((1..WORDS).map(|word| b.ins().load(types::I64, MemFlagsData::trusted(), words, offset(word))));
        let signature = b.import_signature(platform_signature(jit, WORDS));
        let call = b.ins().call_indirect(signature, helper, &arguments);
        let result = b.inst_results(call)[0];
        b.ins().store(MemFlagsData::trusted(), result, words, 0);
        b.ins().return_(&[]);
        b.seal_all_blocks();
        b.finalize(jit.target_config());
        jit.define_function(id, &mut context)?;
        self.is_defined = true;
        Ok(())
    }
}

impl Translator<'_> {
    /// Like [`Self::call_helper`], for a cold block.
    pub(super) fn call_rare_helper<const N: usize>(&mut self, helper: Helper, array: Value, more: [Value; N]) {
        let fuel = self.rare_helper_result(helper, array, &more);
        let declined = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
        self.exit_if(declined, Reason::Serve);
        self.b.def_var(self.fuel, fuel);
    }

    /// Likewise for a helper that never declines and takes no steps.
    pub(super) fn call_rare_sure_helper<const N: usize>(&mut self, helper: Helper, array: Value, more: [Value; N]) {
        self.rare_helper_result(helper, array, &more);
    }

    pub(super) fn rare_helper_result(&mut self, helper: Helper, array: Value, more: &[Value]) -> Value {
        let (callee, slot) = self.trampoline_call.unwrap_or_else(|| {
            let id = self.linked.trampoline.declare(self.jit);
            let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, offset(WORDS) as u32, 3);
            (self.import(id, false), self.b.create_sized_stack_slot(slot))
        });
        self.trampoline_call = Some((callee, slot));
        let mut words = [&[self.word(helper as usize as u64), self.b.use_var(self.fuel), array], more].concat();
        words.resize(WORDS, self.word(0));
        for (word, value) in words.into_iter().enumerate() {
            self.b.ins().stack_store(types::I64, value, slot, offset(word));
        }
        let address = self.b.ins().stack_addr(types::I64, slot, 0);
        self.b.ins().call(callee, &[address]);
        self.b.ins().stack_load(types::I64, types::I64, slot, 0)
    }
}
