//! `Debug` for the options whose paths may be URLs, with passwords or signatures in them.

use std::fmt;
use std::path::Path;

use fileset_values::without_secrets;
use serde::Serialize;
use serde_json::Value;

use super::{
    Address, Alternative, BuildOptions, FollowOptions, LookupOptions, RunOptions, UpdateOptions,
    to_map,
};

/// A path, or the URL of an object or a database, without its secrets.
pub fn shown(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let address = Address::of_path(path).map(|address| address.to_string());
    address.unwrap_or_else(|| without_secrets(&path.to_string_lossy()).into_owned())
}

fn hide_secrets(value: &mut Value) {
    match value {
        Value::String(text) => *text = shown(&*text),
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(named) => named.values_mut().for_each(hide_secrets),
        _ => {}
    }
}

/// Every text is screened, so that an option that is added later cannot leak.
fn write(name: &str, options: &impl Serialize, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut out = out.debug_struct(name);
    for (name, mut value) in to_map(options).into_iter().filter(|(_, value)| !value.is_null()) {
        hide_secrets(&mut value);
        out.field(&name, &format_args!("{value}"));
    }
    out.finish_non_exhaustive()
}

macro_rules! debug_without_secrets {
    ($($name:ty),+) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write(stringify!($name), self, out)
            }
        }
    )+};
}

debug_without_secrets!(
    Alternative,
    BuildOptions,
    FollowOptions,
    LookupOptions,
    RunOptions,
    UpdateOptions
);
