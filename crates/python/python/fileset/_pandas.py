"""pandas frames. pandas itself reaches Arrow through pyarrow."""

from collections.abc import Callable
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._native import Batch

POSITION = "_fileset_position"

# NumPy's integers cannot hold a miss, and its floats would round a long id.
NULLABLE = {pa.bool_(): pd.BooleanDtype()} | {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for bits in (8, 16, 32, 64)
    for name in (f"Int{bits}", f"UInt{bits}")
}


def to_source(frame: Any) -> Any:
    """The frame's columns, and the levels of its index that have names."""
    levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    return to_table(frame.reset_index(levels) if levels else frame, convert)


def to_table(frame: Any, convert: Callable[[Any], Any]) -> Any:
    columns = [convert(column) for _, column in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def convert(column: Any) -> Any:
    return pa.array(column, from_pandas=True)


def convert_or_print(column: Any) -> Any:
    """Python objects that Arrow has no type for can still be keys, or ride along."""
    try:
        return convert(column)
    except (pa.ArrowException, OverflowError, TypeError):
        return convert(column.astype(object).map(str, na_action="ignore"))


def enrich(frame: Any, collect: Callable[[object], Batch], writes_rejects: bool) -> Any:
    """Adds columns to the frame's own, so that its index and types stay as they are."""
    table = to_table(frame, convert_or_print)
    # A rejects file holds every column that is probed, so then the rows cannot be numbered.
    if not writes_rejects:
        table = table.append_column(POSITION, pa.array(np.arange(len(frame))))
    result = pa.table(collect(table))
    # Rejects that are tried again come back without the columns that rejection gave them.
    width = len(commonprefix([table.column_names, result.column_names]))
    added = to_frame(result.select(range(width, result.num_columns)))
    if writes_rejects:
        rows = to_frame(result.select(range(width))).set_axis(frame.columns[:width], axis=1)
    else:
        positions = result.column(width - 1).to_numpy()
        is_same = np.array_equal(positions, np.arange(len(frame)))
        rows = frame if is_same else frame.take(positions)
    parts = [rows.reset_index(drop=True), added]
    return pd.concat(parts, axis=1).set_axis(rows.index) if added.columns.size else rows.copy()


def rejected_rows(frame: Any, rejects: Batch) -> Any:
    """The frame's own rows, with `_row`, `_lookup` and `_reason`."""
    table = pa.table(rejects)
    # Under `on_malformed="reject"`, `_text` follows those.
    end = table.num_columns - table.column_names[-1].startswith("_text")
    reasons = to_frame(table.select(range(end - 3, end)))
    rows = frame.take(reasons.iloc[:, 0].to_numpy("int64") - 1)
    return pd.concat([rows.reset_index(drop=True), reasons], axis=1).set_axis(rows.index)


def to_frame(table: Any) -> Any:
    return table.to_pandas(types_mapper=NULLABLE.get)
