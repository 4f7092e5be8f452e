//! The functions that machine code calls.
//!
//! Those for arrays take the state, the fuel and three more words. They give the new fuel, or [`DECLINED`] if they have
//! done nothing, and then the instruction is left to `State::serve`.

use crate::ir::{Channel, Source};
use crate::state::Array;
use crate::state::{Obstacle, State};

const DECLINED: i64 = -1;

pub(super) type Helper = extern "C" fn(&mut State, i64, usize, u64, u64) -> i64;

fn index(state: &State, array: usize) -> usize {
    (array - state.native.arrays) / size_of::<Array>()
}

#[inline]
fn with_fuel(state: &mut State, fuel: i64, work: impl FnOnce(&mut State) -> Result<(), Obstacle>) -> i64 {
    state.fuel = fuel;
    work(state).map_or(DECLINED, |()| state.fuel)
}

pub(super) extern "C" fn resize(state: &mut State, fuel: i64, array: usize, stride: u64, length: u64) -> i64 {
    with_fuel(state, fuel, |state| {
        state.resize(index(state, array), stride as u32, length as i32, state.native.reserve)
    })
}

pub(super) extern "C" fn clear(state: &mut State, fuel: i64, array: usize, _: u64, _: u64) -> i64 {
    state.clear(index(state, array));
    fuel
}

pub(super) extern "C" fn share(state: &mut State, fuel: i64, array: usize, is_input: u64, number: u64) -> i64 {
    let source = if is_input == 0 { Source::Constant(number as u32) } else { Source::Input(number as u32) };
    with_fuel(state, fuel, |state| state.share(index(state, array), source, state.native.reserve))
}

/// The last word holds the stride and the cursor, high half first. The cursor's new value is left in `Native::cursor`.
pub(super) extern "C" fn copy(state: &mut State, fuel: i64, to: usize, from: u64, both: u64) -> i64 {
    state.fuel = fuel;
    state.native.cursor = state.copy(index(state, to), index(state, from as usize), (both >> 32) as u32, both as u32);
    state.fuel
}

pub(super) extern "C" fn emit_text(state: &mut State, fuel: i64, array: usize, is_debug: u64, _: u64) -> i64 {
    let channel = if is_debug == 0 { Channel::Output } else { Channel::Debug };
    with_fuel(state, fuel, |state| state.emit_text(channel, index(state, array)))
}

/// Ends a callee's own arrays, of which this is the first.
pub(super) extern "C" fn release(state: &mut State, fuel: i64, array: usize, _: u64, _: u64) -> i64 {
    state.release_arrays(index(state, array));
    fuel
}

/// Readies the state for the next microtask of a batch. It takes the number of globals in place of an array.
pub(super) extern "C" fn forget(state: &mut State, fuel: i64, globals: usize, _: u64, _: u64) -> i64 {
    state.forget(globals);
    fuel
}

/// Does the same after a set-up, whose arrays and globals it puts back. It declines if it finds no memory for them.
pub(super) extern "C" fn restore(state: &mut State, fuel: i64, _: usize, _: u64, _: u64) -> i64 {
    state.restore_arrays_and_globals().map_or(DECLINED, |()| fuel)
}

/// What Cranelift calls where the processor lacks an instruction, by the names that it uses.
pub(super) fn library() -> impl Iterator<Item = (&'static str, *const u8)> {
    macro_rules! symbols {
        ($($name:ident($($operand:ident),+): $ty:ty = $function:path;)+) => {
            [$({
                extern "C" fn $name($($operand: $ty),+) -> $ty {
                    $function($($operand),+)
                }
                (stringify!($name), $name as *const u8)
            }),+]
        };
    }
    symbols! {
        fmaf(x, y, z): f32 = crate::arithmetic::fma_f32;
        fma(x, y, z): f64 = f64::mul_add;
        floorf(x): f32 = f32::floor;
        floor(x): f64 = f64::floor;
        ceilf(x): f32 = f32::ceil;
        ceil(x): f64 = f64::ceil;
        truncf(x): f32 = f32::trunc;
        trunc(x): f64 = f64::trunc;
    }
    .into_iter()
}
