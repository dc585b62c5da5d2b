"""Seeded data, made once and kept. Every value is a hash of its row number and the seed."""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb

from .bench import Bench, remove
from .names import GIVEN, SEGMENTS, SURNAME_ENDS, SURNAME_STARTS

VALUES = {"name": "VARCHAR", "segment": "VARCHAR", "score": "DOUBLE", "joined": "DATE"}
"""What every lookup selects."""
ENRICHED = {"n": "BIGINT", "id": "BIGINT", "code": "VARCHAR", "amount": "DOUBLE", **VALUES}

AS_OF_KEYS = 10_000
SECONDS_IN_HISTORY = 10**9


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        print(f"making {path}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{path.name}")
        remove(partial)
        make(partial)
        partial.rename(path)
    return path


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def table(bench: Bench, name: str, query: str) -> Path:
    def make(path: Path) -> None:
        with duckdb.connect() as connection:
            connection.execute(
                f"CREATE MACRO noise(i, salt) AS hash((({bench.seed}::BIGINT * 32 + salt) << 40) + i)"
            )
            connection.execute("CREATE MACRO below(i, salt, n) AS (noise(i, salt) % n)::BIGINT")
            connection.execute(f"COPY ({query}) TO {literal(path)}")

    return cached(bench.data / name, make)


def one_of(words: Sequence[str], salt: int) -> str:
    return f"[{', '.join(map(literal, words))}][1 + below(i, {salt}, {len(words)})]"


def keys_of(row: str) -> str:
    return f"(noise({row}, 0) >> 1)::BIGINT AS id, printf('%016x', noise({row}, 1)) AS code"


def reference(bench: Bench, rows: int, extension: str) -> Path:
    """Unique sparse ids and codes, with four values."""
    rows = bench.rows(rows)
    query = f"""
        SELECT {keys_of("i")},
            concat({one_of(GIVEN.split(), 2)}, ' ', {one_of(GIVEN.split(), 3)}, ' ',
                {one_of(SURNAME_STARTS.split(), 4)}, {one_of(SURNAME_ENDS.split(), 5)}) AS name,
            {one_of(SEGMENTS, 6)} AS segment,
            below(i, 7, 10000000) / 100 AS score,
            DATE '2000-01-01' + below(i, 8, 9000)::INTEGER AS joined
        FROM range({rows}) AS numbers(i)"""
    return table(bench, f"reference-{rows}.{extension}", query)


def probes(bench: Bench, reference_rows: int, rows: int, extension: str) -> Path:
    """Numbered rows with uniformly random keys. Those past the reference's last row miss."""
    reference_rows, rows = bench.rows(reference_rows), bench.rows(rows)
    query = f"""
        SELECT i AS n, {keys_of("picked")}, below(i, 9, 100000) / 100 AS amount
        FROM (
            SELECT i, below(i, 10, {reference_rows}) + CASE
                WHEN below(i, 11, 1000000) < {bench.hit_rate} * 1000000 THEN 0
                ELSE {reference_rows} END AS picked
            FROM range({rows}) AS numbers(i))"""
    return table(bench, f"input-{reference_rows}-{rows}-{bench.hit_rate}.{extension}", query)


def history(bench: Bench, rows: int) -> tuple[Path, Path]:
    """Rates by key and time, and events to price. Neither is sorted."""
    rows = bench.rows(rows)
    step = SECONDS_IN_HISTORY // (rows // AS_OF_KEYS + 1)
    rates = f"""
        SELECT i % {AS_OF_KEYS} AS id,
            make_timestamp((i // {AS_OF_KEYS} * {step} + below(i, 12, {step})) * 1000000) AS since,
            below(i, 13, 1000000) / 10000 AS rate
        FROM range({rows}) AS numbers(i) ORDER BY noise(i, 14)"""
    events = f"""
        SELECT i AS n, below(i, 15, {AS_OF_KEYS}) AS id,
            make_timestamp(below(i, 16, {SECONDS_IN_HISTORY}) * 1000000) AS happened
        FROM range({rows}) AS numbers(i)"""
    return (
        table(bench, f"rates-{rows}.parquet", rates),
        table(bench, f"events-{rows}.parquet", events),
    )


def tpch(bench: Bench, extension: str) -> Path:
    """A folder of TPC-H tables. The standard fixes their values, so no seed applies."""
    command = ["tpchgen-cli", extension, f"--scale-factor={bench.scale}", "--output-dir"]
    return cached(
        bench.data.parent / f"tpch-{bench.scale}-{extension}",
        lambda path: subprocess.run([*command, path], check=True),
    )
