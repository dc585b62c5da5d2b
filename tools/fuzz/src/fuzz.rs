//! One program for all the fuzz targets, of which `FUZZ_TARGET` names one.
//!
//! A target has several parsers. An input's first section names one, which gets the other sections.
#![no_main]

mod feeds;
mod filesets;
// It is private to the store, which reads it only after a request.
#[path = "../../../crates/store/src/remote/notes.rs"]
#[expect(dead_code, reason = "only reading and printing are fuzzed")]
mod notes;
mod settings;
mod support;
mod text;
mod typed;
mod values;

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, panic};

use support::{Sections, join, sections};

/// A parser of ours, and what must hold of it.
struct Parser {
    name: &'static str,
    /// Panics at a fault. `None` if the input was refused.
    check: fn(Sections<'_>) -> Option<()>,
    /// Inputs that it takes.
    seeds: fn() -> Vec<Vec<u8>>,
}

static PARSERS: OnceLock<&[Parser]> = OnceLock::new();

fn start() {
    let parsers = PARSERS.get_or_init(|| match env::var("FUZZ_TARGET").as_deref() {
        Ok("filesets") => filesets::PARSERS,
        Ok("text") => text::PARSERS,
        Ok("typed") => typed::PARSERS,
        Ok("values") => values::PARSERS,
        Ok("settings") => settings::PARSERS,
        Ok("feeds") => feeds::PARSERS,
        other => panic!("FUZZ_TARGET names no target: {other:?}"),
    });
    let corpus = env::var_os("FUZZ_CORPUS");
    support::isolate();

    // A format's library may panic at damage, which the readers report as an error.
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let is_ours = panic.location().is_some_and(|it| it.file().starts_with("crates"));
        if is_ours || !fileset::is_catching_panics() {
            abort(panic);
        }
    }));

    let Some(corpus) = corpus else { return };
    for Parser { name, check, seeds } in *parsers {
        for (number, seed) in seeds().iter().enumerate() {
            assert!(check(&sections(seed)).is_some(), "{name} refuses its seed {number}");
            let path = Path::new(&corpus).join(format!("seed-{name}-{number}"));
            fs::write(path, join(&[name.as_bytes(), seed])).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    let sections = sections(input);
    if let Some(parser) = PARSERS.wait().iter().find(|it| it.name.as_bytes() == sections[0]) {
        (parser.check)(&sections[1..]);
    }
});
