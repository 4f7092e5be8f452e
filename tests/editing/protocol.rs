//! The server's life: it answers whatever it is asked, and ends when it should.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::client::{Editor, position};

const REQUESTS: &str = "hover definition typeDefinition references documentHighlight prepareRename rename completion \
    signatureHelp documentSymbol semanticTokens/full semanticTokens/range foldingRange formatting codeAction";

/// A renaming may be refused, but nothing may fail.
fn ask_everything(editor: &mut Editor, params: &Value) {
    for method in REQUESTS.split_whitespace() {
        let response = editor.respond(&format!("textDocument/{method}"), params.clone());
        let is_refusal = method.to_lowercase().contains("rename") && response["error"]["code"] == -32803;
        assert!(response["error"].is_null() || is_refusal, "{method} at {params}: {response}");
    }
    editor.request("workspace/symbol", json!({ "query": "e" }));
}

#[test]
fn a_sample_can_be_typed_with_every_request_after_each_key() {
    let sample = include_str!("../../samples/primes.cmm");
    let mut editor = Editor::start();
    let mut params = editor.show("main.cmm", "");
    for (offset, key) in sample.char_indices() {
        editor.edit("main.cmm", offset..offset, &key.to_string());
        let end = position(sample, offset + key.len_utf8());
        (params["range"], params["position"]) = (json!({ "start": end, "end": end }), end);
        ask_everything(&mut editor, &params);
    }
    editor.diagnostics("main.cmm", 0);
}

#[test]
fn places_and_files_that_do_not_exist_get_answers() {
    let mut editor = Editor::start();
    let mut params = editor.show("main.cmm", "<<\"😀\";");
    for place in [
        json!({ "line": 0, "character": 4 }),
        json!({ "line": 0, "character": u32::MAX }),
        json!({ "line": 99, "character": 0 }),
    ] {
        (params["range"], params["position"]) =
            (json!({ "start": place, "end": { "line": 0, "character": 0 } }), place);
        ask_everything(&mut editor, &params);
    }
    for uri in [editor.uri("nowhere.cmm"), editor.uri(""), "untitled:1".to_owned()] {
        params["textDocument"]["uri"] = json!(uri);
        ask_everything(&mut editor, &params);
    }
    assert_eq!(editor.respond("no/such", json!({}))["error"]["code"], -32601);
}

#[test]
fn what_is_not_unicode_counts_as_one_character_and_is_not_overwritten() {
    let mut editor = Editor::start();
    let mut params = editor.show("main.cmm", "");
    let change = json!({
        "jsonrpc": "2.0",
        "method": "textDocument/didChange",
        "params": { "textDocument": { "uri": editor.uri("main.cmm"), "version": 2 }, "contentChanges": [{ "text": "/*§*/int a;" }] },
    });
    let change = change.to_string();
    let (before, after) = change.split_once('§').unwrap();
    for (inner, units) in [(&b"\xE9\xA9"[..], 2), (br"\ud83d", 1), (br"\ude00\ud83d\ude00\\ud83d", 9)] {
        editor.send_body(&[before.as_bytes(), inner, after.as_bytes()].concat());
        params["position"] = json!({ "line": 0, "character": units + 8 });
        assert_eq!(editor.request("textDocument/definition", params.clone())["range"]["start"], params["position"]);
        assert_eq!(editor.request("textDocument/formatting", params.clone()), Value::Null);
    }
}

#[test]
fn a_malformed_message_gets_an_error_and_the_session_goes_on() {
    let mut editor = Editor::start();
    for body in ["{\"jsonrpc\":", "", "[]", "{\"id\":1}"] {
        editor.send_body(body.as_bytes());
    }
    editor.send_bytes(b"Content-Length: many\r\n\r\n{}Content-Length: 1\r\nA: b\r\nC: d\r\n\r\n{}");
    editor.request("shutdown", Value::Null);
    let codes: Vec<_> = editor.heard.iter().filter_map(|message| message["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [-32700, -32700, -32600, -32600, -32700]);
}

#[test]
fn one_message_can_change_every_line_of_a_long_file() {
    let mut editor = Editor::start();
    let mut params = editor.show("main.cmm", &format!("int ab;\n{}", "<<\"é\", a;\n".repeat(10_000)));
    let change = |line| {
        let place = json!({ "line": line, "character": 8 });
        json!({ "range": { "start": place, "end": place }, "text": "b" })
    };
    let (document, changes) = (json!({ "uri": editor.uri("main.cmm"), "version": 2 }), (1..=10_000).map(change));
    editor.notify(
        "textDocument/didChange",
        json!({ "textDocument": document, "contentChanges": changes.collect::<Value>() }),
    );
    params["position"]["character"] = json!(4);
    assert_eq!(editor.request("textDocument/documentHighlight", params).as_array().unwrap().len(), 10_001);
}

#[test]
fn exit_gives_0_after_shutdown_and_1_without_while_the_input_stays_open() {
    let mut editor = Editor::start();
    assert_eq!(editor.request("shutdown", Value::Null), Value::Null);
    assert_eq!(editor.respond("workspace/symbol", json!({ "query": "" }))["error"]["code"], -32600);
    editor.send(json!({ "method": "exit" }));
    assert_eq!(editor.wait(), 0);

    let mut editor = Editor::start();
    editor.notify("exit", Value::Null);
    assert_eq!(editor.wait(), 1);
}

#[test]
fn a_client_that_waits_for_nothing_gets_every_answer() {
    let mut editor = Editor::spawn();
    editor.send(json!({ "id": 1, "method": "workspace/symbol", "params": { "query": "" } }));
    editor.send(json!({ "id": 2, "method": "initialize", "params": { "capabilities": {} } }));
    let params = editor.show("main.cmm", "int ‸a;");
    editor.send(json!({ "id": 3, "method": "textDocument/hover", "params": params }));
    editor.send(json!({ "id": 4, "method": "shutdown" }));
    editor.send(json!({ "method": "exit" }));
    assert_eq!(editor.wait(), 0);
    let answers: Vec<_> = editor.heard.iter().filter(|message| message["method"].is_null()).collect();
    assert_eq!(answers[0]["error"]["code"], -32002);
    assert_eq!(answers[2]["result"]["contents"]["value"], "```cmm\nint a\n```");
    assert_eq!(*answers[3], json!({ "jsonrpc": "2.0", "id": 4, "result": null }));
}

#[test]
fn the_server_ends_when_its_input_does() {
    let mut editor = Editor::start();
    editor.server.stdin.take();
    assert_eq!(editor.wait(), 1);
}

#[test]
fn the_server_ends_when_the_process_of_its_client_does() {
    let mut client = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let mut editor = Editor::start_with(json!({}), json!(client.id()));
    editor.show("main.cmm", "");
    editor.diagnostics("main.cmm", 0);
    client.wait().unwrap();
    assert_eq!(editor.wait(), 1);
}
