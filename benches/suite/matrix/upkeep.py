"""Making and inspecting a fileset, beside the same work on a DuckDB file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..peers import duck
from ..workloads.building import duckdb_build, our_build
from .shapes import Shape

SHAPE = Shape(reference_rows=5_000_000, rows=100_000)


def build(extension: str, bench: Bench) -> Contest:
    lookup, sample = SHAPE.lookup(bench, extension), SHAPE.input(bench, "csv")
    entrants = {
        OURS: lambda: our_build(bench, lookup, sample),
        "DuckDB": lambda: duckdb_build(bench, lookup, sample),
    }
    return Contest(SHAPE.compared, entrants)


@contextmanager
def duckdb(path: Path, statement: str, output: Path | None) -> Iterator[Job]:
    """Opens the file for each run, since DuckDB checks a block only when it first reads it."""

    def run() -> Path | None:
        with duck.connect(path) as connection:
            connection.execute(statement).fetchall()
        return output

    yield Job(run, timed="opening its database file, and the query")


def dump(bench: Bench) -> Contest:
    lookup, output = SHAPE.lookup(bench, "parquet"), bench.output / "out.csv"

    @contextmanager
    def fileset() -> Iterator[Job]:
        path = ours.built(bench, lookup)

        def run() -> Path:
            bench.fileset("dump", path, "-o", output)
            return output

        yield Job(run, timed=ours.PROCESS)

    copy = f"COPY r0 TO {data.literal(output)}"
    entrants = {OURS: fileset, "DuckDB": lambda: duckdb(duck.stored(lookup), copy, output)}
    columns = {name: kind for name, kind in SHAPE.compared.items() if name != "n"}
    return Contest(columns, entrants, order=None)


def verify(bench: Bench) -> Contest:
    lookup = SHAPE.lookup(bench, "parquet")

    @contextmanager
    def fileset() -> Iterator[Job]:
        path = ours.built(bench, lookup)
        yield Job(lambda: bench.fileset("verify", path), timed=ours.PROCESS)

    read_all = "SELECT bit_xor(hash(*COLUMNS(*))) FROM r0"
    entrants = {OURS: fileset, "DuckDB": lambda: duckdb(duck.stored(lookup), read_all, None)}
    return Contest({}, entrants)


def versions(bench: Bench) -> tuple[Lookup, Lookup]:
    """A reference, and the same with 1% of the rows removed and 1% changed."""
    old = SHAPE.lookup(bench, "parquet")
    query = f"""
        SELECT * REPLACE (v1 + (id % 100 = 1)::INTEGER AS v1)
        FROM {data.literal(old.reference)} WHERE id % 100 <> 0"""
    return old, replace(old, reference=data.table(bench, f"changed-{old.reference.name}", query))


def changes(old: str, new: str) -> str:
    """What `diff` lists, as a query of two tables."""
    differ = " OR ".join(f"old.{name} IS DISTINCT FROM new.{name}" for name in SHAPE.values)
    return f"""
        SELECT coalesce(old.id, new.id) AS id, CASE
            WHEN old.id IS NULL THEN 'added' WHEN new.id IS NULL THEN 'removed'
            ELSE 'changed' END AS _change
        FROM {old} AS old FULL JOIN {new} AS new ON old.id = new.id WHERE {differ}"""


def diff(bench: Bench) -> Contest:
    """Of two separate builds."""
    (old, new), output = versions(bench), bench.output / "out.csv"

    @contextmanager
    def fileset() -> Iterator[Job]:
        paths = [ours.built(bench, each) for each in (old, new)]

        def run() -> Path:
            bench.fileset("diff", *paths, "-o", output, status=1)
            return output

        yield Job(run, timed=ours.PROCESS)

    statements = f"""
        ATTACH {data.literal(duck.stored(new))} AS later (READ_ONLY);
        COPY ({changes("r0", "later.r0")}) TO {data.literal(output)}"""
    entrants = {OURS: fileset, "DuckDB": lambda: duckdb(duck.stored(old), statements, output)}
    return Contest({"id": "BIGINT", "_change": "VARCHAR"}, entrants, order=None)
