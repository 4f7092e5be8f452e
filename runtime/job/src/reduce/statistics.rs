//! One item of the option `reduce`, as it is written.

use std::fmt;
use std::str::FromStr;

use super::reducer::Reducer;
use crate::text::ParseError;

/// The reducers for a column, for a named output, or for all: `mean+stderr` or `price=mean+stderr`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// The output or the column that they are for, if that is said.
    pub name: Option<String>,
    /// One or more.
    pub reducers: Vec<Reducer>,
}

impl From<Reducer> for Statistics {
    fn from(reducer: Reducer) -> Statistics {
        Statistics { name: None, reducers: vec![reducer] }
    }
}

impl FromStr for Statistics {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Statistics, ParseError> {
        // The `=` of a range that includes its end comes after a `:`.
        let named = text.split_once('=').filter(|(name, _)| !name.contains(':'));
        let list = named.map_or(text, |(_, list)| list);
        // In a number such as `1e+3` no letter follows the `+`.
        let is_joint = |&at: &usize| !list[at + 1..].starts_with(|next: char| next.is_ascii_digit() || next == '.');
        let (mut reducers, mut start) = (Vec::new(), 0);
        for end in list.match_indices('+').map(|(at, _)| at).filter(is_joint).chain([list.len()]) {
            reducers.push(list[start..end].parse()?);
            start = end + 1;
        }
        Ok(Statistics { name: named.map(|(name, _)| name.trim().to_owned()), reducers })
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}="))?;
        f.write_str(&self.reducers.iter().map(Reducer::to_string).collect::<Vec<_>>().join("+"))
    }
}
