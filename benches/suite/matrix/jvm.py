"""Java's `get` beside C's, and Flink's lookup join beside a cached JDBC lookup on PostgreSQL.

The timed loops are in benches/jvm.
"""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Job
from ..workloads.get import ROOT, copy, rounds
from . import rows

SOURCES = ROOT / "benches/jvm"
POSTGRES_DRIVER = "/usr/share/java/postgresql.jar"
REFERENCE_ROWS, INPUT_ROWS = 1_000_000, 1_000_000


def output_of(*command: str | Path) -> str:
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return lines.splitlines()[-1]


def compiled(bench: Bench, name: str, *jars: str) -> str:
    """The class path of one of the programs."""
    path = os.pathsep.join([str(bench.output), ours.jar(), *jars])
    checks = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
    source = SOURCES / f"{name}.java"
    subprocess.run(["javac", *checks, "-cp", path, "-d", bench.output, source], check=True)
    return path


def row(bench: Bench) -> Contest:
    in_c, path = rows.c(bench), compiled(bench, "Rows")

    @contextmanager
    def in_java() -> Iterator[Job]:
        built = ours.built(bench, rows.SHAPE.lookup(bench, "parquet"))
        arguments = [Path("Rows"), built, bench.output / "keys"]
        with rounds(Path("java"), f"--class-path={path}", *arguments) as job:
            yield replace(job, timed="a fresh handle's first lookups, in a warm JVM")

    return replace(in_c, entrants={OURS: in_java, "fileset in C": in_c.entrants[OURS]})


@contextmanager
def postgres(table: Path) -> Iterator[str]:
    """The JDBC URL of a throwaway server that has these rows as `r`."""
    hold = ["sh", "-c", "echo $FILESET_TEST_POSTGRES; cat"]
    command = [str(ROOT / "tools/servers"), "run", "--only", "postgres", *hold]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        url = server.stdout.readline().decode().strip()
        statements = [
            "CREATE TABLE r (id bigint, name text, segment text, score float8, joined date)",
            f"\\copy r FROM {data.literal(table)}",
            "ALTER TABLE r ADD PRIMARY KEY (id)",
            "VACUUM ANALYZE r",
        ]
        commands = [f"--command={statement}" for statement in statements]
        subprocess.run(["psql", "-qX", "--set=ON_ERROR_STOP=1", *commands, url], check=True)
        parts = urlsplit(url)
        login = f"user={parts.username}&password={parts.password}&sslmode=disable"
        yield f"jdbc:postgresql://{parts.hostname}:{parts.port}{parts.path}?{login}"


def flink(bench: Bench) -> Contest:
    """Needs libpostgresql-jdbc-java."""
    jars = output_of(ROOT / "crates/java/engine_jars", "flink") + "/*"
    path = os.pathsep.join([compiled(bench, "Joins", jars), POSTGRES_DRIVER, str(SOURCES)])
    reference = data.reference(bench, REFERENCE_ROWS, "parquet")
    probes = data.probes(bench, REFERENCE_ROWS, INPUT_ROWS, "parquet")
    keys = copy(f"SELECT id FROM {data.literal(probes)}", bench.output / "keys")

    @contextmanager
    def jobs(connector: str, place: str) -> Iterator[Job]:
        command = ["java", "-Xmx2g", "-Dlog4j2.level=OFF", "-cp", path, "Joins", connector]
        script = bench.output / "joins"
        script.write_text(f'#!/bin/sh\nshift\nexec {shlex.join([*command, place])} "$@"\n')
        script.chmod(0o700)
        # Both sides start anew before each round, so that neither has a cache from the last.
        with rounds(script, OURS, keys) as job:
            yield replace(job, timed="a job's first row to its last, in a warm JVM")

    @contextmanager
    def jdbc() -> Iterator[Job]:
        query = f"SELECT id, {', '.join(data.VALUES)} FROM {data.literal(reference)}"
        with postgres(copy(query, bench.output / "rows")) as url, jobs("cached-jdbc", url) as job:
            yield job

    entrants = {
        OURS: lambda: jobs("fileset", str(bench.built(reference, "id:int"))),
        "cached JDBC": jdbc,
    }
    return Contest({"hits": "BIGINT", "checksum": "VARCHAR"}, entrants, order=None)
