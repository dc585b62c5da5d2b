//! Standard error and standard output: progress, summaries and messages.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use fileset::text::counted;
use fileset::{Monitor, Phase, Result};
use indicatif::{ProgressBar, ProgressStyle};

/// Writes to standard error, where a failure leaves nobody to tell. Control characters are escaped
/// once more here, for the messages of other libraries.
pub(crate) fn tell(message: impl Display) {
    let escape = |character: char| match character.is_control() && character != '\n' {
        true => character.escape_debug().to_string(),
        false => character.to_string(),
    };
    let line: String = format!("{message}\n").chars().map(escape).collect();
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub(crate) fn complain(message: impl Display) {
    tell(format_args!("fileset: {message}"));
}

/// Writes to standard output.
pub(crate) fn print(text: impl Display) -> Result<()> {
    let mut out = std::io::stdout().lock();
    Ok(write!(out, "{text}").and_then(|()| out.flush())?)
}

/// A URL in the wrong place is quoted back by whatever rejects it, so it is masked here.
pub(crate) fn mask_urls(message: &str, arguments: &[OsString]) -> String {
    let values = arguments.iter().filter_map(|argument| argument.to_str()).map(|argument| {
        argument
            .split_once('=')
            .filter(|_| argument.starts_with("--"))
            .map_or(argument, |(_, value)| value)
    });
    let urls = values.filter(|value| value.contains("://") || fileset::text::is_url(value));
    urls.fold(message.to_owned(), |message, url| {
        message.replace(url, &fileset::text::mask_url(url))
    })
}

/// What a command says beside its output.
#[derive(Debug, clap::Args)]
pub(crate) struct Console {
    /// No progress bar and no summary; errors are still shown
    #[arg(long, short, global = true, help_heading = "Messages")]
    quiet: bool,
    #[arg(skip = Instant::now())]
    started: Instant,
}

impl Console {
    /// The first line of a summary, with the time taken.
    pub(crate) fn summarise(&self, summary: impl Display) {
        self.say(format_args!("{summary} ({:.2} s)", self.started.elapsed().as_secs_f64()));
    }

    pub(crate) fn say(&self, line: impl Display) {
        if !self.quiet {
            tell(line);
        }
    }

    pub(crate) fn left_out(&self, rows: u64, why: &str) {
        if rows > 0 {
            self.say(format_args!("left out {} {why}", counted(rows, "row")));
        }
    }

    pub(crate) fn notes(&self, notes: &[String]) {
        notes.iter().for_each(|note| self.say(format_args!("note: {note}")));
    }

    /// Runs `work` under a progress bar, if standard error is a terminal that rows are not going to.
    pub(crate) fn watch<T>(
        &self,
        monitor: &Monitor,
        uses_stdout: bool,
        work: impl FnOnce() -> T,
    ) -> T {
        if self.quiet
            || !std::io::stderr().is_terminal()
            || uses_stdout && std::io::stdout().is_terminal()
        {
            return work();
        }
        let (working, ended) = channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let bar = ProgressBar::no_length();
                while ended.recv_timeout(Duration::from_millis(150))
                    == Err(RecvTimeoutError::Timeout)
                {
                    draw(&bar, monitor);
                }
                bar.finish_and_clear();
            });
            let _working = working;
            work()
        })
    }
}

fn draw(bar: &ProgressBar, monitor: &Monitor) {
    let (phase, done_bytes, total_bytes) = monitor.progress();
    let template = match total_bytes {
        Some(_) => "{msg:8} {wide_bar} {percent:>3}% {elapsed}",
        None => "{msg:8} {spinner} {decimal_bytes} {elapsed}",
    };
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    bar.update(|state| {
        state.set_len(total_bytes.unwrap_or(u64::MAX));
        state.set_pos(done_bytes);
    });
    bar.set_message(match phase {
        Phase::Reading => "reading",
        Phase::Writing => "writing",
        Phase::Probing => "probing",
        _ => "starting",
    });
}
