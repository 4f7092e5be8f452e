//! What must hold of every program.

mod admission;
mod batches;
mod cpu;
mod delivered;
mod devices;
mod fault;
mod jobs;
mod lanes;
mod source;
mod tools;
mod undecided;
mod wasm;

use std::sync::Arc;

use bincode::{Decode, Encode};
use cmm_gpu::KernelKind;
use cmm_vm::{Executable, Instance, Limits, VerifiedModule};

pub use self::fault::Fault;
use self::fault::require;
pub(crate) use self::fault::{CONSTANTS, SPELLING};
pub use crate::case::Scope;
use crate::engines::{Cpu, End, Stretch};
use crate::files::{Files, LIBRARY};
use crate::trace::{Cause, Ending};
use crate::work::Work;
use crate::{Case, Choices, evaluate, generate};
pub(crate) use admission::resume_in_lanes;

/// What the evaluator may spend on the first microtask.
const FUEL: u64 = 300_000;

/// Later microtasks are run while all earlier ones together took less.
const FUEL_FOR_MORE: u64 = 3_000;
const MAX_MICROTASKS: u64 = 3;

/// The steps that a microtask is given if the evaluator gave up on it: mostly few, but now and then enough for endless
/// recursion to reach the limit on depth.
const STEPS_IF_UNDECIDED: &[(u64, u64)] = &[(3, 100_000), (1, 5_000_000)];

/// Far more than the bytecode for any one node of the tree is charged.
const STEPS_PER_FUEL: u64 = 100_000;

/// The steps that a microtask of a split job is given.
const SPLIT_STEPS: u64 = 100_000;
const MEMORY: u64 = 64 << 20;
const OUTPUT: u64 = 4 << 20;

/// What a check found.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Verdict {
    /// Every property holds.
    Passed {
        /// How the first microtask ended.
        fate: Fate,
        /// Its steps.
        steps: u64,
    },
    /// The program is recursive, so it has no compiled kernel to check.
    NoKernel,
    /// No microtask has ended in a lane: all trap, or recurse.
    NoLanes,
    /// The front end gave these errors.
    Rejected(String),
    /// A property does not hold.
    Failed(Fault),
}

/// How the evaluator saw a microtask end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Fate {
    /// It ran to its end.
    Finished,
    /// It trapped.
    Trapped,
    /// The evaluator gave up, so it vouches only for the start of the output. Past that, the two modules are compared.
    Undecided,
}

/// A module with work to do, and the interpreter that the other engines are held to.
pub struct Subject<'a> {
    module: Arc<VerifiedModule>,
    interpreter: Executable,
    work: &'a Work,
    limits: Limits,
    settings: u64,
    /// What the first microtasks do on the interpreter.
    expected: Vec<Stretch>,
}

impl<'a> Subject<'a> {
    /// Runs the first so many microtasks on the interpreter.
    pub fn new(module: Arc<VerifiedModule>, work: &'a Work, microtasks: u64, limits: Limits, settings: u64) -> Self {
        let interpreter = Executable::interpreter(Arc::clone(&module));
        let mut subject = Subject { module, interpreter, work, limits, settings, expected: Vec::new() };
        subject.expected = subject.run(&subject.interpreter, limits, microtasks);
        subject
    }

    fn instance(&self, limits: Limits) -> Arc<Instance> {
        self.work.instance(&self.module, limits)
    }

    fn parameters(&self, microtask: u64) -> Vec<u64> {
        self.work.parameters(&self.module, microtask)
    }

    fn run(&self, executable: &Executable, limits: Limits, microtasks: u64) -> Vec<Stretch> {
        let mut cpu = Cpu::new(&self.instance(limits), executable);
        (0..microtasks).map(|microtask| cpu.start(microtask, &self.parameters(microtask), u64::MAX)).collect()
    }

    /// The limits with one of them so tight that the first microtask may well meet it.
    fn tight_limits(&self, choices: &mut Choices<'_>) -> Limits {
        let (mut limits, first) = (self.limits, &self.expected[0]);
        match choices.below(8) {
            0 => limits.steps = first.steps.saturating_sub(choices.below(2)).min(limits.steps),
            1 | 2 => {
                let most = choices.pick(&[500, 2000, 20_000]);
                limits.memory = choices.below(most);
            }
            3 => limits.output = choices.below(first.output.len() as u64),
            _ => limits.steps = choices.below(first.steps.min(limits.steps)),
        }
        limits
    }
}

/// Checks a case in this process. A fault of the JIT may well end it.
pub fn check(case: &Case, scope: Scope) -> Verdict {
    let mut files = Files::split(&case.source);
    let checked = cmm_lang::check(files.main_source(), &mut &files);
    let Some(tree) = checked.program else { return Verdict::Rejected(checked.diagnostics.to_string()) };
    // A file that nothing imports may hold anything.
    files.library.take_if(|_| tree.files.iter().all(|file| file.name() != LIBRARY));
    let verdict =
        if scope.is_of_lanes() { check_split(case, &files, scope) } else { check_correct(case, &files, &tree, scope) };
    verdict.unwrap_or_else(Verdict::Failed)
}

/// The other scopes hold the interpreter to the evaluator, so this one only holds the lanes to the interpreter.
fn check_split(case: &Case, files: &Files, scope: Scope) -> Result<Verdict, Fault> {
    let mut choices = Choices::about(case.settings, "the properties");
    let Some(module) = source::compile(files, cmm_compiler::Options::default().optimised(choices.chance(80)))? else {
        return Ok(Verdict::Rejected(source::TOO_LARGE.to_owned()));
    };
    let mut work = Work::new(&module, case.settings);
    work.debug = false;
    let mut limits = Limits::default();
    (limits.steps, limits.memory, limits.output) = (SPLIT_STEPS, MEMORY, OUTPUT);
    let subject = Subject::new(module, &work, 1, limits, case.settings);
    let ended = if scope == Scope::Lanes { subject.check_lanes(true)? } else { subject.check_wasm()? };
    if scope == Scope::Lanes && choices.chance(5) {
        subject.check_job(true)?;
    }
    let first = &subject.expected[0];
    let fate = if first.end == End::Finished { Fate::Finished } else { Fate::Trapped };
    Ok(if ended > 0 { Verdict::Passed { fate, steps: first.steps } } else { Verdict::NoLanes })
}

fn check_correct(case: &Case, files: &Files, tree: &cmm_lang::typed::Program, scope: Scope) -> Result<Verdict, Fault> {
    let compile = |optimise| source::compile(files, cmm_compiler::Options::default().optimised(optimise));
    let (Some(plain), Some(optimised)) = (compile(false)?, compile(true)?) else {
        return Ok(Verdict::Rejected(source::TOO_LARGE.to_owned()));
    };
    let work = Work::new(&plain, case.settings);
    let mut choices = Choices::about(case.settings, "the properties");
    let mut sampled = |percent| choices.chance(percent) || scope == Scope::CpuFull;

    let (mut meanings, mut fuel) = (Vec::new(), 0);
    while fuel < FUEL_FOR_MORE && (meanings.len() as u64) < MAX_MICROTASKS {
        let (trace, used) = evaluate::run(tree, &work.microtask(meanings.len() as u64), work.debug, FUEL);
        fuel += if trace.ending == Ending::Cut { FUEL } else { used };
        meanings.push(trace);
    }
    let fate = match &meanings[0].ending {
        Ending::Finished => Fate::Finished,
        Ending::Trapped { cause: Cause::Assertion(message), stack, .. } if message == generate::CONSTANT_DIFFERS => {
            return Err(Fault::new(CONSTANTS, format!("{stack:?}")));
        }
        Ending::Trapped { .. } => Fate::Trapped,
        Ending::Cut => Fate::Undecided,
    };
    let undecided = (0..).zip(&meanings).find(|(_, trace)| trace.ending == Ending::Cut).map(|(number, _)| number);
    let steps = match undecided.is_some() {
        true if meanings.len() == 1 => Choices::about(case.settings, "the steps").weighted(STEPS_IF_UNDECIDED),
        true => {
            meanings.retain(|trace| trace.ending != Ending::Cut);
            FUEL_FOR_MORE * STEPS_PER_FUEL
        }
        false => (fuel + 1) * STEPS_PER_FUEL,
    };

    let mut limits = Limits::default();
    (limits.steps, limits.memory, limits.output) = (steps, MEMORY, OUTPUT);
    let subject = |module| Subject::new(module, &work, meanings.len() as u64, limits, case.settings);
    let (plain, optimised) = (subject(plain), subject(optimised));
    for (subject, property) in [
        (&plain, "the plain module does what the evaluator does"),
        (&optimised, "the optimised module does what the evaluator does"),
    ] {
        for (number, (stretch, meaning)) in subject.expected.iter().zip(&meanings).enumerate() {
            require(property, format_args!("microtask {number}"), stretch.trace().difference(meaning))?;
        }
    }
    if let Some(microtask) = undecided {
        optimised.agrees_with_plain(&plain, microtask)?;
    }

    let passed = Verdict::Passed { fate, steps: optimised.expected[0].steps };
    let chosen = if sampled(85) { &optimised } else { &plain };
    if let Scope::GpuInterp | Scope::Gpu = scope {
        let kernel = if scope == Scope::Gpu { KernelKind::Compiled } else { KernelKind::Interpreter };
        return Ok(if chosen.check_device(kernel)? { passed } else { Verdict::NoKernel });
    }
    if scope == Scope::Wasm {
        return chosen.check_wasm().map(|_| passed);
    }
    source::survives_storage(chosen.module.module())?;
    let (dear, as_job) = (sampled(12), sampled(8));
    chosen.check_jit(dear)?;
    if as_job {
        chosen.check_job(false)?;
    }
    if sampled(8) {
        source::formatting_changes_nothing(files, plain.module.module())?;
    }
    if sampled(4) {
        plain.checks_only_add_traps(files, &meanings[0])?;
    }
    if scope == Scope::CpuFull {
        plain.check_jit(true)?;
    }
    if sampled(6) {
        let respelt = source::spelling_changes_nothing(files, plain.module.module(), case.settings)?;
        source::formatting_changes_nothing(&respelt, plain.module.module())?;
    }
    Ok(passed)
}
