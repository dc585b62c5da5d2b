//! `regexp_extract`.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fileset_values::{SpecError, printable};
use regex::{Regex, RegexBuilder};

use crate::expression::Expression;
use crate::functions::{Bound, Context};
use crate::text::{function, parts, texts};

/// DuckDB's patterns are RE2's, whose short classes and word boundaries know only ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut out, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let Some(escaped) = (character == '\\').then(|| characters.next()).flatten() else {
            out.push(character);
            continue;
        };
        let not = if escaped.is_ascii_uppercase() { "^" } else { "" };
        out += &match escaped.to_ascii_lowercase() {
            'd' => format!("[{not}0-9]"),
            'w' => format!("[{not}0-9A-Za-z_]"),
            's' => format!(r"[{not}\t\n\f\r ]"),
            'b' => format!(r"(?-u:\{escaped})"),
            '<' | '>' => escaped.into(),
            _ => format!(r"\{escaped}"),
        };
    }
    out
}

fn compile(pattern: &str, options: &str) -> Result<Regex, SpecError> {
    if options.contains(|option| !"cis".contains(option)) {
        return Err(SpecError(format!(
            "the options are c, i and s, not \"{}\"",
            printable(options)
        )));
    }
    let compiled = RegexBuilder::new(&with_ascii_classes(pattern))
        .case_insensitive(options.rfind('i') > options.rfind('c'))
        .dot_matches_new_line(options.contains('s'))
        .build();
    compiled.map_err(|error| {
        let (pattern, error) = (printable(pattern), error.to_string());
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        SpecError(format!("\"{pattern}\" is not a pattern: {}", printable(reason)))
    })
}

pub(crate) fn regexp_extract(mut arguments: Vec<Expression>, _: &Context) -> Bound {
    let settings = arguments.split_off(1);
    let constants = settings.iter().map(|it| it.value().filter(|_| !it.is_null()));
    let Some(constants) = constants.collect::<Option<Vec<_>>>() else {
        return Err(SpecError("the pattern, the group and the options must be constants".into()));
    };
    let regex = compile(texts(constants[0])(0), constants.get(2).map_or("", |it| texts(it)(0)))?;
    let group = constants.get(1).map_or(0, |group| group.as_primitive::<Int64Type>().value(0));
    let Some(group) = usize::try_from(group).ok().filter(|group| *group <= 9) else {
        return Err(SpecError(format!("the group is from 0 to 9, not {group}")));
    };
    function(arguments, move |arguments, arrays| {
        // A clone has scratch space that no other thread contends for.
        let regex = regex.clone();
        let mut groups = regex.capture_locations();
        parts(arguments, &arrays[0], |_, text| {
            let found = match group {
                0 => regex.find(text).map(|found| (found.start(), found.end())),
                _ => regex.captures_read(&mut groups, text).and_then(|_| groups.get(group)),
            };
            found.map_or(&[], |(start, end)| &text.as_bytes()[start..end])
        })
    })
}
