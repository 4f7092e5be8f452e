//! Statements, and the ends of the arrays that they declare.

use cmm_lang::Span;
use cmm_lang::typed::{self, ExprId, ExprKind, Place, Stmt, StmtId, StmtKind, VarId};
use cmm_vm::bytecode::{ArrayRef, DebugMark};
use cmm_vm::ir::Channel;

use super::arrays::{Held, Tail};
use super::axes::Shaped;
use super::builder::Builder;
use super::expression::arithmetic;
use super::shared::{deeper, is_array};
use super::variables::Home;
use crate::ir::{Kind, Label, Operand};

/// A loop's condition is written twice, so that an iteration takes one branch, if it has at most so many instructions.
const MAX_REPEATED_CONDITION: usize = 40;

/// A loop whose body is being lowered.
#[derive(Default)]
pub struct OpenLoop {
    on_break: Option<Label>,
    on_continue: Option<Label>,
    /// The arrays declared in it but in no inner loop. Clearing them all where `break` and `continue` land keeps the code
    /// linear, however many of those there are.
    arrays: Vec<ArrayRef>,
}

/// An evaluated argument of `debug`.
enum Shown {
    Values(Vec<Operand>),
    Array(Held),
}

impl Builder<'_, '_> {
    /// Lowers a function's outermost braces, whose arrays end with the frame.
    pub fn statements(&mut self, statements: &[StmtId]) {
        statements.iter().for_each(|id| deeper(|| self.statement(&self.tree[*id])));
    }

    fn block(&mut self, statements: &[StmtId]) {
        let (outer, visible) = (self.open_arrays.len(), self.declared.len());
        self.statements(statements);
        self.declared.truncate(visible);
        let declared = self.open_arrays.split_off(outer);
        self.clear_all(&declared);
    }

    fn clear_all(&mut self, arrays: &[ArrayRef]) {
        arrays.iter().for_each(|array| self.emit(Kind::Clear(*array), &[]));
    }

    fn statement(&mut self, stmt: &Stmt) {
        let span = stmt.span;
        self.at(span);
        match stmt.kind {
            StmtKind::Declare { variable, value } => {
                self.declare(variable, value, span);
                self.declared.push(variable);
            }
            StmtKind::DeclareArrays { ref variables, ref lengths } => {
                let lengths = self.scalars(lengths);
                for &variable in variables {
                    let array = self.at(span).declare_empty_array(variable);
                    self.set_lengths(&array, &lengths);
                }
                self.declared.extend(variables);
            }
            StmtKind::DeclareTallies { ref tallies, ref lengths } => {
                let lengths = self.scalars(lengths);
                self.at(span).declare_tallies(tallies, &lengths);
            }
            StmtKind::AddToTally { tally, ref indices, value, subtracts } => {
                self.add_to_tally(tally, indices, value, subtracts, span);
            }
            StmtKind::Assign { ref place, value } => {
                let (indices, values) = (self.scalars(&place.indices), self.values(value));
                let home = self.locate(place, &indices);
                self.write(home, place.offset, &values);
            }
            StmtKind::Update { ref place, op, value } => self.update(place, op, value, span),
            StmtKind::AssignArray { target, source } => {
                let target = self.array_variable(target);
                self.copy_array(source, &target, Tail::Dropped, span);
            }
            StmtKind::CopyInto { source, target } => {
                let target = self.array_variable(target);
                self.copy_array(source, &target, Tail::Kept, span);
            }
            StmtKind::Resize { array: variable, ref lengths } => {
                let (array, lengths, ty) =
                    (self.array_variable(variable), self.scalars(lengths), self.tree[variable].ty);
                self.at(span).resize(&array, ty, &lengths);
            }
            StmtKind::Evaluate(expr) => drop(self.values(expr)),
            StmtKind::If { condition, ref then, ref otherwise } => {
                self.choose(condition, [then, otherwise], &mut |builder, arm| builder.block(arm));
            }
            StmtKind::Loop { condition, ref body, ref step } => self.repeat(condition, body, step, span),
            StmtKind::Block(ref statements) => self.block(statements),
            StmtKind::Break | StmtKind::Continue => {
                let open = self.open_loops.last_mut().expect("the checker allows this only in a loop");
                let label = if let StmtKind::Break = stmt.kind { &mut open.on_break } else { &mut open.on_continue };
                let label = *label.get_or_insert_with(|| self.function.new_label());
                self.jump(label);
            }
            StmtKind::Return(value) => {
                let results = value.map_or_else(Vec::new, |value| self.values(value));
                self.at(span).leave(&results);
            }
            StmtKind::Input { variable, input, default } => self.read_input(variable, input, default),
            StmtKind::Output(value) => self.output(value, span),
            StmtKind::NamedOutput(ref values) => self.named_output(values, span),
            StmtKind::Assert { condition, ref message } => {
                let holds = self.function.new_label();
                self.branch(condition, true, holds);
                let message = self.shared.program.tables.strings.number(message.clone().unwrap_or_default());
                self.at(span).emit(Kind::Fail(message), &[]);
                self.place(holds);
            }
            StmtKind::Debug(ref arguments) => self.debug(arguments, span),
        }
    }

    fn declare(&mut self, variable: VarId, value: Option<ExprId>, span: Span) {
        match (is_array(self.tree[variable].ty), value) {
            (true, None) => drop(self.declare_empty_array(variable)),
            (true, Some(value)) => {
                let array = self.declare_array(variable);
                self.copy_array(value, &array, Tail::Dropped, span);
            }
            (false, None) => self.write_zero(variable),
            (false, Some(value)) => {
                let (home, values) = (self.home(variable), self.values(value));
                self.at(span).write(home, 0, &values);
            }
        }
    }

    fn declare_array(&mut self, variable: VarId) -> Shaped {
        let array = self.array_variable(variable);
        self.open_arrays.extend(array.parts());
        if let Some(open) = self.open_loops.last_mut() {
            open.arrays.extend(array.parts());
        }
        array
    }

    /// An array is cleared when its braces are left, so only a procedure that sees it can have filled it by now.
    fn declare_empty_array(&mut self, variable: VarId) -> Shaped {
        let array = self.declare_array(variable);
        if self.tree[variable].captured {
            array.parts().for_each(|part| self.emit(Kind::Clear(part), &[]));
        }
        array
    }

    /// Where a place with these indices is, in its variable as that is now.
    fn locate(&mut self, place: &Place, indices: &[Operand]) -> Home {
        self.at(place.span);
        if indices.is_empty() {
            return self.home(place.variable);
        }
        let array = self.array_variable(place.variable);
        self.element(&array, self.tree[place.variable].ty, indices)
    }

    fn update(&mut self, place: &Place, op: typed::BinaryOp, value: ExprId, span: Span) {
        let indices = self.scalars(&place.indices);
        let (home, mut old) = (self.locate(place, &indices), Vec::new());
        self.read(home, place.offset..place.offset + 1, &mut old);
        let value = self.scalar(value);
        let mut new = self.at(span).checked_binary(arithmetic(op), old[0], value);
        if place.ty == typed::Type::Scalar(typed::Scalar::Char) {
            self.check_char_step(new);
            new = self.low_byte(new);
        }
        let home = self.locate(place, &indices);
        self.write(home, place.offset, &[new]);
    }

    fn repeat(&mut self, condition: Option<ExprId>, body: &[StmtId], step: &[StmtId], span: Span) {
        let (head, done) = (self.function.new_label(), self.function.new_label());
        let (condition, body) = self.loop_condition(condition, body);
        let start = self.function.code.len();
        condition.into_iter().for_each(|(condition, goes_on)| self.branch(condition, !goes_on, done));
        let rotated = self.shared.options.optimise && self.function.code.len() - start <= MAX_REPEATED_CONDITION;
        let marker = self.at(span).instr(Kind::Loop(head), &[]);
        self.function.code.insert(if rotated { self.function.code.len() } else { start }, marker);

        self.open_loops.push(OpenLoop::default());
        self.block(body);
        let open = self.open_loops.pop().unwrap_or_default();
        self.at(span).land(open.on_continue, &open.arrays);
        self.block(step);
        match condition.filter(|_| rotated) {
            Some((condition, goes_on)) => self.branch(condition, goes_on, head),
            None => self.at(span).jump(head),
        }
        self.at(span).land(open.on_break, &open.arrays);
        self.place(done);
    }

    /// A loop's condition with the value at which it goes on, and its body. An endless loop may start with `if (c) {
    /// break; }`.
    fn loop_condition<'b>(
        &self,
        condition: Option<ExprId>,
        body: &'b [StmtId],
    ) -> (Option<(ExprId, bool)>, &'b [StmtId]) {
        if condition.is_none_or(|id| matches!(self.tree[id].kind, ExprKind::Value(typed::Value::Bool(true))))
            && let [first, rest @ ..] = body
            && let StmtKind::If { condition, then, otherwise } = &self.tree[*first].kind
            && let ([only], []) = (&then[..], &otherwise[..])
            && let StmtKind::Break = self.tree[*only].kind
        {
            return (Some((*condition, false)), rest);
        }
        (condition.map(|condition| (condition, true)), body)
    }

    fn land(&mut self, label: Option<Label>, left: &[ArrayRef]) {
        if let Some(label) = label {
            self.place(label);
            self.clear_all(left);
        }
    }

    fn output(&mut self, value: ExprId, span: Span) {
        let ty = self.tree[value].ty;
        if is_array(ty) {
            self.with_array(value, span, &mut |builder, array| builder.send_array(Channel::Output, ty, array.elements));
        } else {
            let values = self.values(value);
            self.at(span).send_values(Channel::Output, ty, &values);
        }
    }

    /// All arguments are evaluated first, so that a trap or another `debug` in one of them cannot break the line.
    fn debug(&mut self, arguments: &[ExprId], span: Span) {
        let evaluated: Vec<_> = (arguments.iter())
            .map(|&argument| match self.tree[argument].ty {
                ty @ typed::Type::Array(..) => (ty, Shown::Array(self.hold_array(argument))),
                ty => (ty, Shown::Values(self.values(argument))),
            })
            .collect();
        self.at(span);
        let is_shown = self.shared.options.watched_line.is_none();
        for (ty, shown) in evaluated.into_iter().filter(|_| is_shown) {
            match shown {
                Shown::Values(values) => self.send_values(Channel::Debug, ty, &values),
                Shown::Array(held) => {
                    self.send_array(Channel::Debug, ty, held.array.elements);
                    self.release(held);
                }
            }
        }
        if is_shown {
            self.emit(Kind::Mark(DebugMark::End), &[]);
        }
    }
}
