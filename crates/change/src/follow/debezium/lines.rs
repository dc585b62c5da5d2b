//! Lines of input, which can be waited for with a time limit.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use fileset_common::Result;

const BLOCK_BYTES: usize = 256 << 10;

/// Whole lines, read on a thread of their own, since a read cannot be given a time limit.
pub(super) struct Lines {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Vec<u8>,
    /// The part of the block that has been taken.
    taken: usize,
}

pub(super) enum Next<'a> {
    Line(&'a [u8]),
    Pause,
    End,
}

impl Lines {
    pub(super) fn new(input: Box<dyn Read + Send>, most_bytes: usize) -> Result<Self> {
        let (sender, blocks) = sync_channel(2);
        let mut input = BufReader::with_capacity(BLOCK_BYTES, input);
        let mut read = move || {
            let mut block = Vec::new();
            if input.by_ref().take(most_bytes as u64).read_until(b'\n', &mut block)? == most_bytes {
                let limit = most_bytes >> 20;
                return Err(io::Error::other(format!(
                    "a line is longer than {limit} MiB; raise --memory"
                )));
            }
            let whole =
                input.buffer().iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            block.extend(&input.buffer()[..whole]);
            input.consume(whole);
            Ok(block)
        };
        std::thread::Builder::new().spawn(move || {
            let mut blocks = std::iter::repeat_with(&mut read)
                .take_while(|it| !it.as_ref().is_ok_and(Vec::is_empty));
            blocks.try_for_each(|block| sender.send(block))
        })?;
        Ok(Self { blocks, block: Vec::new(), taken: 0 })
    }

    /// The next line, which stays the next until it is taken.
    pub(super) fn peek(&mut self, patience: Duration) -> Result<Next<'_>> {
        if self.is_between_blocks() {
            match self.blocks.recv_timeout(patience) {
                Ok(block) => (self.block, self.taken) = (block?, 0),
                Err(RecvTimeoutError::Timeout) => return Ok(Next::Pause),
                Err(RecvTimeoutError::Disconnected) => return Ok(Next::End),
            }
        }
        let rest = &self.block[self.taken..];
        Ok(Next::Line(&rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)]))
    }

    /// Takes the line that was peeked at, which had this size.
    pub(super) fn take(&mut self, size: usize) {
        self.taken += size;
    }

    /// Whether the next line has yet to be received.
    pub(super) fn is_between_blocks(&self) -> bool {
        self.taken == self.block.len()
    }
}
