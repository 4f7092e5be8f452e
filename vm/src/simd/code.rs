//! Compiles a graph with the back end for its target, and owns the machine code.

use std::sync::Mutex;

use cranelift_codegen::ir::{AbiParam, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;

use super::context::Layout;
use super::ir::Graph;
use super::target::{Isa, VectorTarget};
use super::{portable, x86};

type Entry = unsafe extern "C" fn(context: u64);

/// A compiled graph, which threads may share.
pub(crate) struct MachineCode {
    /// It may be called while this lives, with a context of the layout that it was compiled for.
    pub entry: Entry,
    _memory: CodeMemory,
}

/// Present until it is freed. The lock only lets threads share what none of them uses.
struct CodeMemory(Mutex<Option<JITModule>>);

impl Drop for CodeMemory {
    fn drop(&mut self) {
        if let Ok(Some(jit)) = self.0.get_mut().map(Option::take) {
            // SAFETY: whoever runs the code holds the `MachineCode` that owns this.
            unsafe { jit.free_memory() }
        }
    }
}

impl MachineCode {
    /// Adds what the code keeps in the context to the layout.
    pub fn new(graph: &Graph, target: VectorTarget, layout: &mut Layout) -> Result<MachineCode, String> {
        let text = |error: &dyn std::fmt::Debug| format!("{error:?}");
        let mut flags = settings::builder();
        for (name, value) in [
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).map_err(|error| text(&error))?;
        }
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| text(&error))?;
        let jit = JITModule::new(JITBuilder::with_isa(isa, cranelift_module::default_libcall_names()));
        let mut memory = CodeMemory(Mutex::new(None));
        let jit = memory.0.get_mut().map_err(|error| text(&error))?.insert(jit);
        let mut context = jit.make_context();
        context.func.signature.params.push(AbiParam::new(types::I64));
        let id = jit.declare_anonymous_function(&context.func.signature).map_err(|error| text(&error))?;
        let defined = if target.isa == Isa::Portable {
            portable::translate(graph, layout, &mut context.func, jit.target_config());
            jit.define_function(id, &mut context)
        } else {
            jit.define_function_bytes(id, 64, &x86::compile(graph, target, layout)?, &[])
        };
        defined.map_err(|error| text(&error))?;
        jit.finalize_definitions().map_err(|error| text(&error))?;
        // SAFETY: both back ends give the function this signature, in the platform's calling convention.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(jit.get_finalized_function(id)) };
        Ok(MachineCode { entry, _memory: memory })
    }
}
