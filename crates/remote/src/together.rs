//! Making several objects appear together, in stores that can only replace one at a time.

use object_store::ObjectStoreExt;

use crate::error::{Error, Kind, Result};
use crate::network::wait;
use crate::object::Object;
use crate::upload::Upload;

/// What an object's key held before.
struct Former {
    object: Object,
    /// `None` if it held nothing. Being in the store, the copy outlasts an outage or this process.
    copy: Option<Object>,
}

impl Object {
    fn copy_to(&self, other: &Self) -> Result<()> {
        let (from, to) = (self.path(), other.path());
        let copy = async {
            let store = self.own_store()?;
            self.bucket.patience.retry(|| store.copy(&from, &to)).await
        };
        wait(copy).map_err(|fault| fault.of("copy", self))
    }
}

impl Former {
    fn keep(object: &Object) -> Result<Self> {
        let folder = object.key().strip_suffix(object.name()).unwrap_or_default();
        // Readers of folders pass over such a name.
        let copy = object.with_key(&format!("{folder}.{}.former", object.name()))?;
        let copy = match object.copy_to(&copy) {
            Err(error) if error.kind() == Kind::NotFound => None,
            other => other.map(|()| Some(copy))?,
        };
        Ok(Self { object: object.clone(), copy })
    }

    fn discard(&self) {
        let _ = self.copy.as_ref().map(Object::delete);
    }

    /// On failure, says how things stand.
    fn restore(&self) -> Result<(), String> {
        let object = &self.object;
        match &self.copy {
            None => object.delete().map_err(|_| format!("{object} may have been written")),
            Some(copy) => {
                let restored = copy.copy_to(object).map(|()| self.discard());
                restored.map_err(|_| format!("what {object} held before is in {copy}"))
            }
        }
    }
}

impl Upload {
    /// Makes all the objects appear, or else puts back what they have replaced. The last should be
    /// the largest, as it alone needs no copy. An error comes with the number of its upload.
    pub fn finish_together(uploads: Vec<Self>) -> Result<(), (usize, Error)> {
        let mut uploads = Vec::from_iter(uploads.into_iter().enumerate());
        let last = uploads.pop();
        let keep =
            |(number, upload): (usize, Self)| (number, Former::keep(&upload.object).ok(), upload);
        // One that cannot be copied, for its size or for want of the right, waits for the others.
        let (kept, unkept): (Vec<_>, Vec<_>) =
            uploads.into_iter().map(keep).partition(|(_, former, _)| former.is_some());
        let last = last.map(|(number, upload)| (number, None, upload));
        let (mut replaced, mut rest) = (Vec::new(), kept.into_iter().chain(last).chain(unkept));
        while let Some((number, former, upload)) = rest.next() {
            let (object, outcome) = (upload.object.clone(), upload.finish());
            // A request that seems to have failed may have taken effect.
            if outcome.is_ok() || former.is_some() {
                replaced.push(former.ok_or(object));
            }
            if let Err(error) = outcome {
                rest.filter_map(|(_, former, _)| former).for_each(|former| former.discard());
                let remarks = replaced.into_iter().filter_map(|former| match former {
                    Ok(former) => former.restore().err(),
                    Err(object) => Some(format!("{object} has been written")),
                });
                return Err((number, remarks.fold(error, Error::with_remark)));
            }
        }
        replaced.iter().flatten().for_each(Former::discard);
        Ok(())
    }
}
