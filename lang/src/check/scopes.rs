//! What each name means at the current place.

use std::collections::HashMap;

use crate::diagnostic::Reported;
use crate::eval::Constant;
use crate::span::Span;
use crate::typed::{OutputId, ProcId, StructId, VarId};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Symbol {
    Variable(VarId),
    Constant(Constant),
    Procedure(ProcId),
    Struct(StructId),
    Tally(OutputId),
    /// A variable or constant that reading ahead has passed, but not checked.
    Unchecked,
    /// Its declaration has an error.
    Broken(Reported),
}

impl Symbol {
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Variable(_) | Self::Unchecked | Self::Broken(_) => "a variable",
            Self::Constant(_) => "a constant",
            Self::Procedure(_) => "a procedure",
            Self::Struct(_) => "a struct",
            Self::Tally(_) => "a tally",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub symbol: Symbol,
    /// Where the name is declared.
    pub span: Span,
}

/// The names that a file declares at its top level.
pub(crate) type Exports = HashMap<String, Binding>;

/// Nested scopes, in which a look-up takes the same time at any depth.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// What the file imports. Its own names hide these.
    pub imported: Exports,
    /// The position in `entries` of each name's innermost declaration.
    innermost: HashMap<&'a str, usize>,
    entries: Vec<Entry<'a>>,
    /// Where in `entries` each open scope but the file's starts.
    starts: Vec<usize>,
    /// A number for each of those that no other scope of the file has, and the last such number.
    numbers: Vec<u32>,
    opened: u32,
}

struct Entry<'a> {
    name: &'a str,
    binding: Binding,
    hidden: Option<usize>,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        self.opened += 1;
        self.numbers.push(self.opened);
        self.starts.push(self.entries.len());
    }

    /// Whether only the file's own scope is open.
    pub fn is_outermost(&self) -> bool {
        self.starts.is_empty()
    }

    /// The number of the innermost scope.
    pub fn number(&self) -> u32 {
        self.numbers.last().copied().unwrap_or(0)
    }

    pub fn close(&mut self) {
        self.numbers.pop();
        let start = self.starts.pop().unwrap_or(0);
        for entry in self.entries.drain(start..).rev() {
            match entry.hidden {
                Some(hidden) => self.innermost.insert(entry.name, hidden),
                None => self.innermost.remove(entry.name),
            };
        }
    }

    /// Declares a name. If the innermost scope has it already, gives the place of that declaration.
    pub fn declare(&mut self, name: &'a str, binding: Binding) -> Option<Span> {
        let hidden = self.innermost.insert(name, self.entries.len());
        self.entries.push(Entry { name, binding, hidden });
        let start = self.starts.last().copied().unwrap_or(0);
        hidden.filter(|&hidden| hidden >= start).map(|hidden| self.entries[hidden].binding.span)
    }

    pub fn get(&self, name: &str) -> Option<Binding> {
        self.innermost.get(name).map(|&at| self.entries[at].binding).or_else(|| self.imported.get(name).copied())
    }

    /// Every visible name, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.innermost.keys().copied().chain(self.imported.keys().map(String::as_str))
    }

    /// What the file's own scope declares.
    pub fn exports(&self) -> Exports {
        self.entries.iter().map(|entry| (entry.name.to_owned(), entry.binding)).collect()
    }
}
