//! Loads and stores of elements. A lane that is not active reads the first element, and writes to a spare one.

use super::{Elements, Input, Translator};
use crate::Type::{self, I32};
use crate::bytecode::{ArrayRef, BinaryOp};
use crate::ir::Field;
use crate::lanes::inline::{ArrayId, Storage};
use crate::lanes::rows::Rows;
use crate::simd::context::Offset;
use crate::simd::ir::{Address, Binary, Builder, Condition, Op, Value, Width};
use crate::simd::target::Isa;
use crate::simd::values::{Mask, Parts, Val};

/// Where an array's elements are.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Shared(Elements),
    Interleaved(ArrayId),
}

impl Translator<'_> {
    pub(super) fn place(&self, array: ArrayId) -> Place {
        match self.program.arrays[array].storage {
            Storage::Fixed => Place::Shared(Elements::Initial(array)),
            Storage::View(source) => Place::Shared(Elements::Source(source)),
            Storage::Interleaved => Place::Interleaved(array),
        }
    }

    /// Gives up unless the index is within the array, and gives it as an `int`.
    fn check_index(&mut self, array: ArrayId, ty: Type, index: &Val) -> Val {
        let length = self.length(array);
        let length = self.b.convert(I32, ty, &length);
        let is_outside = self.b.compare(Condition::NotBelow, ty, index, &length);
        self.give_up_if(&is_outside);
        self.b.convert(ty, I32, index)
    }

    pub(super) fn checked_load(&mut self, field: Field, ty: Type, index: &Val) -> Val {
        self.skip_if_empty();
        let array = self.program.array(self.frame(), field.array);
        let (place, length, mask) = (self.place(array), self.length(array), self.mask());
        let gather = |this: &mut Self| {
            let index = this.check_index(array, ty, index);
            this.look_up(field, &index).unwrap_or_else(|| this.load(place, field, &index, &mask))
        };
        let (Place::Shared(elements), false) = (place, matches!(field.array, ArrayRef::Constant(_))) else {
            return gather(self);
        };
        let scattered = |this: &mut Self| match this.repeat((index, ty), &length) {
            Some(repeat) => this.load_repeated(repeat, elements, field, (index, ty), &length),
            None => gather(this),
        };
        if length.is_uniform() && self.may_be_neighbours(field, index) {
            self.load_neighbours(elements, field, (index, ty), &length, scattered)
        } else {
            scattered(self)
        }
    }

    pub(super) fn checked_store(&mut self, field: Field, ty: Type, index: &Val, value: &Val) {
        self.skip_if_empty();
        let array = self.program.array(self.frame(), field.array);
        let (index, mask) = (self.check_index(array, ty, index), self.mask());
        let value =
            if field.scalar.size() == 1 { self.b.binary_with(BinaryOp::And, I32, value, 0xFF) } else { value.clone() };
        self.store(array, field, &index, &value, &mask);
    }

    /// The `int` index is within bounds in the lanes of the mask, of which there is one at least.
    pub(super) fn load(&mut self, place: Place, field: Field, index: &Val, mask: &Mask) -> Val {
        let (ty, bytes) = (field.scalar.slot_type(), field.scalar.size() as u8);
        match (place, index) {
            (Place::Shared(elements), &Val::Scalar(index)) => {
                let (base, (scale, factor)) = (self.input(Input::Address(elements)), split_stride(field.stride));
                let (index, address) = (
                    self.b.ir.scalar_with(Binary::Mul, index, factor.into()),
                    Address { scale, offset: field.offset as Offset },
                );
                match ty.is_integer() {
                    true => Val::Scalar(self.b.ir.guarded(Op::LoadScalar(bytes, address), &[base, index])),
                    false => Val::Splat(self.b.ir.guarded(Op::LoadSplat(Width::of(ty), address), &[base, index])),
                }
            }
            (Place::Shared(elements), _) => {
                let (zero, (scale, factor)) = (self.b.constant(I32, 0), split_stride(field.stride));
                let index = self.b.blend(I32, mask, index, &zero);
                if bytes == 1 && self.plan.target.isa != Isa::Portable {
                    return self.gather_bytes(elements, field, &index);
                }
                let (base, index) = (
                    self.input(Input::Address(elements)),
                    self.b.binary_with(BinaryOp::Mul, I32, &index, factor.into()),
                );
                self.gather(bytes, Address { scale, offset: field.offset as Offset }, base, &index, Builder::guarded)
            }
            (Place::Interleaved(array), &Val::Scalar(index)) => {
                let (operands, addresses) = self.row(array, field, index);
                Val::Lanes(
                    addresses.into_iter().map(|address| self.b.ir.effect(Op::Load(address), &operands)).collect(),
                )
            }
            (Place::Interleaved(array), _) => {
                let (base, distances, offset) = self.distances(array, field, index, mask);
                self.gather(bytes.max(4), Address { scale: 1, offset }, base, &distances, Builder::effect)
            }
        }
    }

    /// As for a load. A byte's value has no higher bits.
    pub(super) fn store(&mut self, array: ArrayId, field: Field, index: &Val, value: &Val, mask: &Mask) {
        let ty = field.scalar.slot_type();
        let (width, values) = (Width::of(ty), self.b.parts(value, ty));
        if let Val::Scalar(index) = *index {
            let ([base, index], addresses) = self.row(array, field, index);
            for ((address, value), mask) in addresses.into_iter().zip(values).zip(self.b.mask_parts(mask, width)) {
                self.b.ir.effect(Op::StoreWhere(width, address), &[base, index, value, mask]);
            }
        } else {
            let (base, distances, offset) = self.distances(array, field, index, mask);
            for (distances, value) in self.index_parts(width, &distances).into_iter().zip(values) {
                self.b.ir.effect(Op::Scatter(width, offset), &[base, distances, value]);
            }
        }
    }

    /// The addresses of the parts of a field, for a uniform index.
    fn row(&mut self, array: ArrayId, field: Field, index: Value) -> ([Value; 2], Vec<Address>) {
        let rows = Rows::new(&self.program.arrays[array].layout, self.interface.lanes);
        let distance = self.b.ir.scalar_with(Binary::Mul, index, rows.element_bytes() as i64 / 8);
        let first = (rows.element_bytes() + rows.offset(field.offset)) as Offset;
        let parts = 0..self.b.part_count(Width::of(field.scalar.slot_type()));
        let addresses = parts.map(|part| Address { scale: 8, offset: first + self.b.part_offset(part) }).collect();
        ([self.input(Input::Rows(array)), distance], addresses)
    }

    /// A base, each lane's distance from it, and an offset, which together give the addresses of a field.
    fn distances(&mut self, array: ArrayId, field: Field, index: &Val, mask: &Mask) -> (Value, Val, Offset) {
        let rows = Rows::new(&self.program.arrays[array].layout, self.interface.lanes);
        let (element, spare) = (self.b.binary_with(BinaryOp::Add, I32, index, 1), self.b.constant(I32, 0));
        let element = self.b.blend(I32, mask, &element, &spare);
        let row = self.b.binary_with(BinaryOp::Mul, I32, &element, rows.element_bytes() as u64);
        let numbers = self.b.lane_numbers();
        let within = self.b.binary_with(BinaryOp::Mul, I32, &numbers, field.scalar.size().max(4) as u64);
        (
            self.input(Input::Rows(array)),
            self.b.binary(BinaryOp::Add, I32, &row, &within),
            rows.offset(field.offset) as Offset,
        )
    }

    /// Narrow indices, with a register for each of a value of this width.
    fn index_parts(&mut self, width: Width, indices: &Val) -> Parts {
        let parts = self.b.parts(indices, I32);
        match width {
            Width::Narrow => parts,
            Width::Wide => parts.into_iter().flat_map(|part| [part, self.b.ir.pure(Op::High, &[part])]).collect(),
        }
    }

    fn gather(
        &mut self,
        bytes: u8,
        address: Address,
        base: Value,
        indices: &Val,
        add: fn(&mut Builder, Op, &[Value]) -> Value,
    ) -> Val {
        let parts = self.index_parts(if bytes == 8 { Width::Wide } else { Width::Narrow }, indices);
        Val::Lanes(
            parts.into_iter().map(|part| add(&mut self.b.ir, Op::Gather(bytes, address), &[base, part])).collect(),
        )
    }

    /// The instruction loads four bytes, so near the end it starts earlier, and the wanted one is shifted down.
    fn gather_bytes(&mut self, elements: Elements, field: Field, index: &Val) -> Val {
        let (base, length) = (self.input(Input::Address(elements)), self.typed_input(Input::Length(elements), I32));
        let size = self.b.binary_with(BinaryOp::Mul, I32, &length, field.stride.into());
        let size = self.b.binary_with(BinaryOp::Max, I32, &size, 4);
        let last = self.b.binary_with(BinaryOp::Sub, I32, &size, 4);
        let wanted = self.b.binary_with(BinaryOp::Mul, I32, index, field.stride.into());
        let wanted = self.b.binary_with(BinaryOp::Add, I32, &wanted, field.offset.into());
        let start = self.b.binary(BinaryOp::Min, I32, &wanted, &last);
        let words = self.gather(4, Address { scale: 1, offset: 0 }, base, &start, Builder::guarded);
        let skipped = self.b.binary(BinaryOp::Sub, I32, &wanted, &start);
        let skipped = self.b.binary_with(BinaryOp::Shl, I32, &skipped, 3);
        let low = self.b.binary(BinaryOp::Ushr, I32, &words, &skipped);
        self.b.binary_with(BinaryOp::And, I32, &low, 0xFF)
    }
}

/// The scale that an address can have for a stride, and the factor that is left for the index.
fn split_stride(stride: u32) -> (u8, u32) {
    let scale = 1 << stride.trailing_zeros().min(3);
    (scale as u8, stride / scale)
}
