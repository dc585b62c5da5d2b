//! Lets a stream finish the rows that it has read, before a signal ends the process.

use fileset::{Monitor, Result};
use fileset_platform::Stops;

pub(super) struct Signals(Stops);

impl Signals {
    pub(super) fn stopping(monitor: &Monitor) -> Result<Self> {
        Ok(Self(Stops::catch(monitor.stopping().clone())?))
    }

    pub(super) fn pass_on(self) {
        self.0.pass_on();
    }
}
