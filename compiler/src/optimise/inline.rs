//! Replaces calls with the callee's code. The copied sites name the call as their caller, which keeps a trap's stack.

use cmm_vm::bytecode::rules::MAX_INLINE_DEPTH;
use cmm_vm::bytecode::{ArrayRef, Site};

use super::base_cases;
use crate::ir::{Call, CallGraph, Function, Instr, Interner, Kind, Label, Local, OpenLoops, Program, loops};

// Sizes count instructions of the three-address form.

/// A callee up to this size is inlined wherever it is called.
const SMALL: usize = 24;
/// The same for a call that runs in a loop or a recursion, or may fold away, until the caller has grown by its budget.
const HOT: usize = 150;
const HOT_GROWTH: usize = 2000;
/// A callee with one call moves into its caller if the two together stay within this.
const MERGED: usize = 2000;
/// A function that calls itself more than once is unfolded up to twice, to at most this size.
const UNFOLDED: usize = 150;
const UNFOLDINGS: u32 = 2;
/// Each level of inlining simplifies the same code again, so a long chain of calls is cut well before the format's limit.
const DEEPEST: u32 = MAX_INLINE_DEPTH / 4;
/// All copies together stay within the program's own size and this, and within a cap that leaves room in a module.
const FREE_COPIES: usize = 50_000;
const MAX_COPIES: usize = 2_000_000;

#[derive(Clone, Copy, Default)]
struct Profile {
    calls: u32,
    /// Whether it runs in a loop or a recursion.
    hot: bool,
    recursive: bool,
    /// The longest chain of inlined calls in it.
    depth: u32,
    /// Its size once it has had its turn.
    size: usize,
}

/// Which functions may be inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callees {
    All,
    BuiltIn,
}

pub struct Inliner {
    profiles: Vec<Profile>,
    budget: usize,
}

impl Inliner {
    pub fn new(program: &Program, graph: &CallGraph) -> Inliner {
        let mut profiles: Vec<_> = graph
            .recursive
            .iter()
            .map(|&recursive| Profile { recursive, hot: recursive, ..Profile::default() })
            .collect();
        for &caller in graph.groups.iter().flatten().rev() {
            for (call, place) in call_places(&program.functions[caller]) {
                profiles[call.function as usize].calls += 1;
                profiles[call.function as usize].hot |= place.in_loop || profiles[caller].hot;
            }
        }
        let size: usize = program.functions.iter().map(|function| function.code.len()).sum();
        Inliner { profiles, budget: MAX_COPIES.min(size + FREE_COPIES) }
    }

    pub fn recount_calls(&mut self, program: &Program) {
        self.profiles.iter_mut().for_each(|profile| profile.calls = 0);
        let calls = program.functions.iter().flat_map(Function::calls);
        calls.for_each(|call| self.profiles[call.function as usize].calls += 1);
    }

    /// Inlines what is worth it into one function, whose callees have had their turn. Tells whether anything was.
    pub fn inline_calls(&mut self, program: &mut Program, index: usize, callees: Callees) -> bool {
        let is_standard = program.is_built_in(index);
        let mut caller = std::mem::take(&mut program.functions[index]);
        let mut growth = 0;
        let mut chosen = Vec::new();
        for (call, place) in call_places(&caller) {
            let (profile, callee) = (self.profiles[call.function as usize], &program.functions[call.function as usize]);
            let size = profile.size;
            let is_hot = place.in_loop || self.profiles[index].hot;
            let is_gain = (is_hot || place.constant) && size <= HOT && growth <= HOT_GROWTH;
            let is_sole = profile.calls == 1 && caller.code.len() + growth + size <= MERGED;
            // The standard functions branch off to their rare cases.
            let is_rare = is_standard && place.conditional;
            let wanted = size <= SMALL || (!is_rare && (is_gain || is_sole));
            let allowed =
                !profile.recursive && (callees == Callees::All || program.is_built_in(call.function as usize));
            let inlined = wanted && allowed && profile.depth < DEEPEST && size <= self.budget;
            if inlined {
                growth += size;
                self.budget -= size;
                self.profiles[index].depth = self.profiles[index].depth.max(profile.depth + 1);
            }
            chosen.push(inlined.then_some(callee));
        }
        let mut chosen = chosen.into_iter();
        expand(&mut caller, &mut program.tables.sites, |_| chosen.next().flatten());
        program.functions[index] = caller;
        growth > 0
    }

    /// Ends a function's turn.
    pub fn finish(&mut self, program: &mut Program, index: usize) {
        self.unfold_recursion(program, index);
        self.profiles[index].size = size(&program.functions[index]);
    }

    /// Inlines a small function into itself if its calls form a tree, where most are leaves that do next to nothing. One
    /// that calls itself once is left alone: such recursion runs deep, and should meet the limit on depth where it is
    /// stated.
    fn unfold_recursion(&mut self, program: &mut Program, index: usize) {
        let function = &mut program.functions[index];
        let own_calls = |function: &Function| function.calls().filter(|call| call.function as usize == index).count();
        let profile = self.profiles[index];
        if own_calls(function) < 2 || !loops(function).is_empty() || profile.depth + UNFOLDINGS >= DEEPEST {
            return;
        }
        let original = function.clone();
        for _ in 0..UNFOLDINGS {
            let growth = own_calls(function) * size(&original);
            if size(function) + growth > UNFOLDED || growth > self.budget {
                break;
            }
            self.budget -= growth;
            expand(function, &mut program.tables.sites, |call| (call.function as usize == index).then_some(&original));
        }
        if let Some(front) = base_cases::split_off(&original, index as u32)
            && let Some(left) = self.budget.checked_sub(own_calls(function) * size(&front))
        {
            self.budget = left;
            expand(function, &mut program.tables.sites, |call| (call.function as usize == index).then_some(&front));
        }
    }
}

/// What a copy of the function costs. Its parameters and results count only where they are many, as moves mostly vanish.
fn size(function: &Function) -> usize {
    let operands: usize = function.code.iter().map(|instr| instr.operands.len() + instr.writes().len()).sum();
    let instructions = function.code.iter().filter(|instr| !instr.is_label()).count();
    instructions.max((operands + function.parameters.len() + function.arrays.len()) / 4)
}

struct CallPlace {
    in_loop: bool,
    /// Whether a forward jump can pass it.
    conditional: bool,
    /// Whether it has arguments, and all are constants.
    constant: bool,
}

fn call_places(function: &Function) -> Vec<(&Call, CallPlace)> {
    let (loops, labels) = (loops(function), function.label_positions());
    let mut open = OpenLoops::new(&loops);
    let mut places = Vec::new();
    let (mut skipped_until, mut may_have_returned) = (0, false);
    for (position, instr) in function.code.iter().enumerate() {
        if let Some(call) = instr.call() {
            let conditional = position < skipped_until || may_have_returned;
            let constant = !instr.operands.is_empty() && instr.reads().next().is_none() && call.arrays.is_empty();
            places.push((call, CallPlace { in_loop: !open.at(position).is_empty(), conditional, constant }));
        }
        skipped_until = skipped_until.max(instr.target().map_or(0, |label| labels[label.index()]));
        may_have_returned |= matches!(instr.kind, Kind::Return);
    }
    places
}

/// Asks `choose` about each call in turn, and puts the function that it gives in the call's place.
fn expand<'a>(
    caller: &mut Function,
    sites: &mut Interner<Site>,
    mut choose: impl FnMut(&Call) -> Option<&'a Function>,
) {
    for instr in std::mem::take(&mut caller.code) {
        match instr.call().and_then(|call| Some((call, choose(call)?))) {
            Some((call, callee)) => append_copy(caller, &instr, call, callee, sites),
            None => caller.code.push(instr),
        }
    }
}

fn append_copy(caller: &mut Function, at: &Instr, call: &Call, callee: &Function, sites: &mut Interner<Site>) {
    let (first_local, first_label) = (caller.locals.len() as u32, caller.labels);
    let rename = |local: Local| Local(first_local + local.0);
    caller.locals.extend(&callee.locals);
    caller.labels += callee.labels;
    let done = caller.new_label();

    let mut passed = vec![None; callee.arrays.len()];
    for (parameter, argument) in callee.array_parameters.iter().zip(&call.arrays) {
        passed[*parameter as usize] = Some(*argument);
    }
    let first_array = caller.arrays.len() as u32;
    let arrays: Vec<_> = (passed.into_iter().zip(&callee.arrays))
        .map(|(argument, own)| argument.unwrap_or_else(|| ArrayRef::Local(caller.new_array(*own))))
        .collect();

    let arguments = callee.parameters.iter().zip(&at.operands);
    caller.code.extend(arguments.map(|(parameter, argument)| Instr::moving(rename(*parameter), *argument, at.site)));
    for mut instr in callee.code.iter().cloned() {
        instr.site = called_from(instr.site, at.site, sites);
        instr.map_reads(rename);
        instr.map_writes(rename);
        instr.map_label(|label| Label(first_label + label.0));
        instr.map_arrays(|array| if let ArrayRef::Local(index) = array { arrays[index as usize] } else { array });
        if let Kind::Return = instr.kind {
            let results = call.results.iter().zip(&instr.operands);
            caller.code.extend(results.map(|(result, value)| Instr::moving(*result, *value, instr.site)));
            instr = Instr::new(Kind::Jump(done), &[], instr.site);
        }
        caller.code.push(instr);
    }
    caller.code.push(Instr::new(Kind::Label(done), &[], at.site));
    let own_arrays = (first_array..caller.arrays.len() as u32).map(ArrayRef::Local);
    caller.code.extend(own_arrays.map(|array| Instr::new(Kind::Clear(array), &[], at.site)));
}

/// The site with `call` added at the outer end of its chain of callers.
fn called_from(site: u32, call: u32, sites: &mut Interner<Site>) -> u32 {
    if site == Instr::CALLERS_SITE {
        return call;
    }
    let site = sites[site];
    let caller = site.caller.map_or(call, |inner| called_from(inner, call, sites));
    sites.number(Site { caller: Some(caller), ..site })
}
