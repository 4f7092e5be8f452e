//! C-- has no `switch`, so programs test one variable against constants in a chain of `else if`. That becomes a jump table.

use std::collections::BTreeMap;

use cranelift_frontend::Switch;

use super::Translator;
use crate::bytecode::BinaryOp;
use crate::ir::{Instr, Operand, Pc, Slot};
use crate::jit::plan::Kind;

/// A shorter chain is as fast as a jump through a table.
const MIN_CASES: usize = 6;

/// A comparison of a local with a constant, the branch on it, and where the two lead.
struct Case {
    local: Slot,
    constant: u64,
    equal: Pc,
    unequal: Pc,
}

impl Translator<'_> {
    /// If a chain starts at the instruction in hand, ends the current block with its jump. Tells whether it did.
    pub(super) fn jump_through_table(&mut self) -> bool {
        let is_plain = self.checked.is_none() && self.unit.kind != Kind::Piece && !self.table_tests.contains(&self.pc);
        let Some(Case { local, .. }) = self.case_at(self.pc).filter(|_| is_plain) else { return false };
        let (mut cases, mut passed, mut rest) = (BTreeMap::new(), Vec::new(), self.pc);
        while let Some(case) =
            self.case_at(rest).filter(|case| case.local == local && !self.table_tests.contains(&rest))
        {
            cases.entry(case.constant).or_insert(case.equal);
            passed.push(std::mem::replace(&mut rest, case.unequal));
        }
        if passed.len() < MIN_CASES {
            return false;
        }
        // Another way may lead into the chain. It gets plain tests, or the code could grow as the square.
        self.table_tests.extend(passed);
        let mut switch = Switch::new();
        for (constant, target) in cases {
            switch.set_entry(constant.into(), self.block_for(target));
        }
        let (value, otherwise) = (self.read(Operand::Slot(local)), self.block_for(rest));
        switch.emit(&mut self.b, value, otherwise);
        true
    }

    fn case_at(&self, pc: Pc) -> Option<Case> {
        let [
            Instr::Binary { op, ty, dst, a: Operand::Slot(local), b: Operand::Constant(_, constant) },
            Instr::Branch { condition, when, target },
            ..,
        ] = *self.function.code().get(pc as usize..self.unit.range.end as usize)?
        else {
            return None;
        };
        let locals = self.function.locals();
        let is_test = ty.is_integer() && local < locals && dst >= locals && condition == Operand::Slot(dst);
        let (equal, unequal) = match (op, when) {
            (BinaryOp::Eq, true) | (BinaryOp::Ne, false) => (target, pc + 2),
            (BinaryOp::Eq, false) | (BinaryOp::Ne, true) => (pc + 2, target),
            _ => return None,
        };
        let constant = if ty.is_wide() { constant } else { (constant as u32).into() };
        (is_test && target > pc).then_some(Case { local, constant, equal, unequal })
    }
}
