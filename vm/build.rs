//! Tells the interpreter whether its handlers may call one another without growing the stack.

fn main() {
    let setting = |name| std::env::var(name).unwrap_or_default();
    // Rust does not promise tail calls. LLVM makes them when it optimises, on targets that pass our arguments in registers.
    let optimised = matches!(setting("OPT_LEVEL").as_str(), "2" | "3" | "s" | "z");
    let in_registers = matches!(setting("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64")
        && setting("CARGO_CFG_TARGET_OS") != "windows";
    println!("cargo::rustc-check-cfg=cfg(tail_calls)");
    println!("cargo::rerun-if-env-changed=CMM_NO_TAIL_CALLS");
    if optimised && in_registers && std::env::var_os("CMM_NO_TAIL_CALLS").is_none() {
        println!("cargo::rustc-cfg=tail_calls");
    }
}
