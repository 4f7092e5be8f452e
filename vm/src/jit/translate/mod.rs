//! Turns a unit of the verified form into Cranelift's instructions. This file walks the blocks.

mod arithmetic;
mod arrays;
mod batch;
mod calls;
mod copy;
mod counted;
mod division;
mod exits;
mod jump_tables;
mod memory;
mod output;
mod resize;
mod slots;
mod trampoline;
mod unrolled;
mod vector;
mod vector_loop;
mod wide_loop;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AbiParam, Block, FuncRef, InstBuilder, SigRef, StackSlot, Value, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};

use super::exit::Reason;
use super::loops::CountedLoop;
use super::plan::{Kind, Unit};
use super::wide::{WideLoop, WideLoops};
use crate::bytecode::{ArrayRef, BinaryOp};
use crate::ir::{Function, Instr, Operand, Pc, Slot};
use crate::{Type, VerifiedModule};
pub(super) use calls::signature;
pub(super) use trampoline::Trampoline;

/// What the units of a module call besides each other.
pub(super) struct Linked {
    pub trampoline: Trampoline,
    pub wide_options: WideLoops,
    /// Machine code holds their addresses.
    pub wide_loops: Vec<Arc<WideLoop>>,
}

pub(super) fn unit(
    module: &VerifiedModule,
    unit: &Unit,
    jit: &mut JITModule,
    callable: &[Option<FuncId>],
    linked: &mut Linked,
    target: &mut clif::Function,
    builder_context: &mut FunctionBuilderContext,
) {
    let function = &module.functions()[unit.function as usize];
    let code = &function.code()[unit.range.start as usize..unit.range.end as usize];
    target.signature = match unit.kind {
        Kind::Function => signature(function),
        Kind::Region | Kind::Piece => platform_signature(jit, 1),
    };
    let areas = memory::Areas::new(target);
    let mut builder = FunctionBuilder::new(target, builder_context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);

    let arguments = builder.block_params(entry).to_vec();
    let pinned = builder.ins().get_pinned_reg(types::I64);
    let state = if unit.kind == Kind::Function { pinned } else { arguments[0] };
    let mut translator = Translator {
        fuel: builder.declare_var(types::I64),
        b: builder,
        module,
        function,
        unit,
        jit,
        callable,
        linked,
        areas,
        state,
        hosts_pinned: pinned,
        pc: unit.range.start,
        variables: HashMap::new(),
        temporaries: HashMap::new(),
        changed: Vec::new(),
        array_arguments: Vec::new(),
        labels: HashMap::new(),
        heads: Vec::new(),
        batch: None,
        checked: None,
        table_tests: HashSet::new(),
        masks: HashMap::new(),
        known: Known::default(),
        callees: HashMap::new(),
        helper_signature: None,
        trampoline_call: None,
        resizing: resize::survey(code),
        has_few_changes: resize::has_few_changes(code),
        shared_exits: Default::default(),
    };
    match unit.kind {
        Kind::Function => translator.enter_function(&arguments),
        Kind::Region | Kind::Piece => translator.enter_region(),
    }
    if translator.walk_to(unit.range.clone()) {
        translator.jump(unit.range.end);
    }
    translator.close_batch();
    translator.finish_exits();
    translator.b.seal_all_blocks();
    translator.b.finalize(translator.jit.target_config());
}

/// So many words in and one out, as Rust's `extern "C"` passes them.
fn platform_signature(jit: &JITModule, words: usize) -> clif::Signature {
    let mut signature = jit.make_signature();
    signature.params = vec![AbiParam::new(types::I64); words];
    signature.returns = vec![AbiParam::new(types::I64)];
    signature
}

fn clif_type(ty: Type) -> clif::Type {
    [types::I32, types::I64, types::F32, types::F64][ty as usize]
}

/// Where forward jumps to one instruction go.
struct Label {
    block: Block,
    known: Known,
}

/// What holds on every way to a place.
#[derive(Clone, Default)]
struct Known {
    is_stack_checked: bool,
    /// The shapes that have been read since anything could change them.
    views: Vec<(ArrayRef, arrays::View)>,
    /// The lengths that are constants. They take no register, so they are also kept across calls.
    lengths: Vec<(ArrayRef, i64)>,
}

impl Known {
    fn keep_shared_with(&mut self, other: &Known) {
        self.is_stack_checked &= other.is_stack_checked;
        self.views.retain(|view| other.views.contains(view));
        self.lengths.retain(|length| other.lengths.contains(length));
    }
}

struct Translator<'a> {
    b: FunctionBuilder<'a>,
    module: &'a VerifiedModule,
    function: &'a Function,
    unit: &'a Unit,
    jit: &'a mut JITModule,
    callable: &'a [Option<FuncId>],
    linked: &'a mut Linked,
    areas: memory::Areas,
    /// The state's address, for hot code. Cold code reads the pinned register afresh, so that this need not live long.
    state: Value,
    /// In a region, what the host had in the pinned register.
    hosts_pinned: Value,
    fuel: Variable,
    pc: Pc,

    variables: HashMap<Slot, Variable>,
    temporaries: HashMap<Slot, Value>,
    /// The locals that a region writes, in order.
    changed: Vec<Slot>,
    /// In a function, the address of each array parameter, then that of its first own array.
    array_arguments: Vec<Value>,

    labels: HashMap<Pc, Label>,
    /// The open loops, and where their back edges go.
    heads: Vec<(Range<Pc>, Block)>,
    batch: Option<batch::BatchLoop>,
    /// Present in the fast copy of a counted loop.
    checked: Option<counted::Checked>,
    /// The tests that a jump table stands for.
    table_tests: HashSet<Pc>,
    /// The masks that the results of comparisons in lanes were made from.
    masks: HashMap<Value, vector::Vector>,
    known: Known,
    callees: HashMap<u32, FuncRef>,
    helper_signature: Option<SigRef>,
    /// The trampoline, and where its words are put.
    trampoline_call: Option<(FuncRef, StackSlot)>,
    resizing: HashMap<ArrayRef, resize::Resizing>,
    has_few_changes: bool,
    shared_exits: exits::Shared,
}

impl Translator<'_> {
    /// Translates these instructions from the current block on. Gives whether that leaves a block open for what follows.
    fn walk_to(&mut self, range: Range<Pc>) -> bool {
        let mut reachable = true;
        for pc in range.start..=range.end {
            self.pc = pc;
            self.close_loops();
            if self.labels.contains_key(&pc) {
                if reachable {
                    self.jump(pc);
                }
                let label = self.labels.remove(&pc).expect("it was just found");
                self.b.switch_to_block(label.block);
                self.b.seal_block(label.block);
                (reachable, self.known) = (true, label.known);
            }
            if reachable && pc < range.end {
                let instr = &self.function.code()[pc as usize];
                reachable = self.instruction(instr);
                // These two have noted what they change.
                if !matches!(instr, Instr::Resize { .. } | Instr::Clear { .. }) {
                    self.forget_shapes(instr);
                }
            }
        }
        reachable
    }

    fn close_loops(&mut self) {
        while let Some((_, head)) = self.heads.pop_if(|(range, _)| range.end <= self.pc) {
            self.b.seal_block(head);
        }
    }

    /// Gives whether the next instruction can follow.
    fn instruction(&mut self, instr: &Instr) -> bool {
        match *instr {
            Instr::Safepoint { steps } => self.safepoint(steps),
            Instr::Jump { target } => self.jump(target),
            Instr::Branch { condition, when, target } => {
                let condition = self.read(condition);
                let taken = self.block_for(target);
                if self.checked.as_ref().is_some_and(|checked| target >= checked.end) {
                    self.branch_through_block(condition, when, taken);
                } else {
                    self.branch(condition, when, taken);
                }
                if self.skips_rare_case(target) {
                    self.mark_cold();
                }
            }
            Instr::Call(ref call) => return self.call(call),
            Instr::Return(ref results) => self.leave(results),
            Instr::Fail { .. } | Instr::FailRandom { .. } => {
                self.mark_cold();
                self.exit_now(Reason::Serve);
            }
            Instr::GetGlobal { dst, global } => {
                let value = self.global(global);
                self.write(dst, value);
            }
            Instr::Parameter { dst, index } => {
                let value = self.parameter(index, self.function.slots()[dst as usize]);
                self.write(dst, value);
            }
            Instr::SetGlobal { global, src } => {
                let value = self.read(src);
                self.set_global(global, value);
            }
            Instr::Binary { op: BinaryOp::Add, ty, dst, a: a @ Operand::Slot(slot), b: Operand::Constant(_, by) }
                if slot == dst && dst < self.function.locals() && ty.is_integer() && self.checked.is_none() =>
            {
                let value = self.read(a);
                let sum = self.add_in_place(value, by as i64);
                self.write(dst, sum);
            }
            Instr::Binary { op: BinaryOp::Eq | BinaryOp::Ne, .. } if self.jump_through_table() => return false,
            Instr::Emit { .. } | Instr::EmitText { .. } | Instr::Mark(_) => self.emit(instr),
            Instr::Move { dst, .. }
            | Instr::Unary { dst, .. }
            | Instr::Binary { dst, .. }
            | Instr::Fma { dst, .. }
            | Instr::Convert { dst, .. }
            | Instr::Select { dst, .. } => {
                let operands: Vec<_> = instr.operands().map(|operand| self.read(operand)).collect();
                let result = self.compute(instr, &operands);
                let is_needed = self.checked.as_ref().is_none_or(|checked| !checked.derived.contains(&self.pc));
                if dst < self.function.locals() && is_needed && !matches!(instr, Instr::Move { .. }) {
                    self.anchor(result);
                }
                self.write(dst, result);
            }
            _ => self.array_instruction(instr),
        }
        instr.falls_through()
    }

    fn safepoint(&mut self, steps: u32) {
        let loops = self.function.loops();
        if let Ok(index) = loops.binary_search_by_key(&self.pc, |range| range.start) {
            let range = loops[index].start..loops[index].end.min(self.unit.range.end);
            self.read_views(range.clone());
            let head = self.b.create_block();
            let is_whole = range == loops[index] && self.unit.kind != Kind::Piece;
            match is_whole.then(|| CountedLoop::find(self.module, self.function, range.clone())).flatten() {
                Some(counted) => self.counted_loop(&Arc::new(counted), head),
                None => _ = self.b.ins().jump(head, &[]),
            }
            self.b.switch_to_block(head);
            self.heads.push((range, head));
        }
        let fuel = self.b.use_var(self.fuel);
        let fuel = self.add_in_place(fuel, -i64::from(steps));
        self.b.def_var(self.fuel, fuel);
        let spent = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
        self.exit_if(spent, Reason::Safepoint);
    }

    /// Whether the branch in hand skips a loop of a standard function. Those are for rare cases, such as a draw that
    /// `random` rejects.
    fn skips_rare_case(&self, target: Pc) -> bool {
        let (module, loops) = (self.module.module(), self.function.loops());
        let is_built_in = |pc| module.files[module.sites[self.function.site(pc) as usize].file as usize].built_in;
        let next = loops.get(loops.partition_point(|range| range.start < self.pc));
        next.is_some_and(|range| range.end <= target && is_built_in(range.start) && is_built_in(self.pc))
    }

    fn mark_cold(&mut self) {
        let block = self.b.current_block().expect("a block is open");
        if self.b.func.layout.entry_block() != Some(block) {
            self.b.set_cold_block(block);
        }
    }

    /// Goes on in a block to which all jumps have been made.
    fn start_block(&mut self, block: Block) {
        self.b.seal_block(block);
        self.b.switch_to_block(block);
    }

    fn jump(&mut self, target: Pc) {
        let block = self.block_for(target);
        self.b.ins().jump(block, &[]);
    }

    /// The block for a jump from here to `target`. One outside the unit is filled in at the end, as an exit.
    fn block_for(&mut self, target: Pc) -> Block {
        if let Some((_, head)) = self.heads.iter().rfind(|(range, _)| range.start == target) {
            return *head;
        }
        let label = self.labels.entry(target).and_modify(|label| label.known.keep_shared_with(&self.known));
        let label = label.or_insert_with(|| Label { block: self.b.create_block(), known: self.known.clone() });
        label.block
    }

    /// Goes to `taken` if the truth of `condition` is `when`, and goes on in a new block otherwise.
    fn branch(&mut self, condition: Value, when: bool, taken: Block) {
        let next = self.b.create_block();
        let (if_true, if_false) = if when { (taken, next) } else { (next, taken) };
        self.b.ins().brif(condition, if_true, &[], if_false, &[]);
        self.b.seal_block(next);
        self.b.switch_to_block(next);
    }

    /// Branches by way of an empty block. What only `taken` needs is then computed there, and not before the branch.
    fn branch_through_block(&mut self, condition: Value, when: bool, taken: Block) {
        let way = self.b.create_block();
        self.branch(condition, when, way);
        let next = self.b.current_block().expect("a block is open");
        self.b.seal_block(way);
        self.b.switch_to_block(way);
        self.b.ins().jump(taken, &[]);
        self.b.switch_to_block(next);
    }

    /// Runs `rare` out of line if `condition` holds. It must end its block.
    fn rarely(&mut self, condition: Value, rare: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(cold);
        self.b.ins().brif(condition, cold, &[], next, &[]);
        self.b.seal_block(cold);
        self.b.seal_block(next);
        self.b.switch_to_block(cold);
        rare(self);
        self.b.switch_to_block(next);
    }
}
