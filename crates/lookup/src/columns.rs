//! The options that name columns: `--on`, `--select` and `--default`.

use arrow_schema::Schema;
use fileset_common::{Error, Result, items, quoted};
use fileset_format::Definition;
use fileset_tables::{FieldPath, outer_column};
use fileset_values::{NameIndex, find_column, find_name, printable};

/// An item of `--on`: the input's column, and the key's if it is named.
fn split_on(item: &str) -> (&str, Option<&str>) {
    item.split_once('=').map_or((item, None), |(input, key)| (input.trim(), Some(key.trim())))
}

/// A name as one item of a list option, whatever commas or quotes it holds.
pub(crate) fn as_item(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The key that `--on` implies, in the form of `--key`.
pub fn key_names(on: &[String]) -> Vec<String> {
    let name = |item: String| {
        let (input, key) = split_on(&item);
        as_item(key.unwrap_or(input))
    };
    items(on).into_iter().map(name).collect()
}

/// The input column for each part of the key. An item that names no part takes the part of its own
/// name, or else the first that is free; a part that is left over goes by its own name.
pub fn key_inputs(on: &[String], definition: &Definition) -> Result<Vec<String>> {
    let key = definition.key.iter().map(|column| &*column.part.name).collect();
    let columns: Vec<_> = definition.schema.fields().iter().map(|field| field.name()).collect();
    pair_with_key(on, key, &columns)
}

/// As [`key_inputs`], from the `names` of the key's parts and of all the reference's `columns`.
pub fn pair_with_key(
    on: &[String],
    names: Vec<&str>,
    columns: &[impl AsRef<str>],
) -> Result<Vec<String>> {
    let (on, mut inputs) = (items(on), vec![None; names.len()]);
    let mut items: Vec<_> = on.iter().map(|item| split_on(item)).collect();
    items.sort_by_key(|(input, key)| (key.is_none(), find_name(&names, input).is_err()));
    for (input, named) in items {
        let own = find_name(&names, input).ok().filter(|&part| inputs[part].is_none());
        let part = match named {
            Some(name) => Some(
                find_name(&names, name)
                    .map_err(|error| Error::from(error).within("--on, in the key"))?,
            ),
            None => own.or_else(|| inputs.iter().position(Option::is_none)),
        };
        if let (Some(part), None) = (part, named)
            && find_name(&names, input).is_err()
            && find_name(columns, input).is_ok()
        {
            let (input, key) = (printable(input), printable(names[part]));
            return Err(Error::usage(format!(
                "--on {input}: the reference has a column \"{input}\", but its key is \"{key}\"; write \
                 {input}={key} to look it up in that key, or build with --key {input}"
            )));
        }
        if part.is_none_or(|part| inputs[part].replace(input).is_some()) {
            let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
            let message = format!(
                "--on has one column too many, {}, for the key ({})",
                quoted(input),
                names.join(", ")
            );
            return Err(Error::usage(message));
        }
    }
    Ok(inputs.into_iter().zip(names).map(|(input, own)| input.unwrap_or(own).to_owned()).collect())
}

/// An item of `--select`: the column, and its new name if it has one. A name may hold a colon.
pub fn split_selection(item: &str, columns: &NameIndex) -> (String, Option<String>) {
    match item.rsplit_once(':').filter(|_| columns.get(item).is_none()) {
        Some((column, name)) => {
            (column.trim().into(), Some(name.trim().to_owned()).filter(|it| !it.is_empty()))
        }
        None => (item.into(), None),
    }
}

/// A column to add.
#[derive(Debug, Clone)]
pub(crate) struct Selected {
    /// Its place in the fileset, and the way to it if it is a field inside that column.
    pub(crate) column: usize,
    pub(crate) path: Option<FieldPath>,
    /// Its names in the fileset and in the output.
    pub(crate) source: String,
    pub(crate) name: String,
}

impl Selected {
    pub(crate) fn find(
        source: &str,
        name: Option<String>,
        (schema, index): (&Schema, &NameIndex),
    ) -> Result<Self> {
        let (column, rest) = outer_column(index, source)?;
        let path = rest.map(|rest| FieldPath::new(schema.field(column), rest)).transpose()?;
        let source = path
            .as_ref()
            .map_or_else(|| schema.fields()[column].clone(), FieldPath::field)
            .name()
            .clone();
        Ok(Self { column, path, name: name.unwrap_or_else(|| source.clone()), source })
    }
}

/// The columns to add.
pub(crate) fn selection(select: &[String], definition: &Definition) -> Result<Vec<Selected>> {
    let (schema, index) = (&*definition.schema, NameIndex::of(&definition.schema));
    if select.is_empty() {
        let is_value =
            |(column, _): &(usize, _)| definition.key.iter().all(|key| key.index != *column);
        let whole = |(column, name): (usize, &String)| Selected {
            column,
            path: None,
            source: name.clone(),
            name: name.clone(),
        };
        return Ok(index.names().iter().enumerate().filter(is_value).map(whole).collect());
    }
    let resolve = |item: String| {
        let (source, name) = split_selection(&item, &index);
        Selected::find(&source, name, (schema, &index)).map_err(|error| {
            match error.within("--select") {
                error if item.contains('=') => error.with_hint("to rename, write COL:NEW_NAME"),
                error => error,
            }
        })
    };
    items(select).into_iter().map(resolve).collect()
}

/// An item of `--default`: the column's place in the fileset, and the value. It must be one of those
/// `selected`, unless `any` will do.
pub(crate) fn default<'a>(
    item: &'a str,
    (selected, any): (&[Selected], bool),
    definition: &Definition,
) -> Result<(usize, &'a str)> {
    let Some((name, value)) = item.split_once('=') else {
        return Err(Error::usage(format!("--default is written COL=VALUE, not {}", quoted(item))));
    };
    let outputs: Vec<_> = selected.iter().map(|it| &it.name).collect();
    let sources: Vec<_> = selected.iter().map(|it| &it.source).collect();
    let found =
        find_name(&outputs, name).or_else(|error| find_name(&sources, name).map_err(|_| error));
    let column = match found.map(|at| &selected[at]) {
        Ok(Selected { column, path: None, .. }) => *column,
        Ok(Selected { source, .. }) => {
            let source = printable(source);
            return Err(Error::usage(format!(
                "--default cannot set a field inside a column; build with --select {source}"
            )));
        }
        Err(_) if any => find_column(&definition.schema, name)
            .map_err(|error| Error::from(error).within("--default"))?,
        Err(error) => return Err(Error::from(error).within("--default, among those selected")),
    };
    let mut later_names = value.split(',').skip(1).filter_map(|part| part.split_once('='));
    if later_names.any(|(name, _)| find_name(&outputs, name).or(find_name(&sources, name)).is_ok())
    {
        let item = quoted(item);
        return Err(Error::usage(format!("--default sets one column, so repeat it for {item}")));
    }
    if definition.key.iter().any(|key| key.index == column) {
        return Err(Error::usage(format!("--default cannot set the key column {}", quoted(name))));
    }
    Ok((column, value))
}
