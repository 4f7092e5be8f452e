//! The table of inputs, and the statements that read them.

use cmm_lang::typed::{ExprId, ExprKind, InputId, Program, StmtKind, VarId};
use cmm_vm::bytecode::{BinaryOp, Input, InputType};
use cmm_vm::ir::{Parameter, Source};
use cmm_vm::{Scalar, Type};

use super::axes::axes_of;
use super::builder::Builder;
use super::shared::{is_array, scalar_of};
use crate::ir::{Kind, Operand, Pure};

/// An input that is not required has the default of its first read. The lengths of its axes follow it.
pub fn table(tree: &Program) -> Vec<Input> {
    let mut defaults = vec![None; tree.inputs.len()];
    for stmt in &tree.stmts {
        if let StmtKind::Input { input, default: Some(default), .. } = stmt.kind
            && !tree[input].required
        {
            defaults[input.index()].get_or_insert(default);
        }
    }
    let mut inputs = Vec::new();
    for (input, default) in tree.inputs.iter().zip(defaults) {
        let scalar = scalar_of(input.ty);
        let ty = if is_array(input.ty) { InputType::Array(scalar) } else { InputType::Scalar(scalar) };
        inputs.push(Input { name: input.name.clone(), ty, default: default.map(|default| packed(tree, default)) });
        inputs.extend(axes_of(input.ty).map(|axis| Input {
            name: Input::axis_name(&input.name, axis),
            ty: InputType::Scalar(Scalar::Int),
            default: default.map(|default| lengths(tree, default)[axis].to_le_bytes().into()),
        }));
    }
    inputs
}

/// The number in that table of each of the tree's inputs.
pub fn numbers(table: &[Input]) -> Vec<u32> {
    (0..).zip(table).filter(|(_, input)| !input.is_axis()).map(|(number, _)| number).collect()
}

/// The lengths of a default's axes, if it has several.
fn lengths(tree: &Program, default: ExprId) -> &[u32] {
    if let ExprKind::Data(data) = tree[default].kind { &tree[data].axes } else { &[] }
}

fn packed(tree: &Program, default: ExprId) -> Vec<u8> {
    match tree[default].kind {
        ExprKind::Value(value) => value.to_bits().to_le_bytes()[..value.ty().size()].to_vec(),
        ExprKind::Data(data) => tree[data].bytes.clone(),
        _ => unreachable!("a default is a constant"),
    }
}

impl Builder<'_, '_> {
    pub fn read_input(&mut self, variable: VarId, input: InputId, default: Option<ExprId>) {
        let input = self.shared.input_numbers[input.index()];
        let listed = self.shared.program.tables.inputs[input as usize].default.as_ref();
        // Defaults with the same elements may differ in shape.
        let differs = |listed: &Vec<u8>, own| *listed != packed(self.tree, own) || self.tree[own].ty.rank() > 1;
        let own_default = default.filter(|&own| listed.is_some_and(|listed| differs(listed, own)));
        let own_default = own_default
            .map(|default| (default, self.compute(Pure::Parameter(Parameter::Given(input)), &[], Type::I32)));

        let ty = self.tree[variable].ty;
        if !is_array(ty) {
            let ty = scalar_of(ty).slot_type();
            let mut value = self.compute(Pure::Parameter(Parameter::Input(input)), &[], ty);
            if let Some((default, given)) = own_default {
                let default = self.scalar(default);
                value = self.compute(Pure::Select, &[given, value, default], ty);
            }
            let home = self.home(variable);
            return self.write(home, 0, &[value]);
        }

        let array = self.array_variable(variable);
        let done = self.function.new_label();
        if let Some((default, given)) = own_default
            && let ExprKind::Data(data) = self.tree[default].kind
        {
            let is_given = self.function.new_label();
            self.branch_if(given, BinaryOp::Ne, Operand::int(0), is_given);
            let constant = self.shared.constant(data);
            self.emit(Kind::Share(array.elements, Source::Constant(constant)), &[]);
            for (&axis, &length) in array.axes.iter().zip(&self.tree[data].axes) {
                self.emit(Kind::Resize(axis), &[Operand::int(length as i32)]);
            }
            self.jump(done);
            self.place(is_given);
        }
        self.emit(Kind::Share(array.elements, Source::Input(input)), &[]);
        for (number, &axis) in (input + 1..).zip(&array.axes) {
            let length = self.compute(Pure::Parameter(Parameter::Input(number)), &[], Type::I32);
            self.emit(Kind::Resize(axis), &[length]);
        }
        self.place(done);
    }
}
