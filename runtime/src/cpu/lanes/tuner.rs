//! Decides which lane code to compile for a job and when, and keeps it for other threads and later runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use cmm_vm::{LaneCode, LanePlan, NoLanes, VerifiedModule};

use super::selector::{CodeSelector, Kind, SCALAR};
use super::stopwatch::Stopwatch;

/// Compiling takes about this long for each instruction, with our own back end and with Cranelift.
const COMPILING_PER_INSTRUCTION: [Duration; 2] = [Duration::from_micros(12), Duration::from_micros(25)];
const MIN_COMPILING: Duration = Duration::from_millis(1);
/// Refilling is tried for a loop that this share of the lanes has been seen waiting for.
const WORTH_REFILLING: f64 = 0.1;
/// What twice as many lanes are hoped to save, where the processor waits for results.
const SAVING_BY_DOUBLING: f64 = 0.2;
/// The most kinds of lane code for one job.
const MAX_KINDS: usize = 5;

type Compiled = Arc<OnceLock<Result<LaneCode, NoLanes>>>;

/// What the threads that run one module share.
#[derive(Default)]
pub(in crate::cpu) struct LaneCache {
    /// An entry is empty while a thread compiles it.
    code: Mutex<HashMap<LanePlan, Compiled>>,
    /// What the last thread to end had found out, by its first plan.
    findings: Mutex<Vec<(LanePlan, Measurements)>>,
}

#[derive(Clone, Default)]
struct Measurements {
    selector: CodeSelector,
    /// The code of each kind after the scalar one.
    kinds: Vec<LaneCode>,
    /// How long the next will probably take to compile.
    cost: Option<Duration>,
}

impl LaneCache {
    /// The code for a plan, unless another thread is compiling it and this one is not to wait.
    fn get(&self, module: &Arc<VerifiedModule>, plan: &LanePlan, waits: bool) -> Option<Result<LaneCode, NoLanes>> {
        let mut all = self.code.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !all.contains_key(plan);
        let entry = Arc::clone(all.entry(plan.clone()).or_default());
        drop(all);
        let compile = || LaneCode::new(Arc::clone(module), plan.clone());
        if is_new || waits { Some(entry.get_or_init(compile)) } else { entry.get() }.cloned()
    }
}

struct WantedCode {
    plan: LanePlan,
    /// The kind that it is a variant of, and the share of its time that it may save.
    improves: Option<(Kind, f64)>,
}

pub(super) struct LaneTuner {
    module: Arc<VerifiedModule>,
    cache: Arc<LaneCache>,
    first_plan: LanePlan,
    always: bool,
    findings: Measurements,
    /// The plan to compile next.
    wanted: Option<WantedCode>,
    /// Those that could not be compiled.
    refused: Vec<LanePlan>,
}

impl LaneTuner {
    pub fn new(module: Arc<VerifiedModule>, cache: Arc<LaneCache>, first_plan: LanePlan, always: bool) -> LaneTuner {
        let all = cache.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = all.iter().find(|(plan, _)| *plan == first_plan).map(|(_, findings)| findings.clone());
        drop(all);
        let findings = earlier.map_or_else(Measurements::default, |mut findings| {
            findings.selector.note_repeat();
            findings
        });
        let wanted = findings.kinds.is_empty().then(|| WantedCode { plan: first_plan.clone(), improves: None });
        LaneTuner { module, cache, first_plan, always, findings, wanted, refused: Vec::new() }
    }

    pub fn selector(&mut self) -> &mut CodeSelector {
        &mut self.findings.selector
    }

    pub fn code(&self, kind: Kind) -> Option<&LaneCode> {
        self.findings.kinds.get(kind.checked_sub(1)?)
    }

    /// The kind to go on with, where no microtask is in a lane.
    pub fn choice(&self) -> Kind {
        if self.always { self.findings.kinds.len() } else { self.findings.selector.choice() }
    }

    /// The same for so many microtasks.
    pub fn choice_for(&self, microtasks: u64) -> Kind {
        let lanes = |kind| self.code(kind).map_or(1, |code| code.lanes() as u64);
        if self.always { self.choice() } else { self.findings.selector.choice_for(microtasks, lanes) }
    }

    /// Whether lanes have been measured, and were the slower.
    pub fn prefers_scalar(&self) -> bool {
        let selector = &self.findings.selector;
        !self.always && self.code(1).is_some() && selector.speed(1) > 0.0 && selector.fastest() == SCALAR
    }

    /// Thinks of another plan to try, after lanes have been seen to wait for this loop, in this share.
    pub fn propose(&mut self, costliest_loop: Option<(usize, f64)>) {
        let Measurements { selector, kinds, .. } = &self.findings;
        let Some(kind) = (1..=kinds.len()).max_by(|a, b| selector.speed(*a).total_cmp(&selector.speed(*b))) else {
            return;
        };
        let best = &kinds[kind - 1];
        let waiting = costliest_loop.filter(|(_, share)| *share >= WORTH_REFILLING);
        let refilling = waiting.map(|(head, share)| (best.plan().refilling(head), share));
        let doubled = best.can_double().then(|| (best.plan().doubled(), SAVING_BY_DOUBLING));
        let is_new = |plan: &LanePlan| !self.refused.contains(plan) && kinds.iter().all(|code| code.plan() != plan);
        let variant = refilling.into_iter().chain(doubled).find(|(plan, _)| is_new(plan) && kinds.len() < MAX_KINDS);
        self.wanted = variant.map(|(plan, saving)| WantedCode { plan, improves: Some((kind, saving)) });
    }

    /// Compiles the plan that is wanted, if the job repays that with so many microtasks left. The error is why there
    /// can be no lanes at all.
    pub fn compile_if_due(&mut self, remaining: u64) -> Result<(), NoLanes> {
        // A short job is spared even the estimate.
        let is_short = self.findings.kinds.is_empty() && !self.findings.selector.repays_lanes(MIN_COMPILING, remaining);
        if is_short && !self.always {
            return Ok(());
        }
        let cost = self.cost()?;
        let Some(WantedCode { plan, improves }) = &self.wanted else { return Ok(()) };
        let repays = match *improves {
            None => self.findings.selector.repays_lanes(cost, remaining),
            Some((kind, saving)) => self.findings.selector.repays_variant(kind, saving, cost, remaining),
        };
        if !self.always && !repays {
            return Ok(());
        }
        let started = Stopwatch::start(false);
        match self.cache.get(&self.module, plan, self.always) {
            None => return Ok(()),
            Some(Err(cause)) if self.findings.kinds.is_empty() => return Err(cause),
            Some(Err(_)) => self.refused.push(plan.clone()),
            Some(Ok(code)) => {
                self.findings.kinds.push(code);
                self.findings.selector.add();
                // Another thread may have compiled it.
                self.findings.cost = Some(started.elapsed().max(cost / 2));
            }
        }
        self.wanted = None;
        Ok(())
    }

    /// Code for a plan that is no kind of its own.
    pub fn compile(&self, plan: &LanePlan) -> Option<LaneCode> {
        self.cache.get(&self.module, plan, true)?.ok()
    }

    /// How long compiling will probably take.
    fn cost(&mut self) -> Result<Duration, NoLanes> {
        if self.findings.cost.is_none() {
            let each = COMPILING_PER_INSTRUCTION[usize::from(self.first_plan.target().bits() == 128)];
            self.findings.cost = Some(MIN_COMPILING + each * self.first_plan.size(&self.module)? as u32);
        }
        Ok(self.findings.cost.unwrap_or_default())
    }
}

impl Drop for LaneTuner {
    fn drop(&mut self) {
        let mut all = self.cache.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let findings = std::mem::take(&mut self.findings);
        match all.iter_mut().find(|(plan, _)| *plan == self.first_plan) {
            Some((_, earlier)) => *earlier = findings,
            None => all.push((self.first_plan.clone(), findings)),
        }
    }
}
