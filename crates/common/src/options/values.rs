//! The values of options that are more than text.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use fileset_probe::Way;
use serde::{Deserialize, Serialize};

/// Gives a type that parses and prints the same form in serde.
macro_rules! as_text {
    ($($name:ty),+) => {$(
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

as_text!(Size, Period, Percent, Format, Address, Paging);

/// How a fileset's pages reach memory: `resident`, `whole`, `advised` or `swept`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paging(#[doc(hidden)] pub Way);

impl FromStr for Paging {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Way::NAMED.iter().find(|(name, _)| *name == text);
        let choices = || format!("choose from {}", Way::NAMED.map(|(name, _)| name).join(", "));
        named.map(|&(_, way)| Self(way)).ok_or_else(choices)
    }
}

impl fmt::Display for Paging {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(Way::NAMED[self.0 as usize].0)
    }
}

/// A number of bytes, written `65536`, `256M`, `256MiB` or `1.5GB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.trim().parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.as_u64())).map_err(|_| "write a size such as 256M or 1GiB".into())
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A length of time, written `100ms`, `90s`, `2h` or `1d 12h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let period = humantime::parse_duration(text.trim()).map(Self);
        period.map_err(|_| "write a time with its unit, such as 100ms, 90s, 2h or 7d".into())
    }
}

impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(out)
    }
}

/// A share out of 100, written `5` or `5%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Percent(pub f64);

impl Percent {
    /// The share that `part` is of `whole`, if that is more than this.
    #[doc(hidden)]
    pub fn exceeded_by(self, part: u64, whole: u64) -> Option<Self> {
        let share = part as f64 * 100.0 / whole as f64;
        (share > self.0).then_some(Self((share * 100.0).ceil() / 100.0))
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = text.trim().trim_end_matches('%').trim_end().parse().ok();
        let share = share.filter(|share| (0.0..=100.0).contains(share));
        share.map(Self).ok_or_else(|| "write a percentage from 0 to 100".into())
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}%", self.0)
    }
}

/// A file format, by its name: `"parquet".parse()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format(pub(crate) fileset_tables::Format);

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error| format!("{error}"))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A database URL. It prints, and serialises, as its scheme alone, so no password leaks.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(String);

impl Address {
    /// Any scheme but a store's or the web's counts, so that a mistyped URL is never shown as a
    /// missing file.
    #[doc(hidden)]
    pub fn of_path(path: &Path) -> Option<Self> {
        let is_url = |text: &&str| fileset_fallback::is_url(text) || text.contains("://");
        path.to_str().filter(is_url).filter(|text| !fileset_values::is_remote(text)).map(Self::from)
    }

    /// The URL itself, which must not be shown.
    #[doc(hidden)]
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Address {
    fn from(url: &str) -> Self {
        Self(url.to_owned())
    }
}

impl FromStr for Address {
    type Err = std::convert::Infallible;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        Ok(url.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.0.split_once(':').map(|(scheme, _)| scheme);
        write!(out, "{}:…", scheme.filter(|it| it.chars().all(char::is_alphabetic)).unwrap_or(""))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// What becomes of a row that finds no match.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum OnMiss {
    /// It is kept, with nulls or the defaults
    #[default]
    Keep,
    /// It is left out
    Drop,
    /// It stops the run
    Fail,
    /// It goes to the rejects file
    Reject,
}

/// What becomes of a row that finds a match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum OnHit {
    /// It is kept, with the reference's columns
    Keep,
    /// It is left out, and the other rows get no columns
    Drop,
}

/// Whether a range covers its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum RangeEnd {
    /// FROM <= point < TO
    Exclusive,
    /// FROM <= point <= TO
    Inclusive,
}
