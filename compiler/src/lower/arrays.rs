//! Whole arrays: temporary ones, copies and output.

use cmm_lang::Span;
use cmm_lang::typed::{self, Expr, ExprId, ExprKind};
use cmm_vm::Type;
use cmm_vm::bytecode::{ArrayRef, BinaryOp};
use cmm_vm::ir::{Channel, Source};

use super::axes::{AXIS, Shaped, axes_of};
use super::builder::Builder;
use super::variables::Home;
use crate::ir::{Array, Kind, Local, Operand, Pure};

/// A literal of more constant scalars than this is copied from a constant, not stored one by one.
const MAX_STORED_CONSTANTS: usize = 16;

/// An evaluated array, to be given to [`Builder::release`] after its last use.
#[must_use]
pub struct Held {
    pub array: Shaped,
    temporary: bool,
}

/// What becomes of the elements of a copy's target that lie past the end of its source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    Dropped,
    Kept,
}

impl Builder<'_, '_> {
    /// Evaluates an array for reading.
    pub fn hold_array(&mut self, id: ExprId) -> Held {
        let expr = &self.tree[id];
        match expr.kind {
            ExprKind::Variable(variable) => Held { array: self.array_variable(variable), temporary: false },
            ExprKind::Data(data) => {
                let elements = ArrayRef::Constant(self.shared.constant(data));
                let mut axis = |&length: &u32| self.shared.constant_of(AXIS, std::iter::repeat_n(0, length as usize));
                let axes = self.tree[data].axes.iter().map(|length| ArrayRef::Constant(axis(length))).collect();
                Held { array: Shaped { elements, axes }, temporary: false }
            }
            _ => {
                let held = self.temporary_array(expr.ty);
                self.copy_array(id, &held.array, Tail::Dropped, expr.span);
                held
            }
        }
    }

    /// Evaluates an array that the callee may change.
    pub fn array_argument(&mut self, id: ExprId) -> Held {
        let held = self.hold_array(id);
        let ArrayRef::Constant(_) = held.array.elements else { return held };
        let mut copy = |part: ArrayRef| {
            let ArrayRef::Constant(constant) = part else { unreachable!("a constant's axes are constants") };
            let layout = self.shared.program.tables.constants[constant].layout;
            let copy = if self.shared.options.optimise {
                // An array of its own lets the optimiser see whether anything changes it.
                ArrayRef::Local(self.function.new_array(Array { copy_of: Some(constant), ..Array::new(layout) }))
            } else {
                self.spare_array(layout)
            };
            self.at(self.tree[id].span).emit(Kind::Share(copy, Source::Constant(constant)), &[]);
            copy
        };
        let array =
            Shaped { elements: copy(held.array.elements), axes: held.array.axes.into_iter().map(copy).collect() };
        Held { array, temporary: true }
    }

    pub fn temporary_array(&mut self, ty: typed::Type) -> Held {
        let mut spare = |ty| {
            let layout = self.shared.layout(ty);
            self.spare_array(layout)
        };
        Held {
            array: Shaped { elements: spare(ty), axes: axes_of(ty).map(|_| spare(AXIS)).collect() },
            temporary: true,
        }
    }

    fn spare_array(&mut self, layout: u32) -> ArrayRef {
        let spare = self.spare_arrays.get_mut(&layout).and_then(Vec::pop);
        ArrayRef::Local(spare.unwrap_or_else(|| self.function.new_array(Array::new(layout))))
    }

    pub fn release(&mut self, held: Held) {
        for part in held.array.parts().filter(|_| held.temporary) {
            self.emit(Kind::Clear(part), &[]);
            if let ArrayRef::Local(number) = part
                && let Array { layout, copy_of: None, .. } = self.function.arrays[number as usize]
            {
                self.spare_arrays.entry(layout).or_default().push(number);
            }
        }
    }

    /// Runs `lower` on each array that a `?:` can choose, in the arm that chooses it.
    fn for_each_choice(&mut self, id: ExprId, lower: &mut dyn FnMut(&mut Self, ExprId)) {
        match self.tree[id].kind {
            ExprKind::Conditional { condition, then, otherwise } => {
                self.choose(condition, [then, otherwise], &mut |builder, arm| builder.for_each_choice(arm, lower));
            }
            _ => lower(self, id),
        }
    }

    /// Evaluates an array, without copying one that a `?:` chooses, and lets `lower` read it at `span`.
    pub fn with_array(&mut self, id: ExprId, span: Span, lower: &mut dyn FnMut(&mut Self, &Shaped)) {
        self.for_each_choice(id, &mut |builder, choice| {
            let held = builder.hold_array(choice);
            lower(builder.at(span), &held.array);
            builder.release(held);
        });
    }

    pub fn length(&mut self, call: &Expr, array: ExprId, axis: Option<usize>) -> Operand {
        let length = self.function.new_local(Type::I32);
        self.with_array(array, call.span, &mut |builder, array| {
            let measured = axis.map_or(array.elements, |axis| array.axes[axis]);
            builder.emit(Kind::Set(length, Pure::Length(measured)), &[])
        });
        length.into()
    }

    /// Evaluates `source`, and copies it over the start of `target`.
    pub fn copy_array(&mut self, source: ExprId, target: &Shaped, tail: Tail, span: Span) {
        self.for_each_choice(source, &mut |builder, choice| {
            if let ExprKind::Array(elements, lengths) = &builder.tree[choice].kind {
                builder.copy_literal(elements, builder.tree[choice].ty, target.elements, tail, span);
                for (&axis, &length) in target.axes.iter().zip(lengths) {
                    builder.emit(Kind::Resize(axis), &[Operand::int(length as i32)]);
                }
                return;
            }
            builder.with_array(choice, span, &mut |builder, from| {
                builder.copy_elements(from.elements, target.elements, tail);
                for (&to, &from) in target.axes.iter().zip(&from.axes) {
                    let length = builder.length_of(from);
                    builder.emit(Kind::Resize(to), &[length]);
                }
            });
        });
    }

    fn copy_literal(&mut self, elements: &[ExprId], ty: typed::Type, target: ArrayRef, tail: Tail, span: Span) {
        let mut values = Vec::new();
        elements.iter().for_each(|element| super::shared::deeper(|| self.append_values(*element, &mut values)));
        self.at(span);
        let bits = values.iter().map(|value| if let Operand::Constant(_, bits) = value { Some(*bits) } else { None });
        if let Some(bits) = bits.collect::<Option<Vec<_>>>().filter(|bits| bits.len() > MAX_STORED_CONSTANTS) {
            let constant = self.shared.constant_of(ty, bits.into_iter());
            return self.copy_elements(ArrayRef::Constant(constant), target, tail);
        }
        self.make_room(target, Operand::int(elements.len() as i32), tail);
        let layout = self.shared.layout(ty);
        for (index, fields) in (0..).map(Operand::int).zip(values.chunks(self.width(ty) as usize)) {
            self.write(Home::Element { array: target, layout, index }, 0, fields);
        }
    }

    fn make_room(&mut self, target: ArrayRef, mut length: Operand, tail: Tail) {
        if tail == Tail::Kept {
            let present = self.compute(Pure::Length(target), &[], Type::I32);
            length = self.binary(BinaryOp::Max, length, present);
        }
        self.emit(Kind::Resize(target), &[length]);
    }

    /// The copy is a loop in the bytecode, so that a pause can land in the middle of it.
    pub fn copy_elements(&mut self, from: ArrayRef, to: ArrayRef, tail: Tail) {
        let length = self.compute(Pure::Length(from), &[], Type::I32);
        self.make_room(to, length, tail);
        self.count_up_to(length, |builder, next| builder.emit(Kind::CopyPiece { to, from, next }, &[next.into()]));
    }

    /// Repeats `advance` while its index, which starts at 0, is below `length`.
    fn count_up_to(&mut self, length: Operand, advance: impl FnOnce(&mut Self, Local)) {
        let (head, done) = (self.function.new_label(), self.function.new_label());
        let index = self.function.new_local(Type::I32);
        self.set(index, Operand::int(0));
        self.branch_if(index.into(), BinaryOp::Ge, length, done);
        self.emit(Kind::Loop(head), &[]);
        advance(self, index);
        self.branch_if(index.into(), BinaryOp::Lt, length, head);
        self.place(done);
    }

    /// Repeats `body` for each index from 0 up to `length`.
    pub fn for_each_index(&mut self, length: Operand, body: impl FnOnce(&mut Self, Operand)) {
        self.count_up_to(length, |builder, index| {
            body(builder, index.into());
            builder.emit(Kind::Set(index, Pure::Binary(BinaryOp::Add)), &[index.into(), Operand::int(1)]);
        });
    }

    /// Sends out the scalars of a value of type `ty`, or of one element of that array type.
    pub fn send_values(&mut self, channel: Channel, ty: typed::Type, values: &[Operand]) {
        let grouped = channel == Channel::Debug && matches!(ty.element(), Some(typed::Element::Struct(_)));
        self.group(grouped, |builder| {
            for (scalar, value) in builder.shared.fields(ty).to_vec().into_iter().zip(values) {
                builder.emit(Kind::Emit(channel, scalar), &[*value]);
            }
        });
    }

    pub fn send_array(&mut self, channel: Channel, ty: typed::Type, array: ArrayRef) {
        if ty == typed::Type::TEXT {
            return self.emit(Kind::EmitText(channel, array), &[]);
        }
        let layout = self.shared.layout(ty);
        self.group(channel == Channel::Debug, |builder| {
            let length = builder.compute(Pure::Length(array), &[], Type::I32);
            builder.for_each_index(length, |builder, index| {
                let mut values = Vec::new();
                builder.read(Home::Element { array, layout, index }, 0..builder.width(ty), &mut values);
                builder.send_values(channel, ty, &values);
            });
        });
    }

    fn group(&mut self, marked: bool, send: impl FnOnce(&mut Self)) {
        use cmm_vm::bytecode::DebugMark::{Close, Open};
        if marked {
            self.emit(Kind::Mark(Open), &[]);
        }
        send(self);
        if marked {
            self.emit(Kind::Mark(Close), &[]);
        }
    }
}
