//! Checks parameters that stand for procedures, and the arguments for them.

use super::scopes::{Binding, Symbol};
use super::standard::{self, Function};
use super::{Checker, Result, all};
use crate::diagnostic::Diagnostic;
use crate::limits::with_stack;
use crate::span::Span;
use crate::syntax::ast::{self, ParameterType};
use crate::typed::{Builtin, ExprId, ExprKind, ProcId, Procedure, Scalar, Signature, SignatureId, StmtKind, Type};

impl Checker<'_, '_> {
    pub(super) fn procedure_type(
        &mut self,
        result: Option<&ast::Type>,
        parameters: &[(ParameterType, Option<Span>)],
    ) -> Result<Type> {
        let result = self.result_type(result);
        let parameters = all(parameters.iter().map(|(ty, _)| with_stack(|| self.parameter_type(ty))));
        Ok(self.type_with(Signature { parameters: parameters?, result: result? }))
    }

    fn type_with(&mut self, signature: Signature) -> Type {
        let signatures = &mut self.session.program.signatures;
        Type::Procedure(*self.session.signature_ids.entry(signature).or_insert_with_key(|signature| {
            signatures.push(signature.clone());
            SignatureId(signatures.len() as u32 - 1)
        }))
    }

    pub(super) fn signature_of(&self, id: ProcId) -> Signature {
        let program = &self.session.program;
        let parameters = program[id].parameters.iter().map(|&parameter| program[parameter].ty).collect();
        Signature { parameters, result: program[id].result }
    }

    /// The name of a procedure, of a parameter that stands for one, or of a standard function.
    pub(super) fn procedure_argument(&mut self, written: ast::ExprId, wanted: SignatureId) -> Result<ExprId> {
        let (span, ty) = (self.ast[written].span, Type::Procedure(wanted));
        if !matches!(self.ast[written].kind, ast::ExprKind::Name) {
            let error = Diagnostic::error(span, format!("expected the name of {}", self.a_type(ty)));
            return self.fail(error.help("a procedure is passed by its name alone, without parentheses"));
        }
        let (kind, found, declared) = match self.resolve(span)? {
            Some(Binding { symbol: Symbol::Procedure(id), span: declared }) => {
                (ExprKind::Procedure(id), self.type_with(self.signature_of(id)), declared)
            }
            Some(Binding { symbol: Symbol::Variable(id), span: declared }) => {
                (ExprKind::Variable(id), self.session.program[id].ty, declared)
            }
            None => (ExprKind::Procedure(self.standard_argument(span, wanted)?), ty, span),
            other => return self.fail(self.wrong_kind(span, other, "a procedure")),
        };
        if found != ty {
            let error = Diagnostic::error(span, format!("expected {}, found {}", self.a_type(ty), self.a_type(found)));
            return self.fail(error.related(declared, "declared here"));
        }
        Ok(self.operand(kind, ty, span).id)
    }

    /// A standard function that works in one floating type, such as `sin`, as a procedure.
    fn standard_argument(&mut self, name: Span, wanted: SignatureId) -> Result<ProcId> {
        let Signature { parameters, result } = self.session.program[wanted].clone();
        let is_floating = result.scalar().is_some_and(Scalar::is_floating);
        let fits = |count| is_floating && parameters == vec![result; count];
        match standard::find(self.word(name)) {
            Some(Function::Maths(stem, count)) if fits(count) => {
                let suffix = if result == Scalar::Float.into() { "Float" } else { "Double" };
                self.session.standard_procedure(&format!("{stem}{suffix}"), name)
            }
            Some(Function::Exact(builtin, count) | Function::Ordering(builtin, count)) if fits(count) => {
                Ok(self.wrap(builtin, name, count, result))
            }
            _ => {
                let message =
                    format!("`{}` cannot be passed as {}", self.word(name), self.a_type(Type::Procedure(wanted)));
                self.fail(Diagnostic::error(name, message).help("write a procedure that calls it, and pass that"))
            }
        }
    }

    /// Adds a procedure that does nothing but one operation on so many values of a type.
    fn wrap(&mut self, builtin: Builtin, span: Span, count: usize, ty: Type) -> ProcId {
        let id = ProcId(self.session.program.procedures.len() as u32);
        let parameters: Vec<_> = (0..count).map(|_| self.new_variable(span, ty, Some(id))).collect();
        let name = self.word(span).to_owned();
        let program = &mut self.session.program;
        let arguments = parameters.iter().map(|&id| program.add_expr(ExprKind::Variable(id), ty, span)).collect();
        let value = program.add_expr(ExprKind::Builtin(builtin, arguments), ty, span);
        let body = vec![program.add_stmt(StmtKind::Return(Some(value)), span)];
        program.procedures.push(Procedure { name, span, parent: None, parameters, result: ty, body });
        id
    }
}
