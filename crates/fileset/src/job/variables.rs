//! `${NAME}` in a job file. It is replaced after parsing, so that no value can change the job's form.

use std::env::{self, VarError};

use fileset_common::{Error, Result};
use serde_json::{Map, Value};

pub(super) fn expand(table: Map<String, Value>) -> Result<Map<String, Value>> {
    let expand = |(name, value): (String, Value)| {
        let value =
            expand_value(&name, value).map_err(|it| it.within(fileset_values::printable(&name)))?;
        Ok((name, value))
    };
    table.into_iter().map(expand).collect()
}

fn expand_value(option: &str, value: Value) -> Result<Value> {
    /// TOML can hold a variable only in a string, and these options take none.
    const NOT_TEXT: [&str; 6] =
        ["threads", "batch_size", "connections", "reload", "no_header", "union_by_name"];
    Ok(match value {
        Value::String(text) if text.contains("${") => {
            let text = expand_text(&text)?;
            let parsed = NOT_TEXT.contains(&&*option.replace('-', "_")).then(|| text.parse().ok());
            parsed.flatten().unwrap_or(text.into())
        }
        Value::Array(items) => {
            items.into_iter().map(|item| expand_value(option, item)).collect::<Result<_>>()?
        }
        Value::Object(table) => expand(table)?.into(),
        other => other,
    })
}

/// `$${` is a literal `${`, and so is one that no name follows, as in a pattern's `${1}`.
fn expand_text(mut text: &str) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        let is_name = after.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
        if before.ends_with('$') || !is_name {
            expanded.extend([before.strip_suffix('$').unwrap_or(before), "${"]);
            text = after;
            continue;
        }
        let end = after.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let (name, rest) = after.split_at(end.unwrap_or(after.len()));
        let refuse = |why| Error::usage(format!("${{{name}}}: {why}"));
        text = rest.strip_prefix('}').ok_or_else(|| {
            refuse(
                "only a name may stand between the braces; write $${ for the characters themselves",
            )
        })?;
        let value = env::var(name).map_err(|error| match error {
            VarError::NotPresent => refuse("the environment variable is not set"),
            VarError::NotUnicode(_) => refuse("the environment variable is not UTF-8"),
        })?;
        expanded.extend([before, &value]);
    }
    Ok(expanded + text)
}
