//! A set-up that the host has run, for a device's microtasks to start from.

use cmm_vm::Machine;
use cmm_vm::snapshot::{ArrayImage, Image};

use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::ArrayRef;

use super::arena::LaneCapacity;

/// The set-up for one combination of inputs.
pub(super) struct HostSetup {
    pub(super) machine: Machine,
    /// The bytes of the parameters that it was started with.
    pub(super) parameters: Vec<u8>,
    pub(super) stage: Stage,
    pub tables: Vec<Table>,
}

impl HostSetup {
    pub fn image(&self) -> Image<'_> {
        self.machine.image()
    }

    /// The image with its tables empty.
    pub fn template(&self) -> Image<'_> {
        let mut image = self.image();
        for table in &self.tables {
            image.arrays[table.index] = ArrayImage::Owned { length: 0, stretches: Vec::new() };
        }
        image
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Running,
    /// The template needs this room.
    Ready(LaneCapacity),
    /// It does not come to its end, or is too large.
    Unusable,
}

/// The place among the image's arrays, the length and the bytes of each table.
pub(super) fn tables<'a>(module: &VerifiedModule, image: &Image<'a>) -> Vec<(usize, u32, &'a [u8])> {
    let globals = (0..module.module().global_arrays.len() as u32).map(ArrayRef::Global);
    let names = globals.chain((0..).map(ArrayRef::Local));
    let tables = image.arrays.iter().zip(names).enumerate().filter_map(|(index, (array, name))| match array {
        ArrayImage::Owned { length: length @ 1.., stretches } if module.setup().keeps(name) => {
            Some((index, *length, stretches[0].1))
        }
        _ => None,
    });
    tables.collect()
}

pub(super) struct Table {
    /// Its place among an image's arrays.
    pub index: usize,
    pub length: u32,
    /// The address of its first word in the shared buffer.
    pub base: u32,
}
