//! What can be wrong with a flag or a value.

use std::fmt;

use crate::printable;

/// A bad flag value, or a type that cannot serve.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

/// A value that cannot be read as the type that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("\"{}\" {reason}", printable(value))]
pub struct BadValue {
    /// The row within the array, from 0.
    pub row: usize,
    /// The value as text, not escaped.
    pub value: String,
    /// The rest of a sentence about the value, such as "is not an integer".
    pub reason: String,
}

/// Why one value could not be read. It displays as the rest of a sentence about the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Misread {
    /// The value looks nothing like the kind named, such as "an integer".
    #[error("is not {0}")]
    Not(&'static str),
    /// The value looks like the kind, but is ambiguous, impossible or would lose something.
    #[error("{0}")]
    Unfit(String),
}

impl Misread {
    /// An [`Unfit`](Self::Unfit) with the given reason.
    pub fn unfit(reason: impl Into<String>) -> Self {
        Self::Unfit(reason.into())
    }

    /// Names the kind that the caller wanted, in place of the one that a parser tried.
    pub(crate) fn wanting(self, kind: &'static str) -> Self {
        match self {
            Self::Not(_) => Self::Not(kind),
            unfit => unfit,
        }
    }

    /// Adds the row and the value.
    #[cold]
    pub fn at(self, row: usize, value: impl fmt::Display) -> BadValue {
        BadValue { row, value: value.to_string(), reason: self.to_string() }
    }
}
