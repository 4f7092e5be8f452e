//! A swarm's key, and the file that holds it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::common::{KEY_PREFIX, create_private_file, random_bytes};
use crate::error::Error;

/// No key's file is longer.
const MAX_FILE_BYTES: u64 = 4 << 10;

/// It has no `Debug`, and only keys that are derived from it leave this type.
pub(super) struct SwarmKey([u8; 32]);

/// Writes a new key to a new file, which only its owner can read.
pub fn create_key(path: &Path) -> Result<(), Error> {
    let digits = blake3::Hash::from(random_bytes());
    let text = format!("# Whoever has this file can join the swarm, so keep it secret.\n{KEY_PREFIX}{digits}\n");
    create_private_file(path, text.as_bytes()).map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => Error::KeyExists(path.into()),
        _ => Error::Write { path: path.into(), cause },
    })
}

impl SwarmKey {
    /// The key in a file, and a warning if others can read that.
    pub fn read(path: &Path) -> Result<(SwarmKey, Option<String>), Error> {
        let name = path.to_string_lossy();
        if name.contains(KEY_PREFIX) || (blake3::Hash::from_hex(&*name).is_ok() && !path.exists()) {
            return Err(Error::KeyAsPath);
        }
        let unreadable = |cause| Error::File { path: path.into(), cause };
        let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        // An editor may have saved it in UTF-16.
        let mut text = encoding_rs_io::DecodeReaderBytes::new((&file).take(MAX_FILE_BYTES));
        text.read_to_end(&mut bytes).map_err(unreadable)?;
        let key = SwarmKey::parse(&String::from_utf8_lossy(&bytes)).ok_or_else(|| Error::NoKey(path.into()))?;
        let warning = || format!("other users can read the swarm's key; run: chmod 600 {}", path.display());
        Ok((key, is_open_to_others(&file).then(warning)))
    }

    /// There is none unless the text has exactly one. The rest of it is free.
    fn parse(text: &str) -> Option<SwarmKey> {
        let text = text.to_ascii_lowercase();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut keys = lines.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix(KEY_PREFIX));
        let digits = keys.next().filter(|_| keys.next().is_none())?;
        Some(SwarmKey(blake3::Hash::from_hex(digits).ok()?.into()))
    }

    /// A key for one purpose, which shows nothing of this one or of those for other purposes.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.0)
    }
}

#[cfg(unix)]
fn is_open_to_others(file: &File) -> bool {
    use std::os::unix::fs::PermissionsExt;
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn is_open_to_others(_: &File) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl AsRef<[u8]>) -> Option<[u8; 32]> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        SwarmKey::read(file.path()).ok().map(|(key, _)| key.0)
    }

    #[test]
    fn a_key_survives_mail_and_editors() {
        let text = format!("# A comment.\n{KEY_PREFIX}{}\n", "ab".repeat(32));
        let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants = [text.replace('\n', " \r\n\r\n"), text.to_uppercase(), format!("\u{feff}{}", &text[13..])];
        for bytes in variants.map(String::into_bytes).into_iter().chain([wide, text.trim_end().into()]) {
            assert_eq!(read(&bytes), Some([0xab; 32]), "{bytes:?}");
        }
    }

    #[test]
    fn a_file_with_no_key_or_two_is_refused() {
        let line = format!("{KEY_PREFIX}{}\n", "ab".repeat(32));
        let accented = format!("{KEY_PREFIX}a{}a", "é".repeat(31));
        for text in [String::new(), line[..line.len() - 2].into(), line.repeat(2), format!("# {line}"), accented] {
            assert_eq!(read(&text), None, "{text}");
        }
    }
}
