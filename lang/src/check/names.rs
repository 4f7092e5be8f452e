//! Declares and resolves names, and says what was meant by one that is unknown.

use super::scopes::{Binding, Symbol};
use super::{Checker, Result, standard};
use crate::diagnostic::{Diagnostic, Reported};
use crate::span::{FileId, Span};
use crate::suggest;
use crate::syntax::{self, ast};

/// The candidate that `name` is most likely a slip for. Letter case counts only between equals, and then the program's
/// own names go before the standard functions.
pub fn nearest<'n>(name: &str, candidates: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    suggest::nearest_by(name, candidates, |candidate| standard::find(candidate).is_some())
}

/// The C-- way for what other languages call `name`.
fn foreign(name: &str) -> Option<&'static str> {
    Some(match name {
        "printf" | "print" | "println" | "puts" | "putchar" => "output is written `<<a, b;`",
        "scanf" | "input" | "cin" => "an input is read with `>>int n;`",
        "rand" | "drand48" => "write `random(n)` or `random(float)`",
        "srand" => "the seed belongs to the job: give it with `--seed`",
        "len" | "size" | "sizeof" | "strlen" => "an array's length is `length(a)`",
        "malloc" | "calloc" | "realloc" => {
            "declare an array with `float[n] a;`, and change its length with `resize(a, n)`"
        }
        "exit" => "`return;` at top level ends the microtask",
        "ln" => "the natural logarithm is `log`",
        "fabs" => "write `abs`",
        "fmod" => "write `x - y * trunc(x / y)`",
        "PI" | "M_PI" | "pi" => "declare it: `const double PI := 3.141592653589793;`",
        "string" | "String" | "str" => "a text is a `char[]`",
        "boolean" => "write `bool`",
        "unsigned" | "short" | "byte" | "size_t" | "uint" => "the integer types are `char`, `int` and `long`",
        "var" | "let" | "auto" => "a declaration starts with its type, such as `int` or `float`",
        _ => return None,
    })
}

/// The keywords for which a slip still parses, as a name.
pub const KEYWORDS_THAT_FIT_A_NAME: &[&str] = &[
    "true",
    "false",
    "bool",
    "char",
    "int",
    "long",
    "float",
    "double",
    "return",
    "break",
    "continue",
    "import",
    "rangeLowerBound",
    "rangeUpperBound",
];

/// The names that a statement declares in the braces that it stands in.
pub(super) fn declared_by(statement: &ast::Stmt) -> Vec<Span> {
    use ast::StmtKind::{Constants, DeclareInputs, Procedure, Struct, Tallies, Variables};
    match &statement.kind {
        Variables(declaration) | Constants(declaration) | DeclareInputs(declaration) | Tallies(declaration) => {
            declaration.declarators.iter().map(|declarator| declarator.name).collect()
        }
        Struct(name, _) => vec![*name],
        Procedure(procedure) => vec![procedure.name],
        _ => Vec::new(),
    }
}

fn module_that_declares(name: &str) -> Option<&'static str> {
    cmm_stdlib::module_names().find(|module| {
        cmm_stdlib::module(module).filter(|file| file.text.contains(name)).is_some_and(|file| {
            let (ast, _) = syntax::parse(FileId::default(), file.text);
            ast.top.iter().flat_map(|&id| declared_by(&ast[id])).any(|span| &file.text[span.range()] == name)
        })
    })
}

impl Checker<'_, '_> {
    pub(super) fn declare(&mut self, span: Span, symbol: Symbol) {
        let name = self.word(span);
        if let Some(other) = self.scopes.declare(name, Binding { symbol, span }) {
            // Procedures are declared ahead, so the other one may stand further down.
            let error = Diagnostic::error(span.max(other), format!("`{name}` is declared twice in the same braces"));
            let reported = self.report(error.related(span.min(other), "first declared here"));
            self.scopes.declare(name, Binding { symbol: Symbol::Broken(reported), span: span.min(other) });
        }
    }

    /// What a name means, or `None` for a standard function.
    pub(super) fn resolve(&mut self, span: Span) -> Result<Option<Binding>> {
        match self.scopes.get(self.word(span)) {
            Some(Binding { symbol: Symbol::Broken(reported), .. }) => Err(reported),
            None if standard::find(self.word(span)).is_none() => Err(self.unknown_name(span)),
            binding => Ok(binding),
        }
    }

    /// Reports a name that is not `wanted`, such as "a type".
    pub(super) fn wrong_kind(&self, span: Span, binding: Option<Binding>, wanted: &str) -> Diagnostic {
        let found = binding.map_or("a standard function", |binding| binding.symbol.description());
        let error = Diagnostic::error(span, format!("`{}` is {found}, not {wanted}", self.word(span)));
        match binding {
            Some(binding) => error.related(binding.span, "declared here"),
            None => error,
        }
    }

    fn unknown_name(&mut self, span: Span) -> Reported {
        if let Some(reported) = self.failed_import.or(self.session.reports.has_room().err()) {
            return reported;
        }
        let name = self.word(span);
        let error = Diagnostic::error(span, format!("unknown name `{name}`"));
        let declarations = self.ast.stmts.iter().flat_map(declared_by);
        let namesake =
            declarations.filter(|&other| self.word(other) == name).min_by_key(|other| other.start.abs_diff(span.start));
        let error = match namesake {
            Some(other) => error
                .related(other, if other > span { "declared further down" } else { "declared here" })
                .help("a name can be used after its declaration, within its braces"),
            None => error.maybe_help(self.suggestion(name)),
        };
        let reported = self.report(error);
        // Further uses say nothing new.
        self.scopes.imported.insert(name.to_owned(), Binding { symbol: Symbol::Broken(reported), span });
        reported
    }

    fn suggestion(&self, name: &str) -> Option<String> {
        if let Some(file) = self.session.file_that_declares(name) {
            return Some(format!("{} declares it, and each file imports for itself what it uses", file.name()));
        }
        let is_sound =
            |known: &&str| !matches!(self.scopes.get(known), Some(Binding { symbol: Symbol::Broken(_), .. }));
        let known = self
            .scopes
            .names()
            .filter(is_sound)
            .chain(standard::names())
            .chain(KEYWORDS_THAT_FIT_A_NAME.iter().copied());
        let slip = nearest(name, known).map(|known| format!("did you mean `{known}`?"));
        let import =
            module_that_declares(name).map(|module| format!("it is in a standard module: add `import {module};`"));
        import.or(foreign(name).map(str::to_owned)).or(slip)
    }
}
