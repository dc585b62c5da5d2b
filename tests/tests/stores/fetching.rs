//! What is fetched of a remote fileset, and what happens when that fails.

use std::sync::atomic::Ordering::Relaxed;

use crate::served::{Served, bytes, names};

const SPARSE: &str = "fileset probe $FS few.csv --select v";
const DENSE: &str = "fileset probe $FS all.csv --select v";

#[test]
fn a_sparse_probe_fetches_pages_together_and_a_dense_one_whole_files() {
    let served = Served::new(1, "--key k:int");
    let requests =
        served.agrees(&format!("{SPARSE} --stats stats.json; mv -n stats.json first.json"));
    assert!(bytes(&requests) < served.fileset_bytes() / 8, "{requests:?}");
    assert!(served.traffic.most_at_once.load(Relaxed) >= 4);
    let stats = served.sandbox.read("first.json");
    assert!(stats.contains("\"fetched\"") && !stats.contains("secret"), "{stats}");
    assert_eq!(names(&served.agrees(SPARSE)), ["fileset.current", "g1.manifest"]);

    let requests = served.agrees(DENSE);
    assert!(
        requests.len() < 12 && bytes(&requests) < served.fileset_bytes() * 101 / 100,
        "{requests:?}"
    );
    served.sandbox.ok("printf 'k,at,v\\n0,0,new\\n' | fileset update ref.fs");
    let requests = served.agrees(DENSE);
    assert!(requests.len() == 3 && requests[2].0.starts_with("g2-"), "{requests:?}");
}

#[test]
fn a_key_takes_one_request_whether_it_hits_or_misses() {
    for (rows_of_key, flags) in [(1, "--key k"), (2, "--key k --on-duplicate all")] {
        let served = Served::new(rows_of_key, flags);
        let keys = served.sandbox.read("few.csv").lines().count() - 1;
        // A web server's pointer has no manifest in it.
        assert_eq!(served.agrees(SPARSE).len(), 2 + keys, "{flags}");
        for (key, is_cached) in [(0, true), (194, false), (999_999, false), (999_999, true)] {
            let requests = served.agrees(&format!("fileset get $FS {key} || echo $?"));
            assert_eq!(requests.len(), 3 - usize::from(is_cached), "{flags}: {requests:?}");
        }
    }
}

#[test]
fn a_line_whose_copy_is_damaged_comes_from_the_index() {
    let served = Served::new(1, "--key k");
    let name = served.sandbox.ok("ls ref.fs/*.partition");
    let path = served.sandbox.path(name.trim());
    let mut file = std::fs::read(&path).unwrap();
    let folder = fileset_store::Folder::new(served.sandbox.path("ref.fs"));
    let info = folder.manifest(1).unwrap().layers[0].partitions[0];
    for line in (0..info.lines as usize).map(|line| line * 64) {
        let window = info.window(line);
        let (_, stretch) = info.find_stretch(line, (window.start, &file[window])).unwrap();
        file[stretch.end - 30] ^= 1;
    }
    std::fs::write(path, file).unwrap();
    served.agrees(SPARSE);
    assert_eq!(served.agrees(SPARSE).len(), 2);
}

#[test]
fn every_shape_and_every_reader_agree_with_the_local_fileset() {
    for (rows_of_key, flags, at, one) in [
        (1, "--key k", "", "97"),
        (2, "--key k --as-of at:int", "--at t", "97 --at 1945"),
        (40, "--key k --on-duplicate all", "", "97"),
        (3000, "--key k --as-of at:int", "--at t", "7 --at 210005"),
        (1, "--as-of at:int", "--at t", "--at 975"),
    ] {
        let served = Served::new(rows_of_key, flags);
        served.sandbox.ok("head -3 ref.csv | sed '2,$s/$/x/' | fileset update ref.fs");
        let cold = |script: &str| bytes(&served.agrees(&format!("rm -rf cache; {script}")));
        for sparse in [format!("{SPARSE} {at}"), format!("fileset get $FS {one}")] {
            assert!(cold(&sparse) < served.fileset_bytes() / 4, "{flags}: {sparse}");
        }
        cold(&format!("{SPARSE} {at} --paging swept"));
        cold(&format!("{DENSE} {at}"));
        cold("fileset dump $FS; fileset diff $FS@1 $FS || echo $?");
        cold("fileset verify $FS; fileset warm $FS; fileset info $FS --json | grep '\"rows'");
    }
}

#[test]
fn a_fetch_that_fails_is_an_error_and_never_a_miss() {
    let served = Served::new(1, "--key k");
    for (status, words) in [(403, "cannot fetch"), (404, "is missing")] {
        served.traffic.refusal.store(status, Relaxed);
        for reader in [SPARSE, DENSE, "fileset get $FS 5", "fileset dump $FS", "fileset warm $FS"] {
            let output = served.says(reader, 2, &[words, ".partition"]);
            assert!(output.lines().count() <= 1, "{reader}: {output}");
        }
    }
}

#[test]
fn damage_in_the_store_is_found_whatever_the_cache_has() {
    let served = Served::new(1, "--key k");
    served.agrees(DENSE);
    served
        .sandbox
        .ok("set -- ref.fs/*.partition; dd if=/dev/zero of=$1 bs=4k seek=100 count=1 conv=notrunc");
    served.says("fileset verify $FS", 1, &["is damaged", ".partition"]);
    served.says("rm -r cache; fileset dump $FS", 2, &["is damaged"]);
    served.says("truncate -s -8 ref.fs/*.partition; rm -r cache; fileset get $FS 5", 2, &["size"]);
}

#[test]
fn a_web_address_is_read_only_and_its_signature_is_never_shown() {
    let served = Served::new(1, "--key k");
    for writer in ["update $FS ref.csv", "build ref.csv --key k -o $FS", "compact $FS"] {
        served.says(&format!("fileset {writer}"), 2, &["read-only"]);
    }
    for pinned in ["$FS@7", "${FS/.fs/.fs@7}"] {
        served.says(&format!("fileset get {pinned} 1"), 2, &["no generation 7"]);
    }
    served.says("fileset get ${FS/ref/other} 1", 2, &["is not a fileset"]);
    served.says(
        "for it in info verify warm; do fileset $it $FS; done; fileset explain $FS few.csv",
        0,
        &[],
    );
}

#[test]
fn format_1_is_read_from_afar() {
    let served = Served::new(1, "--key k");
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/../formats/golden");
    let first = format!("$(dirname $(find {golden} -name fileset.current | sort | head -1))");
    served.sandbox.ok(&format!("rm -r ref.fs; cp -r {first} ref.fs"));
    assert!(served.sandbox.ok("fileset info ref.fs --json").contains("\"format_version\": 1"));
    served.agrees("fileset dump $FS --format jsonl");
}

#[test]
#[ignore = "needs openssl"]
fn a_certificate_must_be_trusted() {
    let script = r#"
        request="openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        $request -subj /CN=authority -keyout ca.key -out ca.pem 2>&-
        $request -subj /CN=server -CA ca.pem -CAkey ca.key -keyout key -out certificate \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>&-
        printf 'k,v\n1,a\n' | fileset build -o ref.fs --key k
        openssl s_server -accept 127.0.0.1:0 -WWW -key key -cert certificate >said 2>&1 &
        trap "kill $!" EXIT
        until grep -q ACCEPT said; do sleep 0.05; done
        export FILESET_CACHE=cache; address=$(sed -n 's/ACCEPT //p' said)
        fileset get https://$address/ref.fs 1 || echo refused
        AWS_ENDPOINT_URL=https://$address AWS_ALLOW_INVALID_CERTIFICATES=true AWS_ACCESS_KEY_ID=a \
            AWS_SECRET_ACCESS_KEY=b fileset get s3://ref.fs 1 || echo refused
        SSL_CERT_FILE=ca.pem fileset get https://$address/ref.fs 1"#;
    let outcome = fileset_tests::sandbox!().says(script, 0, &[]);
    assert_eq!(outcome.stdout, "refused\nrefused\nk,v\n1,a\n");
    assert_eq!(outcome.stderr.matches("certificate").count(), 2, "{}", outcome.stderr);
}
