//! Forged snapshots: real ones with some bytes changed and the checksum mended.

use std::sync::{Arc, OnceLock};

use cmm_vm::snapshot::Snapshot;
use cmm_vm::{Executable, Instance, LanePlan, VectorTarget, VerifiedModule};

use super::{ORIGINALS, forge, limits, mend, original};
use crate::Choices;
use crate::engines::{Cpu, End};
use crate::properties::resume_in_lanes;
use crate::work::Work;

/// The magic, the version and the job's hash, which only the host looks at.
const PREFIX_BYTES: usize = 40;

/// A job, translated once for all the forgeries.
struct Target {
    instance: Arc<Instance>,
    without_debug: Arc<Instance>,
    engines: [Executable; 2],
    parameters: Vec<u64>,
    steps: u64,
}

fn target(number: usize) -> &'static Target {
    static TARGETS: [OnceLock<Target>; ORIGINALS] = [const { OnceLock::new() }; ORIGINALS];
    TARGETS[number].get_or_init(|| {
        let module = Arc::new(VerifiedModule::new(original(number).clone()).expect("the compiler's modules are valid"));
        let work = Work::new(&module, number as u64);
        let (instance, parameters) = (work.instance(&module, limits()), work.parameters(&module, 0));
        let without_debug = work.instance_without_debug(&module, limits());
        let engines = [
            Executable::interpreter(Arc::clone(&module)),
            Executable::jit_with(module, cmm_vm::WideLoops::new(512, true)).expect("there is a JIT"),
        ];
        let steps = Cpu::new(&instance, &engines[0]).start(0, &parameters, u64::MAX).steps;
        Target { instance, without_debug, engines, parameters, steps }
    })
}

/// The bytes choose a program, a pause and the changes. The snapshot is refused, or goes on alike on both engines
/// and in lanes.
pub fn snapshot(bytes: &[u8]) -> bool {
    let mut choices = Choices::from_bytes(bytes);
    let Target { instance, without_debug, engines, parameters, steps } =
        target(choices.below(ORIGINALS as u64) as usize);
    let pause = steps * choices.below(256) / 256;
    let End::Paused(real) = Cpu::new(instance, &engines[0]).start(0, parameters, pause).end else { return false };

    let mut bytes = real.as_bytes().to_vec();
    forge(&mut bytes, PREFIX_BYTES, true, &mut choices);
    mend(&mut bytes);
    let Some(forged) = Snapshot::from_bytes(bytes).ok().filter(|forged| forged.image(instance).is_ok()) else {
        return false;
    };
    forged.call_stack(instance).expect("it has been accepted");
    let pause = if choices.chance(50) { forged.progress().steps.saturating_add(choices.below(256)) } else { u64::MAX };
    let [expected, got] =
        engines.each_ref().map(|engine| Cpu::new(instance, engine).resume(&forged, parameters, pause));
    if let Some(difference) = got.difference(&expected) {
        panic!(
            "from a forged snapshot, the JIT differs from the interpreter: {difference}\n{}",
            instance.module().module()
        );
    }
    let target = choices.among(&VectorTarget::available()).expect("the processor has vector registers");
    let (plan, instance) = (LanePlan::new(target, vec![true; parameters.len()]), without_debug);
    if let Err(difference) = resume_in_lanes(&plan, instance, &engines[0], &[(parameters, forged), (parameters, real)])
    {
        panic!(
            "from a forged snapshot, lanes differ from the interpreter: {difference}\n{}",
            instance.module().module()
        );
    }
    true
}
