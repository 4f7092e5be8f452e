//! Calls of the maths functions, and their evaluation by `cmmc`.

use std::fmt;
use std::fs;
use std::process::Command;

pub const FUNCTIONS: [&str; 19] = [
    "exp", "log", "log2", "log10", "pow", "nroot", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "tanh",
    "sinh", "cosh", "expm1", "log1p", "cbrt",
];

pub fn is_binary(function: &str) -> bool {
    matches!(function, "pow" | "nroot" | "atan2")
}

/// A floating type of C--. Values of either are held as `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Float,
    Double,
}

impl Type {
    pub const BOTH: [Type; 2] = [Type::Float, Type::Double];

    fn pick<T>(self, float: T, double: T) -> T {
        if self == Type::Float { float } else { double }
    }

    pub fn name(self) -> &'static str {
        self.pick("float", "double")
    }

    pub fn digits(self) -> i32 {
        self.pick(24, 53)
    }

    /// The least normal number is 2 to this power.
    pub fn min_exponent(self) -> i32 {
        self.pick(-126, -1022)
    }

    pub fn greatest(self) -> f64 {
        self.pick(f32::MAX.into(), f64::MAX)
    }

    pub fn round(self, value: f64) -> f64 {
        self.pick((value as f32).into(), value)
    }

    pub fn bits(self, value: f64) -> i64 {
        self.pick(((value as f32).to_bits() as i32).into(), value.to_bits() as i64)
    }

    pub fn value(self, bits: i64) -> f64 {
        self.pick(f32::from_bits(bits as u32).into(), f64::from_bits(bits as u64))
    }

    /// C-- that makes a value of this type from an expression of type `long`.
    fn spell(self, bits: impl fmt::Display) -> String {
        format!("fromBits({}({bits}))", self.pick("int", "long"))
    }
}

/// One call. A function of one argument ignores `y`.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub function: &'static str,
    pub kind: Type,
    pub x: f64,
    pub y: f64,
}

impl Call {
    pub fn new(function: &'static str, kind: Type, x: f64, y: f64) -> Call {
        Call { function, kind, x: kind.round(x), y: if is_binary(function) { kind.round(y) } else { 1.0 } }
    }

    /// The call as a constant expression of C--.
    pub fn source(&self) -> String {
        let [x, y] = [self.x, self.y].map(|value| format!("0x{:016X}L", self.kind.bits(value)));
        call_source(self.function, self.kind, &x, &y)
    }
}

fn call_source(function: &str, kind: Type, x: &str, y: &str) -> String {
    let second = if is_binary(function) { format!(", {}", kind.spell(y)) } else { String::new() };
    format!("{function}({}{second})", kind.spell(x))
}

/// A program that outputs the bits of each call's result. Its input has three numbers for each call.
pub fn evaluator(kinds: &[Type]) -> String {
    let mut source = ">>long[] calls;\nfor (int i := rangeLowerBound; i < rangeUpperBound; i++) {\n".to_owned();
    source += "long which := calls[3 * i], x := calls[3 * i + 1], y := calls[3 * i + 2];\n";
    for &kind in kinds {
        for function in FUNCTIONS {
            let (which, call) = (selector(function, kind), call_source(function, kind, "x", "y"));
            source += &format!("if (which = {which}) {{ <<long(toBits({call})); }}\n");
        }
    }
    source + "}\n"
}

fn selector(function: &str, kind: Type) -> usize {
    2 * FUNCTIONS.iter().position(|&known| known == function).unwrap() + kind as usize
}

/// The bits of each call's result on an engine.
pub fn evaluate(calls: &[Call], engine: &str) -> Vec<i64> {
    let row = |call: &Call| {
        format!("{} {} {}\n", selector(call.function, call.kind), call.kind.bits(call.x), call.kind.bits(call.y))
    };
    let table: String = calls.iter().map(row).collect();
    let range = format!("0..{}", calls.len());
    let options = ["calls=@input.txt", "--range", &range, "--grain", "256", "--engine", engine];
    let results = numbers(&cmmc("run", &evaluator(&Type::BOTH), &table, &options));
    assert_eq!(results.len(), calls.len());
    results
}

pub fn numbers(output: &str) -> Vec<i64> {
    output.lines().map(|line| line.parse().unwrap()).collect()
}

/// What a command prints for a program, with `input` in the file `input.txt`. It must succeed.
pub fn cmmc(command: &str, source: &str, input: &str, options: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("program.cmm"), source).unwrap();
    fs::write(folder.path().join("input.txt"), input).unwrap();
    let mut cmmc = Command::new(env!("CARGO_BIN_EXE_cmmc"));
    let output = cmmc.current_dir(&folder).args([command, "program.cmm"]).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
