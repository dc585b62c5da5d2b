"""One key at a time, from Rust. The timed loops are in benches/get."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from .. import data
from ..bench import Bench
from ..contest import OURS, Contest, Job

ROOT = Path(__file__).parents[3]
LOOKUPS = 1_000_000


def copy(query: str, path: Path) -> Path:
    duckdb.execute(f"COPY ({query}) TO {data.literal(path)} (FORMAT csv, SEP '\t', HEADER false)")
    return path


@contextmanager
def rounds(program: Path, side: str, *arguments: Path) -> Iterator[Job]:
    """A program that looks every key up once for each line that it is sent.

    Ours starts anew before each round, while a peer keeps its pages mapped.
    """
    pipe = subprocess.PIPE
    children: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        running.close()
        child = subprocess.Popen([program, side, *arguments], stdin=pipe, stdout=pipe, bufsize=0)
        children[:] = [running.enter_context(child)]
        if not child.stdout or child.stdout.readline() != b"ready\n":
            raise RuntimeError(f"{program} did not start")

    def run() -> Iterator[object]:
        [child] = children
        assert child.stdin and child.stdout
        child.stdin.write(b"\n")
        hits, checksum = child.stdout.readline().decode().split()
        return iter([pa.table({"hits": [hits], "checksum": [checksum]})])

    with ExitStack() as running:
        if side == OURS:
            yield Job(run, start, timed="a fresh handle's first lookups, with their page faults")
        else:
            start()
            run()
            yield Job(run, timed="lookups in a warm handle")


def built_program() -> Path:
    if given := os.environ.get("FILESET_BENCH_GET"):
        return Path(given)
    build = ["cargo", "build", "--release", "--package=fileset-bench-get", "--features=lmdb"]
    subprocess.run(build, cwd=ROOT, check=True)
    return ROOT / "target" / "release" / "bench-get"


def get(bench: Bench) -> Contest:
    """Each lookup waits for the last one's values. Needs liblmdb-dev."""
    program = built_program()
    reference = data.reference(bench, 20_000_000, "parquet")
    probes = data.probes(bench, 20_000_000, LOOKUPS, "parquet")
    keys = copy(f"SELECT id FROM {data.literal(probes)}", bench.output / "keys")

    def load(path: Path) -> None:
        values = "id, name, segment, score, joined - DATE '1970-01-01'"
        query = f"SELECT {values} FROM {data.literal(reference)} ORDER BY id"
        rows = copy(query, bench.output / "rows")
        subprocess.run([program, "load", path, rows], check=True)
        rows.unlink()

    entrants = {
        OURS: lambda: rounds(program, "fileset", bench.built(reference, "id:int"), keys),
        "LMDB": lambda: rounds(
            program, "lmdb", data.cached(reference.with_suffix(".lmdb"), load), keys
        ),
    }
    return Contest(
        {"hits": "BIGINT", "checksum": "VARCHAR"}, entrants, bench.rows(LOOKUPS), order=None
    )
