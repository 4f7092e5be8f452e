//! Checks procedures. They may be called before they are written, so their heads are read ahead of their braces.

use super::names::declared_by;
use super::scopes::{Binding, Symbol};
use super::{Checker, Context, Result, all};
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use crate::syntax::ast::{self, Shape};
use crate::typed::{ProcId, Procedure, StmtKind, Type};

impl Checker<'_, '_> {
    /// Declares the procedures among `statements`. Their heads need the structs above them, so those are defined now too.
    pub(super) fn read_heads(&mut self, statements: &[ast::StmtId]) {
        let mut procedures = Vec::new();
        self.scopes.open();
        for &id in statements {
            let symbol = match &self.ast[id].kind {
                ast::StmtKind::Struct(name, fields) => {
                    let symbol = self.define_struct(*name, fields);
                    self.scopes.declare(self.word(*name), Binding { symbol, span: *name });
                    symbol
                }
                ast::StmtKind::Procedure(procedure) => {
                    let symbol = self.head(procedure).map_or_else(Symbol::Broken, Symbol::Procedure);
                    self.scopes.declare(self.word(procedure.name), Binding { symbol, span: procedure.name });
                    procedures.push((procedure.name, symbol));
                    symbol
                }
                _ => {
                    for span in declared_by(&self.ast[id]) {
                        self.scopes.declare(self.word(span), Binding { symbol: Symbol::Unchecked, span });
                    }
                    continue;
                }
            };
            self.read_ahead.insert(id, symbol);
        }
        self.scopes.close();
        for (name, symbol) in procedures {
            self.declare(name, symbol);
        }
    }

    fn head(&mut self, procedure: &ast::Procedure) -> Result<ProcId> {
        let result = self.result_type(procedure.result.as_ref());
        let types = all(procedure.parameters.iter().map(|(ty, _)| self.parameter_type(ty)));
        let (result, types) = (result?, types?);
        let id = ProcId(self.session.program.procedures.len() as u32);
        let names = procedure.parameters.iter().map(|&(_, name)| name);
        let parameters = names.zip(types).map(|(name, ty)| self.new_variable(name, ty, Some(id))).collect();
        let (name, parent) = (self.word(procedure.name).to_owned(), self.context.procedure);
        self.session.program.procedures.push(Procedure {
            name,
            span: procedure.name,
            parent,
            parameters,
            result,
            body: Vec::new(),
        });
        Ok(id)
    }

    pub(super) fn result_type(&mut self, ty: Option<&ast::Type>) -> Result<Type> {
        let Some(ty) = ty else { return Ok(Type::Void) };
        if !matches!(ty.shape, Shape::Single) {
            let error = Diagnostic::error(ty.span, "a procedure cannot return an array");
            return self.fail(error.help("take an array parameter and fill it: it is the caller's array"));
        }
        self.written_type(ty)
    }

    pub(super) fn parameter_type(&mut self, ty: &ast::ParameterType) -> Result<Type> {
        let ty = match ty {
            ast::ParameterType::Value(ty) => ty,
            ast::ParameterType::Procedure { result, parameters } => {
                return self.procedure_type(result.as_ref(), parameters);
            }
        };
        if let Shape::Sized(lengths) = &ty.shape {
            let error = Diagnostic::error(self.ast[lengths[0]].span, "an array parameter has no length of its own");
            return self.fail(error.help("leave the brackets empty, and ask with `length(a)`"));
        }
        self.written_type(ty)
    }

    /// Checks the body where it stands, since it sees the variables above it.
    pub(super) fn procedure(&mut self, statement: ast::StmtId, procedure: &ast::Procedure) -> Result<()> {
        let id = match self.read_ahead.get(&statement) {
            Some(&Symbol::Procedure(id)) => id,
            Some(&Symbol::Broken(reported)) => return Err(reported),
            _ => {
                let error = Diagnostic::error(procedure.name, "a procedure cannot stand in inner braces");
                let reported =
                    self.report(error.help("move it to the outermost braces of the program or of a procedure"));
                self.declare(procedure.name, Symbol::Broken(reported));
                return Err(reported);
            }
        };
        let outer = std::mem::replace(&mut self.context, Context { procedure: Some(id), ..Context::default() });
        self.scopes.open();
        for parameter in self.session.program[id].parameters.clone() {
            self.declare(self.session.program[parameter].span, Symbol::Variable(parameter));
        }
        let (body, reaches_end) = self.outermost_statements(&procedure.body.statements);
        self.scopes.close();
        self.context = outer;

        self.session.program.procedures[id.index()].body = body;
        if reaches_end && procedure.result.is_some() {
            let end = Span { start: procedure.body.span.end - 1, ..procedure.body.span };
            let warning = Diagnostic::warning(
                procedure.name,
                format!("`{}` can end without `return`", self.word(procedure.name)),
            );
            self.warn(warning.related(end, "it gives zero if it gets here"));
        }
        Ok(())
    }

    /// In C, `main` runs by itself.
    pub(super) fn warn_if_main_never_runs(&mut self) {
        use ast::StmtKind::{Constants, DeclareInputs, Empty, ImportFile, ImportModule, Input, Struct, Variables};
        let mut main = None;
        for &id in &self.ast.top {
            match &self.ast[id].kind {
                ast::StmtKind::Procedure(procedure) if self.word(procedure.name) == "main" => main = Some(procedure),
                ast::StmtKind::Procedure(_) | Struct(..) | ImportFile(..) | ImportModule(_) | Empty => {}
                Constants(_) | Variables(_) | DeclareInputs(_) | Input(_) => {}
                _ => return,
            }
        }
        let Some(main) = main else { return };
        let calls_main = |expr: &ast::Expr| {
            matches!(expr.kind, ast::ExprKind::Call(name, _) if self.word(name) == "main")
                && !main.body.span.range().contains(&(expr.span.start as usize))
        };
        if !self.ast.exprs.iter().any(calls_main) {
            let call = if main.parameters.is_empty() { "main();" } else { "main(…);" };
            let warning = Diagnostic::warning(main.name, "nothing calls `main`, so the program does nothing");
            self.warn(warning.help(format!("the statements at top level are what runs: add `{call}` there")));
        }
    }

    pub(super) fn return_statement(&mut self, value: Option<ast::ExprId>, span: Span) -> Result<StmtKind> {
        let result = self.context.procedure.map(|id| self.session.program[id].result);
        match (value, result) {
            (None, None | Some(Type::Void)) => Ok(StmtKind::Return(None)),
            (None, Some(ty)) => self.fail(Diagnostic::error(span, format!("this `return` needs {}", self.a_type(ty)))),
            (Some(value), None) => {
                let error = Diagnostic::error(self.ast[value].span, "`return` at top level takes no value");
                self.fail(error.help("`return;` ends the microtask, and `<<x;` gives a result"))
            }
            (Some(value), Some(Type::Void)) => {
                let error = Diagnostic::error(self.ast[value].span, "a `void` procedure returns no value");
                self.fail(error.help("write `return;`, or give the procedure a result type"))
            }
            (Some(value), Some(ty)) => Ok(StmtKind::Return(Some(self.value_as(value, ty)?))),
        }
    }
}
