//! Shows the variables of one line just before it traps.
//!
//! Optimised code no longer has the variables. So a microtask that has trapped is compiled again with these tests in that
//! line, and run once more, which costs a job that does not trap nothing.

use cmm_lang::typed::{self, Element, ExprKind, VarId};
use cmm_vm::Scalar;
use cmm_vm::bytecode::{ArrayRef, BinaryOp, DebugMark};
use cmm_vm::ir::Channel;

use super::builder::Builder;
use super::shared::{deeper, is_array, scalar};
use super::variables::Home;
use crate::ir::{Kind, Operand, Pure};

/// The most variables that are shown, and the most scalars of a struct.
const MAX_SHOWN: usize = 16;

/// The variables that a line mentions, from left to right.
pub fn variables_in(tree: &typed::Program, (file, line): (u32, u32)) -> Vec<VarId> {
    let in_line = tree.exprs.iter().filter(|expr| expr.span.file.0 == file && tree.line(expr.span) == line);
    let mut mentions: Vec<_> = (in_line.filter(|expr| expr.ty.element().is_some()))
        .filter_map(|expr| if let ExprKind::Variable(id) = expr.kind { Some((expr.span.start, id)) } else { None })
        .collect();
    mentions.sort_unstable();
    let mut variables = Vec::new();
    for (_, id) in mentions {
        if variables.len() < MAX_SHOWN && !variables.contains(&id) {
            variables.push(id);
        }
    }
    variables
}

impl Builder<'_, '_> {
    fn is_watched(&self) -> bool {
        self.shared.options.watched_line.is_some_and(|watched| {
            let site = self.shared.program.tables.sites[self.site];
            watched == (site.file, site.line)
        })
    }

    /// Shows the variables if this instruction, which comes next, would trap.
    pub fn watch(&mut self, kind: &Kind, operands: &[Operand]) {
        if !self.is_watched() {
            return;
        }
        let (fine, traps) = (self.function.new_label(), self.function.new_label());
        match *kind {
            Kind::Set(_, Pure::Load(array, ..)) | Kind::Store(array, ..) => {
                let (length, ty) = (self.length_of(array), self.function.type_of(operands[0]));
                let length = self.convert(length, ty);
                self.branch_if(operands[0], BinaryOp::Lt, Operand::zero(ty), traps);
                self.branch_if(operands[0], BinaryOp::Lt, length, fine);
            }
            Kind::Set(result, Pure::Binary(BinaryOp::Div | BinaryOp::Rem))
                if self.function.locals[result.index()].is_integer() =>
            {
                self.branch_if(operands[1], BinaryOp::Ne, Operand::zero(self.function.type_of(operands[1])), fine);
            }
            Kind::Resize(_) => self.branch_if(operands[0], BinaryOp::Ge, Operand::int(0), fine),
            Kind::Fail(_) | Kind::FailRandom => {}
            Kind::Call(..) if self.shared.options.watches_calls => {}
            _ => return,
        }
        self.place(traps);
        self.show_variables();
        self.place(fine);
    }

    /// Shows those of the watched variables that exist here, if this is their line.
    pub fn show_variables(&mut self) {
        if !self.is_watched() {
            return;
        }
        for id in self.shared.watched.clone() {
            let variable = &self.tree[id];
            let is_outer = variable.owner.is_none_or(|owner| self.enclosing.contains_key(&owner))
                && self.function_of(variable.owner) != self.number;
            if !(self.declared.contains(&id) || variable.captured && is_outer) {
                continue;
            }
            if is_array(variable.ty) {
                self.show_lengths(id);
            } else if let Some(element) =
                variable.ty.element().filter(|_| self.width(variable.ty) as usize <= MAX_SHOWN)
            {
                let home = self.home(id);
                self.show_fields(&variable.name, element, home, 0);
            }
        }
    }

    fn show_lengths(&mut self, id: VarId) {
        let (array, name) = (self.array_variable(id), &self.tree[id].name);
        for (axis, length) in self.lengths_of(&array).into_iter().enumerate() {
            let label =
                if array.axes.is_empty() { format!("length({name})") } else { format!("length({name}, {axis})") };
            self.show(&label, Scalar::Int, length);
        }
    }

    fn show_fields(&mut self, label: &str, element: Element, home: Home, offset: u32) {
        match element {
            Element::Scalar(ty) => {
                let mut value = Vec::new();
                self.read(home, offset..offset + 1, &mut value);
                self.show(label, scalar(ty), value[0]);
            }
            Element::Struct(id) => {
                for field in &self.tree[id].fields {
                    deeper(|| {
                        self.show_fields(&format!("{label}.{}", field.name), field.ty, home, offset + field.offset)
                    });
                }
            }
        }
    }

    fn show(&mut self, label: &str, scalar: Scalar, value: Operand) {
        let label = self.shared.constant_of(typed::Type::TEXT, label.bytes().map(u64::from));
        self.emit(Kind::EmitText(Channel::Debug, ArrayRef::Constant(label)), &[]);
        self.emit(Kind::Emit(Channel::Debug, scalar), &[value]);
        self.emit(Kind::Mark(DebugMark::End), &[]);
    }
}
