//! A loopback proxy in front of a test's own server, which fails on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::fixture::with_parameters;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Pass,
    /// Drops the connection halfway through a reply that has this text, once.
    CutAt(&'static str),
    /// Keeps connections open, and passes nothing on.
    Silent,
    /// Closes every connection.
    Down,
}

pub(crate) struct Proxy {
    /// The server's URL, by way of the proxy.
    pub(crate) url: String,
    mode: Arc<Mutex<Mode>>,
}

impl Proxy {
    pub(crate) fn before(url: &str) -> Self {
        let marks = ["127.0.0.1:", "127.0.0.1;Port="];
        let found = marks.iter().find_map(|mark| Some((mark, url.split_once(mark)?)));
        let (mark, (head, rest)) = found.expect("this test needs a server of tools/servers");
        let tail = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        let port: u16 = rest[..rest.len() - tail.len()].parse().unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{head}{mark}{}{tail}", listener.local_addr().unwrap().port());
        // The proxy must be able to read what passes.
        let url =
            if url.starts_with("mysql") { with_parameters(&url, "ssl-mode=DISABLED") } else { url };
        let mode = Arc::new(Mutex::new(Mode::Pass));
        let shared = mode.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let mode = shared.clone();
                    thread::spawn(move || forward(from, to, &mode));
                }
            }
        });
        Self { url, mode }
    }

    pub(crate) fn set(&self, mode: Mode) {
        *self.mode.lock().unwrap() = mode;
    }

    pub(crate) fn has_cut(&self) -> bool {
        *self.mode.lock().unwrap() == Mode::Pass
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, mode: &Mutex<Mode>) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut mode = mode.lock().unwrap();
        let passed = match *mode {
            Mode::Pass => length,
            Mode::Silent => continue,
            Mode::Down => 0,
            Mode::CutAt(text) => {
                let found =
                    buffer[..length].windows(text.len()).position(|it| it == text.as_bytes());
                found.inspect(|_| *mode = Mode::Pass).unwrap_or(length)
            }
        };
        drop(mode);
        if to.write_all(&buffer[..passed]).is_err() || passed < length {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
