"""Structured Streaming, from files to files."""

import json
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import fileset
import pyarrow.parquet as pq
import pytest
from fileset.spark import enrich
from pyspark import TaskContext
from pyspark.sql.functions import udf

pytestmark = pytest.mark.usefixtures("way")


def publish(names, **options):
    fileset.build({"id": list(range(len(names))), "name": list(names)}, "c.fs", key="id", **options)


def add_file(name, ids):
    Path("in").mkdir(exist_ok=True)
    Path("next").write_text("".join(json.dumps({"id": each}) + "\n" for each in ids))
    Path("next").rename(f"in/{name}.json")


@contextmanager
def running(spark, then=lambda rows: rows, **options):
    stream = spark.readStream.schema("id long").json(os.path.abspath("in"))
    writer = then(enrich(stream, "c.fs", **options)).writeStream
    writer = writer.option("checkpointLocation", os.path.abspath("checkpoint"))
    query = writer.start(os.path.abspath("out"), format="parquet")
    try:
        yield query
    finally:
        query.stop()


def written(*columns):
    """The rows of the files that the sink has committed."""
    logs = Path("out/_spark_metadata").glob("[0-9]*")
    entries = (json.loads(line) for log in logs for line in log.read_text().splitlines()[1:])
    files = [Path("out", entry["path"].rpartition("/")[2]) for entry in entries]
    return sorted(
        tuple(row.values()) for row in pq.read_table(files, columns=list(columns)).to_pylist()
    )


def test_a_stream_outlives_a_new_generation_a_killed_task_and_a_restart(spark):
    stuck = Path("stuck").absolute()

    @udf("string", useArrow=False)
    def stick_once(name):
        if name == "e" and not stuck.exists():
            stuck.with_suffix(".new").write_text(str(TaskContext.get().taskAttemptId()))
            stuck.with_suffix(".new").rename(stuck)
            time.sleep(60)
        return name

    def then(rows):
        return rows.withColumn("name", stick_once("name"))

    publish("abc")
    with closing(sqlite3.connect("c.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE c (id INTEGER PRIMARY KEY, name TEXT)")
        database.execute("INSERT INTO c VALUES (0, 'unused'), (5, 'five'), (6, 'six')")
    options = {"reload": True, "fallback": "sqlite:c.db", "table": "c", "source_column": "source"}
    add_file("first", [0, 5, 9])
    with running(spark, then, **options) as query:
        query.processAllAvailable()
        publish("def")
        add_file("second", [6, 1, 6])
        while not stuck.exists():
            assert not query.awaitTermination(1)
        assert spark._jsc.sc().killTaskAttempt(int(stuck.read_text()), True, "a test")
        query.processAllAvailable()

    publish("ghi")
    add_file("third", [2])
    with running(spark, **options) as query:
        query.processAllAvailable()
        assert sum(progress["numInputRows"] for progress in query.recentProgress) == 1
    assert written("id", "name", "source") == [
        (0, "a", "fileset"),
        (1, "e", "fileset"),
        (2, "i", "fileset"),
        (5, "five", "database"),
        (6, "six", "database"),
        (6, "six", "database"),
        (9, None, "miss"),
    ]


def test_a_stream_stays_in_its_generation_unless_it_reloads(spark):
    publish("ab")
    add_file("first", [0])
    with running(spark) as query:
        query.processAllAvailable()
        publish("cd")
        add_file("second", [1])
        query.processAllAvailable()
    assert written("id", "name") == [(0, "a"), (1, "b")]
