//! What instructions name by number.

use std::hash::Hash;
use std::ops::Index;

use cmm_vm::bytecode::{ConstantArray, Input, Keyword, Layout, Site, SourceFile};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// Numbers distinct values in the order in which they first come.
pub struct Interner<T>(IndexSet<T, FxBuildHasher>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner(IndexSet::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn number(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn get(&self, number: usize) -> Option<&T> {
        self.0.get_index(number)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter()
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.0[number as usize]
    }
}

#[derive(Default)]
pub struct Tables {
    pub inputs: Vec<Input>,
    pub keywords: Vec<Keyword>,
    pub files: Vec<SourceFile>,
    pub layouts: Interner<Layout>,
    pub constants: Interner<ConstantArray>,
    pub strings: Interner<String>,
    pub sites: Interner<Site>,
}
