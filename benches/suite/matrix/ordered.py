"""Ranges and networks, Arrow to Arrow. DuckDB and Polars find the latest start, then test the end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Entrant, Job
from ..peers import click, duck

COMPARED = {"n": "BIGINT", "value": "BIGINT"}
SHIFTS = (24, 16, 8, 0)


@contextmanager
def duckdb(reference: Path, rows: pa.Table, by: Sequence[str], points: str) -> Iterator[Job]:
    same = "".join(f" AND points.{name} = ranges.{name}" for name in by)
    query = f"""
        SELECT points.*, CASE WHEN point < high THEN value END AS value
        FROM ({points}) AS points ASOF LEFT JOIN ranges ON point >= low {same}"""
    with duck.connect() as connection:
        connection.execute(f"CREATE TABLE ranges AS FROM {duck.scan(reference, [])} ORDER BY ALL")
        connection.register("rows", rows)
        yield duck.streamed(connection, query, "an as-of join with a sorted table")


@contextmanager
def polars(reference: Path, points: pl.LazyFrame, by: Sequence[str]) -> Iterator[Job]:
    presorted = pl.read_parquet(reference).select(*by, "low", "high", "value").sort("low")
    latest = points.sort("point").join_asof(
        presorted.lazy(), left_on="point", right_on="low", by=by or None, check_sortedness=False
    )
    joined = latest.with_columns(value=pl.when(pl.col("point") < pl.col("high")).then("value"))
    yield Job(lambda: iter([joined.collect()]), timed="sorting the input, and an as-of join")


def ranges(count: int, rows: int, per_key: int | None, bench: Bench) -> Contest:
    """A slowly changing dimension, or with no key, price bands. A tenth of the points are in gaps."""
    by = ["id"] if per_key else []
    count, rows = bench.rows(count), bench.rows(rows)
    per_key = per_key or count
    query = f"""
        SELECT i // {per_key} AS id, i % {per_key} * 1000 + below(i, 2, 100) AS low,
            i % {per_key} * 1000 + 900 + below(i, 3, 100) AS high, below(i, 4, 1000000) AS value
        FROM range({count}) AS numbers(i)"""
    reference = data.table(bench, f"ranges-{count}-{per_key}.parquet", query)
    query = f"""
        SELECT i AS n, below(i, 5, {count // per_key}) AS id, below(i, 6, {per_key * 1000}) AS point
        FROM range({rows}) AS numbers(i)"""
    points = pq.read_table(data.table(bench, f"points-{count}-{per_key}-{rows}.parquet", query))
    closed = f"""
        SELECT toUInt64(id) AS id, low AS first, high - 1 AS last, value
        FROM {click.scan(reference)}"""
    entrants: dict[str, Entrant] = {
        OURS: lambda: ours.python(
            bench.built(reference, "".join(by), "--range", "low,high"),
            [points],
            at="point",
            select="value",
        ),
        "DuckDB": lambda: duckdb(reference, points, by, "FROM rows"),
        "Polars": lambda: polars(reference, pl.DataFrame(points).lazy(), by),
        "ClickHouse": lambda: click.ranges(points, closed, "id", "point", "value"),
    }
    return Contest(COMPARED, entrants)


def dotted(number: str) -> str:
    return f"concat_ws('.', {', '.join(f'({number} >> {shift}) & 255' for shift in SHIFTS)})"


def numbered(rows: str) -> str:
    """A query that adds each row's `address` as a number, `point`."""
    point = " + ".join(f"(parts[{at}]::BIGINT << {by})" for at, by in enumerate(SHIFTS, 1))
    split = f"SELECT *, string_split(address, '.') AS parts FROM {rows}"
    return f"SELECT * EXCLUDE (parts), {point} AS point FROM ({split})"


def address_number() -> pl.Expr:
    parts = pl.col("address").str.split_exact(".", 3).struct
    return pl.sum_horizontal(parts[at].cast(pl.Int64) * 2**by for at, by in enumerate(SHIFTS))


def longest_prefix(bench: Bench, reference: Path, addresses: pa.Table) -> dict[str, Entrant]:
    return {
        OURS: lambda: ours.python(
            bench.built(reference, "network:cidr"),
            [addresses],
            on="address=network",
            select="value",
        ),
        "ClickHouse": lambda: click.networks(addresses, reference),
    }


def networks(bench: Bench) -> Contest:
    """IPv4 networks that do not nest, so that ranges can stand for them. Addresses are text."""
    count, rows = bench.rows(1_000_000), bench.rows(2_000_000)
    query = f"""
        SELECT i << 12 AS low, low + (4096 >> below(i, 2, 3)) AS high, below(i, 4, 1000000) AS value,
            {dotted("low")} || '/' || (20 + below(i, 2, 3)) AS network
        FROM range({count}) AS numbers(i)"""
    reference = data.table(bench, f"networks-{count}.parquet", query)
    query = f"""
        SELECT i AS n, {dotted(f"below(i, 6, {count << 12})")} AS address
        FROM range({rows}) AS numbers(i)"""
    addresses = pq.read_table(data.table(bench, f"dotted-{count}-{rows}.parquet", query))
    points = pl.DataFrame(addresses).lazy().with_columns(point=address_number())
    entrants = longest_prefix(bench, reference, addresses) | {
        "DuckDB": lambda: duckdb(reference, addresses, [], numbered("rows")),
        "Polars": lambda: polars(reference, points, []),
    }
    return Contest(COMPARED, entrants)


def nested_networks(bench: Bench) -> Contest:
    """As in a routing table: half are /24, the rest /16 to /23, and many lie inside others."""
    count, rows = bench.rows(400_000), bench.rows(6_000_000)
    query = f"""
        SELECT {dotted("low")} || '/' || (32 - bits) AS network, min(i) AS value
        FROM (
            SELECT i, 8 + greatest(below(i, 2, 16) - 7, 0) AS bits,
                below(i, 3, {2**32}) >> bits << bits AS low
            FROM range({count}) AS numbers(i))
        GROUP BY ALL ORDER BY value"""
    reference = data.table(bench, f"routes-{count}.parquet", query)
    query = f"""
        SELECT i AS n, {dotted("point")} AS address
        FROM (
            SELECT i, CASE WHEN below(i, 11, 10) = 0 THEN below(i, 12, {2**32})
                ELSE xor(below(below(i, 10, {count}), 3, {2**32}), below(i, 13, 256)) END AS point
            FROM range({rows}) AS numbers(i))"""
    addresses = pq.read_table(data.table(bench, f"routed-{count}-{rows}.parquet", query))
    return Contest(COMPARED, longest_prefix(bench, reference, addresses))
