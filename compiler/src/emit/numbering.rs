//! Gives the module's numbers to the entries of the program's tables, as the code first names them.

use cmm_vm::bytecode::{ConstantArray, Module, Site};

use crate::ir::{Interner, Program, Tables};

/// For each table, the program's numbers in the module's order.
#[derive(Default)]
pub struct Numbering {
    pub functions: Interner<u32>,
    pub globals: Interner<u32>,
    pub global_arrays: Interner<u32>,
    pub layouts: Interner<u32>,
    pub constants: Interner<u32>,
    pub strings: Interner<u32>,
    files: Interner<u32>,
    /// The module's number of each of the program's sites that has one.
    site_numbers: Vec<Option<u32>>,
    sites: Vec<Site>,
}

impl Numbering {
    /// A site's caller is numbered before it, as the format asks.
    pub fn site(&mut self, index: u32, tables: &Tables) -> u32 {
        self.site_numbers.resize(self.site_numbers.len().max(index as usize + 1), None);
        if let Some(number) = self.site_numbers[index as usize] {
            return number;
        }
        let site = tables.sites[index];
        let caller = site.caller.map(|caller| self.site(caller, tables));
        let procedure = site.procedure.map(|name| self.strings.number(name));
        self.sites.push(Site { file: self.files.number(site.file), procedure, caller, ..site });
        *self.site_numbers[index as usize].insert(self.sites.len() as u32 - 1)
    }

    /// A module with everything but functions and a hash.
    pub fn into_tables(mut self, program: Program) -> Module {
        let tables = program.tables;
        let constants = (self.constants.into_values().map(|index| &tables.constants[index]))
            .map(|constant| ConstantArray {
                layout: self.layouts.number(constant.layout),
                bytes: constant.bytes.clone(),
            })
            .collect();
        let global_arrays = (self.global_arrays.into_values())
            .map(|index| self.layouts.number(program.global_arrays[index as usize].layout))
            .collect();
        Module {
            constants,
            global_arrays,
            layouts: self.layouts.into_values().map(|index| tables.layouts[index].clone()).collect(),
            globals: self.globals.into_values().map(|index| program.globals[index as usize].ty).collect(),
            strings: self.strings.into_values().map(|index| tables.strings[index].clone()).collect(),
            files: self.files.into_values().map(|index| tables.files[index as usize].clone()).collect(),
            sites: self.sites,
            inputs: tables.inputs,
            keywords: tables.keywords,
            ..Module::default()
        }
    }
}
