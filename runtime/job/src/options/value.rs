//! The values of options, from text and back to it.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fmt;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::range::RangeOption;
use crate::engine::Engine;
use crate::name::Name;
use crate::number::Number;
use crate::output::Columns;
use crate::reduce::Statistics;

/// A text that may hold a password, and that `Debug` therefore does not show.
#[derive(Clone)]
pub struct Secret(pub String);

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Secret, Infallible> {
        Ok(Secret(text.to_owned()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

/// What an option's reader takes. Only a path need not be Unicode.
pub(super) trait Argument<'a>: Sized {
    fn read(value: &'a OsStr) -> Result<Self, String>;
}

impl<'a> Argument<'a> for &'a OsStr {
    fn read(value: &'a OsStr) -> Result<Self, String> {
        Ok(value)
    }
}

impl<'a> Argument<'a> for &'a str {
    fn read(value: &'a OsStr) -> Result<Self, String> {
        value.to_str().ok_or_else(|| "expected a text in UTF-8".to_owned())
    }
}

pub(super) fn path(value: &OsStr) -> Result<PathBuf, &'static str> {
    if value.is_empty() { Err("expected the name of a file") } else { Ok(value.into()) }
}

pub(super) fn text(value: &str) -> Result<String, Infallible> {
    Ok(value.to_owned())
}

pub(super) fn zone(value: &str) -> Result<String, String> {
    value.parse::<Name>().map(|_| value.to_owned())
}

/// Addresses between commas or spaces.
pub(super) fn peers(value: &str) -> Result<Vec<String>, &'static str> {
    let is_address = |address: &String| {
        let Some((host, port)) = address.rsplit_once(':') else { return false };
        let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        (address.parse::<SocketAddr>().is_ok() || (is_name && !host.is_empty())) && port.parse::<NonZeroU16>().is_ok()
    };
    let addresses: Vec<_> = value.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_owned).collect();
    if addresses.is_empty() || !addresses.iter().all(is_address) {
        return Err("expected HOST:PORT, as a provider prints it, such as 192.0.2.7:4711 or [2001:db8::7]:4711");
    }
    Ok(addresses)
}

/// The type of an option's field.
pub(super) trait OptionValue {
    /// The text that gives this value, unless it stands for an option that has not been given.
    fn to_text(&self) -> Option<String>;
}

impl OptionValue for bool {
    fn to_text(&self) -> Option<String> {
        self.then(|| "true".to_owned())
    }
}

impl OptionValue for Vec<Statistics> {
    fn to_text(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.iter().map(Statistics::to_string).collect::<Vec<_>>().join(","))
    }
}

impl OptionValue for Vec<String> {
    fn to_text(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.join(","))
    }
}

impl OptionValue for Option<Columns> {
    fn to_text(&self) -> Option<String> {
        self.as_ref().map(|columns| match columns {
            Columns::Count(count) => count.to_string(),
            Columns::Named(names) => names.join(","),
        })
    }
}

impl OptionValue for Option<Duration> {
    fn to_text(&self) -> Option<String> {
        self.map(|time| format!("{}s", time.as_secs_f64()))
    }
}

impl OptionValue for Option<PathBuf> {
    fn to_text(&self) -> Option<String> {
        self.as_ref().map(|path| path.to_string_lossy().into_owned())
    }
}

impl OptionValue for Option<Secret> {
    fn to_text(&self) -> Option<String> {
        self.as_ref().map(|secret| secret.0.clone())
    }
}

macro_rules! as_displayed {
    ($($type:ty),+) => {$(
        impl OptionValue for Option<$type> {
            fn to_text(&self) -> Option<String> {
                self.as_ref().map(ToString::to_string)
            }
        }
    )+};
}

as_displayed!(bool, u64, usize, NonZeroU32, NonZeroUsize, String, Number, RangeOption, Engine);
