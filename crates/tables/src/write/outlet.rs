//! What a format's writer writes to.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

pub(super) use self::upload::Upload;

/// Its copies write to one place.
#[derive(Debug, Clone)]
pub(super) enum Outlet {
    File(Arc<File>),
    Object(Upload),
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => fileset_platform::write(file, bytes),
            Self::Object(upload) => upload.write(bytes),
        }
    }

    /// Neither holds back what could be written.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(feature = "remote")]
mod upload {
    use std::sync::{Mutex, MutexGuard, PoisonError};

    use fileset_remote::Object;

    use super::{Arc, Path, Write, io};

    /// An object that nobody sees before it is finished.
    #[derive(Debug, Clone)]
    pub(in crate::write) struct Upload {
        /// `None` once it is finished.
        parts: Arc<Mutex<Option<fileset_remote::Upload>>>,
    }

    impl Upload {
        pub(in crate::write) fn begin(url: &Path, memory_bytes: usize) -> io::Result<Self> {
            let url = url.to_string_lossy();
            let object = Object::parse(&url)?;
            if object.key().is_empty() || fileset_values::split_query(&url).0.ends_with('/') {
                return Err(io::Error::other("it is a folder; end the URL with a file's name"));
            }
            Ok(Self { parts: Arc::new(Some(object.upload(memory_bytes)?).into()) })
        }

        fn parts(&self) -> MutexGuard<'_, Option<fileset_remote::Upload>> {
            self.parts.lock().unwrap_or_else(PoisonError::into_inner)
        }

        pub(super) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
            self.parts().as_mut().map_or(Ok(0), |parts| parts.write(bytes))
        }

        /// An error comes with the number of its upload.
        pub(in crate::write) fn finish_together(all: &[Self]) -> Result<(), (usize, io::Error)> {
            let parts = all.iter().filter_map(|upload| upload.parts().take()).collect();
            fileset_remote::Upload::finish_together(parts).map_err(|(at, error)| (at, error.into()))
        }
    }
}

#[cfg(not(feature = "remote"))]
mod upload {
    use super::{Path, io};

    #[derive(Debug, Clone)]
    pub(in crate::write) enum Upload {}

    impl Upload {
        pub(in crate::write) fn begin(_: &Path, _: usize) -> io::Result<Self> {
            Err(io::Error::other("writing to a URL needs the cargo feature `remote`"))
        }

        pub(super) fn write(&self, _: &[u8]) -> io::Result<usize> {
            match *self {}
        }

        pub(in crate::write) fn finish_together(_: &[Self]) -> Result<(), (usize, io::Error)> {
            Ok(())
        }
    }
}
