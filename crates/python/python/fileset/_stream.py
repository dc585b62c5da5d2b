"""Rows that are made as they are read."""

from collections.abc import Iterator

from . import _native
from ._options import Report, report


class Stream:
    """A lazy Arrow stream, which raises if it is read twice.

    Pass it to `pyarrow.table`, `polars.DataFrame` or a DuckDB query, or iterate over its batches.
    """

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    @property
    def stats(self) -> Report | None:
        """A probe's counts of rows, hits and misses, once the stream has been read to its end."""
        text = self._native.stats()
        return report(text) if text else None

    def close(self) -> None:
        """Stops the work. The rejects so far stay, and no stats file appears."""
        self._native.close()

    def __iter__(self) -> Iterator[_native.Batch]:
        return iter(self._native)

    def __arrow_c_schema__(self) -> object:
        return self._native.empty().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.export()
