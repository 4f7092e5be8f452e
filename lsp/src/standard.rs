//! The standard library as editors see it: its modules as read-only files, and the manual of its functions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use tower_lsp::lsp_types::{Location, Url};

use crate::file::{File, key};
use crate::text::Text;

/// Named after the library's content, so that two versions of `cmmc` do not share it.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    cmm_stdlib::files().for_each(|file| (file.name, file.text).hash(&mut hasher));
    let name = format!("standard-{:016x}", hasher.finish());
    let cache = dirs::cache_dir().map(|cache| cache.join("cmm")).filter(|cache| std::fs::create_dir_all(cache).is_ok());
    key(&cache.unwrap_or_else(std::env::temp_dir)).join(name)
});

static FILES: LazyLock<Vec<(&str, Arc<File>)>> = LazyLock::new(|| {
    let file = |embedded: cmm_stdlib::File| {
        let path = FOLDER.join(embedded.name);
        let uri = Url::from_file_path(&path).ok()?;
        Some((embedded.name, Arc::new(File::new(uri, path, Text::new(embedded.text), None))))
    };
    cmm_stdlib::files().filter_map(file).collect()
});

pub fn holds(key: &Path) -> bool {
    key.parent() == Some(&FOLDER)
}

pub fn file(name: &str) -> Option<Arc<File>> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, file)| file.clone())
}

pub fn file_at(key: &Path) -> Option<Arc<File>> {
    file(key.file_name()?.to_str().filter(|_| holds(key))?)
}

pub fn module(name: &str) -> Option<Arc<File>> {
    file(cmm_stdlib::module(name)?.name)
}

/// Each module with the name by which it is imported.
pub fn modules() -> impl Iterator<Item = (&'static str, Arc<File>)> {
    cmm_stdlib::module_names().filter_map(|name| Some((name, module(name)?)))
}

/// Puts the files on disk, unless they are there. If that fails, the editor reports the file that it cannot open.
pub fn write_files() {
    let write = |file: &File| -> io::Result<()> {
        std::fs::create_dir_all(&*FOLDER)?;
        let mut staged = tempfile::NamedTempFile::new_in(&*FOLDER)?;
        staged.write_all(file.text.content.as_bytes())?;
        let mut permissions = staged.as_file().metadata()?.permissions();
        permissions.set_readonly(true);
        staged.as_file().set_permissions(permissions)?;
        staged.persist(&file.key)?;
        Ok(())
    };
    let _ = FILES.iter().filter(|(_, file)| !file.key.exists()).try_for_each(|(_, file)| write(file));
}

/// A standard function.
#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    pub name: &'static str,
    pub result: &'static str,
    /// With commas between.
    pub parameters: &'static str,
    /// In Markdown.
    summary: &'static str,
    /// What holds for its whole family.
    note: &'static str,
}

impl Function {
    pub fn signature(&self) -> String {
        format!("{} {}({})", self.result, self.name, self.parameters)
    }

    pub fn documentation(&self) -> String {
        format!("{}\n\n{}", self.summary, self.note).trim_end().to_owned()
    }
}

pub fn function(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

const EXACT: &str = "`F` is `float` or `double`, by the widest argument.";
const MATHS: &str =
    "`F` is `float` or `double`, by the widest argument. Within 2 ulp, with the same bits on every engine.";
const ORDER: &str = "`N` is the widest argument's type, `int` at least.";
const SHIFT: &str = "`I` is `int` or `long`, and `n` is taken modulo its width.";
const BITS: &str = "`I` is `int` or `long`.";
const CAST: &str = "A `float` goes with an `int`, and a `double` with a `long`.";
const RANDOM: &str = "Given a type, as in `random(float)`, it is in [0, 1) for `float` and `double` and any value for the \
    rest. Each microtask has its own generator, which the job seeds.";

const fn describe(
    result: &'static str,
    name: &'static str,
    parameters: &'static str,
    summary: &'static str,
    note: &'static str,
) -> Function {
    Function { name, result, parameters, summary, note }
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    describe("int", "length", "T[] a", "The number of elements of an array.", "`length(a, 0)` is the length of an axis, counted from 0."),
    describe("void", "resize", "T[] a, int n", "Gives an array `n` elements. New ones are zero.", "An array of several axes takes a length for each, and its elements keep their indices. Growing by one takes amortised constant time."),
    describe("F", "sqrt", "F x", "The square root, correctly rounded.", EXACT),
    describe("F", "fma", "F x, F y, F z", "`x * y + z`, rounded once.", EXACT),
    describe("F", "floor", "F x", "The greatest whole number that is not above `x`.", EXACT),
    describe("F", "ceil", "F x", "The least whole number that is not below `x`.", EXACT),
    describe("F", "trunc", "F x", "`x` without its fraction.", EXACT),
    describe("F", "round", "F x", "The nearest whole number. Halves go away from zero.", EXACT),
    describe("N", "abs", "N x", "The absolute value. The least integer stays itself.", ORDER),
    describe("N", "min", "N x, N y", "The smaller of two numbers, or NaN if either is. -0 is below 0.", ORDER),
    describe("N", "max", "N x, N y", "The larger of two numbers, or NaN if either is. -0 is below 0.", ORDER),
    describe("F", "sin", "F x", "The sine of an angle in radians.", MATHS),
    describe("F", "cos", "F x", "The cosine of an angle in radians.", MATHS),
    describe("F", "tan", "F x", "The tangent of an angle in radians.", MATHS),
    describe("F", "asin", "F x", "The arc sine, from -π/2 to π/2.", MATHS),
    describe("F", "acos", "F x", "The arc cosine, from 0 to π.", MATHS),
    describe("F", "atan", "F x", "The arc tangent, from -π/2 to π/2.", MATHS),
    describe("F", "atan2", "F y, F x", "The angle of the point (`x`, `y`), from -π to π.", MATHS),
    describe("F", "sinh", "F x", "The hyperbolic sine.", MATHS),
    describe("F", "cosh", "F x", "The hyperbolic cosine.", MATHS),
    describe("F", "tanh", "F x", "The hyperbolic tangent.", MATHS),
    describe("F", "exp", "F x", "The exponential function: e to the power `x`.", MATHS),
    describe("F", "expm1", "F x", "`exp(x) - 1`, with full precision where `x` is near 0.", MATHS),
    describe("F", "log", "F x", "The natural logarithm.", MATHS),
    describe("F", "log1p", "F x", "`log(1 + x)`, with full precision where `x` is near 0.", MATHS),
    describe("F", "log2", "F x", "The logarithm to base 2.", MATHS),
    describe("F", "logII", "F x", "The logarithm to base 2: an older name for `log2`.", MATHS),
    describe("F", "log10", "F x", "The logarithm to base 10.", MATHS),
    describe("F", "logX", "F x", "The logarithm to base 10: an older name for `log10`.", MATHS),
    describe("F", "pow", "F x, F y", "`x` to the power `y`.", MATHS),
    describe("F", "nroot", "F x, F n", "The `n`-th root of `x`. It is negative for a negative `x` and an odd `n`.", MATHS),
    describe("F", "cbrt", "F x", "The cube root, with the sign of `x`.", MATHS),
    describe("I", "shl", "I x, int n", "Shifts the bits of `x` left.", SHIFT),
    describe("I", "shr", "I x, int n", "Shifts the bits of `x` right, and copies of the sign in.", SHIFT),
    describe("I", "ushr", "I x, int n", "Shifts the bits of `x` right, and zeros in.", SHIFT),
    describe("I", "rotl", "I x, int n", "Rotates the bits of `x` left.", SHIFT),
    describe("int", "popcount", "I x", "The number of bits that are set.", BITS),
    describe("int", "clz", "I x", "The number of leading zero bits. For 0 it is the width.", BITS),
    describe("I", "toBits", "F x", "The bits of a floating value. Any NaN gives those of the positive quiet one.", CAST),
    describe("F", "fromBits", "I bits", "The floating value that has these bits.", CAST),
    describe("N", "random", "N x", "A random number, uniform in [0, `x`), in the type of `x`. An integer `x` must be positive.", RANDOM),
    describe("void", "assert", "bool condition, char[] why", "Traps if the condition is false.", "The message is a constant, and may be left out."),
    describe("void", "debug", "values…", "Shows its arguments on standard error when the job runs with `--debug`.", "They are evaluated either way."),
];

impl File {
    pub fn is_standard(&self) -> bool {
        holds(&self.key)
    }

    /// A place that the editor can open.
    pub fn location(&self, offsets: Range<usize>) -> Location {
        if self.is_standard() {
            write_files();
        }
        Location::new(self.uri.clone(), self.text.range(offsets))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn exactly_the_standard_functions_are_described() {
        let described: BTreeSet<_> = super::FUNCTIONS.iter().map(|function| function.name).collect();
        assert_eq!(described, cmm_lang::editing::standard_function_names().collect());
    }
}
