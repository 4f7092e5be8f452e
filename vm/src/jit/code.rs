//! The machine code of a module, shared by all threads: every function at once, and regions as they are needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError};

use super::plan::Assumptions;
use super::plan::{self, Unit};
use super::{WideLoops, helpers, passes, translate};
use crate::VerifiedModule;
use crate::ir::{Instr, Pc};
use crate::state::OutOfMemory;
use crate::state::{Frame, State};

/// A return address and a frame pointer.
const MIN_NATIVE_FRAME: u64 = 16;

/// Why a module could not be compiled to machine code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JitError(String);

impl JitError {
    fn new(cause: impl ToString) -> JitError {
        JitError(cause.to_string())
    }

    /// Only the debug form says what Cranelift objects to.
    fn refused(cause: Box<ModuleError>) -> JitError {
        JitError(format!("{cause:?}"))
    }
}

/// It gives the code of its exit.
type Region = unsafe extern "C" fn(*mut State) -> u64;

/// A region that may be entered only if its assumptions hold.
type Specialised = (Assumptions, Region);

pub(super) struct Code {
    module: Arc<VerifiedModule>,
    /// For each function and instruction, the region that starts there.
    regions: Vec<Box<[OnceLock<Region>]>>,
    /// For each instruction of the top level, the region for the first state that went on from there, if it gains by that.
    specialised: Box<[OnceLock<Option<Box<Specialised>>>]>,
    compiler: Mutex<Compiler>,
    largest_frame: u64,
    frame_ratio_log2: u32,
    min_caller: u64,
}

impl Code {
    pub fn new(module: Arc<VerifiedModule>, wide: WideLoops) -> Result<Code, JitError> {
        let units: Vec<_> =
            (0..).zip(module.functions()).map(|(index, function)| plan::function(index, function)).collect();
        let mut compiler = Compiler::new(wide)?;
        compiler.declare(&module, &units).map_err(JitError::new)?;
        let (mut largest_frame, mut ratio, mut min_caller) = (0, 1, u64::from(u32::MAX));
        for unit in units.iter().flatten() {
            let function = &module.functions()[unit.function as usize];
            let counted = function.frame_bytes();
            let (_, native) = compiler.define(&module, unit).map_err(JitError::refused)?;
            largest_frame = counted.max(largest_frame);
            ratio = counted.div_ceil(native).max(ratio);
            if function.code().iter().any(|instr| matches!(instr, Instr::Call(_))) {
                min_caller = native.min(min_caller);
            }
        }

        let empty = |length| (0..length).map(|_| OnceLock::new()).collect::<Box<[_]>>();
        let mut regions: Vec<_> = module.functions().iter().map(|function| empty(function.code().len())).collect();
        let setup_end = module.setup().end;
        for pc in [0].into_iter().chain((setup_end > 0).then_some(setup_end)) {
            regions[0][pc as usize] = compiler.region(&module, 0, pc, 0).map_err(JitError::refused)?.into();
        }
        let frame_ratio_log2 = ratio.next_power_of_two().ilog2();
        let specialised =
            regions[0].iter().map(|region| region.get().map_or_else(OnceLock::new, |_| None.into())).collect();
        Ok(Code {
            module,
            regions,
            specialised,
            compiler: Mutex::new(compiler),
            largest_frame,
            frame_ratio_log2,
            min_caller,
        })
    }

    pub fn module(&self) -> &VerifiedModule {
        &self.module
    }

    /// Whether machine code calls any function itself.
    pub fn has_functions(&self) -> bool {
        self.largest_frame > 0
    }

    /// The most that one of those functions counts towards the memory limit.
    pub fn largest_frame(&self) -> u64 {
        self.largest_frame
    }

    /// A frame counts at most 2 to this power bytes for each byte of stack that it takes.
    pub fn frame_ratio_log2(&self) -> u32 {
        self.frame_ratio_log2
    }

    /// The least stack that a function takes while it makes a call.
    pub fn min_caller(&self) -> u64 {
        self.min_caller
    }

    /// The region that starts where the innermost frame stands, and does not run past [`State::halt`].
    #[inline]
    pub fn region(&self, state: &State) -> Result<Region, OutOfMemory> {
        let (Frame { function, pc, .. }, halt) = (state.top(), state.halt);
        // Every region stops at the end of the module's own set-up.
        if halt > 0 && function == 0 && halt != self.module.setup().end {
            return self.halting_region(pc, halt);
        }
        if function == 0 {
            let specialised = self.specialised[pc as usize].get_or_init(|| self.specialise(state));
            if let Some((assumptions, region)) = specialised.as_deref()
                && assumptions.hold(&self.module, state)
            {
                return Ok(*region);
            }
        }
        self.regions[function as usize][pc as usize]
            .get()
            .map_or_else(|| self.compile_region(function, pc), |region| Ok(*region))
    }

    #[cold]
    fn compile_region(&self, function: u32, pc: Pc) -> Result<Region, OutOfMemory> {
        let mut compiler = self.compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = &self.regions[function as usize][pc as usize];
        if let Some(region) = entry.get() {
            return Ok(*region);
        }
        let region = compiler.region(&self.module, function, pc, 0).map_err(|error| out_of_memory(*error))?;
        Ok(*entry.get_or_init(|| region))
    }

    /// Without memory for it there is none, and the plain region meets the same lack.
    #[cold]
    fn specialise(&self, state: &State) -> Option<Box<Specialised>> {
        let mut unit = plan::region(&self.module, 0, state.top().pc, 0);
        unit.assumptions = Assumptions::observe(&self.module, &unit, state)?;
        let mut compiler = self.compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let region = compiler.finish_region(&self.module, &unit).map_err(|error| out_of_memory(*error)).ok()?;
        Some(Box::new((unit.assumptions, region)))
    }

    #[cold]
    fn halting_region(&self, pc: Pc, halt: Pc) -> Result<Region, OutOfMemory> {
        let mut compiler = self.compiler.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(region) = compiler.halting_regions.get(&(pc, halt)) {
            return Ok(*region);
        }
        let region = compiler.region(&self.module, 0, pc, halt).map_err(|error| out_of_memory(*error))?;
        compiler.halting_regions.insert((pc, halt), region);
        Ok(region)
    }
}

fn out_of_memory(error: ModuleError) -> OutOfMemory {
    match error {
        ModuleError::Allocation { .. } | ModuleError::Backend(_) => OutOfMemory,
        error => panic!("Cranelift refuses a unit within our size limits: {error:?}"),
    }
}

struct Compiler {
    /// Present until it is freed.
    jit: Option<JITModule>,
    /// The settings for Cranelift's optimiser, which runs apart from the back end in `jit`.
    optimiser: OwnedTargetIsa,
    context: cranelift_codegen::Context,
    builder_context: FunctionBuilderContext,
    /// For each function that machine code can call.
    functions: Vec<Option<FuncId>>,
    /// Regions of the top level that stop at a place of their own, by their start and that place.
    halting_regions: HashMap<(Pc, Pc), Region>,
    linked: translate::Linked,
}

impl Compiler {
    fn new(wide_options: WideLoops) -> Result<Compiler, JitError> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            // The state's address, which only cold paths and calls need, then costs no moves and no saving.
            ("enable_pinned_reg", "true"),
            ("enable_multi_ret_implicit_sret", "true"),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("log2_min_function_alignment", "6"),
        ] {
            flags.set(name, value).map_err(JitError::new)?;
        }
        let isa = cranelift_native::builder().map_err(JitError::new)?;
        let mut optimising = flags.clone();
        optimising.set("opt_level", "speed").map_err(JitError::new)?;
        let optimiser = isa.finish(settings::Flags::new(optimising)).map_err(JitError::new)?;
        let isa = isa.finish(settings::Flags::new(flags)).map_err(JitError::new)?;
        if isa.pointer_bits() != 64 {
            return Err(JitError::new("it needs a 64-bit processor"));
        }
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        builder.symbols(helpers::library());
        let jit = JITModule::new(builder);
        Ok(Compiler {
            context: jit.make_context(),
            jit: Some(jit),
            optimiser,
            builder_context: FunctionBuilderContext::new(),
            functions: Vec::new(),
            halting_regions: HashMap::new(),
            linked: translate::Linked {
                trampoline: translate::Trampoline::default(),
                wide_options,
                wide_loops: Vec::new(),
            },
        })
    }

    fn declare(&mut self, module: &VerifiedModule, units: &[Option<Unit>]) -> Result<(), Box<ModuleError>> {
        let jit = self.jit.as_mut().expect("the code is not freed yet");
        for (unit, function) in units.iter().zip(module.functions()) {
            self.functions.push(match unit {
                Some(_) => Some(jit.declare_anonymous_function(&translate::signature(function))?),
                None => None,
            });
        }
        Ok(())
    }

    /// Compiles a unit, and gives the stack that its frame takes at least.
    fn define(&mut self, module: &VerifiedModule, unit: &Unit) -> Result<(FuncId, u64), Box<ModuleError>> {
        let jit = self.jit.as_mut().expect("the code is not freed yet");
        jit.clear_context(&mut self.context);
        translate::unit(
            module,
            unit,
            jit,
            &self.functions,
            &mut self.linked,
            &mut self.context.func,
            &mut self.builder_context,
        );
        self.linked.trampoline.define(jit)?;
        let id = match self.functions[unit.function as usize].filter(|_| unit.kind == plan::Kind::Function) {
            Some(id) => id,
            None => jit.declare_anonymous_function(&self.context.func.signature)?,
        };
        passes::optimise(&mut self.context, &*self.optimiser).map_err(ModuleError::Compilation)?;
        jit.define_function(id, &mut self.context)?;
        let layout = self.context.compiled_code().and_then(|code| code.buffer.frame_layout());
        Ok((id, MIN_NATIVE_FRAME + layout.map_or(0, |layout| layout.frame_to_fp_offset.into())))
    }

    fn region(&mut self, module: &VerifiedModule, function: u32, pc: Pc, halt: Pc) -> Result<Region, Box<ModuleError>> {
        self.finish_region(module, &plan::region(module, function, pc, halt))
    }

    fn finish_region(&mut self, module: &VerifiedModule, unit: &Unit) -> Result<Region, Box<ModuleError>> {
        let (id, _) = self.define(module, unit)?;
        let jit = self.jit.as_mut().expect("the code is not freed yet");
        jit.finalize_definitions()?;
        // SAFETY: `translate::unit` gives every region this signature, in the platform's calling convention.
        Ok(unsafe { std::mem::transmute::<*const u8, Region>(jit.get_finalized_function(id)) })
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        if let Some(jit) = self.jit.take() {
            // SAFETY: whoever runs the code holds the `Code` that owns this compiler.
            unsafe { jit.free_memory() }
        }
    }
}
