//! Hover, definitions, references, symbols, colours and folds.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Editor, each, marked};

/// What hover shows, which must not change when the file no longer parses.
#[track_caller]
fn hover(editor: &mut Editor, text: &str) -> String {
    let whole = editor.ask("hover", text)["contents"]["value"].take();
    assert_eq!(editor.ask("hover", &format!("if (a == \n\n{text}\nwhile (f("))["contents"]["value"], whole);
    whole.as_str().unwrap().replace("```cmm\n", "").replace("\n```", "")
}

#[test]
fn hover_shows_the_declaration_and_its_comment() {
    let editor = &mut Editor::start();
    for (text, expected) in [
        (
            "// Not this.\n\n// Twice\n// as much.\nprocedure int f(int[] a, long b) {}\n<<f‸(1);",
            "procedure int f(int[] a, long b)\n\nTwice\nas much.",
        ),
        ("int before; // not this\nfloat[3] xs; // the data\n<<‸xs;", "float[] xs\n\nthe data"),
        ("/**\n * A point.\n */\nstruct P { float x, y; }\nP‸ p;", "struct P { float x; float y; }\n\nA point."),
        ("struct P {\n// Across.\nfloat x; }\nP[2] p;\n<<p[0].‸x;", "float x\n\nAcross.\n\nA field of `P`."),
        ("int ‸a; int b; // the b", "int a"),
        ("int a; int ‸b, c; // the rest", "int b\n\nthe rest"),
        ("struct ‸P { int x; } P p; // the p", "struct P { int x; }"),
        ("procedure void f(bool on) { <<o‸n; }", "bool on\n\nA parameter of `f`."),
        (">>int si‸ze := 4 * 4;", ">>int size := 16\n\nAn input of the program."),
        ("// <b>a*b*c</b> `a*b` [x](y)\nint ‸n;", "int n\n\n\\<b>a\\*b\\*c\\</b> `a*b` [x]\\(y)"),
    ] {
        assert_eq!(hover(editor, text), expected);
    }
    assert!(hover(editor, "<<sq‸rt(2);").starts_with("F sqrt(F x)\n\nThe square root"));
    assert!(hover(editor, "import vec;\n<<cr‸oss;").ends_with("From the standard module `vec`."));
    assert!(hover(editor, "<<rangeLower‸BoundL;").starts_with("long rangeLowerBoundL"));
    assert_eq!(editor.ask("hover", "// in‸t a\n"), Value::Null);
}

#[test]
fn hover_shows_a_constant_as_the_compiler_evaluates_it() {
    let editor = &mut Editor::start();
    editor.save("lib.cmm", "const int N := 5; const int FAR := N * 2;");
    for (text, expected) in [
        ("import \"lib.cmm\"; const int N := 1; { const int N := N + FAR; <<‸N; }", "const int N := 11"),
        ("const int A := 1, double ‸B := A + sqrt(2);", "const double B := 2.414213562373095"),
        ("const float ‸E := exp(1);", "const float E := 2.7182817"),
        ("struct P { char c; bool b; } const P[] ‸T := {P('\\n', 1 < 2)};", "const P[] T := {P('\\n', true)}"),
        ("const char[] ‸S := \"é\\n\";", "const char[] S := \"é\\n\""),
        ("const int ‸BAD := 1 / 0;", "const int BAD"),
    ] {
        assert_eq!(hover(editor, text), expected);
    }
    assert!(hover(editor, &format!("const int[] ‸T := {{{}}};", "7,".repeat(500))).ends_with("7, …} // 500 elements"));
}

#[test]
fn definition_follows_scopes_fields_and_imports() {
    let mut editor = Editor::start();
    for text in [
        "int «x»; { int x := ‸x + 1; }",
        "int x; procedure void f(int «x») { <<\"😀\", x‸; }",
        "<<‸later(); procedure int «later»() { return 1; }",
        "for (int i; ;) {} for (int «i»; ; ‸i++) { int i; }",
        "struct A { int x; } struct B { A a; int «x»; } procedure B f() {} <<f().‸x;",
        "procedure int f(int «n», { if (‸n > ",
        "int «f»(int n) { return ‸f(n); }",
    ] {
        let found = editor.ask("definition", &text.replace(['«', '»'], ""));
        assert_eq!(marked(&editor.text("main.cmm"), [&found]), text.replace('‸', ""));
    }
    editor.save("é/lib.cmm", "struct P { int x; }");
    assert_eq!(editor.ask("definition", "import \"é/‸lib.cmm\";")["uri"], editor.uri("é/lib.cmm"));
    let found = editor.ask("typeDefinition", "import \"é/lib.cmm\"; P p; <<‸p;");
    assert_eq!(marked(&editor.text("é/lib.cmm"), [&found]), "struct «P» { int x; }");
}

#[test]
fn definition_opens_standard_modules_as_read_only_files() {
    let mut editor = Editor::start();
    for (text, expected) in [("import vec; <<‸dot;", "procedure float «dot»("), ("<<‸sin(1);", "double «sinDouble»(")]
    {
        let found = editor.ask("definition", text);
        let path = found["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
        assert!(marked(&fs::read_to_string(path).unwrap(), [&found]).contains(expected));
        assert!(fs::metadata(path).unwrap().permissions().readonly());
    }
}

#[test]
fn references_reach_files_that_are_not_open() {
    let mut editor = Editor::start();
    editor.save("deep/user.cmm", "import \"../main.cmm\"; <<N; { int N; <<N; }");
    editor.save("stranger.cmm", "const int N := 2; <<N;");
    let mut params = editor.show("main.cmm", "const int ‸N := 1, M := N; // N");
    for (with_declaration, expected) in
        [(true, "const int «N» := 1, M := «N»; // N"), (false, "const int N := 1, M := «N»; // N")]
    {
        params["context"]["includeDeclaration"] = json!(with_declaration);
        let found = editor.request("textDocument/references", params.clone());
        let shown = |name| {
            marked(
                &editor.text(name),
                found.as_array().unwrap().iter().filter(|place| place["uri"] == editor.uri(name)),
            )
        };
        assert_eq!(shown("main.cmm"), expected);
        assert_eq!(shown("deep/user.cmm"), "import \"../main.cmm\"; <<«N»; { int N; <<N; }");
        assert_eq!(shown("stranger.cmm"), editor.text("stranger.cmm"));
    }
}

#[test]
fn highlights_tell_reads_from_writes() {
    let found = Editor::start().ask("documentHighlight", "int[] ‸a; a[0] += a[1]; >>a; <<a");
    assert_eq!(found.as_array().unwrap().iter().map(|place| &place["kind"]).collect::<Vec<_>>(), [3, 3, 2, 3, 2]);
}

#[test]
fn symbols_form_a_tree_and_are_found_across_the_workspace() {
    let mut editor = Editor::start();
    editor.save("other.cmm", "procedure void escapeTime() {}");
    let tree = editor.ask(
        "documentSymbol",
        "struct P { int x; }\nint a, b := ;\nprocedure void f() { int local; procedure void g() {",
    );
    assert_eq!(each(&tree, "name"), ["P", "a", "b", "f"]);
    assert_eq!((each(&tree[0]["children"], "name"), each(&tree[3]["children"], "name")), (vec!["x"], vec!["g"]));
    let found = editor.request("workspace/symbol", json!({ "query": "esctime" }));
    assert_eq!(
        (each(&found, "name"), &found[0]["location"]["uri"]),
        (vec!["escapeTime"], &json!(editor.uri("other.cmm")))
    );
}

#[test]
fn semantic_tokens_name_each_word_and_end_with_their_line() {
    let mut editor = Editor::start();
    let text = "/* é\r\n😀 */ struct P { int x; }\r\nprocedure P f(P p) { <<\"😀\", p.x, abs(1";
    let data: Vec<usize> = serde_json::from_value(editor.ask("semanticTokens/full", text)["data"].take()).unwrap();
    let (mut line, mut column, mut found) = (0, 0, Vec::new());
    for token in data.chunks(5) {
        (line, column) = (line + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let units: Vec<u16> = text.lines().nth(line).unwrap().encode_utf16().collect();
        let class = editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"][token[3]].as_str().unwrap();
        found.push(format!("{}:{class}", String::from_utf16(&units[column..column + token[2]]).unwrap()));
    }
    assert_eq!(
        found.join(" "),
        "/* é:comment 😀 */:comment struct:keyword P:struct int:type x:property procedure:keyword P:struct f:function \
         P:struct p:parameter \"😀\":string p:parameter x:property abs:function 1:number"
    );
}

#[test]
fn blocks_comments_and_imports_fold() {
    let folds = Editor::start()
        .ask("foldingRange", "// a\n// b\nimport vec;\nimport text;\nif (a ==) {\nb;\n} else {\nc;\nd;\n}");
    let lines: Vec<_> =
        folds.as_array().unwrap().iter().map(|fold| format!("{}-{}", fold["startLine"], fold["endLine"])).collect();
    assert_eq!(lines, ["0-1", "2-3", "4-5", "6-8"]);
}
