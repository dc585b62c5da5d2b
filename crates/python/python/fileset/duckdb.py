"""A fileset as a SQL function in DuckDB. It needs pyarrow.

fileset.duckdb.register(connection, "customer", "customers.fs")
connection.sql("SELECT customer(id).name FROM orders")
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import Parameter, Signature
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from . import _native
from ._errors import NotFoundError, UsageError
from ._fileset import Fileset, Lookup
from ._options import StrPath, anchored, quoted
from ._recipe import make_stage
from ._stage import Stage

__all__ = ["register", "unregister"]

POINT = "at value"
# On their way to Arrow these overflow, lose a part or pass for another type, so they go as text.
GARBLED = r"UHUGEINT|BIGNUM|BIT|TIME WITH TIME ZONE|VARIANT|GEOMETRY(\(.*)?|UNION\(.*"
INNER = "_fileset_"
SPELLED = "fileset_spelled"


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
    `reload()` moves the function to the current generation. It replaces an earlier one of its name.
    """
    given = {**reference._options, **options} if isinstance(reference, Fileset) else options
    if given.get("on_hit") == "drop":
        raise UsageError(f"a function drops no rows; filter by {name}(...) IS NULL")
    if given.get("mint"):
        raise UsageError(
            "mint numbers keys in input order, and DuckDB calls a function in none; "
            "probe a relation instead"
        )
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
        keys = pa.Table.from_arrays(arguments, names)
        found = bound(*(each.type for each in arguments)).run(keys, all)
        return pa.RecordBatchReader.from_stream(found).read_all()

    # Any key can be given as text, and the result's type does not depend on the key's.
    no_rows = look_up(*(pa.chunked_array([], pa.string()) for _ in names))
    with duckdb.connect() as scratch:
        (result,) = scratch.from_arrow(no_rows).types

    def create(called: str, read: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> None:
        function: Any = lambda *arguments: look_up(*map(plain, map(read, arguments)))
        # DuckDB takes the number of arguments from here, and leaves their types open.
        function.__signature__ = Signature(
            [Parameter(each, Parameter.POSITIONAL_ONLY) for each in parameters]
        )
        connection.create_function(
            called,
            function,
            return_type=result,
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
            # Else a prepared statement would keep the answer for a constant key.
            side_effects=bool(given.get("reload")),
        )

    # Only a macro sees the arguments' own types. It is temporary, so that no database file keeps
    # it, and other cursors therefore reach the function that it hides.
    parameters = [f"_{at}" for at in range(len(names))]
    unregister(connection, name)
    create(name, unambiguous)
    create(INNER + name, unwrapped)
    connection.execute(macro(name, parameters))
    return stage


def unregister(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    """Removes the function that `register` gave this connection under `name`, if there is one."""
    with suppress(duckdb.InvalidInputException):
        connection.remove_function(INNER + name)
        connection.execute(f"DROP MACRO IF EXISTS temp.{quoted(name)}")
        connection.remove_function(name)


def macro(name: str, parameters: list[str]) -> str:
    """DuckDB settles the choice when it plans a query, so ordinary keys pay nothing for it."""
    tests = [f"regexp_full_match(typeof({each}), '{GARBLED}')" for each in parameters]
    wrapped = [
        f"{{'value': {each}, '{SPELLED}': {test}, "
        f"'text': CASE WHEN {test} THEN {each}::VARCHAR END}}"
        for each, test in zip(parameters, tests, strict=True)
    ]
    inner, listed, is_garbled = quoted(INNER + name), ", ".join(parameters), " OR ".join(tests)
    return (
        f"CREATE OR REPLACE TEMPORARY MACRO {quoted(name)}({listed}) AS CASE WHEN {is_garbled} "
        f"THEN {inner}({', '.join(wrapped)}) ELSE {inner}({listed}) END"
    )


def unwrapped(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_struct(values.type) or values.type.get_field_index(SPELLED) < 0:
        return values
    part = "text" if values.chunk(0).field(SPELLED)[0].as_py() else "value"
    return pa.chunked_array([each.field(part) for each in values.chunks])


def plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A UUID comes as text, which suits keys of text too, unless `arrow_lossless_conversion` is set."""
    if not isinstance(values.type, pa.UuidType):
        return values
    return pa.chunked_array([[each and str(each) for each in values.to_pylist()]], pa.string())


def unambiguous(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Refuses what may be one of the garbled types, where nothing tells."""
    if values.type == pa.decimal128(38, 0):
        is_doubtful = any(each is not None and each < 0 for each in values.to_pylist())
    elif isinstance(values.type, pa.OpaqueType):
        is_doubtful = values.type.type_name not in ("hugeint", "uhugeint")
    else:
        is_doubtful = values.type in (pa.time64("us"), pa.binary()) or values.type.num_fields > 0
    if is_doubtful:
        raise UsageError(
            f"on another cursor, a key of the type {values.type} may have been garbled; "
            "register the function on this cursor too, under another name"
        )
    return values


def has_points(reference: Fileset | StrPath) -> bool:
    if isinstance(reference, Fileset):
        return reference._native.has_points
    # A plain file or a database has only the points that the options name.
    with suppress(NotFoundError, UsageError):
        return _native.Fileset(anchored(reference), "{}").has_points
    return False
