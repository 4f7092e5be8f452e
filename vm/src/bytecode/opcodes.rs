//! The one table of opcodes. Encoding, decoding, disassembly, type checking and the reference page all come from it.

use std::fmt;

use super::wire::{Reader, Wire, WireError};
use super::{ArrayRef, Call, DebugMark, Keyword};
use crate::{Scalar, Type};

/// The type of an operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    I32,
    I64,
    F32,
    F64,
    /// Any type, the same wherever `Any`, `Integer` or `Floating` stands in one row.
    Any,
    Integer,
    Floating,
    /// The other type of the same width as that one.
    Reinterpreted,
    /// `i32` or `i64`, whatever the rest of the row has.
    Index,
    /// The type of what the instruction names.
    Named,
    /// The parameters of the callee, or the results of this function.
    Signature,
}

/// What an instruction does to the operand stack. One that pushes nothing ends a statement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operands {
    pub pops: &'static [Class],
    pub pushes: Option<Class>,
}

/// A row of the table.
pub(super) struct Row {
    pub opcode: u8,
    pub name: &'static str,
    pub immediates: &'static [&'static str],
    pub operands: Operands,
    pub meaning: &'static str,
}

macro_rules! operands {
    ([$($pop:ident),*]) => { Operands { pops: &[$(Class::$pop),*], pushes: None } };
    ([$($pop:ident),*] $push:ident) => { Operands { pops: &[$(Class::$pop),*], pushes: Some(Class::$push) } };
}

macro_rules! opcodes {
    (
        $(
            $code:literal $name:literal $op:ident $(($($field:ident: $ty:ty),+))?
            [$($pop:ident),*] $(-> $push:ident)? $meaning:literal;
        )+
        $(
            #[doc = $doc:literal]
            $variant:ident($group:ident) {
                $($gcode:literal $gname:literal $gop:ident $gpops:tt -> $gpush:ident $gmeaning:literal;)+
            }
        )+
    ) => {
        /// An instruction.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Op {
            $(#[doc = $meaning] $op $(($($ty),+))?,)+
            $(#[doc = $doc] $variant($group),)+
        }

        $(
            #[doc = $doc]
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum $group {
                $(#[doc = $gmeaning] $gop,)+
            }

            impl $group {
                /// Every such operation, in the order of the table.
                pub const ALL: &[$group] = &[$($group::$gop),+];

                /// Its name in the table.
                pub const fn name(self) -> &'static str {
                    match self { $($group::$gop => $gname,)+ }
                }

                /// The type of the result for a first operand of type `operand`, if the operation takes that.
                pub fn result(self, operand: Type) -> Option<Type> {
                    Op::$variant(self).operands().result_for(operand)
                }
            }
        )+

        pub(super) const TABLE: &[Row] = &[
            $(Row {
                opcode: $code,
                name: $name,
                immediates: &[$($(stringify!($field)),+)?],
                operands: operands!([$($pop),*] $($push)?),
                meaning: $meaning,
            },)+
            $($(Row {
                opcode: $gcode,
                name: $gname,
                immediates: &[],
                operands: operands!($gpops $gpush),
                meaning: $gmeaning,
            },)+)+
        ];

        impl Op {
            pub(crate) fn operands(&self) -> Operands {
                match self {
                    $(Op::$op { .. } => operands!([$($pop),*] $($push)?),)+
                    $($(Op::$variant($group::$gop) => operands!($gpops $gpush),)+)+
                }
            }
        }

        impl Wire for Op {
            fn write(&self, bytes: &mut Vec<u8>) {
                match self {
                    $(Op::$op $(($($field),+))? => {
                        bytes.push($code);
                        $($($field.write(bytes);)+)?
                    })+
                    $($(Op::$variant($group::$gop) => bytes.push($gcode),)+)+
                }
            }

            fn read(reader: &mut Reader<'_>) -> Result<Op, WireError> {
                Ok(match u8::read(reader)? {
                    $($code => Op::$op $(($(<$ty>::read(reader)?),+))?,)+
                    $($($gcode => Op::$variant($group::$gop),)+)+
                    _ => return Err(reader.error("an unknown opcode")),
                })
            }
        }

        impl fmt::Display for Op {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Op::$op $(($($field),+))? => {
                        f.write_str($name)?;
                        $($(write!(f, " {}", $field)?;)+)?
                        Ok(())
                    })+
                    $(Op::$variant(op) => f.write_str(op.name()),)+
                }
            }
        }
    };
}

opcodes! {
    0x01 "block" Block [] "Opens a block. A branch to it goes to its end.";
    0x02 "loop" Loop [] "Opens a loop, whose head is a safepoint. A branch to it goes to its head; running off its end leaves it.";
    0x03 "if" If [I32] "Opens a block that runs if the operand is not zero. A branch to it goes to its end.";
    0x04 "else" Else [] "Starts the part of an `if` that runs otherwise.";
    0x05 "end" End [] "Closes the innermost block, loop or `if`.";
    0x06 "br" Br(depth: u32) [] "Branches to the construct so many levels out, from 0.";
    0x07 "br_if" BrIf(depth: u32) [I32] "Branches likewise if the operand is not zero.";
    0x08 "call" Call(call: Box<Call>) [Signature] "Calls a function with the named arrays, and stores its results in the named locals. Entering it is a safepoint.";
    0x09 "return" Return [Signature] "Ends the call, and its own arrays.";
    0x0A "fail" Fail(message: u32) [] "Traps as a failed assertion, with this string as its message unless it is empty.";
    0x0B "fail_random" FailRandom [I64] "Traps because `random` was given this bound.";
    0x0C "drop" Drop [Any] "Discards a value that was computed only for its traps.";

    0x10 "i32" I32(value: i32) [] -> I32 "A constant.";
    0x11 "i64" I64(value: i64) [] -> I64 "A constant.";
    0x12 "f32" F32(value: f32) [] -> F32 "A constant.";
    0x13 "f64" F64(value: f64) [] -> F64 "A constant.";
    0x14 "get" Get(local: u32) [] -> Named "Reads a local.";
    0x15 "set" Set(local: u32) [Named] "Writes a local.";
    0x16 "get_global" GetGlobal(global: u32) [] -> Named "Reads a global.";
    0x17 "set_global" SetGlobal(global: u32) [Named] "Writes a global.";
    0x18 "input" Input(input: u32) [] -> Named "A scalar input, or its default.";
    0x19 "given" Given(input: u32) [] -> I32 "1 if the job gave this input, 0 if its default stands in.";
    0x1A "range" Range(keyword: Keyword) [] -> Named "A range keyword that the module lists.";
    0x1B "seed" Seed [] -> I64 "The value that this microtask's generator starts from.";

    0x20 "length" Length(array: ArrayRef) [] -> I32 "The number of elements.";
    0x21 "load" Load(array: ArrayRef, field: u32) [Index] -> Named "A field of an element; a byte is zero-extended. Traps out of bounds.";
    0x22 "store" Store(array: ArrayRef, field: u32) [Index, Named] "Writes a field of an element; a byte takes the low bits. Traps out of bounds.";
    0x23 "resize" Resize(array: ArrayRef) [I32] "Sets the length; new elements are zero. Traps on a negative length and at the memory limit.";
    0x24 "clear" Clear(array: ArrayRef) [] "Empties an array.";
    0x25 "share" Share(array: ArrayRef, constant: u32) [] "Makes an array equal to a constant, without copying it yet. Traps at the memory limit.";
    0x26 "share_input" ShareInput(array: ArrayRef, input: u32) [] "Likewise for an array input.";
    0x27 "copy" Copy(to: ArrayRef, from: ArrayRef, cursor: u32) [] "Copies one piece between equal indices, from the index in an `i32` local, which it advances. It stops at the end of either array.";

    0x30 "output" Output(scalar: Scalar) [Named] "Appends a value to the output. Traps at the output limit.";
    0x31 "output_text" OutputText(array: ArrayRef) [] "Appends an array of `char` as one text. Traps at the output limit.";
    0x32 "debug" Debug(scalar: Scalar) [Named] "Shows a value if the job asks for that.";
    0x33 "debug_text" DebugText(array: ArrayRef) [] "Likewise for an array of `char`.";
    0x34 "debug_mark" DebugMark(mark: DebugMark) [] "Opens or closes a group of such values, or ends their line.";

    0x40 "select" Select [I32, Any, Any] -> Any "The second operand if the first is not zero, else the third.";
    0x41 "fma" Fma [Floating, Floating, Floating] -> Floating "`a * b + c`, rounded once.";
    0x42 "convert" Convert(to: Type) [Any] -> Named "Converts as the language does: integers wrap, floating values round to nearest or saturate toward zero.";

    /// An operation on one operand.
    Unary(UnaryOp) {
        0x50 "neg" Neg [Any] -> Any "The negative; integers wrap.";
        0x51 "abs" Abs [Any] -> Any "The magnitude; integers wrap.";
        0x52 "not" Not [Integer] -> I32 "1 for zero, else 0.";
        0x53 "clz" Clz [Integer] -> I32 "The number of leading zero bits.";
        0x54 "popcount" Popcount [Integer] -> I32 "The number of one bits.";
        0x55 "sqrt" Sqrt [Floating] -> Floating "The square root.";
        0x56 "floor" Floor [Floating] -> Floating "Rounds down.";
        0x57 "ceil" Ceil [Floating] -> Floating "Rounds up.";
        0x58 "trunc" Trunc [Floating] -> Floating "Rounds toward zero.";
        0x59 "round" Round [Floating] -> Floating "Rounds to nearest, halves away from zero.";
        0x5A "to_bits" ToBits [Floating] -> Reinterpreted "The bits, with one pattern for every NaN.";
        0x5B "from_bits" FromBits [Integer] -> Reinterpreted "The floating value with these bits.";
    }

    /// An operation on two operands.
    Binary(BinaryOp) {
        0x60 "add" Add [Any, Any] -> Any "The sum.";
        0x61 "sub" Sub [Any, Any] -> Any "The difference.";
        0x62 "mul" Mul [Any, Any] -> Any "The product.";
        0x63 "div" Div [Any, Any] -> Any "The quotient. For integers it goes toward zero, wraps, and traps on a zero divisor.";
        0x64 "rem" Rem [Integer, Integer] -> Integer "The remainder, with the sign of the first operand. Traps on a zero divisor.";
        0x65 "min" Min [Any, Any] -> Any "The lesser; NaN if either is, and -0 is below 0.";
        0x66 "max" Max [Any, Any] -> Any "The greater, likewise.";
        0x67 "and" And [Integer, Integer] -> Integer "Bitwise and.";
        0x68 "or" Or [Integer, Integer] -> Integer "Bitwise or.";
        0x69 "xor" Xor [Integer, Integer] -> Integer "Bitwise exclusive or.";
        0x6A "shl" Shl [Integer, I32] -> Integer "Shifts left, by a count modulo the width.";
        0x6B "shr" Shr [Integer, I32] -> Integer "Shifts right, keeping the sign.";
        0x6C "ushr" Ushr [Integer, I32] -> Integer "Shifts right, bringing in zeros.";
        0x6D "rotl" Rotl [Integer, I32] -> Integer "Rotates left.";
        0x70 "eq" Eq [Any, Any] -> I32 "1 if equal, else 0.";
        0x71 "ne" Ne [Any, Any] -> I32 "1 if not equal, which a NaN never is.";
        0x72 "lt" Lt [Any, Any] -> I32 "1 if less.";
        0x73 "le" Le [Any, Any] -> I32 "1 if less or equal.";
        0x74 "gt" Gt [Any, Any] -> I32 "1 if greater.";
        0x75 "ge" Ge [Any, Any] -> I32 "1 if greater or equal.";
    }
}

impl UnaryOp {
    /// The type of the result, for an operand of a type that it takes.
    pub(crate) const fn result_of(self, operand: Type) -> Type {
        match self {
            UnaryOp::Not | UnaryOp::Clz | UnaryOp::Popcount => Type::I32,
            UnaryOp::ToBits | UnaryOp::FromBits => operand.reinterpreted(),
            UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sqrt => operand,
            UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::Round => operand,
        }
    }
}

impl BinaryOp {
    /// The operation that gives the same result with the operands the other way round, if there is one.
    pub const fn swapped(self) -> Option<BinaryOp> {
        use BinaryOp::*;
        match self {
            Add | Mul | Min | Max | And | Or | Xor | Eq | Ne => Some(self),
            Lt => Some(Gt),
            Le => Some(Ge),
            Gt => Some(Lt),
            Ge => Some(Le),
            Sub | Div | Rem | Shl | Shr | Ushr | Rotl => None,
        }
    }

    /// The comparison of integers that holds exactly when this one does not.
    pub const fn negated(self) -> BinaryOp {
        use BinaryOp::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt => Ge,
            Le => Gt,
            Gt => Le,
            Ge => Lt,
            _ => panic!("not a comparison"),
        }
    }

    /// Whether it is one of the six comparisons.
    pub const fn is_comparison(self) -> bool {
        use BinaryOp::*;
        match self {
            Eq | Ne | Lt | Le | Gt | Ge => true,
            Add | Sub | Mul | Div | Rem | Min | Max | And | Or | Xor | Shl | Shr | Ushr | Rotl => false,
        }
    }

    /// Whether its second operand is a count of bits, an `i32` whatever the first is.
    pub const fn is_shift(self) -> bool {
        use BinaryOp::*;
        match self {
            Shl | Shr | Ushr | Rotl => true,
            Add | Sub | Mul | Div | Rem | Min | Max | And | Or | Xor | Eq | Ne | Lt | Le | Gt | Ge => false,
        }
    }
}

impl Class {
    /// The type that this class stands for, given the row's one free type and the type of what the instruction names.
    pub(crate) fn resolve(self, free: Option<Type>, named: Option<Type>) -> Option<Type> {
        match self {
            Class::I32 => Some(Type::I32),
            Class::I64 => Some(Type::I64),
            Class::F32 => Some(Type::F32),
            Class::F64 => Some(Type::F64),
            Class::Any => free,
            Class::Integer => free.filter(|ty| ty.is_integer()),
            Class::Floating => free.filter(|ty| !ty.is_integer()),
            Class::Reinterpreted => free.map(Type::reinterpreted),
            Class::Named => named,
            Class::Index | Class::Signature => None,
        }
    }

    pub(crate) fn is_free(self) -> bool {
        matches!(self, Class::Any | Class::Integer | Class::Floating)
    }
}

impl Operands {
    fn result_for(self, first: Type) -> Option<Type> {
        self.pops.first()?.resolve(Some(first), None)?;
        self.pushes?.resolve(Some(first), None)
    }
}
