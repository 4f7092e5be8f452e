//! Renaming, and its refusals.

use serde_json::{Value, json};

use crate::client::{Editor, edited};

fn rename(editor: &mut Editor, text: &str, new: &str) -> Value {
    let mut params = editor.show("main.cmm", text);
    params["newName"] = json!(new);
    editor.respond("textDocument/rename", params)
}

/// The warnings that the server has shown. It takes no requests afterwards.
fn warnings(editor: &mut Editor) -> Vec<String> {
    // Whatever was sent before this answer has arrived with it.
    editor.request("shutdown", Value::Null);
    let warnings = editor.heard.iter().map(|message| &message["params"]).filter(|params| params["type"] == 2);
    warnings.map(|params| params["message"].to_string()).collect()
}

#[test]
fn a_field_is_renamed_in_every_file_that_reaches_it() {
    let mut editor = Editor::start();
    editor.save("lib.cmm", "struct P { int x; } struct Q { int x; }");
    editor.save("make.cmm", "import \"lib.cmm\"; procedure P make() {}");
    editor.save("far away/é.cmm", "import \"../make.cmm\"; <<\"😀 x\", make().x;");
    let changes = rename(&mut editor, "import \"lib.cmm\"; P p; Q q; int x; <<p.‸x, q.x, x; if (p.x ==", "y")["result"]
        ["changes"]
        .take();
    let after = |name| edited(&editor.text(name), &changes[editor.uri(name)]);
    assert_eq!(after("main.cmm"), "import \"lib.cmm\"; P p; Q q; int x; <<p.y, q.x, x; if (p.y ==");
    assert_eq!(after("lib.cmm"), "struct P { int y; } struct Q { int x; }");
    assert_eq!(after("far away/é.cmm"), "import \"../make.cmm\"; <<\"😀 x\", make().y;");
}

#[test]
fn edits_carry_their_version_for_editors_that_check_it() {
    let mut editor =
        Editor::start_with(json!({ "workspace": { "workspaceEdit": { "documentChanges": true } } }), Value::Null);
    let change = editor.ask("rename", "int ‸a; <<a;")["documentChanges"][0].take();
    assert_eq!(change["textDocument"], json!({ "uri": editor.uri("main.cmm"), "version": 1 }));
    assert_eq!(edited("int a; <<a;", &change["edits"]), "int renamed; <<renamed;");
}

#[test]
fn a_name_that_would_clash_or_be_captured_is_refused() {
    let mut editor = Editor::start();
    editor.save("lib.cmm", "const int RIVAL := 1;");
    editor.save("user.cmm", "import \"main.cmm\"; import \"lib.cmm\"; int own; <<SHARED;");
    for (text, new, cause) in [
        ("int ‸a, b;", "b", "clash"),
        ("procedure void f(int ‸a) { int b; }", "b", "clash"),
        ("struct P { int ‸x, y; }", "y", "clash"),
        ("{ >>int ‸a; } { int b; >>b; }", "b", "clash with the input"),
        ("const int ‸SHARED := 1;", "RIVAL", "clash in user.cmm"),
        ("const int ‸SHARED := 1;", "own", "at user.cmm:1 would be captured"),
        ("int ‸a; { int b; <<a; }", "b", "captured"),
        ("int b; { int ‸a; <<b; }", "b", "captured"),
        ("int ‸a; <<sqrt(2);", "sqrt", "captured"),
        ("int ‸a;", "while", "reserved"),
        ("int ‸a;", "rangeLowerBound", "reserved"),
        ("int ‸a;", "b c", "not a name"),
        ("int ‸a;", "é", "not a name"),
        ("int ‸a;", "", "not a name"),
        ("import vec; ‸Vec v;", "Point", "standard library"),
        ("<<‸sqrt(2);", "root", "standard library"),
    ] {
        let response = rename(&mut editor, text, new);
        assert!(
            response["error"]["message"].as_str().is_some_and(|message| message.contains(cause)),
            "{text}: {response}"
        );
    }
    assert!(rename(&mut editor, "{ int ‸a; } int b; <<b;", "b")["error"].is_null());
}

#[test]
fn renaming_an_input_warns_that_the_interface_changes() {
    for (text, expected) in [(">>int n, ‸m;", 1), ("int n, ‸m; >>n, m;", 1), ("int n, ‸m; >>n; <<n, m;", 0)] {
        let mut editor = Editor::start();
        assert!(editor.ask("rename", text)["changes"].is_object());
        assert_eq!(warnings(&mut editor).iter().filter(|text| text.contains("interface")).count(), expected, "{text}");
    }
}

#[test]
fn renaming_one_of_two_reads_warns_that_the_input_is_split() {
    let mut editor = Editor::start();
    editor.ask("rename", ">>int ‸a;\nprocedure void f() { >>int a; }");
    let warning = warnings(&mut editor).concat();
    assert!(warning.contains("main.cmm:2") && warning.contains("two inputs, `a` and `renamed`"), "{warning}");
}

#[test]
fn importers_beside_the_file_are_found_where_the_workspace_does_not_reach_and_a_warning_says_so() {
    for (has_workspace, folder, expected) in
        [(true, "plain", 0), (false, "plain", 1), (true, ".hidden", 1), (true, "link", 1)]
    {
        let mut editor = Editor::spawn();
        editor.request("initialize", json!({ "capabilities": {}, "rootUri": has_workspace.then(|| editor.uri("")) }));
        std::fs::create_dir(editor.path("../elsewhere")).unwrap();
        std::os::unix::fs::symlink("../elsewhere", editor.path("link")).unwrap();
        let (other, program) = (format!("{folder}/other.cmm"), "import \"parts/lib.cmm\"; <<area;");
        editor.save(&format!("{folder}/parts/lib.cmm"), "const int area := 1;");
        editor.save(&other, program);
        let params = editor.show(&format!("{folder}/main.cmm"), &program.replace("area", "‸area"));
        let changes = editor.request("textDocument/rename", params)["changes"].take();
        assert_eq!(edited(program, &changes[editor.uri(&other)]), program.replace("area", "renamed"));
        assert_eq!(warnings(&mut editor).len(), expected, "{folder}");
    }
}
