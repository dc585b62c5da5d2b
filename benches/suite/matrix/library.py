"""Tables in memory, within one process."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .. import ours
from ..bench import Bench
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..peers import polar
from ..workloads.library import peers
from . import c_library
from .shapes import Shape

Ours = Callable[[Path, pa.Table, Lookup], AbstractContextManager[Job]]


def beside_peers(shape: Shape, bench: Bench, probes: Ours) -> Contest:
    lookup, rows = shape.lookup(bench, "parquet"), pq.read_table(shape.input(bench, "parquet"))

    @contextmanager
    def fileset() -> Iterator[Job]:
        with shape.fileset(bench, lookup) as path, probes(path, rows, lookup) as job:
            yield job

    return Contest(shape.compared, {OURS: fileset, **peers([rows], lookup, shape.sparse)})


def stream(shape: Shape, bench: Bench) -> Contest:
    def probes(path: Path, rows: pa.Table, lookup: Lookup) -> AbstractContextManager[Job]:
        return ours.python(path, [rows], select=lookup.select)

    return beside_peers(shape, bench, probes)


def c_stream(bench: Bench) -> Contest:
    def probes(path: Path, rows: pa.Table, lookup: Lookup) -> AbstractContextManager[Job]:
        return c_library.probes(bench, path, rows, select=lookup.select)

    return beside_peers(Shape(), bench, probes)


def polars_frame(bench: Bench) -> Contest:
    """A frame in, and a whole frame out, in order."""
    shape = Shape()
    lookup, rows = shape.lookup(bench, "parquet"), pl.read_parquet(shape.input(bench, "parquet"))

    @contextmanager
    def polars() -> Iterator[Job]:
        reference = pl.read_parquet(lookup.reference).rechunk()
        yield Job(lambda: iter([rows.join(reference, on="id", how="left")]), timed=polar.LOADED)

    entrants = {OURS: lambda: our_frame(shape, bench, rows), "Polars": polars}
    return Contest(shape.compared, entrants)


def pandas_frame(bench: Bench) -> Contest:
    shape = Shape()
    lookup = shape.lookup(bench, "parquet")
    rows = pq.read_table(shape.input(bench, "parquet")).to_pandas()

    @contextmanager
    def pandas() -> Iterator[Job]:
        reference = pq.read_table(lookup.reference).to_pandas().set_index("id")
        yield Job(
            lambda: iter([rows.join(reference, on="id")]), timed="a join with an indexed frame"
        )

    entrants = {OURS: lambda: our_frame(shape, bench, rows), "pandas": pandas}
    return Contest(shape.compared, entrants)


@contextmanager
def our_frame(shape: Shape, bench: Bench, frame: object) -> Iterator[Job]:
    with (
        shape.fileset(bench, shape.lookup(bench, "parquet")) as path,
        ours.first_calls(path, [frame], lambda handle, rows: iter([handle.probe(rows)])) as job,
    ):
        yield job
