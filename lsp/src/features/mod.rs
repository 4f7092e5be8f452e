//! The answers to requests. Each is a function of the files as they are, and takes a text in any state.

pub mod completion;
pub mod fixes;
pub mod folding;
pub mod formatting;
pub mod highlighting;
pub mod hover;
pub mod navigation;
pub mod rename;
pub mod signature;
pub mod symbols;
mod value;

use std::sync::Arc;

use tower_lsp::lsp_types::{ClientCapabilities, MarkupContent, MarkupKind, Range, TextDocumentPositionParams};

use crate::file::File;
use crate::project::{Meaning, Project};

/// What the client can take beyond the least that the protocol asks.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub snippets: bool,
    pub parameter_offsets: bool,
    pub versioned_edits: bool,
    pub file_watching: bool,
}

impl Abilities {
    pub fn of(client: &ClientCapabilities) -> Self {
        let told = serde_json::to_value(client).unwrap_or_default();
        let has = |path: &str| told.pointer(path).is_some_and(|value| value == true);
        Self {
            snippets: has("/textDocument/completion/completionItem/snippetSupport"),
            parameter_offsets: has(
                "/textDocument/signatureHelp/signatureInformation/parameterInformation/labelOffsetSupport",
            ),
            versioned_edits: has("/workspace/workspaceEdit/documentChanges"),
            file_watching: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
        }
    }
}

/// A place in a file.
pub struct Cursor<'a> {
    pub project: &'a Project,
    pub file: Arc<File>,
    pub offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(project: &'a Project, place: &TextDocumentPositionParams) -> Option<Self> {
        let file = project.files.get(&place.text_document.uri)?;
        Some(Self { project, offset: file.text.offset(place.position), file })
    }

    /// The word at the cursor, and what it means.
    fn subject(&self) -> Option<(usize, Meaning)> {
        let word = self.file.outline().word_at(self.offset)?;
        Some((word, self.project.meaning(&self.file, word)?))
    }
}

fn word_range(file: &File, word: usize) -> Range {
    file.text.range(file.outline().words[word].range())
}

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

/// Whether the letters of `typed` stand in `name` in that order, in any letter case.
fn matches_loosely(name: &str, typed: &str) -> bool {
    let mut letters = name.bytes();
    typed.bytes().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}
