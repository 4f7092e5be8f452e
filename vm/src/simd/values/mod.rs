//! The forms that a value of the language takes in lanes, and masks.

mod arithmetic;
mod conversions;
mod division;

use smallvec::{SmallVec, smallvec};

use crate::Type;
use crate::simd::VectorTarget;
use crate::simd::context::{LANE_NUMBERS, Offset};
use crate::simd::ir::{Binary, Builder, Condition, Op, Value, Width};

/// The registers that hold one element for each lane, first lanes first.
pub(crate) type Parts = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mask {
    pub width: Width,
    pub parts: Parts,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Val {
    /// A uniform integer. An `int` is extended with its sign.
    Scalar(Value),
    /// A uniform floating value, in all elements of one register.
    Splat(Value),
    Lanes(Parts),
    /// An `int` that is 1 where the mask is set, and 0 elsewhere.
    Flag(Mask),
}

impl Val {
    pub fn is_uniform(&self) -> bool {
        matches!(self, Val::Scalar(_) | Val::Splat(_))
    }

    pub fn registers(&self) -> &[Value] {
        match self {
            Val::Scalar(value) | Val::Splat(value) => std::slice::from_ref(value),
            Val::Lanes(parts) | Val::Flag(Mask { parts, .. }) => parts,
        }
    }

    /// The same form in other registers.
    pub fn with_registers(&self, registers: Parts) -> Val {
        match self {
            Val::Scalar(_) => Val::Scalar(registers[0]),
            Val::Splat(_) => Val::Splat(registers[0]),
            Val::Lanes(_) => Val::Lanes(registers),
            Val::Flag(mask) => Val::Flag(Mask { width: mask.width, parts: registers }),
        }
    }
}

/// Builds the operations of the language for several lanes at once.
pub(crate) struct ValueBuilder {
    pub ir: Builder,
    target: VectorTarget,
    lanes: usize,
    /// The size of a mask's elements, unless a comparison gives it another.
    mask_width: Width,
}

impl ValueBuilder {
    /// The lanes must fill a whole number of registers with narrow elements.
    pub fn new(target: VectorTarget, lanes: usize, mask_width: Width) -> ValueBuilder {
        ValueBuilder { ir: Builder::new(target), target, lanes, mask_width }
    }

    /// How many registers a value of each lane takes.
    pub fn part_count(&self, width: Width) -> usize {
        self.lanes * width.bytes() / self.target.bytes()
    }

    /// The distance of a part from the first, in memory.
    pub fn part_offset(&self, part: usize) -> Offset {
        (part * self.target.bytes()) as Offset
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Val {
        match ty {
            Type::I32 => Val::Scalar(self.ir.integer((bits as i32).into())),
            Type::I64 => Val::Scalar(self.ir.integer(bits as i64)),
            Type::F32 | Type::F64 => Val::Splat(self.ir.constant(Width::of(ty), bits)),
        }
    }

    pub fn integer_of(&self, value: &Val) -> Option<i64> {
        if let Val::Scalar(scalar) = value { self.ir.graph.integer(*scalar) } else { None }
    }

    pub fn uniform_from_bits(&mut self, ty: Type, bits: Value) -> Val {
        if ty.is_integer() { Val::Scalar(bits) } else { Val::Splat(self.ir.splat(Width::of(ty), bits)) }
    }

    /// Any value, with an element for each lane.
    pub fn parts(&mut self, value: &Val, ty: Type) -> Parts {
        let width = Width::of(ty);
        let vector = match value {
            Val::Scalar(scalar) => match self.ir.graph.integer(*scalar) {
                Some(integer) => self.ir.constant(width, integer as u64),
                None => self.ir.splat(width, *scalar),
            },
            Val::Splat(vector) => *vector,
            Val::Lanes(parts) => return parts.clone(),
            Val::Flag(mask) => {
                let (one, zero) = (self.ir.constant(width, 1), self.ir.constant(width, 0));
                return self
                    .mask_parts(mask, width)
                    .into_iter()
                    .map(|mask| self.ir.select(width, mask, one, zero))
                    .collect();
            }
        };
        smallvec![vector; self.part_count(width)]
    }

    /// The result of an operation on these operands, which is uniform if they all are.
    pub fn result(&mut self, ty: Type, operands: &[&Val], parts: Parts) -> Val {
        match (operands.iter().all(|operand| operand.is_uniform()), ty.is_integer()) {
            (false, _) => Val::Lanes(parts),
            (true, false) => Val::Splat(parts[0]),
            (true, true) => Val::Scalar(self.ir.pure(Op::First(Width::of(ty)), &parts[..1])),
        }
    }

    /// Likewise for a comparison.
    pub fn flag(&mut self, operands: &[&Val], mask: Mask) -> Val {
        if !operands.iter().all(|operand| operand.is_uniform()) {
            return Val::Flag(mask);
        }
        let bits = self.ir.pure(Op::Bits(mask.width), &mask.parts[..1]);
        Val::Scalar(self.ir.scalar_with(Binary::And, bits, 1))
    }

    /// Applies an operation to each register of its operands, which have one type.
    pub fn map<const N: usize>(
        &mut self,
        ty: Type,
        operands: [&Val; N],
        mut operation: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Parts {
        let operands = operands.map(|operand| self.parts(operand, ty));
        (0..operands[0].len()).map(|part| operation(self, operands.each_ref().map(|parts| parts[part]))).collect()
    }

    /// Where an `int` is not zero.
    pub fn truth(&mut self, value: &Val) -> Mask {
        let (width, zero) =
            (if value.is_uniform() { self.mask_width } else { Width::Narrow }, self.ir.constant(Width::Narrow, 0));
        match value {
            Val::Flag(mask) => mask.clone(),
            _ => {
                let ty = width.integer();
                Mask { width, parts: self.map(ty, [value], |this, [a]| this.ir.compare(Condition::Ne, ty, a, zero)) }
            }
        }
    }

    pub fn mask_parts(&mut self, mask: &Mask, width: Width) -> Parts {
        match (mask.width, width) {
            (Width::Narrow, Width::Wide) => mask.parts.iter().flat_map(|part| self.ir.widen_mask(*part)).collect(),
            (Width::Wide, Width::Narrow) => {
                mask.parts.chunks(2).map(|pair| self.ir.narrow_mask(pair[0], pair[1])).collect()
            }
            _ => mask.parts.clone(),
        }
    }

    pub fn empty_mask(&mut self) -> Mask {
        let width = self.mask_width;
        Mask { width, parts: smallvec![self.ir.constant_mask(width, false); self.part_count(width)] }
    }

    /// The result has the width of the second mask.
    pub fn combine(&mut self, op: Binary, a: &Mask, b: &Mask) -> Mask {
        let pairs = self.mask_parts(a, b.width).into_iter().zip(&b.parts);
        Mask { width: b.width, parts: pairs.map(|(a, b)| self.ir.masks(op, a, *b)).collect() }
    }

    pub fn invert(&mut self, mask: &Mask) -> Mask {
        Mask { width: mask.width, parts: mask.parts.iter().map(|part| self.ir.not(mask.width, *part)).collect() }
    }

    /// One register that has an element set if the mask has.
    pub fn any(&mut self, mask: &Mask) -> Value {
        mask.parts[1..].iter().fold(mask.parts[0], |any, part| self.ir.masks(Binary::Or, any, *part))
    }

    /// A scalar with a bit for each lane.
    pub fn bits(&mut self, mask: &Mask) -> Value {
        let (mut all, lanes_each) = (self.ir.integer(0), self.lanes / mask.parts.len());
        for (part, register) in mask.parts.iter().enumerate() {
            let bits = self.ir.pure(Op::Bits(mask.width), &[*register]);
            let bits = self.ir.scalar_with(Binary::Shl, bits, (part * lanes_each) as i64);
            all = self.ir.scalar(Binary::Or, all, bits);
        }
        all
    }

    pub fn mask_from_bits(&mut self, bits: Value) -> Mask {
        use crate::bytecode::BinaryOp::{And, Shl};
        let (one, numbers) = (self.constant(Type::I32, 1), self.lane_numbers());
        let own_bit = self.binary(Shl, Type::I32, &one, &numbers);
        let own_bit = self.binary(And, Type::I32, &Val::Scalar(bits), &own_bit);
        let mask = self.truth(&own_bit);
        self.in_usual_width(&mask)
    }

    pub fn in_usual_width(&mut self, mask: &Mask) -> Mask {
        let width = self.mask_width;
        Mask { width, parts: self.mask_parts(mask, width) }
    }

    pub fn lane_numbers(&mut self) -> Val {
        Val::Lanes(self.load_parts(LANE_NUMBERS, Width::Narrow, Builder::pure))
    }

    /// Loads a value for each lane from the context. `add` says how often that must be done.
    pub fn load_parts(&mut self, offset: Offset, width: Width, add: fn(&mut Builder, Op, &[Value]) -> Value) -> Parts {
        let parts = 0..self.part_count(width);
        let load = |part| {
            let (operands, address) = self.ir.field(offset + self.part_offset(part));
            add(&mut self.ir, Op::Load(address), &operands)
        };
        parts.map(load).collect()
    }

    pub fn save_parts(&mut self, offset: Offset, parts: &[Value]) {
        for (part, register) in parts.iter().enumerate() {
            self.ir.save(offset + self.part_offset(part), *register);
        }
    }

    /// `a` where the mask is set, and `b` elsewhere.
    pub fn blend(&mut self, ty: Type, mask: &Mask, a: &Val, b: &Val) -> Val {
        if a == b {
            return a.clone();
        }
        let width = Width::of(ty);
        let (masks, a, b) = (self.mask_parts(mask, width), self.parts(a, ty), self.parts(b, ty));
        Val::Lanes((0..masks.len()).map(|part| self.ir.select(width, masks[part], a[part], b[part])).collect())
    }
}
