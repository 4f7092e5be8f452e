//! An editor, as far as the server can tell. It counts positions and writes URIs by itself, to check the server's.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

/// Past this the server counts as hung. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(1200);

/// Marks the cursor in a text.
const CURSOR: char = '‸';

pub struct Editor {
    pub server: Child,
    /// What the server has sent of its own accord.
    pub heard: Vec<Value>,
    pub capabilities: Value,
    messages: Receiver<Value>,
    scratch: TempDir,
    /// The version and text of each open file.
    buffers: HashMap<String, (i64, String)>,
    next_id: i64,
}

impl Editor {
    pub fn start() -> Self {
        Self::start_with(json!({}), Value::Null)
    }

    pub fn start_with(capabilities: Value, process: Value) -> Self {
        let mut editor = Self::spawn();
        let params = json!({ "capabilities": capabilities, "processId": process, "rootUri": editor.uri("") });
        editor.capabilities = editor.request("initialize", params)["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    /// Starts the server, and says nothing to it yet.
    pub fn spawn() -> Self {
        let scratch = TempDir::new().unwrap();
        let mut command = Command::new(crate::CMMC);
        command.args(["lsp", "--stdio"]).env("XDG_CACHE_HOME", scratch.path().join("cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|message| sender.send(message))
        });
        let editor = Self {
            server,
            heard: Vec::new(),
            capabilities: Value::Null,
            messages,
            scratch,
            buffers: HashMap::new(),
            next_id: 0,
        };
        fs::create_dir(editor.path("")).unwrap();
        editor
    }

    /// Every test works in a folder with a space and an accent in its name.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("mon café").join(name)
    }

    pub fn uri(&self, name: &str) -> String {
        let escape =
            |byte: u8| if byte.is_ascii_graphic() { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        format!("file://{}", self.path(name).to_str().unwrap().bytes().map(escape).collect::<String>())
    }

    pub fn save(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_body(message.to_string().as_bytes());
    }

    pub fn send_body(&mut self, body: &[u8]) {
        self.send_bytes(&[format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// The whole response.
    pub fn respond(&mut self, method: &str, params: Value) -> Value {
        self.next_id += 1;
        self.send(json!({ "id": self.next_id, "method": method, "params": params }));
        loop {
            let message = self.messages.recv_timeout(PATIENCE).expect("the server answers");
            if message["id"] == self.next_id && message["method"].is_null() {
                return message;
            }
            self.heard.push(message);
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.respond(method, params);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    /// Opens a file, or replaces its text. Gives parameters that suit every request at the cursor in `marked`.
    pub fn show(&mut self, name: &str, marked: &str) -> Value {
        let (uri, text) = (self.uri(name), marked.replace(CURSOR, ""));
        let version = self.buffers.get(name).map_or(1, |(version, _)| version + 1);
        if version == 1 {
            let document = json!({ "uri": uri, "languageId": "cmm", "version": version, "text": text });
            self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        } else {
            let document = json!({ "uri": uri, "version": version });
            self.notify(
                "textDocument/didChange",
                json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
            );
        }
        let position = position(&text, marked.find(CURSOR).unwrap_or(0));
        self.buffers.insert(name.to_owned(), (version, text));
        json!({
            "textDocument": { "uri": uri },
            "position": position,
            "range": { "start": position, "end": position },
            "context": { "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false },
            "options": { "tabSize": 8, "insertSpaces": false },
            "newName": "renamed",
        })
    }

    /// The result of a request at the cursor in `marked`, which becomes the text of `main.cmm`.
    #[track_caller]
    pub fn ask(&mut self, method: &str, marked: &str) -> Value {
        let params = self.show("main.cmm", marked);
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Replaces some bytes of a buffer, as an incremental change.
    pub fn edit(&mut self, name: &str, bytes: std::ops::Range<usize>, new: &str) {
        let (version, text) = self.buffers.get_mut(name).unwrap();
        let range = json!({ "start": position(text, bytes.start), "end": position(text, bytes.end) });
        text.replace_range(bytes, new);
        *version += 1;
        let document = json!({ "version": *version, "uri": self.uri(name) });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "range": range, "text": new }] }),
        );
    }

    pub fn close(&mut self, name: &str) {
        self.buffers.remove(name);
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.uri(name) } }));
    }

    pub fn text(&self, name: &str) -> String {
        self.buffers.get(name).map_or_else(|| fs::read_to_string(self.path(name)).unwrap(), |(_, text)| text.clone())
    }

    /// What has been published for a file, in order.
    pub fn published(&self, name: &str) -> Vec<&Value> {
        let uri = self.uri(name);
        self.heard.iter().map(|message| &message["params"]).filter(|params| params["uri"] == uri).collect()
    }

    /// Waits until the diagnostics that an editor would show for the file's current version are `count` many.
    #[track_caller]
    pub fn diagnostics(&mut self, name: &str, count: usize) -> Vec<Value> {
        let version = json!(self.buffers.get(name).map(|(version, _)| version));
        loop {
            let latest = self.published(name).pop().cloned().unwrap_or_default();
            match latest["diagnostics"].as_array() {
                Some(list) if latest["version"] == version && list.len() == count => return list.clone(),
                _ => {
                    self.heard.push(self.messages.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("still {latest:#}")))
                }
            }
        }
    }

    /// Hears the server out, and gives its exit status.
    pub fn wait(&mut self) -> i32 {
        loop {
            match self.messages.recv_timeout(PATIENCE) {
                Ok(message) => self.heard.push(message),
                Err(RecvTimeoutError::Timeout) => panic!("the server does not exit"),
                Err(RecvTimeoutError::Disconnected) => return self.server.wait().unwrap().code().unwrap(),
            }
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let header: Vec<String> = output.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = header.first()?.strip_prefix("Content-Length: ").expect("only messages on standard output");
    let mut body = Vec::new();
    output.take(length.parse().unwrap()).read_to_end(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

pub fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

fn offset(text: &str, wanted: &Value) -> usize {
    (0..=text.len())
        .find(|&offset| text.is_char_boundary(offset) && position(text, offset) == *wanted)
        .expect("a place in the text")
}

/// The text with the edits made.
pub fn edited(text: &str, edits: &Value) -> String {
    let mut edited = text.to_owned();
    for edit in edits.as_array().unwrap().iter().rev() {
        let range = offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
        edited.replace_range(range, edit["newText"].as_str().unwrap());
    }
    edited
}

/// The text with `«` and `»` around the `range` of each of the places.
pub fn marked<'a>(text: &str, places: impl IntoIterator<Item = &'a Value>) -> String {
    let mark = |place: &Value| {
        let inside = &text[offset(text, &place["range"]["start"])..offset(text, &place["range"]["end"])];
        json!({ "range": place["range"], "newText": format!("«{inside}»") })
    };
    edited(text, &places.into_iter().map(mark).collect())
}

/// One field of each item of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
