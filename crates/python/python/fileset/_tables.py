"""Recognises the kinds of table, without importing any library that the caller has not."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from ._errors import TableError
from ._native import Batch
from ._options import quoted


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def to_native(table: Any) -> object:
    """A list of paths, or an object with `__arrow_c_stream__`."""
    if isinstance(table, str | os.PathLike):
        return [table]
    if isinstance(table, list | tuple) and table and isinstance(table[0], str | os.PathLike):
        return list(table)
    return to_arrow(table)


def to_arrow(table: Any) -> object:
    """An object with `__arrow_c_stream__`."""
    if is_a(table, "pandas", "DataFrame"):
        from ._pandas import to_source

        return to_source(table)
    for name in polars_columns(table, "Object"):
        raise TableError(f'the column "{name}" holds Python objects, which Arrow cannot; drop it')
    if is_a(table, "polars", "LazyFrame"):
        return table.collect_batches(lazy=True)
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        return without_garbled_types(table)
    if hasattr(table, "__arrow_c_stream__"):
        return table
    if is_a(table, "pyarrow.dataset", "Dataset"):
        return table.scanner().to_reader()
    if isinstance(table, Mapping):
        return Batch(dict(table))
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return Batch({name: [row.get(name) for row in table] for name in names})
    raise TypeError(
        f"a {type(table).__name__} is not a table: give a path, an object with "
        "__arrow_c_stream__, a list of dicts or a dict of lists"
    )


def without_garbled_types(relation: Any) -> object:
    """With text for the values that DuckDB would change on their way to Arrow."""
    garbled = ("UHUGEINT", "BIGNUM", "BIT", "TIME WITH TIME ZONE")
    casts = ["::VARCHAR" if str(kind) in garbled else "" for kind in relation.types]
    if not any(casts):
        return relation
    names = [quoted(name) for name in relation.columns]
    return relation.project(", ".join(map("{0}{1} AS {0}".format, names, casts)))


class OnlyStream:
    """Hides `__arrow_c_array__`, which Polars would prefer and which joins the pieces in a copy."""

    def __init__(self, rows: Batch) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


def to_polars(rows: Batch) -> Any:
    polars = sys.modules["polars"]
    try:
        return polars.DataFrame(OnlyStream(rows))
    except polars.exceptions.PanicException as panic:
        raise TableError(
            f"Polars has no type for an added column ({panic}); leave it out with select"
        ) from None


def polars_columns(table: Any, *kinds: str) -> dict[str, Any]:
    """The columns of a Polars frame that have one of these types, and their types."""
    if not (is_a(table, "polars", "DataFrame") or is_a(table, "polars", "LazyFrame")):
        return {}
    return {name: kind for name, kind in table.collect_schema().items() if str(kind) in kinds}
