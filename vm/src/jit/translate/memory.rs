//! Loads and stores, each marked with the kind of memory that it touches, so that Cranelift can tell them apart.

use cranelift_codegen::ir::{self as clif, AliasRegionData, InstBuilder, MemFlagsData, Value, types};

use super::Translator;
use crate::jit::passes;

/// The offset of a field of the state.
macro_rules! field {
    ($($name:ident).+) => {
        std::mem::offset_of!(crate::state::State, $($name).+) as i32
    };
}
pub(super) use field;

pub(super) struct Areas {
    /// The state's own fields, and the spill buffer.
    pub state: MemFlagsData,
    /// The globals and parameters.
    pub cells: MemFlagsData,
    /// The slots of the region's frame.
    pub frame: MemFlagsData,
    /// The addresses and lengths of arrays.
    pub shapes: MemFlagsData,
    pub elements: MemFlagsData,
    pub output: MemFlagsData,
    /// No memory at all: see [`Translator::anchor`].
    anchors: MemFlagsData,
}

impl Areas {
    pub fn new(function: &mut clif::Function) -> Areas {
        let mut user_id = 0;
        let mut area = |name: &'static str| {
            user_id += 1;
            let region = function.dfg.alias_regions.insert(AliasRegionData { user_id, description: name.into() });
            MemFlagsData::new().with_notrap().with_alias_region(Some(region))
        };
        Areas {
            state: area("state"),
            cells: area("cells"),
            frame: area("frame"),
            shapes: area("shapes"),
            elements: area("elements"),
            output: area("output"),
            anchors: area(passes::ANCHORS),
        }
    }
}

/// For memory that does not change while machine code runs, and can always be read.
pub(super) const FIXED: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();

impl Translator<'_> {
    /// The state's address, without keeping a register for it.
    pub(super) fn pinned_state(&mut self) -> Value {
        self.b.ins().get_pinned_reg(types::I64)
    }

    /// A word of the state that does not change while machine code runs.
    pub(super) fn fixed(&mut self, field: i32) -> Value {
        self.b.ins().load(types::I64, FIXED, self.state, field)
    }

    pub(super) fn load_state(&mut self, state: Value, field: i32) -> Value {
        self.b.ins().load(types::I64, self.areas.state, state, field)
    }

    pub(super) fn store_state(&mut self, state: Value, field: i32, value: Value) {
        self.b.ins().store(self.areas.state, value, state, field);
    }

    /// Has a value computed by here. Cranelift's optimiser would put that off until the value is needed, and keep all its
    /// operands instead. The anchor is a store, which [`passes`] takes out again.
    pub(super) fn anchor(&mut self, value: Value) {
        let (nowhere, distinct) = (self.word(0), value.as_u32() as i32);
        self.b.ins().store(self.areas.anchors, value, nowhere, distinct);
    }

    pub(super) fn word(&mut self, value: u64) -> Value {
        self.b.ins().iconst(types::I64, value as i64)
    }

    /// The address of the word with this number from `base` on, as a register and a displacement.
    pub(super) fn nth_word(&mut self, base: Value, index: usize) -> (Value, i32) {
        let offset = index as i64 * size_of::<u64>() as i64;
        i32::try_from(offset).map_or_else(|_| (self.b.ins().iadd_imm_s(base, offset), 0), |offset| (base, offset))
    }
}
