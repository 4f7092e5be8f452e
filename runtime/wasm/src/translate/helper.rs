//! The names and types of the functions that every module has.

use cmm_vm::Type::{self, F32, F64, I32};

/// In the order of their indices. The module's own functions follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helper {
    /// `(array, bytes)` gives an array that capacity, and keeps its own elements. Like the next, it may throw.
    Grow,
    /// `(bytes)` makes room for a record with so many.
    ReserveOutput,
    /// `(array)` frees an array's buffer.
    Release,
    /// Throws, as the descriptors have run out.
    OutOfMemory,
    /// `(a, b, c)`, for operands that [`Helper::FmaF64`] cannot take.
    ExactFma,
    /// `(bytes)` adds to the bytes of the arrays, and works the ceiling out again.
    Account,
    /// `(bytes, fuel) -> fuel`, for bulk work.
    Charge,
    /// `(function, pc, record's size, status, fuel) -> record` begins to save a frame.
    Stop,
    /// `(more bytes, used, fuel) -> whether they pass the limit`.
    PassesLimit,
    /// `(array, stride, length, used, fuel) -> fuel`.
    Resize,
    /// The same, but quick where an array grows by a few bytes that it has room for.
    Append,
    /// `(array)`.
    Clear,
    /// `(array, other)` makes an array equal to another: shared if that is, and else a copy.
    Assign,
    /// `(array, source, used, fuel) -> fuel`.
    Share,
    /// `(to, from, stride, piece, cursor, fuel) -> (cursor, fuel)`.
    Copy,
    /// `(array, tag)` writes a text's record.
    Text,
    /// `(first)` empties the arrays from this one on, and takes their descriptors back.
    Close,
    FmaF32,
    FmaF64,
}

use Helper::*;

pub(super) const IMPORTS: [(Helper, &str); 5] = [
    (Grow, "grow"),
    (ReserveOutput, "reserveOutput"),
    (Release, "release"),
    (OutOfMemory, "outOfMemory"),
    (ExactFma, "fma"),
];

pub(super) const DEFINED: [Helper; 14] =
    [Account, Charge, Stop, PassesLimit, Resize, Append, Clear, Assign, Share, Copy, Text, Close, FmaF32, FmaF64];

impl Helper {
    pub const COUNT: u32 = (IMPORTS.len() + DEFINED.len()) as u32;

    pub fn index(self) -> u32 {
        self as u32
    }

    /// The types of its parameters and of its results.
    pub fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self {
            Grow => (&[I32, F64], &[]),
            ReserveOutput | Release | Clear | Close => (&[I32], &[]),
            OutOfMemory => (&[], &[]),
            ExactFma | FmaF64 => (&[F64; 3], &[F64]),
            FmaF32 => (&[F32; 3], &[F32]),
            Account => (&[F64], &[]),
            Charge => (&[I32; 2], &[I32]),
            Stop | Resize | Append => (&[I32; 5], &[I32]),
            PassesLimit => (&[F64, I32, I32], &[I32]),
            Assign | Text => (&[I32; 2], &[]),
            Share => (&[I32; 4], &[I32]),
            Copy => (&[I32; 6], &[I32; 2]),
        }
    }
}
