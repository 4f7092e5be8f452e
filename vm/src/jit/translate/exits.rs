//! The cold code that leaves a frame: it writes live slots down and returns, and never comes back.

use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value, types};

use super::Translator;
use super::memory::field;
use crate::Type;
use crate::ir::Operand;
use crate::jit::exit::{ExitPoint, Reason};
use crate::jit::plan::Kind;

/// What a function gives as its fuel when it has left its frame instead of returning.
const LEFT: i64 = -1;

/// Blocks that many exits end in. Each takes the exit's code first.
#[derive(Default)]
pub(super) struct Shared {
    /// For an `i32` and an `i64` index. They take the fuel and the index too.
    out_of_bounds: [Option<Block>; 2],
    /// In a function, it takes the address for the code too.
    last: Option<Block>,
}

impl Translator<'_> {
    pub(super) fn exit_if(&mut self, condition: Value, reason: Reason) {
        self.rarely(condition, |this| this.exit_now(reason));
    }

    /// Ends the current block with an exit at the instruction in hand.
    pub(super) fn exit_now(&mut self, reason: Reason) {
        let exit = self.exit_point(reason);
        let state = self.pinned_state();
        // A callee that has left its frame has stored the true fuel.
        if reason != Reason::Waiting {
            let fuel = self.b.use_var(self.fuel);
            self.store_state(state, field!(fuel), fuel);
        }
        let code = self.word(exit.code());
        match self.unit.kind {
            Kind::Function => {
                let spill = self.load_state(state, field!(native.spill));
                let slots = exit.saved_slots(self.module, None);
                for (index, slot) in slots.iter().enumerate() {
                    let value = self.read(Operand::Slot(*slot));
                    self.store_slot(spill, index, value);
                }
                let end = self.b.ins().iadd_imm_s(spill, (slots.len() * size_of::<u64>()) as i64);
                return self.jump_to_last(&[code, end]);
            }
            Kind::Region => {
                let frame = self.load_state(state, field!(native.frame));
                for slot in exit.saved_slots(self.module, Some(&self.changed)) {
                    let value = self.read(Operand::Slot(slot));
                    self.store_slot(frame, slot as usize, value);
                }
            }
            Kind::Piece => {}
        }
        self.jump_to_last(&[code]);
    }

    /// Ends the current block with the trap for an index that is an `i32` or an `i64`.
    pub(super) fn exit_out_of_bounds(&mut self, index: Value) {
        let width = usize::from(self.b.func.dfg.value_type(index) == types::I64);
        let code = self.word(self.exit_point(Reason::OutOfBounds).code());
        let arguments = [code, self.b.use_var(self.fuel), index];
        let block = self.jump_to_shared(self.shared_exits.out_of_bounds[width], &arguments);
        self.shared_exits.out_of_bounds[width] = Some(block);
    }

    fn exit_point(&self, reason: Reason) -> ExitPoint {
        ExitPoint { function: self.unit.function, pc: self.pc, reason }
    }

    fn jump_to_last(&mut self, arguments: &[Value]) {
        self.shared_exits.last = Some(self.jump_to_shared(self.shared_exits.last, arguments));
    }

    fn jump_to_shared(&mut self, block: Option<Block>, arguments: &[Value]) -> Block {
        let block = block.unwrap_or_else(|| {
            let block = self.b.create_block();
            self.b.set_cold_block(block);
            for argument in arguments {
                self.b.append_block_param(block, self.b.func.dfg.value_type(*argument));
            }
            block
        });
        let arguments: Vec<BlockArg> = arguments.iter().map(|value| (*value).into()).collect();
        self.b.ins().jump(block, &arguments);
        block
    }

    /// Ends a region with this code.
    pub(super) fn return_to_runner(&mut self, code: Value) {
        self.b.ins().set_pinned_reg(self.hosts_pinned);
        self.b.ins().return_(&[code]);
    }

    /// Fills in the jumps that leave the unit, and the shared blocks.
    pub(super) fn finish_exits(&mut self) {
        let mut outside: Vec<_> = self.labels.drain().map(|(pc, label)| (pc, label.block)).collect();
        outside.sort_unstable();
        for (pc, block) in outside {
            self.pc = pc;
            self.b.switch_to_block(block);
            self.exit_now(Reason::Continue);
        }

        for (block, ty) in self.shared_exits.out_of_bounds.into_iter().zip([Type::I32, Type::I64]) {
            let Some(block) = block else { continue };
            self.b.switch_to_block(block);
            let &[code, fuel, index] = self.b.block_params(block) else { unreachable!("it takes three values") };
            let index = self.convert(ty, Type::I64, index);
            let state = self.pinned_state();
            self.store_state(state, field!(fuel), fuel);
            self.store_state(state, field!(native.index), index);
            let spill = (self.unit.kind == Kind::Function).then(|| self.load_state(state, field!(native.spill)));
            self.jump_to_last(&[&[code], spill.as_slice()].concat());
        }

        let Some(block) = self.shared_exits.last else { return };
        self.b.switch_to_block(block);
        match *self.b.block_params(block) {
            [code, address] => {
                self.store_slot(address, 0, code);
                let (state, end) = (self.pinned_state(), self.b.ins().iadd_imm_s(address, size_of::<u64>() as i64));
                self.store_state(state, field!(native.spill), end);
                let mut results = vec![self.word(LEFT as u64)];
                results.extend(self.function.results().iter().map(|ty| self.constant(*ty, 0)));
                self.b.ins().return_(&results);
            }
            ref code => self.return_to_runner(code[0]),
        }
    }
}
