//! The generator and its respelling reach the rarer parts of the language within the programs that CI checks.

use cmm_proof::respell::respell;
use cmm_proof::{Case, Choices};

fn assert_all_occur(texts: &[String], parts: &[&str]) {
    let missing: Vec<_> = parts.iter().filter(|part| !texts.iter().any(|text| text.contains(**part))).collect();
    assert!(missing.is_empty(), "no program has {missing:?}");
}

#[test]
fn programs_import_every_module_and_declare_local_structs() {
    let programs: Vec<_> = (0..2400).map(|number| Case::numbered(number).source).collect();
    let modules =
        ["math", "vec", "complex", "stats", "sort", "sobol", "fft", "linalg", "ode", "quadrature", "roots", "text"]
            .map(|name| format!("import {name};"));
    assert_all_occur(&programs, &modules.each_ref().map(String::as_str));
    assert_all_occur(&programs, &["import \"", "    struct ", " x, y; }", "sqrt(2)", "é", ":= {};"]);
    assert_all_occur(&programs, &["[,,,] ", ">>double[,] ", "(procedure float f(", "<<o", "tally long["]);
}

#[test]
fn respelling_drops_only_needless_brackets_and_varies_words() {
    let text = "if (t) { <<(((a * b) + (c - d)) & (-(-1000))), ((a < b) = (t ? u : v)), logX(log2(a)); }";
    let spellings: Vec<_> = (0..200).map(|seed| respell(text, &mut Choices::seeded(seed))).collect();
    assert_all_occur(&spellings, &["<<a * b + (c - d) & - -1000, (a < b) = (t ? u : v),"]);
    assert_all_occur(&spellings, &["IF (", "1_000", "log10", "logII", "/*", "\r\n", "\u{feff}"]);
}
