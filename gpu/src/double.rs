//! Finds the line that keeps a program off a device without `double`.

use std::iter::successors;

use cmm_vm::bytecode::Site;
use cmm_vm::ir::{Function, Instr};
use cmm_vm::{Type, VerifiedModule};

/// The compiler starts the names of the standard library's files with this.
const STANDARD_FOLDER: &str = "<standard>/";

/// `FILE:LINE` of the first line of the program's own files that handles a `double`, or calls standard code that does.
pub(crate) fn first_use(verified: &VerifiedModule) -> Option<String> {
    let module = verified.module();
    let site = |number: u32| &module.sites[number as usize];
    let is_own = |site: &&Site| {
        let file = &module.files[site.file as usize];
        !file.built_in && !file.name.starts_with(STANDARD_FOLDER)
    };
    let mut sites: Vec<&Site> = Vec::new();
    for function in verified.functions() {
        for (pc, _) in (0..).zip(function.code()).filter(|(_, instr)| handles_double(function, instr)) {
            let mut outward = successors(Some(site(function.site(pc))), |inlined| inlined.caller.map(site));
            sites.extend(outward.find(is_own));
        }
    }
    let first = sites.into_iter().min_by_key(|site| (site.file, site.line))?;
    Some(format!("{}:{}", module.files[first.file as usize].name.escape_debug(), first.line))
}

fn handles_double(function: &Function, instr: &Instr) -> bool {
    let written = instr.writes().iter().map(|&slot| function.slots()[slot as usize]);
    instr.operands().map(|operand| function.type_of(operand)).chain(written).any(|ty| ty == Type::F64)
}
