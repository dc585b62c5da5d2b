//! Ranges of one version of an object.

use std::ops::Range;
use std::time::SystemTime;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use crate::download::Download;
use crate::error::{Fault, Kind, Result};
use crate::network::wait;
use crate::object::Object;

/// What tells one state of an object from the next.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Version {
    /// Its size, unless a web server does not say.
    pub bytes: Option<u64>,
    /// When it was written.
    pub modified: Option<SystemTime>,
    /// Its ETag.
    pub tag: Option<String>,
    /// Whether it can be read other than from its start.
    pub has_ranges: bool,
    /// Google's conditional puts go by this.
    pub(crate) number: Option<String>,
}

impl From<&ObjectMeta> for Version {
    fn from(meta: &ObjectMeta) -> Self {
        // Azure's listings leave out the quotes.
        let quoted =
            |tag: &String| if tag.ends_with('"') { tag.clone() } else { format!("\"{tag}\"") };
        Self {
            bytes: Some(meta.size),
            modified: Some(meta.last_modified.into()),
            tag: meta.e_tag.as_ref().map(quoted),
            has_ranges: true,
            number: meta.version.clone(),
        }
    }
}

impl Version {
    /// Fails if a reply is known to be of another version.
    pub(crate) fn check(&self, found: &Self) -> Result<(), Fault> {
        fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_some() && other.is_some() && one != other
        }
        // A page that is made on request is often dated by the request.
        let goes_by_date = self.tag.is_none() && self.has_ranges;
        let has_changed = differ(&self.bytes, &found.bytes)
            || differ(&self.tag, &found.tag)
            || goes_by_date && differ(&self.modified, &found.modified);
        if has_changed { Err(Fault::changed()) } else { Ok(()) }
    }
}

/// The start of a server's answer.
pub(crate) struct Reply {
    pub(crate) version: Version,
    /// The offset of the body in the object.
    pub(crate) start: u64,
    pub(crate) body: BoxStream<'static, Result<Bytes, Fault>>,
}

/// One version of an object. Once the object has changed, reading it is an error.
#[derive(Debug, Clone)]
pub struct Pinned {
    /// The object.
    pub object: Object,
    /// The version.
    pub version: Version,
}

impl Pinned {
    /// Exactly this range.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range])?.remove(0))
    }

    /// Exactly these ranges, all asked for at once.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        read_many(&Vec::from_iter(ranges.iter().map(|range| (self, range.clone()))))
    }

    /// The bytes from `from` to the end, read ahead by about `memory_bytes`.
    pub fn stream(&self, from: u64, memory_bytes: usize) -> Download {
        Download::new(self.clone(), from, memory_bytes)
    }

    /// A reply that is cut off is taken up where it ended.
    pub(crate) async fn fill(&self, start: u64, out: &mut [u8]) -> Result<(), Fault> {
        let (patience, mut filled) = (self.object.bucket.patience, 0);
        let mut tries = patience.tries();
        while filled < out.len() {
            let before = filled;
            if let Err(fault) = self.fill_once(start, out, &mut filled).await {
                // A trickle is no progress.
                if filled - before >= 16 << 10 {
                    tries = patience.tries();
                }
                tries.pause_after(fault).await?;
            }
        }
        Ok(())
    }

    async fn fill_once(&self, start: u64, out: &mut [u8], filled: &mut usize) -> Result<(), Fault> {
        let range = start + *filled as u64..start + out.len() as u64;
        let mut reply = self.object.get(Some(range.clone())).await?;
        self.version.check(&reply.version)?;
        if reply.start > range.start {
            return Err(Fault::new(
                Kind::Failed,
                "the server sent another part than was asked for",
            ));
        }
        // A server that has no ranges sends the whole.
        let mut unwanted = range.start - reply.start;
        let is_exact = reply.version.has_ranges;
        // Reading on to the end of an exact reply frees its connection for the next.
        while (is_exact || *filled < out.len())
            && let Some(bytes) = reply.body.try_next().await?
        {
            let skipped = unwanted.min(bytes.len() as u64);
            let count = (bytes.len() - skipped as usize).min(out.len() - *filled);
            out[*filled..][..count].copy_from_slice(&bytes[skipped as usize..][..count]);
            (unwanted, *filled) = (unwanted - skipped, *filled + count);
        }
        if *filled < out.len() { Err(Fault::passing("the reply was cut short")) } else { Ok(()) }
    }
}

/// Exactly these ranges of any objects, many at a time.
pub fn read_many(ranges: &[(&Pinned, Range<u64>)]) -> Result<Vec<Bytes>> {
    /// One connection to a store carries far less than the link does.
    const PART_BYTES: usize = 4 << 20;
    /// Each takes a descriptor, of which a process may have as few as 256.
    const AT_ONCE: usize = 128;
    let Some((first, _)) = ranges.first() else { return Ok(Vec::new()) };
    let mut buffers = Vec::new();
    for (Pinned { object, version }, range) in ranges {
        if range.start > range.end || version.bytes.is_some_and(|bytes| range.end > bytes) {
            return Err(Fault::new(Kind::Failed, "it ends too soon").of("read", object));
        }
        buffers.push(vec![0; (range.end - range.start) as usize]);
    }
    let mut parts = Vec::new();
    for ((pinned, range), buffer) in ranges.iter().zip(&mut buffers) {
        for (start, part) in (range.start..).step_by(PART_BYTES).zip(buffer.chunks_mut(PART_BYTES))
        {
            parts.push(fill_part(pinned, start, part));
        }
    }
    // Each request goes out as it is made, and not once all have opened their connections.
    let parts = stream::unfold(parts.into_iter(), |mut parts| async move {
        tokio::task::yield_now().await;
        Some((parts.next()?, parts))
    });
    let all = parts.buffer_unordered(AT_ONCE).try_collect::<()>();
    let outcome = wait(all.map(Ok));
    outcome.map_err(|fault| fault.of("read", &first.object))??;
    Ok(buffers.into_iter().map(Bytes::from).collect())
}

async fn fill_part(pinned: &Pinned, start: u64, part: &mut [u8]) -> Result<()> {
    pinned.fill(start, part).await.map_err(|fault| fault.of("read", &pinned.object))
}
