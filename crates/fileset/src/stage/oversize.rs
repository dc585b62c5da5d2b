//! Holds the input back while chunks that are larger than planned are on their way.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};

/// Stands for a chunk's memory until it is dropped.
pub(super) type InUse = Sender<()>;

pub(super) struct Oversize {
    usual_bytes: usize,
    room_bytes: usize,
    /// Oldest first. Each hangs up when its chunk's output has been taken.
    admitted: VecDeque<(usize, Receiver<()>)>,
}

impl Oversize {
    pub(super) fn new(usual_bytes: usize, room_bytes: usize) -> Self {
        Self { usual_bytes, room_bytes, admitted: VecDeque::new() }
    }

    /// Waits until there is room for a chunk of this size, or until it would be alone.
    pub(super) fn admit(&mut self, bytes: usize) -> Option<InUse> {
        if bytes <= self.usual_bytes {
            return None;
        }
        let mut all_bytes = bytes + self.admitted.iter().map(|(bytes, _)| bytes).sum::<usize>();
        while all_bytes > self.room_bytes
            && let Some((bytes, released)) = self.admitted.pop_front()
        {
            _ = released.recv();
            all_bytes -= bytes;
        }
        let (in_use, released) = channel();
        self.admitted.push_back((bytes, released));
        Some(in_use)
    }
}
