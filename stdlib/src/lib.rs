//! The standard library of C--, written in C-- and embedded: the maths functions, `random` and the standard modules.
//!
//! This crate serves the front end and is not a public interface.

#![doc(hidden)]

/// One embedded source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File {
    /// The name by which other embedded files import it, such as `random.cmm`. No two files share one.
    pub name: &'static str,
    /// Its C-- source.
    pub text: &'static str,
}

impl File {
    /// Whether it stands behind the standard functions, rather than a module that users import.
    pub fn is_built_in(&self) -> bool {
        FUNCTIONS.iter().any(|file| file.name == self.name)
    }
}

macro_rules! embed {
    ($folder:literal: $($stem:literal),* $(,)?) => {
        &[$(File { name: concat!($stem, ".cmm"), text: include_str!(concat!("../", $folder, "/", $stem, ".cmm")) }),*]
    };
}

/// The files behind the standard functions. They are small, so that a program loads little that it does not use.
const FUNCTIONS: &[File] = embed!("functions":
    "bits_double", "bits_float", "cbrt_double", "cbrt_float", "constants_double", "constants_float", "constants_long",
    "exp_double", "exp_float", "expm1_double", "expm1_float", "huge_angle", "inverse_trigonometry_double",
    "inverse_trigonometry_float", "log_double", "log_float", "pow_double", "pow_float", "random", "trigonometry_double",
    "trigonometry_float", "wide_product",
);

/// The modules that users import by bare name.
const MODULES: &[File] = embed!("modules":
    "complex", "fft", "linalg", "math", "ode", "quadrature", "roots", "sobol", "sort", "stats", "text", "vec",
);

/// What the modules import. Imports do not pass through, so none of these names reaches a program.
const MODULE_PARTS: &[File] = embed!("parts":
    "constants_kronrod", "constants_math", "constants_normal", "count_draws", "decimal", "elimination", "fourier",
    "gamma_draws", "kronrod", "normal_draws", "number_syntax", "runge_kutta", "selection", "sobol_digits",
    "sobol_directions", "sorting", "special_functions",
);

const RANDOM_PROCEDURES: &[&str] = &[
    "randomInt",
    "randomLong",
    "randomChar",
    "randomBool",
    "randomFloat",
    "randomDouble",
    "randomIntBelow",
    "randomLongBelow",
    "seedRandom",
];

/// The file that holds the procedure behind a standard function.
///
/// A maths function has a procedure for each type, such as `sinFloat` and `sinDouble`. Those behind `random`, such as
/// `randomInt`, `randomIntBelow` and `seedRandom`, stand in the only file with variables at its top level.
pub fn procedure_file(procedure: &str) -> Option<File> {
    if RANDOM_PROCEDURES.contains(&procedure) {
        return file("random.cmm");
    }
    let (function, type_name) = match procedure.strip_suffix("Float") {
        Some(function) => (function, "float"),
        None => (procedure.strip_suffix("Double")?, "double"),
    };
    let family = match function {
        "exp" | "tanh" => "exp",
        "expm1" | "sinh" | "cosh" => "expm1",
        "log" | "log1p" | "log2" | "log10" => "log",
        "cbrt" => "cbrt",
        "pow" | "nroot" => "pow",
        "sin" | "cos" | "tan" => "trigonometry",
        "asin" | "acos" | "atan" | "atan2" => "inverse_trigonometry",
        _ => return None,
    };
    file(&format!("{family}_{type_name}.cmm"))
}

/// The file that an embedded file means by `import "name";`.
pub fn file(name: &str) -> Option<File> {
    files().find(|file| file.name == name)
}

/// The standard module that a program means by `import name;`.
pub fn module(name: &str) -> Option<File> {
    module_names().zip(MODULES).find_map(|(known, file)| (known == name).then_some(*file))
}

/// The names of the standard modules, in alphabetical order.
pub fn module_names() -> impl Iterator<Item = &'static str> {
    MODULES.iter().map(|file| file.name.trim_end_matches(".cmm"))
}

/// Every embedded file.
pub fn files() -> impl Iterator<Item = File> {
    FUNCTIONS.iter().chain(MODULES).chain(MODULE_PARTS).copied()
}
