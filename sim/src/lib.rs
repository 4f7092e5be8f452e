//! Simulates a fleet of providers and its network, as one more transport under the real protocol. `docs/simulator.md` is
//! the manual.
//!
//! Only the world is simulated: time, work, bytes and failures. Each job has a real
//! [`Dispatcher`](cmm_protocol::Dispatcher), and each provider a real [`WorkerHost`](cmm_protocol::WorkerHost) for it.
//! This crate reads no files.

#![doc(hidden)]

mod costs;
mod event_queue;
mod network;
mod random;
mod report;
mod scenario;
mod trace;
mod world;

use std::sync::atomic::{AtomicU64, Ordering};

pub use crate::scenario::Files;
pub use report::SimulationReport;
pub use scenario::{Scenario, ScenarioError, Switch};
pub use trace::Trace;
pub use world::StuckJob;

use crate::world::World;

/// Runs a scenario with each of its seeds, on all cores.
pub fn simulate(scenario: &Scenario, draws_timeline: bool) -> Result<SimulationReport, StuckJob> {
    let seeds = if scenario.has_chance() { scenario.seeds } else { 1 };
    let next = AtomicU64::new(0);
    let work = || {
        let numbers =
            std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&number| number < seeds));
        let run =
            |number| World::new(scenario, scenario.seed.wrapping_add(number), draws_timeline && number == 0).run();
        numbers.map(|number| (number, run(number))).collect::<Vec<_>>()
    };
    let helpers = std::thread::available_parallelism().map_or(1, usize::from).min(seeds as usize) - 1;
    let mut outcomes = std::thread::scope(|scope| {
        let helpers: Vec<_> =
            (0..helpers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut outcomes = work();
        outcomes.extend(
            helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        outcomes
    });
    outcomes.sort_by_key(|(number, _)| *number);
    let outcomes = outcomes.into_iter().map(|(_, outcome)| outcome).collect::<Result<_, _>>()?;
    Ok(SimulationReport::new(scenario, outcomes))
}
