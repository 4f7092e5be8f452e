//! Copies the first iterations of a loop in front of it, tests and all, which is right for any loop.
//!
//! Propagation does the rest: it folds the tests of a short counted loop, so that the loop itself is never reached, and
//! it reuses what the first iteration has loaded or divided, which hoisting cannot move for fear of a trap. The first
//! iteration also gives the values that are carried from one iteration to the next their start.

use rustc_hash::FxHashMap;

use super::carry::{self, Carried};
use super::effects::Effects;
use super::invariance::Invariance;
use crate::ir::{Function, Instr, Kind, Loop};

/// The most instructions in a peeled iteration.
const MAX_PEELED: usize = 100;
/// What one pass may add to a function.
const MAX_GROWTH: usize = 1500;

/// A loop, and how many of its iterations to copy.
pub struct Plan {
    pub extent: Loop,
    pub iterations: usize,
    pub carried: Vec<Carried>,
}

/// Peels one iteration off each loop that makes the same checked load or division in every iteration, or that can carry
/// values from one iteration to the next. Tells whether there were any.
pub fn peel_for_reuse(function: &mut Function, effects: &Effects) -> bool {
    if !function.has_loops() {
        return false;
    }
    let (invariance, labels) = (Invariance::new(function, effects), function.label_positions());
    let repeats_a_check = |number: usize, extent: Loop| {
        let mut skipped_until = 0;
        extent.positions().any(|position| {
            let instr = &function.code[position];
            let target = instr.target().map(|label| labels[label.index()]).filter(|target| *target <= extent.last);
            skipped_until = skipped_until.max(target.unwrap_or(0));
            let is_check = matches!(instr.kind, Kind::Set(..)) && !instr.is_harmless(&function.locals);
            is_check && position > skipped_until && invariance.holds(instr, number)
        })
    };
    let plans = (invariance.loops.iter().copied().enumerate())
        .filter(|(_, extent)| extent.innermost && extent.last - extent.head <= MAX_PEELED)
        .filter_map(|(number, extent)| {
            let carried = carry::find(function, extent, &labels, effects);
            (!carried.is_empty() || repeats_a_check(number, extent)).then_some(Plan { extent, iterations: 1, carried })
        })
        .collect();
    peel(function, plans)
}

/// `plans` are in order, and none lies in another.
pub fn peel(function: &mut Function, mut plans: Vec<Plan>) -> bool {
    let mut growth = 0;
    plans.retain(|plan| {
        growth += plan.iterations * plan.extent.positions().count();
        growth <= MAX_GROWTH
    });
    if plans.is_empty() {
        return false;
    }
    let mut rest = std::mem::take(&mut function.code).into_iter();
    let mut position = 0;
    for Plan { extent, iterations, carried } in plans {
        function.code.extend(rest.by_ref().take(extent.head - position));
        let body: Vec<_> = rest.by_ref().take(extent.positions().count()).collect();
        let [body, later_body] = with_carriers(function, &body, &carried);
        position = extent.last + 1;

        let (after, site) = (function.new_label(), body[0].site);
        for _ in 0..iterations {
            let mut renamed = FxHashMap::default();
            for instr in &body {
                if let Kind::Label(label) | Kind::Loop(label) = instr.kind {
                    renamed.insert(label, function.new_label());
                }
            }
            // The head goes last, as a plain label: going iteration again now means going on to the next copy.
            let Kind::Loop(head) = body[0].kind else { unreachable!("a loop starts with its head") };
            let end = [Instr::new(Kind::Jump(after), &[], site), Instr::new(Kind::Label(head), &[], site)];
            for mut instr in body[1..].iter().cloned().chain(end) {
                instr.map_label(|label| renamed.get(&label).copied().unwrap_or(label));
                function.code.push(instr);
            }
        }
        function.code.extend(later_body);
        function.code.push(Instr::new(Kind::Label(after), &[], site));
    }
    function.code.extend(rest);
    function.tidy();
    true
}

/// The body for the first iterations, which only saves the carried values, and for the later ones, which uses them too.
fn with_carriers(function: &mut Function, body: &[Instr], carried: &[Carried]) -> [Vec<Instr>; 2] {
    let carriers: Vec<_> = carried.iter().map(|one| (one, function.new_local(function.type_of(one.value)))).collect();
    [false, true].map(|is_later| {
        let mut code = Vec::new();
        for (position, instr) in body.iter().enumerate() {
            code.push(match carriers.iter().find(|(one, _)| is_later && one.consumer == position) {
                Some(&(_, carrier)) => Instr::moving(instr.writes()[0], carrier.into(), instr.site),
                None => instr.clone(),
            });
            let produced = carriers.iter().filter(|(one, _)| one.producer == position);
            code.extend(produced.map(|(one, carrier)| Instr::moving(*carrier, one.value, instr.site)));
        }
        code
    })
}
