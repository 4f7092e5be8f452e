//! The table of inputs, and the statements that read them.

use cmm_lang::typed::{ExprId, ExprKind, InputId, Program, StmtKind, VarId};
use cmm_vm::Type;
use cmm_vm::bytecode::{BinaryOp, Input, InputType};
use cmm_vm::ir::{Parameter, Source};

use super::builder::Builder;
use super::shared::is_array;
use super::shared::scalar_of;
use crate::ir::{Kind, Operand, Pure};

/// An input that is not required has the default of its first read.
pub fn table(tree: &Program) -> Vec<Input> {
    let mut inputs: Vec<_> = (tree.inputs.iter())
        .map(|input| {
            let scalar = scalar_of(input.ty);
            let ty = if is_array(input.ty) { InputType::Array(scalar) } else { InputType::Scalar(scalar) };
            Input { name: input.name.clone(), ty, default: None }
        })
        .collect();
    for stmt in &tree.stmts {
        if let StmtKind::Input { input, default: Some(default), .. } = stmt.kind
            && !tree[input].required
        {
            inputs[input.index()].default.get_or_insert_with(|| packed(tree, default));
        }
    }
    inputs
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
        let listed = self.shared.program.tables.inputs[input.index()].default.as_ref();
        let own_default = default.filter(|default| listed.is_some_and(|listed| *listed != packed(self.tree, *default)));
        let own_default = own_default
            .map(|default| (default, self.compute(Pure::Parameter(Parameter::Given(input.0)), &[], Type::I32)));

        let ty = self.tree[variable].ty;
        if !is_array(ty) {
            let ty = scalar_of(ty).slot_type();
            let mut value = self.compute(Pure::Parameter(Parameter::Input(input.0)), &[], ty);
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
            self.emit(Kind::Share(array, Source::Constant(constant)), &[]);
            self.jump(done);
            self.place(is_given);
        }
        self.emit(Kind::Share(array, Source::Input(input.0)), &[]);
        self.place(done);
    }
}
