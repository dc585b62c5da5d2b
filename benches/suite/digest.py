"""A checksum of rows that does not depend on their order or format, and a check of their order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

Output = Path | Iterator[object]
"""A CSV, JSON Lines, Parquet or Arrow file, or a stream of anything that converts to an Arrow table."""

ROW_NUMBER = "n"


@dataclass
class Digest:
    rows: int = 0
    checksum: int = 0
    rows_out_of_order: int = 0


def digest(output: Output, columns: Mapping[str, str], order: str | None = ROW_NUMBER) -> Digest:
    """A row is out of order if `order`, a number in SQL, is less than in the row before."""
    total = Digest()
    cells = ", ".join(f"{name}::{sql_type}" for name, sql_type in columns.items())
    last = -1
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        for piece in pieces(output, connection):
            [(rows, checksum)] = piece.aggregate(f"count(*), sum(hash({cells}))").fetchall()
            total.rows += rows
            total.checksum += checksum or 0
            if order and rows:
                places = pl.DataFrame(piece.select(f"({order})::BIGINT")).to_series()
                total.rows_out_of_order += int((places < places.shift(fill_value=last)).sum())
                last = places[-1]
    return total


def check_itself() -> None:
    """Shows that the checks can fail, before they vouch for anything."""

    def of(*pieces: list[int], value: str = "a") -> Digest:
        tables = (pa.table({ROW_NUMBER: each, "v": [value] * len(each)}) for each in pieces)
        return digest(tables, {"v": "VARCHAR"})

    right = of([0, 1, 1], [5])
    assert right == Digest(4, of([0, 1, 1, 5]).checksum, 0)
    assert of([1, 0, 1], [5]) == Digest(4, right.checksum, 1), "missed a swap"
    assert of([5], [0, 1, 1]) == Digest(4, right.checksum, 1), "missed a swap of batches"
    assert of([0, 1, 1], [5], value="b").checksum != right.checksum, "missed a wrong value"


def pieces(
    output: Output, connection: duckdb.DuckDBPyConnection
) -> Iterator[duckdb.DuckDBPyRelation]:
    if not isinstance(output, Path):
        yield from (connection.from_arrow(pa.table(piece)) for piece in output)
    elif output.suffix == ".csv":
        yield connection.read_csv(str(output), header=True, all_varchar=True)
    elif output.suffix == ".jsonl":
        yield connection.read_json(str(output))
    elif output.suffix == ".arrow":
        yield connection.from_arrow(pa.ipc.open_file(output).read_all())
    else:
        yield connection.read_parquet(str(output))
