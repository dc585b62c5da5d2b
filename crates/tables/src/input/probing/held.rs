//! A probe's rejects that were held in memory, read again as the rows that they were made from.

use std::sync::Arc;

use super::noted::without_notes;
use super::{TextsColumn, check_added_are_last, own_columns};
use crate::locations::Place;
use crate::reader::Table;
use crate::{Batch, Chunks, Error, Layout, Places, ReadOptions, ReadPlan};

struct Held {
    table: Box<dyn Table>,
    /// Without the added ones.
    names: Vec<String>,
    texts: Option<TextsColumn>,
    place: Place,
    /// Given in place of the rows.
    refusal: Option<Error>,
}

/// Any other table is given back as it is.
pub(crate) fn held_rejects(
    table: Box<dyn Table>,
    options: &ReadOptions,
    places: Places,
) -> Box<dyn Table> {
    let (mut names, place) = (table.names(), Place { places, file: 0 });
    let refusal = check_added_are_last(&names, options, place.name()).err();
    names.truncate(without_notes(&names).len());
    let (own, texts) = (own_columns(&names, options), TextsColumn::among(&names, options));
    if own == names.len() && refusal.is_none() {
        return table;
    }
    names.truncate(own);
    Box::new(Held { table, names, texts, place, refusal })
}

impl Table for Held {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn layout(&self) -> Option<Layout> {
        self.table.layout()
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { table, names, texts, place, refusal } = *self;
        refusal.map_or(Ok(()), Err)?;
        let own = plan.projection(&names, None, place.name())?;
        let mut chunks = table.chunks(ReadPlan { columns: None, ..plan })?;
        chunks.names = names;
        let schema = Arc::new(chunks.schema().project(&own)?);
        Ok(chunks.changed(schema, move |batch: Batch| {
            let whole = batch.columns().clone();
            let rows = batch.with_columns(whole.project(&own)?);
            match texts {
                Some(texts) => texts.set_aside(rows, whole.column(texts.index), &place),
                None => Ok(rows),
            }
        }))
    }
}
