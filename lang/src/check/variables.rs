//! Checks the declarations of variables, and the reading of inputs into them.

use super::constants::shape_text;
use super::scopes::Symbol;
use super::{Checker, Result, all};
use crate::diagnostic::{Diagnostic, abridged};
use crate::span::Span;
use crate::syntax::ast::{self, Shape};
use crate::typed::{Block, Element, ExprId, ExprKind, Input, InputId, ProcId, StmtKind, Type, Value, VarId, Variable};

/// What the value after a declared name is.
#[derive(Clone, Copy)]
enum Purpose {
    Initial,
    InputDefault,
}

impl Checker<'_, '_> {
    pub(super) fn new_variable(&mut self, span: Span, ty: Type, owner: Option<ProcId>) -> VarId {
        let name = self.word(span).to_owned();
        let variables = &mut self.session.program.variables;
        variables.push(Variable { name, span, ty, owner, captured: false });
        VarId(variables.len() as u32 - 1)
    }

    pub(super) fn variables(&mut self, declaration: &ast::Declaration, block: &mut Block) -> Result<()> {
        let is_sized = matches!(declaration.ty.shape, Shape::Sized(_));
        self.declaration(declaration, block, Purpose::Initial, |checker, variable, value, span, block| {
            let kind = match value {
                _ if !is_sized => StmtKind::Declare { variable, value },
                Some(source) => StmtKind::AssignArray { target: variable, source },
                None => return Ok(()),
            };
            checker.emit(block, kind, span);
            Ok(())
        })
    }

    pub(super) fn declare_inputs(&mut self, declaration: &ast::Declaration, block: &mut Block) -> Result<()> {
        let is_sized = matches!(declaration.ty.shape, Shape::Sized(_));
        self.declaration(declaration, block, Purpose::InputDefault, |checker, variable, default, span, block| {
            if !is_sized {
                checker.emit(block, StmtKind::Declare { variable, value: None }, span);
            }
            checker.read_input(variable, default, span, block)
        })
    }

    /// Declares each name after checking what follows its `:=`, and has `initialise` emit what sets it.
    /// Arrays with a length exist by then.
    fn declaration(
        &mut self,
        declaration: &ast::Declaration,
        block: &mut Block,
        purpose: Purpose,
        initialise: impl Fn(&mut Self, VarId, Option<ExprId>, Span, &mut Block) -> Result<()>,
    ) -> Result<()> {
        let ty = self.written_type(&declaration.ty);
        self.context.has_run_time_value = false;
        let lengths = match &declaration.ty.shape {
            Shape::Sized(lengths) => self.lengths(lengths).map(Some),
            _ => Ok(None),
        };
        let has_values = declaration.declarators.iter().any(|declarator| declarator.value.is_some());
        let fixed_lengths: Option<Vec<_>> = match &lengths {
            Ok(Some(lengths)) if has_values && !self.context.has_run_time_value => {
                lengths.iter().map(|&length| self.quick_value(length)).collect()
            }
            _ => None,
        };
        let mut initialisers = Block::new();
        let variables = all(declaration.declarators.iter().map(|declarator| {
            let ty = match &declarator.ty {
                Some(second) => self.fail(
                    Diagnostic::error(second.span, "only `const` takes a type after a comma")
                        .help("leave the type out, or start a new declaration with `;`"),
                ),
                None => ty,
            };
            let value =
                ty.and_then(|ty| declarator.value.map(|written| self.declared_value(written, ty, purpose)).transpose());
            let variable = ty.map(|ty| self.new_variable(declarator.name, ty, self.context.procedure));
            self.declare(declarator.name, variable.map_or_else(Symbol::Broken, Symbol::Variable));
            if let (Ok(Some(_)), Ok(Some(value))) = (&lengths, value) {
                self.warn_if_length_is_replaced(declarator, value, fixed_lengths.as_deref(), purpose);
            }
            initialise(self, variable?, value?, declarator.name, &mut initialisers)?;
            variable
        }));
        if let Some(lengths) = lengths? {
            self.emit(block, StmtKind::DeclareArrays { variables: variables?, lengths }, declaration.ty.span);
        }
        block.append(&mut initialisers);
        Ok(())
    }

    fn declared_value(&mut self, written: ast::ExprId, ty: Type, purpose: Purpose) -> Result<ExprId> {
        match purpose {
            Purpose::Initial => self.value_as(written, ty),
            Purpose::InputDefault => {
                let constant = self.constant_value(written, ty, "an input's default")?;
                Ok(self.constant(constant, self.ast[written].span).id)
            }
        }
    }

    /// In C, `int a[5] = {1, 2}` has five elements.
    fn warn_if_length_is_replaced(
        &mut self,
        declarator: &ast::Declarator,
        value: ExprId,
        lengths: Option<&[Value]>,
        purpose: Purpose,
    ) {
        let program = &self.session.program;
        let given = match &program[value].kind {
            ExprKind::Data(data) => program[*data].lengths().to_vec(),
            ExprKind::Array(elements, axes) if axes.is_empty() => vec![elements.len() as u32],
            ExprKind::Array(_, axes) => axes.to_vec(),
            _ => return,
        };
        if lengths
            .is_some_and(|lengths| given.iter().map(|&given| Value::Int(given as i32)).eq(lengths.iter().copied()))
        {
            return;
        }
        let span = program[value].span;
        let help = match purpose {
            Purpose::InputDefault => "an input has the length that it is given, so leave the brackets empty".to_owned(),
            Purpose::Initial if given.len() > 1 => "leave the lengths out, and keep only the commas".to_owned(),
            Purpose::Initial => {
                // A `{` that starts a statement opens a block.
                let source = match self.word(span) {
                    literal if literal.starts_with('{') => format!("({})", abridged(literal, "{…}")),
                    other => abridged(other, "…").to_owned(),
                };
                let name = self.word(declarator.name);
                format!("to keep the declared length, leave the value out, and then write `{source} -> {name};`")
            }
        };
        self.warn(
            Diagnostic::warning(span, format!("the array takes this value's length, which is {}", shape_text(&given)))
                .help(help),
        );
    }

    /// `>>target`
    pub(super) fn input(&mut self, target: ast::ExprId, block: &mut Block) -> Result<()> {
        let span = self.ast[target].span;
        if !matches!(self.ast[target].kind, ast::ExprKind::Name) {
            let error = Diagnostic::error(span, "an input is read into a whole variable");
            return self.fail(error.help("`>>x;` sets `x` to the input named `x`"));
        }
        let variable = self.target(target)?.variable;
        self.read_input(variable, None, span, block)
    }

    fn read_input(&mut self, variable: VarId, default: Option<ExprId>, span: Span, block: &mut Block) -> Result<()> {
        let (name, ty) = (self.word(span), self.session.program[variable].ty);
        if !matches!(ty.element(), Some(Element::Scalar(_))) {
            let error = Diagnostic::error(span, format!("an input cannot be {}", self.a_type(ty)));
            return self.fail(error.help("inputs are scalars or arrays of scalars"));
        }
        let inputs = &mut self.session.program.inputs;
        let input = *self.session.input_ids.entry(name.to_owned()).or_insert_with(|| {
            inputs.push(Input { name: name.to_owned(), ty, required: false, span });
            InputId(inputs.len() as u32 - 1)
        });
        inputs[input.index()].required |= default.is_none();
        let first = &self.session.program[input];
        if first.ty != ty {
            let message = format!("the input `{name}` is read as {} and as {}", self.a_type(first.ty), self.a_type(ty));
            return self.fail(Diagnostic::error(span, message).related(first.span, "first read here"));
        }
        self.emit(block, StmtKind::Input { variable, input, default }, span);
        Ok(())
    }
}
