//! Loads each file of a program once, and gives files the names that they import.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::rc::Rc;

use super::Checked;
use super::conversions::Unsettled;
use super::names::nearest;
use super::outputs::OutputsSeen;
use super::scopes::{Binding, Exports, Scopes, Symbol};
use super::{Checker, Context, Result};
use crate::diagnostic::Diagnostic;
use crate::eval::Machine;
use crate::limits::with_stack;
use crate::reports::Reports;
use crate::source::{Imports, Role, Source, SourceFile};
use crate::span::{FileId, Span};
use crate::syntax::{self, ast};
use crate::typed::{ExprId, InputId, ProcId, Program, Signature, SignatureId};

/// What all files of a program share while they are checked.
pub(crate) struct Session<'host> {
    pub(super) program: Program,
    pub(super) reports: Reports,
    pub(super) machine: Machine,
    /// For each struct, the position of each field.
    pub(super) field_positions: Vec<HashMap<String, usize>>,
    pub(super) input_ids: HashMap<String, InputId>,
    pub(super) signature_ids: HashMap<Signature, SignatureId>,
    pub(super) outputs: OutputsSeen,
    pub(super) unsettled: HashMap<ExprId, Unsettled>,
    imports: &'host mut dyn Imports,
    /// `None` while a file is being checked.
    modules: HashMap<Identity, Option<Result<Rc<Exports>>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Host(String),
    Standard(&'static str),
}

impl<'host> Session<'host> {
    pub fn new(imports: &'host mut dyn Imports) -> Self {
        Self {
            program: Program::default(),
            reports: Reports::default(),
            machine: Machine::new(),
            field_positions: Vec::new(),
            input_ids: HashMap::new(),
            signature_ids: HashMap::new(),
            outputs: OutputsSeen::default(),
            unsettled: HashMap::new(),
            imports,
            modules: HashMap::new(),
        }
    }

    /// Lowers the work that the constants may take.
    pub fn limit_work(&mut self, work: u64) {
        self.machine.work_left = work;
    }

    pub fn load_main(&mut self, main: Source) {
        // Whether it failed shows in the reports.
        let _ = self.load(Identity::Host(main.identity), main.name, &main.bytes, Role::Main, None);
    }

    pub fn load_standard(&mut self, file: cmm_stdlib::File, wanted_at: Option<Span>) -> Result<Rc<Exports>> {
        let name = format!("<standard>/{}", file.name);
        let role = if file.is_built_in() { Role::BuiltIn } else { Role::Standard };
        self.load(Identity::Standard(file.name), name, file.text.as_bytes(), role, wanted_at)
    }

    pub fn finish(self) -> Checked {
        let is_correct = self.reports.clean().is_ok();
        let diagnostics = self.reports.finish(&self.program.files);
        Checked { program: is_correct.then_some(self.program), diagnostics }
    }

    /// The procedure behind a standard function. Only now is its file read.
    pub(super) fn standard_procedure(&mut self, name: &str, wanted_at: Span) -> Result<ProcId> {
        let exports =
            cmm_stdlib::procedure_file(name).map(|file| self.load_standard(file, Some(wanted_at))).transpose()?;
        match exports.and_then(|exports| Some(exports.get(name)?.symbol)) {
            Some(Symbol::Procedure(id)) => Ok(id),
            _ => Err(self.reports.error(Diagnostic::error(wanted_at, format!("the standard library lacks `{name}`")))),
        }
    }

    /// The first file of the host's that was imported, by any file, and declares `name`.
    pub(super) fn file_that_declares(&self, name: &str) -> Option<&SourceFile> {
        let loaded = self.modules.values().filter_map(|module| module.as_ref()?.as_ref().ok());
        let files = loaded.filter_map(|exports| Some(exports.get(name)?.span.file));
        files.filter(|&file| !self.program[file].is_standard()).min().map(|file| &self.program[file])
    }

    fn load(
        &mut self,
        identity: Identity,
        name: String,
        bytes: &[u8],
        role: Role,
        wanted_at: Option<Span>,
    ) -> Result<Rc<Exports>> {
        match self.modules.get(&identity) {
            Some(Some(loaded)) => return loaded.clone(),
            Some(None) => {
                let error = Diagnostic::error(
                    wanted_at.unwrap_or_default(),
                    format!("the imports form a cycle through {name}"),
                );
                return Err(self
                    .reports
                    .error(error.help("move what the files share into one that imports none of them")));
            }
            None => self.modules.insert(identity.clone(), None),
        };
        let loaded = with_stack(|| self.check_file(name, bytes, role)).map(Rc::new);
        self.modules.insert(identity, Some(loaded.clone()));
        loaded
    }

    fn check_file(&mut self, name: String, bytes: &[u8], role: Role) -> Result<Exports> {
        let id = FileId(self.program.files.len() as u32);
        let (file, unreadable) = SourceFile::decode(id, name, bytes, role);
        let text = file.shared_text();
        self.program.files.push(file);
        if let Some(error) = unreadable {
            return Err(self.reports.error(error));
        }
        // What a syntax error hides from the checker would give errors that are none.
        let (ast, errors) = syntax::parse(id, &text);
        super::all(errors.into_iter().map(|error| Err::<(), _>(self.reports.error(error))))?;

        let mut checker = Checker {
            session: self,
            ast: &ast,
            text: &text,
            role,
            scopes: Scopes::default(),
            read_ahead: HashMap::new(),
            failed_import: None,
            remainders: super::integers::remainders(&ast, &text),
            context: Context::default(),
        };
        checker.import_all();
        let (body, _) = checker.outermost_statements(&ast.top);
        if role == Role::Main {
            checker.warn_if_main_never_runs();
            checker.session.program.body = body;
            return Ok(Exports::new());
        }
        Ok(checker.scopes.exports())
    }
}

impl Checker<'_, '_> {
    fn import_all(&mut self) {
        let (mut paths, mut seen) = (HashSet::new(), HashSet::new());
        for &id in &self.ast.top {
            let statement = &self.ast[id];
            let loaded = match &statement.kind {
                ast::StmtKind::ImportModule(name) => self.import_module(*name),
                ast::StmtKind::ImportFile(path, span) if paths.insert(path) => {
                    self.import_file(&String::from_utf8_lossy(path), *span)
                }
                _ => continue,
            };
            match loaded {
                Ok(exports) if seen.insert(Rc::as_ptr(&exports)) => self.bring_in(&exports, statement.span),
                Ok(_) => {}
                Err(reported) => self.failed_import = Some(reported),
            }
        }
    }

    fn import_module(&mut self, span: Span) -> Result<Rc<Exports>> {
        self.session.reports.has_room()?;
        let name = self.word(span);
        if let Some(file) = cmm_stdlib::module(name) {
            return self.session.load_standard(file, Some(span));
        }
        let help = match nearest(name, cmm_stdlib::module_names()) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("a file of your own is imported by its path: `import \"{name}.cmm\";`"),
        };
        self.fail(Diagnostic::error(span, format!("there is no standard module `{name}`")).help(help))
    }

    fn import_file(&mut self, path: &str, span: Span) -> Result<Rc<Exports>> {
        self.session.reports.has_room()?;
        if let Some(file) = cmm_stdlib::file(path).filter(|_| self.session.program[span.file].is_standard()) {
            return self.session.load_standard(file, Some(span));
        }
        match self.session.imports.load(self.session.program[span.file].name(), path) {
            Ok(Source { name, identity, bytes }) => {
                self.session.load(Identity::Host(identity), name, &bytes, Role::Imported, Some(span))
            }
            Err(cause) => {
                let module = path.trim_end_matches(".cmm");
                let help = match cmm_stdlib::module(module) {
                    Some(_) => Some(format!("for the standard module, write `import {module};`")),
                    None => (cause.kind() == ErrorKind::NotFound)
                        .then(|| "the path is relative to the file that imports it".to_owned()),
                };
                self.fail(Diagnostic::error(span, format!("cannot import \"{path}\": {cause}")).maybe_help(help))
            }
        }
    }

    /// A name from a user's file hides a standard module's, so that a module can gain names without breaking programs.
    fn bring_in(&mut self, exports: &Exports, import: Span) {
        let is_standard = |binding: &Binding| self.session.program[binding.span.file].is_standard();
        let mut clashes = Vec::new();
        for (name, binding) in exports {
            match self.scopes.imported.get(name) {
                Some(earlier) if is_standard(earlier) == is_standard(binding) => clashes.push((name, earlier.span)),
                Some(_) if is_standard(binding) => continue,
                _ => {}
            }
            self.scopes.imported.insert(name.clone(), *binding);
        }
        clashes.sort();
        for (name, earlier) in clashes {
            let error =
                Diagnostic::error(import, format!("this import brings in `{name}`, which an earlier one does too"));
            self.report(error.related(earlier, "the earlier one").help("rename one of the two"));
        }
    }

    /// Refuses what stands at the top level of an imported file, unless it may.
    pub(super) fn allow_at_top_level(&mut self, statement: &ast::Stmt) -> Result<()> {
        use ast::StmtKind::{Constants, Empty, ImportFile, ImportModule, Procedure, Struct, Tallies, Variables};
        let what = match (&statement.kind, self.role) {
            (_, Role::Main) | (Variables(_), Role::BuiltIn) => return Ok(()),
            (Constants(_) | Empty | ImportFile(..) | ImportModule(_) | Procedure(_) | Struct(..), _) => return Ok(()),
            (Variables(_), _) => "variables",
            (Tallies(_), _) => "tallies",
            _ => "statements",
        };
        let error = Diagnostic::error(statement.span, format!("an imported file cannot have {what} at its top level"));
        self.fail(error.help("it may hold constants, structs, procedures and imports"))
    }
}
