//! The graph of calls between a module's functions.

use cmm_vm::VerifiedModule;
use cmm_vm::ir::{Function, Instr};

/// The function that each call in `function` enters.
pub(crate) fn callees(function: &Function) -> impl Iterator<Item = usize> + '_ {
    function.code().iter().filter_map(|instr| match instr {
        Instr::Call(call) => Some(call.function as usize),
        _ => None,
    })
}

/// The functions that the top level can reach, each after all that it calls; none if one of them is recursive.
pub(crate) fn callees_first(module: &VerifiedModule) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let functions = module.functions();
    let mut visits = vec![Visit::New; functions.len()];
    let mut order = Vec::new();
    let mut path = vec![(0, callees(&functions[0]))];
    while let Some((function, rest)) = path.last_mut() {
        visits[*function] = Visit::Open;
        match rest.find(|callee| visits[*callee] != Visit::Done) {
            Some(callee) if visits[callee] == Visit::Open => return None,
            Some(callee) => path.push((callee, callees(&functions[callee]))),
            None => {
                visits[*function] = Visit::Done;
                order.push(*function);
                path.pop();
            }
        }
    }
    Some(order)
}

/// The greatest sum of `weight` along any chain of calls from the top level. `order` is from [`callees_first`].
pub(crate) fn heaviest_chain(module: &VerifiedModule, order: &[usize], weight: impl Fn(usize) -> u64) -> u64 {
    let mut chains = vec![0; module.functions().len()];
    for &index in order {
        chains[index] =
            weight(index) + callees(&module.functions()[index]).map(|callee| chains[callee]).max().unwrap_or(0);
    }
    chains[0]
}
