//! The formatter's result as edits of only the lines that change, so that the editor keeps its cursor and marks.

use std::time::Duration;

use similar::{DiffTag, TextDiff};
use tower_lsp::lsp_types::TextEdit;

use crate::file::File;

/// After this the edits are coarser, and as right.
const LONGEST_COMPARISON: Duration = Duration::from_millis(200);

/// There are none for a file that does not parse.
pub fn edits(file: &File) -> Option<Vec<TextEdit>> {
    let formatted = cmm_lang::format(file.source()).ok()?;
    let diff = TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(&*file.text.content, formatted.as_str());
    let (mut edits, mut offset) = (Vec::new(), 0);
    for (tag, old, new) in diff.ops().iter().map(|change| change.as_tag_tuple()) {
        let start = offset;
        offset += diff.old_slices()[old].iter().map(|line| line.len()).sum::<usize>();
        if tag != DiffTag::Equal {
            edits.push(file.text.edit(start..offset, diff.new_slices()[new].concat()));
        }
    }
    // This character may stand for a byte that is not UTF-8, which an edit would overwrite.
    edits.iter().all(|edit| !edit.new_text.contains(char::REPLACEMENT_CHARACTER)).then_some(edits)
}
