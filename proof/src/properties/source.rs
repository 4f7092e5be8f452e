//! Properties of the way from a correct source to a stored module.

use std::convert::Infallible;
use std::sync::Arc;

use cmm_compiler::Options;
use cmm_lang::Source;
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::Module;

use super::fault::{Fault, SPELLING, require};
use crate::Choices;
use crate::files::{Files, MAIN};
use crate::respell::respell;

pub(super) const TOO_LARGE: &str = "the program is too large to compile";

/// Gives nothing for a program past the compiler's limit on size.
pub(super) fn compile(mut files: &Files, options: Options) -> Result<Option<Arc<VerifiedModule>>, Fault> {
    match cmm_compiler::compile(files.main_source(), &mut files, options) {
        Ok(compiled) => match VerifiedModule::new(compiled.module) {
            Ok(module) => Ok(Some(Arc::new(module))),
            Err(error) => Err(Fault::new("the verifier accepts what the compiler writes", error)),
        },
        Err(errors) if errors.to_string().contains(TOO_LARGE) => Ok(None),
        Err(errors) => Err(Fault::new("a correct program compiles", errors)),
    }
}

pub(super) fn survives_storage(module: &Module) -> Result<(), Fault> {
    const PROPERTY: &str = "a module survives being written and read";
    let bytes = module.to_bytes();
    let read = Module::from_bytes(&bytes).map_err(|error| Fault::new(PROPERTY, error))?;
    // A NaN constant is not equal to itself, so then the printed forms decide.
    let same = read.to_bytes() == bytes && (read == *module || format!("{read:?}") == format!("{module:?}"));
    require(PROPERTY, "it is read as", (!same).then(|| read.to_string()))
}

pub(super) fn formatting_changes_nothing(files: &Files, plain: &Module) -> Result<(), Fault> {
    const PROPERTY: &str = "formatting changes nothing";
    let format = |text: &str| cmm_lang::format(Source::new(MAIN, text)).map_err(|errors| Fault::new(PROPERTY, errors));
    let formatted = files.try_map(format)?;
    let again = formatted.try_map(format)?;
    let change = (again != formatted).then(|| format!("{formatted}\nbecomes\n{again}"));
    require(PROPERTY, "formatted once more", change)?;
    compiles_to(plain, &formatted, PROPERTY)
}

/// Gives the program in its other spelling.
pub(super) fn spelling_changes_nothing(files: &Files, plain: &Module, settings: u64) -> Result<Files, Fault> {
    let mut choices = Choices::about(settings, "the spelling");
    let Ok(respelt) = files.try_map(|text| Ok::<_, Infallible>(respell(text, &mut choices)));
    compiles_to(plain, &respelt, SPELLING).map(|()| respelt)
}

/// Only the lines that traps name, and the hash of the source, may differ.
fn compiles_to(plain: &Module, files: &Files, property: &str) -> Result<(), Fault> {
    let without_lines = |module: &Module| {
        let mut module = Module { source_hash: [0; 32], sites: Vec::new(), ..module.clone() };
        module.functions.iter_mut().for_each(|function| (function.site, function.sites) = (0, Vec::new()));
        module.to_bytes()
    };
    let module = compile(files, Options::default().optimised(false));
    let module = module.map_err(|fault| Fault::new(property, format_args!("{}\n{files}", fault.detail)))?;
    let same = module.is_some_and(|module| without_lines(module.module()) == without_lines(plain));
    require(property, "this compiles to other code", (!same).then(|| files.to_string()))
}
