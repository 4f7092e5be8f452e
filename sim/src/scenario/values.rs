//! The kinds of value in a scenario. Each checks itself as it is read, so that a refusal comes with its place.

use std::fmt;

use cmm_job::parse;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// No time, size or number of steps is larger, so that their sums and products stay far from overflow.
const LARGEST: f64 = 1e18;
const LONGEST: f64 = 1e9;

/// A number, a text, a list or a table, as it stands in the file.
enum RawValue<L, T> {
    Number(f64),
    Text(String),
    List(L),
    Table(T),
}

impl<'de, L: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for RawValue<L, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any<L, T>(std::marker::PhantomData<(L, T)>);
        impl<'de, L: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de> for Any<L, T> {
            type Value = RawValue<L, T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number")
            }
            fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
                Ok(RawValue::Number(number as f64))
            }
            fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
                Ok(RawValue::Number(number))
            }
            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(RawValue::Text(text.trim().to_owned()))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                L::deserialize(SeqAccessDeserializer::new(list)).map(RawValue::List)
            }
            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(RawValue::Table)
            }
        }
        deserializer.deserialize_any(Any(std::marker::PhantomData))
    }
}

/// Declares a number with its bounds, and what it makes of a text.
macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $fits:expr, $read:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(super) struct $name(pub f64);

        impl $name {
            fn of<L, T, E: de::Error>(written: RawValue<L, T>) -> Result<Self, E> {
                let number = match written {
                    RawValue::Number(number) => Some(number),
                    RawValue::Text(text) => $read(text.as_str()),
                    RawValue::List(_) | RawValue::Table(_) => None,
                };
                number.filter($fits).map($name).ok_or_else(|| E::custom(concat!("expected ", $expected)))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $name::of(RawValue::<de::IgnoredAny, de::IgnoredAny>::deserialize(deserializer)?)
            }
        }
    };
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok()
}

fn seconds(text: &str) -> Option<f64> {
    parse::time(text).ok().map(|time| time.as_secs_f64())
}

fn bytes(text: &str) -> Option<f64> {
    parse::size(text).ok().map(|bytes| bytes as f64)
}

/// Bits are counted in thousands, as networks are sold.
fn bytes_per_second(text: &str) -> Option<f64> {
    let lower = text.to_ascii_lowercase();
    let bare = lower.strip_suffix("/s").unwrap_or(&lower);
    if let Some(size) = text.strip_suffix("ps").filter(|size| size.ends_with('B')) {
        return bytes(size);
    }
    let Some(bits) = bare.strip_suffix("bit").or(bare.strip_suffix("bps").filter(|_| !text.contains('B'))) else {
        // `100Mb/s` and `100MBPS` may mean either.
        return bytes(bare).filter(|_| !text.contains('b'));
    };
    let units = [("k", 1e3), ("m", 1e6), ("g", 1e9), ("t", 1e12), ("", 1.0)];
    units.iter().find_map(|(suffix, unit)| Some(number(bits.strip_suffix(suffix)?.trim())? * unit / 8.0))
}

fn share(text: &str) -> Option<f64> {
    Some(number(text.strip_suffix('%')?.trim())? / 100.0)
}

quantity!(
    Count,
    "a whole number from 1 to 1e18",
    |count| (1.0..=LARGEST).contains(count) && count.fract() == 0.0,
    number
);
quantity!(Index, "a whole number from 0", |index| *index >= 0.0 && index.fract() == 0.0, number);
quantity!(Steps, "a number of steps from 1 to 1e18", |steps| (1.0..=LARGEST).contains(steps), number);
quantity!(Sigma, "a number from 0 to 5", |sigma| (0.0..=5.0).contains(sigma), number);
quantity!(Percent, "a percentage from 1 to 100", |percent| (1.0..=100.0).contains(percent), |text: &str| number(
    text.trim_end_matches('%')
));
quantity!(Share, "a share from 0 to 1, such as 0.1 or \"10%\"", |share| (0.0..=1.0).contains(share), share);
quantity!(Size, "bytes up to 1e15, or a text such as \"64M\"", |size| (0.0..=1e15).contains(size), bytes);
quantity!(
    Time,
    "seconds from 0 to 1e9, or a text such as \"20ms\" or \"2h\"",
    |time| (0.0..=LONGEST).contains(time),
    seconds
);
quantity!(
    /// A time that may never come.
    Wait,
    "seconds from 0 to 1e9, a text such as \"20ms\" or \"2h\", or inf",
    |time| (0.0..=LONGEST).contains(time) || *time == f64::INFINITY,
    |text: &str| seconds(text).or(number(text))
);
quantity!(
    Interval,
    "seconds from 0.001 to 1e9, or a text such as \"2h\"",
    |time| (1e-3..=LONGEST).contains(time),
    seconds
);
quantity!(
    Bandwidth,
    "bytes per second from 1, or a text such as \"10MB/s\" or \"100Mbit\"",
    |rate| *rate >= 1.0,
    bytes_per_second
);

/// One time, or any between two.
#[derive(Clone, Copy)]
pub(super) struct TimeRange(pub f64, pub f64);

impl<'de> Deserialize<'de> for TimeRange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match RawValue::<Vec<Time>, de::IgnoredAny>::deserialize(deserializer)? {
            RawValue::List(times) => match times[..] {
                [Time(first), Time(last)] if first <= last => Ok(TimeRange(first, last)),
                _ => Err(de::Error::custom("expected a time, or an earliest and a latest")),
            },
            other => Time::of(other).map(|Time(time)| TimeRange(time, time)),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "distribution", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Distribution {
    Uniform { min: Steps, max: Steps },
    Exponential { mean: Steps },
    Lognormal { mean: Steps, sigma: Sigma },
}

/// What each microtask costs.
pub(super) enum CostModel {
    /// The job is cut into so many equal parts, whose microtasks take these steps each.
    Profile(Vec<Steps>),
    Drawn(Distribution),
}

impl<'de> Deserialize<'de> for CostModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match RawValue::<Vec<Steps>, Distribution>::deserialize(deserializer)? {
            RawValue::List(steps) if steps.is_empty() => Err(de::Error::custom("the list is empty")),
            RawValue::List(steps) => Ok(CostModel::Profile(steps)),
            RawValue::Table(Distribution::Uniform { min, max }) if min.0 > max.0 => {
                Err(de::Error::custom("`min` is above `max`"))
            }
            RawValue::Table(distribution) => Ok(CostModel::Drawn(distribution)),
            other => Steps::of(other).map(|steps| CostModel::Profile(vec![steps])),
        }
    }
}

/// The name of a file, or what it would hold.
pub(super) enum FileOr<L> {
    File(String),
    Inline(L),
}

impl<'de, L: Deserialize<'de>> Deserialize<'de> for FileOr<L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match RawValue::<L, de::IgnoredAny>::deserialize(deserializer)? {
            RawValue::Text(name) => Ok(FileOr::File(name)),
            RawValue::List(list) => Ok(FileOr::Inline(list)),
            _ => Err(de::Error::custom("expected a file's name, or a list")),
        }
    }
}
