//! An update reads its tables as the build read its source, but for the options that it is given.

use std::collections::HashSet;
use std::path::PathBuf;

use fileset_common::{
    Error, ErrorKind, FileOpening, Opening, Options, ReadOptions, Result, Table, quoted, to_map,
};
use fileset_lookup::derived::Lets;
use fileset_lookup::properties::Properties;
use fileset_tables::{Format, Layout, Reader, outer_column};
use fileset_values::NameIndex;

use crate::load::SourceRows;
use crate::provenance;

/// The options that say what a value means, or a missing one, in any format. The others describe a
/// file's layout.
const VALUE_RULES: [&str; 5] = ["null", "date_format", "timezone", "decimal_mark", "union_by_name"];

/// The options of delimited text that no header can confirm, and that our own output never follows.
const DIALECT: [&str; 3] = ["quote", "escape", "comment"];

/// How a table is read for a fileset that exists.
pub struct Reading {
    /// The options given, and the build's rules for values.
    pub values: ReadOptions,
    /// Those, and the build's layout.
    whole: ReadOptions,
    /// The columns that the build computed.
    lets: Lets,
    inherits_comma: bool,
    /// Of the build's source, where an option or an extension named it.
    built_format: Option<Format>,
}

/// `given`, with each of the `chosen` options that it does not set taken from `built`.
fn inherit(
    given: &ReadOptions,
    built: &ReadOptions,
    chosen: impl Fn(&str) -> bool,
) -> Result<ReadOptions> {
    let (mut options, set) = (to_map(given), given.given());
    options
        .extend(to_map(built).into_iter().filter(|(name, _)| chosen(name) && !set.contains(name)));
    ReadOptions::from_named(options)
}

fn named_format(options: &ReadOptions, files: &[PathBuf]) -> Option<Format> {
    let given = options.input_format.and_then(|format| format.to_string().parse().ok());
    given.or_else(|| Format::of_path(files.first()?))
}

fn is_json(format: Format) -> bool {
    matches!(format, Format::Json | Format::JsonLines)
}

/// Whether it is text with the separator that `dump` and `--save-fetched` write in its format.
fn may_be_dump(layout: &Layout) -> bool {
    let written = |format, like| Layout::for_output(None, format, like).ok();
    let format = layout.format();
    (is_json(format) || matches!(format, Format::Csv | Format::Tsv))
        && written(None, Some(layout)) == written(Some(format), None)
}

impl Reading {
    /// The `given` options, over those that the build recorded.
    pub fn new(given: &ReadOptions, properties: &Properties) -> Result<Self> {
        let built = provenance::read_options(properties)?;
        let states_dialect = given.given().iter().any(|name| DIALECT.contains(&&**name));
        // UTF-8 read as another encoding would be garbled in silence, while the reverse is an error.
        let is_inherited = |name: &str| match name {
            "input_format" | "encoding" => false,
            name => !(states_dialect && DIALECT.contains(&name)),
        };
        Ok(Self {
            values: inherit(given, &built, |name| VALUE_RULES.contains(&name))?,
            lets: Lets::stored(properties)?,
            whole: inherit(given, &built, is_inherited)?,
            inherits_comma: given.decimal_mark.is_none() && built.decimal_mark == Some(','),
            built_format: named_format(&built, &provenance::source_files(properties)),
        })
    }

    /// The options to try in turn: the first under which the header is found serves.
    fn attempts(&self, paths: &[PathBuf]) -> Vec<ReadOptions> {
        let Self { values, whole, built_format, .. } = self;
        let has_widths = !whole.widths.is_empty();
        let is_other_format =
            |own| built_format.map_or(has_widths || is_json(own), |built| built != own);
        if named_format(values, paths).is_some_and(is_other_format) {
            return vec![values.clone()];
        }
        // A header shows itself and the common separators. Were it overruled, it would become a row.
        let mut shown = ReadOptions { no_header: values.no_header, ..whole.clone() };
        let is_common = |it: &str| [",", ";", "|", "\t", "\\t", "tab"].contains(&it);
        if !shown.no_header && shown.delimiter.as_deref().is_some_and(is_common) {
            shown.delimiter = values.delimiter.clone();
        }
        // What is not there by its own name is a pattern, a URL or in an archive.
        let is_regular = |path: &PathBuf| {
            path != "-" && path.metadata().map_or(true, |it| it.is_file() || it.is_dir())
        };
        let mut attempts = vec![shown];
        if !paths.is_empty() && paths.iter().all(is_regular) {
            attempts.extend([whole.clone(), values.clone()]);
            attempts.dedup_by_key(|options| to_map(options));
        }
        attempts
    }

    /// The build's lets, but for those whose results a table has in place of their inputs.
    fn lets_for(&self, reader: &Reader) -> Lets {
        let names = NameIndex::new(reader.seen_names());
        self.lets.lacking_in(|name| outer_column(&names, name).is_ok())
    }

    /// Whether a table has a column of the fileset, or what that is made of.
    pub fn has(&self, reader: &Reader, column: &str) -> bool {
        let given = NameIndex::new(reader.column_names());
        self.inputs(reader, &[column.to_owned()]).iter().all(|it| outer_column(&given, it).is_ok())
    }

    /// A note for each column of a table that plays no part in these of the fileset.
    pub fn left_out(&self, reader: &Reader, columns: &[String]) -> Vec<String> {
        let (given, used) = (NameIndex::new(reader.seen_names()), self.inputs(reader, columns));
        let used = columns.iter().chain(&used).filter_map(|name| outer_column(&given, name).ok());
        let used: HashSet<_> = used.map(|(at, _)| at).collect();
        let extra = given.names().iter().enumerate().filter(|(at, _)| !used.contains(at));
        extra
            .map(|(_, name)| {
                format!("left out the column {}, which the fileset lacks", quoted(name))
            })
            .collect()
    }

    /// The columns of a table that it takes to have these of the fileset.
    fn inputs(&self, reader: &Reader, columns: &[String]) -> Vec<String> {
        self.lets_for(reader).inputs(columns)
    }

    /// Reads these columns of the fileset from a table, computing those that the build computed.
    pub fn rows(&self, reader: Reader, columns: Vec<String>) -> Result<SourceRows> {
        let lets = self.lets_for(&reader);
        let mut spelling = self.values.spelling()?;
        if self.inherits_comma && reader.layout().as_ref().is_some_and(may_be_dump) {
            spelling = spelling.doubting_points();
        }
        SourceRows::computing(reader, Some(columns), &lets, &spelling)
    }

    /// Refuses a table that may be our own output, if it would be read in the build's dialect.
    fn check_dialect(&self, reader: &Reader) -> Result<()> {
        let Some(format) = reader.layout().filter(may_be_dump).map(|it| it.format()) else {
            return Ok(());
        };
        let mut flags = self.inherited_layout();
        flags.retain(|name| DIALECT.contains(&&**name));
        if flags.is_empty() || is_json(format) || self.built_format.is_some_and(|it| it != format) {
            return Ok(());
        }
        let flags = flags.join(", --");
        Err(Error::usage(format!(
            "the fileset was built with --{flags}; give the same again if this table is written so, \
             or --quote '\"' if it is standard, as what `dump` writes is"
        )))
    }

    /// Opens a table. The columns that `opening` names are the fileset's.
    pub fn open(&self, table: Table, opening: Opening<'_>) -> Result<Reader> {
        let stored = opening.files.expected;
        let expected = self.lets.inputs(stored);
        let columns = opening.database.columns.map(|columns| self.lets.inputs(columns));
        let mut opening = opening;
        (opening.files.expected, opening.database.columns) = (&expected, columns.as_deref());
        let paths = match table {
            Table::Files(paths) if !self.inherited_layout().is_empty() => paths,
            other => return Ok(other.open(opening)?.0),
        };
        let open = |read: &ReadOptions| {
            let files = FileOpening { read, ..opening.files };
            let (reader, name) = Table::Files(paths.clone()).open(Opening { files, ..opening })?;
            let columns = NameIndex::new(reader.column_names());
            for column in self.inputs(&reader, stored) {
                outer_column(&columns, &column)
                    .map_err(|error| Error::from(error).within(&name))?;
            }
            Ok(reader)
        };
        let attempts = self.attempts(&paths);
        let mut outcomes = attempts.iter().map(open);
        let reader = match outcomes.next().unwrap_or_else(|| open(&self.values)) {
            Ok(reader) => reader,
            Err(error) => outcomes.find_map(Result::ok).ok_or_else(|| self.explained(error))?,
        };
        self.check_dialect(&reader).map(|()| reader)
    }

    /// The names of the build's options of layout that were not given anew.
    fn inherited_layout(&self) -> Vec<String> {
        let own = self.values.given();
        self.whole.given().into_iter().filter(|name| !own.contains(name)).collect()
    }

    fn explained(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Io {
            return error;
        }
        let flags = self.inherited_layout().join(", --").replace('_', "-");
        error.with_hint(&format!(
            "the fileset was built with --{flags}, so give this table's own, or its --input-format"
        ))
    }
}
