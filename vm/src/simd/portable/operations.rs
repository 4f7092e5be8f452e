//! Cranelift's instructions for each operation.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};

use super::{ALIGNED, BITS, Translator, integer_condition, vector_type};
use crate::Type;
use crate::simd::ir::{Address, Binary, Class, Condition, Op, Unary, Width};

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

fn floating_condition(condition: Condition) -> FloatCC {
    match condition {
        Condition::Eq => FloatCC::Equal,
        Condition::Ne => FloatCC::NotEqual,
        Condition::Lt => FloatCC::LessThan,
        Condition::Le => FloatCC::LessThanOrEqual,
        Condition::Gt => FloatCC::GreaterThan,
        Condition::Ge => FloatCC::GreaterThanOrEqual,
        Condition::Unordered => FloatCC::Unordered,
        Condition::Below | Condition::NotBelow => unreachable!("floating values have a sign"),
    }
}

impl Translator<'_> {
    fn address(&mut self, Address { scale, .. }: Address, base: clif::Value, index: clif::Value) -> clif::Value {
        let distance = if scale == 1 { index } else { self.b.ins().ishl_imm_u(index, i64::from(scale.ilog2())) };
        self.b.ins().iadd(base, distance)
    }

    /// The address for one element of a vector of indices.
    fn element_address(&mut self, address: Address, operands: &[clif::Value], lane: u8) -> clif::Value {
        let index = self.b.ins().extractlane(operands[1], lane);
        let index = self.b.ins().uextend(types::I64, index);
        self.address(address, operands[0], index)
    }

    /// The halves with these numbers, of the four that two vectors have.
    fn halves(&mut self, vectors: [clif::Value; 2], halves: [u8; 2]) -> clif::Value {
        self.shuffle(vectors, [2 * halves[0], 2 * halves[0] + 1, 2 * halves[1], 2 * halves[1] + 1])
    }

    /// The narrow elements with these numbers, of the eight that two vectors have.
    fn shuffle(&mut self, vectors: [clif::Value; 2], elements: [u8; 4]) -> clif::Value {
        let bytes: Vec<u8> = elements.iter().flat_map(|element| 4 * element..4 * element + 4).collect();
        let pattern = self.b.func.dfg.immediates.push(bytes.into());
        let [a, b] = vectors.map(|vector| self.cast(vector, types::I8X16));
        self.b.ins().shuffle(a, b, pattern)
    }

    pub(super) fn operation(&mut self, op: Op, class: Class, operands: &[clif::Value]) -> Option<clif::Value> {
        let mut typed = |ty: Type, position: usize| self.cast(operands[position], vector_type(ty));
        Some(match op {
            Op::Undefined if class == Class::Scalar => self.b.ins().iconst(types::I64, 0),
            Op::Undefined => {
                let zeros = self.b.func.dfg.constants.insert(vec![0; 16].into());
                self.b.ins().vconst(BITS, zeros)
            }
            Op::Scalar(op) => self.integers(op, operands[0], operands[1]),
            Op::CompareScalars(condition) => {
                let holds = self.b.ins().icmp(integer_condition(condition), operands[0], operands[1]);
                self.b.ins().uextend(types::I64, holds)
            }
            Op::SelectScalar => self.b.ins().select(operands[0], operands[1], operands[2]),
            Op::Extend => {
                let low = self.b.ins().ireduce(types::I32, operands[0]);
                self.b.ins().sextend(types::I64, low)
            }
            Op::CountOnes => self.b.ins().popcnt(operands[0]),
            Op::TrailingZeros => self.b.ins().ctz(operands[0]),
            Op::LoadScalar(..) | Op::Load(_) | Op::LoadBytes(_) | Op::LoadSplat(..) | Op::Gather(..) => {
                self.load(op, operands)
            }
            Op::StoreScalar(address) | Op::Store(address) => {
                let place = self.address(address, operands[0], operands[1]);
                self.b.ins().store(MEMORY, operands[2], place, address.offset);
                return None;
            }
            Op::StoreWhere(_, address) => {
                let place = self.address(address, operands[0], operands[1]);
                let old = self.b.ins().load(BITS, MEMORY, place, address.offset);
                let merged = self.select(operands[3], operands[2], old);
                self.b.ins().store(MEMORY, merged, place, address.offset);
                return None;
            }
            Op::Scatter(width, offset) => {
                let values = typed(width.integer(), 2);
                for lane in 0..(16 / width.bytes()) as u8 {
                    let place = self.element_address(Address { scale: 1, offset }, operands, lane);
                    let value = self.b.ins().extractlane(values, lane);
                    self.b.ins().store(MEMORY, value, place, offset);
                }
                return None;
            }
            Op::Save(offset) => {
                self.b.ins().store(ALIGNED, operands[0], self.context, offset);
                return None;
            }
            Op::Splat(Width::Wide) => self.b.ins().splat(types::I64X2, operands[0]),
            Op::Splat(Width::Narrow) => {
                let low = self.b.ins().ireduce(types::I32, operands[0]);
                self.b.ins().splat(types::I32X4, low)
            }
            Op::First(width) => {
                let vector = typed(width.integer(), 0);
                let first = self.b.ins().extractlane(vector, 0);
                if width == Width::Wide { first } else { self.b.ins().sextend(types::I64, first) }
            }
            Op::Vector(op, ty) => {
                let (a, b) = (typed(ty, 0), typed(ty, 1));
                self.vectors(op, ty, a, b)
            }
            Op::ShiftBy(op, width, count) => {
                let (vector, count) = (typed(width.integer(), 0), self.b.ins().iconst(types::I32, i64::from(count)));
                self.integers(op, vector, count)
            }
            Op::Unary(op, ty) => {
                let a = typed(ty, 0);
                self.unary(op, a)
            }
            Op::Fma(ty) => {
                let [a, b, c] = [0, 1, 2].map(|position| typed(ty, position));
                self.b.ins().fma(a, b, c)
            }
            Op::Compare(condition, ty) => match (typed(ty, 0), typed(ty, 1)) {
                (a, b) if ty.is_integer() => self.b.ins().icmp(integer_condition(condition), a, b),
                (a, b) => self.b.ins().fcmp(floating_condition(condition), a, b),
            },
            Op::Select(_) => self.select(operands[0], operands[1], operands[2]),
            Op::High => self.halves([operands[0]; 2], [1, 3]),
            Op::Widen(Type::F32, _) => {
                let floats = typed(Type::F32, 0);
                self.b.ins().fvpromote_low(floats)
            }
            Op::Widen(_, to) => {
                let longs = self.b.ins().swiden_low(operands[0]);
                if to == Type::I64 { longs } else { self.b.ins().fcvt_from_sint(types::F64X2, longs) }
            }
            Op::Narrow(Type::I64, _) => self.shuffle([operands[0], operands[1]], [0, 2, 4, 6]),
            Op::Narrow(Type::F64, Type::F32) => {
                let halves = [typed(Type::F64, 0), typed(Type::F64, 1)].map(|half| self.b.ins().fvdemote(half));
                self.halves(halves, [0, 2])
            }
            Op::Bits(width) => {
                let mask = typed(width.integer(), 0);
                let bits = self.b.ins().vhigh_bits(types::I32, mask);
                self.b.ins().uextend(types::I64, bits)
            }
            Op::Narrow(..) | Op::Permute(_) | Op::Masks(_) | Op::MaskFromBits | Op::LowMask | Op::JoinMasks => {
                unreachable!("{op:?} needs a wider target")
            }
            Op::Integer(_) | Op::Context | Op::GiveUpIf(_) | Op::Suspend => unreachable!("{op:?} computes nothing"),
        })
    }

    fn select(&mut self, mask: clif::Value, a: clif::Value, b: clif::Value) -> clif::Value {
        if cfg!(target_arch = "x86_64") { self.b.ins().blendv(mask, a, b) } else { self.b.ins().bitselect(mask, a, b) }
    }

    fn load(&mut self, op: Op, operands: &[clif::Value]) -> clif::Value {
        if let Op::Gather(bytes, address) = op {
            let ty = if bytes == 8 { types::I64X2 } else { types::I32X4 };
            let mut vector = None;
            for lane in 0..ty.lane_count() as u8 {
                let place = self.element_address(address, operands, lane);
                let element = match bytes {
                    1 => self.b.ins().uload8(types::I32, MEMORY, place, address.offset),
                    _ => self.b.ins().load(ty.lane_type(), MEMORY, place, address.offset),
                };
                vector = Some(match vector {
                    None => self.b.ins().scalar_to_vector(ty, element),
                    Some(vector) => self.b.ins().insertlane(vector, element, lane),
                });
            }
            return vector.expect("a vector has elements");
        }
        let (Op::LoadScalar(_, address) | Op::Load(address) | Op::LoadBytes(address) | Op::LoadSplat(_, address)) = op
        else {
            unreachable!("{op:?} is no load")
        };
        let (place, offset) = (self.address(address, operands[0], operands[1]), address.offset);
        match op {
            Op::LoadScalar(1, _) => self.b.ins().uload8(types::I64, MEMORY, place, offset),
            Op::LoadScalar(4, _) => self.b.ins().sload32(MEMORY, place, offset),
            Op::LoadScalar(..) => self.b.ins().load(types::I64, MEMORY, place, offset),
            Op::LoadBytes(_) => {
                let word = self.b.ins().load(types::I32, MEMORY, place, offset);
                let words = self.b.ins().scalar_to_vector(types::I32X4, word);
                let bytes = self.cast(words, types::I8X16);
                let halves = self.b.ins().uwiden_low(bytes);
                self.b.ins().uwiden_low(halves)
            }
            Op::LoadSplat(width, _) => {
                let ty = vector_type(width.integer());
                let element = self.b.ins().load(ty.lane_type(), MEMORY, place, offset);
                self.b.ins().splat(ty, element)
            }
            _ => self.b.ins().load(BITS, MEMORY, place, offset),
        }
    }

    /// On scalars or vectors. A shift's count is a scalar.
    fn integers(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::And => ins.band(a, b),
            Binary::NotAnd => ins.band_not(b, a),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.sshr(a, b),
            Binary::Ushr => ins.ushr(a, b),
            Binary::Div | Binary::MulHalves | Binary::Rotl => unreachable!("{op:?} needs a wider target"),
        }
    }

    fn vectors(&mut self, op: Binary, ty: Type, a: clif::Value, b: clif::Value) -> clif::Value {
        match (op, ty.is_integer()) {
            // These registers shift all elements by one count.
            (Binary::Shl | Binary::Shr | Binary::Ushr, _) => {
                (0..vector_type(ty).lane_count() as u8).fold(a, |all, lane| {
                    let [value, count] = [a, b].map(|vector| self.b.ins().extractlane(vector, lane));
                    let shifted = self.integers(op, value, count);
                    self.b.ins().insertlane(all, shifted, lane)
                })
            }
            (_, true) => self.integers(op, a, b),
            (Binary::Add, _) => self.b.ins().fadd(a, b),
            (Binary::Sub, _) => self.b.ins().fsub(a, b),
            (Binary::Mul, _) => self.b.ins().fmul(a, b),
            (Binary::Div, _) => self.b.ins().fdiv(a, b),
            _ => {
                let (lesser, greater) = if op == Binary::Min { (a, b) } else { (b, a) };
                let holds = self.b.ins().fcmp(FloatCC::LessThan, lesser, greater);
                let holds = self.cast(holds, vector_type(ty));
                self.b.ins().bitselect(holds, a, b)
            }
        }
    }

    fn unary(&mut self, op: Unary, a: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
            Unary::ToFloat => ins.fcvt_from_sint(types::F32X4, a),
            Unary::ToInteger if cfg!(target_arch = "x86_64") => ins.x86_cvtt2dq(types::I32X4, a),
            Unary::ToInteger => ins.fcvt_to_sint_sat(types::I32X4, a),
            Unary::Clz | Unary::Popcount => unreachable!("{op:?} needs a wider target"),
        }
    }
}
