//! Why a Parquet, Arrow or Avro file could not be read.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use arrow_schema::ArrowError;
use fileset_values::printable;
use parquet::errors::ParquetError;

use crate::guard::guarded;
use crate::input::Source;
use crate::locations::Place;
use crate::{Error, Format};

pub(super) enum Fault {
    Damaged(String),
    /// A sound file that cannot be read, with a printable reason.
    Refused(String),
    /// What it is, and the least memory that it takes.
    TooLarge(&'static str, usize),
    Unreadable(io::Error),
    Other(Error),
}

/// The file that is being decoded.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) place: Place,
    pub(super) format: Format,
    pub(super) source: Arc<Source>,
}

impl Origin {
    /// Runs a step of reading. If the file has changed, that explains any fault and voids any result.
    pub(super) fn decoding<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Error> {
        let outcome = guarded(|| Ok::<_, Infallible>(work()));
        self.source.medium.check().map_err(|cause| self.place.unreadable(cause))?;
        let format = match self.format {
            Format::Parquet => "Parquet",
            Format::Avro => "Avro",
            _ => "Arrow IPC",
        };
        outcome.map_err(Fault::Damaged).flatten().map_err(|fault| match fault {
            Fault::Damaged(cause) => self.place.error(format!(
                "damaged, cut short, or not {format} (see --input-format): {}",
                printable(&cause)
            )),
            Fault::Refused(reason) => self.place.error(reason),
            Fault::TooLarge(what, bytes) => self.place.error(format!(
                "reading {what} takes {} MiB at once, which is more than its share of the memory; \
                 raise --memory",
                bytes.div_ceil(1 << 20)
            )),
            Fault::Unreadable(cause) => self.place.unreadable(cause),
            Fault::Other(error) => error,
        })
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self::Damaged(cause.to_owned())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(_) => Self::Unreadable(cause),
            None => Self::Damaged(cause.to_string()),
        }
    }
}

macro_rules! damage {
    ($($error:ty),*) => {$(
        impl From<$error> for Fault {
            fn from(cause: $error) -> Self {
                Self::Damaged(cause.to_string())
            }
        }
    )*};
}
damage!(ArrowError, ParquetError, flatbuffers::InvalidFlatbuffer, std::num::TryFromIntError);
#[cfg(feature = "avro")]
damage!(arrow_avro::errors::AvroError, snap::Error);
