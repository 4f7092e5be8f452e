//! Reads and writes the little-endian words of a device's buffers in plain bytes.

/// The word with this index.
#[inline]
pub(crate) fn get(bytes: &[u8], index: u32) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index as usize])
}

/// The two words from this index on.
#[inline]
pub(crate) fn get_wide(bytes: &[u8], index: u32) -> u64 {
    u64::from(get(bytes, index + 1)) << 32 | u64::from(get(bytes, index))
}

#[inline]
pub(crate) fn set(bytes: &mut [u8], index: u32, word: u32) {
    bytes.as_chunks_mut().0[index as usize] = word.to_le_bytes();
}

pub(crate) fn set_wide(bytes: &mut [u8], index: u32, value: u64) {
    set(bytes, index, value as u32);
    set(bytes, index + 1, (value >> 32) as u32);
}

/// The bytes of these words.
pub(crate) fn pack(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The bytes that so many words take.
#[inline]
pub(crate) const fn size(words: u32) -> usize {
    words as usize * 4
}
