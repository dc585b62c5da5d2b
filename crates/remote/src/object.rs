//! The name of an object, and all that takes only a request or a few.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use fileset_values::{is_remote, printable, split_query, without_secrets};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{
    GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutResult, UpdateVersion,
};
use url::Url;

use crate::bucket::{Bucket, Client, Service, Store};
use crate::error::{Fault, Kind, Result};
use crate::network::{client, wait};
use crate::pinned::{Pinned, Reply, Version};
use crate::upload::Upload;
use crate::web;

/// An object, or a folder of them. It is shown without secrets.
#[derive(Clone)]
pub struct Object {
    pub(crate) bucket: Arc<Bucket>,
    /// In a store, as it is; on the web, as it is written in a URL.
    key: String,
    /// What a web address has after its key: a last slash, and a query.
    suffix: String,
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", without_secrets(&self.bucket.root), printable(&self.key))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{self}\"")
    }
}

fn usage(cause: &str) -> Fault {
    Fault::new(Kind::Usage, cause)
}

impl Object {
    /// Reads a URL, and the cloud's variables. It connects to nothing.
    pub fn parse(url: &str) -> Result<Self> {
        Self::parse_url(url).map_err(|fault| fault.of("use", printable(&without_secrets(url))))
    }

    fn parse_url(url: &str) -> Result<Self, Fault> {
        let (location, query) = split_query(url);
        let parts = location.split_once("://").filter(|_| is_remote(url));
        let (scheme, rest) = parts.ok_or_else(|| usage("it is not the URL of an object"))?;
        let (scheme, (host, key)) =
            (scheme.to_ascii_lowercase(), rest.split_once('/').unwrap_or((rest, "")));
        let service = match &*scheme {
            "s3" | "s3a" => Service::S3,
            "gs" => Service::Google,
            "http" | "https" => return Self::parse_web(url),
            _ => Service::Azure,
        };
        if without_secrets(url) != location || service != Service::Azure && !query.is_empty() {
            return Err(usage("give credentials in the cloud's variables, not in the URL"));
        } else if host.is_empty() {
            return Err(usage("it names no bucket"));
        }
        let bucket =
            Bucket::new(service, format!("{scheme}://{host}"), query.trim_start_matches('?'))?;
        Self { bucket: Arc::new(bucket), key: String::new(), suffix: String::new() }.at(key)
    }

    fn parse_web(url: &str) -> Result<Self, Fault> {
        use url::Position::{AfterPath, AfterQuery, BeforePath};
        let url = Url::parse(url).map_err(|error| usage(&error.to_string()))?;
        let path = url.path().strip_prefix('/').unwrap_or_default();
        let key = path.trim_end_matches('/');
        Ok(Self {
            bucket: Arc::new(Bucket::new(Service::Web, url[..BeforePath].to_owned(), "")?),
            key: key.to_owned(),
            suffix: [&path[key.len()..], &url[AfterPath..AfterQuery]].concat(),
        })
    }

    fn at(&self, key: &str) -> Result<Self, Fault> {
        let key = key.trim_matches('/');
        if !self.is_web() && Path::parse(key).is_err() {
            return Err(usage("a key cannot have `//`, `.`, `..` or a control character in it"));
        }
        let suffix = self.suffix.trim_start_matches('/').to_owned();
        Ok(Self { bucket: self.bucket.clone(), key: key.to_owned(), suffix })
    }

    /// Its key in the bucket, with no slash at either end.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The last part of its key.
    pub fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is on a web server, which can be neither listed nor written.
    pub fn is_web(&self) -> bool {
        self.bucket.service == Service::Web
    }

    /// Another object of the same bucket.
    pub fn with_key(&self, key: &str) -> Result<Self> {
        self.at(key).map_err(|fault| fault.of("use", self))
    }

    /// An object in this folder.
    pub fn join(&self, name: &str) -> Result<Self> {
        self.with_key(&format!("{}/{name}", self.key))
    }

    pub(crate) fn path(&self) -> Path {
        Path::parse(&self.key).unwrap_or_default()
    }

    pub(crate) fn own_store(&self) -> Result<Arc<dyn Store>, Fault> {
        client(&self.bucket)?.store()
    }

    /// A new client for the whole bucket, which any runtime may drive; and this folder's URL.
    pub fn store(&self) -> Result<(Arc<dyn ObjectStore>, Url)> {
        let make = || {
            let store = self.bucket.connect(Some(self.bucket.patience.for_others()))?.store()?;
            let mut url = Url::parse(&self.bucket.root).map_err(|it| usage(&it.to_string()))?;
            let parts = self.key.split('/').filter(|part| !part.is_empty()).chain([""]);
            url.path_segments_mut()
                .map_err(|()| usage("it names no bucket"))?
                .clear()
                .extend(parts);
            Ok((store as Arc<dyn ObjectStore>, url))
        };
        make().map_err(|fault: Fault| fault.of("read", self))
    }

    /// One request, for a range or for the whole.
    pub(crate) async fn get(&self, range: Option<Range<u64>>) -> Result<Reply, Fault> {
        let store = match client(&self.bucket)? {
            Client::Store(store) => store,
            Client::Web(client) => {
                let url = format!("{}/{}{}", self.bucket.root, self.key, self.suffix);
                return web::get(&client, &url, range).await;
            }
        };
        let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
        let got = store.get_opts(&self.path(), options).await.map_err(|error| {
            match Fault::from(error) {
                // Ranges are only asked of a version that has them.
                fault if fault.cause.starts_with("416") => Fault::changed(),
                fault => fault,
            }
        })?;
        let (version, start) = (Version::from(&got.meta), got.range.start);
        Ok(Reply { version, start, body: got.into_stream().map_err(Fault::from).boxed() })
    }

    pub(crate) async fn version(&self) -> Result<Version, Fault> {
        if self.is_web() {
            return Ok(self.bucket.patience.retry(|| self.get(Some(0..1))).await?.version);
        } else if self.key.is_empty() {
            return Err(Fault::new(Kind::NotFound, "a bucket is not an object"));
        }
        let (store, path) = (self.own_store()?, self.path());
        Ok((&self.bucket.patience.retry(|| store.head(&path)).await?).into())
    }

    /// The version that it has now.
    pub fn pin(&self) -> Result<Pinned> {
        let version = wait(self.version()).map_err(|fault| fault.of("read", self))?;
        Ok(Pinned { object: self.clone(), version })
    }

    /// An object that never changes, and whose size is known. It takes no request.
    pub fn sized(&self, bytes: u64) -> Pinned {
        let version = Version { bytes: Some(bytes), has_ranges: true, ..Version::default() };
        Pinned { object: self.clone(), version }
    }

    async fn whole(&self, most_bytes: usize) -> Result<(Bytes, Version), Fault> {
        let read = || async {
            let (Reply { version, mut body, .. }, mut bytes) = (self.get(None).await?, Vec::new());
            while let Some(more) = body.try_next().await? {
                bytes.extend_from_slice(&more);
                if bytes.len() > most_bytes {
                    return Err(usage("it is too large to be what was expected"));
                }
            }
            Ok((bytes.into(), version))
        };
        self.bucket.patience.retry(read).await
    }

    /// All of a small object, in one request.
    pub fn read(&self) -> Result<(Bytes, Version)> {
        self.read_at_most(256 << 20)
    }

    /// As [`Self::read`]. A larger object is an error of the kind [`Kind::Usage`].
    pub fn read_at_most(&self, bytes: usize) -> Result<(Bytes, Version)> {
        wait(self.whole(bytes)).map_err(|fault| fault.of("read", self))
    }

    /// Everything in this folder, at any depth, in order of key.
    pub fn list(&self) -> Result<Vec<Pinned>> {
        self.list_within(2_000_000)
    }

    /// As [`Self::list`]. More than so many objects are an error.
    pub fn list_within(&self, most: usize) -> Result<Vec<Pinned>> {
        self.listed(async {
            match self.first_objects(most.saturating_add(1)).await? {
                found if found.len() > most => Err(usage(&format!("it has over {most} objects"))),
                found => Ok(found),
            }
        })
    }

    /// The objects that lie directly in this folder, in order of key.
    pub fn list_level(&self) -> Result<Vec<Pinned>> {
        self.listed(async {
            let (store, path) = (self.own_store()?, self.path());
            Ok(self.bucket.patience.retry(|| store.list_with_delimiter(Some(&path))).await?.objects)
        })
    }

    /// Whether anything lies in this folder.
    pub fn has_any(&self) -> Result<bool> {
        Ok(!self.listed(self.first_objects(2))?.is_empty())
    }

    async fn first_objects(&self, count: usize) -> Result<Vec<ObjectMeta>, Fault> {
        let (store, path) = (self.own_store()?, self.path());
        let (mut found, mut tries) = (Vec::<ObjectMeta>::new(), self.bucket.patience.tries());
        let mut listing = store.list(Some(&path));
        while found.len() < count {
            match listing.try_next().await {
                Ok(Some(object)) => found.push(object),
                Ok(None) => break,
                Err(error) => {
                    tries.pause_after(error.into()).await?;
                    listing = match found.last() {
                        Some(last) => store.list_with_offset(Some(&path), &last.location),
                        None => store.list(Some(&path)),
                    };
                    continue;
                }
            }
            tries = self.bucket.patience.tries();
        }
        Ok(found)
    }

    fn listed(
        &self,
        listing: impl Future<Output = Result<Vec<ObjectMeta>, Fault>> + Send,
    ) -> Result<Vec<Pinned>> {
        let mut found = wait(listing).map_err(|fault| fault.of("list", self))?;
        found.sort_unstable_by(|one, other| one.location.cmp(&other.location));
        // Consoles and Hadoop mark a folder with an empty object of its name.
        let is_marker = |object: &ObjectMeta| {
            let folder = format!("{}/", object.location);
            let next = found.get(found.partition_point(|it| it.location.as_ref() < &*folder));
            object.location.as_ref() == self.key
                || object.location.as_ref().ends_with("_$folder$")
                || next.is_some_and(|next| next.location.as_ref().starts_with(&folder))
        };
        let pin = |object: &ObjectMeta| Pinned {
            object: Self { key: object.location.to_string(), ..self.clone() },
            version: object.into(),
        };
        Ok(found.iter().filter(|it| it.size > 0 || !is_marker(it)).map(pin).collect())
    }

    /// Begins to write it, holding about `memory_bytes` but at least one part of 8 MiB.
    pub fn upload(&self, memory_bytes: usize) -> Result<Upload> {
        self.own_store().map_err(|fault| fault.of("write", self))?;
        Ok(Upload::new(self.clone(), memory_bytes))
    }

    async fn put_as(&self, bytes: &Bytes, mode: PutMode) -> Result<PutResult, Fault> {
        let (store, path) = (self.own_store()?, self.path());
        let put = || store.put_opts(&path, bytes.clone().into(), mode.clone().into());
        self.bucket.patience.retry(put).await
    }

    /// Writes it in one request.
    pub fn put(&self, bytes: Bytes) -> Result<()> {
        let put = wait(self.put_as(&bytes, PutMode::Overwrite));
        put.map(drop).map_err(|fault| fault.of("write", self))
    }

    /// Writes it if it still has this version, or with `None` if it is absent. No other writer may
    /// have the same bytes, since they tell whether a request whose reply was lost took effect.
    pub fn put_if(&self, bytes: Bytes, expected: Option<&Version>) -> Result<Version> {
        let mode = expected.map_or(PutMode::Create, |Version { tag, number, .. }| {
            PutMode::Update(UpdateVersion { e_tag: tag.clone(), version: number.clone() })
        });
        let put = async {
            match self.put_as(&bytes, mode).await {
                Ok(PutResult { e_tag: tag, version: number, .. }) => {
                    Ok(Version { tag, number, ..self.sized(bytes.len() as u64).version })
                }
                Err(fault) if fault.kind == Kind::Conflict => match self.whole(bytes.len()).await {
                    Ok((found, version)) if found == bytes => Ok(version),
                    Err(unknown) if unknown.kind == Kind::Failed => Err(unknown),
                    _ => Err(fault),
                },
                Err(fault) => Err(fault),
            }
        };
        wait(put).map_err(|fault| fault.of("write", self))
    }

    /// Removes it, if it is there.
    pub fn delete(&self) -> Result<()> {
        Self::delete_all(std::slice::from_ref(self))
    }

    /// Removes those that are there, several at once.
    pub fn delete_all(objects: &[Self]) -> Result<()> {
        let Some(first) = objects.first() else { return Ok(()) };
        let deletions: Vec<_> = objects.iter().map(Self::remove).collect();
        wait(stream::iter(deletions).buffer_unordered(32).try_collect())
            .map_err(|fault| fault.of("remove", first))
    }

    async fn remove(&self) -> Result<(), Fault> {
        let (store, path) = (self.own_store()?, self.path());
        match self.bucket.patience.retry(|| store.delete(&path)).await {
            Err(fault) if fault.kind == Kind::NotFound => Ok(()),
            other => other,
        }
    }
}
