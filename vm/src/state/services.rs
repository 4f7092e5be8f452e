//! The work that both CPU engines leave to one piece of Rust: memory, texts, and calls or output near a limit.

use super::{Obstacle, State};
use crate::bytecode::rules::{bulk_steps, copy_piece};
use crate::ir::{Channel, Instr, Source};
use crate::output::Record;
use crate::{TrapKind, Value, VerifiedModule};

/// After so many steps of bulk work past its target, a machine gives its host a turn even without a safepoint.
const MAX_EXCESS_STEPS: u64 = 1 << 22;

impl State {
    /// Carries out the instruction that the innermost frame stands at, whose operands are in their slots.
    pub fn serve(&mut self, module: &VerifiedModule) -> Result<(), Obstacle> {
        let frame = self.top();
        let function = &module.functions()[frame.function as usize];
        let index = |array| self.array_index(module, frame, array);
        let read = |operand| self.read(frame.base, operand);
        match function.code()[frame.pc as usize] {
            Instr::Call(ref call) => {
                let base = self.enter(module, call.function)?;
                for (slot, argument) in (base..).zip(&call.arguments) {
                    self.slots[slot] = self.read(frame.base, *argument);
                }
                return Ok(());
            }
            Instr::Return(ref results) => {
                self.pop_frame(function);
                if let Some(&caller) = self.frames.last() {
                    let call = module.functions()[caller.function as usize].call_at(caller.pc);
                    for (slot, result) in call.results.iter().zip(results) {
                        self.slots[caller.base + *slot as usize] = self.read(frame.base, *result);
                    }
                    self.set_pc(caller.pc + 1);
                }
                return Ok(());
            }
            Instr::Fail { message } => {
                let message = module.module().strings[message as usize].clone();
                return Err(Obstacle::Trap(TrapKind::AssertionFailed { message }));
            }
            Instr::FailRandom { bound } => {
                return Err(Obstacle::Trap(TrapKind::RandomBound { bound: read(bound) as i64 }));
            }
            Instr::Own { array } => {
                let (index, stride) = (index(array), module.layout_of(function, array).stride());
                self.resize(index, stride, self.arrays[index].length as i32, 0)?;
            }
            Instr::Resize { array, stride, length } => self.resize(index(array), stride, read(length) as i32, 0)?,
            Instr::Clear { array } => self.clear(index(array)),
            Instr::Share { array, source } => self.share(index(array), source, 0)?,
            Instr::Copy { to, from, stride, cursor } => {
                let slot = frame.base + cursor as usize;
                self.slots[slot] = self.copy(index(to), index(from), stride, self.slots[slot] as u32).into();
            }
            Instr::Emit { channel, scalar, value } => {
                let value = Value::from_bits(scalar, read(value));
                let counted = self.admit(channel, scalar.size())?;
                self.record(counted.map_or(Record::DebugValue(value), |_| Record::Value(value)), counted)?;
            }
            Instr::EmitText { channel, array } => self.emit_text(channel, index(array))?,
            Instr::Mark(mark) => {
                self.admit(Channel::Debug, 0)?;
                self.record(Record::DebugMark(mark, function.site(frame.pc)), None)?;
            }
            ref other => unreachable!("engines run {other:?} themselves"),
        }
        self.set_pc(frame.pc + 1);
        Ok(())
    }

    /// `unseen` is memory that the caller may be using beyond `self.memory`; a trap is final only if it is 0.
    #[inline]
    pub(crate) fn resize(&mut self, index: usize, stride: u32, length: i32, unseen: u64) -> Result<(), Obstacle> {
        let Ok(elements) = u32::try_from(length) else {
            return Err(Obstacle::Trap(TrapKind::NegativeLength { length }));
        };
        let (old, new) = (self.arrays[index].size(), u64::from(elements) * u64::from(stride));
        let memory = self.memory - old + new;
        self.check_memory(memory + unseen)?;
        if self.excess_steps > MAX_EXCESS_STEPS {
            return Err(Obstacle::Yield);
        }
        let worked_on = if self.arrays[index].shared { new } else { new.saturating_sub(old) };
        self.arrays[index].resize(&self.instance, elements, new)?;
        self.memory = memory;
        self.charge(bulk_steps(worked_on));
        Ok(())
    }

    pub(crate) fn clear(&mut self, index: usize) {
        self.memory -= self.arrays[index].size();
        self.arrays[index].clear();
    }

    /// `unseen` is as for [`State::resize`].
    pub(crate) fn share(&mut self, index: usize, source: Source, unseen: u64) -> Result<(), Obstacle> {
        let memory = self.memory - self.arrays[index].size() + self.instance.source(source).0.len() as u64;
        self.check_memory(memory + unseen)?;
        self.arrays[index].share(&self.instance, source);
        self.memory = memory;
        Ok(())
    }

    /// Copies a piece, and gives the cursor's new value.
    pub(crate) fn copy(&mut self, to: usize, from: usize, stride: u32, cursor: u32) -> u32 {
        let left = self.arrays[to].length.min(self.arrays[from].length).saturating_sub(cursor);
        let count = left.min(copy_piece(stride));
        let (offset, size) = (cursor as usize * stride as usize, count as usize * stride as usize);
        if let (1.., Ok([to, from])) = (count, self.arrays.get_disjoint_mut([to, from])) {
            to.write(offset, &from.bytes(&self.instance)[offset..][..size]);
        }
        self.charge(bulk_steps(size as u64));
        cursor + count
    }

    pub(crate) fn emit_text(&mut self, channel: Channel, index: usize) -> Result<(), Obstacle> {
        let size = self.arrays[index].size();
        let counted = self.admit(channel, (size as usize).max(1))?;
        let text = self.arrays[index].bytes(&self.instance);
        if counted.is_some() || self.instance.debug() {
            self.output.write(counted.map_or(Record::DebugText(text), |_| Record::Text(text)), counted)?;
        }
        self.charge(bulk_steps(size));
        Ok(())
    }

    /// Checks that there is room for a record, and gives what it counts towards the limit if it is output.
    fn admit(&self, channel: Channel, size: usize) -> Result<Option<u64>, Obstacle> {
        let counted = (channel == Channel::Output).then_some(size as u64);
        let limit = self.instance.limits().output;
        if counted.is_some_and(|size| self.output.counted() + size > limit) {
            return Err(Obstacle::Trap(TrapKind::OutputLimit { limit }));
        }
        if self.output.is_full() { Err(Obstacle::Yield) } else { Ok(counted) }
    }

    fn record(&mut self, record: Record<'_>, counted: Option<u64>) -> Result<(), Obstacle> {
        if counted.is_some() || self.instance.debug() {
            self.output.write(record, counted)?;
        }
        Ok(())
    }
}
