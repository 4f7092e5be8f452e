//! The plain engine that counts each instruction as it runs it.

use crate::ir::{Field, Function, Instr, Operand, Pc};
use crate::state::Exit;
use crate::state::{Frame, State};
use crate::{TrapKind, VerifiedModule, arithmetic};

/// What happened at one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    /// How often it ran, unless it is in the function of a standard function.
    pub runs: u64,
    /// The steps that are its alone: those of its bulk work, or of the standard function that it calls.
    pub steps: u64,
}

/// A count for each instruction of each function.
pub(super) struct Counts(pub Vec<Vec<Count>>);

impl Counts {
    pub fn new(module: &VerifiedModule) -> Counts {
        Counts(module.functions().iter().map(|function| vec![Count::default(); function.code().len()]).collect())
    }

    pub fn add(&mut self, other: &Counts) {
        for (count, other) in self.0.iter_mut().flatten().zip(other.0.iter().flatten()) {
            count.runs += other.runs;
            count.steps += other.steps;
        }
    }

    /// Charges steps to the innermost frame that is not of a standard function.
    fn charge(&mut self, module: &VerifiedModule, frames: &[Frame], steps: u64) {
        let mut outward = frames.iter().rev();
        let frame = outward.find(|frame| !is_built_in(module, frame.function)).unwrap_or(&frames[0]);
        self.0[frame.function as usize][frame.pc as usize].steps += steps;
    }

    /// Charges steps that another engine has just taken to the nearest instruction so far that can do bulk work.
    pub fn charge_recent_bulk_work(&mut self, module: &VerifiedModule, state: &State, steps: u64) {
        if steps == 0 {
            return;
        }
        let is_bulk = |instr: &Instr| {
            matches!(instr, Instr::Own { .. } | Instr::Resize { .. } | Instr::Copy { .. } | Instr::EmitText { .. })
        };
        let recent = state.frames.iter().rev().find_map(|frame| {
            let so_far = &module.functions()[frame.function as usize].code()[..=frame.pc as usize];
            Some(Frame { pc: so_far.iter().rposition(is_bulk)? as Pc, ..*frame })
        });
        self.charge(module, &[recent.unwrap_or(state.top())], steps);
    }
}

fn is_built_in(verified: &VerifiedModule, function: u32) -> bool {
    let module = verified.module();
    module.files[module.sites[module.functions[function as usize].site as usize].file as usize].built_in
}

/// Runs from the innermost frame's `pc`. Bulk work that the fuel does not cover goes to `excess`, if there is one.
pub(super) fn run(
    module: &VerifiedModule,
    state: &mut State,
    counts: &mut Counts,
    mut excess: Option<&mut Counts>,
) -> Exit {
    loop {
        let mut frame = state.top();
        let function = &module.functions()[frame.function as usize];
        let built_in = is_built_in(module, frame.function);
        let exit = loop {
            if frame.function == 0 && frame.pc == state.halt && state.halt > 0 {
                break Exit::Halted;
            }
            counts.0[frame.function as usize][frame.pc as usize].runs += u64::from(!built_in);
            if let Some(steps) = function.steps_at(frame.pc).filter(|_| built_in) {
                counts.charge(module, &state.frames, steps.into());
            }
            match step(module, function, frame, state) {
                Ok(next) => frame.pc = next,
                Err(exit) => break exit,
            }
        };
        state.set_pc(frame.pc);
        let (steps, excess_steps) = (state.steps(), state.excess_steps);
        // What cannot be served here cannot be served by the machine either, which then knows what to do.
        if !matches!(exit, Exit::Serve) || state.serve(module).is_err() {
            return exit;
        }
        let mut bulk = state.steps() - steps;
        if let Some(excess) = &mut excess {
            let uncovered = state.excess_steps - excess_steps;
            excess.charge(module, &[frame], uncovered);
            bulk -= uncovered;
        }
        counts.charge(module, &[frame], bulk);
    }
}

/// Runs the frame's instruction, and gives the next.
#[inline]
fn step(module: &VerifiedModule, function: &Function, frame: Frame, state: &mut State) -> Result<Pc, Exit> {
    let read = |operand| function.type_of(operand).canonical(state.read(frame.base, operand));
    let locate = |field: Field, index: Operand| {
        let array = state.array_index(module, frame, field.array);
        let length = state.arrays[array].length;
        let index = if function.type_of(index).is_wide() { read(index) as i64 } else { (read(index) as i32).into() };
        if !(0..length.into()).contains(&index) {
            return Err(Exit::Trap(TrapKind::IndexOutOfBounds { index, length }));
        }
        Ok((array, index as usize * field.stride as usize + field.offset as usize))
    };
    let next = frame.pc + 1;
    let (dst, value) = match function.code()[frame.pc as usize] {
        Instr::Safepoint { steps } => {
            state.fuel -= i64::from(steps);
            return if state.fuel < 0 { Err(Exit::Safepoint) } else { Ok(next) };
        }
        Instr::Jump { target } => return Ok(target),
        Instr::Branch { condition, when, target } => {
            return Ok(if (read(condition) != 0) == when { target } else { next });
        }
        Instr::Return(_) if state.frames.len() == 1 => return Err(Exit::Finished),
        Instr::Own { array } if !state.arrays[state.array_index(module, frame, array)].shared => return Ok(next),
        Instr::SetGlobal { global, src } => {
            state.cells[global as usize] = read(src);
            return Ok(next);
        }
        Instr::Store { field, index, value } => {
            let ((array, offset), bytes) = (locate(field, index)?, read(value).to_le_bytes());
            state.arrays[array].write(offset, &bytes[..field.scalar.size()]);
            return Ok(next);
        }
        Instr::Load { dst, field, index } => {
            let ((array, offset), size, mut bytes) = (locate(field, index)?, field.scalar.size(), [0; 8]);
            bytes[..size].copy_from_slice(&state.arrays[array].bytes(&state.instance)[offset..][..size]);
            (dst, u64::from_le_bytes(bytes))
        }
        Instr::Move { dst, src } => (dst, read(src)),
        Instr::Unary { op, ty, dst, a } => (dst, arithmetic::unary(op, ty, read(a))),
        Instr::Binary { op, ty, dst, a, b } => {
            (dst, arithmetic::binary(op, ty, read(a), read(b)).ok_or(Exit::Trap(TrapKind::DivisionByZero))?)
        }
        Instr::Fma { ty, dst, a, b, c } => (dst, arithmetic::fma(ty, read(a), read(b), read(c))),
        Instr::Convert { from, to, dst, a } => (dst, arithmetic::convert(from, to, read(a))),
        Instr::Select { dst, condition, a, b, .. } => (dst, read(if read(condition) != 0 { a } else { b })),
        Instr::GetGlobal { dst, global } => (dst, state.cells[global as usize]),
        Instr::Parameter { dst, index } => (dst, state.cells[module.module().globals.len() + index as usize]),
        Instr::Length { dst, array } => (dst, state.arrays[state.array_index(module, frame, array)].length.into()),
        _ => return Err(Exit::Serve),
    };
    state.slots[frame.base + dst as usize] = value;
    Ok(next)
}
