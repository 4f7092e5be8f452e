//! A module as a `.cmb` file: magic, version, the tables in order, and a CRC-32 of all that.

use super::wire::{Reader, Wire, WireError};
use super::{Call, ConstantArray, Function, Input, Module, NamedOutput, Site, SourceFile};

/// The first bytes of a module. No source starts with them, as they are not UTF-8.
pub const MAGIC: [u8; 4] = *b"\xC2cmb";

/// The newest version of the module format that this release reads and writes.
pub const FORMAT_VERSION: u32 = 2;

/// Why bytes are not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The magic is missing.
    #[error("this is not a compiled C-- module")]
    NotAModule,
    /// The module has a format version that this release does not know.
    #[error("the module has format version {0}, but this release reads only up to version {FORMAT_VERSION}")]
    UnknownVersion(u32),
    /// The checksum does not match.
    #[error("the module is damaged or cut short: its checksum does not match")]
    Damaged,
    /// The checksum matches, but the contents make no sense.
    #[error("the module is malformed: {found} at byte {offset}")]
    Malformed {
        /// What is wrong.
        found: &'static str,
        /// Where.
        offset: usize,
    },
}

impl Module {
    /// The lowest version that can hold it, and that it is written in. So a module that an earlier release has written
    /// keeps its bytes, by which snapshots and servers know it.
    pub fn format_version(&self) -> u32 {
        let has_axes = self.inputs.iter().any(Input::is_axis) || self.sites.iter().any(|site| site.axis.is_some());
        if has_axes || !self.outputs.is_empty() || self.outputs_form_rows { 2 } else { 1 }
    }

    /// The bytes of a `.cmb` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, self.format_version().to_le_bytes()].concat();
        self.write(&mut bytes);
        if self.format_version() >= 2 {
            let axes = (0_u32..).zip(&self.sites).filter_map(|(number, site)| Some((number, site.axis?)));
            axes.collect::<Vec<_>>().write(&mut bytes);
            self.outputs.write(&mut bytes);
            self.outputs_form_rows.write(&mut bytes);
        }
        crc32fast::hash(&bytes).to_le_bytes().write(&mut bytes);
        bytes
    }

    /// Reads a `.cmb` file. Only the verifier can tell whether the result is fit to run.
    pub fn from_bytes(bytes: &[u8]) -> Result<Module, DecodeError> {
        let rest = bytes.strip_prefix(&MAGIC).ok_or(DecodeError::NotAModule)?;
        let (version, rest) = rest.split_first_chunk().ok_or(DecodeError::Damaged)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(DecodeError::UnknownVersion(version));
        }
        let (tables, checksum) = rest.split_last_chunk::<4>().ok_or(DecodeError::Damaged)?;
        let covered = &bytes[..bytes.len() - checksum.len()];
        if crc32fast::hash(covered).to_le_bytes() != *checksum {
            return Err(DecodeError::Damaged);
        }
        let mut reader = Reader::new(covered, covered.len() - tables.len());
        Module::read_tables(&mut reader, version)
            .map_err(|WireError { found, offset }| DecodeError::Malformed { found, offset })
    }

    fn read_tables(reader: &mut Reader<'_>, version: u32) -> Result<Module, WireError> {
        let mut module = Module::read(reader)?;
        if version >= 2 {
            for (site, axis) in Vec::<(u32, u8)>::read(reader)? {
                module.sites.get_mut(site as usize).ok_or_else(|| reader.error("an axis of no site"))?.axis =
                    Some(axis);
            }
            (module.outputs, module.outputs_form_rows) = Wire::read(reader)?;
        }
        if reader.is_at_end() { Ok(module) } else { Err(reader.error("surplus bytes")) }
    }
}

/// The fields after a `;` came with a later version, which stores them apart.
macro_rules! stored_in_order {
    ($($ty:ident { $($field:ident),+ $(; $($later:ident),+)? })+) => {$(
        impl Wire for $ty {
            fn write(&self, bytes: &mut Vec<u8>) {
                $(self.$field.write(bytes);)+
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
                Ok($ty { $($field: Wire::read(reader)?,)+ $($($later: Default::default()),+)? })
            }
        }
    )+};
}

stored_in_order! {
    Module {
        source_hash, checks_numbers, inputs, keywords, layouts, constants, globals, global_arrays, functions, strings,
        files, sites; outputs, outputs_form_rows
    }
    Input { name, ty, default }
    ConstantArray { layout, bytes }
    SourceFile { name, built_in }
    Site { file, line, procedure, caller; axis }
    NamedOutput { name, scalar, rank, is_tally, group }
    Call { function, arrays, results }
}

/// The sites follow the code as runs: a count of instructions, and their site.
impl Wire for Function {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.site.write(bytes);
        self.locals.write(bytes);
        self.parameters.write(bytes);
        self.arrays.write(bytes);
        self.array_parameters.write(bytes);
        self.results.write(bytes);
        self.code.write(bytes);
        let runs: Vec<_> = self.sites.chunk_by(|a, b| a == b).map(|run| (run.len() as u32, run[0])).collect();
        runs.write(bytes);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        let mut function = Function {
            site: Wire::read(reader)?,
            locals: Wire::read(reader)?,
            parameters: Wire::read(reader)?,
            arrays: Wire::read(reader)?,
            array_parameters: Wire::read(reader)?,
            results: Wire::read(reader)?,
            code: Wire::read(reader)?,
            sites: Vec::new(),
        };
        for (count, site) in Vec::<(u32, u32)>::read(reader)? {
            if count as usize > function.code.len() - function.sites.len() {
                return Err(reader.error("more sites than instructions"));
            }
            function.sites.extend(std::iter::repeat_n(site, count as usize));
        }
        Ok(function)
    }
}
