//! Quick fixes, and formatting through the server.

use serde_json::Value;

use crate::client::{Editor, edited};

/// The text after each of the fixes that are offered.
fn fixed(editor: &mut Editor, text: &str) -> Vec<String> {
    let actions = editor.ask("codeAction", text);
    let apply = |action: &Value| edited(&editor.text("main.cmm"), &action["edit"]["changes"][editor.uri("main.cmm")]);
    actions.as_array().unwrap().iter().map(apply).collect()
}

#[test]
fn habits_from_c_are_respelt() {
    let editor = &mut Editor::start();
    for (text, expected) in [
        ("<<\"😀\", 1 ‸== 2;", "<<\"😀\", 1 = 2;"),
        ("<<1 ‸!= 2;", "<<1 # 2;"),
        ("int x; x ‸= 1;", "int x; x := 1;"),
        ("int x ‸= 1;", "int x := 1;"),
        ("‸int f(int n) { return n; }", "procedure int f(int n) { return n; }"),
        ("‸void f() {}", "procedure void f() {}"),
        ("procedure ‸f() {}", "procedure void f() {}"),
        ("procedure void f(‸void) {}", "procedure void f() {}"),
        ("int a‸[3];", "int[3] a;"),
        ("<<‸(int)1.5;", "<<int(1.5);"),
        ("int a‸[3], b; b := 1;", "int[3] a; int b; b := 1;"),
        ("int n := min(1, 2), a‸[n + 1];", "int n := min(1, 2); int[n + 1] a;"),
        (">>float x,xs‸[], // all\ny;", ">>float x; >>float[] xs; // all\n>>float y;"),
        ("const int A‸[2] := {1, 2}, B := 3;", "const int[2] A := {1, 2}; const int B := 3;"),
        ("procedure void f(int n, int a‸[3], int b) {}", "procedure void f(int n, int[] a, int b) {}"),
        ("int s, n; <<‸(float)s / n;", "int s, n; <<float(s) / n;"),
        ("float[1] x; <<abs(‸(int) -x[0]) + 1;", "float[1] x; <<abs(int(-x[0])) + 1;"),
        ("float x; <<‸(int)(x * 2);", "float x; <<int(x * 2);"),
        ("procedure int f() { return‸(int)sqrt(2); }", "procedure int f() { return int(sqrt(2)); }"),
        ("‸long long int x;", "long x;"),
        ("‸procdure void f() {}", "procedure void f() {}"),
        ("‸procdure f() {}", "procedure void f() {}"),
        ("‸cosnt int N := 1;", "const int N := 1;"),
        ("‸whlie (false) {}", "while (false) {}"),
        ("‸fro (;;) {}", "for (;;) {}"),
        ("<<‸.5;", "<<0.5;"),
        ("int i; ‸++i;", "int i; i++;"),
        ("<<true ‸and false;", "<<true && false;"),
        ("int a‸\nint b;", "int a;\nint b;"),
    ] {
        assert_eq!(fixed(editor, text), [expected]);
        editor.show("main.cmm", expected);
        editor.diagnostics("main.cmm", 0);
    }
}

#[test]
fn a_misspelt_name_is_corrected_also_in_a_file_that_does_not_parse() {
    let editor = &mut Editor::start();
    assert_eq!(fixed(editor, "int total;\n<<‸totl + "), ["int total;\n<<total + "]);
    assert_eq!(fixed(editor, "struct P { int mass; } P p; <<p.‸mas;"), ["struct P { int mass; } P p; <<p.mass;"]);
    assert_eq!(fixed(editor, "import ‸vex;"), ["import vec;"]);
    assert_eq!(fixed(editor, "int total; <<‸total;"), [""; 0]);
}

#[test]
fn a_missing_import_is_added() {
    let editor = &mut Editor::start();
    editor.save("parts/shapes.cmm", "struct Triangle { int a; }");
    editor.save("program.cmm", "struct Triangle { int a; } <<1;");
    assert_eq!(fixed(editor, "import text;\r\n‸Vec v;"), ["import vec;\r\nimport text;\r\nVec v;"]);
    assert_eq!(
        fixed(editor, "// Its comment.\n‸Triangle t;"),
        ["import \"parts/shapes.cmm\";\n\n// Its comment.\nTriangle t;"]
    );
}

#[test]
fn formatting_edits_only_the_lines_that_change_and_no_broken_file() {
    let mut editor = Editor::start();
    let edits = editor.ask("formatting", "int a;\r\n<< \"😀\" ;\r\n<<a;\r\n<<a ;");
    assert_eq!(edited(&editor.text("main.cmm"), &edits), "int a;\r\n<<\"😀\";\r\n<<a;\r\n<<a;\r\n");
    assert_eq!(edits.as_array().unwrap().len(), 2);
    assert_eq!(editor.ask("formatting", "int  a = 1;"), Value::Null);
}
