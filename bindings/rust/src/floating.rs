//! Sets the processor's floating-point mode for the length of a call.
//!
//! A host may round another way or flush subnormals to zero, often unawares, through a library built with
//! `-ffast-math`. That would change our bits. Threads take the mode of the one that starts them.

#![allow(unsafe_code, reason = "only an instruction can set the mode")]

/// Does some work in IEEE 754's default mode, and then goes back to the caller's.
pub fn in_standard_mode<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            set(self.0);
        }
    }
    /// Keeps the compiler from moving arithmetic out.
    #[inline(never)]
    fn apart<T>(work: impl FnOnce() -> T) -> T {
        std::hint::black_box(std::hint::black_box(work)())
    }
    let _restore = Restore(get());
    set(STANDARD);
    apart(work)
}

std::cfg_select! {
    target_arch = "x86_64" => {
        type Mode = u32;
        /// All exceptions masked, rounding to nearest, and nothing flushed.
        const STANDARD: Mode = 0x1F80;

        fn get() -> Mode {
            let mut mode = 0;
            // SAFETY: it writes four bytes to `mode`.
            unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
            mode
        }

        fn set(mode: Mode) {
            // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
            unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
        }
    }
    target_arch = "aarch64" => {
        type Mode = u64;
        const STANDARD: Mode = 0;

        fn get() -> Mode {
            let mode;
            // SAFETY: it only reads a register.
            unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
            mode
        }

        fn set(mode: Mode) {
            // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
            unsafe { std::arch::asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
        }
    }
    _ => {
        type Mode = ();
        const STANDARD: Mode = ();

        fn get() -> Mode {}

        fn set((): Mode) {}
    }
}
