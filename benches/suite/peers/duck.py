"""DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ..contest import Job
from ..data import cached, literal
from ..join import Lookup, csv_columns, format_of, integer_columns

STREAM_ROWS = 262_144
READERS = {"parquet": "read_parquet", "jsonl": "read_ndjson"}
FORMATS = {"csv", *READERS}
LOADED = "hashing and joining, from a table in memory"


def connect(database: Path | None = None, **settings: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(database or ":memory:")
    defaults = {"preserve_insertion_order": "false", "enable_progress_bar": "false"}
    # Where it guesses that a CSV file is small, an as-of join would become a loop over all pairs.
    defaults["asof_loop_join_threshold"] = "0"
    for name, value in (defaults | settings).items():
        connection.execute(f"SET {name} = {literal(value)}")
    return connection


def planned(sparse: bool) -> duckdb.DuckDBPyConnection:
    """DuckDB may choose to hash the input, not the reference. That pays only if the input is small."""
    return connect(disabled_optimizers="" if sparse else "build_side_probe_side,join_order")


def scan(path: Path, lookups: Sequence[Lookup]) -> str:
    if format_of(path) != "csv":
        return f"{READERS[format_of(path)]}({literal(path)})"
    integers = integer_columns(lookups)
    types = {name: "BIGINT" if name in integers else "VARCHAR" for name in csv_columns(path)}
    return f"read_csv({literal(path)}, header = true, auto_detect = false, columns = {types})"


def load(connection: duckdb.DuckDBPyConnection, lookups: Sequence[Lookup], kind: str) -> None:
    for at, lookup in enumerate(lookups):
        columns = ", ".join([lookup.key, *lookup.also, *lookup.select])
        rows = scan(lookup.reference, lookups)
        connection.execute(f"CREATE {kind} r{at} AS SELECT {columns} FROM {rows}")


def query(source: str, lookups: Sequence[Lookup]) -> str:
    owners: dict[str, str] = {}
    joins = []
    for at, lookup in enumerate(lookups):
        probed = owners.get(lookup.on, f"source.{lookup.on}")
        probed = f"lower({probed})" if lookup.nocase else probed
        also = "".join(f" AND source.{name} = r{at}.{name}" for name in lookup.also)
        joins.append(f"LEFT JOIN r{at} ON {probed} = r{at}.{lookup.key}{also}")
        owners |= {name: f"r{at}.{name}" for name in lookup.select}
    return (
        f"SELECT source.*, {', '.join(owners.values())} FROM {source} AS source {' '.join(joins)}"
    )


def copy(
    connection: duckdb.DuckDBPyConnection, source: Path, lookups: Sequence[Lookup], output: Path
) -> Path:
    connection.execute(f"COPY ({query(scan(source, lookups), lookups)}) TO {literal(output)}")
    return output


@contextmanager
def files(
    source: Path,
    lookups: Sequence[Lookup],
    output: Path,
    preload: bool = True,
    sparse: bool = False,
) -> Iterator[Job]:
    with planned(sparse) as connection:
        load(connection, lookups, "TABLE" if preload else "VIEW")
        yield Job(
            lambda: copy(connection, source, lookups, output),
            timed=LOADED if preload else "reading the reference, and the join",
        )


def stored(lookup: Lookup) -> Path:
    """The reference in DuckDB's own format, on disk."""

    def make(path: Path) -> None:
        with connect(path) as connection:
            load(connection, [lookup], "TABLE")

    return cached(lookup.reference.with_suffix(".duckdb"), make)


@contextmanager
def from_database(source: Path, lookup: Lookup, output: Path, **settings: str) -> Iterator[Job]:
    path = stored(lookup)

    def run() -> Path:
        with connect(path, **settings) as connection:
            return copy(connection, source, [lookup], output)

    yield Job(run, timed="opening its database file, and the join")


def streamed(connection: duckdb.DuckDBPyConnection, rows: str, timed: str) -> Job:
    return Job(lambda: iter(connection.sql(rows).to_arrow_reader(STREAM_ROWS)), timed=timed)


@contextmanager
def arrow(tables: Sequence[object], lookup: Lookup, sparse: bool) -> Iterator[Job]:
    """One query for each Arrow table, its result streamed."""
    with planned(sparse) as connection:
        load(connection, [lookup], "TABLE")

        def run() -> Iterator[object]:
            for table in tables:
                connection.register("probes", table)
                yield from connection.sql(query("probes", [lookup])).to_arrow_reader(STREAM_ROWS)

        yield Job(run, timed=LOADED)
