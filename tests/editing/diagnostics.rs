//! Errors and warnings as the text changes.

use serde_json::{Value, json};

use crate::client::{Editor, edited, marked};

fn message(diagnostic: &Value) -> &str {
    diagnostic["message"].as_str().unwrap()
}

#[test]
fn errors_and_warnings_appear_and_clear_when_fixed_or_closed() {
    let mut editor = Editor::start();
    let text = "procedure int f() {}\nint total;\n<<totl;";
    editor.show("main.cmm", text);
    let found = editor.diagnostics("main.cmm", 2);
    assert_eq!(marked(text, &found), "procedure int «f»() {}\nint total;\n<<«totl»;");
    assert_eq!((&found[0]["severity"], &found[1]["severity"]), (&json!(2), &json!(1)));
    assert_eq!(message(&found[1]), "unknown name `totl`\nhelp: did you mean `total`?");
    editor.edit("main.cmm", 37..37, "a");
    editor.diagnostics("main.cmm", 1);
    editor.close("main.cmm");
    editor.diagnostics("main.cmm", 0);
}

#[test]
fn positions_are_right_with_accents_emoji_crlf_and_a_byte_order_mark() {
    let mut editor = Editor::start();
    editor.show("é 😀.cmm", "\u{feff}<<\"é😀\", one;\r\n/* 😀😀 */ <<two;\r\n");
    let found = editor.diagnostics("é 😀.cmm", 2);
    assert_eq!(marked(&editor.text("é 😀.cmm"), &found), "\u{feff}<<\"é😀\", «one»;\r\n/* 😀😀 */ <<«two»;\r\n");
    assert_eq!(found[1]["range"]["start"], json!({ "line": 1, "character": 13 }));
}

#[test]
fn an_unsaved_buffer_stands_in_for_its_file_until_it_is_closed() {
    let mut editor = Editor::start();
    editor.save("parts/lib.cmm", "const int OLD := 1;");
    editor.show("app/main.cmm", "import \"../parts/lib.cmm\";\n<<NEW;");
    editor.diagnostics("app/main.cmm", 1);
    editor.show("parts/lib.cmm", "const int NEW := 1;");
    editor.diagnostics("app/main.cmm", 0);
    editor.close("parts/lib.cmm");
    editor.diagnostics("app/main.cmm", 1);
}

#[test]
fn an_error_in_an_imported_file_shows_there_and_at_the_import() {
    let mut editor = Editor::start();
    editor.save("near.cmm", "import \"far.cmm\";");
    editor.save("far.cmm", "\u{feff}const int A := nothing;");
    editor.show("main.cmm", "import \"near.cmm\";");
    let at_import = editor.diagnostics("main.cmm", 1);
    assert_eq!(marked(&editor.text("main.cmm"), &at_import), "import «\"near.cmm\"»;");
    assert_eq!(at_import[0]["relatedInformation"][0]["location"]["uri"], editor.uri("far.cmm"));
    assert_eq!(marked("const int A := nothing;", &editor.diagnostics("far.cmm", 1)), "const int A := «nothing»;");

    editor.save("far.cmm", "const int A := 1;");
    editor
        .notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": editor.uri("far.cmm"), "type": 2 }] }));
    editor.diagnostics("main.cmm", 0);
    editor.diagnostics("far.cmm", 0);
}

#[test]
#[cfg(unix)]
fn a_file_that_is_no_source_is_not_read_for_an_import() {
    let mut editor = Editor::start();
    editor.save("private.env", "TOKEN=hunter2");
    std::os::unix::fs::symlink("private.env", editor.path("masked.cmm")).unwrap();
    editor.show("main.cmm", "import \"private.env\";\nimport \"masked.cmm\";");
    for refusal in editor.diagnostics("main.cmm", 2) {
        assert!(refusal["message"].as_str().unwrap().contains("it is not a `.cmm` file"), "{refusal}");
    }
    assert!(editor.published("private.env").is_empty() && editor.published("masked.cmm").is_empty());
}

#[test]
fn a_file_that_opens_under_another_spelling_of_its_uri_keeps_its_errors() {
    let mut editor = Editor::start();
    editor.save("lib.cmm", "const int A := nothing;");
    editor.show("main.cmm", "import \"lib.cmm\";");
    editor.diagnostics("lib.cmm", 1);
    let uri = editor.uri("lib.cmm").replace("%C3%A9", "%c3%a9");
    let document = json!({ "uri": uri, "languageId": "cmm", "version": 1, "text": editor.text("lib.cmm") });
    editor.notify("textDocument/didOpen", json!({ "textDocument": document }));
    editor.diagnostics("lib.cmm", 0);
    assert!(editor.heard.iter().all(|message| message["params"]["uri"] != uri), "the clearing came second");
}

#[test]
fn a_missing_import_is_found_once_its_buffer_opens() {
    let mut editor = Editor::start();
    editor.show("main.cmm", "import \"new.cmm\";");
    assert!(message(&editor.diagnostics("main.cmm", 1)[0]).contains("cannot import"));
    editor.show("new.cmm", "");
    editor.diagnostics("main.cmm", 0);
    editor.show("new.cmm", "import \"main.cmm\";");
    assert!(editor.diagnostics("main.cmm", 2).iter().all(|found| message(found).contains("cycle")));
}

#[test]
fn an_imported_file_that_is_not_utf8_is_reported() {
    let mut editor = Editor::start();
    editor.save("lib.cmm", b"// caf\xE9");
    editor.show("main.cmm", "import \"lib.cmm\";");
    assert!(message(&editor.diagnostics("lib.cmm", 1)[0]).contains("not UTF-8"));
}

#[test]
fn after_a_burst_of_edits_text_and_diagnostics_are_those_of_the_last() {
    let mut editor = Editor::start();
    let params = editor.show("main.cmm", "/**/\r\n<<missing;\r\n");
    let mut state = 1_usize;
    for round in 0..1000 {
        state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345) % (1 << 31);
        let text = editor.text("main.cmm");
        let is_place = |&at: &usize| text.is_char_boundary(at) && !text[at..].starts_with('\n');
        let places: Vec<_> = (2..=text.find("*/").unwrap()).filter(is_place).collect();
        let first = (state >> 8) % places.len();
        let last = (first + usize::from(round % 3 == 0) * 2).min(places.len() - 1);
        editor.edit("main.cmm", places[first]..places[last], ["é", "😀", "x\r\nx", "ab"][(state >> 20) % 4]);
    }
    let text = editor.text("main.cmm");
    assert_eq!(marked(&text, &editor.diagnostics("main.cmm", 1)), text.replace("missing", "«missing»"));

    // The edits that format a file give its whole text away, if every line changes.
    editor.edit("main.cmm", 0..0, "\n");
    let edits = editor.request("textDocument/formatting", params);
    let replacement: String = edits.as_array().unwrap().iter().map(|edit| edit["newText"].as_str().unwrap()).collect();
    assert_eq!(replacement, text.replace("\r\n", "\n"));
    assert_eq!(edited(&editor.text("main.cmm"), &edits), replacement);

    editor.diagnostics("main.cmm", 1);
    editor.server.stdin.take();
    editor.wait();
    let versions: Vec<_> =
        editor.published("main.cmm").iter().map(|params| params["version"].as_i64().unwrap()).collect();
    assert!(versions.is_sorted() && versions.ends_with(&[1001, 1002]), "{versions:?}");
}

#[test]
fn a_file_past_a_limit_gets_one_diagnostic_and_answers() {
    let mut editor = Editor::start();
    for (text, cause) in [
        (format!("<<{}1{};", "(".repeat(50_000), ")".repeat(50_000)), "nested more than"),
        ("int a; {a".repeat(20_000), "nested more than"),
        (format!("<<1{};", "+1".repeat(30_000)), "chain"),
        (" ".repeat((64 << 20) + 1), "larger than 64 MiB"),
    ] {
        let params = editor.show("main.cmm", &text);
        assert!(message(&editor.diagnostics("main.cmm", 1)[0]).contains(cause));
        for method in ["hover", "completion", "semanticTokens/full", "documentSymbol", "foldingRange", "formatting"] {
            editor.request(&format!("textDocument/{method}"), params.clone());
        }
    }
}

#[test]
fn a_costly_constant_ends_in_an_error_and_holds_up_no_answer() {
    let mut text = String::from("struct S0 { int a, b; } const S0 C0 := S0(1, 2);\n");
    for level in 1..=15 {
        let below = level - 1;
        text +=
            &format!("struct S{level} {{ S{below} a, b; }} const S{level} C{level} := S{level}(C{below}, C{below});\n");
    }
    text += &format!("const S15[] HU‸GE := {{{}C15}};", "C15, ".repeat(2000));
    let mut editor = Editor::start();
    assert_eq!(editor.ask("hover", &text)["contents"]["value"], "```cmm\nconst S15[] HUGE\n```");
    assert!(message(&editor.diagnostics("main.cmm", 1)[0]).contains("too much work"));
}
