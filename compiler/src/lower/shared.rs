//! What the lowering of all functions shares: the program so far, and where the tree's things went in it.

use cmm_lang::typed::{self, DataId, Element, OutputId, ProcId, RangeEnd, RangeKeyword, VarId};
use cmm_vm::bytecode::{Bound, ConstantArray, Keyword, Layout, SourceFile};
use cmm_vm::{Scalar, Type};
use rustc_hash::FxHashMap;

use super::instances::Instance;
use crate::ir::{Interner, Operand, Program};
use crate::options::Options;

/// A variable in one instance of its procedure, or one of its axes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Storage {
    /// The function that owns it.
    pub function: u32,
    pub variable: VarId,
    pub axis: Option<usize>,
}

pub struct Shared<'a> {
    pub tree: &'a typed::Program,
    pub options: Options,
    pub program: Program,
    /// The instances that are called. Each is the function whose number is one more than its own here.
    pub instances: Interner<Instance>,
    /// The first global, or the global array, of each variable that has one yet.
    pub globals: FxHashMap<Storage, u32>,
    /// The first of the globals that hold the lengths of each tally that has them yet.
    pub tally_lengths: FxHashMap<OutputId, u32>,
    /// The number in the module of each input.
    pub input_numbers: Vec<u32>,
    /// The variables that the watched line mentions.
    pub watched: Vec<VarId>,
    /// Each procedure's scalars and structs that its nested procedures see.
    pub captured: FxHashMap<ProcId, Vec<VarId>>,
    layouts: FxHashMap<Element, u32>,
    constants: FxHashMap<DataId, u32>,
}

impl<'a> Shared<'a> {
    pub fn new(tree: &'a typed::Program, options: Options) -> Self {
        let mut program = Program::default();
        program.tables.keywords = tree.range_keywords.iter().copied().map(keyword).collect();
        let files = tree.files.iter().map(|file| SourceFile { name: file.name().into(), built_in: file.is_built_in() });
        program.tables.files = files.collect();
        program.tables.files.push(SourceFile { name: "<checks>".into(), built_in: true });

        let mut captured = FxHashMap::<_, Vec<_>>::default();
        for (id, variable) in (0..).map(VarId).zip(&tree.variables) {
            if let Some(owner) = variable.owner.filter(|_| variable.captured && !is_array(variable.ty)) {
                captured.entry(owner).or_default().push(id);
            }
        }
        Shared {
            tree,
            options,
            program,
            captured,
            instances: Interner::default(),
            globals: FxHashMap::default(),
            tally_lengths: FxHashMap::default(),
            input_numbers: Vec::new(),
            watched: options.watched_line.map_or_else(Vec::new, |line| super::watch::variables_in(tree, line)),
            layouts: FxHashMap::default(),
            constants: FxHashMap::default(),
        }
    }

    /// The number of the layout of a scalar or a struct, or of an array's element.
    pub fn layout(&mut self, ty: typed::Type) -> u32 {
        let element = ty.element().expect("only a call's result can be void");
        *self.layouts.entry(element).or_insert_with(|| {
            self.program
                .tables
                .layouts
                .number(Layout::new(self.tree.scalars(element).into_iter().map(scalar).collect()))
        })
    }

    /// The scalars that make up a value, or an array's element.
    pub fn fields(&mut self, ty: typed::Type) -> &[Scalar] {
        if ty == typed::Type::Void {
            return &[];
        }
        let layout = self.layout(ty);
        self.program.tables.layouts[layout].fields()
    }

    pub fn slot_types(&mut self, ty: typed::Type) -> Vec<Type> {
        self.fields(ty).iter().map(|field| field.slot_type()).collect()
    }

    /// The number of the constant array that holds `data`.
    pub fn constant(&mut self, data: DataId) -> u32 {
        if let Some(&number) = self.constants.get(&data) {
            return number;
        }
        let tree = self.tree;
        let number = self.constant_of(tree[data].element.into(), tree.values(data).map(typed::Value::to_bits));
        self.constants.insert(data, number);
        number
    }

    /// The number of the constant array whose elements have fields with these bits.
    pub fn constant_of(&mut self, ty: typed::Type, bits: impl Iterator<Item = u64>) -> u32 {
        let number = self.layout(ty);
        let layout = &self.program.tables.layouts[number];
        let stride = layout.stride() as usize;
        let mut bytes = Vec::new();
        for (field, bits) in (0..layout.fields().len()).cycle().zip(bits) {
            if field == 0 {
                bytes.resize(bytes.len() + stride, 0);
            }
            let (start, size) =
                (bytes.len() - stride + layout.offsets()[field] as usize, layout.fields()[field].size());
            bytes[start..start + size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        self.program.tables.constants.number(ConstantArray { layout: number, bytes })
    }
}

pub fn scalar(scalar: typed::Scalar) -> Scalar {
    match scalar {
        typed::Scalar::Bool => Scalar::Bool,
        typed::Scalar::Char => Scalar::Char,
        typed::Scalar::Int => Scalar::Int,
        typed::Scalar::Long => Scalar::Long,
        typed::Scalar::Float => Scalar::Float,
        typed::Scalar::Double => Scalar::Double,
    }
}

/// The scalar type of what is one, or an array of them.
pub fn scalar_of(ty: typed::Type) -> Scalar {
    match ty.element() {
        Some(Element::Scalar(element)) => scalar(element),
        _ => unreachable!("the checker allows only scalars here"),
    }
}

pub fn operand(value: typed::Value) -> Operand {
    Operand::constant(scalar(value.ty()).slot_type(), value.to_bits())
}

pub fn keyword(keyword: RangeKeyword) -> Keyword {
    let bound = match keyword.end {
        RangeEnd::Lower => Bound::Lower,
        RangeEnd::Upper => Bound::Upper,
    };
    Keyword { bound, ty: scalar(keyword.ty).slot_type() }
}

pub fn is_array(ty: typed::Type) -> bool {
    matches!(ty, typed::Type::Array(..))
}

/// Runs one level of a recursion whose depth the source decides, on more stack if little is left.
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, level)
}
