//! Properties of the way from a correct source to a stored module.

use std::sync::Arc;

use cmm_compiler::Options;
use cmm_lang::{NoImports, Source};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::Module;

use super::{Fault, require};

pub(super) const NAME: &str = "case.cmm";
pub(super) const TOO_LARGE: &str = "the program is too large to compile";

/// Gives nothing for a program past the compiler's limit on size.
pub(super) fn compile(source: &str, options: Options) -> Result<Option<Arc<VerifiedModule>>, Fault> {
    match cmm_compiler::compile(Source::new(NAME, source), &mut NoImports, options) {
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

/// Only the lines that traps name, and the hash of the source, may differ.
pub(super) fn formatting_changes_nothing(source: &str, plain: &Module) -> Result<(), Fault> {
    const PROPERTY: &str = "formatting changes nothing";
    let format = |text: &str| cmm_lang::format(Source::new(NAME, text)).map_err(|errors| Fault::new(PROPERTY, errors));
    let formatted = format(source)?;
    let again = format(&formatted)?;
    require(PROPERTY, "formatted twice, it becomes", (again != formatted).then_some(again))?;

    let without_lines = |module: &Module| {
        let mut module = Module { source_hash: [0; 32], sites: Vec::new(), ..module.clone() };
        module.functions.iter_mut().for_each(|function| (function.site, function.sites) = (0, Vec::new()));
        module.to_bytes()
    };
    let module = compile(&formatted, Options::default().optimised(false))?;
    let same = module.is_some_and(|module| without_lines(module.module()) == without_lines(plain));
    require(PROPERTY, "this compiles to other code", (!same).then_some(formatted))
}
