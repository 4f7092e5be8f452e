//! Reads the client's messages, and passes on only such as tower-lsp can decode: it ends the session at any other.

use std::io::{self, BufRead, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde_json::{Value, json};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;
use tower_lsp::jsonrpc::Request;

/// The methods of the notifications that stand in for a body that is not JSON, and for JSON that is no message.
pub const NOT_JSON: &str = "$/cmm/notJson";
pub const NOT_A_MESSAGE: &str = "$/cmm/notAMessage";

/// How many messages are read ahead of the server.
const MAX_WAITING: usize = 16;

/// Standard input, mended. It ends at `exit`, since tower-lsp stops only at the end of its input, and then after
/// writing every answer.
pub struct Inbox {
    waiting: mpsc::Receiver<String>,
    current: Cursor<String>,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        std::thread::Builder::new().spawn(move || {
            let mut input = io::stdin().lock();
            let messages = std::iter::from_fn(|| next_body(&mut input)).map(|body| decode(&body));
            messages.take_while(|message| message["method"] != "exit").try_for_each(|message| {
                let body = message.to_string();
                sender.blocking_send(format!("Content-Length: {}\r\n\r\n{body}", body.len()))
            })
        })?;
        Ok(Self { waiting, current: Cursor::default() })
    }
}

impl AsyncRead for Inbox {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(ready!(self.waiting.poll_recv(context)).unwrap_or_default());
        }
        Pin::new(&mut self.current).poll_read(context, buffer)
    }
}

/// Whatever stands before the next `Content-Length` is dropped, so that reading finds its step again after a wrong one.
fn next_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut announced = None;
    let length = loop {
        let line = String::from_utf8_lossy(&input.split(b'\n').next()?.ok()?).to_ascii_lowercase();
        match (line.rsplit_once("content-length:"), announced) {
            (Some((_, length)), _) => announced = length.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    let mut body = Vec::new();
    (input.take(length).read_to_end(&mut body).ok()? as u64 == length).then_some(body)
}

fn decode(body: &[u8]) -> Value {
    let mended = |_| serde_json::from_str(&without_lone_surrogates(&without_stray_bytes(body)));
    let stand_in = match serde_json::from_slice::<Value>(body).or_else(mended) {
        // A response passes as a request without a method.
        Ok(message) if message.is_object() && serde_json::from_value::<Request>(message.clone()).is_ok() => {
            return message;
        }
        Ok(_) => NOT_A_MESSAGE,
        Err(_) => NOT_JSON,
    };
    json!({ "jsonrpc": "2.0", "method": stand_in })
}

/// An editor counts each byte that is not UTF-8 as a character, so each becomes one, and positions stay right.
fn without_stray_bytes(body: &[u8]) -> String {
    let mut text = String::with_capacity(body.len());
    for chunk in body.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// JSON can spell half a character, which no `String` holds.
fn without_lone_surrogates(json: &str) -> String {
    const ESCAPE: &str = r"\uFFFD";
    let unit = |text: &str| u16::from_str_radix(text.get(..ESCAPE.len())?.strip_prefix(r"\u")?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(backslash) = rest.find('\\') {
        mended.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let (length, is_lone) = match (unit(rest), rest.get(ESCAPE.len()..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (2 * ESCAPE.len(), false),
            (Some(0xD800..0xE000), _) => (ESCAPE.len(), true),
            _ => (if rest.starts_with(r"\\") { 2 } else { 1 }, false),
        };
        mended.push_str(if is_lone { ESCAPE } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}
