//! The stretches of lines that can be folded: brackets, runs of comments, and runs of imports.

use tower_lsp::lsp_types::{FoldingRange, FoldingRangeKind};

use crate::file::File;

pub fn ranges(file: &File) -> Vec<FoldingRange> {
    let (outline, text) = (file.outline(), &file.text);
    let line = |word: usize| text.line(outline.words[word].range().start);
    // The line of the closing bracket stays visible, since an `else` may start there.
    let openers = (0..outline.words.len()).filter(|&word| outline.words[word].is_opener());
    let brackets =
        openers.filter_map(|word| Some((line(word), line(outline.words[word].partner()?).checked_sub(1)?, None)));

    let starts_line = |offset: usize| text.content[text.line_range(text.line(offset)).start..offset].trim().is_empty();
    let comments = outline
        .comments
        .chunk_by(|a, b| text.line(b.start) == text.line(a.end) + 1 && starts_line(a.start) && starts_line(b.start));
    let comments = comments
        .map(|run| (text.line(run[0].start), text.line(run[run.len() - 1].end), Some(FoldingRangeKind::Comment)));
    let imports = outline.imports.chunk_by(|&a, &b| line(b) == line(a) + 1);
    let imports = imports.map(|run| (line(run[0]), line(run[run.len() - 1]), Some(FoldingRangeKind::Imports)));

    let fold = |(start, end, kind): (usize, usize, _)| FoldingRange {
        start_line: start as u32,
        end_line: end as u32,
        kind,
        ..FoldingRange::default()
    };
    let mut folds: Vec<_> =
        brackets.chain(comments).chain(imports).filter(|(start, end, _)| start < end).map(fold).collect();
    folds.sort_by_key(|fold| fold.start_line);
    folds.dedup_by_key(|fold| fold.start_line);
    folds
}
