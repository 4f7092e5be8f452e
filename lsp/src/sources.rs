//! The search of a folder for sources, which the server and `cmmc fmt` share.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The `.cmm` files, and links of that name, down to `depth` folders below `folder`, in order of name.
///
/// The search passes over hidden entries, caches and packages, and enters no linked folder.
pub fn sources_under(folder: &Path, depth: usize) -> impl Iterator<Item = io::Result<PathBuf>> + use<> {
    let is_searched =
        |entry: &DirEntry| entry.depth() == 0 || !is_passed_over(entry.path(), entry.file_type().is_dir());
    let is_source = |entry: &DirEntry| {
        (entry.file_type().is_file() || entry.file_type().is_symlink())
            && entry.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cmm"))
    };
    let entries = WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().filter_entry(is_searched);
    entries.filter(move |entry| entry.as_ref().map_or(true, is_source)).map(|entry| Ok(entry?.into_path()))
}

/// Whether the search of `folder` comes to `file`. Both paths are canonical.
pub(crate) fn reaches(folder: &Path, file: &Path) -> bool {
    let mut way = file.ancestors().take_while(|&step| step != folder);
    file.starts_with(folder) && !way.any(|step| is_passed_over(step, step != file))
}

fn is_passed_over(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
        || is_folder && (name == "node_modules" || path.join("CACHEDIR.TAG").exists())
}
