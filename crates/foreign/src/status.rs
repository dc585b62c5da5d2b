//! The numbers by which C and Java tell failures apart. They are part of the C header.

use fileset::ErrorKind;

/// What a call did. From FILESET_STATUS_DUPLICATE_KEY up, the data broke a rule.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub enum FilesetStatus {
    /// It succeeded.
    Ok = 0,
    /// An argument, an option's value or a column name is wrong.
    Usage = 1,
    /// A table cannot be read, or cannot be written in the format asked for.
    Table = 2,
    /// The operating system refused something.
    Io = 3,
    /// There is no fileset, or no such generation, at the path.
    NotFound = 4,
    /// A fileset's bytes are not as they were written.
    Damaged = 5,
    /// A later release wrote the fileset.
    Version = 6,
    /// Another writer has the fileset.
    Locked = 7,
    /// The database failed, for good.
    Database = 8,
    /// A fault in this library.
    Internal = 9,
    /// Two rows have one key, or cover one point.
    DuplicateKey = 100,
    /// A value cannot be read as its type.
    BadValue = 101,
    /// A key missed, under on_miss "fail".
    Miss = 102,
    /// A limit on rows, shrinkage, age or misses was passed.
    Guard = 103,
}

impl From<ErrorKind> for FilesetStatus {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Table => Self::Table,
            ErrorKind::Io | ErrorKind::ClosedPipe => Self::Io,
            ErrorKind::NotFound => Self::NotFound,
            ErrorKind::Damaged => Self::Damaged,
            ErrorKind::Version => Self::Version,
            ErrorKind::Locked => Self::Locked,
            ErrorKind::Database => Self::Database,
            ErrorKind::DuplicateKey => Self::DuplicateKey,
            ErrorKind::BadValue => Self::BadValue,
            ErrorKind::Miss => Self::Miss,
            ErrorKind::Guard => Self::Guard,
            _ => Self::Internal,
        }
    }
}
