//! The encoding of x86-64 instructions. A vector opcode is given once, and serves both the VEX and the EVEX prefix.

/// A register's number within its kind.
pub(super) type Register = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Memory {
    pub base: Register,
    /// A register and its scale. In a gather it is a vector.
    pub index: Option<(Register, u8)>,
    pub offset: i32,
}

/// The operand that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Register(Register),
    Memory(Memory),
}

/// The legacy prefix that is part of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prefix {
    None,
    X66,
    XF3,
    XF2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Map {
    X0F = 1,
    X0F38,
    X0F3A,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Opcode {
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    pub w: bool,
}

/// The length of a vector instruction, as the prefixes number it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    X,
    Y,
    Z,
}

/// The mask register of an EVEX instruction, of which 0 means none, and whether it zeroes the other elements.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Masking {
    pub register: Register,
    pub zeroes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(usize);

#[derive(Default)]
pub(super) struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<usize>,
    /// The ends of the 32-bit distances to labels.
    references: Vec<(usize, Label)>,
}

fn bit(register: Register, position: u8) -> u8 {
    register >> position & 1
}

/// The fourth bits of the index and the base, or the fifth and fourth of a register.
fn extensions(place: Place) -> (u8, u8) {
    match place {
        Place::Register(register) => (bit(register, 4), bit(register, 3)),
        Place::Memory(Memory { base, index, .. }) => (index.map_or(0, |(index, _)| bit(index, 3)), bit(base, 3)),
    }
}

impl Assembler {
    pub fn finish(mut self) -> Vec<u8> {
        for &(end, Label(label)) in &self.references {
            let distance = self.labels[label] as i32 - end as i32;
            self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, Label(label): Label) {
        self.labels[label] = self.bytes.len();
    }

    /// An instruction that ends with the distance to a label.
    pub fn refer(&mut self, opcode: &[u8], label: Label) {
        self.bytes(opcode);
        self.bytes(&[0; 4]);
        self.references.push((self.bytes.len(), label));
    }

    /// The ModRM byte and what follows it. A displacement of one byte counts in units, if it has a known one.
    fn operands(&mut self, register: Register, place: Place, unit: Option<i32>) {
        let register = (register & 7) << 3;
        let Memory { base, index, offset } = match place {
            Place::Register(other) => return self.bytes.push(0xC0 | register | other & 7),
            Place::Memory(memory) => memory,
        };
        let short = unit.filter(|unit| offset % unit == 0).and_then(|unit| i8::try_from(offset / unit).ok());
        let mode = if short.is_some() { 0x40 } else { 0x80 };
        match index {
            Some((index, scale)) => {
                self.bytes(&[mode | register | 4, (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7]);
            }
            None if base & 7 == 4 => self.bytes(&[mode | register | 4, 0x24]),
            None => self.bytes.push(mode | register | base & 7),
        }
        match short {
            Some(short) => self.bytes.push(short as u8),
            None => self.bytes(&offset.to_le_bytes()),
        }
    }

    /// An instruction on general registers, of 64 bits if `is_wide` is set.
    pub fn general(&mut self, is_wide: bool, opcode: &[u8], register: Register, place: Place) {
        let (x, b) = extensions(place);
        self.bytes.push(0x40 | u8::from(is_wide) << 3 | bit(register, 3) << 2 | x << 1 | b);
        self.bytes(opcode);
        self.operands(register, place, Some(1));
    }

    /// `source` is the operand that the prefix holds, or 0 if the instruction has none.
    pub fn vex(&mut self, opcode: Opcode, length: Length, register: Register, source: Register, place: Place) {
        let (x, b) = extensions(place);
        let first = (bit(register, 3) << 7 | x << 6 | b << 5) ^ 0xE0 | opcode.map as u8;
        let second = u8::from(opcode.w) << 7 | (!source & 15) << 3 | (length as u8) << 2 | opcode.prefix as u8;
        self.bytes(&[0xC4, first, second, opcode.byte]);
        self.operands(register, place, Some(1));
    }

    /// `unit` is the size of the operand in memory, if the caller knows it. In a gather, the fifth bit of `source` is
    /// that of the index.
    pub fn evex(
        &mut self,
        (opcode, length, masking): (Opcode, Length, Masking),
        (register, source, place): (Register, Register, Place),
        unit: Option<i32>,
    ) {
        let (x, b) = extensions(place);
        let first = (bit(register, 3) << 7 | x << 6 | b << 5 | bit(register, 4) << 4) ^ 0xF0 | opcode.map as u8;
        let second = u8::from(opcode.w) << 7 | (!source & 15) << 3 | 4 | opcode.prefix as u8;
        let third = u8::from(masking.zeroes) << 7 | (length as u8) << 5 | (bit(source, 4) ^ 1) << 3 | masking.register;
        self.bytes(&[0x62, first, second, third, opcode.byte]);
        self.operands(register, place, unit);
    }
}
