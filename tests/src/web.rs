//! A web server on loopback, whose replies a test writes itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

/// Answers each request with the bytes that `answer` makes of its head, and then closes the
/// connection. Returns the server's URL, with no slash at its end.
pub fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = client.write_all(&answer(&head.join("\n")));
            });
        }
    });
    url
}

/// The path that a request asks for, with its query.
pub fn target(request: &str) -> &str {
    request.split(' ').nth(1).unwrap_or_default()
}

/// A whole reply. Each of `headers` ends with `\r\n`.
pub fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n");
    [head.as_bytes(), headers.as_bytes(), b"\r\n", body].concat()
}

/// A reply with the range of `file` that the request asks for, or with all of it.
pub fn file_reply(request: &str, file: &[u8], tag: &str) -> Vec<u8> {
    let tag = format!("ETag: \"{tag}\"\r\n");
    let range =
        request.lines().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    let Some((first, last)) = range else { return reply(200, &tag, file) };
    let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
    if first >= file.len() {
        return reply(416, &tag, b"");
    }
    let last = last.min(file.len() - 1);
    let headers = format!("{tag}Content-Range: bytes {first}-{last}/{}\r\n", file.len());
    reply(206, &headers, &file[first..=last])
}
