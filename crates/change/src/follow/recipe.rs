//! The options with which a follower builds: those that it is given, over those of the last build.

use fileset_common::{BuildOptions, Error, FollowOptions, Guards, Options, Result, items, to_map};
use fileset_format::Manifest;
use serde_json::Value;

use crate::provenance;

/// `--key id` agrees with a build's `--key id:int`.
fn agrees(given: &Value, built: &Value) -> bool {
    let list =
        |value: &Value| items(&serde_json::from_value::<Vec<_>>(value.clone()).unwrap_or_default());
    let (own, other) = (list(given), list(built));
    let begins = |(own, other): (&String, &String)| {
        other
            .strip_prefix(own.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    };
    given == built
        || given.is_array() && own.len() == other.len() && own.iter().zip(&other).all(begins)
}

/// Unless it `may_differ`, an option that the `current` generation was not built with is an error.
pub(super) fn recipe(
    options: &FollowOptions,
    current: Option<&Manifest>,
    may_differ: bool,
) -> Result<BuildOptions> {
    let mut given = BuildOptions { keys: options.keys.clone(), ..BuildOptions::default() };
    (given.select, given.lets) = (options.select.clone(), options.lets.clone());
    let built = current.map(|it| provenance::build_options(&it.properties)).transpose()?;
    let (mut all, values) = (to_map(&built.unwrap_or_default()), to_map(&given));
    for name in given.given() {
        let is_default = name == "on_duplicate" && values[&name] == "error" && all[&name].is_null();
        if agrees(&values[&name], &all[&name]) || is_default {
            continue;
        } else if current.is_some() && !may_differ {
            let flag = name.replace('_', "-");
            return Err(Error::usage(format!(
                "the fileset was built with another --{flag}; leave that out, or build it anew"
            )));
        }
        all[&name] = values[&name].clone();
    }
    let mut recipe = BuildOptions::from_named(all)?;
    recipe.read.timezone = options.timezone.clone().or(recipe.read.timezone);
    // An empty table makes an empty fileset.
    let guards = Guards { min_rows: options.guards.min_rows.or(Some(0)), ..options.guards.clone() };
    Ok(BuildOptions { guards, resources: options.resources.clone(), ..recipe })
}
