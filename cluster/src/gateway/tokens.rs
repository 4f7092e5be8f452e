//! The secrets in a gateway's links, and the file that keeps them from one start to the next.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::common::{create_private_file, new_id};
use crate::error::Error;

const MIN_LENGTH: usize = 16;

/// Each opens one thing, and no other.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    /// The page on which a visitor helps.
    pub help: String,
    /// The view of the fleet, which shows the visitors' addresses.
    pub view: String,
    /// `/invoke`.
    pub invoke: String,
}

impl Tokens {
    /// New ones, of 128 bits each.
    pub fn random() -> Tokens {
        let [help, view, invoke] = [(); 3].map(|()| new_id().to_string());
        Tokens { help, view, invoke }
    }

    /// Those in a file, which is made if it is not there.
    pub fn kept_in(path: &Path) -> Result<Tokens, Error> {
        match std::fs::read(path) {
            Ok(bytes) => Tokens::parse(&bytes).map_err(|cause| Error::Tokens { path: path.into(), cause }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let tokens = Tokens::random();
                let text = serde_json::to_string_pretty(&tokens).expect("they are texts") + "\n";
                create_private_file(path, text.as_bytes())
                    .map_err(|cause| Error::Write { path: path.into(), cause })?;
                Ok(tokens)
            }
            Err(cause) => Err(Error::File { path: path.into(), cause }),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Tokens, String> {
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        // The library's own message could repeat a token.
        let tokens: Tokens = serde_json::from_slice(json).map_err(|error| {
            format!("line {}: expected a JSON object in UTF-8 with the texts `help`, `view` and `invoke`", error.line())
        })?;
        let Tokens { help, view, invoke } = &tokens;
        let is_sound =
            |token: &&String| token.len() >= MIN_LENGTH && token.bytes().all(|it| it.is_ascii_alphanumeric());
        if !([help, view, invoke].iter().all(is_sound) && help != view && help != invoke && view != invoke) {
            return Err(format!(
                "the three tokens must differ, and each must be {MIN_LENGTH} or more letters and digits"
            ));
        }
        Ok(tokens)
    }
}

/// It takes as long wherever the two differ.
pub(super) fn is_same(given: &str, token: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(token.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = include_str!("../../../tests/fixtures/gateway-1.tokens");

    #[test]
    fn a_released_file_opens_also_after_an_editor_has_saved_it() {
        for text in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
            assert_eq!(Tokens::parse(text.as_bytes()).unwrap().view, "b".repeat(32));
        }
    }

    #[test]
    fn short_equal_and_missing_tokens_are_refused() {
        let view = "b".repeat(32);
        for text in [FILE.replace(&view, "b"), FILE.replace(&view, &"a".repeat(32)), FILE.replace("view", "x"), view] {
            assert!(Tokens::parse(text.as_bytes()).is_err_and(|cause| !cause.contains("bbb")), "{text}");
        }
    }
}
