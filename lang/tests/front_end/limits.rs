//! Programs at the stated limits are accepted on a small stack, and those past them refused.

use crate::{Files, check, program, refusal};

/// Runs on less stack than any platform gives a thread by default, dropping the results included.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn everything_nests_a_thousand_deep_and_no_deeper() {
    on_a_small_stack(|| {
        let forms: [fn(usize) -> String; 11] = [
            |depth| format!("const int N := {};", nest("(", "1", ")", depth)),
            |depth| format!("const float N := {};", nest("1 + (", "0.5", ")", depth)),
            |depth| format!("const int N := {};", nest("- ", "1", "", depth)),
            |depth| format!("const bool B := {};", nest("!", "true", "", depth)),
            |depth| format!("const int N := {};", nest("int(", "1", ")", depth)),
            |depth| format!("const double X := {};", nest("sqrt(", "2", ")", depth)),
            |depth| format!("const int N := {};", nest("true ? ", "1", " : 0", depth)),
            |depth| format!("int[1] a; <<{};", nest("a[", "0", "]", depth)),
            |depth| nest("{", "", "}", depth),
            |depth| nest("for (;;) {", "break;", "}", depth),
            |depth| nest("procedure void f() {", "", "}", depth),
        ];
        for form in forms {
            program(&form(1000));
            assert!(refusal(form(1001)).contains("nested more than 1000 deep"), "{}", form(2));
            assert!(refusal(form(20_000)).contains("nested more than 1000 deep"));
        }
    });
}

#[test]
fn brackets_and_unary_operators_nest_together() {
    program(&format!("<<{};", nest("-(", "1", ")", 500)));
    assert!(refusal(format!("<<{};", nest("-(", "-1", ")", 500))).contains("nested more than"));
    program(&format!("<<{}0;", "-(1) - -1 + ".repeat(2000)));
}

#[test]
fn chains_have_ten_thousand_links_and_no_more() {
    on_a_small_stack(|| {
        let forms: [fn(usize) -> String; 4] = [
            |links| format!("const double X := 0.5{};", " + 2 * 3".repeat(links)),
            |links| format!("const bool B := true{};", " && true".repeat(links)),
            |links| format!("const float X := {}0.5;", "false ? 1 : ".repeat(links)),
            |links| format!("if (true) {{ }}{} else {{ }}", " else if (true) { }".repeat(links)),
        ];
        for form in forms {
            program(&form(10_000));
            assert!(refusal(form(10_001)).contains("chain has more than 10000"), "{}", form(2));
        }
    });
}

#[test]
fn chains_inside_brackets_multiply() {
    on_a_small_stack(|| {
        let sum = nest("(", "0.5", &format!("{})", "+1".repeat(100)), 990);
        assert_eq!(crate::constants::scalar("double", &sum), cmm_lang::typed::Value::Double(99_000.5));
    });
}

#[test]
fn long_runs_of_what_has_no_limit_are_accepted() {
    on_a_small_stack(|| {
        let count = 10_000;
        let each = |line: fn(usize) -> String| (1..=count).map(line).collect::<String>();
        let structs = each(|n| format!("struct S{n} {{ S{} x; }}", n - 1));
        program(&format!("struct S0 {{ int x; }} {structs} S{count} s; s{}++;", ".x".repeat(count + 1)));
        program(&format!("const int C0 := 0; {}", each(|n| format!("const int C{n} := C{} + 1;", n - 1))));
        program(&format!("{}{}", "/**/ // remark\n".repeat(100_000), ";".repeat(count)));
        program(&format!(
            "int {0}; <<{0}, \"{1}\", 0.{2};",
            "n".repeat(200_000),
            "\\n".repeat(100_000),
            "3".repeat(200_000)
        ));
    });
}

#[test]
fn imports_form_long_chains() {
    on_a_small_stack(|| {
        let files: Vec<_> = (0..2000).map(|n| (format!("{n}"), format!("import \"{}\";", n + 1))).collect();
        let files: Vec<_> =
            files.iter().map(|(name, text)| (name.as_str(), text.as_str())).chain([("2000", "")]).collect();
        let checked = cmm_lang::check(cmm_lang::Source::new("main", "import \"0\";"), &mut Files(&files));
        assert_eq!(checked.program.unwrap().files.len(), 2002);
    });
}

#[test]
fn a_struct_holds_65536_scalars() {
    let structs: String = (1..=16).map(|n| format!("struct S{n} {{ S{} a, b; }}", n - 1)).collect();
    let source = format!("struct S0 {{ char c; }} {structs}");
    assert_eq!(program(&source).structs[16].scalar_count, 65_536);
    assert!(refusal(format!("{source} struct Over {{ S16 a; bool b; }}")).contains("more than 65536 scalars"));
}

#[test]
fn at_most_fifty_errors_are_shown() {
    for line in ["<<1 +;\n", "@\n;", "int(1) := 1;\n", "<<1.;\n"] {
        let messages = refusal(line.repeat(1000));
        assert_eq!(messages.matches("error:").count(), 50, "{line}");
        assert!(messages.ends_with("There are more errors than these 50."));
        assert!(!refusal(line.repeat(50)).contains("There are more"));
    }
}

#[test]
fn warnings_do_not_crowd_out_an_error() {
    let messages = refusal(format!("long l; int i; {} <<missing;", "l := i * i;\n".repeat(100)));
    assert_eq!((messages.matches("warning:").count(), messages.matches("error:").count()), (50, 1));
}

#[test]
fn messages_stay_short_whatever_they_quote() {
    assert!(refusal(format!("<<{};", "n".repeat(100_000))).len() < 2000);
}

#[test]
fn junk_deep_in_braces_is_one_error() {
    let source = nest("{", &format!("<<1 {};", "x y * ".repeat(50_000)), "}", 999);
    assert_eq!(check(source).diagnostics.to_string().matches("error:").count(), 1);
}
