"""Polars' lazy frames. Each probe takes the freest form that its options allow."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl
from polars.io.plugins import register_io_source

from . import _native
from ._options import Report, report
from ._tables import to_arrow, to_polars

if TYPE_CHECKING:
    from ._stage import Stage

FOUND = "_fileset_found"
SPOOL_MEMORY_BYTES = 32 << 20


def probe(stage: "Stage", rows: pl.LazyFrame, stats: Report | None) -> pl.LazyFrame:
    native, no_rows = stage._open(), pl.DataFrame(schema=rows.collect_schema())
    if stats is None and not native.needs_whole_input and not native.fails_on_miss:
        return as_expression(stage, rows, no_rows)
    schema = to_polars(native.stream(no_rows).empty()).schema
    if stats is None and not native.needs_whole_input:
        # No filter may hide a miss.
        return rows.map_batches(stage.probe, schema=schema, streamable=True)
    return scan(partial(streamed, stage, rows, stats), schema, to_the_end=True)


def as_expression(stage: "Stage", rows: pl.LazyFrame, no_rows: pl.DataFrame) -> pl.LazyFrame:
    """Polars sees a function of the key columns, and moves filters and projections past it."""
    native, names = stage._open(), no_rows.columns
    keys = [pl.nth(place) for place in native.input_columns(names)]
    # A key that is computed from no column still needs the number of rows.
    packed = pl.struct(keys or [pl.first()])
    look_up = LookUp(stage, names, native.repeats_rows)
    dtype = look_up(no_rows.select(packed).to_series()).dtype
    rows = rows.with_columns(packed.map_batches(look_up, dtype, is_elementwise=True).alias(FOUND))
    if native.repeats_rows:
        rows = rows.explode(FOUND)
    if native.drops_rows:
        rows = rows.filter(pl.col(FOUND).is_not_null())
    return rows.unnest(FOUND) if look_up.adds_columns else rows.drop(FOUND)


class LookUp:
    """From a struct of keys to a struct of the added columns, or to a list of such."""

    def __init__(self, stage: "Stage", names: list[str], as_lists: bool) -> None:
        self._stage, self._names, self._as_lists = stage, names, as_lists
        self._bound: tuple[int, _native.BoundStage] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return LookUp, (self._stage, self._names, self._as_lists)

    @property
    def adds_columns(self) -> bool:
        return self._bound is not None and bool(self._bound[1].added)

    def __call__(self, packed: pl.Series) -> pl.Series:
        keys = packed.struct.unnest()
        if self._bound is None or self._bound[0] != os.getpid():
            self._bound = os.getpid(), self._stage._open().bind(self._names, keys.clear(), False)
        found: pl.DataFrame = to_polars(self._bound[1].run(keys, self._as_lists))
        return found.to_series()


def streamed(stage: "Stage", rows: pl.LazyFrame, stats: Report | None) -> Iterator[pl.DataFrame]:
    """One run over the whole input."""
    stream = stage._open().stream(to_arrow(rows), whole=True)
    yield from map(to_polars, stream)
    fill(stats, stream)


def fill(stats: Report | None, stream: _native.Stream) -> None:
    if stats is not None and (counts := stream.stats()):
        stats.update(report(counts))


def with_rejects(
    native: _native.Stage, stats: Report | None, rows: pl.LazyFrame
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    stream, rejects = native.stream_with_rejects(to_arrow(rows))
    kept, rejected = Spool(), Spool()
    for batch in stream:
        kept.extend([to_polars(batch)])
        rejected.extend(map(to_polars, rejects.take()))
    kept.extend([to_polars(stream.empty())])
    rejected.extend(map(to_polars, rejects.take()))
    fill(stats, stream)
    return kept.lazy(), rejected.lazy()


def scan(
    frames: Callable[[], Iterator[pl.DataFrame]], schema: pl.Schema, *, to_the_end: bool
) -> pl.LazyFrame:
    def wanted(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames():
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame[columns]

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        if not to_the_end:
            return wanted(columns, predicate, limit)
        # Polars leaves a source, unannounced, once it has rows enough. So none is given before the
        # counts, the files and the guards have seen the whole input.
        spool = Spool()
        spool.extend(wanted(columns, predicate, limit))
        return spool.frames()

    return register_io_source(source, schema=schema)


class Spool:
    """Frames in a temporary file, unless they are few. It goes when nothing can read it."""

    def __init__(self) -> None:
        self._file: Any = tempfile.SpooledTemporaryFile(SPOOL_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends, self._lock = [0], threading.Lock()

    def extend(self, frames: Iterable[pl.DataFrame]) -> None:
        for frame in frames:
            self._file.write(frame.write_ipc(None, compression="lz4").getbuffer())
            self._ends.append(self._file.tell())

    def frames(self) -> Iterator[pl.DataFrame]:
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            with self._lock:
                self._file.seek(start)
                piece = self._file.read(end - start)
            yield pl.read_ipc(piece)

    def lazy(self) -> pl.LazyFrame:
        return scan(self.frames, next(self.frames()).schema, to_the_end=False)
