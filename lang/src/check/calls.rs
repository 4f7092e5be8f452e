//! Checks calls of procedures, and the constructors of structs.

use super::scopes::{Binding, Symbol};
use super::{Checker, Operand, Result, all, standard};
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use crate::syntax::ast;
use crate::typed::{ExprId, ExprKind, Signature, StmtKind, Type};

impl Checker<'_, '_> {
    /// An expression that stands as a statement.
    pub(super) fn call_statement(&mut self, id: ast::ExprId) -> Result<StmtKind> {
        let span = self.ast[id].span;
        let ast::ExprKind::Call(name, arguments) = &self.ast[id].kind else {
            self.value(id)?;
            return self.fail(Diagnostic::error(span, "this does nothing").help("to output it, write `<<` before it"));
        };
        if let (None, Some(standard::Function::Statement(statement))) =
            (self.scopes.get(self.word(*name)), standard::find(self.word(*name)))
        {
            return self.standard_statement(statement, *name, arguments, span);
        }
        let call = self.call(*name, arguments, span)?;
        Ok(StmtKind::Evaluate(self.settled(call)?.id))
    }

    pub(super) fn call(&mut self, name: Span, arguments: &[ast::ExprId], span: Span) -> Result<Operand> {
        let binding = self.resolve(name).inspect_err(|_| self.check_for_errors(arguments))?;
        match (binding, standard::find(self.word(name))) {
            (Some(Binding { symbol: Symbol::Procedure(id), span: declared }), _) => {
                self.allow_at_run_time(name, "the procedure ")?;
                self.count_arguments(name, arguments, self.session.program[id].parameters.len(), Some(declared))?;
                let Signature { parameters, result } = self.signature_of(id);
                let kind = ExprKind::Call(id, self.arguments(arguments, parameters)?);
                Ok(self.operand(kind, result, span))
            }
            (Some(Binding { symbol: Symbol::Variable(id), span: declared }), _)
                if let Type::Procedure(signature) = self.session.program[id].ty =>
            {
                self.allow_at_run_time(name, "the procedure ")?;
                let Signature { parameters, result } = self.session.program[signature].clone();
                self.count_arguments(name, arguments, parameters.len(), Some(declared))?;
                let kind = ExprKind::CallParameter(id, self.arguments(arguments, parameters)?);
                Ok(self.operand(kind, result, span))
            }
            (Some(Binding { symbol: Symbol::Struct(id), span: declared }), _) => {
                self.count_arguments(name, arguments, self.session.program[id].fields.len(), Some(declared))?;
                let types = self.session.program[id].fields.iter().map(|field| field.ty.into()).collect();
                let kind = ExprKind::Construct(self.arguments(arguments, types)?);
                Ok(self.operand(kind, Type::Struct(id), span))
            }
            (None, Some(function)) => self.standard_call(function, name, arguments, span),
            (_, hidden) => {
                let help = hidden.map(|_| "it hides the standard function; give it another name".to_owned());
                self.fail(self.wrong_kind(name, binding, "a procedure").maybe_help(help))
            }
        }
    }

    pub(super) fn count_arguments(
        &mut self,
        name: Span,
        given: &[ast::ExprId],
        wanted: usize,
        declared: Option<Span>,
    ) -> Result<()> {
        if given.len() == wanted {
            return Ok(());
        }
        let plural = if wanted == 1 { "" } else { "s" };
        let error = Diagnostic::error(
            name,
            format!("`{}` takes {wanted} argument{plural}, not {}", self.word(name), given.len()),
        );
        self.fail(match declared {
            Some(declared) => error.related(declared, "declared here"),
            None => error,
        })
    }

    fn arguments(&mut self, arguments: &[ast::ExprId], types: Vec<Type>) -> Result<Vec<ExprId>> {
        all(arguments.iter().zip(types).map(|(&argument, ty)| {
            if let Type::Procedure(signature) = ty {
                return self.procedure_argument(argument, signature);
            }
            let id = self.value_as(argument, ty)?;
            self.refuse_chosen_array(id, "an argument").map(|()| id)
        }))
    }
}
