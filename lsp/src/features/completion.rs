//! What can be typed at the cursor.

use std::collections::HashSet;
use std::ops::Range;

use cmm_lang::editing::Token;
use tower_lsp::lsp_types::{
    CompletionItem, CompletionItemKind as ItemKind, CompletionList, CompletionTextEdit, Documentation, InsertTextFormat,
};

use super::fixes::add_import;
use super::{Abilities, Cursor, markdown, matches_loosely};
use crate::file::key;
use crate::outline::{Kind, Outline};
use crate::project::Definition;
use crate::sources::sources_under;
use crate::standard;

/// With more names in scope than this, only the nearest that fit what is typed are sent, and the editor asks again.
const MAX_NAMES: usize = 150;

/// How many letters are typed before names from modules that are not imported are offered.
const MIN_TYPED_FOR_IMPORT: usize = 2;

/// The keywords that start a statement, each with the snippet that it grows into.
const STATEMENTS: &[(&str, &str)] = &[
    ("if", "if ($1) {\n\t$0\n}"),
    ("else", "else"),
    ("while", "while ($1) {\n\t$0\n}"),
    ("for", "for (int ${1:i} := ${2:0}; $1 < ${3:n}; $1++) {\n\t$0\n}"),
    ("procedure", "procedure ${1:void} ${2:name}($3) {\n\t$0\n}"),
    ("struct", "struct ${1:Name} {\n\t$0\n}"),
    ("const", "const"),
    ("tally", "tally ${1:double}[${2:n}] ${3:name};"),
    ("import", "import"),
    ("return", "return"),
    ("break", "break;"),
    ("continue", "continue;"),
];

const TYPES: &str = "bool char int long float double";

const VALUES: &str = "true false rangeLowerBound rangeUpperBound rangeLowerBoundL rangeUpperBoundL rangeLowerBoundF \
    rangeUpperBoundF rangeLowerBoundD rangeUpperBoundD";

struct Offer<'a> {
    cursor: &'a Cursor<'a>,
    /// The word that is being typed, or would be.
    word: usize,
    typed: &'a str,
    uses_snippets: bool,
    list: CompletionList,
}

pub fn complete(cursor: &Cursor, abilities: Abilities) -> CompletionList {
    use Token::{CloseBracket, Comma, Const, Dot, Import, Name, Number, Procedure, Scalar, Struct, Text, Void};
    let (outline, content) = (cursor.file.outline(), &cursor.file.text.content);
    let next = outline.words_before(cursor.offset);
    let touched = next.checked_sub(1).map(|word| outline.words[word]).filter(|word| cursor.offset <= word.range().end);
    let partial = touched.filter(|word| word.token == Name || word.token.is_keyword());
    let word = next - usize::from(partial.is_some());
    let typed = partial.map_or("", |word| &content[word.range().start..cursor.offset]);
    let uses_snippets = abilities.snippets && !content[cursor.offset..].trim_start_matches(is_letter).starts_with('(');
    let mut offer = Offer { cursor, word, typed, uses_snippets, list: CompletionList::default() };

    let is_on_same_line = word > 0 && !content[outline.words[word - 1].range().start..cursor.offset].contains('\n');
    match (touched.map(|word| word.token), outline.token_before(word)) {
        _ if outline.is_in_comment(cursor.offset) => {}
        (Some(Text), _) if outline.token_before(word - 1) == Some(Import) => {
            offer.paths(outline.words[word - 1].range())
        }
        (Some(Text | Token::Char | Number), _) => {}
        (_, Some(Import)) => offer.modules(),
        (_, Some(Dot)) => offer.fields(),
        // A new name is being chosen.
        (_, Some(Scalar(_) | Void | Struct | Name | CloseBracket)) if is_on_same_line => {}
        (_, Some(Comma)) if is_on_same_line && continues_variables(outline, word - 1) => {}
        (_, Some(previous @ (Procedure | Const))) if is_on_same_line => {
            offer.names(|definition| definition.symbol().kind == Kind::Struct, false);
            offer.keywords(TYPES.split(' ').chain((previous == Procedure).then_some("void")));
        }
        (_, previous) => {
            offer.names(|_| true, true);
            offer.keywords(TYPES.split(' ').chain(VALUES.split_whitespace()));
            if previous.is_none_or(|previous| {
                matches!(previous, Token::Semicolon | Token::OpenBrace | Token::CloseBrace | Token::Else)
            }) || !is_on_same_line
            {
                offer.statements();
            }
        }
    }
    offer.list
}

/// Whether a comma follows a declared variable or field. After a constant or a parameter, a type may come.
fn continues_variables(outline: &Outline, comma: usize) -> bool {
    let earlier = &outline.symbols[..outline.symbols.partition_point(|symbol| symbol.name < comma)];
    earlier
        .last()
        .is_some_and(|last| last.end == comma && matches!(last.kind, Kind::Variable | Kind::Input | Kind::Field))
}

fn is_letter(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl Offer<'_> {
    /// Items are sorted in the order in which they are added.
    fn add(&mut self, label: &str, kind: ItemKind, detail: String, documentation: String) -> &mut CompletionItem {
        let item = CompletionItem {
            label: label.to_owned(),
            kind: Some(kind),
            detail: Some(detail).filter(|detail| !detail.is_empty()),
            documentation: (!documentation.is_empty()).then(|| Documentation::MarkupContent(markdown(documentation))),
            sort_text: Some(format!("{:05}", self.list.items.len())),
            ..CompletionItem::default()
        };
        self.list.items.push_mut(item)
    }

    /// Gives the last item a snippet.
    fn expand(&mut self, snippet: String) {
        if let Some(item) = self.list.items.last_mut().filter(|_| self.uses_snippets) {
            (item.insert_text, item.insert_text_format) = (Some(snippet), Some(InsertTextFormat::SNIPPET));
        }
    }

    fn symbol(&mut self, definition: &Definition) {
        let (outline, name) = (definition.outline(), definition.name());
        let kind = match definition.symbol().kind {
            Kind::Variable | Kind::Input | Kind::Parameter => ItemKind::VARIABLE,
            Kind::Constant => ItemKind::CONSTANT,
            Kind::Field => ItemKind::FIELD,
            Kind::Procedure => ItemKind::FUNCTION,
            Kind::Struct => ItemKind::STRUCT,
        };
        self.add(name, kind, outline.signature(definition.id), outline.documentation(definition.id));
        if kind == ItemKind::FUNCTION {
            self.expand(format!("{name}{}", if definition.parts().next().is_some() { "($0)" } else { "()$0" }));
        }
    }

    fn names(&mut self, is_wanted: impl Fn(&Definition) -> bool, with_functions: bool) {
        let visible = self.cursor.project.in_scope(&self.cursor.file, self.word);
        let typed = self.typed;
        let is_cut = visible.len() > MAX_NAMES;
        let mut fitting: Vec<_> =
            visible.iter().filter(|found| !is_cut || matches_loosely(found.name(), typed)).collect();
        if is_cut {
            fitting.sort_by_cached_key(|found| !found.name().starts_with(typed));
        }
        let mut taken = HashSet::new();
        for definition in
            fitting.into_iter().filter(|found| taken.insert(found.name()) && is_wanted(found)).take(MAX_NAMES)
        {
            self.symbol(definition);
        }
        for function in standard::FUNCTIONS.iter().filter(|function| with_functions && !taken.contains(function.name)) {
            self.add(function.name, ItemKind::FUNCTION, function.signature(), function.documentation());
            self.expand(format!("{}($0)", function.name));
        }
        self.list.is_incomplete = is_cut || typed.len() < MIN_TYPED_FOR_IMPORT;
        for (module, file) in standard::modules().filter(|_| typed.len() >= MIN_TYPED_FOR_IMPORT) {
            let exports = file.outline().exports().map(|symbol| Definition::new(&file, symbol));
            let is_missing = |name: &str| name.starts_with(typed) && visible.iter().all(|found| found.name() != name);
            for definition in exports.filter(|export| is_missing(export.name()) && is_wanted(export)) {
                self.symbol(&definition);
                let last = self.list.items.len() - 1;
                let item = &mut self.list.items[last];
                item.detail = item.detail.take().map(|detail| format!("{detail} (adds `import {module};`)"));
                item.additional_text_edits = Some(vec![add_import(&self.cursor.file, module)]);
            }
        }
    }

    fn fields(&mut self) {
        let owner = self.cursor.project.struct_before(&self.cursor.file, self.word - 1);
        owner.iter().flat_map(Definition::parts).for_each(|field| self.symbol(&field));
    }

    fn keywords<'k>(&mut self, keywords: impl Iterator<Item = &'k str>) {
        for keyword in keywords {
            self.add(keyword, ItemKind::KEYWORD, String::new(), String::new());
        }
    }

    fn statements(&mut self) {
        for &(keyword, snippet) in STATEMENTS {
            self.keywords([keyword].into_iter());
            self.expand(snippet.to_owned());
        }
    }

    fn modules(&mut self) {
        for (name, file) in standard::modules() {
            self.add(name, ItemKind::MODULE, "standard module".to_owned(), file.outline().introduction());
        }
    }

    /// The files near this one, to replace the path in the text at `literal`.
    fn paths(&mut self, literal: Range<usize>) {
        let (file, start) = (&self.cursor.file, literal.start + 1);
        // Without its closing quote, a text takes the rest of the line.
        let after = &file.text.content[self.cursor.offset..literal.end];
        let tail = after.strip_suffix('"').or_else(|| after.split([';', ' ', '\t']).next()).unwrap_or_default();
        let typed = &file.text.content[start..self.cursor.offset];
        let Some(home) = file.folder().filter(|_| !typed.ends_with('"')) else { return };
        let way = &typed[..typed.rfind('/').map_or(0, |slash| slash + 1)];
        let folder = home.join(way);
        for path in sources_under(&folder, 2).flatten().filter(|path| key(path) != file.key).take(MAX_NAMES) {
            let Some(rest) = path.strip_prefix(&folder).ok().and_then(|rest| rest.to_str()) else { continue };
            let label = format!("{way}{}", rest.replace(std::path::MAIN_SEPARATOR, "/"));
            let edit = file
                .text
                .edit(start..self.cursor.offset + tail.len(), label.replace('\\', "\\\\").replace('"', "\\\""));
            self.add(&label, ItemKind::FILE, String::new(), String::new()).text_edit =
                Some(CompletionTextEdit::Edit(edit));
        }
    }
}
