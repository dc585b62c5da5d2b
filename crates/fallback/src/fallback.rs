//! Answers misses from the cache, from other threads' queries, or from the source.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use fileset_keys::{KeyPart, KeyType, Keys};
use fileset_values::{Spelling, printable};

use crate::batch_size::BatchSize;
use crate::cache::{Cache, Entry, Flight};
use crate::database::driver::QUERY_LIMIT;
use crate::pairing::Pairing;
use crate::permits::Permits;
use crate::requests::{self, KeyRequest, Spellings};
use crate::{BoxError, Error, Lookup, Request, Source, Traits, lock};

const CACHE_BYTES: u64 = 64 << 20;
/// Short enough that a stream soon sees a key that was missing, long enough to absorb hot keys.
const CACHE_TTL: Duration = Duration::from_secs(60);

/// How a fallback batches and caches. `None` leaves a setting at its default.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Keys a query; by default batches size themselves.
    pub batch_size: Option<usize>,
    /// Queries in flight at once; the default depends on the source.
    pub connections: Option<usize>,
    /// Memory for hits and misses, by default 64 MiB. Zero asks afresh for every row.
    pub cache_bytes: Option<u64>,
    /// How long an answer is reused, by default a minute.
    pub cache_ttl: Option<Duration>,
    /// The longest that one query may take, by default two minutes.
    pub query_timeout: Option<Duration>,
}

/// Turns fetched rows into what is cached for each key.
pub trait Assemble: Send + Sync + 'static {
    /// A key's rows, in the form that the caller wants.
    type Found: Clone + Send + Sync + 'static;

    /// Returns one value for each of `keys` distinct keys, `None` for a miss.
    ///
    /// `rows` has the columns given to [`Fallback::new`], in that order and in the source's own
    /// types. By the key rules, each row's key equals the key numbered `owners[row]`. No row comes
    /// twice in one call; a later call brings it again if its key is spelled in another way, or
    /// has left the cache.
    fn assemble(
        &self,
        rows: &RecordBatch,
        owners: &[u32],
        keys: usize,
    ) -> Result<Vec<Option<Self::Found>>, BoxError>;

    /// Whether the order of a key's rows can never change what is made of them. The source then
    /// need not return them as a scan would.
    fn any_order(&self) -> bool {
        false
    }

    /// The memory that `found` keeps alive.
    fn weight_bytes(found: &Self::Found) -> usize;
}

/// What a fallback has done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Queries that were answered.
    pub queries: u64,
    /// Keys in those queries.
    pub keys_queried: u64,
    /// Rows that the database's collation matched and the key rules did not.
    pub loose_matches: u64,
}

/// Batched and cached lookups in one source, shared by any number of threads.
pub struct Fallback<A: Assemble> {
    lookup: Box<dyn Lookup>,
    traits: Traits,
    pairing: Pairing,
    assemble: A,
    cache: Option<Cache<A::Found>>,
    batch_size: BatchSize,
    connections: usize,
    permits: Permits,
    counts: Mutex<Counts>,
}

type Answers<A> = Vec<Option<<A as Assemble>::Found>>;

/// Releases a flight's waiters if its thread fails or panics; they then ask for themselves.
struct FailOnDrop<F>(Flight<F>);

impl<F> Drop for FailOnDrop<F> {
    fn drop(&mut self) {
        self.0.get_or_init(|| None);
    }
}

impl<A: Assemble> Fallback<A> {
    /// Checks the table, the columns and the key's types. `columns` includes the key columns.
    pub fn new(
        source: Arc<dyn Source>,
        key: &[KeyPart],
        columns: &[String],
        spelling: &Spelling,
        settings: &Settings,
        assemble: A,
    ) -> Result<Self, Error> {
        let refuse = |message: &str| Err(Error::Invalid(message.into()));
        if key.iter().all(|part| part.key_type == KeyType::Cidr) {
            return refuse(
                "a database lookup needs a column to match by equality; add one to --key",
            );
        } else if settings.batch_size == Some(0) {
            return refuse("--batch-size must be at least 1");
        } else if settings.connections == Some(0) {
            return refuse("--connections must be at least 1");
        } else if settings.query_timeout == Some(Duration::ZERO) {
            return refuse("--query-timeout must be more than zero");
        }
        let time_limit = settings.query_timeout.unwrap_or(QUERY_LIMIT);
        let pairing = Pairing::new(key, columns, spelling)?;
        let any_order = assemble.any_order();
        let lookup = source.prepare(&Request { key, columns, spelling, time_limit, any_order })?;
        let traits = lookup.traits();
        if let Some(column_types) = &traits.column_types {
            pairing.check(column_types)?;
        }
        let cache_bytes = settings.cache_bytes.unwrap_or(CACHE_BYTES);
        let cache = (cache_bytes > 0).then(|| {
            let bytes = usize::try_from(cache_bytes).unwrap_or(usize::MAX);
            Cache::new(bytes, settings.cache_ttl.unwrap_or(CACHE_TTL), A::weight_bytes)
        });
        let connections = settings.connections.unwrap_or(traits.connections.max(1));
        Ok(Self {
            batch_size: BatchSize::new(settings.batch_size, &traits),
            permits: Permits::new(connections),
            lookup,
            traits,
            pairing,
            assemble,
            cache,
            connections,
            counts: Mutex::default(),
        })
    }

    /// The types of the columns, where the source knows them before a query.
    pub fn source_types(&self) -> Option<Vec<DataType>> {
        self.traits.column_types.clone()
    }

    /// Answers each item of `rows`, which index `keys` and `given` and must all hold keys.
    ///
    /// `given` is the input's key columns, and may be empty. The call blocks until every answer is
    /// in, and asks for no key that is cached or that another call is asking for.
    pub fn resolve(
        &self,
        keys: &Keys,
        given: &[ArrayRef],
        rows: &[u32],
    ) -> Result<Vec<Option<A::Found>>, Error> {
        let spellings = Spellings::new(given, &self.traits.spelled_parts)?;
        let (requests, request_of_row) =
            requests::gather(&self.pairing.key, keys, &spellings, rows, self.cache.is_some());
        let answers = match &self.cache {
            Some(cache) => self.answer_through(cache, &requests)?,
            None => self.fetch(&requests.iter().collect::<Vec<_>>())?,
        };
        if answers.len() == rows.len() {
            return Ok(answers);
        }
        Ok(request_of_row.into_iter().map(|request| answers[request].clone()).collect())
    }

    /// The most queries that run at once.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// What has been asked so far.
    pub fn counts(&self) -> Counts {
        *lock(&self.counts)
    }

    /// Remarks for the summary: a missing index, or a collation looser than the key rules.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.lookup.notes();
        if let (count @ 1.., Some(part)) = (self.counts().loose_matches, self.pairing.cased_part())
        {
            notes.push(format!(
                "the fallback returned {count} {} that the key rules do not match; \
                 to ignore case, use the key {}:text:nocase",
                if count == 1 { "row" } else { "rows" },
                printable(&self.pairing.key[part].name)
            ));
        }
        notes
    }

    /// Forgets every answer, those still in flight too.
    pub fn clear_cache(&self) {
        if let Some(cache) = &self.cache {
            cache.clear();
        }
    }

    fn answer_through(
        &self,
        cache: &Cache<A::Found>,
        requests: &[KeyRequest<'_>],
    ) -> Result<Answers<A>, Error> {
        let mut answers = vec![None; requests.len()];
        let mut open: Vec<usize> = (0..requests.len()).collect();
        let mut name = Vec::new();
        while !open.is_empty() {
            let flight = FailOnDrop(Flight::default());
            let (mut own, mut awaited) = (Vec::new(), Vec::new());
            let now = Instant::now();
            for request in open.drain(..) {
                requests[request].write_name(&mut name);
                match cache.get_or_claim(&name, now, &flight.0, own.len()) {
                    Some(Entry::Answered(answer, _)) => answers[request] = answer,
                    Some(Entry::Pending(other, position)) => {
                        awaited.push((request, other, position))
                    }
                    None => own.push(request),
                }
            }

            let fetched =
                self.fetch(&own.iter().map(|&request| &requests[request]).collect::<Vec<_>>())?;
            for (&request, answer) in own.iter().zip(&fetched) {
                requests[request].write_name(&mut name);
                cache.settle(&name, &flight.0, Entry::Answered(answer.clone(), now));
                answers[request] = answer.clone();
            }
            flight.0.get_or_init(|| Some(fetched));

            // Waiting only after our own flight has landed rules out a deadlock.
            for (request, other, position) in awaited {
                match other.wait() {
                    Some(theirs) => answers[request] = theirs[position].clone(),
                    None => open.push(request),
                }
            }
        }
        Ok(answers)
    }

    /// Splits `requests` into batches and runs them, several at once.
    fn fetch(&self, requests: &[&KeyRequest<'_>]) -> Result<Answers<A>, Error> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let rounds = requests::rounds(requests, self.cache.is_some());
        let waiting = Mutex::new(rounds.iter().rev().map(Vec::as_slice).collect::<Vec<_>>());
        let answers = Mutex::new(vec![None; requests.len()]);
        let work = || loop {
            let _permit = self.permits.take();
            let Some(batch) = next_batch(&mut lock(&waiting), self.batch_size.get()) else {
                return Ok(());
            };
            let batch_requests: Vec<_> = batch.iter().map(|&request| requests[request]).collect();
            let found =
                self.fetch_batch(&batch_requests).inspect_err(|_| lock(&waiting).clear())?;
            let mut answers = lock(&answers);
            batch.iter().zip(found).for_each(|(&request, found)| answers[request] = found);
        };
        let batches = requests.len().div_ceil(self.batch_size.get()).max(rounds.len());
        std::thread::scope(|scope| {
            // A thread that cannot be started only leaves more for this one to do.
            let helpers: Vec<_> = (1..batches.min(self.connections))
                .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let own: Result<(), Error> = work();
            helpers.into_iter().fold(own, |result, helper| {
                result.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })?;
        Ok(std::mem::take(&mut lock(&answers)))
    }

    fn fetch_batch(&self, requests: &[&KeyRequest<'_>]) -> Result<Answers<A>, Error> {
        let keys = requests.iter().map(|request| request.decode(&self.pairing.key));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let started = Instant::now();
        let fetched = self.lookup.fetch(&keys)?;
        self.batch_size.observe(
            keys.len(),
            started.elapsed(),
            fetched.rows.get_array_memory_size(),
        );
        lock(&self.counts).queries += fetched.queries;
        let sent = (keys.len() as u64).saturating_sub(fetched.keys_withheld);
        lock(&self.counts).keys_queried += sent;
        if fetched.rows.num_rows() == 0 {
            return Ok(vec![None; requests.len()]);
        }

        let asked: Vec<&[u8]> = requests.iter().map(|request| request.key).collect();
        let paired = self.pairing.pair(fetched, &asked)?;
        lock(&self.counts).loose_matches += paired.loose_matches;
        let found = self.assemble.assemble(&paired.rows, &paired.owners, requests.len());
        match found.map_err(Error::Assemble)? {
            found if found.len() == requests.len() => Ok(found),
            _ => Err(Error::Assemble("the answers do not number one for each key".into())),
        }
    }
}

/// Takes up to `keys` positions from the last of the rounds.
fn next_batch<'a>(rounds: &mut Vec<&'a [usize]>, keys: usize) -> Option<&'a [usize]> {
    let round = rounds.pop()?;
    let (batch, rest) = round.split_at(keys.min(round.len()));
    if !rest.is_empty() {
        rounds.push(rest);
    }
    Some(batch)
}
