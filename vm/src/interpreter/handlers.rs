//! What each kind of cell does. Constant parameters say the operation, the type and where each operand is.

#![allow(unsafe_op_in_unsafe_fn, reason = "every handler rests on the one condition stated on `Registers`")]

use super::registers::{Cell, Context, Outcome, Registers};
use crate::bytecode::rules::MAX_CALL_DEPTH;
use crate::bytecode::{BinaryOp, UnaryOp};
use crate::state::Array;
use crate::state::Frame;
use crate::{Scalar, Type, Value, arithmetic};

macro_rules! handlers {
    ($($(#[$attribute:meta])* fn $name:ident<$($constant:ident),*>($r:ident, $cell:pat) $body:block)+) => {$(
        $(#[$attribute])*
        #[allow(clippy::too_many_arguments, reason = "each is a processor register")]
        pub(super) unsafe fn $name<$(const $constant: u8),*>(
            ip: *const Cell,
            frame: *mut u64,
            context: *mut Context,
            fuel: i64,
            arrays: *mut Array,
            integer: u64,
            float: f32,
            double: f64,
        ) -> Outcome {
            #[allow(unused_mut)]
            let mut $r = Registers { ip, frame, context, fuel, arrays, integer, float, double };
            let $cell = $r.cell();
            $body
        }
    )+};
}

macro_rules! scalar {
    ($number:ident) => {
        const { Scalar::ALL[$number as usize] }
    };
}

macro_rules! ty {
    ($number:ident) => {
        const { Type::ALL[$number as usize] }
    };
}

/// A branch goes forward, on a true or on a false condition, or back to a loop's head on a true one.
pub(super) const IF_TRUE: u8 = 0;
pub(super) const IF_FALSE: u8 = 1;
pub(super) const BACK_IF_TRUE: u8 = 2;

/// Goes `d` cells on. Going back, that is a safepoint of `c` steps, which is passed over if the fuel covers them.
#[inline(always)]
unsafe fn branch_if(mut r: Registers, kind: u8, condition: bool) -> Outcome {
    let Cell { c, d, .. } = r.cell();
    let distance = d as i32 as isize;
    if condition == (kind == IF_FALSE) {
        // Without this hint the two ways merge into a conditional move, and the next jump must predict the branch.
        std::hint::cold_path();
        r.next()
    } else if kind == BACK_IF_TRUE && r.fuel >= i64::from(c) {
        r.fuel -= i64::from(c);
        r.jump(distance + 1)
    } else {
        r.jump(distance)
    }
}

/// The address of a field. `c` is the array; `a` holds the stride and the offset in its low and high halves.
#[inline(always)]
unsafe fn locate(r: Registers, array_place: u8, index: u64, wide: bool) -> Result<*mut u8, Outcome> {
    let Cell { a, c, .. } = r.cell();
    let array = r.array(array_place, c);
    if index >= array.length.into() {
        ((*r.context).index, (*r.context).length) =
            (if wide { index as i64 } else { (index as i32).into() }, array.length);
        return Err(r.stop(Outcome::OutOfBounds));
    }
    Ok(std::ptr::with_exposed_provenance_mut(array.address + index as usize * a as u32 as usize + (a >> 32) as usize))
}

/// The address in the array `c` of scalars at the index that is the sum of the halves of `a`, in these places.
#[inline(always)]
unsafe fn locate_plain(r: Registers, scalar: Scalar, [array, first, second]: [u8; 3]) -> Result<*mut u8, Outcome> {
    let Cell { a, c, .. } = r.cell();
    let array = r.array(array, c);
    let index =
        (r.read(first, Type::I32, (a as u32).into()) as u32).wrapping_add(r.read(second, Type::I32, a >> 32) as u32);
    if index >= array.length {
        ((*r.context).index, (*r.context).length) = ((index as i32).into(), array.length);
        return Err(r.stop(Outcome::OutOfBounds));
    }
    Ok(std::ptr::with_exposed_provenance_mut(array.address + index as usize * scalar.size()))
}

/// Reads a located field into the slot `d`. `read_unaligned` would cost the tail call in a build with debug assertions.
#[inline(always)]
unsafe fn load_from(r: Registers, scalar: Scalar, field: Result<*mut u8, Outcome>) -> Outcome {
    let bits = match (field, scalar.size()) {
        (Err(outcome), _) => return outcome,
        (Ok(field), 1) => field.read().into(),
        (Ok(field), 4) => u32::from_le_bytes(*field.cast()).into(),
        (Ok(field), _) => u64::from_le_bytes(*field.cast()),
    };
    r.write(scalar.slot_type(), r.cell().d, bits).next()
}

/// Writes `b`, which is in this place, to a located field.
#[inline(always)]
unsafe fn store_to(r: Registers, scalar: Scalar, place: u8, field: Result<*mut u8, Outcome>) -> Outcome {
    let bits = r.read(place, scalar.slot_type(), r.cell().b);
    match (field, scalar.size()) {
        (Err(outcome), _) => return outcome,
        (Ok(field), 1) => field.write(bits as u8),
        (Ok(field), 4) => *field.cast() = (bits as u32).to_le_bytes(),
        (Ok(field), _) => *field.cast() = bits.to_le_bytes(),
    }
    r.next()
}

/// How a product `p` goes into a sum with `c`.
pub(super) const PLUS: u8 = 0;
pub(super) const P_MINUS_C: u8 = 1;
pub(super) const C_MINUS_P: u8 = 2;

/// The place of an index that is an `i64`, which is always in a slot.
pub(super) const WIDE_SLOT: u8 = 3;

#[inline(always)]
unsafe fn index(r: Registers, place: u8, field: u64) -> u64 {
    match place {
        WIDE_SLOT => r.read(super::registers::SLOT, Type::I64, field),
        _ => (r.read(place, Type::I32, field) as u32).into(),
    }
}

/// Two numbers in one field.
pub(super) fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

handlers! {
    /// Takes `c` steps.
    fn safepoint<>(r, Cell { c, .. }) {
        r.fuel -= i64::from(c);
        if r.fuel < 0 { r.stop(Outcome::Safepoint) } else { r.next() }
    }

    fn jump<KIND>(r, _) {
        branch_if(r, KIND, true)
    }

    /// Branches on `a op b`.
    fn branch<OP, T, KIND, A, B>(r, Cell { a, b, .. }) {
        let op = const { BinaryOp::ALL[OP as usize] };
        branch_if(r, KIND, arithmetic::binary(op, ty!(T), r.read(A, ty!(T), a), r.read(B, ty!(T), b)) == Some(1))
    }

    /// The end of a counted loop: adds the high half of `a` to the `i32` slot in its low half, and goes back on `that
    /// op b`.
    fn count<OP, B>(r, Cell { a, b, .. }) {
        let slot = a as u32;
        let counter = (r.read(super::registers::SLOT, Type::I32, slot.into()) as u32).wrapping_add((a >> 32) as u32).into();
        r = r.write(Type::I32, slot, counter);
        let op = const { BinaryOp::ALL[OP as usize] };
        branch_if(r, BACK_IF_TRUE, arithmetic::binary(op, Type::I32, counter, r.read(B, Type::I32, b)) == Some(1))
    }

    /// Calls a function without arrays of its own, whose arguments are in place. The next cell holds only data.
    /// Here `a` is the lengths of the two frames, `b` the callee and this `pc`, `c` the distance to its code and `d` the
    /// slot for a single result; there `a` is the callee's bytes, `c` the steps of its first cell if that is a safepoint,
    /// and `d` the distance to the way taken near a limit.
    fn call<>(r, Cell { a, b, c, .. }) {
        let (state, more) = (r.state(), *r.ip.add(1));
        let depth = state.frames.len();
        let caller = state.frames.last_mut().unwrap_unchecked();
        caller.pc = (b >> 32) as u32;
        let base = caller.base + a as u32 as usize;
        let memory = state.memory + more.a;
        if depth == state.frames.capacity()
            || depth > MAX_CALL_DEPTH as usize
            || memory > state.memory_limit
            || base + (a >> 32) as usize + state.headroom > state.slots.len()
        {
            // The cells there copy the arguments back to where `State::serve` looks for them.
            std::hint::cold_path();
            return r.jump(more.d as i32 as isize);
        }
        state.memory = memory;
        let frame = Frame { function: b as u32, pc: 0, base, caller: r.ip.expose_provenance() };
        state.frames.as_mut_ptr().add(depth).write(frame);
        state.frames.set_len(depth + 1);
        r.frame = r.frame.add(a as u32 as usize);
        if more.c != 0 && r.fuel >= i64::from(more.c) {
            r.fuel -= i64::from(more.c);
            return r.jump(c as i32 as isize + 1);
        }
        r.jump(c as i32 as isize)
    }

    /// Returns from a function without arrays of its own, with the result `a` if `RESULTS` is 1.
    fn leave<RESULTS, T, A>(r, Cell { a, .. }) {
        let state = r.state();
        let call = std::ptr::with_exposed_provenance::<Cell>(state.frames.last().unwrap_unchecked().caller);
        if call.is_null() {
            return r.stop(Outcome::Serve);
        }
        let result = if RESULTS == 1 { r.read(A, ty!(T), a) } else { 0 };
        state.frames.set_len(state.frames.len() - 1);
        state.memory -= (*call.add(1)).a;
        (r.ip, r.frame) = (call, r.frame.sub((*call).a as u32 as usize));
        if RESULTS == 1 {
            r = r.write(ty!(T), (*call).d, result);
        }
        r.jump(2)
    }

    fn finish<>(r, _) {
        r.stop(Outcome::Finished)
    }

    fn halt<>(r, _) {
        r.stop(Outcome::Halted)
    }

    fn serve<>(r, _) {
        r.stop(Outcome::Serve)
    }

    /// Results go to the slot `d`, here and below.
    fn copy<T, A>(r, Cell { a, d, .. }) {
        r.write(ty!(T), d, r.read(A, ty!(T), a)).next()
    }

    fn unary<OP, T, A>(r, Cell { a, d, .. }) {
        let op = const { UnaryOp::ALL[OP as usize] };
        r.write(const { UnaryOp::ALL[OP as usize].result_of(ty!(T)) }, d, arithmetic::unary(op, ty!(T), r.read(A, ty!(T), a))).next()
    }

    fn binary<OP, T, A, B>(r, Cell { a, b, d, .. }) {
        let op = const { BinaryOp::ALL[OP as usize] };
        let b = r.read(B, if op.is_shift() { Type::I32 } else { ty!(T) }, b);
        match arithmetic::binary(op, ty!(T), r.read(A, ty!(T), a), b) {
            Some(result) => r.write(if op.is_comparison() { Type::I32 } else { ty!(T) }, d, result).next(),
            None => r.stop(Outcome::DivisionByZero),
        }
    }

    /// The product of `a` and `b`, rounded, in a sum with `c`. Only a narrow `c` can be a constant.
    fn product<SUM, T, A, B, C>(r, Cell { a, b, c, d, .. }) {
        let apply = |op, a, b| arithmetic::binary(op, ty!(T), a, b).unwrap_or_default();
        let (p, c) = (apply(BinaryOp::Mul, r.read(A, ty!(T), a), r.read(B, ty!(T), b)), r.read(C, ty!(T), c.into()));
        let sum = match SUM {
            PLUS => apply(BinaryOp::Add, p, c),
            P_MINUS_C => apply(BinaryOp::Sub, p, c),
            _ => apply(BinaryOp::Sub, c, p),
        };
        r.write(ty!(T), d, sum).next()
    }

    /// `a * b + c`, where only a `float` can be a constant in the narrow field.
    fn fma<T, A, B, C>(r, Cell { a, b, c, d, .. }) {
        let result = arithmetic::fma(ty!(T), r.read(A, ty!(T), a), r.read(B, ty!(T), b), r.read(C, ty!(T), c.into()));
        r.write(ty!(T), d, result).next()
    }

    /// The same with the processor's instruction, which x86-64 cannot be assumed to have.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "fma")]
    fn native_fma<T, A, B, C>(r, Cell { a, b, c, d, .. }) {
        let result = arithmetic::fma(ty!(T), r.read(A, ty!(T), a), r.read(B, ty!(T), b), r.read(C, ty!(T), c.into()));
        r.write(ty!(T), d, result).next()
    }

    fn convert<FROM, TO, A>(r, Cell { a, d, .. }) {
        r.write(ty!(TO), d, arithmetic::convert(ty!(FROM), ty!(TO), r.read(A, ty!(FROM), a))).next()
    }

    /// `c ? a : b`.
    fn select<T, C, A, B>(r, Cell { a, b, c, d, .. }) {
        let condition = r.read(C, Type::I32, c.into()) as u32 != 0;
        r.write(ty!(T), d, std::hint::select_unpredictable(condition, r.read(A, ty!(T), a), r.read(B, ty!(T), b))).next()
    }

    /// Reads the global or parameter `a`.
    fn get_cell<T>(r, Cell { a, d, .. }) {
        r.write(ty!(T), d, (*r.context).cells.add(a as usize).read()).next()
    }

    /// Writes `a` to the global `d`.
    fn set_cell<T, A>(r, Cell { a, d, .. }) {
        (*r.context).cells.add(d as usize).write(r.read(A, ty!(T), a));
        r.next()
    }

    /// The array is `c`, here and below.
    fn length<ARRAY>(r, Cell { c, d, .. }) {
        r.write(Type::I32, d, r.array(ARRAY, c).length.into()).next()
    }

    fn own<ARRAY>(r, Cell { c, .. }) {
        if r.array(ARRAY, c).shared { r.stop(Outcome::Serve) } else { r.next() }
    }

    /// Reads at the index `b`.
    fn load<S, ARRAY, INDEX>(r, Cell { b, .. }) {
        load_from(r, scalar!(S), locate(r, ARRAY, index(r, INDEX, b), INDEX == WIDE_SLOT))
    }

    /// Writes `b` at the index `d`.
    fn store<S, ARRAY, INDEX, B>(r, Cell { d, .. }) {
        store_to(r, scalar!(S), B, locate(r, ARRAY, index(r, INDEX, d.into()), INDEX == WIDE_SLOT))
    }

    fn load_plain<S, ARRAY, FIRST, SECOND>(r, _) {
        load_from(r, scalar!(S), locate_plain(r, scalar!(S), [ARRAY, FIRST, SECOND]))
    }

    fn store_plain<S, ARRAY, FIRST, SECOND, B>(r, _) {
        store_to(r, scalar!(S), B, locate_plain(r, scalar!(S), [ARRAY, FIRST, SECOND]))
    }

    fn output<S, A>(r, Cell { a, .. }) {
        let scalar = scalar!(S);
        let value = Value::from_bits(scalar, r.read(A, scalar.slot_type(), a));
        if r.state().output.quick_write(value) { r.next() } else { r.stop(Outcome::Serve) }
    }
}
