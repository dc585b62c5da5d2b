"""The command, from file to file."""

from collections.abc import Iterator
from contextlib import contextmanager

from .. import ours
from ..bench import Bench
from ..contest import OURS, Contest, Entrant, Job
from ..peers import click, duck, polar
from ..workloads.files import unprepared
from .shapes import Shape


def prepared(shape: Shape, bench: Bench, formats: tuple[str, str] = ("csv", "csv")) -> Contest:
    """A reference that will leave as CSV is text, and any other is typed."""
    lookup = shape.lookup(bench, "csv" if formats[1] == "csv" else "parquet")
    source, output = shape.input(bench, formats[0]), bench.output / f"out.{formats[1]}"

    @contextmanager
    def fileset() -> Iterator[Job]:
        with shape.fileset(bench, lookup) as path:
            yield Job(
                ours.probe(bench, output, path, source, *ours.flags(lookup)), timed=ours.PROCESS
            )

    entrants: dict[str, Entrant] = {
        OURS: fileset,
        "Polars": lambda: polar.files(source, [lookup], output),
        "ClickHouse": lambda: click.files(source, [lookup], output),
    }
    if {each.removesuffix(".gz") for each in formats} <= duck.FORMATS:
        entrants["DuckDB"] = lambda: duck.files(source, [lookup], output, sparse=shape.sparse)
    return Contest(shape.compared, entrants)


def plain(extension: str, bench: Bench) -> Contest:
    shape = Shape()
    lookup, source = shape.lookup(bench, extension), shape.input(bench, extension)
    return unprepared(bench, source, lookup, shape.compared)
