"""Calls that publish a generation. Readers see the old one or the new one, whole."""

from . import _native
from ._options import Report, StrPath, report, to_json
from ._tables import to_native


def build(source: object, path: StrPath, **options: object) -> Report:
    """Builds a fileset in the folder `path`, or a new generation of the one that is there.

    `source` is a path, a list of paths, a database URL, or any table that `probe` takes.
    The options are those of `fileset build`, such as `key="id"` and `on_duplicate="last"`.
    Returns the counts of rows and keys.
    """
    return report(_native.build(to_native(source), path, to_json(options)))


def update(
    path: StrPath, source: object = None, *, delete: object = None, **options: object
) -> Report:
    """Deletes the keys in the table `delete`, then upserts the rows of `source`.

    The options are those of `fileset update`. Returns the counts of keys that changed.
    """
    rows, keys = (None if table is None else to_native(table) for table in (source, delete))
    return report(_native.update(path, rows, keys, to_json(options)))


def compact(path: StrPath, *, wait: object = None, **resources: object) -> Report:
    """Merges the layers that updates have added. Takes `memory` and `threads`."""
    return report(_native.compact(path, to_json({"wait": wait}), to_json(resources)))


def rollback(path: StrPath, *, wait: object = None) -> int:
    """Makes the generation before the current one current, and returns its number."""
    return _native.rollback(path, to_json({"wait": wait}))


def follow(path: StrPath, url: str, **options: object) -> Report:
    """Keeps a fileset equal to a PostgreSQL table, and builds it first if it is absent.

    The options are those of `fileset follow`, such as `table="customers"`. It runs until Ctrl-C, or
    with `once=True` until it has caught up, and then returns the counts.
    """
    return report(_native.follow(path, url, to_json(options)))


def unfollow(path: StrPath, url: str, **options: object) -> list[str]:
    """Drops what `follow` made in the database, and says what that was."""
    return _native.unfollow(path, url, to_json(options))
