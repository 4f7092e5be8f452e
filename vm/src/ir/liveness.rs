//! Which locals matter at the start of each basic block.

use super::instr::{Instr, Pc, Point, Slot};

/// Long straight code is cut into blocks about this long, so that an engine can compile it in parts.
const LONGEST_BLOCK: Pc = 200;

/// The work that exact liveness may take for each instruction, in words of 64 locals. Past it every local counts as
/// alive, which is always right and keeps verification linear.
const WORDS_PER_INSTRUCTION: usize = 64;
/// What any function may take besides.
const FREE_WORDS: usize = 1024;

#[derive(Debug)]
pub(crate) struct Liveness {
    /// Where each block starts, in order.
    pub starts: Vec<Pc>,
    locals: u32,
    /// A row of bits for each block, unless that was too much work.
    rows: Option<Vec<u64>>,
}

impl Liveness {
    pub(crate) fn new(code: &[Instr], locals: u32, stops: &[Point], statements: &[Pc]) -> Liveness {
        let mut starts = vec![0];
        starts.extend(stops.iter().map(|stop| stop.pc));
        for (pc, instr) in (0..).zip(code) {
            starts.extend(instr.target());
            if instr.target().is_some()
                || !instr.falls_through()
                || instr.may_stop_before()
                || matches!(instr, Instr::Share { .. })
            {
                starts.push(pc + 1);
            } else if let Instr::Safepoint { .. } = instr {
                starts.push(pc);
            }
        }
        starts.extend(statements.chunk_by(|a, b| a / LONGEST_BLOCK == b / LONGEST_BLOCK).map(|run| run[0]));
        starts.retain(|pc| (*pc as usize) < code.len());
        starts.sort_unstable();
        starts.dedup();

        let mut liveness = Liveness { starts, locals, rows: None };
        liveness.rows = liveness.solve(code);
        liveness
    }

    /// Sweeps backward until nothing changes, which takes about as many sweeps as loops are nested.
    fn solve(&self, code: &[Instr]) -> Option<Vec<u64>> {
        let words = self.words();
        let sweep = self.starts.len() * words + code.len();
        let mut budget = (code.len() * WORDS_PER_INSTRUCTION + FREE_WORDS).checked_sub(2 * sweep)? + sweep;
        let mut rows = vec![0u64; self.starts.len() * words];
        let mut live = vec![0u64; words];
        loop {
            let mut changed = false;
            let mut end = code.len();
            for (block, &start) in self.starts.iter().enumerate().rev() {
                let last = &code[end - 1];
                live.fill(0);
                for next in
                    last.target().map(|pc| self.block(pc)).into_iter().chain(last.falls_through().then_some(block + 1))
                {
                    live.iter_mut().zip(&rows[next * words..]).for_each(|(word, more)| *word |= more);
                }
                for instr in code[start as usize..end].iter().rev() {
                    for slot in instr.writes().iter().filter(|slot| **slot < self.locals) {
                        live[*slot as usize / 64] &= !(1 << (slot % 64));
                    }
                    for slot in instr.reads().filter(|slot| *slot < self.locals) {
                        live[slot as usize / 64] |= 1 << (slot % 64);
                    }
                }
                let row = &mut rows[block * words..][..words];
                // Only a loop's head is read by blocks that this sweep has passed.
                changed |= *row != *live && start > 0 && matches!(code[start as usize], Instr::Safepoint { .. });
                row.copy_from_slice(&live);
                end = start as usize;
            }
            if !changed {
                return Some(rows);
            }
            budget = budget.checked_sub(sweep)?;
        }
    }

    fn words(&self) -> usize {
        (self.locals as usize).div_ceil(64)
    }

    fn block(&self, pc: Pc) -> usize {
        self.starts.binary_search(&pc).expect("liveness is asked for only where a block starts")
    }

    pub fn at(&self, pc: Pc) -> impl Iterator<Item = Slot> + '_ {
        let is_live = self.test_at(pc);
        (0..self.locals).filter(move |slot| is_live(*slot))
    }

    #[cfg(feature = "jit")]
    pub fn count_at(&self, pc: Pc) -> usize {
        let row = self.rows.as_ref().map(|rows| &rows[self.block(pc) * self.words()..][..self.words()]);
        row.map_or(self.locals as usize, |row| row.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// Tells whether a local is alive at `pc`, in constant time.
    pub fn test_at(&self, pc: Pc) -> impl Fn(Slot) -> bool + '_ {
        let row = self.rows.as_ref().map(|rows| &rows[self.block(pc) * self.words()..]);
        move |slot| row.is_none_or(|row| row[slot as usize / 64] >> (slot % 64) & 1 == 1)
    }
}
