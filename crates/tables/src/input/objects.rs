//! The objects that a URL stands for.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fileset_remote::{Kind as Refusal, Object, Pinned};
use fileset_values::without_secrets;

use super::lakes::{DELTA_LOG, Lake, Subfolders, may_be_data};
use super::paths::{ENTRY_BYTES, Start, too_many, unreadable};
use super::pattern::Pattern;
use super::ranges::{OpenObject, stream_bytes};
use super::source::{Medium, Stream};
use super::tree::{Content, Kind, Node};
use crate::path::{has_wildcard, is_zip};
use crate::{Error, Format};

impl Start {
    /// A key that exists is never a pattern.
    pub(super) fn remote(path: &Path, memory_bytes: usize) -> Result<Self, Error> {
        let url = path.to_string_lossy();
        let object = Object::parse(&url).map_err(|error| Error::Usage(error.to_string()))?;
        let name = without_secrets(&url);
        let name = Path::new(&*name);
        let parts: Vec<_> = object.key().split('/').filter(|part| !part.is_empty()).collect();
        let wildcard = parts.iter().position(|part| has_wildcard(part) && !object.is_web());
        let archive = parts.iter().position(|part| is_zip(part.as_ref())).map(|at| at + 1);
        let at_depth = |depth: usize| -> Result<_, Error> {
            let base = match depth == parts.len() {
                true => object.clone(),
                false => object.with_key(&parts[..depth].join("/")).map_err(unreadable(path))?,
            };
            let name = name.ancestors().nth(parts.len() - depth).unwrap_or(name);
            Ok((base, name, depth))
        };
        // Without the right to list a whole bucket, a key that is not there is denied.
        let mut missing =
            io::Error::new(io::ErrorKind::NotFound, "there is no such object or folder");
        let mut pin = |depth| -> Result<_, Error> {
            let (base, name, depth) = at_depth(depth)?;
            match base.pin() {
                Ok(pinned) => return Ok(Some((file(name.into(), pinned, &url), base, depth))),
                Err(error) if error.kind() == Refusal::NotFound => {}
                Err(error) if error.kind() == Refusal::Denied => missing = error.into(),
                Err(error) => return Err(unreadable(path)(error)),
            }
            Ok(None)
        };
        // An object may have the name of a folder.
        let names_folder = name.as_os_str().as_encoded_bytes().ends_with(b"/") && !object.is_web();
        let mut found = if names_folder && archive.is_none() { None } else { pin(parts.len())? };
        if let Some(depth) = archive.filter(|&depth| found.is_none() && depth < parts.len()) {
            found = pin(depth)?;
        }
        // Some writers mark a folder with an empty object of its name.
        let is_empty = |node: &Node| node.content().is_some_and(|it| it.bytes() == Some(0));
        if !object.is_web() && found.as_ref().is_none_or(|(node, ..)| is_empty(node)) {
            let (base, name, depth) = at_depth(wildcard.unwrap_or(parts.len()))?;
            let listed = folder(&base, name, depth == parts.len(), memory_bytes)?;
            found = listed.map(|node| (node, base, depth)).or(found);
        }
        let (node, base, depth) = found.ok_or(missing).map_err(unreadable(path))?;
        let lake = match !object.is_web() && holds_data(&node) {
            true => lake_above(&base).map_err(unreadable(path))?,
            false => None,
        };
        let pattern = Pattern::new(parts[depth..].iter().map(|&part| part.into()))?;
        Ok(Self { node, pattern, lake })
    }
}

fn file(path: PathBuf, object: Pinned, url: &str) -> Node {
    let Pinned { version: it, .. } = &object;
    // A time has whole seconds, so it tells of a change only once its second is over. It tells
    // nothing of what a query asks for.
    let is_settled =
        |time: &SystemTime| time.elapsed().is_ok_and(|age| age > Duration::from_secs(2));
    let mark = match &it.tag {
        Some(tag) => Some(tag.as_str()),
        None => it.modified.filter(is_settled).map(|_| url),
    };
    let seconds = it.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let version =
        mark.map(|mark| format!("{mark} {:?} {:?}", it.bytes, seconds.map(|it| it.as_secs())));
    let is_indexed = is_zip(&path) || Format::of_path(&path).is_some_and(Format::ends_with_index);
    Node { path, kind: Kind::File(Arc::new(ListedObject { object, version, is_indexed })) }
}

/// An object that never changes, and whose size is known without asking.
#[cfg(feature = "delta")]
pub(crate) fn object_node(path: PathBuf, object: &Object, bytes: u64) -> Node {
    file(path, object.sized(bytes), "")
}

/// `None` if nothing lies under it. Of a Delta table that is wanted `whole`, only the log is listed.
fn folder(
    base: &Object,
    name: &Path,
    whole: bool,
    memory_bytes: usize,
) -> Result<Option<Node>, Error> {
    let mut folder = Node::folder(name.to_owned());
    if whole && base.has(DELTA_LOG).map_err(unreadable(name))? {
        folder.add(DELTA_LOG, Kind::Listed(Arc::default()))?;
        return Ok(Some(folder));
    }
    let most = memory_bytes / (4 * ENTRY_BYTES + 8 * name.as_os_str().len());
    let objects = base.list_within(most).map_err(|error| match error.kind() {
        Refusal::Usage => too_many(name, most),
        _ => unreadable(name)(error),
    })?;
    let is_there = !objects.is_empty();
    for object in objects {
        let key = object.object.key().get(base.key().len()..).unwrap_or_default();
        let key = key.trim_start_matches('/').to_owned();
        folder.add(&key, file(name.join(&key), object, "").kind)?;
    }
    Ok(is_there.then_some(folder))
}

fn holds_data(node: &Node) -> bool {
    match &node.kind {
        Kind::Listed(children) => children.values().any(holds_data),
        _ => may_be_data(&node.path),
    }
}

/// Asks all the folders above an object at once.
fn lake_above(object: &Object) -> io::Result<Option<Lake>> {
    let key = Path::new(object.key());
    let is_partition =
        |folder: &Path| folder.file_name().is_some_and(|it| it.as_encoded_bytes().contains(&b'='));
    let children = key.ancestors().filter(|it| it.parent().is_some_and(|it| !is_partition(it)));
    let ask = |child: &Path| {
        let folder = object.with_key(&child.parent().unwrap_or(child).to_string_lossy())?;
        Lake::at(&folder, child.ends_with("data"))
    };
    std::thread::scope(|scope| {
        let askers: Vec<_> = children.map(|child| scope.spawn(move || ask(child))).collect();
        let answers = askers
            .into_iter()
            .map(|asker| asker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        answers.filter_map(Result::transpose).next().transpose()
    })
}

/// Who may read only part of a bucket is shown nothing of the rest.
fn unless_denied<T: Default>(answer: Result<T, fileset_remote::Error>) -> io::Result<T> {
    match answer {
        Err(error) if error.kind() == Refusal::Denied => Ok(T::default()),
        answer => Ok(answer?),
    }
}

impl Subfolders for Object {
    fn has(&self, subfolder: &str) -> io::Result<bool> {
        unless_denied(self.join(subfolder)?.has_any())
    }

    fn names_in(&self, subfolder: &str) -> io::Result<Vec<OsString>> {
        let objects = unless_denied(self.join(subfolder)?.list_level())?;
        Ok(objects.iter().map(|it| it.object.name().into()).collect())
    }
}

struct ListedObject {
    object: Pinned,
    version: Option<String>,
    /// Whether its format is read from its end.
    is_indexed: bool,
}

impl Content for ListedObject {
    fn bytes(&self) -> Option<u64> {
        self.object.version.bytes
    }

    fn modified(&self) -> Option<SystemTime> {
        self.object.version.modified
    }

    fn version(&self) -> Option<String> {
        self.version.clone()
    }

    fn open(&self, memory_bytes: usize) -> io::Result<Arc<dyn Medium>> {
        let object = self.object.clone();
        if let Some(len) = self.bytes().filter(|_| object.version.has_ranges) {
            return Ok(Arc::new(OpenObject::new(object, len, memory_bytes)));
        }
        let download = Arc::new(Download { object, memory_bytes: stream_bytes(memory_bytes) });
        if !self.is_indexed {
            return Ok(download);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut download.stream(), &mut copy)?;
        super::local::rewound(copy)
    }

    fn opens_ahead(&self) -> bool {
        self.object.version.has_ranges
    }
}

/// From a web server that gives no ranges.
struct Download {
    object: Pinned,
    memory_bytes: usize,
}

impl Medium for Download {
    fn stream(self: Arc<Self>) -> Stream {
        Box::new(self.object.stream(0, self.memory_bytes))
    }
}
