"""Options, stages and fallbacks."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import fileset
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def database():
    with closing(sqlite3.connect("ref.db")) as connection:
        connection.executescript("""
            CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, "limit" INTEGER);
            INSERT INTO t VALUES (5, 'Initech', 9), (7, 'stale', 0);
        """)
        connection.row_factory = sqlite3.Row
        yield connection


def test_options_take_python_forms(customers):
    stats = {}
    result = customers.probe(
        pa.table({"who": [42, 5, 7], "go": ["y", "y", "n"]}),
        on={"who": "id"},
        select={"name": "customer"},
        default={"customer": "a, b"},
        when="go=y",
        source_column="from",
        stats=stats,
    )
    assert result["customer"].to_pylist()[:2] == ["Globex", "a, b"]
    assert result["from"].to_pylist() == ["fileset", "miss", "skipped"]
    assert (stats["rows_in"], stats["lookups"][0]["misses"]) == (3, 1)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"on_mis": "drop"}, fileset.UsageError, "on_mis.*on_miss"),
        ({"on_miss": "skip"}, fileset.UsageError, "on_miss"),
        ({"select": "nmae"}, fileset.UsageError, "nmae"),
        ({"on_miss": "fail"}, fileset.MissError, "row 2"),
        ({"max_miss_rate": 10}, fileset.GuardError, "2 of 4"),
        ({"fallback": "sqlite:absent.db", "table": "t"}, fileset.DatabaseError, "absent.db"),
    ],
)
def test_failures_have_their_own_exceptions(customers, orders, options, error, words):
    with pytest.raises(error, match=words):
        customers.probe(orders, **options)


def test_a_stage_and_a_job_file_chain_lookups(customers, orders):
    Path("owners.csv").write_text("name,owner\nAcme,Ada\n")
    Path("job.toml").write_text("""
        [[lookup]]
        reference = "customers.fs"
        [[lookup]]
        reference = "owners.csv"
        on = "name"
    """)
    stage = fileset.stage(
        fileset.Lookup(customers), fileset.Lookup("owners.csv", on="name"), threads=1
    )
    assert stage.probe(orders)["owner"].to_pylist() == [None, None, None, "Ada"]
    assert fileset.open_job("job.toml").probe(orders) == stage.probe(orders)


def test_a_database_is_a_fallback_a_reference_and_a_source(customers, orders, database):
    backed = fileset.open("customers.fs", fallback="sqlite:ref.db", table="t", select="name")
    assert backed.probe(orders)["name"].to_pylist() == ["Globex", "Initech", None, "Acme"]
    assert backed.get(5) == {"id": 5, "name": "Initech", "limit": 9}
    assert backed.get(6) is None
    direct = fileset.probe("sqlite:ref.db", orders, on="id", table="t")
    assert direct["name"].to_pylist() == [None, "Initech", None, "stale"]
    assert fileset.build("sqlite:ref.db", "t.fs", key="id", table="t")["rows"] == 2


def test_a_callable_runs_on_its_callers_thread_and_is_asked_once(customers, orders, database):
    asked = []

    def fetch(keys):
        asked.extend(keys["id"])
        return [dict(row) for row in database.execute("SELECT * FROM t")]

    backed = fileset.open("customers.fs", fallback=fetch)
    expected = ["Globex", "Initech", None, "Acme"]
    assert backed.probe(pa.concat_tables([orders] * 3))["name"].to_pylist() == expected * 3
    assert pa.table(backed.probe(orders.to_reader()))["name"].to_pylist() == expected
    assert asked == [5]


def test_a_handle_keeps_the_caches_of_its_last_four_stages(customers, orders):
    asked = []
    backed = fileset.open("customers.fs", fallback=lambda keys: asked.extend(keys["id"]))
    for number, queries in [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4), (4, 5), (0, 5), (1, 6)]:
        backed.probe(orders, select=f"name:name{number}")
        assert asked == [5] * queries


@pytest.mark.parametrize(
    ("fetch", "name"),
    [
        (lambda keys: pl.DataFrame(keys).with_columns(name=pl.lit("new")), "new"),
        (lambda keys: pa.table(keys).to_pandas().assign(name="new"), "new"),
        (lambda keys: {"id": ["005"], "name": ["new"]}, "new"),
        (lambda keys: [], None),
        (lambda keys: None, None),
    ],
)
def test_a_callable_may_return_any_table(customers, orders, fetch, name):
    assert customers.probe(orders, select="name", fallback=fetch)["name"][1].as_py() == name


def test_a_callables_exception_reaches_the_caller(customers, orders):
    with pytest.raises(ZeroDivisionError):
        customers.probe(orders, fallback=lambda keys: 1 / 0)
    with pytest.raises(fileset.DatabaseError, match="name"):
        customers.probe(orders, fallback=lambda keys: keys)


def test_python_and_the_command_agree_with_a_dict():
    chance = random.Random(1)
    values = {chance.randrange(60_000): f"v{n}" for n in range(30_000)}
    keys = [chance.randrange(60_000) for _ in range(400_000)]
    fileset.build({"id": list(values), "v": list(values.values())}, "r.fs", key="id")
    table = pa.table({"id": keys})
    pq.write_table(table, "in.parquet")

    command = [sys.executable, "-m", "fileset", "probe", "r.fs", "in.parquet", "-o", "out.parquet"]
    subprocess.run(command, check=True)
    result = fileset.open("r.fs").probe(table)
    assert result["v"].to_pylist() == [values.get(key) for key in keys]
    assert result == pq.read_table("out.parquet")


def test_the_command_gives_its_exit_status(customers):
    def run(*arguments):
        command = [Path(sys.executable).with_name("fileset"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    assert run("get", "customers.fs", "42") == (0, "id,name,limit\n42,Globex,5\n")
    assert [run("get", path, "5")[0] for path in ["customers.fs", "absent.fs"]] == [1, 2]
