"""Times one entrant of a workload, and judges the entrants together."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from .bench import remove, size_of
from .digest import ROW_NUMBER, Output, digest

OURS = "fileset"
ENOUGH_SECONDS = 8
"""An entrant whose tries have taken this long gets no more."""


@dataclass(frozen=True)
class Job:
    run: Callable[[], Output | None]
    """What is timed. A stream that it returns is drained within the time."""
    before: Callable[[], object] = lambda: None
    """Untimed, before each run."""
    result: Callable[[], Output] | None = None
    """Rows to compare, for a run that returns none."""
    written: Path | None = None
    """What a run writes, if it does not return it."""
    timed: str = ""
    """What is inside the time, for the report."""
    apart_seconds: float = 0
    """What the target sets apart, measured on its own. It is taken off the time."""


Entrant = Callable[[], AbstractContextManager[Job]]
"""Does the untimed set-up, and frees it afterwards."""


@dataclass(frozen=True)
class Contest:
    columns: Mapping[str, str]
    """The columns to compare, and their SQL types."""
    entrants: Mapping[str, Entrant]
    calls: int = 1
    """How many calls a run makes. Times are for one."""
    order: str | None = ROW_NUMBER
    """A number in SQL that never falls from one of our rows to the next, if we promise an order."""
    size_target: float | None = None
    """The most that we may write, as a multiple of the least that a peer does."""


@dataclass
class Entry:
    seconds: float | None = None
    timed: str = ""
    bytes_written: int | None = None
    digest: str | None = None
    fault: str | None = None


@dataclass
class Result:
    what: str
    target: float | None
    size_target: float | None
    entries: dict[str, Entry]

    @property
    def peers(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if name != OURS}

    @property
    def faults(self) -> list[str]:
        faults = [f"{name}: {entry.fault}" for name, entry in self.entries.items() if entry.fault]
        digests = {name: entry.digest for name, entry in self.entries.items() if entry.digest}
        return faults + ([f"results differ: {digests}"] if len(set(digests.values())) > 1 else [])

    @property
    def too_large(self) -> bool:
        ours = self.entries[OURS].bytes_written
        least = min(filter(None, (each.bytes_written for each in self.peers.values())), default=0)
        return bool(self.size_target and ours and least and ours > least * self.size_target)


def enter(contest: Contest, entrant: str, repeat: int) -> Entry:
    try:
        with contest.entrants[entrant]() as job:
            seconds, output = fastest(job, repeat)
            entry = Entry((seconds - job.apart_seconds) / contest.calls, job.timed)
            if written := job.written or (isinstance(output, Path) and not job.result and output):
                entry.bytes_written = size_of(written)
            if output is not None:
                found = digest(output, contest.columns, contest.order if entrant == OURS else None)
                entry.digest = f"{found.rows} rows, {found.checksum:x}"
                entry.fault = "rows are out of order" if found.rows_out_of_order else None
            if isinstance(output, Path):
                remove(output)
            return entry
    except Exception as error:  # noqa: BLE001 - one failure must not cost a long run the rest.
        traceback.print_exc()
        return Entry(fault=f"failed: {str(error)[:200]}")


def fastest(job: Job, repeat: int) -> tuple[float, Output | None]:
    """The shortest time, and an output to check."""
    times: list[float] = []
    output = None
    while len(times) < repeat and sum(times) < ENOUGH_SECONDS:
        if isinstance(output, Path):
            remove(output)
        job.before()
        start = time.perf_counter()
        output = job.run()
        if isinstance(output, Iterator):
            deque(output, maxlen=0)
        times.append(time.perf_counter() - start)
    if job.result:
        output = job.result()
    elif isinstance(output, Iterator):
        job.before()
        output = job.run()
    return min(times), output
