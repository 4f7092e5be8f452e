//! Microtasks do in lanes what they do on the interpreter, at every width that the processor has.

use std::collections::VecDeque;
use std::sync::Arc;

use cmm_vm::ir::Instr;
use cmm_vm::snapshot::Identity;
use cmm_vm::{Gang, GangStop, HandedOver, Instance, LaneCode, LanePlan, Limits, NoLanes, VectorTarget};

use super::Subject;
use super::delivered::Delivered;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{Cpu, End, JOB, Stretch};

const PROPERTY: &str = "lanes do what the interpreter does";
const MAX_MICROTASKS: u64 = 80;
const STEPS_OF_EACH: u64 = 20_000;
const STEPS_OF_ALL: u64 = 150_000;
/// A microtask of fewer steps cannot have filled arrays that are too large for lanes.
const MODEST_STEPS: u64 = 4000;
/// The most times that one gang's lanes are compared in mid-run.
const MAX_HANDOVERS: u32 = 3;

/// Some microtasks, and what the interpreter makes of them.
struct Trial {
    instance: Arc<Instance>,
    rows: Vec<Vec<u64>>,
    expected: Vec<Stretch>,
    /// Whether lanes have no reason to give up but a trap.
    is_plain: bool,
}

impl Subject<'_> {
    /// Checks all widths or just one, and gives how many microtasks have ended in lanes.
    pub fn check_lanes(&self, all_widths: bool) -> Result<usize, Fault> {
        let mut choices = Choices::about(self.settings, "the lanes");
        let is_tight = choices.chance(15);
        let mut limits: Limits = if is_tight { self.tight_limits(&mut choices) } else { self.limits };
        limits.steps = limits.steps.min(STEPS_OF_EACH);
        let instance = self.work.instance_without_debug(&self.module, limits);
        let (mut cpu, mut steps) = (Cpu::new(&instance, &self.interpreter), 0);
        let mut trial =
            Trial { instance, rows: Vec::new(), expected: Vec::new(), is_plain: !is_tight && !self.recurses() };
        for microtask in 0..2 + choices.below(MAX_MICROTASKS) {
            let stretch = cpu.start(microtask, trial.rows.push_mut(self.parameters(microtask)), u64::MAX);
            trial.is_plain &= stretch.steps < MODEST_STEPS;
            steps += stretch.steps;
            trial.expected.push(stretch);
            if steps > STEPS_OF_ALL {
                break;
            }
        }
        // Compiling is most of the cost, and where all microtasks trap it only shows that lanes give up.
        if trial.expected.iter().all(|stretch| stretch.end != End::Finished) && choices.chance(90) {
            return Ok(0);
        }
        let differs = |at: usize| trial.rows.iter().any(|row| row[at] != trial.rows[0][at]);
        let varies: Vec<_> = (0..trial.rows[0].len()).map(|at| differs(at) || choices.chance(30)).collect();

        let (targets, mut ended) = (VectorTarget::available(), 0);
        require(PROPERTY, "this processor", targets.is_empty().then(|| "it has no vector registers".to_owned()))?;
        let only = choices.among(&targets).filter(|_| !all_widths);
        for target in targets.into_iter().filter(|target| only.is_none_or(|only| only == *target)) {
            let mut plan = LanePlan::new(target, varies.clone());
            if choices.chance(30) {
                plan = plan.doubled();
            }
            if let Some(head) = choices.among(&plan.loops(&self.module)).filter(|_| choices.chance(60)) {
                plan = plan.refilling(head);
            }
            let circumstances = format!("{plan:?}, {limits:?}");
            if choices.chance(15) {
                self.resumes_in_lanes(&plan, &trial, &mut choices)
                    .map_err(|difference| Fault::new(PROPERTY, format!("{circumstances}: {difference}")))?;
            }
            ended += match LaneCode::new(Arc::clone(&self.module), plan) {
                Ok(code) => self.run_gang(code, &trial, &mut choices),
                Err(NoLanes::TooLarge | NoLanes::NoFma) => Ok(0),
                Err(other) => Err(other.to_string()),
            }
            .map_err(|difference| Fault::new(PROPERTY, format!("{circumstances}: {difference}")))?;
        }
        Ok(ended)
    }

    fn resumes_in_lanes(&self, plan: &LanePlan, trial: &Trial, choices: &mut Choices<'_>) -> Result<usize, String> {
        let (mut cpu, share) = (Cpu::new(&trial.instance, &self.interpreter), choices.below(256));
        let mut paused = Vec::new();
        for ((microtask, parameters), whole) in (0..32).zip(&trial.rows).zip(&trial.expected) {
            let target = trial.expected[0].steps.min(whole.steps) * share / 256 + choices.below(8);
            if let End::Paused(snapshot) = cpu.start(microtask, parameters, target).end {
                paused.push((&parameters[..], snapshot));
            }
        }
        if paused.is_empty() {
            Ok(0)
        } else {
            super::resume_in_lanes(plan, &trial.instance, &self.interpreter, &paused)
        }
    }

    /// Whether calls can go on for ever, or deeper than lanes inline them.
    fn recurses(&self) -> bool {
        let functions = self.module.functions();
        let callees = |function: &u32| {
            let code = functions[*function as usize].code().iter();
            code.filter_map(|instr| if let Instr::Call(call) = instr { Some(call.function) } else { None })
        };
        let mut level = std::collections::BTreeSet::from([0]);
        for _ in 0..functions.len().min(60) {
            level = level.iter().flat_map(callees).collect();
        }
        !level.is_empty()
    }

    fn run_gang(&self, code: LaneCode, trial: &Trial, choices: &mut Choices<'_>) -> Result<usize, String> {
        let mut gang = Gang::new(code, Arc::clone(&trial.instance), self.interpreter.clone())
            .map_err(|error| error.to_string())?;
        // The microtasks that have not been delivered, of which the gang holds the first.
        let mut left: VecDeque<usize> = (0..trial.rows.len()).collect();
        let (mut ended, mut handovers, max_fuel) = (0, 0, choices.pick(&[10, 300, 100_000]));

        let mut delivered = Delivered { takes_tables: choices.chance(70), stretches: Vec::new() };
        while !left.is_empty() {
            match gang.prepare(&trial.rows[0], 1 + choices.below(2000)) {
                Ok(true) => {}
                Ok(false) => continue,
                Err(NoLanes::NoSetup | NoLanes::ReplacedArray) => break,
                Err(NoLanes::ArraysTooLarge | NoLanes::SetupTooLarge) if !trial.is_plain => break,
                Err(other) => return Err(other.to_string()),
            }
            let (begun, fresh) = (gang.begun(), left.len() - gang.begun());
            if gang.queued() == 0 {
                let count = if choices.chance(70) { fresh } else { fresh.min(1 + choices.below(40) as usize) };
                gang.feed(count, count < fresh, |at, column| {
                    column
                        .iter_mut()
                        .zip(left.range(begun..))
                        .for_each(|(cell, microtask)| *cell = trial.rows[*microtask][at]);
                });
            }
            let stop = gang.run(choices.below(max_fuel), &mut delivered);
            for (count, got) in delivered.stretches.drain(..) {
                let (mut expected, first) = (Stretch::default(), left[0]);
                for stretch in left.drain(..count).map(|microtask| &trial.expected[microtask]) {
                    expected.output.extend(&stretch.output);
                    expected.steps += stretch.steps;
                    if stretch.end != End::Finished {
                        expected.end = stretch.end.clone();
                    }
                }
                got.difference(&expected)
                    .map_or(Ok(()), |text| Err(format!("{count} from microtask {first}: {text}")))?;
                ended += count;
            }
            match stop {
                GangStop::GaveUp(count) => {
                    let held: Vec<_> = left.drain(..count).collect();
                    let sound: Vec<_> =
                        held.iter().filter(|each| trial.expected[**each].end == End::Finished).collect();
                    match sound.len() == count {
                        true if trial.is_plain => {
                            return Err(format!("they give up on {held:?} for no reason"));
                        }
                        true => {}
                        // The others get another try, so that a trap does not hide what they do.
                        false => sound.into_iter().rev().for_each(|microtask| left.push_front(*microtask)),
                    }
                }
                GangStop::Idle if fresh == 0 && !left.is_empty() => {
                    self.handovers_agree(&gang, &left, trial)?;
                    break;
                }
                GangStop::Paused if handovers < MAX_HANDOVERS && choices.chance(20) => {
                    handovers += 1;
                    self.handovers_agree(&gang, &left, trial)?;
                }
                // A host goes on with the gang only if the microtask that it has released finishes.
                GangStop::Paused
                    if gang.begun() > 0 && trial.expected[left[0]].end == End::Finished && choices.chance(2) =>
                {
                    gang.release_first(&self.interpreter, Identity { job: JOB, microtask: 0 });
                    left.pop_front();
                }
                GangStop::Idle | GangStop::Paused | GangStop::Grown => {}
            }
        }
        Ok(ended)
    }

    /// Each lane's snapshot is the interpreter's at the same step, byte for byte.
    fn handovers_agree(&self, gang: &Gang, left: &VecDeque<usize>, trial: &Trial) -> Result<(), String> {
        let mut cpu = Cpu::new(&trial.instance, &self.interpreter);
        let identity = |place: usize| Identity { job: JOB, microtask: left[place] as u64 };
        for (handover, &microtask) in gang.hand_over(&self.interpreter, 0, identity).into_iter().zip(left) {
            let whole = &trial.expected[microtask];
            let (steps, end, expected) = match handover.state {
                HandedOver::Finished(steps) => (steps, End::Finished, whole.clone()),
                HandedOver::Paused(snapshot) => {
                    let steps = snapshot.progress().steps;
                    (steps, End::Paused(snapshot), cpu.start(microtask as u64, &trial.rows[microtask], steps))
                }
                HandedOver::Restarted if whole.end == End::Finished => {
                    return Err(format!("microtask {microtask} is lost"));
                }
                HandedOver::Restarted => continue,
            };
            if let Some(difference) = (Stretch { output: handover.records, steps, end }).difference(&expected) {
                return Err(format!("microtask {microtask} is handed over, and {difference}"));
            }
        }
        Ok(())
    }
}
