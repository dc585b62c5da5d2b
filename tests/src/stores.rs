//! The object stores of `tools/stores run`, and proxies of a test's own before them.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

fn port(server: &str) -> String {
    let port = std::env::var(format!("FILESET_TEST_{server}_PORT"));
    port.expect("this test must run under `tools/stores run`")
}

/// The URL of a folder that nothing has used, in S3 and in Azure.
pub fn new_folders() -> [String; 2] {
    // With no endpoint of ours, a client would go to the real cloud.
    let _ = [port("S3"), port("AZURE")];
    ["s3", "az"].map(|scheme| format!("{scheme}://test/{:x}", RandomState::new().hash_one(())))
}

/// One request that has passed a [`Proxy`].
#[derive(Debug)]
pub struct Request {
    /// Its method and its path, with a space between them.
    pub line: String,
    /// The size of its reply's body.
    pub bytes: u64,
    /// Whether it met a fault.
    pub is_spoilt: bool,
}

/// `tools/faulty_proxy` before a store. It begins with no faults.
pub struct Proxy {
    process: Child,
    address: String,
    /// `NAME=VALUE` of the variable that leads a command to it.
    pub setting: String,
}

impl Proxy {
    /// Starts one before the S3 server.
    pub fn before_s3() -> Self {
        Self::before("S3", "AWS_ENDPOINT_URL")
    }

    /// Starts one before each store, in the order of [`new_folders`].
    pub fn before_each() -> [Self; 2] {
        [Self::before_s3(), Self::before("AZURE", "AZURE_STORAGE_ENDPOINT")]
    }

    fn before(server: &str, variable: &str) -> Self {
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tools/faulty_proxy"));
        command.arg(port(server)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, mut port) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut port).unwrap();
        let address = format!("127.0.0.1:{}", port.trim());
        // Azurite's endpoint ends in its account.
        let usual = std::env::var(variable).unwrap();
        let account = usual.splitn(4, '/').nth(3).unwrap_or_default();
        let setting = format!("{variable}=http://{address}/{account}").trim_end_matches('/').into();
        Self { process, address, setting }
    }

    /// Replaces its rules, and returns the requests since they were last replaced.
    pub fn set(&self, rules: &str) -> Vec<Request> {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "GET /_proxy?{rules} HTTP/1.1\r\n\r\n").unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let request = |line: &str| {
            let [fault, bytes, line] = line.rsplitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!()
            };
            Request { line: line.into(), bytes: bytes.parse().unwrap(), is_spoilt: fault != "none" }
        };
        reply.split_once("\r\n\r\n").unwrap().1.lines().map(request).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.process.wait();
    }
}
