"""A fileset as a SQL function in DuckDB. It needs pyarrow.

fileset.duckdb.register(connection, "customer", "customers.fs")
connection.sql("SELECT customer(id).name FROM orders")
"""

from contextlib import suppress
from functools import cache, partial
from inspect import Parameter, Signature
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from . import _native
from ._errors import NotFoundError, UsageError
from ._fileset import Fileset, Lookup
from ._options import StrPath, anchored
from ._recipe import make_stage
from ._stage import Stage

__all__ = ["register"]

POINT = "at value"


def register(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    reference: Fileset | StrPath,
    *,
    all: bool = False,
    **options: Any,
) -> Stage:
    """Adds a function that takes a key's parts, then any point, and returns a struct of the row.

    A miss gives null, unless `default` or `source_column` gives it a row. With `all=True` the
    function returns a list of every match. The options are those of `fileset probe`. The result's
    `reload()` moves the function to the current generation.
    """
    given = {**reference._options, **options} if isinstance(reference, Fileset) else options
    if given.get("on_hit") == "drop":
        raise UsageError(f"a function drops no rows; filter by {name}(...) IS NULL")
    if not any(given.get(option) for option in ("on_miss", "default", "source_column", "rejects")):
        options["on_miss"] = "drop"
    if not given.get("at") and (given.get("range") or has_points(reference)):
        options["at"] = POINT
    stage = make_stage(*Lookup(reference, **options)._described)
    native = stage._open()
    names = native.input_names
    if not names:
        raise UsageError("the key is a constant, so the function would have no argument")

    @cache
    def bound(*types: pa.DataType) -> _native.BoundStage:
        return native.bind(names, pa.schema(zip(names, types, strict=True)).empty_table(), True)

    def look_up(*arguments: pa.ChunkedArray) -> pa.Table:
        columns = [plain(each) for each in arguments]
        keys = pa.Table.from_arrays(columns, names)
        found = bound(*(each.type for each in columns)).run(keys, all)
        return pa.RecordBatchReader.from_stream(found).read_all()

    # Any key can be given as text, and the result's type does not depend on the key's.
    no_rows = look_up(*(pa.chunked_array([], pa.string()) for _ in names))
    with duckdb.connect() as scratch:
        (result,) = scratch.from_arrow(no_rows).types
    # DuckDB takes the number of arguments from here, and leaves their types open.
    parameters = [Parameter(f"_{at}", Parameter.POSITIONAL_ONLY) for at in range(len(names))]
    function: Any = look_up
    function.__signature__, function.__annotations__ = Signature(parameters), {}
    connection.create_function(
        name,
        function,
        return_type=result,
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
        # Else a prepared statement would keep the answer for a constant key.
        side_effects=bool(given.get("reload")),
    )
    return stage


def plain(values: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Under `arrow_lossless_conversion`, some types come in a form that only DuckDB can read."""
    if isinstance(values.type, pa.Bool8Type):
        return pa.array(values.to_pylist(), pa.bool_())
    if not isinstance(values.type, pa.OpaqueType):
        return values
    name = values.type.type_name
    if name not in ("hugeint", "uhugeint"):
        raise UsageError(f"a key cannot be of the type {name.upper()}; cast it to VARCHAR")
    read = partial(int.from_bytes, byteorder="little", signed=name == "hugeint")
    return pa.array([raw and str(read(raw)) for raw in values.to_pylist()], pa.string())


def has_points(reference: Fileset | StrPath) -> bool:
    if isinstance(reference, Fileset):
        return reference._native.has_points
    # A plain file or a database has only the points that the options name.
    with suppress(NotFoundError, UsageError):
        return _native.Fileset(anchored(reference), "{}").has_points
    return False
