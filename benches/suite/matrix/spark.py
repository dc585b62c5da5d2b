"""Spark batch jobs, from Parquet."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from .. import ours
from ..bench import Bench, remove, scratch
from ..contest import OURS, Contest, Job
from ..workloads.spark import local_session
from .shapes import Shape

SHAPE = Shape()


@contextmanager
def job(source: Path, output: Path, work: Callable[[Any], object]) -> Iterator[Job]:
    with local_session() as session, scratch(output):

        def run() -> None:
            work(session.read.parquet(str(source)))

        run()  # Warms the JVM, and fills any cache.
        yield Job(
            run, before=lambda: remove(output), written=output, timed="a job in a warm session"
        )


def batch(bench: Bench) -> Contest:
    lookup, source = SHAPE.lookup(bench, "parquet"), SHAPE.input(bench, "parquet")
    output = bench.output / "out"

    @contextmanager
    def enriching(enrich: Callable[[Any], Any]) -> Iterator[Job]:
        with job(source, output, lambda rows: enrich(rows).write.parquet(str(output))) as timed:
            yield replace(timed, result=lambda: map(pq.read_table, output.glob("*.parquet")))

    def fileset(rows: Any) -> Any:
        return importlib.import_module("fileset.spark").enrich(rows, ours.built(bench, lookup))

    def join(rows: Any) -> Any:
        reference = rows.sparkSession.read.parquet(str(lookup.reference))
        return rows.join(reference.repartition("id").cache().hint("shuffle_hash"), "id", "left")

    entrants = {OURS: lambda: enriching(fileset), "Spark": lambda: enriching(join)}
    return Contest(SHAPE.compared, entrants, order=None)


def build(bench: Bench) -> Contest:
    """Beside the same rows partitioned, sorted and written as Parquet, with no index."""
    source, output = SHAPE.lookup(bench, "parquet").reference, bench.data / "timed.fs"

    def fileset(rows: Any) -> None:
        importlib.import_module("fileset.spark").build(rows, output, key="id")

    def prepare(rows: Any) -> None:
        rows.repartition("id").sortWithinPartitions("id").write.parquet(str(output))

    entrants = {
        OURS: lambda: job(source, output, fileset),
        "Spark": lambda: job(source, output, prepare),
    }
    return Contest({}, entrants)
