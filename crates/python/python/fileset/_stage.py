"""Open lookups, and the way of each kind of table through them."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _native
from ._errors import UsageError
from ._options import Report, StrPath, anchored, report, to_json
from ._stream import Stream
from ._tables import is_a, polars_columns, to_native, to_polars


class Stage:
    """Lookups that run in order, in one pass. Made by `fileset.stage` or `fileset.open_job`.

    It keeps its connections and caches between calls, and any number of threads may share it.
    After a fork, or unpickled, it opens connections of its own.
    """

    def __init__(self, opener: Callable[[], _native.Stage]) -> None:
        self._opener = opener
        self._opened: tuple[int, _native.Stage] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Stage, (self._opener,)

    def _open(self) -> _native.Stage:
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), self._opener()
        return self._opened[1]

    def reload(self) -> bool:
        """Moves each lookup that is not pinned to the current generation. True if any moved."""
        return self._open().reload()

    def probe(
        self,
        data: Any,
        *,
        output: StrPath | None = None,
        format: str | None = None,
        stats: Report | None = None,
        rejects: bool = False,
    ) -> Any:
        """Adds the looked-up columns to `data`, keeping its order. See `Fileset.probe`."""
        if output is not None:
            if rejects:
                raise UsageError("beside output, rejects must be a path too")
            counts = report(self._opener().write(to_native(data), output, format))
            if stats is not None:
                stats.update(counts)
            return counts
        if format is not None:
            raise UsageError("format needs output")

        if wide := polars_columns(data, "Int128", "UInt128"):
            # Arrow has no such type. As text they match the same keys, and lose nothing.
            result = self.probe(data.cast(dict.fromkeys(wide, str)), stats=stats, rejects=rejects)
            return tuple(each.cast(wide) for each in result) if rejects else result.cast(wide)
        native = self._open()
        if rejects:
            return with_rejects(native, stats, data)
        collect = partial(collect_rows, native, stats)
        if convert := converter(data):
            return convert(collect(to_native(data)))
        if is_a(data, "polars", "LazyFrame"):
            from . import _polars

            return _polars.probe(self, data, stats)
        if is_a(data, "pandas", "DataFrame"):
            from ._pandas import enrich

            return enrich(data, collect, native.writes_rejects)
        if stats is not None:
            raise UsageError("a stream has its counts in its own `stats`, once it has been read")
        return Stream(native.stream(to_native(data)))


def converter(data: object) -> Callable[[_native.Batch], Any] | None:
    """What makes a table of the same kind, if `data` is Arrow in memory."""
    pyarrow: Any = sys.modules.get("pyarrow")
    if is_a(data, "pyarrow", "Table"):
        return lambda rows: pyarrow.RecordBatchReader.from_stream(rows).read_all()
    if is_a(data, "pyarrow", "RecordBatch"):
        return lambda rows: pyarrow.record_batch(rows)
    if is_a(data, "polars", "DataFrame"):
        return to_polars
    return (lambda rows: rows) if isinstance(data, _native.Batch) else None


def collect_rows(
    native: _native.Stage,
    stats: Report | None,
    table: object,
    rejects: list[_native.Batch] | None = None,
) -> _native.Batch:
    """Fills in `stats`, and adds to `rejects`."""
    rows, counts, held = native.collect(table, stats is not None, rejects is not None)
    if stats is not None and counts is not None:
        stats.update(report(counts))
    if rejects is not None and held is not None:
        rejects.append(held)
    return rows


def with_rejects(native: _native.Stage, stats: Report | None, data: Any) -> tuple[Any, Any]:
    """The rows that stay and those that are rejected, both read to the end."""
    if is_a(data, "polars", "LazyFrame"):
        from . import _polars

        return _polars.with_rejects(native, stats, data)
    held: list[_native.Batch] = []
    collect = partial(collect_rows, native, stats, rejects=held)
    if is_a(data, "pandas", "DataFrame"):
        from ._pandas import enrich, rejected_rows

        return enrich(data, collect, native.writes_rejects), rejected_rows(data, held[0])
    convert = converter(data) or (lambda rows: rows)
    return convert(collect(to_native(data))), convert(held[0])


def read_job(path: str, options: str) -> _native.Stage:
    return _native.Stage.of_job(path, options)


def open_job(path: StrPath, **options: object) -> Stage:
    """Opens the lookups of a TOML job file. The options are those of `fileset probe --job`."""
    stage = Stage(partial(read_job, anchored(path), to_json(options)))
    stage._open()
    return stage
