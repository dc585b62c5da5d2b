"""Queries inside Spark, Polars and DuckDB, beside each engine's own join."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Job
from ..peers import duck
from .spark import local_session

ROWS = 20_000_000
SELECT = list(data.VALUES)


def spark_query(reference_rows: int, bench: Bench) -> Contest:
    """Reads Parquet, and hashes every column of the result. A small reference is broadcast."""
    reference = data.reference(bench, reference_rows, "parquet")
    source = data.probes(bench, reference_rows, ROWS, "parquet")
    checksum = f"bit_xor(xxhash64({', '.join(data.ENRICHED)})) AS checksum"

    @contextmanager
    def query(enrich: Callable[[Any], Any], timed: str) -> Iterator[Job]:
        with local_session() as session:

            def run() -> Iterator[object]:
                rows = session.read.parquet(str(source))
                return iter([enrich(rows).selectExpr("count(*) AS n", checksum).toArrow()])

            answer = list(run())  # Warms the JVM, and fills any cache.
            yield Job(run, result=lambda: iter(answer), timed=timed)

    def fileset(rows: Any) -> Any:
        enrich = importlib.import_module("fileset.spark").enrich
        return enrich(rows, bench.built(reference, "id:int"), select=SELECT)

    def join(rows: Any) -> Any:
        table = rows.sparkSession.read.parquet(str(reference)).select("id", *SELECT)
        if reference_rows < ROWS:
            return rows.join(table.cache().hint("broadcast"), "id", "left")
        return rows.join(table.repartition("id").cache().hint("shuffle_hash"), "id", "left")

    entrants = {
        OURS: lambda: query(fileset, "a query in a warm session"),
        "Spark": lambda: query(join, "a query in a warm session, with the reference cached"),
    }
    return Contest({"n": "BIGINT", "checksum": "BIGINT"}, entrants, order=None)


def polars_lazy(reference_rows: int, bench: Bench) -> Contest:
    """Scans Parquet. The filter, on an input column, follows the lookup and keeps 1% of the rows."""
    reference = data.reference(bench, reference_rows, "parquet")
    rows = pl.scan_parquet(data.probes(bench, reference_rows, ROWS, "parquet"))

    def collect(enriched: pl.LazyFrame) -> Iterator[object]:
        return iter([enriched.filter(pl.col("amount") < 10).collect(engine="streaming")])

    @contextmanager
    def polars() -> Iterator[Job]:
        table = pl.read_parquet(reference, columns=["id", *SELECT]).rechunk().lazy()
        timed = "a lazy query, with the reference in memory"
        yield Job(lambda: collect(rows.join(table, on="id", how="left")), timed=timed)

    def call(handle: Any, lazy: pl.LazyFrame) -> Iterator[object]:
        return collect(handle.probe(lazy, select=SELECT))

    entrants = {
        OURS: lambda: ours.first_calls(bench.built(reference, "id:int"), [rows], call),
        "Polars": polars,
    }
    return Contest(data.ENRICHED, entrants)


def duckdb_function(bench: Bench) -> Contest:
    """From tables in DuckDB's memory to Arrow."""
    reference = data.reference(bench, ROWS, "parquet")
    source = data.literal(data.probes(bench, ROWS, 100_000, "parquet"))

    @contextmanager
    def connected() -> Iterator[Any]:
        with duck.planned(sparse=True) as connection:
            connection.execute(f"CREATE TABLE orders AS FROM {source}")
            yield connection

    def rows(connection: Any, query: str) -> Iterator[pa.Table]:
        return iter([connection.sql(query).to_arrow_table()])

    @contextmanager
    def fileset() -> Iterator[Job]:
        register = importlib.import_module("fileset.duckdb").register
        path, names = bench.built(reference, "id:int"), list[str]()
        with connected() as connection:

            def reopen() -> None:
                names.append(f"customer{len(names)}")
                register(connection, names[-1], path, select=SELECT)

            def run() -> Iterator[object]:
                values = ", ".join(f"{names[-1]}(id).{name} AS {name}" for name in SELECT)
                return rows(connection, f"SELECT *, {values} FROM orders")

            yield Job(run, reopen, timed=ours.FIRST_CALL)

    @contextmanager
    def join() -> Iterator[Job]:
        with connected() as connection:
            columns = ", ".join(["id", *SELECT])
            connection.execute(f"CREATE TABLE r AS SELECT {columns} FROM {data.literal(reference)}")
            query = "FROM orders LEFT JOIN r USING (id)"
            yield Job(lambda: rows(connection, query), timed=duck.LOADED)

    return Contest(data.ENRICHED, {OURS: fileset, "DuckDB": join})
