//! The name of a provider or a zone.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Three times as many still fit the name of a NATS stream.
const MAX_BYTES: usize = 64;

/// The name of a provider or a zone: any short text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// As it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Name, String> {
        match text.len() {
            1..=MAX_BYTES => Ok(Name(text)),
            _ => Err(format!("expected a name of 1 to {MAX_BYTES} bytes")),
        }
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Name, String> {
        Name::try_from(text.to_owned())
    }
}

/// With its control codes escaped, so that it cannot steer a terminal or forge a line.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |character: char| match character.is_control() {
            true => character.escape_debug().to_string(),
            false => character.to_string(),
        };
        f.pad(&self.0.chars().map(escaped).collect::<String>())
    }
}
