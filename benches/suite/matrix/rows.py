"""One row at a time, beside a prepared query on SQLite's own key, with the database mapped."""

import importlib
import os
import sqlite3
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Job
from ..workloads.get import ROOT, rounds
from .c_library import library_path
from .shapes import Shape

SHAPE = Shape(rows=200_000, columns=5)
PROCESSES = 100


def database(bench: Bench) -> Path:
    reference = SHAPE.lookup(bench, "parquet").reference

    def make(path: Path) -> None:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(
                f"CREATE TABLE r (id INTEGER PRIMARY KEY, {', '.join(SHAPE.values)})"
            )
            rows = zip(*pq.read_table(reference).to_pydict().values(), strict=True)
            connection.executemany(f"INSERT INTO r VALUES (?{', ?' * SHAPE.columns})", rows)

    return data.cached(reference.with_suffix(".db"), make)


def keys(bench: Bench) -> list[int]:
    return list(pq.read_table(SHAPE.input(bench, "parquet"))["id"].to_pylist())


def python(bench: Bench) -> Contest:
    wanted = keys(bench)

    def job(
        getter: Callable[[], Callable[[int], object]], values: Callable[[Any], Iterable[object]]
    ) -> Job:
        def run() -> None:
            get = getter()
            for key in wanted:
                get(key)

        def result() -> Iterator[object]:
            yield pa.table(
                {"found": [str(row and [*values(row)]) for row in map(getter(), wanted)]}
            )

        return Job(run, result=result, timed="a prepared query a key")

    @contextmanager
    def fileset() -> Iterator[Job]:
        path = ours.built(bench, SHAPE.lookup(bench, "parquet"))
        library = importlib.import_module("fileset")
        timed = "opening a handle, and its first lookups"
        yield replace(job(lambda: library.open(path).get, dict.values), timed=timed)

    @contextmanager
    def sqlite() -> Iterator[Job]:
        query = "SELECT * FROM r WHERE id = ?"
        with closing(sqlite3.connect(database(bench))) as connection:
            execute = connection.executescript("PRAGMA mmap_size = 2000000000; BEGIN").execute
            yield job(lambda: lambda key: execute(query, (key,)).fetchone(), iter)

    return Contest({"found": "VARCHAR"}, {OURS: fileset, "SQLite": sqlite}, len(wanted), order=None)


def c(bench: Bench) -> Contest:
    """Needs libsqlite3-dev."""
    program, wanted = bench.data / "rows", bench.output / "keys"
    sources = [ROOT / "benches/get/rows.c", library_path(bench)]
    include = f"-I{ROOT / 'crates/c/include'}"
    subprocess.run(["cc", "-O2", include, *sources, "-lsqlite3", "-o", program], check=True)
    wanted.write_text("".join(f"{key}\n" for key in keys(bench)))
    lookup = SHAPE.lookup(bench, "parquet")
    entrants = {
        OURS: lambda: rounds(program, "fileset", ours.built(bench, lookup), wanted),
        "SQLite": lambda: rounds(program, "sqlite", database(bench), wanted),
    }
    return Contest(
        {"hits": "BIGINT", "checksum": "VARCHAR"}, entrants, len(keys(bench)), order=None
    )


def process(bench: Bench) -> Contest:
    """A process for each key, beside the `sqlite3` shell. Both print CSV."""
    lookup, output = SHAPE.lookup(bench, "parquet"), bench.output / "out.csv"
    stored = pq.read_table(lookup.reference, columns=["id"])["id"]
    wanted = [stored[at * len(stored) // PROCESSES].as_py() for at in range(PROCESSES)]

    @contextmanager
    def processes(command: Callable[[int], list[str]]) -> Iterator[Job]:
        commands = [command(key) for key in wanted]

        def run() -> None:
            # `subprocess` would add its own cost to both sides, and bring the ratio nearer to 1.
            with output.open("wb") as out:
                redirect = [(os.POSIX_SPAWN_DUP2, out.fileno(), 1)]
                for each in commands:
                    if os.waitpid(os.posix_spawnp(each[0], each, {}, file_actions=redirect), 0)[1]:
                        raise RuntimeError(f"{each} failed")

        def result() -> Path:
            lines = output.read_text().splitlines()
            output.write_text("\n".join([lines[0], *lines[1::2]]))
            return output

        yield Job(run, result=result, timed=ours.PROCESS)

    def fileset(key: int) -> list[str]:
        return [str(bench.binary), "get", str(ours.built(bench, lookup)), str(key), "--format=csv"]

    def sqlite(key: int) -> list[str]:
        query = f"SELECT * FROM r WHERE id = {key}"
        return ["sqlite3", "-readonly", "-csv", "-header", str(database(bench)), query]

    entrants = {OURS: lambda: processes(fileset), "SQLite": lambda: processes(sqlite)}
    columns = {name: kind for name, kind in SHAPE.compared.items() if name != "n"}
    return Contest(columns, entrants, PROCESSES, order=None)
