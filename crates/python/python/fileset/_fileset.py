"""An open fileset, and lookups in it or in any other reference."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from . import _native
from ._errors import DamagedError, IoError
from ._options import Report, StrPath, anchored, quoted, report, to_json
from ._recipe import (
    Described,
    Snapshot,
    make_stage,
    open_stage,
    reopen,
    split_call,
    split_fallback,
    without_callable,
)
from ._stage import Stage
from ._stream import Stream
from ._tables import to_native

Row = dict[str, Any]

STAGES_KEPT = 16
CACHES_KEPT = 4
"""Of stages with a fallback, each of whose caches may take an eighth of the memory."""
SHAPING_OPTIONS = (
    *("on", "at", "when", "select", "default", "source_column", "on_miss", "rejects"),
    *("max_miss_rate", "save_fetched", "stats", "let", "on_hit", "otherwise", "mint"),
    "on_malformed",
)
"""What a handle's options say about probes, and not about `get`."""


class Fileset:
    """One generation of a fileset, mapped into memory. Made by `fileset.open`.

    Any number of threads may share it, and it survives a fork. It pickles as its path and
    generation, so that every worker sees the same rows.
    """

    def __init__(self, path: StrPath, **options: object) -> None:
        self._path = anchored(path)
        self._options = options
        self._move_to(_native.Fileset(self._path, to_json(without_callable(options))))

    def _move_to(self, native: _native.Fileset, restored: bool = False) -> None:
        self._native = native
        self._restored = restored
        make = partial(make_stage, Snapshot(self._path, native))
        self._stages = lru_cache(STAGES_KEPT)(make)
        self._stages_with_caches = lru_cache(CACHES_KEPT)(make)
        self._gets_directly = all(
            self._options.get(name) is None
            for name in ("fallback", "max_age", "tolerance", "direction")
        )

    def __getstate__(self) -> tuple[object, ...]:
        return self._path, self._options, self._native.path, self.generation

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._path, self._options, folder, generation = state
        options = to_json(without_callable(self._options))
        self._move_to(reopen(self._path, folder, generation, options), restored=True)

    def __repr__(self) -> str:
        return f"<fileset.Fileset {str(self.path)!r}@{self.generation}, {len(self)} rows>"

    def __len__(self) -> int:
        return self._native.rows

    def __bool__(self) -> bool:
        return True

    @property
    def path(self) -> Path | str:
        """The fileset's folder, or its URL without secrets."""
        folder = self._native.path
        # A `Path` folds the two slashes of a URL.
        return str(folder).replace(":/", "://", 1) if "://" in self._path else folder

    @property
    def generation(self) -> int:
        """The number of the generation that is open."""
        return self._native.generation

    @property
    def columns(self) -> list[str]:
        """The names of the columns, key columns included."""
        return self._native.columns

    def reload(self) -> bool:
        """Moves to the current generation, unless the path pins one. True if it moved."""
        generation = self.generation
        if self._restored:
            self._move_to(_native.Fileset(self._path, to_json(without_callable(self._options))))
        elif newer := self._native.newer():
            # The number may be the same, if the path now leads to another fileset.
            self._move_to(newer)
            return True
        return self.generation != generation

    def _reload_if_whole(self) -> None:
        """A fileset that is being replaced may be absent, or half copied, for a while."""
        with suppress(IoError, DamagedError):
            self.reload()

    def get(self, *key: object, at: object = None) -> Row | None:
        """The first row that matches, as a dict, or None. Give one value for each key column.

        `at` is the point for a range or as-of fileset. A miss goes to the fallback, if there is one.
        """
        rows = self._matches(key, at, 1)
        return rows[0] if rows else None

    def get_all(self, *key: object, at: object = None) -> list[Row]:
        """Every row that matches, in source order. With no `at`, a key's whole history."""
        return self._matches(key, at, sys.maxsize)

    def _matches(self, key: Sequence[object], at: object, limit: int) -> list[Row]:
        if self._options:
            if self._options.get("reload"):
                self._reload_if_whole()
            if self._options.get("decimal_mark") == ",":
                *key, at = (with_comma(value) for value in (*key, at))
        # This also checks the number of values, which a probe would report in other words.
        rows = self._native.matches(key, at, limit)
        is_history = at is None and limit > 1 and self._native.has_points
        return rows if self._gets_directly or is_history else self._probe_one(key, at)[:limit]

    def _probe_one(self, key: Sequence[object], at: object) -> list[Row]:
        cells = {f"_fileset_{place}": [value] for place, value in enumerate(key)}
        select = [quoted(name) for name in self.columns]
        options = {**self._options, **dict.fromkeys(SHAPING_OPTIONS)}
        options.update(on=list(cells), select=select, on_miss="drop")
        if at is not None:
            cells["_fileset_at"], options["at"] = [at], "_fileset_at"
        rows = self._stage(options).probe(_native.Batch(cells)).to_pylist()
        return [{name: row[name] for name in row if name not in cells} for row in rows]

    def _stage(self, options: Mapping[str, object]) -> Stage:
        if options.get("reload"):
            self._reload_if_whole()
        text, fallback = split_fallback(options)
        kept = self._stages if options.get("fallback") is None else self._stages_with_caches
        make = kept if isinstance(fallback, Hashable) else kept.__wrapped__
        return make(text, fallback)

    def probe(self, data: Any, **options: Any) -> Any:
        """Adds the looked-up columns to `data`, keeping its order.

        Returns the kind that it was given: a pyarrow table or batch, a Polars frame (lazy too) or
        a pandas frame. Any other Arrow stream, or a path, gives a lazy `Stream`.

        The options are those of `fileset probe`, such as `on="customer=id"`, `select=["name"]` and
        `on_miss="drop"`, over those given to `fileset.open`. `stats` may be a dict to fill in.
        With `output=PATH`, it writes that file and returns the stats. With `rejects=True`, it
        returns a pair: the rows that stay, and those that are rejected.
        """
        call, options = split_call({**self._options, **options})
        return self._stage(options).probe(data, **call)

    def info(self) -> Report:
        """The schema, key rules, counts, size, source, age and generations."""
        return report(self._native.info())

    def verify(self, **resources: object) -> None:
        """Reads every byte, and raises `DamagedError` unless all is as it was written."""
        self._native.verify(to_json(resources))

    def explain(self, data: object, **options: object) -> Report:
        """Why the keys of `data` miss: the commonest ones, and the flags that would match them."""
        merged = without_callable({**self._options, **options})
        return report(self._native.explain(to_native(data), to_json(merged)))

    def dump(self, **resources: object) -> Stream:
        """Every row, with its values as the source had them."""
        return Stream(self._native.dump(to_json(resources)))

    def diff(self, new: object, **options: object) -> tuple[list[str], Stream]:
        """How the columns and settings of `new` differ, and a row for each key that does.

        `new` is a fileset, or any source that `build` takes. The options are those of
        `fileset diff`, such as `compare=["name"]` and `rows=True`.
        """
        other = new._native if isinstance(new, Fileset) else to_native(new)
        columns, keys = self._native.diff(other, to_json(options))
        return columns, Stream(keys)


def with_comma(value: object) -> object:
    return str(value).replace(".", ",") if isinstance(value, Decimal) else value


def open(path: StrPath, **options: object) -> Fileset:
    """Opens the current generation of a fileset, or the one that `PATH@GENERATION` pins.

    The options become the defaults of the handle's lookups. `fallback` is a database URL, with
    `table` or `query`, or a callable from a `Batch` of keys to a table of their rows.
    """
    return Fileset(path, **options)


class Lookup:
    """One lookup of a `stage`: a handle, a fileset's path, a plain file or a URL, with options."""

    def __init__(self, reference: Fileset | StrPath, **options: object) -> None:
        self._described: Described
        if isinstance(reference, Fileset):
            snapshot = Snapshot(reference._path, reference._native)
            self._described = (snapshot, *split_fallback({**reference._options, **options}))
        else:
            self._described = (anchored(reference), *split_fallback(options))


def stage(*lookups: Lookup, **options: object) -> Stage:
    """Opens lookups to run in one pass. A later one may use the columns that an earlier one adds.

    The options are those of the run as a whole, such as `threads`, `memory` and `timezone`.
    """
    opened = Stage(partial(open_stage, [each._described for each in lookups], to_json(options)))
    opened._open()
    return opened


def probe(reference: Fileset | StrPath, data: Any, **options: Any) -> Any:
    """Looks `data` up once, in a fileset, a plain file or a database. See `Fileset.probe`."""
    call, options = split_call(options)
    return make_stage(*Lookup(reference, **options)._described).probe(data, **call)
