//! The id of a submitted module.

use std::fmt;
use std::str::FromStr;

/// The largest module, in bytes.
pub(crate) const MAX_MODULE_BYTES: u64 = 1 << 30;

/// The hash of a module's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub(crate) blake3::Hash);

impl FromStr for ModuleId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ModuleId, Self::Err> {
        text.trim().parse().map(ModuleId).map_err(|_| "an id has 64 hexadecimal digits, as `cmmc submit` prints it")
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
