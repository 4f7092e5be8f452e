//! What a translation depends on in the engine that will run it.

/// What an engine has beyond plain WebAssembly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// Whether it has SIMD, and so can run microtasks in lanes.
    pub has_simd: bool,
    /// Whether it has relaxed SIMD, and its `madd` rounds once.
    pub has_fused_madd: bool,
}

/// The module passes a limit that browsers set.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the program is too large for a browser")]
pub struct TooLarge;
