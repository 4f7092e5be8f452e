//! The vector IR: a graph of blocks in SSA form, whose values each fit one register. It has no notion of lanes or
//! microtasks, and holds only operations that the target has, so a back end maps each to an instruction or two.
//!
//! The first block runs once. The values that it defines are kept in the context, and read from there where they are used.

mod builder;
mod prune;
mod sink;

pub(crate) use builder::Builder;
use smallvec::SmallVec;

use super::context::Offset;
use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A block's position. Each block comes after those that dominate it.
pub(crate) type BlockId = usize;

/// The kind of register that a value takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// An integer of 64 bits.
    Scalar,
    /// Bits, to which each operation gives a type.
    Vector,
    /// A bit for each element of a vector, where the target has such registers. The unused bits are zero.
    Mask,
}

/// The size of a vector's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Width {
    Narrow,
    Wide,
}

impl Width {
    pub fn of(ty: Type) -> Width {
        if ty.is_wide() { Width::Wide } else { Width::Narrow }
    }

    pub fn bytes(self) -> usize {
        if self == Width::Wide { 8 } else { 4 }
    }

    pub fn integer(self) -> Type {
        if self == Width::Wide { Type::I64 } else { Type::I32 }
    }
}

/// A comparison. Of floating values, only `Ne` and `Unordered` hold for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Less, as unsigned integers.
    Below,
    NotBelow,
    Unordered,
}

impl Condition {
    /// The opposite, for integers.
    pub fn negated(self) -> Condition {
        use Condition::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt => Ge,
            Le => Gt,
            Gt => Le,
            Ge => Lt,
            Below => NotBelow,
            NotBelow => Below,
            Unordered => unreachable!("integers are ordered"),
        }
    }

    fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Condition::Eq => a == b,
            Condition::Lt => a < b,
            Condition::Le => a <= b,
            Condition::Below => (a as u64) < b as u64,
            other => !other.negated().holds(a, b),
        }
    }
}

/// An operation on two scalars, two vectors or two masks. Counts of shifts are below the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// The unsigned product of the low halves of wide elements.
    MulHalves,
    Div,
    /// `a < b ? a : b`, so the second operand wins where they are equal or unordered.
    Min,
    /// `a > b ? a : b`.
    Max,
    And,
    /// `!a & b`.
    NotAnd,
    Or,
    Xor,
    Shl,
    Shr,
    Ushr,
    Rotl,
}

/// An operation on each element of a vector that keeps its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    ToFloat,
    /// Toward zero. Too low a value gives the least integer; too high a value or a NaN gives anything.
    ToInteger,
    Clz,
    Popcount,
}

/// The part of an address that is fixed: it is `base + index * scale + offset`, with those two as the first operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub scale: u8,
    pub offset: Offset,
}

/// What a branch or a guard asks of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    /// That two scalars compare so.
    Scalars(Condition),
    /// That a mask has an element set.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// A value that nothing depends on.
    Undefined,
    Integer(i64),
    /// The address of the context.
    Context,
    Scalar(Binary),
    /// 1 if two scalars compare so, else 0.
    CompareScalars(Condition),
    /// The second scalar if the first is not zero, else the third.
    SelectScalar,
    /// A scalar's low 32 bits, with their sign.
    Extend,
    CountOnes,
    TrailingZeros,
    /// A scalar of 1, 4 or 8 bytes. A byte has no sign, and 4 bytes have one.
    LoadScalar(u8, Address),
    /// The third operand's 8 bytes.
    StoreScalar(Address),
    Load(Address),
    Store(Address),
    /// Stores the third operand where the fourth is set. The other elements may be written back as they are.
    StoreWhere(Width, Address),
    /// A byte for each narrow element.
    LoadBytes(Address),
    /// One element, into all.
    LoadSplat(Width, Address),
    /// An element of 1, 4 or 8 bytes for each narrow index. Wide elements take the low half of the indices.
    Gather(u8, Address),
    /// Stores the third operand's elements likewise, with a scale of 1.
    Scatter(Width, Offset),
    /// Stores a scalar or a vector in the context, from wherever it is.
    Save(Offset),
    Splat(Width),
    /// A vector's first element, as a scalar with its sign.
    First(Width),
    Vector(Binary, Type),
    ShiftBy(Binary, Width, u8),
    Unary(Unary, Type),
    Fma(Type),
    /// Gives a mask. With mask registers, a third operand may say where it can be set at all.
    Compare(Condition, Type),
    /// The second operand where the mask is set, and the third elsewhere.
    Select(Width),
    /// For each element of the first operand, that of the second with its number, modulo how many there are.
    Permute(Width),
    /// The upper half of a vector or a mask, moved down.
    High,
    /// Converts the low half of a vector from a narrow type to a wide one.
    Widen(Type, Type),
    /// Converts two vectors from a wide type to a narrow one, and joins them. Integers keep their low bits.
    Narrow(Type, Type),
    Masks(Binary),
    /// The mask with a scalar's bits.
    MaskFromBits,
    /// A scalar with a bit for each element of a mask.
    Bits(Width),
    /// The lower half of a mask.
    LowMask,
    /// One mask from two halves.
    JoinMasks,
    /// Gives up if the test holds: the code returns, and cannot be resumed.
    GiveUpIf(Test),
    /// Returns to the host, and goes on from here at the next call.
    Suspend,
}

impl Op {
    /// Whether it does more than give a value.
    fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, StoreScalar(_) | Store(_) | StoreWhere(..) | Scatter(..) | Save(_) | GiveUpIf(_) | Suspend)
    }
}

pub(crate) type Operands = SmallVec<[Value; 3]>;

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    /// None for a block's parameter.
    pub op: Option<Op>,
    pub operands: Operands,
    /// It means nothing for an operation that has an effect.
    pub class: Class,
    pub block: BlockId,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Terminator {
    /// As [`Op::GiveUpIf`].
    #[default]
    GiveUp,
    Jump(BlockId, Vec<Value>),
    /// Goes to the first block if the test holds. Nothing else leads to either, so they have no parameters.
    Branch(Test, Operands, [BlockId; 2]),
}

impl Terminator {
    pub fn successors(&self) -> &[BlockId] {
        match self {
            Terminator::GiveUp => &[],
            Terminator::Jump(target, _) => std::slice::from_ref(target),
            Terminator::Branch(_, _, targets) => targets,
        }
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::GiveUp => &[],
            Terminator::Jump(_, arguments) => arguments,
            Terminator::Branch(_, operands, _) => operands,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Value>,
    pub terminator: Terminator,
    pub is_cold: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub values: Vec<Definition>,
    pub blocks: Vec<Block>,
    /// Whether it is a single loop, whose invariants stay in registers as far as there are enough.
    pub is_one_loop: bool,
}

impl Graph {
    pub fn definition(&self, value: Value) -> &Definition {
        &self.values[value.index()]
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        if let Some(Op::Integer(integer)) = self.definition(value).op { Some(integer) } else { None }
    }

    /// Whether the first block defines it, so that it is the same for all microtasks.
    pub fn is_invariant(&self, value: Value) -> bool {
        self.definition(value).block == 0
    }

    /// For each value, whether the first block must keep it in the context for a later one.
    pub fn kept_invariants(&self) -> Vec<bool> {
        let mut kept = vec![false; self.values.len()];
        if self.is_one_loop {
            return kept;
        }
        for block in &self.blocks[1..] {
            let operands = block.instructions.iter().flat_map(|value| &self.definition(*value).operands);
            for &value in operands.chain(block.terminator.operands()) {
                kept[value.index()] = self.is_invariant(value)
                    && !matches!(self.definition(value).op, Some(Op::Integer(_) | Op::Context));
            }
        }
        kept
    }
}
