//! Prepared statements, and their results.

use hashbrown::HashMap;

use super::values::{self, Described};
use super::wire::{Packet, Result, Wire, malformed};
use crate::database::candidates::Param;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::rows::Rows;

const QUIT: u8 = 1;
const QUERY: u8 = 3;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;
const MAX_STATEMENTS: usize = 32;

pub(super) struct Connection {
    pub(super) wire: Wire,
    has_type_names: bool,
    statements: HashMap<String, u32>,
}

/// A row of text, by the names of its columns. Nulls are left out.
pub(super) type Record = HashMap<String, String>;

impl Connection {
    pub(super) fn new((wire, has_type_names): (Wire, bool)) -> Self {
        Self { wire, has_type_names, statements: HashMap::new() }
    }

    /// Runs a statement that returns no rows.
    pub(super) fn run(&mut self, sql: &str) -> Result<()> {
        self.wire.command(&[&[QUERY], sql.as_bytes()].concat())?;
        if self.wire.read()?.number(1)? == 0 { Ok(()) } else { Err(malformed()) }
    }

    /// Returns the statement's columns.
    pub(super) fn prepare(&mut self, sql: &str) -> Result<Vec<Described>> {
        if self.statements.len() >= MAX_STATEMENTS {
            for (_, id) in self.statements.drain() {
                self.wire.command(&[&[CLOSE][..], &id.to_le_bytes()].concat())?;
            }
        }
        self.wire.command(&[&[PREPARE], sql.as_bytes()].concat())?;
        let mut reply = self.wire.read()?;
        let id = (reply.number(5)? >> 8) as u32;
        let (columns, parameters) = (reply.number(2)?, reply.number(2)?);
        self.statements.insert(sql.to_owned(), id);
        // The parameters' descriptions end as the columns' do.
        for _ in 0..parameters + u64::from(parameters > 0) {
            self.wire.read()?;
        }
        self.read_columns(columns as usize)
    }

    fn read_columns(&mut self, count: usize) -> Result<Vec<Described>> {
        let column = |_| Described::read(self.wire.read()?, self.has_type_names);
        let columns = (0..count).map(column).collect::<Result<_>>()?;
        if count > 0 {
            self.wire.read()?;
        }
        Ok(columns)
    }

    /// Returns the columns of the result, whose rows must then be read.
    pub(super) fn execute(&mut self, sql: &str, values: &[&Param]) -> Result<Vec<Described>> {
        if !self.statements.contains_key(sql) {
            self.prepare(sql)?;
        }
        // No cursor, one run.
        let mut packet =
            [&[EXECUTE][..], &self.statements[sql].to_le_bytes(), &[0, 1, 0, 0, 0]].concat();
        if !values.is_empty() {
            // No nulls, and the types follow.
            packet.extend(std::iter::repeat_n(0, values.len().div_ceil(8)).chain([1]));
            let mut data = Vec::new();
            packet.extend(values.iter().flat_map(|value| values::write(value, &mut data)));
            packet.append(&mut data);
        }
        self.wire.command(&packet)?;
        match self.wire.read()?.length()? {
            0 => Err(Failure::lasting("the query gave no result").into()),
            columns => self.read_columns(columns),
        }
    }

    #[inline]
    pub(super) fn next_row(&mut self) -> Result<Option<Packet<'_>>> {
        let mut packet = self.wire.read()?;
        Ok((packet.number(1)? == 0).then_some(packet))
    }

    /// For small results about the server.
    pub(super) fn records(&mut self, sql: &str, values: &[&Param]) -> Result<Vec<Record>> {
        let described = self.execute(sql, values)?;
        let texts = described.iter().map(|it| SourceColumn::new(&it.column.name, Kind::Text, ""));
        let texts: Vec<_> = texts.collect();
        let (targets, mut rows) =
            ((0..texts.len()).map(Some).collect::<Vec<_>>(), Rows::new(&texts, 0));
        while let Some(row) = self.next_row()? {
            values::push_row(&mut rows, row, &described, &targets)?;
            rows.end_row();
        }
        let batch = rows.finish()?;
        let record = |row| {
            let filled = texts.iter().zip(batch.columns()).filter(|(_, it)| it.is_valid(row));
            filled
                .map(|(text, it)| (text.name.clone(), fileset_values::display_value(it, row)))
                .collect()
        };
        Ok((0..batch.num_rows()).map(record).collect())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Unannounced, the end of a connection counts against its host.
        drop(self.wire.command(&[QUIT]));
    }
}
