//! Runs microtasks on a CPU, one at a time and in slices.

mod batch;
pub(crate) mod profile;
mod reuse;

use std::sync::Arc;

use crate::state::{Exit, OutOfMemory};
use crate::state::{Obstacle, State};
pub use batch::{Batch, BatchEnd};
use reuse::Reuse;

use crate::ir::Pc;
use crate::snapshot::{Identity, Image, Progress, Snapshot};
use crate::{Instance, Trap, TrapKind, VerifiedModule, interpreter};

/// Why [`Machine::run`] came back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The microtask has ended.
    Finished,
    /// It stands just after the first safepoint at or past the target.
    Paused,
    /// It stands before a statement, because much output is waiting or much bulk work was done past the target.
    /// Take the output and run it again.
    Yielded,
    /// It has ended with a trap.
    Trapped(Box<Trap>),
    /// The host had no memory for it. If it [is suspended](Machine::is_suspended), it can be run again or moved;
    /// otherwise it can only be started or resumed anew.
    OutOfMemory,
}

/// A module translated for one engine. Clones share the code, also between threads.
#[derive(Clone)]
pub struct Executable {
    module: Arc<VerifiedModule>,
    code: Code,
}

#[derive(Clone)]
enum Code {
    Interpreter(interpreter::Runner),
    #[cfg(feature = "jit")]
    Jit(crate::jit::Runner),
    Profiled(Box<profile::Sampler>),
}

impl Code {
    fn runs_batches(&self) -> bool {
        !matches!(self, Code::Interpreter(_) | Code::Profiled(_))
    }

    /// A profile accounts for every step, so it has to see them run.
    fn reuses_setup(&self) -> bool {
        !matches!(self, Code::Profiled(_))
    }

    #[inline]
    fn run(&mut self, state: &mut State) -> Exit {
        match self {
            Code::Interpreter(runner) => runner.run(state),
            #[cfg(feature = "jit")]
            Code::Jit(runner) => runner.run(state),
            Code::Profiled(sampler) => sampler.run(state),
        }
    }
}

impl Executable {
    /// Translates a module for the interpreter.
    pub fn interpreter(module: Arc<VerifiedModule>) -> Executable {
        Executable { code: Code::Interpreter(interpreter::Runner::new(&module)), module }
    }

    /// Compiles a module to machine code. A thread that runs it needs a megabyte of free stack, and deep
    /// recursion is faster with more.
    #[cfg(feature = "jit")]
    pub fn jit(module: Arc<VerifiedModule>) -> Result<Executable, crate::JitError> {
        Executable::jit_with(module, crate::WideLoops::default())
    }

    /// The same, with a choice of registers for vectorised loops.
    #[cfg(feature = "jit")]
    pub fn jit_with(module: Arc<VerifiedModule>, wide: crate::WideLoops) -> Result<Executable, crate::JitError> {
        Ok(Executable { code: Code::Jit(crate::jit::Runner::new(Arc::clone(&module), wide)?), module })
    }
}

/// One thread's virtual machine.
pub struct Machine {
    executable: Executable,
    pub(crate) state: State,
    /// Whether the top level's frame is still to be made.
    fresh: bool,
    reuse: Reuse,
    skipped_steps: u64,
}

impl Machine {
    /// A machine for the microtasks of one job. The executable must be made from the instance's own module.
    pub fn new(instance: Arc<Instance>, executable: Executable) -> Machine {
        assert!(Arc::ptr_eq(instance.module(), &executable.module), "the executable is of another module");
        Machine { executable, state: State::new(instance), fresh: false, reuse: Reuse::Unknown, skipped_steps: 0 }
    }

    /// Goes on with another engine, also in the middle of a microtask.
    pub fn set_executable(&mut self, executable: Executable) {
        assert!(Arc::ptr_eq(&self.executable.module, &executable.module), "the executable is of another module");
        self.state.frames.iter_mut().for_each(|frame| frame.caller = 0);
        self.executable = executable;
    }

    /// Begins a microtask, dropping any other. `parameters` are the bits of [`VerifiedModule::parameters`].
    ///
    /// If the last one had the same [set-up](VerifiedModule::setup), this one is charged its steps but need not run it.
    #[inline]
    pub fn start(&mut self, parameters: &[u64]) {
        let end = self.executable.module.setup().end;
        if end > 0 {
            self.expect_setup(parameters);
        }
        self.state.begin(&self.executable.module, parameters, Progress::default());
        (self.state.halt, self.fresh) = (end, true);
    }

    /// Begins a microtask for [`Machine::run_until`]. `end` is the [end of a set-up](crate::Setup::end).
    pub fn start_until(&mut self, parameters: &[u64], end: Pc) {
        self.state.begin(&self.executable.module, parameters, Progress::default());
        (self.state.halt, self.fresh, self.reuse) = (end, true, Reuse::Unknown);
    }

    /// Like [`Machine::run`], but gives `None` once the microtask stands at the end of its set-up.
    pub fn run_until(&mut self, target: u64) -> Option<Stop> {
        if let Some(stop) = self.prepare(target) {
            return Some(stop);
        }
        if self.state.halt == 0 {
            return None;
        }
        let exit = self.enter_engine();
        self.run_to_halt(exit)
    }

    /// Takes a microtask up where it stopped. The image must come unchanged from [`Snapshot::image`] for this instance,
    /// or be a state that an engine has reached, with the innermost frame at the start of any block.
    pub fn resume(&mut self, parameters: &[u64], image: &Image<'_>) -> Result<(), OutOfMemory> {
        self.state.begin(&self.executable.module, parameters, image.progress);
        self.state.reset(&self.executable.module);
        (self.fresh, self.reuse) = (false, Reuse::Unknown);
        self.state.load(&self.executable.module, image).inspect_err(|_| self.state.frames.clear())
    }

    /// Runs the microtask until it ends, or has taken `target` steps in all and reaches a safepoint.
    #[inline]
    pub fn run(&mut self, target: u64) -> Stop {
        if let Some(stop) = self.prepare(target) {
            return stop;
        }
        let exit = self.enter_engine();
        self.conclude(exit)
    }

    /// Readies the state for an engine, unless the microtask stops before that.
    #[inline]
    fn prepare(&mut self, target: u64) -> Option<Stop> {
        if self.fresh && self.reuse == Reuse::Saved && self.skip_setup(target) {
            (self.state.halt, self.fresh) = (0, false);
        } else if self.fresh {
            self.state.reset(&self.executable.module);
            match self.state.enter(&self.executable.module, 0) {
                Ok(_) => self.fresh = false,
                Err(obstacle) => return Some(self.stop_at(obstacle)),
            }
        } else if self.state.frames.is_empty() {
            return Some(Stop::OutOfMemory);
        }
        self.state.set_horizon(self.last_step(target));
        None
    }

    /// The highest count of steps with which a safepoint neither pauses nor traps.
    #[inline]
    fn last_step(&self, target: u64) -> u64 {
        target.saturating_sub(1).min(self.state.instance.limits().steps)
    }

    #[inline]
    fn conclude(&mut self, exit: Exit) -> Stop {
        if let Exit::Finished = exit {
            self.state.frames.clear();
            return Stop::Finished;
        }
        self.run_on(exit)
    }

    #[inline]
    fn enter_engine(&mut self) -> Exit {
        self.executable.code.run(&mut self.state)
    }

    fn run_on(&mut self, mut exit: Exit) -> Stop {
        loop {
            if let Some(stop) = self.run_to_halt(exit) {
                return stop;
            }
            self.save_setup();
            exit = self.enter_engine();
        }
    }

    /// Serves the engine until the microtask stops, or comes to [`State::halt`].
    fn run_to_halt(&mut self, mut exit: Exit) -> Option<Stop> {
        loop {
            let state = &mut self.state;
            let limit = state.instance.limits().steps;
            let served = match exit {
                Exit::Finished => {
                    state.frames.clear();
                    Ok(())
                }
                Exit::Safepoint if state.steps() > limit => Err(Obstacle::Trap(TrapKind::StepLimit { limit })),
                Exit::Safepoint => {
                    state.set_pc(state.top().pc + 1);
                    return Some(Stop::Paused);
                }
                Exit::Halted => {
                    state.halt = 0;
                    return None;
                }
                Exit::Serve => state.serve(&self.executable.module),
                Exit::Trap(kind) => Err(Obstacle::Trap(kind)),
                #[cfg(feature = "jit")]
                Exit::Lost => {
                    state.frames.clear();
                    return Some(Stop::OutOfMemory);
                }
            };
            match served {
                Err(obstacle) => return Some(self.stop_at(obstacle)),
                Ok(()) if state.frames.is_empty() => return Some(Stop::Finished),
                Ok(()) => exit = self.enter_engine(),
            }
        }
    }

    #[cold]
    fn stop_at(&mut self, obstacle: Obstacle) -> Stop {
        let (module, frames) = (&*self.executable.module, &mut self.state.frames);
        if let Obstacle::Trap(kind) = obstacle {
            let unmade = std::mem::take(&mut self.fresh).then_some((0, 0));
            let stack = frames.drain(..).rev().map(|frame| (frame.function, frame.pc)).chain(unmade);
            return Stop::Trapped(Box::new(Trap::new(module, kind, stack)));
        }
        if let Some(top) = frames.last_mut() {
            top.pc = module.functions()[top.function as usize].statement_start(top.pc);
        }
        if let Obstacle::Yield = obstacle { Stop::Yielded } else { Stop::OutOfMemory }
    }

    /// How far the microtask has come; after its end or trap, how far it came.
    #[inline]
    pub fn progress(&self) -> Progress {
        self.state.progress()
    }

    /// The [records](crate::output) written since they were last cleared, by this microtask and earlier ones.
    #[inline]
    pub fn output(&self) -> &[u8] {
        self.state.output.records()
    }

    /// Drops the records.
    #[inline]
    pub fn clear_output(&mut self) {
        self.state.output.clear();
    }

    /// Whether a microtask stands where [`Machine::snapshot`] can save it: it has begun to run, and not ended.
    pub fn is_suspended(&self) -> bool {
        !self.state.frames.is_empty()
    }

    /// The state of a microtask that [is suspended](Machine::is_suspended).
    pub fn image(&self) -> Image<'_> {
        self.state.image()
    }

    /// Saves a microtask that [is suspended](Machine::is_suspended). It can still go on here.
    pub fn snapshot(&self, identity: Identity) -> Snapshot {
        assert!(self.is_suspended(), "there is no microtask to save");
        Snapshot::new(&self.state.instance, identity, &self.state.image())
    }

    /// The same, if a microtask is suspended and the host has the memory for a copy of it.
    pub fn try_snapshot(&self, identity: Identity) -> Option<Snapshot> {
        let image = self.is_suspended().then(|| self.state.image())?;
        Snapshot::try_new(&self.state.instance, identity, &image).ok()
    }
}
