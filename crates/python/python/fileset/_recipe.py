"""Lookups described so that any process can open them."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from . import _native
from ._errors import NotFoundError
from ._options import to_json
from ._stage import Stage
from ._tables import to_arrow

Fallback = Callable[[_native.Batch], Any]


class Snapshot:
    """A generation as a stage's reference. It pickles as a handle does."""

    def __init__(self, path: str, native: _native.Fileset) -> None:
        self.path, self.native = path, native

    def __getstate__(self) -> tuple[object, ...]:
        return self.path, self.native.path, self.native.generation

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.path, folder, generation = state
        self.native = reopen(self.path, folder, generation, "{}")


def reopen(path: str, folder: Path, generation: int, options: str) -> _native.Fileset:
    """The same generation if it is still kept, or else whatever `path` now names."""
    current = _native.Fileset(path, options)
    if current.generation != generation:
        # A URL is taken as it was given, with its signature.
        unpinned = re.sub(r"@-?\d+$", "", path) if "://" in path else folder
        with suppress(NotFoundError):
            return _native.Fileset(f"{unpinned}@{generation}", options)
    return current


def without_callable(options: Mapping[str, object]) -> Mapping[str, object]:
    return {**options, "fallback": None} if callable(options.get("fallback")) else options


def split_fallback(options: Mapping[str, object]) -> tuple[str, Fallback | None]:
    fallback = options.get("fallback")
    return to_json(without_callable(options)), fallback if callable(fallback) else None


def split_call(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of one call, and those of its stage."""
    names = ["output", "format", *(["stats"] if isinstance(options.get("stats"), dict) else [])]
    if isinstance(options.get("rejects"), bool):
        names.append("rejects")
        if options["rejects"]:
            options["on_miss"] = options.get("on_miss") or "reject"
    return {name: options.pop(name, None) for name in names}, options


Described = tuple[Snapshot | str, str, Fallback | None]


def open_stage(lookups: Sequence[Described], shared: str | None) -> _native.Stage:
    return _native.Stage(
        [
            (
                reference.native if isinstance(reference, Snapshot) else reference,
                options,
                None if fallback is None else partial(fetch, fallback),
            )
            for reference, options, fallback in lookups
        ],
        shared,
    )


def make_stage(reference: Snapshot | str, options: str, fallback: Fallback | None) -> Stage:
    return Stage(partial(open_stage, [(reference, options, fallback)], None))


def fetch(fallback: Fallback, keys: _native.Batch) -> object:
    """Calls a fallback, and gives its rows as Arrow."""
    rows = fallback(keys)
    return to_arrow([] if rows is None else rows)
