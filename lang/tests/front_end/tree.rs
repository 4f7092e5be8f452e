//! What the typed tree tells the compiler, and which programs get one without a warning.

use cmm_lang::typed::{ExprKind, Program, RangeEnd, RangeKeyword, Scalar, Type};

use crate::{check, check_with, program};

fn called(program: &Program) -> Vec<&str> {
    let in_main = program.exprs.iter().filter(|expr| !program[expr.span.file].is_standard());
    let names = in_main.filter_map(|expr| match expr.kind {
        ExprKind::Call(id, _) | ExprKind::RandomBelow { procedure: id, .. } => Some(program[id].name.as_str()),
        _ => None,
    });
    names.collect()
}

#[test]
fn the_standard_library_is_read_only_where_it_is_used() {
    let plain = program("<<sqrt(2), min(1, 2);");
    assert_eq!((plain.files.len(), plain.seed_random), (1, None));
    let double = program("double x := sin(1);");
    assert!(double.procedures.iter().all(|procedure| procedure.name != "sinFloat"));
    assert!(double.files[1..].iter().all(|file| file.is_built_in()) && !double.files[0].is_built_in());
    assert!(check("<<sin(1), sinFloat(1);").program.is_none());
}

#[test]
fn standard_functions_become_calls_in_the_precision_that_they_meet() {
    let program = program(
        "float f; double d := logX(2) + random(1.0); d := pow(f, 2); <<exp(1L), random('a'), random(9L), random(bool);",
    );
    let expected =
        ["log10Double", "randomDouble", "powFloat", "expDouble", "randomIntBelow", "randomLongBelow", "randomBool"];
    assert_eq!(called(&program), expected);
    assert_eq!(program[program.seed_random.unwrap()].name, "seedRandom");
}

#[test]
fn an_input_is_required_if_any_read_lacks_a_default() {
    let program = program(">>int a := 1, b, c := 2; >>c; >>char[] s := \"x\";");
    let inputs: Vec<_> = program.inputs.iter().map(|input| (input.name.as_str(), input.required)).collect();
    assert_eq!(inputs, [("a", false), ("b", true), ("c", true), ("s", false)]);
    assert_eq!(program.inputs[3].ty, Type::TEXT);
}

#[test]
fn range_keywords_count_where_they_never_run() {
    let program = program("procedure double unused() { return rangeUpperBoundD + rangeUpperBoundD; }");
    assert_eq!(program.range_keywords, [RangeKeyword { end: RangeEnd::Upper, ty: Scalar::Double }]);
}

#[test]
fn variables_know_their_owner_and_whether_others_use_them() {
    let program = program("int a, b; procedure void f(int c) { int d; procedure void g() { a := c; } d++; } b++;");
    let facts = |name| {
        let variable = program.variables.iter().find(|variable| variable.name == name).unwrap();
        (variable.owner.map(|owner| program[owner].name.as_str()), variable.captured)
    };
    assert_eq!(["a", "b", "c", "d"].map(facts), [(None, true), (None, false), (Some("f"), true), (Some("f"), false)]);
    assert_eq!(program[program.procedures[1].parent.unwrap()].name, "f");
}

#[test]
fn lines_are_counted_past_a_byte_order_mark_and_crlf() {
    let program = program("\u{feff}/* é\r\n */\r\n<<1;\r\n");
    assert_eq!(program.line(program[program.body[0]].span), 3);
}

#[test]
fn a_file_imported_twice_is_one_module() {
    let files =
        [("a.cmm", "struct S { int x; }"), ("b.cmm", "import \"./a.cmm\"; procedure S make() { return S(1); }")];
    let checked = check_with("import \"a.cmm\"; import \"./a.cmm\"; import \"b.cmm\"; S s := make();", &files);
    assert_eq!(checked.program.unwrap().files.len(), 3);
}

#[test]
fn a_procedure_that_cannot_reach_its_end_gets_no_warning() {
    for body in [
        "if (b) { return 1; } else if (!b) { return 2; } else { { return 3; } }",
        "while (true) { while (b) { break; } }",
        "for (;;) { if (b) { return 1; } }",
        "assert(false);",
        "return 1; procedure void helper() { }",
    ] {
        program(&format!("procedure int f(bool b) {{ {body} }}"));
    }
    assert!(!check("procedure int f(bool b) { while (true) { if (b) { break; } } }").diagnostics.is_empty());
}

#[test]
fn a_written_conversion_silences_the_warnings_about_widening() {
    program("int i := 1; long l := int(i * i); l := long(i) * i; l := int(i * i) + 1; float f := float(i / i);");
}

#[test]
fn every_file_of_the_standard_library_is_free_of_warnings() {
    for file in cmm_stdlib::files() {
        if let Err(error) = cmm_lang::Library::check(file.name) {
            panic!("{error}");
        }
    }
}
