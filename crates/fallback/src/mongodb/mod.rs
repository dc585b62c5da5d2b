//! MongoDB. A collection's columns are its top-level fields.

mod documents;
mod filters;
mod records;
pub(crate) mod settings;

use std::sync::Arc;
use std::time::Duration;

use arrow_array::UInt32Array;
use bson::{Document, RawDocument, RawDocumentBuf, UuidRepresentation, doc};
use mongodb::Client;
use mongodb::error::ErrorKind;
use mongodb::options::{FindOptions, ReadPreference, SelectionCriteria};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::database::candidates::Candidates;
use crate::database::column::SourceColumn;
use crate::database::driver::{
    CONNECT_LIMIT, Driver, Extent, Failure, Folding, Origin, SAMPLE_ROWS, Scan, Select, Session,
    Sink, Table, is_passing_io,
};
use crate::database::rows::Rows;
use crate::{Fetched, lock};
use documents::{Fields, Sample};
use records::{Visits, record_id};

/// Documents in one reply; the server's first reply would hold only 101.
const REPLY_DOCUMENTS: u32 = 16_384;
const TLS_HINT: &str = "the URL's tls, tlsCAFile and tlsAllowInvalidCertificates govern TLS";
/// What the server says while it shuts down, steps down or loses a cursor to a restart.
const PASSING_CODES: [i32; 14] =
    [6, 7, 43, 89, 91, 134, 175, 189, 9001, 10107, 11600, 11602, 13435, 13436];
const TIME_LIMIT_CODE: i32 = 50;
/// With field names and each value's other types, these stay within the 16 MiB of a command.
const MAX_TUPLES: usize = 16_384;
const MAX_BYTES: usize = 2 << 20;

/// The driver pools connections itself, so every session shares it.
#[derive(Clone)]
pub(crate) struct Mongodb {
    database: mongodb::Database,
    runtime: Arc<Runtime>,
    legacy_uuids: Option<UuidRepresentation>,
    stays_local: bool,
    connect_limit: Duration,
    time_limit: Duration,
}

impl Mongodb {
    pub(crate) fn new(scheme: &str, rest: &str) -> Result<Self, Failure> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().map_err(Failure::lasting)?;
        let (url, legacy_uuids) = settings::for_driver(&format!("{scheme}:{rest}"))?;
        let options = runtime.block_on(settings::parse(&url))?;
        let no_name = || Failure::lasting("the URL names no database: mongodb://HOST/DATABASE");
        let name = options.default_database.clone().ok_or_else(no_name)?;
        let connect_limit = options.server_selection_timeout.unwrap_or_default() + CONNECT_LIMIT;
        let stays_local = !options.hosts.iter().any(settings::is_remote);
        let database = runtime.block_on(async { Client::with_options(options) })?.database(&name);
        Ok(Self {
            database,
            runtime: Arc::new(runtime),
            legacy_uuids,
            stays_local,
            connect_limit,
            time_limit: connect_limit,
        })
    }

    async fn limited<T>(
        &self,
        work: impl IntoFuture<Output = mongodb::error::Result<T>>,
    ) -> Result<T, Failure> {
        Ok(timeout(self.time_limit, work)
            .await
            .map_err(|_| Failure::timed_out(self.time_limit))??)
    }

    fn command(&self, command: Document) -> Result<Document, Failure> {
        self.runtime.block_on(self.limited(self.database.run_command(command)))
    }

    fn find(
        &self,
        collection: &str,
        (filter, mut options): (Document, FindOptions),
        mut take: impl FnMut(&RawDocument) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        options.batch_size = Some(REPLY_DOCUMENTS);
        let collection = self.database.collection::<RawDocumentBuf>(collection);
        self.runtime.block_on(async {
            let mut cursor = self.limited(collection.find(filter).with_options(options)).await?;
            while self.limited(cursor.advance()).await? {
                take(cursor.current())?;
            }
            Ok(())
        })
    }

    /// Whether all that we read of a collection is numbered by one server.
    fn has_one_numbering(&self) -> Result<bool, Failure> {
        let reads_primary = matches!(
            self.database.selection_criteria(),
            None | Some(SelectionCriteria::ReadPreference(ReadPreference::Primary))
        );
        Ok(reads_primary && !self.command(doc! { "isMaster": 1 })?.contains_key("msg"))
    }

    /// The number of the document that was stored last. Views and some servers show none.
    fn last_record(&self, collection: &str) -> Result<Option<i64>, Failure> {
        let mut options = filters::from_one_end(-1, 1);
        (options.show_record_id, options.projection) = (Some(true), Some(doc! { "_id": 1 }));
        let mut last = Some(0);
        match self.find(collection, (doc! {}, options), |document| {
            last = record_id(document);
            Ok(())
        }) {
            Err(Failure::Lasting(_)) => Ok(None),
            found => found.map(|()| last),
        }
    }

    fn explain(&self, select: &Select, examples: &Candidates) -> Result<Document, Failure> {
        let (filter, options) = filters::for_keys(select, examples, self.legacy_uuids);
        let mut find = doc! { "find": &select.table.from, "filter": filter };
        if options.collation.is_some() {
            find.insert("collation", doc! { "locale": "en", "strength": 2 });
        }
        self.command(doc! { "explain": find, "verbosity": "queryPlanner" })
    }
}

impl From<mongodb::error::Error> for Failure {
    fn from(error: mongodb::error::Error) -> Self {
        match &*error.kind {
            ErrorKind::Command(reported) if reported.code == TIME_LIMIT_CODE => {
                Self::lasting("the query ran out of time; --query-timeout sets the limit")
            }
            ErrorKind::Command(reported) => {
                Self::new(PASSING_CODES.contains(&reported.code), &reported.message)
            }
            ErrorKind::ServerSelection { message, .. } => {
                // The message describes the whole topology, with each server's last error.
                let cause = message.split_once("Error: Kind: ").map_or(&**message, |(_, it)| it);
                let cause = cause.split_once(", labels").map_or(cause, |(it, _)| it);
                let hint =
                    if cause.contains("refused") { String::new() } else { format!("; {TLS_HINT}") };
                Self::new(
                    !cause.contains("certificate"),
                    format!("no server answers: {cause}{hint}"),
                )
            }
            ErrorKind::Io(cause) => Self::new(is_passing_io(cause), cause),
            // The driver reports a reply that broke off as malformed BSON.
            kind @ (ErrorKind::ConnectionPoolCleared { .. } | ErrorKind::Bson(_)) => {
                Self::new(true, kind)
            }
            kind => Self::lasting(kind),
        }
    }
}

impl Driver for Mongodb {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        self.command(doc! { "ping": 1 })?;
        Ok(Box::new(self.clone()))
    }

    fn is_local(&self) -> bool {
        self.stays_local
    }

    fn connect_limit(&self) -> Duration {
        self.connect_limit
    }
}

impl Session for Mongodb {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        self.time_limit = limit;
        Ok(())
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        let Origin::Table(path) = origin else {
            return Err(Failure::lasting(
                "MongoDB takes no SQL; give --table a collection or a view",
            ));
        };
        let from = path.join(".");
        let listing = self.database.list_collection_names().authorized_collections(true);
        if self.runtime.block_on(self.limited(listing.filter(doc! { "name": &from })))?.is_empty() {
            return Err(Failure::lasting("the database has no such collection"));
        }
        // Newer documents tend to have more fields.
        let mut sample = Sample::new(&[], true, self.legacy_uuids);
        for direction in [1, -1] {
            let options = filters::from_one_end(direction, SAMPLE_ROWS);
            self.find(&from, (doc! {}, options), |document| sample.see(document))?;
        }
        let is_numbered = self.has_one_numbering()? && self.last_record(&from)?.is_some();
        let (columns, last_rows) = (sample.columns(), Some(String::new()));
        Ok(Table { from, columns, last_rows, scans_in_order: is_numbered, ..Table::default() })
    }

    fn find_column(&mut self, table: &Table, name: &str) -> Result<Option<SourceColumn>, Failure> {
        let mut sample = Sample::new(&[], true, self.legacy_uuids);
        if filters::is_addressable(name) {
            let options = FindOptions::builder().limit(1).build();
            self.find(&table.from, (doc! { name: { "$exists": true } }, options), |it| {
                sample.see(it)
            })?;
        }
        let found = sample.columns().into_iter().find(|column| column.name == name);
        // An empty collection may yet gain any field.
        Ok(found.or_else(|| table.columns.is_empty().then(|| documents::unseen_column(name))))
    }

    fn plan(&mut self, select: &mut Select, examples: &Candidates) -> Result<(), Failure> {
        select.refuse_caseless_bytes()?;
        let mut names = select.parts.iter().map(|part| &part.column.name);
        if let Some(name) = names.find(|name| !filters::is_addressable(name)) {
            return Err(Failure::Lasting(format!(
                "MongoDB cannot look up a field named \"{name}\""
            )));
        }
        select.plan.lacks_index = match self.explain(select, examples) {
            // A view refuses any collation but its own.
            Err(Failure::Lasting(_)) if select.parts.iter().any(|part| part.nocase) => {
                select.parts.iter_mut().for_each(|part| part.folding = Folding::None);
                self.explain(select, examples).map(|_| true)?
            }
            reply => reply?.to_string().contains("\"stage\": \"COLLSCAN\""),
        };
        // The server plans each branch of an `$or` by itself.
        select.plan.max_batch_keys = if select.parts.len() == 1 { 8192 } else { 1024 };
        (select.plan.max_tuples, select.plan.max_bytes) =
            (MAX_TUPLES / select.parts.len(), MAX_BYTES);
        Ok(())
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let (filter, mut options) = filters::for_keys(select, keys, self.legacy_uuids);
        options.max_time = Some(self.time_limit.min(Duration::from_millis(i32::MAX as u64)));
        let needs_sorting = select.table.scans_in_order && !select.any_order;
        options.show_record_id = needs_sorting.then_some(true);
        let fields = Fields::new(&select.columns, self.legacy_uuids);
        let (mut rows, mut records) = (Rows::new(&select.columns, keys.len()), Vec::new());
        self.find(&select.table.from, (filter, options), |document| {
            fields.push(&mut rows, document, |name| {
                if select.table.columns.iter().all(|column| column.name != name) {
                    lock(&select.unseen_columns).insert(name.to_owned());
                }
            })?;
            records.extend(needs_sorting.then(|| (record_id(document), records.len() as u32)));
            rows.end_row();
            Ok(())
        })?;
        if records.is_sorted() {
            return Ok(rows.finish()?.into());
        }
        records.sort_unstable();
        let order = UInt32Array::from_iter_values(records.into_iter().map(|(_, row)| row));
        let sorted = arrow_select::take::take_record_batch(&rows.finish()?, &order);
        Ok(sorted.map_err(Failure::lasting)?.into())
    }

    fn survey(&mut self, scan: &Scan) -> Result<Vec<SourceColumn>, Failure> {
        let mut sample = Sample::new(&scan.columns, scan.all_columns, self.legacy_uuids);
        self.find(&scan.table.from, filters::for_scan(scan), |document| sample.see(document))?;
        Ok(sample.columns())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (filter, mut options) = filters::for_scan(scan);
        let mut visits = None;
        if scan.table.scans_in_order && matches!(scan.extent, Extent::All | Extent::Since(..)) {
            visits = self
                .last_record(&scan.table.from)?
                .map(|last| Visits::up_to(last, scan.bound().is_some()));
            options.show_record_id = visits.is_some().then_some(true);
        }
        let fields = Fields::new(&scan.columns, self.legacy_uuids);
        let mut rows = Rows::for_scan(&scan.columns);
        self.find(&scan.table.from, (filter, options), |document| {
            if visits.as_mut().is_some_and(|visits| !visits.admit(document)) {
                return Ok(());
            }
            let mut new_field = None;
            fields.push(&mut rows, document, |name| {
                new_field = scan.all_columns.then(|| name.to_owned());
            })?;
            match new_field {
                Some(name) => Err(Failure::Lasting(format!(
                    "the field \"{name}\" appeared during the extract; run it again"
                ))),
                None => rows.end_scanned_row(sink),
            }
        })?;
        sink(rows.finish()?)
    }
}
