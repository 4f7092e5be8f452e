//! Runs the bulk of a long vectorised loop in registers wider than Cranelift's 128 bits.
//!
//! Such a loop is a function of its own, which is compiled once the loop has done enough work to repay that. Its caller
//! passes it [`Word`]s, and goes on in 128 bits after the iterations that it has run.

mod graph;
mod words;

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub(super) use self::words::Word;
use self::words::{ITERATIONS, WORDS};
use super::loops::{CountedLoop, Lanes, Motion, Origin};
use crate::arithmetic;
use crate::simd::context::{COMMON, LINE, Layout, Offset};
use crate::simd::ir::Width;
use crate::simd::{MachineCode, VectorTarget};
use crate::state::State;

/// A call with fewer operations than this in all its iterations costs more than it saves.
const MIN_OPERATIONS: u32 = 16 << 10;
/// A load that overlaps two stores of the last so many iterations waits until both are in the cache, which wide ones
/// often do.
const MIN_DISTANCE: u32 = 128;
/// So many operations in 128 bits take about as long as compiling.
const OPERATIONS_BEFORE_COMPILING: u64 = 4 << 20;
/// A loop with fewer operations gets two registers for a narrow value, so that its own steps count for less.
const FEW_OPERATIONS: u32 = 12;

/// A loop that needs a larger context stays in 128 bits.
const CONTEXT_BYTES: usize = 16 << 10;

#[repr(C, align(64))]
struct Context([MaybeUninit<u8>; CONTEXT_BYTES]);

/// Which registers the JIT's vectorised loops use past 128 bits.
#[derive(Clone, Copy, Debug)]
pub struct WideLoops {
    target: Option<VectorTarget>,
    always: bool,
}

impl WideLoops {
    /// The widest registers of at most so many bits. With `always`, short loops use them too, however slowly.
    pub fn new(max_bits: u32, always: bool) -> WideLoops {
        let target = VectorTarget::available().into_iter().find(|target| (256..=max_bits).contains(&target.bits()));
        WideLoops { target, always }
    }
}

impl Default for WideLoops {
    fn default() -> WideLoops {
        WideLoops::new(u32::MAX, false)
    }
}

/// One loop.
pub(super) struct WideLoop {
    counted: Arc<CountedLoop>,
    target: VectorTarget,
    /// The iterations in one go.
    pub count: u32,
    /// The fewest iterations that are worth a call.
    pub min_iterations: u32,
    /// The fewest iterations between two accesses to one element, of which one is a store. It is at least the count.
    pub min_distance: u32,
    pub words: Vec<Word>,
    /// How many more operations it takes to repay compiling.
    debt: AtomicU64,
    compiled: OnceLock<Option<Compiled>>,
}

struct Compiled {
    code: MachineCode,
    /// For each reduction, where the code leaves the lanes' parts of it.
    partials: Vec<Offset>,
}

impl WideLoop {
    /// None if the loop cannot use wider registers. The vector IR cannot store bytes.
    pub fn new(counted: &Arc<CountedLoop>, options: WideLoops) -> Option<WideLoop> {
        let (lanes, target, iteration) = (counted.lanes.as_ref()?, options.target?, &counted.iteration);
        let mut stores = iteration.actions.iter().filter(|action| action.result.is_none());
        if stores.any(|store| counted.accesses.get(&store.pc).is_some_and(|access| access.scalar.size() == 1)) {
            return None;
        }
        let in_register = target.bits() / 32;
        let is_light = lanes.operations < FEW_OPERATIONS && lanes.count > 2;
        let count = if is_light && 2 * in_register <= lanes.max_count { 2 * in_register } else { in_register };

        let mut words: Vec<_> = (0..counted.streams.len()).map(Word::Stream).collect();
        for &id in lanes.inputs.iter().filter(|id| !matches!(iteration[**id].origin, Origin::Constant(_))) {
            words.push(Word::First(id));
            words.extend((iteration[id].motion != Motion::Fixed).then_some(Word::Step(id)));
        }
        words.extend((0..lanes.reductions.len()).map(Word::Reduction));
        let repaying = (MIN_OPERATIONS / lanes.operations.max(1)).max(4 * count);
        let (min_iterations, min_distance, debt) = match options.always {
            true => (0, count, 0),
            false => (repaying, MIN_DISTANCE.max(count), OPERATIONS_BEFORE_COMPILING),
        };
        (min_distance <= lanes.max_count).then(|| WideLoop {
            counted: Arc::clone(counted),
            target,
            count,
            min_iterations: min_iterations.max(count + 1),
            min_distance,
            words,
            debt: AtomicU64::new(debt),
            compiled: OnceLock::new(),
        })
    }

    fn lanes(&self) -> &Lanes {
        self.counted.lanes.as_ref().expect("only a vectorised loop is widened")
    }

    fn place(&self, word: Word) -> usize {
        self.words.iter().position(|other| *other == word).expect("the caller passes all that the loop uses")
    }

    /// The code, once it has been repaid and unless there is no room for it.
    fn code(&self, iterations: u64) -> Option<&Compiled> {
        if let Some(compiled) = self.compiled.get() {
            return compiled.as_ref();
        }
        let work = iterations * u64::from(self.lanes().operations);
        if self.debt.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |debt| debt.checked_sub(work)).is_ok() {
            return None;
        }
        let compile = || {
            let mut layout = Layout::after(ITERATIONS + LINE as Offset);
            let (graph, partials) = self.build_graph(&mut layout);
            let code = MachineCode::new(&graph, self.target, &mut layout).ok()?;
            (layout.size() <= CONTEXT_BYTES).then_some(Compiled { code, partials })
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    /// Runs so many iterations, or none, and gives their number.
    ///
    /// # Safety
    /// The guard of the counted loop must hold for these iterations, and no hazard may meet within [`Self::count`] of them.
    unsafe fn run(&self, words: &mut [u64], iterations: u64) -> u64 {
        let Some(compiled) = self.code(iterations) else { return 0 };
        let mut context = Context([MaybeUninit::uninit(); _]);
        let base = context.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the context is aligned, and holds the code's layout. The code reads only these fields and what it has
        // written itself, and the caller vouches for its accesses to arrays.
        unsafe {
            base.cast::<[u32; _]>().write(COMMON);
            base.add(WORDS as usize).cast::<usize>().write(words.as_ptr().expose_provenance());
            base.add(ITERATIONS as usize).cast::<u64>().write(iterations);
            (compiled.code.entry)(base.expose_provenance() as u64);
        }
        let totals = words.len() - compiled.partials.len();
        for ((reduction, partial), total) in
            self.lanes().reductions.iter().zip(&compiled.partials).zip(&mut words[totals..])
        {
            let ty = self.counted.iteration[reduction.start].ty;
            let (size, lanes) = (Width::of(ty).bytes(), self.target.bytes());
            // SAFETY: the code has written a register here.
            let partial = unsafe { std::slice::from_raw_parts(base.add(*partial as usize), lanes) };
            *total &= u64::MAX >> (64 - 8 * size);
            for term in partial.chunks_exact(size) {
                let term = term.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
                *total = arithmetic::binary(reduction.op, ty, *total, term).expect("only a division fails");
            }
        }
        iterations
    }
}

/// The helper that machine code calls, with the addresses of a loop and of its words. It gives the iterations that have
/// run.
pub(super) extern "C" fn run(_: &mut State, _: i64, wide: usize, words: u64, iterations: u64) -> i64 {
    // SAFETY: the compiler keeps the loop for as long as the caller's code, which has filled a slot of its frame with the
    // words, and has checked the guard and the hazards.
    unsafe {
        let wide = &*std::ptr::with_exposed_provenance::<WideLoop>(wide);
        let words = std::ptr::with_exposed_provenance_mut(words as usize);
        wide.run(std::slice::from_raw_parts_mut(words, wide.words.len()), iterations) as i64
    }
}
