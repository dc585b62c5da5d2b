//! Input cut into parts that decode independently.

use std::fmt;

use arrow_schema::SchemaRef;

use crate::layout::Syntax;
use crate::{Batch, Error, Notes};

type Batches = Box<dyn Iterator<Item = Result<Batch, Error>> + Send>;

/// Whole records, not yet decoded.
pub struct Chunk {
    source_bytes: u64,
    batches: Batches,
}

impl Chunk {
    /// `batches` must be lazy: it is the parallel part of reading.
    pub(crate) fn new(
        source_bytes: u64,
        batches: impl Iterator<Item = Result<Batch, Error>> + Send + 'static,
    ) -> Self {
        Self { source_bytes, batches: Box::new(batches) }
    }

    /// This chunk's share of [`Reader::total_bytes`](crate::Reader::total_bytes).
    pub fn source_bytes(&self) -> u64 {
        self.source_bytes
    }

    /// Changes each batch as it is decoded.
    pub(crate) fn map(
        self,
        mut change: impl FnMut(Batch) -> Result<Batch, Error> + Send + 'static,
    ) -> Self {
        Self::new(self.source_bytes, self.batches.map(move |batch| change(batch?)))
    }

    /// The chunk's rows, in batches of about the planned size. A batch is empty only if it holds
    /// malformed records. The rows before an error come first.
    pub fn decode(self) -> impl Iterator<Item = Result<Batch, Error>> + Send {
        let is_void = |batch: &Batch| batch.is_empty() && batch.malformed.is_empty();
        until_error(self.batches).filter(move |batch| !batch.as_ref().is_ok_and(is_void))
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Chunk").field("source_bytes", &self.source_bytes).finish()
    }
}

/// Ends after the first error, without asking `items` again. At its end it drops them, and with them
/// their buffers and their open file, since a caller may keep many finished chunks.
fn until_error<T>(
    items: impl Iterator<Item = Result<T, Error>>,
) -> impl Iterator<Item = Result<T, Error>> {
    let mut items = Some(items);
    std::iter::from_fn(move || {
        let item = items.as_mut()?.next();
        items.take_if(|_| !matches!(item, Some(Ok(_))));
        item
    })
}

/// What a writer must know of the rows that it will be given.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "files"), expect(dead_code, reason = "only writers read it"))]
pub struct Shape {
    /// Of the decoded columns.
    pub(crate) schema: SchemaRef,
    /// Whether every input column is decoded.
    pub(crate) complete: bool,
    /// The syntax of the records that batches carry, if they carry any.
    pub(crate) syntax: Option<Syntax>,
    /// The header of those records as it was written, repeated and empty names included.
    pub(crate) labels: Vec<String>,
}

impl Shape {
    /// Rows that consist of these columns alone.
    pub fn of(schema: SchemaRef) -> Self {
        Self { schema, complete: true, syntax: None, labels: Vec::new() }
    }

    /// Rows of this shape in which every column is null.
    #[cfg(feature = "files")]
    pub fn blank_rows(&self, count: usize) -> Result<Batch, Error> {
        use crate::records::{Fields, Records};
        let records = self.syntax.map(|syntax| {
            let text = match syntax {
                Syntax::Delimited(separator) => vec![separator; self.labels.len() - 1],
                Syntax::Json => b"{".to_vec(),
            };
            let spans = vec![[0, text.len() as u32]; count];
            Records::new(std::sync::Arc::new(text.into()), spans, Fields::None)
        });
        let fields = self.schema.fields().iter();
        let nulls = fields.map(|it| arrow_array::new_null_array(it.data_type(), count)).collect();
        let columns = fileset_values::batch_of(self.schema.clone(), nulls, count)?;
        Ok(Batch { records, ..Batch::from_arrow(columns) })
    }
}

/// The input's chunks, in order. Ends after an error.
pub struct Chunks {
    shape: Shape,
    pub(crate) names: Vec<String>,
    notes: Notes,
    chunks: Box<dyn Iterator<Item = Result<Chunk, Error>> + Send>,
}

impl Chunks {
    pub(crate) fn new(
        shape: Shape,
        names: Vec<String>,
        notes: Notes,
        mut next: impl FnMut() -> Result<Option<Chunk>, Error> + Send + 'static,
    ) -> Self {
        let chunks = Box::new(until_error(std::iter::from_fn(move || next().transpose())));
        Self { shape, names, notes, chunks }
    }

    /// Changes each batch as it is decoded, into one of this `schema`.
    pub(crate) fn changed(
        self,
        schema: SchemaRef,
        change: impl Fn(Batch) -> Result<Batch, Error> + Clone + Send + 'static,
    ) -> Self {
        let chunks = self.chunks.map(move |chunk| chunk.map(|chunk| chunk.map(change.clone())));
        Self { shape: Shape { schema, ..self.shape }, chunks: Box::new(chunks), ..self }
    }

    /// The schema of [`Batch::columns`].
    pub fn schema(&self) -> SchemaRef {
        self.shape.schema.clone()
    }

    /// For a writer that these rows pass to.
    pub fn shape(&self) -> Shape {
        self.shape.clone()
    }

    /// Every input column, decoded or not.
    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// What was skipped, to be read after the run.
    pub fn notes(&self) -> Notes {
        self.notes.clone()
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.chunks.next()
    }
}

impl fmt::Debug for Chunks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Chunks").field("shape", &self.shape).finish_non_exhaustive()
    }
}
