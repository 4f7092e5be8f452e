//! What travels from handler to handler in the processor's registers, and how a handler reaches the next.

use crate::Type;
use crate::state::Array;
use crate::state::State;

/// Its arguments are the fields of [`Registers`].
pub(super) type Handler = unsafe fn(*const Cell, *mut u64, *mut Context, i64, *mut Array, u64, f32, f64) -> Outcome;

/// An instruction of the threaded code. Each handler says what the fields mean to it. Slots are given by number.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub handler: Handler,
    pub a: u64,
    pub b: u64,
    pub c: u32,
    pub d: u32,
}

/// An operand is in the slot that the field numbers.
pub(super) const SLOT: u8 = 0;
/// An operand is the field itself.
pub(super) const CONSTANT: u8 = 1;
/// An operand is the result of the cell before, which is still in a register. That saves waiting for it to be stored.
pub(super) const LAST: u8 = 2;

#[derive(Clone, Copy)]
#[cfg_attr(not(tail_calls), derive(PartialEq))]
pub(super) enum Outcome {
    Finished,
    Safepoint,
    Serve,
    Halted,
    DivisionByZero,
    OutOfBounds,
    /// The registers wait in the context.
    #[cfg(not(tail_calls))]
    Continue,
}

pub(super) struct Context {
    pub state: *mut State,
    /// The globals and parameters.
    pub cells: *mut u64,
    pub stopped_at: *const Cell,
    /// Of an access out of bounds.
    pub index: i64,
    pub length: u32,
    #[cfg(not(tail_calls))]
    waiting: Option<Registers>,
}

impl Context {
    #[inline]
    pub fn new(state: &mut State) -> Context {
        Context {
            cells: state.cells.as_mut_ptr(),
            state,
            stopped_at: std::ptr::null(),
            index: 0,
            length: 0,
            #[cfg(not(tail_calls))]
            waiting: None,
        }
    }
}

/// All methods need `ip` to point at a cell of the function whose frame is at `frame`, and `context` to be alive.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub ip: *const Cell,
    pub frame: *mut u64,
    pub context: *mut Context,
    pub fuel: i64,
    /// The start of the table of arrays, which moves only while the interpreter is stopped.
    pub arrays: *mut Array,
    pub integer: u64,
    pub float: f32,
    pub double: f64,
}

#[allow(unsafe_op_in_unsafe_fn, reason = "every method rests on the one condition stated on the type")]
impl Registers {
    #[inline]
    pub unsafe fn new(ip: *const Cell, frame: *mut u64, context: *mut Context, fuel: i64) -> Registers {
        let arrays = (*(*context).state).arrays.as_mut_ptr();
        Registers { ip, frame, context, fuel, arrays, integer: 0, float: 0.0, double: 0.0 }
    }

    #[inline(always)]
    unsafe fn call(self) -> Outcome {
        ((*self.ip).handler)(
            self.ip,
            self.frame,
            self.context,
            self.fuel,
            self.arrays,
            self.integer,
            self.float,
            self.double,
        )
    }

    #[inline]
    pub unsafe fn run(self) -> Outcome {
        #[cfg(tail_calls)]
        return self.call();
        #[cfg(not(tail_calls))]
        {
            let mut outcome = self.call();
            while let (Outcome::Continue, Some(registers)) = (outcome, (*self.context).waiting) {
                outcome = registers.call();
            }
            outcome
        }
    }

    /// Goes on with the cell so many further on.
    #[inline(always)]
    pub unsafe fn jump(mut self, distance: isize) -> Outcome {
        self.ip = self.ip.offset(distance);
        #[cfg(tail_calls)]
        return self.call();
        #[cfg(not(tail_calls))]
        {
            (*self.context).waiting = Some(self);
            Outcome::Continue
        }
    }

    #[inline(always)]
    pub unsafe fn next(self) -> Outcome {
        self.jump(1)
    }

    #[inline(always)]
    pub unsafe fn stop(self, outcome: Outcome) -> Outcome {
        std::hint::cold_path();
        (*self.context).stopped_at = self.ip;
        self.state().fuel = self.fuel;
        outcome
    }

    #[inline(always)]
    pub unsafe fn cell(self) -> Cell {
        *self.ip
    }

    #[inline(always)]
    pub unsafe fn state<'a>(self) -> &'a mut State {
        &mut *(*self.context).state
    }

    /// The bits of an operand. Only the low half of a narrow slot is ever written or read.
    #[inline(always)]
    pub unsafe fn read(self, place: u8, ty: Type, field: u64) -> u64 {
        match (place, ty) {
            (CONSTANT, _) => field,
            (SLOT, Type::I32 | Type::F32) => self.frame.add(field as usize).cast::<u32>().read().into(),
            (SLOT, _) => self.frame.add(field as usize).read(),
            (_, Type::I32 | Type::I64) => self.integer,
            (_, Type::F32) => self.float.to_bits().into(),
            (_, Type::F64) => self.double.to_bits(),
        }
    }

    /// Stores a result in a slot, and keeps it as the last one.
    #[inline(always)]
    pub unsafe fn write(mut self, ty: Type, slot: u32, bits: u64) -> Registers {
        let slot = self.frame.add(slot as usize);
        if ty.is_wide() {
            slot.write(bits);
        } else {
            slot.cast::<u32>().write(bits as u32);
        }
        match ty {
            Type::I32 | Type::I64 => self.integer = bits,
            Type::F32 => self.float = f32::from_bits(bits as u32),
            Type::F64 => self.double = f64::from_bits(bits),
        }
        self
    }

    /// The array whose handle is an operand.
    #[inline(always)]
    pub unsafe fn array<'a>(self, place: u8, field: u32) -> &'a Array {
        &*self.arrays.byte_add(self.read(place, Type::I64, field.into()) as usize)
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "slots and arrays are little-endian");
