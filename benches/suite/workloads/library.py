"""Arrow in and Arrow out, within one Python process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Entrant, Job
from ..join import Lookup
from ..peers import click, duck, polar

MICRO_BATCHES = 8


def peers(tables: Sequence[pa.Table], lookup: Lookup, sparse: bool) -> dict[str, Entrant]:
    return {
        "DuckDB": lambda: duck.arrow(tables, lookup, sparse),
        "Polars": lambda: polar.arrow(tables, lookup),
        "ClickHouse": lambda: click.arrow(tables, lookup),
    }


def equality(bench: Bench, key: str, tables: Sequence[pa.Table]) -> Contest:
    reference = data.reference(bench, 20_000_000, "parquet")
    lookup = Lookup(reference, on=key, key=key, key_type="text" if key == "code" else "int")
    entrants = {
        OURS: lambda: ours.python(ours.built(bench, lookup), tables, select=lookup.select),
        **peers(tables, lookup, sparse=len(tables) > 1),
    }
    return Contest(data.ENRICHED, entrants, calls=len(tables))


def probes(bench: Bench, rows: int) -> pa.Table:
    return pq.read_table(data.probes(bench, 20_000_000, rows, "parquet"))


def stream(bench: Bench) -> Contest:
    return equality(bench, "id", [probes(bench, 20_000_000)])


def stream_text(bench: Bench) -> Contest:
    return equality(bench, "code", [probes(bench, 20_000_000)])


def micro_batch(bench: Bench) -> Contest:
    """The mean of eight different batches, so that none finds its rows in the processor's cache."""
    rows = probes(bench, MICRO_BATCHES * ours.BATCH_ROWS).combine_chunks()
    batches = rows.to_batches(bench.rows(ours.BATCH_ROWS))
    return equality(bench, "id", [pa.table(batch) for batch in batches])


def as_of(bench: Bench) -> Contest:
    rates, events_file = data.history(bench, 5_000_000)
    events = pq.read_table(events_file)

    @contextmanager
    def duckdb() -> Iterator[Job]:
        query = """
            SELECT events.*, rate FROM events
            ASOF LEFT JOIN rates ON events.id = rates.id AND happened >= since"""
        with duck.connect() as connection:
            connection.execute(f"CREATE TABLE rates AS FROM {duck.scan(rates, [])} ORDER BY ALL")
            connection.register("events", events)
            yield duck.streamed(connection, query, "an as-of join with a sorted table")

    @contextmanager
    def polars() -> Iterator[Job]:
        presorted, rows = pl.read_parquet(rates).sort("since").lazy(), pl.DataFrame(events).lazy()
        joined = rows.sort("happened").join_asof(
            presorted, left_on="happened", right_on="since", by="id", check_sortedness=False
        )
        yield Job(lambda: iter([joined.collect()]), timed="sorting the input, and an as-of join")

    spans = f"""
        SELECT toUInt64(id) AS id, toUnixTimestamp64Micro(since) AS first, leadInFrame(
            first - 1, 1, toInt64({2**62})
        ) OVER (PARTITION BY id ORDER BY first ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS last, rate
        FROM {click.scan(rates)}"""

    entrants = {
        OURS: lambda: ours.python(
            bench.built(rates, "id", "--as-of", "since"),
            [events],
            at="happened",
            select="rate",
        ),
        "DuckDB": duckdb,
        "Polars": polars,
        "ClickHouse": lambda: click.ranges(
            events, spans, "id", "toUnixTimestamp64Micro(happened)", "rate"
        ),
    }
    columns = {"n": "BIGINT", "id": "BIGINT", "happened": "TIMESTAMP", "rate": "DOUBLE"}
    return Contest(columns, entrants)
