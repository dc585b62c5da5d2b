//! Which way an as-of lookup goes from its point.

use std::str::FromStr;

use fileset_values::SpecError;
use serde::{Deserialize, Serialize};

/// Which row an as-of lookup takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The latest at or before the point.
    #[default]
    Backward,
    /// The earliest at or after the point.
    Forward,
    /// The nearer of those two; of two equally near, the earlier.
    Nearest,
}

impl FromStr for Direction {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        match text {
            "backward" => Ok(Self::Backward),
            "forward" => Ok(Self::Forward),
            "nearest" => Ok(Self::Nearest),
            _ => Err(SpecError("choose from backward, forward, nearest".into())),
        }
    }
}
