"""Probes with little memory, or a cold page cache."""

import mmap
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from .. import data, ours
from ..bench import Bench, files_of
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..machine import HEAP_CAP, ballast, cool
from ..peers import duck

PAGE_CACHE_BYTES = 3 << 30
LARGE_HEAP = "2GiB"
"""For each entrant. It comes out of that page cache."""


def capped(bench: Bench) -> Contest:
    """Only each side's own buffers are capped. Both read their files from an unlimited page cache."""
    lookup = Lookup(data.reference(bench, 20_000_000, "parquet"))
    source = data.probes(bench, 20_000_000, 20_000_000, "parquet")
    output = bench.output / "out.parquet"

    @contextmanager
    def fileset() -> Iterator[Job]:
        path = ours.built(bench, lookup)
        options = [*ours.flags(lookup), "--memory", "256M"]
        yield Job(
            ours.probe(bench, output, path, source, *options, under=HEAP_CAP), timed=ours.PROCESS
        )

    @contextmanager
    def duckdb() -> Iterator[Job]:
        with duck.connect(duck.stored(lookup), memory_limit="256MiB") as connection:
            yield Job(
                lambda: duck.copy(connection, source, [lookup], output),
                timed="the join, from its database file",
            )

    return Contest(data.ENRICHED, {OURS: fileset, "DuckDB": duckdb})


@contextmanager
def cold_probe(
    bench: Bench, lookup: Lookup, source: Path, output: Path, *options: str
) -> Iterator[Job]:
    path = ours.built(bench, lookup)
    run = ours.probe(bench, output, path, source, *ours.flags(lookup), *options)
    yield Job(run, before=lambda: cool(path), timed=ours.PROCESS)


def cold(bench: Bench) -> Contest:
    """Beside plain page faults in the same files."""
    lookup = Lookup(data.reference(bench, 20_000_000, "parquet"))
    source = data.probes(bench, 20_000_000, 20_000, "csv")

    @contextmanager
    def page_faults() -> Iterator[Job]:
        """The least that a probe with no paging advice must read: a slot for each key."""
        path = ours.built(bench, lookup)
        sizes = {file: size for file in files_of(path) if (size := file.stat().st_size)}
        reads = bench.rows(20_000)
        chance = random.Random(bench.seed)
        files = chance.choices(list(sizes), list(sizes.values()), k=reads)
        places = [(file, chance.randrange(sizes[file])) for file in files]

        def run() -> None:
            with ExitStack() as stack:
                maps = {file: stack.enter_context(map_for_faults(file)) for file in sizes}
                sum(maps[file][offset] for file, offset in places)

        yield Job(run, before=lambda: cool(path), timed=f"{reads:,} reads")

    entrants = {
        OURS: lambda: cold_probe(bench, lookup, source, bench.output / "out.csv"),
        "page faults": page_faults,
    }
    return Contest(data.ENRICHED, entrants)


def map_for_faults(file: Path) -> mmap.mmap:
    with file.open("rb") as opened:
        mapping = mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ)
    mapping.madvise(mmap.MADV_RANDOM)
    return mapping


def large(bench: Bench, source: Path) -> Contest:
    lookup = Lookup(data.reference(bench, 200_000_000, "parquet"))
    # On disk: a memory-backed output would take its size from the page cache.
    output = bench.data / f"out{source.suffix}"

    @contextmanager
    def fileset() -> Iterator[Job]:
        options = ["--memory", LARGE_HEAP]
        with cold_probe(bench, lookup, source, output, *options) as job, ballast(PAGE_CACHE_BYTES):
            yield job

    @contextmanager
    def duckdb() -> Iterator[Job]:
        with (
            duck.from_database(source, lookup, output, memory_limit=LARGE_HEAP) as job,
            ballast(PAGE_CACHE_BYTES),
        ):
            yield replace(job, before=lambda: cool(duck.stored(lookup)))

    return Contest(data.ENRICHED, {OURS: fileset, "DuckDB": duckdb})


def large_sparse(bench: Bench) -> Contest:
    return large(bench, data.probes(bench, 200_000_000, 100_000, "csv"))


def large_dense(bench: Bench) -> Contest:
    return large(bench, data.probes(bench, 200_000_000, 20_000_000, "parquet"))
