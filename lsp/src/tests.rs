//! What has to hold at every place of every program. These tests call the features directly, to be quick enough for that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cmm_lang::editing::Token;
use cmm_lang::typed::{ExprKind, Program};
use cmm_lang::{FileId, NoImports, Source};
use proptest::prelude::*;
use proptest::sample::select;
use tower_lsp::lsp_types::{
    CodeActionParams, Position, Range, TextDocumentContentChangeEvent, TextDocumentIdentifier, TextEdit, Url,
};

use crate::features::*;
use crate::file::File;
use crate::files::Files;
use crate::project::{Meaning, Project};
use crate::sources::sources_under;
use crate::text::Text;

const SHADOWS: &str = "
struct V { float x, y; } struct B { V v, w; int x; }
const int N := 2, float M := N * 3; const V[] T := {V(1, 2), V(M, N)};
>>int n := N, m; >>m; B[n] bs; int x := 1;
procedure V f(V v, int[] t) { procedure int g() { return x + t[0]; } int x := x + g(); { V x := v; return x; } }
for (int i := 0, j := i; i < n; i++) { int i := i + j; bs[i].v.x := f(T[i], {x}).y + (n > 0 ? bs[0].w : T[1]).x; }
procedure float sin(B
    b) { return {b, b,}[0].x + cos(b.w.y); }
V
    last := f(V(sin(bs[0]), 0), {1});
<<last, x;
";

fn texts(folders: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let paths: Vec<PathBuf> =
        folders.iter().flat_map(|folder| sources_under(&root.join(folder), usize::MAX)).flatten().collect();
    assert!(paths.len() >= folders.len());
    let text = |path| std::fs::read_to_string(path).unwrap().trim_start_matches('\u{feff}').to_owned();
    paths.iter().map(text).chain([SHADOWS.to_owned()]).collect()
}

fn open(text: &str) -> (Project, Arc<File>) {
    let (uri, mut files) = (Url::parse("untitled:main").unwrap(), Files::default());
    files.put(File::new(uri.clone(), "main".into(), Text::new(text), Some(1)));
    let file = files.open[&uri].clone();
    (Project::new(files), file)
}

fn check(text: &str) -> Option<Program> {
    cmm_lang::check(Source::new("main", text), &mut NoImports).program
}

fn apply(text: &Text, edits: &[TextEdit]) -> String {
    let mut content = text.content.to_string();
    edits.iter().rev().for_each(|edit| content.replace_range(text.offsets(edit.range), &edit.new_text));
    content
}

fn ask_everything_at(project: &Project, file: &Arc<File>, offset: usize) {
    let cursor = Cursor { project, file: file.clone(), offset };
    let abilities = Abilities { snippets: true, parameter_offsets: true, ..Abilities::default() };
    hover::hover(&cursor);
    navigation::type_definition(&cursor);
    navigation::references(&cursor, true);
    navigation::highlights(&cursor);
    completion::complete(&cursor, abilities);
    signature::help(&cursor, abilities);
    assert_eq!(rename::prepare(&cursor).is_ok(), rename::rename(&cursor, "unusedSoFar").is_ok());
    if let Some(place) = navigation::definition(&cursor).filter(|place| place.uri == file.uri) {
        let word = file.outline().word_at(offset).unwrap();
        assert_eq!(&file.text.content[file.text.offsets(place.range)], file.outline().spelling(word));
    }
    let request = CodeActionParams {
        text_document: TextDocumentIdentifier::new(file.uri.clone()),
        range: file.text.range(offset..offset),
        context: Default::default(),
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    fixes::actions(project, &request);
}

fn ask_everything_about(project: &Project, file: &Arc<File>) {
    for symbol in symbols::of_file(file) {
        assert!(symbol.range.start <= symbol.selection_range.start && symbol.selection_range.end <= symbol.range.end);
    }
    symbols::of_workspace(project, "");
    highlighting::tokens(project, file, None);
    folding::ranges(file);
    if let Some(edits) = formatting::edits(file) {
        assert_eq!(apply(&file.text, &edits), cmm_lang::format(file.source()).unwrap());
    }
}

fn offsets(text: &str) -> impl Iterator<Item = usize> {
    (0..=text.len()).filter(|&offset| text.is_char_boundary(offset))
}

#[test]
fn every_request_at_every_position_of_every_sample_gets_an_answer() {
    for text in texts(&["samples"]) {
        let (project, file) = open(&text);
        ask_everything_about(&project, &file);
        offsets(&text).for_each(|offset| ask_everything_at(&project, &file, offset));
    }
}

#[test]
fn every_request_at_the_end_of_every_prefix_gets_an_answer() {
    for end in offsets(SHADOWS) {
        let (project, file) = open(&SHADOWS[..end]);
        ask_everything_about(&project, &file);
        ask_everything_at(&project, &file, end);
    }
}

#[test]
fn names_mean_what_the_compiler_takes_them_to_mean() {
    assert!(check(SHADOWS).is_some());
    let mut compared = 0;
    for text in texts(&["samples", "tests/cases", "bench/workloads"]) {
        let Some(program) = check(&text) else { continue };
        let (project, file) = open(&text);
        let outline = file.outline();
        for word in (0..outline.words.len()).filter(|&word| outline.words[word].token == Token::Name) {
            let needs_none = outline.is_output_name(word) || outline.is_name_in_signature(word);
            assert!(
                needs_none || project.meaning(&file, word).is_some(),
                "`{}` is unknown in\n{text}",
                outline.spelling(word)
            );
        }
        for expr in program.exprs.iter().filter(|expr| expr.span.file == FileId(0)) {
            let declared = match expr.kind {
                ExprKind::Variable(id) => program[id].span,
                ExprKind::Call(id, _) if !program[program[id].span.file].is_built_in() => program[id].span,
                _ => continue,
            };
            // A standard function that is passed gets a procedure around it, which has no text of its own.
            if declared == expr.span {
                continue;
            }
            let word = outline.words_before(expr.span.start as usize);
            let Some(Meaning::Symbol(found)) = project.meaning(&file, word) else { panic!("{expr:?} in\n{text}") };
            assert_eq!(found.outline().words[found.symbol().name].range(), declared.range(), "{text}");
            compared += 1;
        }
    }
    assert!(compared > 1000);
}

#[test]
fn a_renaming_that_is_allowed_leaves_the_same_program() {
    let shape = |text: &str| {
        let program = check(text).unwrap_or_else(|| panic!("the renaming broke\n{text}"));
        program.exprs.iter().map(|expr| format!("{:?}", expr.kind)).collect::<Vec<_>>()
    };
    // Without the maths functions, whose library would be checked each time.
    let text = SHADOWS.replace("cos(", "sqrt(");
    let (expected, (project, file)) = (shape(&text), open(&text));
    let (mut allowed, mut refused) = (0, 0);
    for symbol in &file.outline().symbols {
        let cursor =
            Cursor { project: &project, file: file.clone(), offset: file.outline().words[symbol.name].range().start };
        for name in ["x", "y", "v", "V", "N", "n", "i", "j", "f", "g", "t", "sqrt", "fresh"] {
            match rename::rename(&cursor, name) {
                Ok(renaming) => {
                    assert_eq!(shape(&apply(&file.text, &renaming.unwrap().edits[0].1)), expected);
                    allowed += 1;
                }
                Err(_) if name != "fresh" => refused += 1,
                Err(refusal) => panic!("{refusal}"),
            }
        }
    }
    assert!(allowed > 100 && refused > 50, "{allowed} allowed, {refused} refused");
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_order_of_tokens_gets_answers(words in prop::collection::vec(select(
        "a a a V V int void procedure struct const import for if >> ( ( ) ) [ ] { { } } ; ; , . := 1 \"é \"a\" /* */ // \n \n \r 😀"
            .split(' ').collect::<Vec<_>>()), 0..30)) {
        let text = words.join(" ");
        let (project, file) = open(&text);
        ask_everything_about(&project, &file);
        for word in &file.outline().words {
            ask_everything_at(&project, &file, word.range().end);
        }
    }

    #[test]
    fn each_change_counts_in_the_text_that_the_one_before_left(
        text in "[aé😀\u{2028}\r\n]{0,20}",
        changes in prop::collection::vec((prop::option::weighted(0.9, [0..6u32, 0..6u32, 0..6u32, 0..6u32]), "[b😀\r\n]{0,4}"), 0..8),
    ) {
        let change = |(range, text): (Option<[u32; 4]>, String)| {
            let range = range.map(|[a, b, c, d]| Range::new(Position::new(a, b), Position::new(c, d)));
            TextDocumentContentChangeEvent { range, range_length: None, text }
        };
        let changes: Vec<_> = changes.into_iter().map(change).collect();
        let expected = changes.iter().fold(text.clone(), |text, change| match change.range {
            Some(range) => apply(&Text::new(text), &[TextEdit::new(range, change.text.clone())]),
            None => change.text.clone(),
        });
        prop_assert_eq!(Text::new(text).changed(&changes).content.to_string(), expected);
    }

    #[test]
    fn positions_count_utf16_units_and_any_line_ending(lines in prop::collection::vec(("[aé€😀]{1,5}", "\n|\r\n|\r"), 1..5)) {
        let text = Text::new(lines.iter().map(|(line, ending)| format!("{line}{ending}")).collect::<String>());
        let mut start = 0;
        for (number, (line, ending)) in lines.iter().enumerate() {
            for offset in offsets(line) {
                let position = Position::new(number as u32, line[..offset].encode_utf16().count() as u32);
                prop_assert_eq!((text.position(start + offset), text.offset(position)), (position, start + offset));
            }
            let whole_line = Range::new(Position::new(number as u32, 0), Position::new(number as u32, u32::MAX));
            prop_assert_eq!(text.offsets(whole_line), start..start + line.len());
            start += line.len() + ending.len();
        }
        prop_assert_eq!(text.offset(Position::new(u32::MAX, 3)), start);
    }
}
