//! Malformed records, set aside.

use fileset_tables::{ReadOptions, Reader};
use proptest::prelude::*;

use super::dialects::with;
use crate::support::*;

/// The rows, and the place and the text of each malformed record.
fn outcome(
    path: &std::path::Path,
    options: &ReadOptions,
    chunk_bytes: usize,
) -> (Vec<Row>, Vec<String>) {
    let reader = Reader::open(&[path.to_owned()], options).unwrap();
    let (places, mut batches, mut malformed) = (reader.places(), Vec::new(), Vec::new());
    for chunk in reader.chunks(plan(chunk_bytes)).unwrap() {
        for mut batch in chunk.unwrap().decode().map(Result::unwrap) {
            let told = |(position, text)| format!("{}: {text}", places.describe(position));
            malformed.extend(batch.take_malformed().into_iter().map(told));
            batches.push(batch);
        }
    }
    (Table { names: vec![], batches, places: vec![], notes: vec![] }.rows(), malformed)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_text_is_read_to_its_end_and_alike_at_any_chunk_size(
        header in prop::sample::select(&["id", "id,v", "id, v", "id\tv"][..]),
        body in "(1,2\n|1\t2\n|[a,\t\" \r\n#\\\\\u{FEFF}~]){0,60}",
        flags in prop::sample::select(&["", "escape=\\", "quote=none escape=\\ comment=#", "comment=#"][..]),
        chunk_bytes in 1..40usize,
    ) {
        // The header's search reads ahead, so the body must lie beyond that.
        let row = header.replace("id", &"x".repeat(40));
        let text = format!("{header}\n{}{body}", format!("{row}\n").repeat(210));
        let bytes: Vec<u8> = text.bytes().map(|byte| if byte == b'~' { 0xE9 } else { byte }).collect();
        let (folder, options) = (Folder::new(), ReadOptions { rejects_malformed: true, ..with(flags) });
        let path = folder.put("in.csv", bytes);
        let (small, large) = (outcome(&path, &options, chunk_bytes), outcome(&path, &options, 1 << 20));
        prop_assert_eq!((&small.0[209..], small.1), (&large.0[209..], large.1));
    }

    #[test]
    fn any_line_is_a_row_of_json_just_when_serde_json_takes_it_for_an_object(
        lines in prop::collection::vec("\\{\"id\":1\\}|(\\{\"id\":|[{}\\[\\]\",1 ]|\"a\"){1,5}", 1..12),
    ) {
        let lines = [vec!["{\"id\":1}".to_owned()], lines].concat();
        let is_object = |line: &&String| serde_json::from_str::<serde_json::Map<_, _>>(line).is_ok();
        let (folder, options) = (Folder::new(), ReadOptions { rejects_malformed: true, ..keyed("id") });
        let (rows, malformed) = outcome(&folder.put("in.jsonl", lines.join("\n")), &options, 99);
        prop_assert_eq!(rows.len(), lines.iter().filter(is_object).count());
        prop_assert_eq!(rows.len() + malformed.len(), lines.iter().filter(|it| !it.trim().is_empty()).count());
    }
}
