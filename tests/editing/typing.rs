//! Completion and signature help, which are asked for in the middle of a statement.

use serde_json::{Value, json};

use crate::client::{Editor, each, edited};

fn offered(editor: &mut Editor, text: &str) -> Vec<String> {
    each(&editor.ask("completion", text)["items"], "label").into_iter().map(String::from).collect()
}

fn item(list: &Value, label: &str) -> Value {
    list["items"].as_array().unwrap().iter().find(|item| item["label"] == label).expect(label).clone()
}

#[test]
fn the_names_in_scope_come_first_and_the_nearest_foremost() {
    let editor = &mut Editor::start();
    for (text, expected) in [
        ("int a; procedure void f(int p) { { int gone; } int b := ‸ \n int later; } int after;", &["p", "a", "f"][..]),
        ("int a; procedure int f(int p) { for (int i := 0; i < ‸", &["i", "p", "a", "f"]),
        ("procedure void f(int p) {\n  int unclosed;\nprocedure void g(int q) {\n  ‸\n}", &["q", "f", "g"]),
        ("int a := 1\nfo‸\nint b;", &["a"]),
        ("int a; g(1,\nint b := 2;\nif (‸", &["a", "b"]),
        ("int a;\nto‸\na := 1;", &["a"]),
        ("int a := ‸", &[]),
    ] {
        let labels = offered(editor, text);
        assert_eq!(
            labels.iter().take_while(|label| *label != "length").collect::<Vec<_>>(),
            expected.iter().collect::<Vec<_>>(),
            "{text}"
        );
        assert!(labels.contains(&"rangeLowerBound".to_owned()));
    }
    assert!(offered(editor, "whi‸").contains(&"while".to_owned()));
    assert!(!offered(editor, "x := whi‸").contains(&"while".to_owned()));
}

#[test]
fn after_a_point_come_the_fields_of_that_struct() {
    let editor = &mut Editor::start();
    editor.save("lib.cmm", "import vec; struct Body { Vec at; int id; } procedure Body make() {}");
    for (text, expected) in [
        ("Body b; b.‸", &["at", "id"][..]),
        ("Body[3] bs; if (bs[bs[0].id].a‸ > ", &["at", "id"]),
        ("<<make().at.‸\nint next;", &["x", "y", "z"]),
        ("procedure void f(Body b) {\n  <<(b.at).‸\n}", &["x", "y", "z"]),
        ("Body[] bs; bs.‸", &[]),
        ("int n; n.‸", &[]),
    ] {
        assert_eq!(offered(editor, &format!("import \"lib.cmm\";\n{text}")), expected, "{text}");
    }
}

#[test]
fn after_import_come_modules_and_files() {
    let editor = &mut Editor::start();
    editor.save("parts/é.cmm", "");
    editor.save("main.cmm", "");
    assert!(offered(editor, "import v‸").contains(&"vec".to_owned()));
    assert_eq!(offered(editor, "import \"‸\";"), ["parts/é.cmm"]);
    let edit = item(&editor.ask("completion", "import \"parts/‸"), "parts/é.cmm")["textEdit"].take();
    assert_eq!(edited(&editor.text("main.cmm"), &json!([edit])), "import \"parts/é.cmm");
    for (text, expected) in
        [("import \"pa‸rts/a b.cmm\";", "import \"parts/é.cmm\";"), ("import \"pa‸rts;", "import \"parts/é.cmm;")]
    {
        let edit = item(&editor.ask("completion", text), "parts/é.cmm")["textEdit"].take();
        assert_eq!(edited(&editor.text("main.cmm"), &json!([edit])), expected);
    }
}

#[test]
fn nothing_is_offered_in_comments_literals_and_new_names() {
    let editor = &mut Editor::start();
    for text in ["// a‸", "/* a‸ */", "/* a‸", "<<\"a‸\";", "<<1.‸", "int co‸", "struct ‸"] {
        assert_eq!(offered(editor, text), [""; 0], "{text}");
    }
    for text in
        ["int[] ‸", "Box ‸", "Box[3] b‸", "procedure Box ‸", "procedure void f(Box ‸", "int a := 1, ‸", "int a, b‸;"]
    {
        assert_eq!(offered(editor, &format!("struct Box {{ int x; }}\n{text}")), [""; 0], "{text}");
    }
    assert!(offered(editor, "int a; int b := min(1, ‸").contains(&"a".to_owned()));
}

#[test]
fn a_name_from_a_standard_module_brings_its_import() {
    let mut editor = Editor::start();
    let cross = item(&editor.ask("completion", "// Title\n\n<<cro‸"), "cross");
    assert_eq!(edited(&editor.text("main.cmm"), &cross["additionalTextEdits"]), "// Title\n\nimport vec;\n\n<<cro");
    assert!(item(&editor.ask("completion", "import vec; <<cro‸"), "cross")["additionalTextEdits"].is_null());
}

#[test]
fn snippets_go_only_to_editors_that_take_them() {
    let capabilities = json!({ "textDocument": { "completion": { "completionItem": { "snippetSupport": true } } } });
    let mut editor = Editor::start_with(capabilities, Value::Null);
    assert_eq!(item(&editor.ask("completion", "<<sq‸"), "sqrt")["insertText"], "sqrt($0)");
    assert!(item(&editor.ask("completion", "<<sq‸r(2);"), "sqrt")["insertText"].is_null());
    assert!(item(&Editor::start().ask("completion", "<<sq‸"), "sqrt")["insertText"].is_null());
}

#[test]
fn among_thousands_of_names_the_typed_one_is_found() {
    let declarations: String = (0..3000).map(|number| format!("int v{number};\n")).collect();
    let list = Editor::start().ask("completion", &format!("{declarations}<<v299‸"));
    assert_eq!((&list["items"][0]["label"], &list["isIncomplete"]), (&json!("v299"), &json!(true)));
    item(&list, "v2999");
}

#[test]
fn signature_help_follows_the_innermost_open_call() {
    let mut editor = Editor::start();
    let declarations = "struct P { int x, y; } procedure int f(int[] a, P p, bool b) {}\n";
    for (text, expected) in [
        ("f(‸", Some(("int f(int[] a, P p, bool b)", 0))),
        ("f({1, 2}, P(1, 2), (‸", Some(("int f(int[] a, P p, bool b)", 2))),
        ("f({1}, P(1,\n‸), true);", Some(("P(int x, int y)", 1))),
        ("<<pow(f(1, 2, 3), \",\"‸", Some(("F pow(F x, F y)", 1))),
        ("f(1)‸", None),
        ("f(1; <<‸", None),
        ("procedure void g(‸", None),
    ] {
        let help = editor.ask("signatureHelp", &format!("{declarations}{text}"));
        assert_eq!(help["signatures"][0]["label"].as_str().zip(help["activeParameter"].as_i64()), expected, "{text}");
    }
}
