"""Puts the reference in each database, with a unique index on `id`, unless it is there."""

import csv
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import duckdb
import pymongo
from pymongo.collection import Collection

COLUMNS = (
    "id BIGINT NOT NULL, code VARCHAR(16), name VARCHAR(40), segment VARCHAR(20),"
    " score DOUBLE PRECISION, joined DATE"
)
ROWS_AT_ONCE = 100_000


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def typed_rows(source: Path) -> Iterator[tuple[int, str, str, str, float, str]]:
    with source.open(newline="") as lines:
        for key, code, name, segment, score, joined in islice(csv.reader(lines), 1, None):
            yield int(key), code, name, segment, float(score), joined


def sqlite(url: str, table: str, source: Path) -> None:
    with closing(sqlite3.connect(url.removeprefix("sqlite:"))) as connection, connection:
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall():
            return
        connection.execute("BEGIN")
        connection.execute(f"CREATE TABLE {table} ({COLUMNS})")
        connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", typed_rows(source))
        connection.execute(f"CREATE UNIQUE INDEX {table}_id ON {table} (id)")


def postgres(url: str, table: str, source: Path) -> None:
    def psql(*statements: str) -> str:
        commands = [f"--command={statement}" for statement in statements]
        return output_of("psql", "-XqAt", "--set=ON_ERROR_STOP=1", *commands, url)

    if not psql(f"SELECT to_regclass('{table}')"):
        psql(
            "BEGIN",
            f"CREATE TABLE {table} ({COLUMNS})",
            f"\\copy {table} FROM '{source}' (FORMAT csv, HEADER, FREEZE)",
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
            "COMMIT",
            f"VACUUM ANALYZE {table}",
            "CHECKPOINT",
        )


def mysql(url: str, table: str, source: Path) -> None:
    parts = urlsplit(url)
    client = ["mariadb", "--no-defaults", "--ssl", "--local-infile", f"--host={parts.hostname}"]
    client += [f"--port={parts.port}", f"--user={parts.username}", f"--password={parts.password}"]
    client += [parts.path.lstrip("/"), "--execute"]
    if output_of(*client, f"SHOW TABLES LIKE '{table}'"):
        return
    # InnoDB stores rows in key order, and loads them many times faster in that order.
    ordered = source.with_name(f"ordered-{source.name}")
    duckdb.read_csv(str(source)).order("id").write_csv(str(ordered), header=False)
    output_of(
        *client,
        f"CREATE TABLE {table} ({COLUMNS}, PRIMARY KEY (id));"
        " SET unique_checks = 0, foreign_key_checks = 0;"
        f" LOAD DATA LOCAL INFILE '{ordered}' INTO TABLE {table} FIELDS TERMINATED BY ',';"
        f" ANALYZE TABLE {table}",
    )
    ordered.unlink()


def mongodb(url: str, table: str, source: Path) -> None:
    client: pymongo.MongoClient[dict[str, Any]]
    with pymongo.MongoClient(url) as client:
        collection: Collection[dict[str, Any]] = client[urlsplit(url).path.lstrip("/")][table]
        if "id_1" in collection.index_information():
            return
        collection.drop()
        names = ["id", "code", "name", "segment", "score", "joined"]
        rows = ((*row, datetime.fromisoformat(joined)) for *row, joined in typed_rows(source))
        while batch := list(islice(rows, ROWS_AT_ONCE)):
            collection.insert_many(dict(zip(names, row, strict=True)) for row in batch)
        collection.create_index("id", unique=True)
