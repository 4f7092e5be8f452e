//! The profiler and the checks of numbers leave a program's meaning alone.

use cmm_compiler::Options;
use cmm_vm::{Executable, Profiler};

use super::fault::{Fault, require};
use super::{Subject, source};
use crate::files::Files;
use crate::trace::{Cause, Ending, Trace};

impl Subject<'_> {
    pub(super) fn profiling_changes_nothing(&self, engine: &Executable) -> Result<(), Fault> {
        let profiled = engine.clone().profiled(&Profiler::new(self.module.clone()));
        let got = self.run(&profiled, self.limits, 1).remove(0);
        require("profiling changes nothing", "microtask 0", got.difference(&self.expected[0]))
    }

    /// With the checks, a program does the same until one of them traps, and that is the same one if it is optimised.
    pub(super) fn checks_only_add_traps(&self, files: &Files, meaning: &Trace) -> Result<(), Fault> {
        const PROPERTY: &str = "the checks of numbers only add traps";
        let compile = |optimise| source::compile(files, Options::default().checking_numbers(true).optimised(optimise));
        let (Some(plain), Some(optimised)) = (compile(false)?, compile(true)?) else { return Ok(()) };
        let [plain, optimised] =
            [plain, optimised].map(|module| Subject::new(module, self.work, 1, self.limits, self.settings));
        let checked = plain.expected[0].trace();
        if meaning.ending != Ending::Cut {
            require(PROPERTY, "optimised", optimised.expected[0].trace().difference(&checked))?;
        }
        let difference = match checked.ending {
            Ending::Trapped { cause: Cause::NumberCheck(_), .. } => {
                Trace { ending: Ending::Cut, ..checked }.difference(&Trace { ending: Ending::Cut, ..meaning.clone() })
            }
            _ => checked.difference(meaning),
        };
        require(PROPERTY, "plain", difference)
    }
}
