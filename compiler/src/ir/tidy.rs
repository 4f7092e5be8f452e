//! Removes the jumps and labels that do nothing, and the code that nothing reaches.

use super::{Function, Instr, Kind, Label};

/// A jump to a `return` of at most so many values becomes that `return`.
const MAX_COPIED_RESULTS: usize = 4;

impl Function {
    pub fn tidy(&mut self) {
        self.shorten_jumps();
        self.drop_idle_jumps();
        let mut wanted = vec![false; self.labels as usize];
        self.code.iter().filter_map(Instr::target).for_each(|label| wanted[label.index()] = true);
        self.code.retain(|instr| match instr.kind {
            Kind::Label(label) | Kind::Loop(label) => wanted[label.index()],
            _ => true,
        });
    }

    /// Sends each jump to where it leads in the end, and to the last of several labels in a row.
    fn shorten_jumps(&mut self) {
        let mut leads_to: Vec<_> = (0..self.labels).map(Label).collect();
        let mut returns_at = vec![None; self.labels as usize];
        for position in (0..self.code.len()).rev() {
            match self.code[position].kind {
                Kind::Label(label) => match &self.code[position + 1] {
                    Instr { kind: Kind::Label(next) | Kind::Jump(next), .. } => {
                        leads_to[label.index()] = leads_to[next.index()];
                    }
                    Instr { kind: Kind::Return, operands, .. } if operands.len() <= MAX_COPIED_RESULTS => {
                        returns_at[label.index()] = Some(position + 1);
                    }
                    _ => {}
                },
                Kind::Jump(label) => match returns_at[leads_to[label.index()].index()] {
                    Some(at) if self.code[position + 1..at].iter().any(|between| !between.is_label()) => {
                        self.code[position] = self.code[at].clone();
                    }
                    _ => self.code[position].kind = Kind::Jump(leads_to[label.index()]),
                },
                Kind::Branch(test, label) => self.code[position].kind = Kind::Branch(test, leads_to[label.index()]),
                _ => {}
            }
        }
    }

    /// Drops unreachable code and jumps to the next instruction, and turns a branch over a jump around.
    fn drop_idle_jumps(&mut self) {
        let mut jumps = vec![0u32; self.labels as usize];
        let mut code: Vec<Instr> = Vec::with_capacity(self.code.len());
        for instr in std::mem::take(&mut self.code) {
            let mut reached = code.last().is_none_or(Instr::falls_through);
            if let Kind::Label(label) = instr.kind {
                while code.pop_if(|last| last.target() == Some(label)).is_some() {
                    jumps[label.index()] -= 1;
                }
                if let [.., Instr { kind: Kind::Branch(test, over), .. }, Instr { kind: Kind::Jump(to), .. }] =
                    &mut code[..]
                    && *over == label
                {
                    (*test, *over) = (test.negated(), *to);
                    code.pop();
                    jumps[label.index()] -= 1;
                }
                reached = jumps[label.index()] > 0;
            }
            if reached {
                instr.target().into_iter().for_each(|label| jumps[label.index()] += 1);
                code.push(instr);
            }
        }
        self.code = code;
    }
}
