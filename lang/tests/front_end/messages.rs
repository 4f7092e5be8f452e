//! A snapshot of each error and warning, under the source that causes it.

use cmm_lang::Colour;

use crate::{check, check_with, program, refusal};

fn shown(source: &str, others: &[(&str, &str)], is_refused: bool) -> String {
    let checked = check_with(source, &[others, &[("main.cmm", source)]].concat());
    assert_eq!(checked.program.is_none(), is_refused, "{}", checked.diagnostics);
    let others: String = others.iter().map(|(name, text)| format!("----- {name}\n{text}\n")).collect();
    format!("----- main.cmm\n{source}\n{others}----- messages\n{}", checked.diagnostics)
}

macro_rules! snapshot {
    ($name:expr, $text:expr) => {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!($name, $text);
        })
    };
}

macro_rules! cases {
    (refused: $is_refused:literal, $($name:ident: $source:literal $(with $file:literal: $text:literal)*,)*) => {$(
        #[test]
        fn $name() {
            snapshot!(stringify!($name), shown($source, &[$(($file, $text)),*], $is_refused));
        }
    )*};
}

// Tokens
cases! {
    refused: true,
    stray_characters: "int a := 1 @ 2;\nint größe;\n<<“text”;\n<<‘a’;\n<<1 − 2;\nint\u{a0}b;",
    control_characters_are_not_echoed: "<<1;\u{1b}[m",
    endless_comment: "<<1;\n/* no end\n<<2;",
    endless_text: "<<\"one;\n<<'x;\n<<2;",
    unknown_escapes: "<<\"a\\qb\";\n<<\"\\x4\";\n<<\"\\é\";",
    char_of_the_wrong_length: "<<'';\n<<'ab';\n<<'é';",
    malformed_numbers: "<<12abc;\n<<0x;\n<<1e;\n<<1.2.3;\n<<1.5L;",
    point_without_a_digit: "<<1.;\n<<.5;\n<<2.e3f;",
    integer_too_large: "<<9223372036854775808;\n<<-9223372036854775809;",
    integer_of_more_than_64_bits: "<<0x1_0000_0000_0000_0000;",
}

// Habits from other languages
cases! {
    refused: true,
    c_equality: "int a;\nif (a == 0) { }\nif (a != 0) { }",
    c_assignment: "int a = 1;\na = 2;\nconst int N = 3;\nfor (int i = 0; i < N; i++) { }",
    c_shifts: "int a := 1 << 2;\n<<a >> 1;",
    c_cast: "float x;\nint n := (int)x;\n<<(float)n / 2;",
    c_arrays: "int a[3];\nfloat b[] = {1, 2};\nprocedure void f(int c[]) { }",
    c_casts_of_longer_operands: "<<(int)x + 1;\n<<abs((int)-a[i].x);\n<<(int)(x * 2);\n<<(int);",
    c_arrays_in_a_list: "int a[3], b;\nint n, c[2 * n];\n>>float x, xs[];\nint d[3][3];",
    c_types_of_two_words: "long long a;\nlong int b;\nlong long int c;\nlong double d;",
    switch_statement: "int x;\nswitch (x) {\n    case 1: <<1; break;\n    default: <<2;\n}",
    misspelt_keywords: "procdure int f() { }\ncosnt int N := 1;\nwhlie (true) { }\nif (true) { } esle { }\nstuct S { int a; }\nimprot \"a.cmm\";\nretrun 1;",
    names_that_only_resemble_keywords: "foo(1;\nit = 1;\nCost c = 1;",
    wrong_numbers_of_axes: "int[2, 3] a; int[] b;\n<<a[1], b[0, 0], length(a, 2);\nresize(a, 4);\nb := a;\nprocedure void f(int[] xs) { }\nf(a);",
    too_many_axes: "int[1, 1, 1, 1, 1] a;",
    rows_of_different_lengths: "int[,] a := {{1, 2}, {3}};",
    a_procedure_of_other_types: "procedure void run(procedure double f(double)) { <<f(1.0); }\nprocedure int g(int n) { return n; }\nrun(g);\nrun(1.5);",
    a_procedure_parameter_as_a_value: "procedure void run(procedure int f()) { <<f; f := 1; }",
    outputs_with_and_without_names: "<<a: 1;\n<<2;",
    an_output_of_two_types: "<<a: 1;\n<<a: {1.5, 2.5};",
    misuses_of_a_tally: "tally double[3] t;\ndouble x := t[0];\nt[0] := 1.0;\nt[1] *= 2.0;\n<<t: 1;\nif (true) { tally int u; }",
    two_dimensions: "int[3][3] a;",
    missing_procedure_keyword: "int twice(int n) { return 2 * n; }\nvoid greet() { <<1; }\nfunction f() { }",
    missing_result_type: "procedure greet() { }",
    void_parameter_list: "procedure int f(void) { return 1; }",
    pointers: "int *p;\nprocedure void f(int &n) { }",
    unsigned_types: "unsigned int n;",
    preprocessor_lines: "#include <stdio.h>\n;\n#define N 8\n;\n# a remark",
    do_loop: "do { } while (false);",
    increment_before_its_variable: "int i;\n++i;\nfor (; i < 3; ++i) { }",
    increment_as_a_value: "int[2] a;\nint i;\na[i++] := 1;",
    assignment_as_a_condition: "int a;\nif (a := 1) { }",
    words_for_operators: "bool a;\nif (a and a) { }",
    power_operator: "<<2 ** 3;",
    cout: "cout << 1;",
    foreign_names: "printf(\"hello\");\nint n := rand();\nstring s;\n<<True;",
}

// Syntax
cases! {
    refused: true,
    missing_semicolons: "int a := 1\n<<a\nint b;\nif (a = 1) { a++ }\na := 2",
    missing_braces: "if (true) <<1;\nwhile (false) ;\nif (true) { } else <<2;",
    missing_parentheses: "if true { }",
    unclosed_brace: "while (true) {\n    if (true) { <<1; }\n<<2;",
    unopened_brace: "<<1; }\n<<2;",
    unclosed_parenthesis: "<<(1 + 2;\nif (1 < 2 { } else { }\n<<min(1, 2;",
    missing_operand: "<<1 + ;\n<<;",
    else_without_if: "if (true) { }; else { }",
    chained_comparison: "<<1 < 2 < 3;",
    reserved_word_as_a_name: "int long;\nfloat rangeLowerBound;",
    not_a_statement: "int a;\na + 1;\n* 2;",
    broken_field_keeps_the_struct_open: "struct S {\n    int a[3];\n    int b;\n}\n<<1 +;",
    broken_array_keeps_the_block_open: "if (true) {\n    int[] a := {1, , 2};\n}\n<<1 +;",
}

// Names
cases! {
    refused: true,
    unknown_name_is_reported_once: "<<total;\n<<total + 1;",
    misspelt_names: "int count;\n<<cuont;\n<<sqtr(2);\n<<RangeLowerBound;",
    name_declared_further_down: "procedure int get() { return late; }\nint late;",
    name_after_its_braces: "for (int i; i < 3; i++) { }\n<<i;",
    name_declared_twice: "int a;\nfloat a;\nint f;\nprocedure void f(int n) { int n; }",
    names_of_the_wrong_kind: "int a;\nstruct S { int x; }\na b;\n<<S;\n<<sqrt;\na(1);",
    variable_hides_a_standard_function: "int max;\nmax := max(1, 2);",
    variable_hides_a_struct_in_a_head: "struct S { int x; }\nprocedure void f() {\n    int S;\n    procedure void g(S s) { }\n}",
}

// Declarations
cases! {
    refused: true,
    type_after_a_comma: "int a, float b;",
    constant_without_a_value: "const int N;",
    constant_from_run_time_values: "int n;\nprocedure int f() { return 1; }\nconst int A := true ? 1 : n;\nconst int B := f();\nconst int C := random(6);\nconst int D := rangeLowerBound;",
    constant_that_traps: "const int A := 1 / 0;\nconst int[] T := {1, 2};\nconst int B := T[2];\n<<A + B;",
    constant_of_another_length: "const int[3] T := {1, 2};",
    constant_changed: "const int[] T := {1, 2};\nT[0] := 3;\nresize(T, 1);",
    empty_struct: "struct S { }",
    array_field: "struct S { int[] a; }",
    struct_holds_itself: "struct Node { int value; Node next; }",
    field_declared_twice: "struct S { int a; float a; }",
    unknown_fields: "struct Vec { float x, y, weight; }\nVec v;\nint[] a;\n<<v.wieght, v.z, a.length;",
    procedure_in_inner_braces: "if (true) {\n    procedure void f() { }\n    f();\n}",
    array_result: "procedure int[] f() { }",
    parameter_with_a_length: "procedure void f(int[3] a) { }",
    struct_input: "struct S { int a; }\n>>S s;",
    input_into_an_element: "int[2] a;\n>>a[0];",
    input_of_two_types: ">>int n;\n{ >>float n; }",
    input_default_is_not_constant: ">>int n;\n>>int m := n;",
}

// Statements
cases! {
    refused: true,
    jumps_outside_a_loop: "break;\ncontinue;",
    wrong_returns: "procedure int f() { return; }\nprocedure void g() { return 1; }\nreturn 0;",
    value_as_a_statement: "int a;\na;",
    assignment_to_a_value: "int a;\nint(a) := 1;",
    compound_assignment_narrows: "int n;\nchar c;\nn += 0.5;\nc += 1;",
    array_statements_on_scalars: "int a, b;\na -> b;\nresize(a, 2);\n<<length(a);",
    wrong_asserts: "char[] why;\nassert();\nassert(true, why);",
}

// Types
cases! {
    refused: true,
    narrowing: "int a := 1L;\nchar c := 65;\nfloat f := 0.5d;\nint[3L] xs;",
    bool_and_numbers: "int n := true;\nwhile (n) { }\n<<true + 1;\n<<n = false;",
    other_mismatches: "struct S { int a; }\nchar c := \"a\";\nint[] xs;\nfloat[] ys := xs;\nS s := {1};",
    structs_of_one_name: "struct S { int a; }\nS outer;\n{ struct S { int a; } S inner := outer; }",
    impossible_conversions: "<<bool(1), float(true), int(\"1\");",
    integer_operators_on_other_types: "<<5.0 % 2, 2.0 ^ 3, true & false, ~true, shl(1.0, 2);",
    impossible_comparisons: "struct S { int a; }\n<<true < false, \"a\" = \"a\", S(1) # S(2);",
    arms_of_different_types: "<<true ? 1 : \"one\";",
    chosen_array_is_no_variable: "procedure void f(int[] a) { }\nint[] a, b;\nf(true ? a : b);\n<<(true ? a : b)[0];",
    wrong_indexing: "int n;\nint[2] a;\n<<n[0], a[0.5];",
    array_literals_without_a_type: "<<{};\n<<{{1}, {2}};",
    wrong_number_of_arguments: "procedure int f(int a) { return a; }\nstruct S { int a, b; }\n<<f(), S(1), pow(2);",
    calls_without_a_value: "procedure void f() { }\n<<f();\n<<debug(1);",
    type_as_an_argument: "<<sqrt(float);",
}

// Imports
cases! {
    refused: true,
    missing_file: "import \"shapes.cmm\";\n<<area(1);",
    import_cycle: "import \"a.cmm\";" with "a.cmm": "import \"main.cmm\";",
    imports_clash: "import \"a.cmm\";\nimport \"b.cmm\";" with "a.cmm": "const int N := 1;" with "b.cmm": "const int N := 2;",
    imported_file_runs_something: "import \"a.cmm\";" with "a.cmm": "int n;\n<<n;",
    import_in_braces: "{ import vec; }",
    imports_are_not_passed_on: "import \"a.cmm\";\n<<N;" with "a.cmm": "import \"b.cmm\";" with "b.cmm": "const int N := 1;",
}

// Warnings
cases! {
    refused: false,
    procedure_can_end_without_return: "procedure int sign(int n) {\n    if (n > 0) { return 1; }\n}",
    int_product_goes_into_a_long: "int a, b;\nlong area := a * b;",
    int_shift_goes_into_a_long: "int n;\nlong mask := shl(1, n);",
    integer_quotient_goes_into_a_float: "int sum, n := 1;\nfloat mean := sum / n;",
    exclusive_or_is_taken_for_a_power: "int n;\ndouble y := n ^ 2;",
    literal_out_of_range: "<<float(1e39), 1e-50f, 1e999, 1e39;",
    literal_too_small_for_a_double: "double d := 1e-400;\n<<-1e-400, 0.0e-400, 0e5d;",
    initialiser_replaces_the_length: "int[5] a := {1, 2};\nchar[length(a)] b := \"ab\";\n>>int[1 + 2] c := {1};",
    main_is_never_called: "int n;\nprocedure void main() { <<n; }",
}

#[test]
fn what_the_warnings_advise_is_accepted_without_one() {
    program("float[5] a; ({1, 2}) -> a; char[5] b; \"ab\" -> b;");
    program("const int N := 1; int[1 + 2] a := {1, 2, 3}; int[2 * N] b := {1, 2}; int[int(sqrt(4))] c := {1, 2};");
    program("procedure void main() { } main();");
    program("procedure int main() { return 0; } int status := main();");
}

#[test]
fn bytes_that_are_not_utf8() {
    snapshot!("bytes_that_are_not_utf8", refusal(b"<<1;\n// caf\xE9\n"));
}

#[test]
fn long_line_is_cut_around_the_place() {
    snapshot!(
        "long_line_is_cut_around_the_place",
        refusal(format!("<<{0}missing{1};", "1 + ".repeat(200), " + 2".repeat(200)))
    );
}

#[test]
fn past_the_limits() {
    let doubling: String = (1..=17).map(|n| format!("struct S{n} {{ S{} a, b; }}\n", n - 1)).collect();
    let copies: String = (0..1000).map(|n| format!("const S16 C{n} := true ? K16 : K16;\n")).collect();
    let constants: String = (1..=16).map(|n| format!("const S{n} K{n} := S{n}(K{0}, K{0});\n", n - 1)).collect();
    let structs = doubling.rsplit_once("struct S17").unwrap().0;
    let costly = refusal(format!("struct S0 {{ int x; }}\n{structs}const S0 K0 := S0(1);\n{constants}{copies}"));
    let messages = [
        refusal(vec![b' '; cmm_lang::MAX_SOURCE_BYTES + 1]),
        refusal(format!("<<{}1{};", "(".repeat(1001), ")".repeat(1001))),
        refusal(format!("<<1{};", "\n+ 1".repeat(10_001))),
        refusal(format!("if (true) {{ }}{}", "\nelse if (true) { }".repeat(10_001))),
        refusal(format!("struct S0 {{ int x; }}\n{doubling}")),
        costly.split("\n\n").next().unwrap().to_owned(),
    ];
    snapshot!("past_the_limits", messages.join("\n\n"));
}

#[test]
fn colour_is_only_there_when_asked_for() {
    let diagnostics = check("<<missing;").diagnostics;
    assert!(diagnostics.render(Colour::Always).contains('\u{1b}'));
    assert!(!diagnostics.render(Colour::Never).contains('\u{1b}'));
}
