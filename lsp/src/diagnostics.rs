//! Checks the open files as they change, and publishes what the compiler says.
//!
//! One task does all the publishing, and only of results whose files are still the current ones. So no older diagnostics
//! follow newer ones, and a burst of edits costs the checks that fit into it, not one for each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use cmm_lang::editing::{self, Severity, Token};
use cmm_lang::{Diagnostics, Imports, Source, Span};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tower_lsp::Client;
use tower_lsp::lsp_types::{Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Url};

use crate::file::{File, key};
use crate::files::Files;
use crate::standard;

/// A message may quote names and paths of any length.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The result of checking one open file as a program.
struct Checked {
    root: Arc<File>,
    /// The key of each file that it imports or tried to, and the buffer that stood for it.
    imported: Vec<(PathBuf, Option<Arc<File>>)>,
    disk_changes: u64,
    found: Vec<(Url, Diagnostic)>,
}

fn is_same(a: Option<&Arc<File>>, b: Option<&Arc<File>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}

impl Checked {
    fn is_current(&self, files: &Files) -> bool {
        is_same(files.open.get(&self.root.uri), Some(&self.root))
            && (self.imported.is_empty() || self.disk_changes == files.disk_changes)
            && self.imported.iter().all(|(key, buffer)| is_same(files.buffer(key), buffer.as_ref()))
    }
}

/// For each file, the buffer and the diagnostics that the editor was last told of.
type Published = BTreeMap<Url, (Option<Arc<File>>, Vec<Diagnostic>)>;

pub async fn keep_published(client: Client, mut changes: watch::Receiver<Files>) {
    let (mut results, mut published) = (BTreeMap::<Url, Checked>::new(), Published::new());
    loop {
        let files = changes.borrow_and_update().clone();
        results.retain(|_, checked| checked.is_current(&files));
        publish(&client, &files, &results, &mut published).await;
        let mut unchecked = files.last_edited.iter().chain(files.open.keys()).filter(|&uri| !results.contains_key(uri));
        if let Some(root) = unchecked.find_map(|uri| files.open.get(uri)).cloned() {
            results.insert(root.uri.clone(), check_aside(root, files).await);
        } else if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Checks on another thread. A third makes the outline meanwhile, so that the next request finds it ready.
async fn check_aside(root: Arc<File>, files: Files) -> Checked {
    let (checked, outlined, disk_changes) = (root.clone(), root.clone(), files.disk_changes);
    let checking = spawn_blocking(move || check(checked, &files));
    spawn_blocking(move || _ = outlined.outline());
    checking.await.unwrap_or_else(|cause| {
        let failure = describe_at(&root, 0..0, Severity::Error, format!("cmmc could not check this file: {cause}"));
        Checked { found: vec![(root.uri.clone(), failure)], root, imported: Vec::new(), disk_changes }
    })
}

async fn publish(client: &Client, files: &Files, results: &BTreeMap<Url, Checked>, published: &mut Published) {
    let found = || results.values().flat_map(|checked| &checked.found);
    let uris: BTreeSet<Url> =
        published.keys().chain(results.keys()).chain(found().map(|(uri, _)| uri)).cloned().collect();
    let is_settled = |uri: &Url| match uri.to_file_path() {
        _ if files.open.contains_key(uri) => results.contains_key(uri),
        Ok(path) if files.buffer(&key(&path)).is_some() => true,
        // A closed file's diagnostics come from those that import it, which may be any that is still to be checked.
        _ => results.len() == files.open.len(),
    };
    let list = |uri: Url| {
        let mut list = Vec::new();
        for (_, diagnostic) in found().filter(|(place, _)| *place == uri) {
            if !list.contains(diagnostic) {
                list.push(diagnostic.clone());
            }
        }
        (uri, list)
    };
    let mut lists: Vec<_> = uris.into_iter().filter(is_settled).map(list).collect();
    // An editor may spell a file's URI otherwise than we did while it was closed. Clearing one must not undo the other.
    lists.sort_by_key(|(_, list)| !list.is_empty());
    for (uri, list) in lists {
        let buffer = files.open.get(&uri);
        if published.get(&uri).is_none_or(|(told_of, told)| !is_same(told_of.as_ref(), buffer) || *told != list) {
            client.publish_diagnostics(uri.clone(), list.clone(), buffer.and_then(|buffer| buffer.version)).await;
            if buffer.is_none() && list.is_empty() {
                published.remove(&uri);
            } else {
                published.insert(uri, (buffer.cloned(), list));
            }
        }
    }
}

fn check(root: Arc<File>, files: &Files) -> Checked {
    let source = root.source();
    let loaded = HashMap::from([(source.name.clone(), Loaded { file: root.clone(), through: None })]);
    let mut loader = Loader { files, loaded, imported: Vec::new() };
    let diagnostics = cmm_lang::check(source, &mut loader).diagnostics;
    let mut found = Vec::new();
    let mut marked_imports = BTreeSet::new();
    for error in diagnostics.list() {
        let Some(Loaded { file, through }) = loader.loaded.get(diagnostics.file(error.span).name()) else {
            // A constant stopped inside a standard function.
            found.push((root.uri.clone(), describe_at(&root, 0..0, error.severity, message(error))));
            continue;
        };
        let related = error.related.and_then(|(span, label)| loader.related(&diagnostics, span, label));
        found.push((file.uri.clone(), Diagnostic { related_information: related, ..describe(file, error) }));
        if let Some(path) =
            through.as_ref().filter(|&path| error.severity == Severity::Error && marked_imports.insert(path))
        {
            let message = format!("{} has errors, first: {}", file.name(), message(error));
            let related_information = loader.related(&diagnostics, error.span, "the first error");
            let marked = describe_at(&root, import_of(&root, path), Severity::Error, message);
            found.push((root.uri.clone(), Diagnostic { related_information, ..marked }));
        }
    }
    Checked { root, imported: loader.imported, disk_changes: files.disk_changes, found }
}

fn import_of(file: &File, path: &str) -> Range<usize> {
    let outline = file.outline();
    let import =
        outline.imports.iter().find(|&&word| outline.token(word) == Some(Token::Text) && outline.path(word) == path);
    import.map_or(0..0, |&word| outline.words[word].range())
}

pub fn describe(file: &File, error: &editing::Diagnostic) -> Diagnostic {
    describe_at(file, file.offsets(error.span), error.severity, message(error))
}

fn describe_at(file: &File, offsets: Range<usize>, severity: Severity, message: String) -> Diagnostic {
    let severity = if severity == Severity::Error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING };
    Diagnostic::new(file.text.range(offsets), Some(severity), None, Some("cmmc".into()), message, None, None)
}

fn message(error: &editing::Diagnostic) -> String {
    let label = Some(error.label.clone()).filter(|label| !label.is_empty());
    let help = error.help.as_ref().map(|help| format!("help: {help}"));
    let lines = [Some(error.message.clone()), label, help].into_iter().flatten();
    lines.map(|line| line[..line.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()).collect::<Vec<_>>().join("\n")
}

/// Gives the compiler unsaved buffers in place of their files.
struct Loader<'a> {
    files: &'a Files,
    /// By the names that the compiler knows.
    loaded: HashMap<String, Loaded>,
    imported: Vec<(PathBuf, Option<Arc<File>>)>,
}

struct Loaded {
    file: Arc<File>,
    /// The path in the root's import that led here.
    through: Option<String>,
}

impl Loader<'_> {
    fn related(&self, diagnostics: &Diagnostics, span: Span, label: &str) -> Option<Vec<DiagnosticRelatedInformation>> {
        let source = diagnostics.file(span);
        let file = match self.loaded.get(source.name()) {
            Some(loaded) => loaded.file.clone(),
            None => standard::file(source.name().rsplit('/').next()?)?,
        };
        Some(vec![DiagnosticRelatedInformation {
            location: file.location(file.offsets(span)),
            message: label.to_owned(),
        }])
    }
}

impl Imports for Loader<'_> {
    fn load(&mut self, importer: &str, path: &str) -> io::Result<Source> {
        let importer = self.loaded.get(importer).ok_or(io::ErrorKind::NotFound)?;
        let folder =
            importer.file.folder().ok_or_else(|| io::Error::other("this file has no folder until it is saved"))?;
        let through = importer.through.clone().or_else(|| Some(path.to_owned()));
        let path = folder.join(path);
        let key = key(&path);
        self.imported.push((key.clone(), self.files.buffer(&key).cloned()));
        let file = self.files.imported(&path)?;
        let source = file.source();
        self.loaded.entry(source.name.clone()).or_insert(Loaded { file, through });
        Ok(source)
    }
}
