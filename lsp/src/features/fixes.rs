//! Quick fixes: the compiler's for syntax errors, and for an unknown name an import or another spelling.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Component;
use std::sync::Arc;

use cmm_lang::editing::{Fix, KEYWORDS_THAT_FIT_A_NAME, Token, nearest};
use tower_lsp::lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, Diagnostic, TextEdit, WorkspaceEdit,
};

use super::word_range;
use crate::file::File;
use crate::project::{Definition, Project};
use crate::{diagnostics, standard};

/// How many unknown names of one selection get fixes.
const MAX_NAMES: usize = 10;

/// How many characters of code a title shows.
const MAX_QUOTED: usize = 60;

pub fn actions(project: &Project, request: &CodeActionParams) -> Option<Vec<CodeActionOrCommand>> {
    let file = project.files.get(&request.text_document.uri)?;
    let kind = CodeActionKind::QUICKFIX;
    if request.context.only.as_ref().is_some_and(|only| !only.contains(&kind)) {
        return None;
    }
    // Editors show the light bulb for a line, wherever in it the cursor is.
    let mut selection = file.text.offsets(request.range);
    if selection.is_empty() {
        selection = file.text.line_range(file.text.line(selection.start));
    }
    let is_selected = |place: Range<usize>| place.start <= selection.end && selection.start <= place.end;
    let action = |title: String, edit: TextEdit, diagnostics: Vec<Diagnostic>, is_preferred: bool| CodeAction {
        title,
        kind: Some(kind.clone()),
        diagnostics: Some(diagnostics),
        edit: Some(WorkspaceEdit::new(HashMap::from([(file.uri.clone(), vec![edit])]))),
        is_preferred: Some(is_preferred),
        ..CodeAction::default()
    };

    let mut actions = Vec::new();
    for error in file.syntax_errors().iter().filter(|error| is_selected(file.offsets(error.span))) {
        if let Some(fix) = &error.fix {
            let edit = file.text.edit(file.offsets(fix.span), &fix.text);
            actions.push(action(title(&file, fix), edit, vec![diagnostics::describe(&file, error)], true));
        }
    }
    let outline = file.outline();
    let words = outline.words_before(selection.start).saturating_sub(1)..outline.words_before(selection.end + 1);
    let names =
        words.filter(|&word| outline.words[word].token == Token::Name && is_selected(outline.words[word].range()));
    let sources = LazyCell::new(|| project.files.all(&[&file]));
    for word in names.filter(|&word| project.meaning(&file, word).is_none()).take(MAX_NAMES) {
        let marks = request.context.diagnostics.iter().filter(|diagnostic| diagnostic.range == word_range(&file, word));
        let respelling = respelling(project, &file, word)
            .map(|name| (format!("Change to `{name}`"), TextEdit::new(word_range(&file, word), name)));
        let can_be_imported = !matches!(outline.token_before(word), Some(Token::Import | Token::Dot));
        let imports = can_be_imported.then(|| imports_for(project, &file, word, &sources)).into_iter().flatten();
        let imports = imports.map(|subject| (format!("Add `import {subject};`"), add_import(&file, &subject)));
        for (position, (title, edit)) in imports.chain(respelling).enumerate() {
            let action = action(title, edit, marks.clone().cloned().collect(), position == 0);
            if actions.iter().all(|earlier| earlier.edit != action.edit) {
                actions.push(action);
            }
        }
    }
    Some(actions.into_iter().map(CodeActionOrCommand::CodeAction).collect())
}

fn title(file: &File, fix: &Fix) -> String {
    match (&file.text.content[file.offsets(fix.span)], fix.text.trim()) {
        ("", new) => format!("Add `{new}`"),
        (old, "") => format!("Remove `{old}`"),
        (_, new) => {
            let shown: String = new.lines().next().unwrap_or_default().chars().take(MAX_QUOTED).collect();
            format!("Change to `{shown}{}`", if shown == new { "" } else { "…" })
        }
    }
}

fn respelling(project: &Project, file: &Arc<File>, word: usize) -> Option<String> {
    let name = file.outline().spelling(word);
    let (known, others): (Vec<Definition>, Vec<&str>) = match file.outline().token_before(word) {
        Some(Token::Import) => (Vec::new(), cmm_stdlib::module_names().collect()),
        Some(Token::Dot) => (project.struct_before(file, word - 1)?.parts().collect(), Vec::new()),
        _ => (
            project.in_scope(file, word),
            standard::FUNCTIONS
                .iter()
                .map(|function| function.name)
                .chain(KEYWORDS_THAT_FIT_A_NAME.iter().copied())
                .collect(),
        ),
    };
    nearest(name, known.iter().map(Definition::name).chain(others)).map(String::from)
}

/// What could follow `import` to bring in the name at `word`: one of the `sources`, or a standard module.
fn imports_for(project: &Project, file: &Arc<File>, word: usize, sources: &[Arc<File>]) -> Vec<String> {
    let name = file.outline().spelling(word);
    let declares = |other: &File| other.text.content.contains(name) && other.outline().export(name).is_some();
    let modules = standard::modules().filter(|(_, module)| declares(module)).map(|(module, _)| module.to_owned());
    let own = sources.iter().filter(|other| {
        declares(other)
            && !other.is_standard()
            && other.key != file.key
            && cmm_lang::allow_import(&other.key).is_ok()
            && other.outline().can_be_imported()
            && project.imports(other).iter().all(|imported| imported.key != file.key)
    });
    own.filter_map(|other| quoted_path(file, other)).chain(modules).collect()
}

/// The way from one file to another, as a text literal.
fn quoted_path(from: &File, to: &File) -> Option<String> {
    let (folder, target) = (from.folder()?, to.uri.to_file_path().ok()?);
    let shared = folder.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let way = folder.components().skip(shared).map(|_| Component::ParentDir).chain(target.components().skip(shared));
    let parts: Option<Vec<&str>> = way.map(|part| part.as_os_str().to_str()).collect();
    Some(format!("\"{}\"", parts?.join("/").replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Puts an import above the first one, or else between the file's introduction and its code.
pub fn add_import(file: &File, subject: &str) -> TextEdit {
    let (outline, line_ending) = (file.outline(), file.text.line_ending());
    let (at, line_breaks) = match outline.imports.first() {
        Some(&first) => (outline.words[first - 1].range().start, 1),
        None => (outline.words.first().map_or(file.code_start(), |_| outline.start_with_comments(0)), 2),
    };
    file.text.edit(at..at, format!("import {subject};{}", line_ending.repeat(line_breaks)))
}
