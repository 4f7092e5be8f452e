//! Microtasks that lanes take up from snapshots go on as they do on the interpreter.

use std::sync::Arc;

use cmm_vm::snapshot::Snapshot;
use cmm_vm::{Executable, Gang, GangStop, Instance, LaneCode, LanePlan, NoLanes, ResumedTask};

use super::delivered::Delivered;
use crate::engines::Cpu;

/// Gives lanes those of the microtasks that go with the first one that they can take, and counts those that end in them.
/// Each comes with its parameters. The snapshots fit the instance, and may be forged.
pub fn resume_in_lanes(
    plan: &LanePlan,
    instance: &Arc<Instance>,
    interpreter: &Executable,
    microtasks: &[(&[u64], Snapshot)],
) -> Result<usize, String> {
    let attempt = || -> Result<_, NoLanes> {
        let compile = |plan: LanePlan| LaneCode::new(Arc::clone(instance.module()), plan);
        let mut gang = Gang::new(compile(plan.clone())?, Arc::clone(instance), interpreter.clone())?;
        while !gang.prepare(microtasks[0].0, u64::MAX)? {}
        let (mut entrants, mut taken) = (Vec::<ResumedTask>::new(), Vec::new());
        for microtask @ (parameters, snapshot) in microtasks.iter().take(gang.code().lanes()) {
            let entrant = gang.entrant(interpreter, parameters, &snapshot.image(instance).expect("it fits"));
            if let Some(entrant) =
                entrant.filter(|entrant| entrants.first().is_none_or(|first| first.goes_with(entrant)))
            {
                entrants.push(entrant);
                taken.push(microtask);
            }
        }
        if !entrants.is_empty() {
            gang.set_code(compile(plan.admitting(&entrants))?)?;
            gang.admit(entrants)?;
        }
        Ok((gang, taken))
    };
    let (mut gang, taken) = match attempt() {
        Ok(admitted) => admitted,
        Err(NoLanes::Compiler(cause)) => return Err(cause),
        Err(_) => return Ok(0),
    };
    let mut delivered = Delivered { takes_tables: true, stretches: Vec::new() };
    while !taken.is_empty() && gang.run(1000, &mut delivered) == GangStop::Paused {}
    let mut cpu = Cpu::new(instance, interpreter);
    for ((_, got), (parameters, snapshot)) in delivered.stretches.iter().zip(taken) {
        let expected = cpu.resume(snapshot, parameters, u64::MAX);
        if let Some(difference) = got.difference(&expected) {
            return Err(format!("from {snapshot:?}, {difference}"));
        }
    }
    Ok(delivered.stretches.len())
}
