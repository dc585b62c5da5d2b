//! A sandbox whose files are also on a web server, so that a remote fileset can be set against itself.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::{fs, mem, thread, time::Duration};

use fileset_tests::web::{file_reply, reply, serve, target};
use fileset_tests::{Sandbox, sandbox};

pub(crate) const KEYS: usize = 60_000;

#[derive(Default)]
pub(crate) struct Traffic {
    /// The file of each request, and the size of its reply.
    requests: Mutex<Vec<(String, usize)>>,
    /// If set, the answer to every request for a partition.
    pub(crate) refusal: AtomicU16,
    at_once: AtomicUsize,
    pub(crate) most_at_once: AtomicUsize,
}

pub(crate) struct Served {
    pub(crate) sandbox: Sandbox,
    /// Sets `$FS` to the signed URL of `ref.fs`, and the cache to `cache`.
    pub(crate) preamble: String,
    pub(crate) traffic: Arc<Traffic>,
}

impl Served {
    /// `ref.fs` has `k`, `at`, and a text `v` that is now and then long enough for the heap. `few.csv`
    /// and `all.csv` probe it, with some misses.
    pub(crate) fn new(rows_of_key: usize, flags: &str) -> Self {
        let (sandbox, traffic) = (sandbox!(), Arc::new(Traffic::default()));
        let row = |n: usize| {
            let length = [(97 * 67, 500), (97, 40)].into_iter().find(|it| n.is_multiple_of(it.0));
            let text = format!("{:x}", n * 0x9e37_79b9).repeat(length.map_or(4, |it| it.1));
            format!("{},{},{text}\n", n / rows_of_key, n * 10)
        };
        let probes = |step| -> String {
            let probe = |n: usize| format!("{},{}\n", n / rows_of_key, n * 10 + 5);
            (0..KEYS * 11 / 10).step_by(step).map(probe).collect()
        };
        sandbox.write("ref.csv", format!("k,at,v\n{}", String::from_iter((0..KEYS).map(row))));
        sandbox.write("few.csv", format!("k,t\n{}", probes(97 * 67)));
        sandbox.write("all.csv", format!("k,t\n{}", probes(3)));
        sandbox.ok(&format!("fileset build ref.csv -o ref.fs {flags}"));
        let (root, own) = (sandbox.path(""), traffic.clone());
        let url = serve(move |request| {
            let name = target(request).strip_suffix("?sig=secret").unwrap_or("/unsigned");
            own.most_at_once.fetch_max(own.at_once.fetch_add(1, Relaxed) + 1, Relaxed);
            thread::sleep(Duration::from_millis(20));
            own.at_once.fetch_sub(1, Relaxed);
            let answer = match (own.refusal.load(Relaxed), fs::read(root.join(&name[1..]))) {
                (status @ 1.., _) if name.ends_with(".partition") => reply(status, "", b""),
                (_, Ok(file)) => file_reply(request, &file, "tag"),
                (_, Err(_)) => reply(404, "", b""),
            };
            let name = name.rsplit('/').next().unwrap();
            own.requests.lock().unwrap().push((name.into(), answer.len()));
            answer
        });
        let preamble = format!("export FILESET_CACHE=cache FS='{url}/ref.fs?sig=secret'\n");
        Self { sandbox, preamble, traffic }
    }

    /// Runs a script on `$FS`, checks that `ref.fs` gives the same, and returns its requests.
    #[track_caller]
    pub(crate) fn agrees(&self, script: &str) -> Vec<(String, usize)> {
        let remote = self.sandbox.ok(&format!("{}{script}", self.preamble));
        assert!(remote == self.sandbox.ok(&format!("FS=ref.fs\n{script}")), "{script}");
        assert!(!remote.is_empty());
        mem::take(&mut self.traffic.requests.lock().unwrap())
    }

    #[track_caller]
    pub(crate) fn says(&self, script: &str, status: i32, words: &[&str]) -> String {
        let outcome = self.sandbox.says(&format!("{}{script}", self.preamble), status, words);
        assert!(!format!("{outcome:?}").contains("secret"), "{outcome:?}");
        outcome.stdout
    }

    pub(crate) fn fileset_bytes(&self) -> usize {
        self.sandbox.sizes("ref.fs").iter().map(|(_, bytes)| *bytes as usize).sum()
    }
}

pub(crate) fn bytes(requests: &[(String, usize)]) -> usize {
    requests.iter().map(|(_, bytes)| bytes).sum()
}

pub(crate) fn names(requests: &[(String, usize)]) -> Vec<&str> {
    requests.iter().map(|(name, _)| &**name).collect()
}
