//! What the targets share.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Int64Array, ListArray, RecordBatch, StringArray,
};
use fileset::BuildOptions;
use fileset_tables::{Error, Layout, ReadOptions, ReadPlan, Reader, Writer};
use tempfile::TempDir;

/// A path in a folder that lasts as long as the process.
pub fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    FOLDER.path().join(name)
}

fn open(path: &Path) -> Result<Reader, Error> {
    let options =
        ReadOptions { expected_columns: vec!["id".into()], threads: 1, ..Default::default() };
    Reader::open(&[path.to_owned()], &options)
}

/// Each row's position and cells. Null is empty.
pub fn read_rows(path: &Path, chunk_bytes: usize) -> Result<Vec<(u64, Vec<String>)>, Error> {
    let mut rows = Vec::new();
    for chunk in open(path)?.chunks(ReadPlan { columns: None, pass_to: Vec::new(), chunk_bytes })? {
        for batch in chunk?.decode() {
            let batch = batch?;
            rows.extend((0..batch.len()).map(|row| {
                let cell = |column: &ArrayRef| match column.as_string_opt::<i32>() {
                    Some(text) => text.value(row).to_owned(),
                    None => fileset_values::display_value(column, row),
                };
                (batch.position(row), batch.columns().columns().iter().map(cell).collect())
            }));
        }
    }
    Ok(rows)
}

/// Passes every record through to a file of the given name, as a probe does.
pub fn pass_through(path: &Path, name: &str) -> Result<Vec<u8>, Error> {
    let output = scratch(name);
    let layout = Layout::for_output(Some(&output), None, None)?;
    let plan = ReadPlan {
        columns: Some(vec!["id".into()]),
        pass_to: vec![layout.clone()],
        chunk_bytes: 1 << 16,
    };
    let chunks = open(path)?.chunks(plan)?;
    let mut writer = Writer::create(Some(&output), &layout, &chunks.shape(), &[])?;
    for chunk in chunks {
        let batches = chunk?.decode().collect::<Result<Vec<_>, _>>()?;
        writer.write(writer.encoder().encode(&batches)?)?;
    }
    writer.finish()?;
    Ok(fs::read(output).unwrap())
}

/// The rows of the sample filesets. `id` is distinct, `group` repeats often enough to have a
/// tree, and one name goes to the heap.
pub fn sample_rows() -> RecordBatch {
    let ids = || 0..24_i64;
    let name = |id| format!("customer number {id}").repeat(if id == 7 { 20 } else { 1 });
    let names = ids().map(|id| (id % 5 > 0).then(|| name(id)));
    let lists = ids().map(|id| Some(vec![Some(id as i32); id as usize % 3]));
    let kinds = ids().map(|id| ["retail", "trade"][id as usize % 2]);
    RecordBatch::try_from_iter::<_, &str>([
        ("id", Arc::new(Int64Array::from_iter_values(ids())) as ArrayRef),
        ("group", Arc::new(Int64Array::from_iter_values(ids().map(|id| id % 3 % 2 * 2 + 1)))),
        ("name", Arc::new(StringArray::from_iter(names))),
        ("kind", Arc::new(DictionaryArray::<Int32Type>::from_iter(kinds))),
        ("odd", Arc::new(BooleanArray::from_iter(ids().map(|id| Some(id % 2 == 1))))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
    ])
    .unwrap()
}

/// Filesets with one row a key, several rows a key, and rows ordered by `id`.
pub fn sample_filesets() -> [PathBuf; 3] {
    let (mut grouped, mut ordered) =
        (BuildOptions::keyed_by("group"), BuildOptions::keyed_by("group"));
    grouped.keys.on_duplicate = Some("all".into());
    ordered.keys.as_of = Some("id".into());
    [("single", BuildOptions::keyed_by("id")), ("grouped", grouped), ("ordered", ordered)].map(
        |(name, options)| {
            fileset::build(sample_rows(), scratch(name), &options).unwrap();
            scratch(name)
        },
    )
}

/// A fileset's files and their bytes, in the order of their names.
pub fn files_of(fileset: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(fileset).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.retain(|(_, bytes)| !bytes.is_empty());
    files.sort();
    files
}

/// Flips the given bits at each offset, which wraps around.
pub fn patched(bytes: &[u8], patches: &[(u16, u8)]) -> Vec<u8> {
    let mut patched = bytes.to_vec();
    for &(at, bits) in patches {
        patched[usize::from(at) % bytes.len()] ^= bits;
    }
    patched
}
