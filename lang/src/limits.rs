//! The stated limits of the front end.

/// The largest source file, in bytes.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// How deep brackets, braces and unary operators nest.
pub const MAX_NESTING: usize = 1000;

/// How many operators of one precedence, or `else if`s, follow each other.
pub(crate) const MAX_CHAIN: usize = 10_000;

/// How many scalars a struct holds.
pub(crate) const MAX_STRUCT_SCALARS: u32 = 65_536;

/// How many dimensions an array has.
pub(crate) const MAX_RANK: usize = 4;

/// How many names a program outputs, its tallies included.
pub(crate) const MAX_OUTPUTS: usize = 4096;

/// How many errors are shown, and how many warnings.
pub(crate) const MAX_MESSAGES: usize = 50;

/// How many columns of a source line are shown.
pub(crate) const MAX_COLUMNS: usize = 200;

/// How much of an `assert`'s message is kept. Each `assert` has its own copy, even of a named constant.
pub(crate) const MAX_ASSERT_BYTES: usize = 4096;

/// The work that all constants of a program may take beyond their own text: operations inside standard functions, and
/// scalars copied from other constants.
pub(crate) const MAX_CONSTANT_WORK: u64 = 1 << 25;

/// Runs one level of a recursion whose depth the source decides, on more stack if little is left.
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
