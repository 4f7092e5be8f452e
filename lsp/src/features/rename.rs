//! Renames a symbol in every file, unless that would change what any name means.

use std::sync::Arc;

use cmm_lang::editing::{Token, tokens};
use tower_lsp::lsp_types::{Range, TextEdit};

use super::{Cursor, word_range};
use crate::file::File;
use crate::project::{Definition, Meaning, Project};
use crate::text::Text;

pub struct Renaming {
    pub edits: Vec<(Arc<File>, Vec<TextEdit>)>,
    /// What the user should know, though the renaming is sound.
    pub warning: Option<String>,
}

/// Why a name cannot be changed, for the user.
pub type Refusal = String;

fn subject(cursor: &Cursor) -> Result<Option<(usize, Definition)>, Refusal> {
    let Some((word, meaning)) = cursor.subject() else { return Ok(None) };
    let name = cursor.file.outline().spelling(word);
    match meaning {
        Meaning::Symbol(definition) if !definition.file.is_standard() => Ok(Some((word, definition))),
        Meaning::Module(file) if !file.is_standard() => Err("to rename an import, rename its file".to_owned()),
        _ => Err(format!("`{name}` belongs to the standard library")),
    }
}

pub fn prepare(cursor: &Cursor) -> Result<Option<Range>, Refusal> {
    Ok(subject(cursor)?.map(|(word, _)| word_range(&cursor.file, word)))
}

pub fn rename(cursor: &Cursor, new: &str) -> Result<Option<Renaming>, Refusal> {
    let Some((_, definition)) = subject(cursor)? else { return Ok(None) };
    let (project, old) = (cursor.project, definition.name());
    match tokens(new).next().filter(|(_, range)| *range == (0..new.len())) {
        Some((Token::Name, _)) => {}
        Some((token, _)) if token.is_keyword() => return Err(format!("`{new}` is a reserved word")),
        _ => {
            return Err(format!(
                "`{new}` is not a name: use `A` to `Z`, `a` to `z`, digits and `_`, and no digit first"
            ));
        }
    }
    let meaning = Meaning::Symbol(definition.clone());
    let files = project.files_to_search(&cursor.file, &meaning);
    let uses = files.iter().map(|file| (file.clone(), project.uses(file, old, &meaning)));
    let uses: Vec<_> = uses.filter(|(_, words)| !words.is_empty()).collect();
    let is_input = uses.iter().any(|(file, words)| words.iter().any(|&word| file.outline().is_read_as_input(word)));
    if new != old {
        refuse_clashes(project, &definition, &files, new, is_input)?;
        refuse_captures(project, &files, &uses, new)?;
    }
    let edit = |file: &File, word: usize| TextEdit::new(word_range(file, word), new.to_owned());
    Ok(Some(Renaming {
        edits: uses
            .iter()
            .map(|(file, words)| (file.clone(), words.iter().map(|&word| edit(file, word)).collect()))
            .collect(),
        warning: if new == old {
            None
        } else if is_input {
            Some(changed_interface(project, &definition, new))
        } else {
            unsearched_importers(cursor, &definition)
        },
    }))
}

/// All reads of one name are one input, and those into other variables keep the name.
fn changed_interface(project: &Project, definition: &Definition, new: &str) -> String {
    let (file, old) = (&definition.file, definition.name());
    let meaning = Some(Meaning::Symbol(definition.clone()));
    let mut reads = file.outline().mentions(old).filter(|&word| file.outline().is_read_as_input(word));
    let effect = match reads.find(|&word| project.meaning(file, word) != meaning) {
        Some(other) => format!(
            "the read at {} keeps its name, so there are now two inputs, `{old}` and `{new}`",
            place(file, other)
        ),
        None => format!("jobs must now give `{new}`"),
    };
    format!("`{old}` is an input, so renaming it changes the program's interface: {effect}.")
}

/// Nothing says where the files that import one outside the workspace are.
fn unsearched_importers(cursor: &Cursor, definition: &Definition) -> Option<String> {
    let is_outside = |file: &&Arc<File>| file.folder().is_some() && !cursor.project.files.is_in_workspace(file);
    let outside = [&definition.file, &cursor.file].into_iter().find(is_outside)?;
    (definition.is_shared() && definition.outline().can_be_imported()).then(|| {
        format!(
            "{} is outside the workspace, so files in other folders that use `{}` may have been missed.",
            outside.name(),
            definition.name()
        )
    })
}

fn place(file: &File, word: usize) -> String {
    format!("{}:{}", file.name(), word_range(file, word).start.line + 1)
}

fn refuse_clashes(
    project: &Project,
    definition: &Definition,
    files: &[Arc<File>],
    new: &str,
    is_input: bool,
) -> Result<(), Refusal> {
    let (home, outline) = (&definition.file, definition.outline());
    if let Some(other) = outline.member(definition.symbol().scope, new) {
        return Err(format!(
            "`{new}` would clash with its declaration at {}",
            place(home, outline.symbols[other].name)
        ));
    }
    // All reads of one name are one input, in whatever braces they stand.
    if let Some(other) = outline.mentions(new).find(|&word| is_input && outline.is_read_as_input(word)) {
        return Err(format!("`{new}` would clash with the input that is read at {}", place(home, other)));
    }
    for file in files.iter().filter(|_| outline.is_exported(definition.id)) {
        let imports = project.imports(file);
        let rival = imports.iter().find(|other| other.outline().export(new).is_some());
        if let Some(rival) = rival.filter(|_| imports.iter().any(|other| other.key == home.key)) {
            return Err(format!(
                "`{new}` would clash in {}, which also imports that name from {}",
                file.name(),
                rival.name()
            ));
        }
    }
    Ok(())
}

/// Makes the change in a copy, and compares what each mention of the new name means there with what its word meant.
/// Words and symbols keep their positions, since only their spelling changes.
fn refuse_captures(
    project: &Project,
    files: &[Arc<File>],
    uses: &[(Arc<File>, Vec<usize>)],
    new: &str,
) -> Result<(), Refusal> {
    let mut changed = project.files.clone();
    for (file, words) in uses {
        let (mut text, mut copied) = (String::new(), 0);
        for range in words.iter().map(|&word| file.outline().words[word].range()) {
            text.extend([&file.text.content[copied..range.start], new]);
            copied = range.end;
        }
        changed.put(file.with_text(Text::new(text + &file.text.content[copied..]), file.version));
    }
    let after = Project::new(changed);
    for file in files {
        let renamed = after.files.open.get(&file.uri).unwrap_or(file);
        if !renamed.text.content.contains(new) {
            continue;
        }
        for word in renamed.outline().mentions(new) {
            let meant = project.meaning(file, word);
            if meant.is_some() && meant != after.meaning(renamed, word) {
                let old = file.outline().spelling(word);
                return Err(format!("the `{old}` at {} would be captured by another `{new}`", place(file, word)));
            }
        }
    }
    Ok(())
}
