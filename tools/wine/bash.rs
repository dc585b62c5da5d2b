//! `bash.exe` for tests under Wine: it runs this machine's bash.
//!
//! Wine can start a Linux program, but cannot wait for it or give it pipes. So the three streams and the
//! exit status each go over a loopback connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::process::{Command, Stdio};
use std::thread;

/// `$0` is the port. The script is killed if the last connection closes, as when this program is.
const RELAY: &str = r#"
to=/dev/tcp/127.0.0.1/$0
exec 2>/dev/null 3<$to 4>$to 5>$to 6<>$to
set -m
bash "$@" <&3 >&4 2>&5 3<&- 4>&- 5>&- 6>&- &
script=$!
exec 3<&- 4>&- 5>&-
{ read -r <&6 || kill -KILL -- -$script; } &
wait $script
echo $? >&6
"#;

fn pass(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..count])?;
        to.flush()?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut bash = Command::new(r"Z:\bin\bash");
    bash.args(["-c", RELAY, &listener.local_addr()?.port().to_string()])
        .args(std::env::args().skip(1));
    bash.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let next = || listener.accept().map(|(stream, _)| stream);
    let (input, output, errors, mut control) = (next()?, next()?, next()?, next()?);
    thread::spawn(move || pass(io::stdin(), &input).and(input.shutdown(Shutdown::Write)));
    thread::scope(|scope| {
        scope.spawn(|| pass(output, io::stdout()));
        scope.spawn(|| pass(errors, io::stderr()));
    });
    let mut status = String::new();
    BufReader::new(&control).read_line(&mut status)?;
    control.write_all(b"done\n")?;
    std::process::exit(status.trim().parse().map_err(io::Error::other)?)
}
