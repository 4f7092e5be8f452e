//! Removes the computations and the writes that nothing observes.

use rustc_hash::FxHashSet;

use crate::ir::{Bounds, Function, Instr, Kind, LiveRanges, Local, Point, Pure, read_point, write_point};

pub fn remove(function: &mut Function) {
    remove_overwritten_globals(function);
    split_locals(function);

    let can_go = |instr: &Instr| {
        instr.is_harmless(&function.locals) || matches!(instr.kind, Kind::Set(_, Pure::Load(_, _, Bounds::Within)))
    };
    let writes = function.write_positions();
    let mut needed = vec![false; function.locals.len()];
    let mut pending: Vec<_> = function.code.iter().filter(|instr| !can_go(instr)).flat_map(Instr::reads).collect();
    while let Some(local) = pending.pop() {
        if !std::mem::replace(&mut needed[local.index()], true) {
            let writers = writes[local.index()].iter().map(|position| &function.code[*position as usize]);
            pending.extend(writers.filter(|instr| can_go(instr)).flat_map(Instr::reads));
        }
    }
    function.code.retain(|instr| !can_go(instr) || needed[instr.writes()[0].index()]);
}

/// Gives the unrelated uses of one local a local each, so that a write that is never read has no readers at all.
fn split_locals(function: &mut Function) {
    let ranges = LiveRanges::new(function);
    let mut passed = vec![0; function.locals.len()];
    let mut web = |local: Local, point: Point| {
        let (stretches, passed) = (ranges.of(local), &mut passed[local.index()]);
        while stretches[*passed].end < point {
            *passed += 1;
        }
        Local(stretches[*passed].web)
    };
    function.parameters.iter_mut().for_each(|parameter| *parameter = web(*parameter, 0));
    for (position, instr) in function.code.iter_mut().enumerate() {
        instr.map_reads(|local| web(local, read_point(position)));
        instr.map_writes(|local| web(local, write_point(position)));
    }
    function.locals = ranges.webs.iter().map(|local| function.locals[local.index()]).collect();
}

/// Removes a write to a global if another follows in straight code, with no read or call between.
fn remove_overwritten_globals(function: &mut Function) {
    let mut overwritten = FxHashSet::default();
    function.code.reverse();
    function.code.retain(|instr| {
        match instr.kind {
            Kind::SetGlobal(global) => return overwritten.insert(global),
            Kind::Set(_, Pure::Global(global)) => drop(overwritten.remove(&global)),
            Kind::Call(_) | Kind::Return | Kind::Jump(_) | Kind::Branch(..) => overwritten = FxHashSet::default(),
            _ => {}
        }
        true
    });
    function.code.reverse();
}
