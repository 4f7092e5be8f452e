//! The protocol's methods: keeps the buffers up to date, and hands each request to its feature.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::json;
use tokio::sync::watch;
use tower_lsp::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp::lsp_types::request::{GotoTypeDefinitionParams, GotoTypeDefinitionResponse};
use tower_lsp::lsp_types::*;
use tower_lsp::{Client, LanguageServer};

use crate::diagnostics;
use crate::features::rename::{Refusal, Renaming};
use crate::features::{
    Abilities, Cursor, completion, fixes, folding, formatting, highlighting, hover, navigation, rename, signature,
    symbols,
};
use crate::file::{File, key};
use crate::files::Files;
use crate::project::Project;
use crate::text::Text;

/// The protocol's code for a sound request that cannot be met.
const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

pub struct Server {
    client: Client,
    files: watch::Sender<Files>,
    abilities: OnceLock<Abilities>,
}

impl Server {
    pub fn new(client: Client) -> Self {
        let (files, changes) = watch::channel(Files::default());
        tokio::spawn(diagnostics::keep_published(client.clone(), changes));
        Self { client, files, abilities: OnceLock::new() }
    }

    fn abilities(&self) -> Abilities {
        self.abilities.get().copied().unwrap_or_default()
    }

    /// A fault in one answer must not end the session.
    fn answer<T>(&self, feature: impl FnOnce(&Project) -> Option<T>) -> Result<Option<T>> {
        let project = Project::new(self.files.borrow().clone());
        catch_unwind(AssertUnwindSafe(|| feature(&project))).map_err(|_| Error::internal_error())
    }

    fn answer_for<T>(
        &self,
        document: &TextDocumentIdentifier,
        feature: impl FnOnce(&Project, &Arc<File>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.answer(|project| feature(project, &project.files.get(&document.uri)?))
    }

    fn answer_at<T>(
        &self,
        place: &TextDocumentPositionParams,
        feature: impl FnOnce(&Cursor) -> Option<T>,
    ) -> Result<Option<T>> {
        self.answer(|project| feature(&Cursor::new(project, place)?))
    }

    fn workspace_edit(&self, renaming: Renaming) -> WorkspaceEdit {
        let edits = renaming.edits.into_iter();
        if !self.abilities().versioned_edits {
            return WorkspaceEdit::new(edits.map(|(file, edits)| (file.uri.clone(), edits)).collect());
        }
        let edits = edits.map(|(file, edits)| TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier { uri: file.uri.clone(), version: file.version },
            edits: edits.into_iter().map(OneOf::Left).collect(),
        });
        WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(edits.collect())), ..WorkspaceEdit::default() }
    }
}

fn refused(refusal: Refusal) -> Error {
    Error { code: REQUEST_FAILED, message: refusal.into(), data: None }
}

fn paths(folders: &[WorkspaceFolder]) -> Vec<PathBuf> {
    folders.iter().filter_map(|folder| folder.uri.to_file_path().ok()).collect()
}

fn capabilities() -> serde_json::Value {
    json!({
        "positionEncoding": "utf-16",
        "textDocumentSync": { "openClose": true, "change": TextDocumentSyncKind::INCREMENTAL, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "typeDefinitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": { "prepareProvider": true },
        "completionProvider": { "triggerCharacters": [".", "\""] },
        "signatureHelpProvider": { "triggerCharacters": ["(", ","], "retriggerCharacters": [")"] },
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "semanticTokensProvider": { "legend": highlighting::legend(), "full": true, "range": true },
        "foldingRangeProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": { "codeActionKinds": [CodeActionKind::QUICKFIX] },
        "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
    })
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        self.abilities.get_or_init(|| Abilities::of(&params.capabilities));
        let mut roots = paths(&params.workspace_folders.unwrap_or_default());
        if roots.is_empty() {
            roots.extend(params.root_uri.and_then(|root| root.to_file_path().ok()));
        }
        self.files.send_modify(|files| files.roots = roots);
        Ok(InitializeResult {
            capabilities: serde_json::from_value(capabilities()).map_err(|_| Error::internal_error())?,
            server_info: Some(ServerInfo {
                name: "cmmc".to_owned(),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if self.abilities().file_watching {
            let method = "workspace/didChangeWatchedFiles".to_owned();
            let options = json!({ "watchers": [{ "globPattern": "**/*.cmm" }] });
            let registration = Registration { id: "sources".to_owned(), method, register_options: Some(options) };
            // Nothing waits for the client's answer.
            let client = self.client.clone();
            tokio::spawn(async move { client.register_capability(vec![registration]).await });
        }
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, version, text, .. } = params.text_document;
        let path = Some(&uri).filter(|uri| uri.scheme() == "file").and_then(|uri| uri.to_file_path().ok());
        let key = path.map_or_else(|| uri.as_str().into(), |path| key(&path));
        self.files.send_modify(|files| files.put(File::new(uri, key, Text::new(text), Some(version))));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.files.send_modify(|files| {
            let Some(file) = files.open.get(&params.text_document.uri) else { return };
            let text = file.text.changed(&params.content_changes);
            files.put(file.with_text(text, Some(params.text_document.version)));
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.files.send_modify(|files| drop(files.open.remove(&params.text_document.uri)));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.files.send_modify(Files::note_disk_change);
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.files.send_modify(Files::note_disk_change);
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let removed = paths(&params.event.removed);
        self.files.send_modify(|files| {
            files.roots.retain(|root| !removed.contains(root));
            files.roots.extend(paths(&params.event.added));
        });
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.answer_at(&params.text_document_position_params, hover::hover)
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.answer_at(&params.text_document_position_params, |cursor| navigation::definition(cursor).map(Into::into))
    }

    async fn goto_type_definition(
        &self,
        params: GotoTypeDefinitionParams,
    ) -> Result<Option<GotoTypeDefinitionResponse>> {
        self.answer_at(&params.text_document_position_params, |cursor| {
            navigation::type_definition(cursor).map(Into::into)
        })
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.answer_at(&params.text_document_position, |cursor| {
            navigation::references(cursor, params.context.include_declaration)
        })
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        self.answer_at(&params.text_document_position_params, navigation::highlights)
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        let range =
            self.answer_at(&params, |cursor| rename::prepare(cursor).transpose())?.transpose().map_err(refused)?;
        Ok(range.map(PrepareRenameResponse::Range))
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let renaming = self
            .answer_at(&params.text_document_position, |cursor| rename::rename(cursor, &params.new_name).transpose())?;
        let Some(renaming) = renaming.transpose().map_err(refused)? else { return Ok(None) };
        if let Some(warning) = &renaming.warning {
            self.client.show_message(MessageType::WARNING, warning).await;
        }
        Ok(Some(self.workspace_edit(renaming)))
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.answer_at(&params.text_document_position, |cursor| {
            Some(completion::complete(cursor, self.abilities()).into())
        })
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.answer_at(&params.text_document_position_params, |cursor| signature::help(cursor, self.abilities()))
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.answer_for(&params.text_document, |_, file| Some(symbols::of_file(file).into()))
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        self.answer(|project| Some(symbols::of_workspace(project, &params.query)))
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        self.answer_for(&params.text_document, |project, file| Some(highlighting::tokens(project, file, None).into()))
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        self.answer_for(&params.text_document, |project, file| {
            Some(highlighting::tokens(project, file, Some(params.range)).into())
        })
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.answer_for(&params.text_document, |_, file| Some(folding::ranges(file)))
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.answer_for(&params.text_document, |_, file| formatting::edits(file))
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.answer(|project| fixes::actions(project, &params))
    }
}
