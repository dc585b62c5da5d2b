"""Builds, synced to disk. Each is checked by looking up a sample of keys in its result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import data, ours
from ..bench import Bench, remove, scratch
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..machine import HEAP_CAP
from ..peers import duck

SAMPLE_ROWS = 100_000


def tables(bench: Bench, rows: int) -> tuple[Lookup, Path]:
    """A reference, and a sample of its keys."""
    lookup = Lookup(data.reference(bench, rows, "parquet"))
    return lookup, data.probes(bench, rows, SAMPLE_ROWS, "csv")


@contextmanager
def our_build(
    bench: Bench, lookup: Lookup, sample: Path, *options: str, under: Sequence[str] = ()
) -> Iterator[Job]:
    with scratch(bench.data / "timed.fs") as path:
        arguments: list[str | Path] = [lookup.reference, "-o", path, "--key", "id:int", *options]
        yield Job(
            lambda: bench.fileset("build", *arguments, under=under),
            before=lambda: remove(path),
            result=ours.probe(bench, bench.output / "out.csv", path, sample, *ours.flags(lookup)),
            written=path,
            timed=ours.PROCESS,
        )


@contextmanager
def duckdb_build(bench: Bench, lookup: Lookup, sample: Path) -> Iterator[Job]:
    with scratch(bench.data / "timed.duckdb") as path:

        def run() -> None:
            with duck.connect(path) as connection:
                connection.execute(
                    f"CREATE TABLE r0 AS FROM {duck.scan(lookup.reference, [lookup])}"
                )
                connection.execute("CREATE UNIQUE INDEX by_id ON r0 (id); CHECKPOINT")

        def result() -> Path:
            with duck.connect(path) as connection:
                return duck.copy(connection, sample, [lookup], bench.output / "out.csv")

        yield Job(
            run,
            before=lambda: remove(path),
            result=result,
            written=path,
            timed="the load, the index and a checkpoint",
        )


def build(bench: Bench) -> Contest:
    """Beside a DuckDB table with a unique index."""
    entrants = {
        OURS: lambda: our_build(bench, *tables(bench, 20_000_000)),
        "DuckDB": lambda: duckdb_build(bench, *tables(bench, 20_000_000)),
    }
    return Contest(data.ENRICHED, entrants, size_target=1)


def capped_build(bench: Bench) -> Contest:
    """With the heap capped at 512 MiB, beside an uncapped build."""
    entrants = {
        OURS: lambda: our_build(
            bench, *tables(bench, 20_000_000), "--memory", "256M", under=HEAP_CAP
        ),
        "uncapped": lambda: our_build(bench, *tables(bench, 20_000_000)),
    }
    return Contest(data.ENRICHED, entrants)


def large_build(bench: Bench) -> Contest:
    """Beside ten builds of 20M."""
    lookup, sample = tables(bench, 200_000_000)

    @contextmanager
    def ten_small_builds() -> Iterator[Job]:
        with (
            our_build(bench, *tables(bench, 20_000_000), "--memory", "1G") as small,
            duck.connect() as connection,
        ):

            def run() -> None:
                for _ in range(10):
                    small.run()

            # The large build's sample is checked against a join with its source.
            duck.load(connection, [lookup], "VIEW")
            output = bench.output / "out.csv"
            yield Job(run, result=lambda: duck.copy(connection, sample, [lookup], output))

    entrants = {
        OURS: lambda: our_build(bench, lookup, sample, "--memory", "1G"),
        "10 x 20M": ten_small_builds,
    }
    return Contest(data.ENRICHED, entrants)
