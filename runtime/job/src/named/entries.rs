//! The entries in the output of a program with named outputs.

use cmm_vm::Value;
use cmm_vm::output::Key;

use crate::output::{Item, Output};
use crate::reduce::END_OF_COMBINATION;

/// An entry of such output. No stretch of it ends within one.
pub enum Entry<'a> {
    /// A key, which has the number of a [result](crate::Job::results), its value, and the value's record.
    Pair(Key, Item<'a>, &'a [u8]),
    /// If inputs are varied: the values of the combination with this number have ended.
    EndOfCombination(u64),
    /// The record of an item that comes from `debug(…)`.
    Debug(&'a [u8]),
}

/// The entries, in order.
pub fn entries(output: Output<'_>) -> impl Iterator<Item = Entry<'_>> {
    let mut items = output.items_with_records();
    std::iter::from_fn(move || {
        Some(match items.next()? {
            (Item::Value(Value::Long(key)), _) => match items.next()? {
                (Item::Value(number), _) if key == END_OF_COMBINATION => Entry::EndOfCombination(number.to_bits()),
                (value, record) => Entry::Pair(Key::from_long(key), value, record),
            },
            (_, record) => Entry::Debug(record),
        })
    })
}
