//! A job's output as a sink receives it: the VM's [record stream](cmm_vm::output), with two more kinds of record.

use cmm_vm::Value;
use cmm_vm::bytecode::DebugMark;
use cmm_vm::output::{Record, Records};

/// The tags of a 128-bit integer and of a microtask's 64-bit number, which the VM's own records leave free.
const WIDE_TAG: u8 = 7;
const MICROTASK_TAG: u8 = 15;

/// How the output is grouped into rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Columns {
    /// So many values make a row.
    Count(usize),
    /// A row has a value for each of these names, all from one microtask.
    Named(Vec<String>),
}

impl Columns {
    /// How many values make a row.
    pub fn count(&self) -> usize {
        match self {
            Columns::Count(count) => *count,
            Columns::Named(names) => names.len(),
        }
    }
}

/// An entry of the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    /// A scalar. A reduction gives `long` and `double`, after the combination's values in their own types.
    Value(Value),
    /// A sum or count that does not fit a `long`.
    Wide(i128),
    /// A text.
    Text(&'a [u8]),
    /// The microtask that the debug items after it come from. It may be repeated.
    Microtask(u64),
    /// A scalar from `debug(…)`.
    DebugValue(Value),
    /// A text from `debug(…)`.
    DebugText(&'a [u8]),
    /// Punctuation from `debug(…)`, and the number of its site in the module. Stored output can hold any number.
    DebugMark(DebugMark, u32),
}

/// A stretch of output, in whole items. It may start and end in the middle of a row.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a>(pub(crate) &'a [u8]);

impl<'a> Output<'a> {
    /// Takes bytes from [`Output::as_bytes`], or several joined, if they are whole items.
    pub fn from_bytes(bytes: &'a [u8]) -> Option<Output<'a>> {
        let mut items = Output(bytes).items();
        items.by_ref().for_each(drop);
        items.0.rest().is_empty().then_some(Output(bytes))
    }

    /// Takes bytes that are known to be such. Reading ends where they are not.
    pub fn from_joined(bytes: &'a [u8]) -> Output<'a> {
        Output(bytes)
    }

    /// The stored form, which every later release reads.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The record of each item that does not come from `debug(…)`, in order.
    pub fn records_of_values(self) -> impl Iterator<Item = &'a [u8]> {
        self.items_with_records()
            .filter(|(item, _)| matches!(item, Item::Value(_) | Item::Wide(_) | Item::Text(_)))
            .map(|(_, record)| record)
    }

    /// Each item with its record, in order.
    pub(crate) fn items_with_records(self) -> impl Iterator<Item = (Item<'a>, &'a [u8])> {
        let mut items = self.items();
        std::iter::from_fn(move || {
            let before = items.rest();
            Some((items.next()?, &before[..before.len() - items.rest().len()]))
        })
    }

    /// The items, in order.
    pub fn items(self) -> Items<'a> {
        Items(Records::new(self.0))
    }
}

/// The items of an [`Output`].
#[derive(Clone, Debug)]
pub struct Items<'a>(Records<'a>);

impl<'a> Items<'a> {
    /// The bytes not yet read.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0.rest()
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        Some(match self.0.next() {
            Some(Record::Value(value)) => Item::Value(value),
            Some(Record::Text(text)) => Item::Text(text),
            Some(Record::DebugValue(value)) => Item::DebugValue(value),
            Some(Record::DebugText(text)) => Item::DebugText(text),
            Some(Record::DebugMark(mark, site)) => Item::DebugMark(mark, site),
            None => {
                let (item, rest) = own_record(self.0.rest())?;
                self.0 = Records::new(rest);
                item
            }
        })
    }
}

#[cold]
fn own_record(stream: &[u8]) -> Option<(Item<'_>, &[u8])> {
    match stream.split_first()? {
        (&WIDE_TAG, body) => {
            body.split_first_chunk().map(|(bytes, rest)| (Item::Wide(i128::from_le_bytes(*bytes)), rest))
        }
        (&MICROTASK_TAG, body) => {
            body.split_first_chunk().map(|(bytes, rest)| (Item::Microtask(u64::from_le_bytes(*bytes)), rest))
        }
        _ => None,
    }
}

/// Appends an [`Item::Microtask`] to a stream.
pub(crate) fn write_microtask(microtask: u64, stream: &mut Vec<u8>) {
    stream.push(MICROTASK_TAG);
    stream.extend_from_slice(&microtask.to_le_bytes());
}

/// Appends an integer to a stream, as a `long` if it fits.
pub(crate) fn write_integer(value: i128, stream: &mut Vec<u8>) {
    match i64::try_from(value) {
        Ok(value) => Record::Value(Value::Long(value)).write(stream),
        Err(_) => {
            stream.push(WIDE_TAG);
            stream.extend_from_slice(&value.to_le_bytes());
        }
    }
}
