//! What a Delta table's log says: its columns, and the files and rows of its latest version.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow_schema::{Field, Fields, Schema, SchemaRef};
use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::expressions::Scalar;
use delta_kernel::object_store::DynObjectStore;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::scan::{Scan, StatsOptions};
use delta_kernel::schema::{DataType, StructField};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Engine, Snapshot};
use delta_kernel_default_engine::DefaultEngine;
use fileset_remote::Object;
use fileset_values::is_remote;
use parquet::arrow::ArrowWriter;
use parquet::basic::LogicalType;
use url::Url;

use super::mapping::{Mapping, plain};
use crate::Error;
use crate::conventions::logical;
use crate::guard::guarded;
use crate::input::{Content, Kind, Medium, Node, Stream, object_node, too_many, unreadable};
use crate::path::shown_path;
use crate::typed::{Budget, Fault};

type Failure = Box<dyn std::error::Error>;

/// About what the kernel and the listing hold for a file.
const FILE_BYTES: usize = 1 << 10;

pub(super) struct Log {
    engine: Arc<dyn Engine>,
    scan: Scan,
    pub(super) mapping: Mapping,
    /// With the names and numbers by which the files know them.
    pub(super) fields: Fields,
    pub(super) schema: SchemaRef,
    /// For each column: its type, if the log holds its values.
    partition_types: Vec<Option<DataType>>,
    committed: Option<SystemTime>,
}

impl Log {
    fn read(store: Arc<DynObjectStore>, root: &Url) -> Result<Self, Failure> {
        const FILES_AT_ONCE: std::num::NonZero<usize> = std::num::NonZero::new(32).unwrap();
        let engine = DefaultEngine::builder(store).with_buffer_size(FILES_AT_ONCE).build();
        let snapshot = Snapshot::builder_for(root).build(&engine)?;
        let mapping = match snapshot.table_properties().column_mapping_mode {
            Some(ColumnMappingMode::Id) => Mapping::Id,
            Some(ColumnMappingMode::Name) => Mapping::PhysicalName,
            Some(ColumnMappingMode::None) | None => Mapping::OwnName,
        };
        let millis = snapshot.get_timestamp(&engine).ok().and_then(|it| u64::try_from(it).ok());
        let scan = snapshot.scan_builder().with_stats(StatsOptions::none()).build()?;
        let (logical, stored) = (scan.logical_schema(), scan.physical_schema());
        let fields = Schema::try_from_kernel(&**logical)?.fields;
        let columns = || logical.fields().zip(&fields);
        let partition_type = |(column, field): (&StructField, &Arc<Field>)| {
            stored.field(mapping.stored_name(field)).is_none().then(|| column.data_type().clone())
        };
        let shown = columns().map(|(column, field)| match column.data_type() {
            DataType::Variant(_) => {
                logical::mark(Field::clone(&plain(field)), &LogicalType::variant(None)).into()
            }
            _ => plain(field),
        });
        Ok(Self {
            schema: Arc::new(Schema::new(shown.collect::<Fields>())),
            partition_types: columns().map(partition_type).collect(),
            committed: millis.map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis)),
            engine: Arc::new(engine),
            fields,
            mapping,
            scan,
        })
    }

    /// The oldest first. Stops once there are more than `most`.
    fn files(&self, most: usize) -> Result<Vec<ScanFile>, Failure> {
        let (mut commits, mut count) = (Vec::new(), 0);
        for metadata in self.scan.scan_metadata(&*self.engine)? {
            let files = metadata?.visit_scan_files(Vec::new(), Vec::push)?;
            count += files.len();
            commits.push(files);
            if count > most {
                break;
            }
        }
        // The log is replayed from its end, so this settles ties of time.
        let mut files: Vec<_> = commits.into_iter().rev().flatten().collect();
        files.sort_by_key(|file| file.modification_time);
        Ok(files)
    }
}

/// What the log says of one data file.
#[derive(Clone)]
pub(crate) struct Logged {
    pub(super) log: Arc<Log>,
    partition_values: HashMap<String, String>,
    deleted: DvInfo,
}

impl Logged {
    /// `None` for a column that the files hold.
    pub(super) fn partition_value(&self, column: usize) -> Result<Option<Scalar>, Fault> {
        let Some(data_type) = &self.log.partition_types[column] else { return Ok(None) };
        let text =
            self.partition_values.get(self.log.mapping.stored_name(&self.log.fields[column]));
        let Some((text, primitive)) = text.zip(data_type.as_primitive_opt()) else {
            return Ok(Some(Scalar::Null(data_type.clone())));
        };
        guarded(|| primitive.parse_scalar(text).map(Some)).map_err(|cause| {
            Fault::Refused(format!("the log's partition value for this file is wrong: {cause}"))
        })
    }

    /// Ascending.
    pub(super) fn deleted_rows(&self, budget: &Budget) -> Result<Vec<u64>, Fault> {
        let refuse = |cause| Fault::Refused(format!("its deletion vector cannot be read: {cause}"));
        let stated = guarded(|| self.deleted.cardinality()).map_err(refuse)?.unwrap_or(0) as usize;
        budget.check("its deletion vector", stated.saturating_mul(2 * size_of::<u64>()))?;
        let Log { engine, scan, .. } = &*self.log;
        let rows = guarded(|| self.deleted.get_row_indexes(&**engine, scan.table_root()));
        let rows = rows.map_err(refuse)?.unwrap_or_default();
        match rows.len() == stated {
            true => Ok(rows),
            false => Err(refuse("it does not hold as many rows as the log says".to_owned())),
        }
    }
}

/// The data files of the latest version of the table in `folder`, which `argument` led to. At least
/// one.
pub(crate) fn list(
    folder: &Path,
    argument: &Path,
    memory_bytes: usize,
) -> Result<Vec<Node>, Error> {
    let refuse = |reason: String| Error::input(shown_path(folder), reason);
    let unread = |cause| refuse(format!("this Delta table cannot be read: {cause}"));
    let parse = |path: &Path| Object::parse(&path.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
    let object = is_remote(folder).then(|| parse(argument)?.with_key(parse(folder)?.key()));
    let object = object.transpose().map_err(unreadable(folder))?;
    let (store, root): (Arc<DynObjectStore>, _) = match &object {
        Some(object) => object.store().map_err(unreadable(folder))?,
        None => {
            let root = Url::from_directory_path(folder.canonicalize().map_err(unreadable(folder))?);
            (Arc::new(LocalFileSystem::new()), root.map_err(|()| unread("its path".to_owned()))?)
        }
    };
    let log = Arc::new(guarded(|| Log::read(store, &root)).map_err(unread)?);
    let most = memory_bytes / FILE_BYTES;
    let files = guarded(|| log.files(most)).map_err(unread)?;
    if files.len() > most {
        return Err(too_many(folder, most));
    }
    let data_file = |node: Node, partition_values, deleted| {
        let logged = Logged { log: log.clone(), partition_values, deleted };
        // Such a file would otherwise be passed over.
        let Some(content) = node.content().filter(|it| it.bytes().is_some_and(|len| len > 0))
        else {
            return Err(Error::input(shown_path(&node.path), "this data file is empty"));
        };
        let kind = Kind::File(Arc::new(DataFile { content: content.clone(), logged }));
        Ok(Node { path: node.path, kind })
    };
    if files.is_empty() {
        let bytes =
            guarded(|| ArrowWriter::try_new(Vec::new(), log.schema.clone(), None)?.into_inner());
        let kind = Kind::File(Arc::new(NoRows(bytes.map_err(unread)?.into())));
        let node = Node { path: folder.to_owned(), kind };
        return Ok(vec![data_file(node, HashMap::new(), DvInfo::default())?]);
    }
    let locate = |file: ScanFile| {
        // A log must not lead from a disk to the network, or from a bucket to a disk.
        let url = root.join(&file.path).ok().filter(|url| is_beside(url, &root));
        let url = url.ok_or_else(|| unread("it has data files in another store".to_owned()))?;
        let key = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let within = percent_encoding::percent_decode_str(root.path()).decode_utf8_lossy();
        let path = key.strip_prefix(&*within).map(|rest| folder.join(rest));
        let node = match &object {
            Some(object) => {
                let object =
                    object.with_key(key.trim_start_matches('/')).map_err(unreadable(folder))?;
                object_node(
                    path.unwrap_or_else(|| object.to_string().into()),
                    &object,
                    file.size as u64,
                )
            }
            None => {
                let path = path.or_else(|| url.to_file_path().ok());
                let path = path.unwrap_or_else(|| key.into_owned().into());
                Node::local(path.clone()).map_err(unreadable(&path))?
            }
        };
        data_file(node, file.partition_values, file.dv_info)
    };
    files.into_iter().map(locate).collect()
}

fn is_beside(url: &Url, root: &Url) -> bool {
    let scheme = |url: &Url| url.scheme().replace("s3a", "s3");
    scheme(url) == scheme(root) && url.authority() == root.authority()
}

struct DataFile {
    content: Arc<dyn Content>,
    logged: Logged,
}

impl Content for DataFile {
    fn bytes(&self) -> Option<u64> {
        self.content.bytes()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.logged.log.committed
    }

    /// A table that is made anew has other names for its files.
    fn version(&self) -> Option<String> {
        Some(format!("version {}", self.logged.log.scan.snapshot().version()))
    }

    fn open(&self, memory_bytes: usize) -> io::Result<Arc<dyn Medium>> {
        self.content.open(memory_bytes)
    }

    fn opens_ahead(&self) -> bool {
        self.content.opens_ahead()
    }

    fn logged(&self) -> Option<&Logged> {
        Some(&self.logged)
    }
}

/// A Parquet file that stands for a table with no files, so that its columns are still known.
#[derive(Clone)]
struct NoRows(Bytes);

impl Content for NoRows {
    fn bytes(&self) -> Option<u64> {
        self.seekable_bytes()
    }

    fn modified(&self) -> Option<SystemTime> {
        None
    }

    fn version(&self) -> Option<String> {
        None
    }

    fn open(&self, _: usize) -> io::Result<Arc<dyn Medium>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Medium for NoRows {
    fn stream(self: Arc<Self>) -> Stream {
        Box::new(io::Cursor::new(self.0.clone()))
    }

    fn seekable_bytes(&self) -> Option<u64> {
        Some(self.0.len() as u64)
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        Ok(self.0.slice(range.start as usize..range.end as usize))
    }
}
