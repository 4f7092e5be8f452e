//! What instructions name by number.

use std::hash::Hash;
use std::ops::Index;

use cmm_vm::Value;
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

    pub fn find(&self, value: &T) -> Option<u32> {
        self.0.get_index_of(value).map(|number| number as u32)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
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

impl Tables {
    /// The number of elements of a constant array.
    pub fn length(&self, constant: u32) -> u32 {
        let constant = &self.constants[constant];
        (constant.bytes.len() / self.layouts[constant.layout].stride() as usize) as u32
    }

    /// A field of an element of a constant array, unless the index is out of bounds.
    pub fn element(&self, constant: u32, index: i64, field: u32) -> Option<Value> {
        let constant = &self.constants[constant];
        let layout = &self.layouts[constant.layout];
        let element = constant.bytes.chunks(layout.stride() as usize).nth(usize::try_from(index).ok()?)?;
        Value::unpack(layout.fields()[field as usize], &element[layout.offsets()[field as usize] as usize..])
    }
}
