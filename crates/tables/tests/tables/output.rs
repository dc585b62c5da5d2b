//! How output files appear.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use fileset_tables::{Format, Layout, Reader, write_whole};

use crate::support::*;

#[test]
fn a_failed_run_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let input = folder.put("in.csv", format!("id,v\n{}2\n", "1,a\n".repeat(9000)));
    for name in ["out/a.csv", "out/a.parquet"] {
        let output = folder.put(name, "old");
        let reader = Reader::open(std::slice::from_ref(&input), &keyed("id")).unwrap();
        assert_refused(pass(reader, &output, Some("id"), &[], 999), &["line 9002"]);
        assert_eq!(fs::read(&output).unwrap(), b"old");
    }
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 2);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's permissions")]
fn a_replaced_file_keeps_its_permissions_and_a_new_one_follows_the_umask() {
    let folder = Folder::new();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions();
    let old = folder.put("old", "");
    write_whole(&folder.path("new"), b"").unwrap();
    assert_eq!(mode(&folder.path("new")), mode(&old));
    assert!(Command::new("chmod").arg("640").arg(&old).status().unwrap().success());
    let unusual = mode(&old);
    write_whole(&old, b"new").unwrap();
    assert_eq!((mode(&old), fs::read(&old).unwrap()), (unusual, b"new".to_vec()));
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn output_goes_through_a_link_even_one_that_dangles() {
    let folder = Folder::new();
    #[cfg(unix)]
    std::os::unix::fs::symlink("target", folder.path("link")).unwrap();
    for text in ["first", "second"] {
        write_whole(&folder.path("link"), text.as_bytes()).unwrap();
        assert!(folder.path("link").is_symlink());
        assert_eq!(fs::read_to_string(folder.path("target")).unwrap(), text);
    }
}

#[test]
fn the_output_may_be_the_input() {
    let folder = Folder::new();
    let path = [folder.put("a.csv", format!("id\n{}", "1\n".repeat(9000)))];
    pass(Reader::open(&path, &keyed("id")).unwrap(), &path[0], Some("id"), &["v"], 999).unwrap();
    assert_eq!(fs::read_to_string(&path[0]).unwrap(), format!("id,v\n{}", "1,+\n".repeat(9000)));
}

#[test]
fn compressed_output_is_one_stream() {
    let folder = Folder::new();
    let text = format!("id\n{}", (0..9000).map(|id| format!("{id}\n")).collect::<String>());
    let input = [folder.put("in.csv", &text)];
    let bytes = |name| {
        pass(Reader::open(&input, &keyed("id")).unwrap(), &folder.path(name), Some("id"), &[], 999)
            .unwrap();
        fs::read(folder.path(name)).unwrap()
    };
    let mut first_member = String::new();
    flate2::read::GzDecoder::new(&bytes("out.csv.GZ")[..])
        .read_to_string(&mut first_member)
        .unwrap();
    assert_eq!(first_member, text);
    assert_eq!(zstd::decode_all(&bytes("out.csv.zst")[..]).unwrap(), text.as_bytes());
}

#[test]
fn the_flag_outranks_the_extension_and_that_the_input() {
    let folder = Folder::new();
    let input = Reader::open(&[folder.put("in", "{\"id\":1}")], &keyed("id")).unwrap().layout();
    let chosen =
        |path: &str, format| Layout::for_output(Some(Path::new(path)), format, input.as_ref());
    assert_eq!(chosen("a.csv", Some(Format::Arrow)).unwrap().format(), Format::Arrow);
    assert_eq!(chosen("a.PARQUET", None).unwrap().format(), Format::Parquet);
    assert_eq!(chosen("a.gz", None).unwrap().format(), Format::JsonLines);
    assert_refused(chosen("a.xlsx", None), &["xlsx", "--format"]);
    assert_refused(chosen("a.parquet.gz", None), &["gzip"]);
    for name in ["a.orc", "a.AVRO", "a.xml.gz", "a.csv.bz2", "a.zip", "a.tar.gz"] {
        assert_refused(chosen(name, None), &[name, "--format"]);
    }
    assert_refused(chosen("a.csv.xz", Some(Format::Csv)), &[".gz"]);
    assert_eq!(chosen("a.orc", Some(Format::Csv)).unwrap().format(), Format::Csv);
    assert_eq!(chosen("a.txt", None).unwrap().format(), Format::JsonLines);
}

#[test]
fn a_urls_format_is_that_of_its_name_before_any_signature() {
    let layout = |url: &str| fileset_tables::Layout::for_output(Some(url.as_ref()), None, None);
    let format = layout("az://box/a.parquet?sv=1&sig=hush.csv").unwrap().format();
    assert_eq!(format, fileset_tables::Format::Parquet);
    for url in ["az://box/a.orc?sig=hush", "https://host/a.csv?sig=hush"] {
        assert!(!layout(url).unwrap_err().to_string().contains("hush"));
    }
}
