//! Finds what separates the cells of a table, from its first rows.

use super::notation::{is_number, is_word};

/// What stands between the cells of a row. Where a row has several, the later in this list is the separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Separator {
    /// There is one column.
    None,
    /// Any number of spaces.
    Spaces,
    Comma,
    Bar,
    Tab,
    Semicolon,
}

const BY_RANK: [Separator; 5] =
    [Separator::Semicolon, Separator::Tab, Separator::Bar, Separator::Comma, Separator::Spaces];

impl Separator {
    /// Decides for a table of numbers. Titles may hold any punctuation, so rows of numbers without words decide if
    /// there are any, and else the last row does.
    pub fn of_table(start: &[u8]) -> Separator {
        let start = String::from_utf8_lossy(start);
        let is_numeric = |row: &&str| {
            let parts = || row.split([',', ';', '|', '\t', ' ', '"']);
            parts().any(is_number) && !parts().any(is_word)
        };
        Separator::declared(&start)
            .or_else(|| rows(&start).filter(is_numeric).map(Separator::of_row).max())
            .unwrap_or_else(|| rows(&start).next_back().map_or(Separator::None, Separator::of_row))
    }

    /// Decides for a table whose cells may hold any text: the separator stands beside the column's name, and in most
    /// of the rows below.
    pub fn of_column(start: &[u8], name: &str) -> Separator {
        let (text, name) = (String::from_utf8_lossy(start).to_lowercase(), name.trim().to_lowercase());
        let beside_name = |row: &str| row.contains(&name).then(|| row.replacen(&name, "_", 1));
        let runs_through = |separator: &Separator| {
            let mut rows = rows(&text);
            rows.any(|row| beside_name(row).is_some_and(|row| separator.stands_in(&row)))
                && rows.map(|row| if separator.stands_in(row) { 1 } else { -1 }).sum::<i32>() >= 0
        };
        let first_named = || rows(&text).filter_map(beside_name).map(|row| Separator::of_row(&row));
        Separator::declared(&text)
            .or_else(|| BY_RANK.into_iter().find(runs_through))
            .or_else(|| first_named().find(|separator| *separator == Separator::None).or_else(|| first_named().max()))
            .unwrap_or_else(|| Separator::of_table(start))
    }

    /// Excel reads and writes a first line such as `sep=;`.
    fn declared(text: &str) -> Option<Separator> {
        let row = rows(text).next()?.trim_matches('"').strip_prefix("sep=")?;
        Some(Separator::of_row(row)).filter(|separator| *separator != Separator::None)
    }

    fn of_row(row: &str) -> Separator {
        BY_RANK.into_iter().find(|separator| separator.stands_in(row)).unwrap_or(Separator::None)
    }

    fn stands_in(self, row: &str) -> bool {
        let is_padding = self == Separator::Tab && row.contains(",\t");
        let row = if self == Separator::Spaces { row.trim() } else { row };
        !is_padding && row.split('"').step_by(2).any(|unquoted| unquoted.as_bytes().contains(&self.byte()))
    }

    pub fn byte(self) -> u8 {
        match self {
            // No text holds this byte.
            Separator::None => 0,
            Separator::Spaces => b' ',
            Separator::Comma => b',',
            Separator::Bar => b'|',
            Separator::Tab => b'\t',
            Separator::Semicolon => b';',
        }
    }
}

fn rows(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(['\n', '\r']).filter(|row| !row.trim().is_empty())
}
