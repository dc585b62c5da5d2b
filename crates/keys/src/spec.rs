//! Key specifications: as typed, and as a fileset stores them.

use std::fmt;
use std::str::FromStr;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field};
use fileset_values::{Kind, SpecError, Spelling, is_uuid, printable};

/// Field metadata that names a column's default key type, for values that travel as text.
pub const KEY_TYPE_METADATA: &str = "fileset:key_type";

/// What a key part is compared as. The order is that of the stored codes, and never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyType {
    /// Text, cleaned by the part's rules.
    Text,
    /// An integer of up to 128 bits.
    Int,
    /// An exact number, whatever its scale.
    Decimal,
    /// A day.
    Date,
    /// A timestamp, whatever its unit.
    Timestamp,
    /// True or false.
    Bool,
    /// A UUID.
    Uuid,
    /// Bytes as they are.
    Bytes,
    /// An IP network, matched by longest prefix.
    Cidr,
    /// A time of day, whatever its unit.
    Time,
    /// An IPv4 or IPv6 address.
    Ip,
    /// Text, matched by the longest stored text that the probed one starts with.
    Prefix,
}

impl KeyType {
    const ALL: [Self; 12] = {
        use KeyType::*;
        [Text, Int, Decimal, Date, Timestamp, Bool, Uuid, Bytes, Cidr, Time, Ip, Prefix]
    };

    /// The number that stands for the type in a manifest, from 1.
    pub fn code(self) -> u8 {
        self as u8 + 1
    }

    /// The type that has a stored code.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.code() == code)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Int => "int",
            Self::Decimal => "decimal",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Bool => "bool",
            Self::Uuid => "uuid",
            Self::Bytes => "bytes",
            Self::Cidr => "cidr",
            Self::Time => "time",
            Self::Ip => "ip",
            Self::Prefix => "prefix",
        }
    }

    /// Whether its bytes are cleaned text.
    #[inline]
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Prefix)
    }

    /// The type that a column has when none is given.
    fn of(field: &Field) -> Option<Self> {
        if let Some(named) = field.metadata().get(KEY_TYPE_METADATA) {
            return named.parse().ok();
        }
        Some(match Kind::of(field.data_type()) {
            Kind::Null | Kind::Text => Self::Text,
            Kind::Time => Self::Time,
            Kind::Bool => Self::Bool,
            Kind::Int => Self::Int,
            Kind::Float | Kind::Decimal => Self::Decimal,
            Kind::Date => Self::Date,
            Kind::Timestamp => Self::Timestamp,
            Kind::Bytes if is_uuid(field) => Self::Uuid,
            Kind::Bytes => Self::Bytes,
            Kind::Duration | Kind::Other => return None,
        })
    }

    /// Whether some value of an Arrow type can be read as this type.
    pub(crate) fn reads(self, data_type: &DataType) -> bool {
        let kind = match self {
            Self::Text | Self::Prefix => Kind::Text,
            Self::Int | Self::Decimal | Self::Bool => Kind::Decimal,
            Self::Date | Self::Timestamp => Kind::Timestamp,
            Self::Time => Kind::Time,
            Self::Uuid | Self::Bytes | Self::Cidr | Self::Ip => Kind::Bytes,
        };
        kind.reads(Kind::of(data_type))
    }
}

impl FromStr for KeyType {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let name = text.trim().to_ascii_lowercase();
        // These are types of --type; as keys, their values compare as decimals.
        if name == "float" || name.starts_with("decimal(") && name.ends_with(')') {
            return Ok(Self::Decimal);
        }
        Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            SpecError(format!("\"{}\" is not a key type; the types are {names}", printable(text)))
        })
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// `NAME[:TYPE][:RULE...]`, as typed. It is read from the right, so a name may hold colons.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeySpec {
    /// The column's name.
    pub name: String,
    /// The type, if one was given.
    pub key_type: Option<KeyType>,
    /// Text is neither trimmed nor normalised.
    pub exact: bool,
    /// Text is case-folded.
    pub nocase: bool,
}

impl FromStr for KeySpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let mut spec = Self { name: String::new(), key_type: None, exact: false, nocase: false };
        let mut name = text;
        while spec.key_type.is_none()
            && let Some((rest, word)) = name.rsplit_once(':')
        {
            match word.trim().to_ascii_lowercase().as_str() {
                "exact" => spec.exact = true,
                "nocase" => spec.nocase = true,
                word if let Ok(key_type) = word.parse() => spec.key_type = Some(key_type),
                _ => break,
            }
            name = rest;
        }
        spec.name = name.trim().to_owned();
        let refusal =
            |problem| Err(SpecError(format!("the key \"{}\" {problem}", printable(text))));
        if spec.name.is_empty() {
            return refusal("names no column; write NAME[:TYPE][:RULE...]");
        }
        if (spec.exact || spec.nocase) && spec.key_type.is_some_and(|it| !it.is_text()) {
            return refusal("has a rule, but exact and nocase apply only to text and prefix");
        }
        Ok(spec)
    }
}

impl fmt::Display for KeySpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        if let Some(key_type) = self.key_type {
            write!(out, ":{key_type}")?;
        }
        out.write_str(if self.exact { ":exact" } else { "" })?;
        out.write_str(if self.nocase { ":nocase" } else { "" })
    }
}

impl KeySpec {
    /// Settles the part for a column. `sample`, its first rows, says whether timestamps are zoned.
    pub fn resolve(
        &self,
        field: &Field,
        sample: &ArrayRef,
        spelling: &Spelling,
    ) -> Result<KeyPart, SpecError> {
        let key_type = self.key_type.or_else(|| KeyType::of(field));
        let Some(key_type) = key_type.filter(|key_type| key_type.reads(field.data_type())) else {
            return Err(SpecError(format!(
                "the column \"{}\" has the type {}, which cannot be a key{}",
                printable(field.name()),
                printable(&field.data_type().to_string()),
                key_type.map(|key_type| format!(" of type {key_type}")).unwrap_or_default()
            )));
        };
        let is_text = key_type.is_text();
        Ok(KeyPart {
            name: field.name().clone(),
            key_type,
            exact: self.exact && is_text,
            nocase: self.nocase && is_text,
            zoned: key_type == KeyType::Timestamp && spelling.is_zoned(sample),
        })
    }
}

/// One column of a key, as a fileset stores it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyPart {
    /// The column's name.
    pub name: String,
    /// What it is compared as.
    pub key_type: KeyType,
    /// Text is neither trimmed nor normalised.
    pub exact: bool,
    /// Text is case-folded.
    pub nocase: bool,
    /// Timestamps are instants, not clock times.
    pub zoned: bool,
}

impl KeyPart {
    /// Refuses a column that could never match this part.
    pub(crate) fn check(&self, data_type: &DataType) -> Result<(), SpecError> {
        if self.key_type.reads(data_type) {
            return Ok(());
        }
        Err(SpecError(format!(
            "a column of type {} cannot be matched with {}",
            printable(&data_type.to_string()),
            printable(&self.to_string())
        )))
    }
}

impl fmt::Display for KeyPart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, key_type, exact, nocase, .. } = self.clone();
        KeySpec { name, key_type: Some(key_type), exact, nocase }.fmt(out)
    }
}
