//! Arrays of several axes.
//!
//! Such an array is its elements by row and, for each axis, an array of as many bytes as the axis is long. Loading from
//! one of those is the check of an index. So a shape is passed, captured and saved as any array is, and what the
//! optimiser and the engines do to drop the checks of flat indices serves each axis too.

use std::ops::Range;

use cmm_lang::typed::{self, Element};
use cmm_vm::Type;
use cmm_vm::bytecode::{ArrayRef, BinaryOp, Site};
use smallvec::SmallVec;

use super::arrays::Tail;
use super::builder::Builder;
use super::variables::Home;
use crate::ir::{Bounds, Kind, Operand, Pure};

/// The type of the array that stands for an axis.
pub const AXIS: typed::Type = typed::Type::Array(Element::Scalar(typed::Scalar::Bool), 1);

/// The axes that need arrays of their own.
pub fn axes_of(ty: typed::Type) -> Range<usize> {
    0..if ty.rank() > 1 { ty.rank() } else { 0 }
}

/// An array of the source, as arrays of the bytecode.
#[derive(Clone)]
pub struct Shaped {
    pub elements: ArrayRef,
    /// There are none if it has only one axis.
    pub axes: SmallVec<[ArrayRef; 4]>,
}

impl Shaped {
    pub fn parts(&self) -> impl Iterator<Item = ArrayRef> + use<> {
        std::iter::once(self.elements).chain(self.axes.clone())
    }
}

impl Builder<'_, '_> {
    pub fn length_of(&mut self, array: ArrayRef) -> Operand {
        self.compute(Pure::Length(array), &[], Type::I32)
    }

    /// The length of each axis, also if there is only one.
    pub fn lengths_of(&mut self, array: &Shaped) -> Vec<Operand> {
        let axes = if array.axes.is_empty() { std::slice::from_ref(&array.elements) } else { &array.axes };
        axes.iter().map(|&axis| self.length_of(axis)).collect()
    }

    /// The element with these indices. Those of several axes are checked here, and a lone one where it is used.
    pub fn element(&mut self, array: &Shaped, ty: typed::Type, indices: &[Operand]) -> Home {
        for (axis, (&stand_in, &index)) in array.axes.iter().zip(indices).enumerate() {
            self.check_index(stand_in, index, Some(axis));
        }
        let index = match indices {
            &[index] => index,
            _ => {
                let lengths = self.lengths_of(array);
                self.flat_index(indices, &lengths)
            }
        };
        Home::Element { array: array.elements, layout: self.shared.layout(ty), index }
    }

    /// Traps unless the index lies within an array of the type [`AXIS`].
    pub fn check_index(&mut self, stand_in: ArrayRef, index: Operand, axis: Option<usize>) {
        let (plain, sites) = (self.site, &mut self.shared.program.tables.sites);
        self.site = sites.number(Site { axis: axis.map(|axis| axis as u8), ..sites[plain] });
        self.compute(Pure::Load(stand_in, 0, Bounds::Unknown), &[index], Type::I32);
        self.site = plain;
    }

    /// The position by row that indices give, which are known to be within these lengths.
    pub fn flat_index(&mut self, indices: &[Operand], lengths: &[Operand]) -> Operand {
        let mut flat = None;
        for (&index, &length) in indices.iter().zip(lengths) {
            let index = self.convert(index, Type::I32);
            let before = flat.map(|flat| self.binary(BinaryOp::Mul, flat, length));
            flat = Some(before.map_or(index, |before| self.binary(BinaryOp::Add, before, index)));
        }
        flat.unwrap_or(Operand::int(0))
    }

    /// The product of some lengths, in which a negative one counts as 0. It traps above `limit`, naming `what` has them.
    pub fn count_elements(&mut self, lengths: &[Operand], limit: u32, what: &str) -> Operand {
        let past_limit = Operand::integer(Type::I64, i64::from(limit) + 1);
        let mut count = Operand::integer(Type::I64, 1);
        for &length in lengths {
            let length = self.binary(BinaryOp::Max, length, Operand::int(0));
            let length = self.convert(length, Type::I64);
            let product = self.binary(BinaryOp::Mul, count, length);
            count = self.binary(BinaryOp::Min, product, past_limit);
        }
        let message = format!("{what} has at most {limit} elements, and these lengths give more");
        self.fail_unless(message, |builder, fine| builder.branch_if(count, BinaryOp::Lt, past_limit, fine));
        self.convert(count, Type::I32)
    }

    /// Gives an array these lengths. Its elements keep their positions by row.
    pub fn set_lengths(&mut self, array: &Shaped, lengths: &[Operand]) {
        let count = match lengths {
            &[length] => length,
            _ => self.count_elements(lengths, i32::MAX as u32, "an array"),
        };
        array.axes.iter().zip(lengths).for_each(|(&axis, &length)| self.emit(Kind::Resize(axis), &[length]));
        self.emit(Kind::Resize(array.elements), &[count]);
    }

    /// Gives an array these lengths. Its elements keep their indices.
    pub fn resize(&mut self, array: &Shaped, ty: typed::Type, lengths: &[Operand]) {
        if array.axes.is_empty() {
            return self.set_lengths(array, lengths);
        }
        // If the rows keep their lengths, no element moves, and none is set aside.
        let before = self.lengths_of(array);
        let old = self.temporary_array(typed::Type::Array(ty.element().expect("it is an array"), 1));
        let (differ, done) = (self.function.new_label(), self.function.new_label());
        for (&before, &after) in before.iter().zip(lengths).skip(1) {
            self.branch_if(before, BinaryOp::Ne, after, differ);
        }
        self.jump(done);
        self.place(differ);
        self.copy_elements(array.elements, old.array.elements, Tail::Dropped);
        self.emit(Kind::Clear(array.elements), &[]);
        self.place(done);
        self.set_lengths(array, lengths);

        let (count, layout) = (self.length_of(old.array.elements), self.shared.layout(ty));
        self.for_each_index(count, |builder, position| {
            let dropped = builder.function.new_label();
            let (mut indices, mut rest) = (before.clone(), position);
            for axis in (0..lengths.len()).rev() {
                indices[axis] = builder.binary(BinaryOp::Rem, rest, before[axis]);
                rest = builder.binary(BinaryOp::Div, rest, before[axis]);
                builder.branch_if(indices[axis], BinaryOp::Ge, lengths[axis], dropped);
            }
            let mut values = Vec::new();
            let from = Home::Element { array: old.array.elements, layout, index: position };
            builder.read(from, 0..builder.width(ty), &mut values);
            let index = builder.flat_index(&indices, lengths);
            builder.write(Home::Element { array: array.elements, layout, index }, 0, &values);
            builder.place(dropped);
        });
        self.release(old);
    }
}
