//! Named outputs and tallies. Both are plain output, of a [`Key`] and then a value.

use std::collections::HashMap;

use cmm_lang::Span;
use cmm_lang::typed::{self, ExprId, OutputId};
use cmm_vm::bytecode::rules::MAX_TALLY_CELLS;
use cmm_vm::bytecode::{BinaryOp, NamedOutput, UnaryOp};
use cmm_vm::ir::Channel;
use cmm_vm::output::Key;
use cmm_vm::{Scalar, Type};

use super::axes::{AXIS, Shaped};
use super::builder::Builder;
use super::shared::{is_array, scalar_of};
use super::variables::Home;
use crate::ir::{Global, Kind, Operand, Pure};

pub fn table(tree: &typed::Program) -> Vec<NamedOutput> {
    let mut groups = HashMap::new();
    let entry = |(number, output): (u32, &typed::NamedOutput)| NamedOutput {
        group: *groups.entry(output.places.clone()).or_insert(number),
        name: output.name.clone(),
        scalar: scalar_of(output.ty),
        rank: output.ty.rank() as u8,
        is_tally: output.is_tally,
    };
    (0..).zip(&tree.outputs).map(entry).collect()
}

fn key(key: Key) -> Operand {
    Operand::integer(Type::I64, key.to_long())
}

impl Builder<'_, '_> {
    fn output_pair(&mut self, key: Operand, scalar: Scalar, value: Operand) {
        self.emit(Kind::Emit(Channel::Output, Scalar::Long), &[key]);
        self.emit(Kind::Emit(Channel::Output, scalar), &[value]);
    }

    fn element_key(&mut self, output: OutputId, index: Operand) -> Operand {
        let index = self.convert(index, Type::I64);
        self.binary(BinaryOp::Add, index, key(Key::Element(output.0, 0)))
    }

    fn output_lengths(&mut self, output: OutputId, lengths: &[Operand]) {
        (0..)
            .zip(lengths)
            .for_each(|(axis, &length)| self.output_pair(key(Key::Axis(output.0, axis)), Scalar::Int, length));
    }

    pub fn named_output(&mut self, values: &[(ExprId, Vec<OutputId>)], span: Span) {
        if let [(array, outputs)] = values
            && is_array(self.tree[*array].ty)
        {
            let ty = self.tree[*array].ty;
            return self.with_array(*array, span, &mut |builder, array| builder.output_array(array, ty, outputs));
        }
        let mut scalars = Vec::new();
        values.iter().for_each(|&(value, _)| self.append_values(value, &mut scalars));
        self.at(span);
        for (&output, value) in values.iter().flat_map(|(_, outputs)| outputs).zip(scalars) {
            self.output_pair(key(Key::Element(output.0, 0)), scalar_of(self.tree[output].ty), value);
        }
    }

    /// Each field of the elements goes to an output of its own.
    fn output_array(&mut self, array: &Shaped, ty: typed::Type, outputs: &[OutputId]) {
        let (lengths, count, layout) = (self.lengths_of(array), self.length_of(array.elements), self.shared.layout(ty));
        outputs.iter().for_each(|&output| self.output_lengths(output, &lengths));
        self.for_each_index(count, |builder, index| {
            let mut fields = Vec::new();
            builder.read(Home::Element { array: array.elements, layout, index }, 0..builder.width(ty), &mut fields);
            for (&output, value) in outputs.iter().zip(fields) {
                let key = builder.element_key(output, index);
                builder.output_pair(key, scalar_of(builder.tree[output].ty), value);
            }
        });
    }

    /// Where a tally's lengths are kept. Unlike an array's they are scalars, as its cells take no memory here.
    fn home_of_lengths(&mut self, tally: OutputId) -> Home {
        let (globals, rank) = (&mut self.shared.program.globals, self.tree[tally].ty.rank());
        Home::Globals(*self.shared.tally_lengths.entry(tally).or_insert_with(|| {
            globals.extend(std::iter::repeat_n(Global { ty: Type::I32, scoped: false }, rank));
            (globals.len() - rank) as u32
        }))
    }

    fn tally_lengths(&mut self, tally: OutputId) -> Vec<Operand> {
        let (home, mut lengths) = (self.home_of_lengths(tally), Vec::new());
        self.read(home, 0..self.tree[tally].ty.rank() as u32, &mut lengths);
        lengths
    }

    pub fn declare_tallies(&mut self, tallies: &[OutputId], lengths: &[Operand]) {
        self.count_elements(lengths, MAX_TALLY_CELLS, "a tally");
        for &length in lengths {
            self.trap_if_negative(length, length, |_, _| {});
        }
        for &tally in tallies {
            let home = self.home_of_lengths(tally);
            self.write(home, 0, lengths);
        }
    }

    /// If `test` is negative, makes an array of this length and lets `misuse` have it. One of the two then traps, just as
    /// it would for a variable.
    fn trap_if_negative(&mut self, test: Operand, length: Operand, misuse: impl FnOnce(&mut Self, &Shaped)) {
        let fine = self.function.new_label();
        self.branch_if(test, BinaryOp::Ge, Operand::zero(self.function.type_of(test)), fine);
        let held = self.temporary_array(AXIS);
        self.set_lengths(&held.array, &[length]);
        misuse(self, &held.array);
        // This is never reached, and tells the optimiser that nothing after it is.
        let message = self.shared.program.tables.strings.number(String::new());
        self.emit(Kind::Fail(message), &[]);
        self.release(held);
        self.place(fine);
    }

    pub fn add_to_tally(&mut self, tally: OutputId, indices: &[ExprId], value: ExprId, subtracts: bool, span: Span) {
        let indices = self.scalars(indices);
        let lengths = self.at(span).tally_lengths(tally);
        for (axis, (&index, &length)) in indices.iter().zip(&lengths).enumerate() {
            let last = self.binary(BinaryOp::Sub, length, Operand::int(1));
            let last = self.convert(last, self.function.type_of(index));
            let room = self.binary(BinaryOp::Sub, last, index);
            let either = self.binary(BinaryOp::Or, index, room);
            let axis = (lengths.len() > 1).then_some(axis);
            self.trap_if_negative(either, length, |builder, array| builder.check_index(array.elements, index, axis));
        }
        let cell = self.flat_index(&indices, &lengths);
        let (key, scalar) = (self.element_key(tally, cell), scalar_of(self.tree[tally].ty));
        let (value, ty) = (self.scalar(value), scalar.slot_type());
        self.at(span);
        if !subtracts {
            self.output_pair(key, scalar, value);
        } else if ty.is_integer() {
            // The least integer has no negative, but its complement and 1 add up to that.
            let complement = self.binary(BinaryOp::Xor, value, Operand::integer(ty, -1));
            self.output_pair(key, scalar, complement);
            self.output_pair(key, scalar, Operand::integer(ty, 1));
        } else {
            let negative = self.compute(Pure::Unary(UnaryOp::Neg), &[value], ty);
            self.output_pair(key, scalar, negative);
        }
    }

    /// A microtask does this last, as its first output ends the set-up that all microtasks share.
    pub fn output_tally_lengths(&mut self) {
        let tree = self.tree;
        for (tally, output) in (0..).map(OutputId).zip(&tree.outputs).filter(|(_, output)| output.is_tally) {
            let lengths = self.at(output.span).tally_lengths(tally);
            self.output_lengths(tally, &lengths);
        }
    }
}
