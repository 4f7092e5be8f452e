//! The inputs and the split of a job, chosen to fit a module, and the microtasks that the language makes of them.

use std::collections::HashMap;
use std::sync::Arc;

use cmm_job::{Each, InputValue, Job, JobBuilder, JobError};
use cmm_vm::bytecode::{Bound, Input, InputType};
use cmm_vm::ir::Parameter;
use cmm_vm::{Instance, Limits, Scalar, Type, VerifiedModule};

use crate::Choices;
use crate::evaluate::Microtask;

/// An input whose name starts so has no value but its default, so a program can count on what the compiler cannot.
pub(crate) const KNOWN: &str = "known";

/// An array input whose name starts so has the length of its default.
pub(crate) const SIZED: &str = "sized";

/// A job's inputs, seed and split. It has as many microtasks as are asked of it.
pub struct Work {
    inputs: HashMap<String, Vec<u64>>,
    seed: u64,
    split: Split,
    /// Whether the values of `debug(…)` are recorded.
    pub debug: bool,
}

enum Split {
    Range { start: i64, grain: i64 },
    Runs { grain: i64 },
    Each { name: String, first: i64 },
}

impl Work {
    /// Chooses the work. An input's value follows from its name, so it stays while a program shrinks.
    pub fn new(module: &VerifiedModule, settings: u64) -> Work {
        let given = |input: &Input| Some((input.name.clone(), choose_input(input, settings)?));
        let mut choices = Choices::about(settings, "the work");
        let (seed, debug) = (choices.integer(64) as u64, choices.chance(50));
        let keywords = module.keywords();
        let grain = choices.between(1, 6);
        let grain = if keywords.iter().any(|keyword| keyword.bound == Bound::Upper) { grain } else { 1 };
        let start = choices.pick(&[0, 0, 1, 7, -5, -(1 << 31), (1 << 31) - 1000, 1 << 40]);
        // A range is refused unless the keywords hold all its bounds.
        let reach = |ty| match ty {
            Type::F32 => (1 << 24) - 1000,
            Type::I32 => 1 << 40,
            Type::I64 | Type::F64 => i64::MAX,
        };
        let start = keywords.iter().map(|keyword| reach(keyword.ty)).min().map_or(start, |reach| start % reach);
        let varied = module.inputs().iter().find(|input| {
            let is_free = !input.name.starts_with(KNOWN) && !input.is_axis();
            input.ty == InputType::Scalar(Scalar::Int) && is_free && keywords.is_empty()
        });
        let split = match varied {
            Some(input) if choices.chance(50) => {
                Split::Each { name: input.name.clone(), first: choices.between(-3, 3) }
            }
            _ if choices.chance(25) => Split::Runs { grain },
            _ => Split::Range { start, grain },
        };
        // An input of several axes keeps its default.
        let is_flat =
            |&(number, input): &(usize, &Input)| !input.is_axis() && module.module().axes_of_input(number).is_empty();
        let inputs = module.inputs().iter().enumerate().filter(is_flat).filter_map(|(_, input)| given(input)).collect();
        Work { inputs, seed, split, debug }
    }

    pub(crate) fn microtask(&self, number: u64) -> Microtask {
        let (mut inputs, number, z) = (self.inputs.clone(), number as i64, mix(self.seed));
        let (z, start, lower, upper) = match self.split {
            Split::Range { start, grain } => {
                let start = start + number * grain;
                (z, start, start, start + grain)
            }
            Split::Runs { grain } => (z, number * grain, 0, grain),
            Split::Each { ref name, first } => {
                inputs.insert(name.clone(), vec![u64::from((first + number) as u32)]);
                (mix(z.wrapping_add_signed(first + number)), 0, 0, 0)
            }
        };
        Microtask { inputs, lower, upper, seed: z.wrapping_add_signed(start) }
    }

    /// What an engine is given to start a microtask.
    pub fn parameters(&self, module: &VerifiedModule, number: u64) -> Vec<u64> {
        let microtask = self.microtask(number);
        let given = |input: u32| microtask.inputs.get(&module.inputs()[input as usize].name);
        let bits = |parameter: &Parameter| match *parameter {
            Parameter::Seed => microtask.seed,
            Parameter::Range(keyword) => {
                let end = if keyword.bound == Bound::Lower { microtask.lower } else { microtask.upper };
                match keyword.ty {
                    Type::I32 => (end as u32).into(),
                    Type::I64 => end as u64,
                    Type::F32 => (end as f32).to_bits().into(),
                    Type::F64 => (end as f64).to_bits(),
                }
            }
            Parameter::Given(input) => given(input).is_some().into(),
            Parameter::Input(input) => {
                given(input).map_or_else(|| default_of(&module.inputs()[input as usize])[0], |given| given[0])
            }
        };
        module.parameters().iter().map(bits).collect()
    }

    /// The module, bound to the array inputs.
    pub fn instance(&self, module: &Arc<VerifiedModule>, limits: Limits) -> Arc<Instance> {
        self.bind(module, limits, self.debug)
    }

    /// The same, as lanes can run it.
    pub(crate) fn instance_without_debug(&self, module: &Arc<VerifiedModule>, limits: Limits) -> Arc<Instance> {
        self.bind(module, limits, false)
    }

    fn bind(&self, module: &Arc<VerifiedModule>, limits: Limits, debug: bool) -> Arc<Instance> {
        let array = |number: usize| {
            let input = &module.inputs()[number];
            self.inputs.get(&input.name).map(|elements| packed(input.ty.scalar(), elements).into())
        };
        Arc::new(Instance::new(Arc::clone(module), array, limits, debug).expect("the inputs fit the module"))
    }

    /// The job of the first so many microtasks, as the runtime takes it.
    pub(crate) fn job(&self, module: &Arc<VerifiedModule>, limits: Limits, count: i64) -> Result<Job, JobError> {
        self.builder(module, limits, count)?.build()
    }

    /// The same before it is built.
    pub(crate) fn builder(
        &self,
        module: &Arc<VerifiedModule>,
        limits: Limits,
        count: i64,
    ) -> Result<JobBuilder, JobError> {
        let mut job = Job::builder(Arc::clone(module));
        let range = |start: i64, length: i64| format!("{start}..{}", start + length);
        let mut varied = None;
        match self.split {
            Split::Range { start, grain } => {
                job.options.range = Some(range(start, count * grain).parse().expect("it is a range"));
                job.options.grain = Some(i128::from(grain).into());
            }
            Split::Runs { grain } => {
                job.options.runs = Some((count * grain) as u64);
                job.options.grain = Some(i128::from(grain).into());
            }
            Split::Each { ref name, first } => {
                job.each(name, Each::parse_range(&range(first, count)).expect("it is a range"))?;
                varied = Some(name);
            }
        }
        for input in module.inputs().iter().filter(|input| Some(&input.name) != varied) {
            let Some(bits) = self.inputs.get(&input.name) else { continue };
            let value = match input.ty {
                InputType::Scalar(scalar) => InputValue::Scalar(cmm_vm::Value::from_bits(scalar, bits[0])),
                InputType::Array(scalar) => InputValue::Array(scalar, packed(scalar, bits)),
            };
            job.input(&input.name, value)?;
        }
        (job.options.seed, job.debug) = (Some(self.seed), self.debug);
        set_limits(&mut job, limits);
        Ok(job)
    }
}

/// The first output of SplitMix64 started at `v`.
fn mix(v: u64) -> u64 {
    let z = v.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ z >> 31
}

fn packed(scalar: Scalar, elements: &[u64]) -> Vec<u8> {
    elements.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(scalar.size())).collect()
}

fn default_of(input: &Input) -> Vec<u64> {
    let elements = input.default.as_deref().unwrap_or_default().chunks(input.ty.scalar().size());
    elements.map(|bytes| bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))).collect()
}

fn choose_input(input: &Input, settings: u64) -> Option<Vec<u64>> {
    let mut choices = Choices::about(settings, &input.name);
    let length = match (&input.default, input.ty) {
        (Some(_), _) if choices.chance(50) => return None,
        (Some(_), _) if input.name.starts_with(KNOWN) => return Some(default_of(input)),
        (Some(_), _) if input.name.starts_with(SIZED) => default_of(input).len() as u64,
        (_, InputType::Scalar(_)) => 1,
        (_, InputType::Array(_)) => choices.below(40),
    };
    let special = choices.pick(&[0, 10, 40]);
    let element = |_| match input.ty.scalar() {
        Scalar::Bool => choices.below(2),
        Scalar::Char => choices.below(256),
        Scalar::Int => (choices.integer(32) as u32).into(),
        Scalar::Long => choices.integer(64) as u64,
        Scalar::Float => (choices.floating(false, special) as f32).to_bits().into(),
        Scalar::Double => choices.floating(true, special).to_bits(),
    };
    Some((0..length).map(element).collect())
}

pub(crate) fn set_limits(job: &mut JobBuilder, limits: Limits) {
    job.options.max_steps = Some(limits.steps);
    job.options.max_memory = Some(limits.memory);
    job.options.max_output = Some(limits.output);
}
