//! A module's verified form as WebAssembly. Only numbers go from the module into it.

mod arithmetic;
mod code;
mod control;
mod entry;
mod function;
mod helper;
mod lanes;
mod locals;
mod soft_fma;
mod support;
mod vector;

use std::collections::HashMap;

use cmm_vm::bytecode::ArrayRef;
use cmm_vm::ir::{Function, Instr, Source};
use cmm_vm::{Instance, Type, VerifiedModule};
use wasm_encoder::{
    BranchHint, BranchHints, CodeSection, ConstExpr, DataSection, EntityType, ExportKind, ExportSection,
    FunctionSection, ImportSection, MemorySection, MemoryType, Module, TypeSection,
};

use self::code::value_type;
use self::helper::{DEFINED, Helper, IMPORTS};
use self::locals::{native_arguments, native_results};
use crate::layout::{Layout, callees};
use crate::target::{Features, TooLarge};

/// What browsers take: locals and bytes in a function, and exports.
const MAX_LOCALS: usize = 49_000;
const MAX_FUNCTION_BYTES: usize = 7_600_000;
const MAX_FUNCTIONS: usize = 90_000;

const PAGE_BYTES: u32 = 1 << 16;

/// What is known of the whole module.
struct Context<'a> {
    instance: &'a Instance,
    layout: &'a Layout,
    features: Features,
    /// Whether a call of each function may move or resize its caller's arrays.
    changes_arrays: Vec<bool>,
}

fn function_index(index: usize) -> u32 {
    Helper::COUNT + index as u32
}

/// The sections that each function has an entry in.
#[derive(Default)]
struct Sections {
    types: TypeSection,
    type_numbers: HashMap<[Vec<Type>; 2], u32>,
    functions: FunctionSection,
    exports: ExportSection,
    hints: BranchHints,
    code: CodeSection,
}

impl Sections {
    fn type_of(&mut self, parameters: &[Type], results: &[Type]) -> u32 {
        *self.type_numbers.entry([parameters.into(), results.into()]).or_insert_with(|| {
            self.types
                .ty()
                .function(parameters.iter().copied().map(value_type), results.iter().copied().map(value_type));
            self.types.len() - 1
        })
    }

    /// Adds a function, and gives its index.
    fn add(
        &mut self,
        (parameters, results): (&[Type], &[Type]),
        code: &wasm_encoder::Function,
        hints: Vec<BranchHint>,
    ) -> Result<u32, TooLarge> {
        let (ty, index) = (self.type_of(parameters, results), IMPORTS.len() as u32 + self.functions.len());
        self.functions.function(ty);
        self.code.function(code);
        if !hints.is_empty() {
            self.hints.function_hints(index, hints);
        }
        if code.byte_len() > MAX_FUNCTION_BYTES { Err(TooLarge) } else { Ok(index) }
    }

    /// Adds a function that takes and gives fuel, for the scripts to call.
    fn add_entry(&mut self, name: &str, code: &wasm_encoder::Function) -> Result<(), TooLarge> {
        let index = self.add((&[Type::I32], &[Type::I32]), code, Vec::new())?;
        self.exports.export(name, ExportKind::Func, index);
        Ok(())
    }
}

pub(crate) fn module(instance: &Instance, layout: &Layout, features: Features) -> Result<Vec<u8>, TooLarge> {
    let functions = instance.module().functions();
    if functions.len() > MAX_FUNCTIONS || functions.iter().any(|it| it.slots().len() + it.arrays().len() > MAX_LOCALS) {
        return Err(TooLarge);
    }
    let context = Context { instance, layout, features, changes_arrays: changes_arrays(instance.module()) };
    let (mut sections, mut imports) = (Sections::default(), ImportSection::new());
    for (helper, name) in IMPORTS {
        let (parameters, results) = helper.signature();
        imports.import("host", name, EntityType::Function(sections.type_of(parameters, results)));
    }
    for helper in DEFINED {
        sections.add(helper.signature(), &helper.code(), Vec::new())?;
    }
    for (index, function) in functions.iter().enumerate() {
        let parameters = [&[Type::I32; 2], &native_arguments(function)[..]].concat();
        let results = [&[Type::I32], native_results(function)].concat();
        let (code, hints) = function::write(&context, index).finish(|_| {});
        sections.add((&parameters, &results), &code, hints)?;
    }
    for index in 0..functions.len() {
        sections.add_entry(&format!("resume{index}"), &entry::resume(&context, index))?;
    }
    sections.add_entry("batch", &entry::batch(&context))?;
    if let Some(gangs) = lanes::gangs(&context) {
        sections.add_entry("gangs", &gangs)?;
    }
    sections.exports.export("assign", ExportKind::Func, Helper::Assign.index());
    sections.exports.export("close", ExportKind::Func, Helper::Close.index());
    sections.exports.export("memory", ExportKind::Memory, 0);

    let (mut memory, minimum) = (MemorySection::new(), layout.heap.div_ceil(PAGE_BYTES).into());
    memory.memory(MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None });
    let Sections { types, functions, exports, hints, code, .. } = &sections;
    let mut module = Module::new();
    module.section(types).section(&imports).section(functions).section(&memory).section(exports);
    module.section(hints).section(code).section(&constants(instance, layout));
    Ok(module.finish())
}

/// The constants' descriptors, and their elements.
fn constants(instance: &Instance, layout: &Layout) -> DataSection {
    let (mut descriptors, mut elements) = (Vec::new(), Vec::new());
    let first = layout.constant_data.first().copied().unwrap_or(layout.heap);
    for (index, &address) in (0..).zip(&layout.constant_data) {
        let source = Source::Constant(index);
        let (bytes, length) = instance.source(source);
        descriptors.extend([address, length, bytes.len() as u32, layout.source(source), 0, 0].map(u32::to_le_bytes));
        elements.resize((address - first) as usize, 0);
        elements.extend_from_slice(bytes);
    }
    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(layout.source(Source::Constant(0)) as i32), descriptors.into_flattened());
    data.active(0, &ConstExpr::i32_const(first as i32), elements);
    data
}

fn changes_arrays(module: &VerifiedModule) -> Vec<bool> {
    let functions = module.functions();
    let changes_others = |function: &Function| {
        function.code().iter().any(|instr| match *instr {
            Instr::Own { array }
            | Instr::Resize { array, .. }
            | Instr::Clear { array }
            | Instr::Share { array, .. } => {
                !matches!(array, ArrayRef::Local(index) if index >= function.array_parameters())
            }
            _ => false,
        })
    };
    let mut callers = vec![Vec::new(); functions.len()];
    for (index, function) in functions.iter().enumerate() {
        callees(function).for_each(|callee| callers[callee].push(index));
    }
    let mut changes = vec![false; functions.len()];
    let mut pending: Vec<_> = (0..functions.len()).filter(|index| changes_others(&functions[*index])).collect();
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut changes[index], true) {
            pending.extend(&callers[index]);
        }
    }
    changes
}
