import json
import os
from pathlib import Path

import fileset
import pyarrow as pa
import pytest
from fileset.spark import build
from pyspark import TaskContext


def rows_of(path):
    return sorted(pa.table(fileset.open(path).dump()).to_pylist(), key=repr)


@pytest.mark.parametrize(
    "options",
    [
        {"key": "code:int", "on_duplicate": "last", "type": "price:decimal(9,2)"},
        {"key": "region:nocase,code", "on_duplicate": "all", "select": "n,tags"},
        {"key": "pair", "let": "pair=region || code", "on_duplicate": "first"},
        {"key": "region", "as_of": "since", "on_duplicate": "first"},
    ],
)
def test_it_answers_as_a_local_build_does(spark, way, options):
    df = spark.range(0, 25_000, 1, 3).selectExpr(
        "id n",
        "string(nullif(id * 7919 % 9000, 17)) code",
        "element_at(array('North', 'north ', 'South'), int(id % 7 % 3) + 1) region",
        "timestamp_seconds(id % 5000 * 60) since",
        "concat(id, '.5') price",
        "array(id, null) tags",
    )
    source = df.toArrow()
    ours, local = build(df, "spark.fs", **options), fileset.build(source, "local.fs", **options)
    unlike = {"bytes": 0, "duration_seconds": 0}
    assert ours | unlike == local | unlike
    shared = fileset.open("spark.fs")
    shared.verify()
    assert shared.info()["partitions"] == 4
    probe = {"let": options.get("let")}
    assert shared.probe(source, **probe).equals(fileset.open("local.fs").probe(source, **probe))
    assert rows_of("spark.fs") == rows_of("local.fs")


def test_it_reports_its_time_and_writes_stats(spark, way):
    report = build(spark.range(10), "timed.fs", key="id", stats="stats.json")
    assert report["duration_seconds"] > 0
    assert json.loads(Path("stats.json").read_text()) == report


def test_a_task_that_fails_after_writing_does_no_harm(spark, python_workers, monkeypatch):
    write, marks = fileset.spark._build.write, os.getcwd()

    def write_then_fail_once(plan, batches):
        receipts, task = list(write(plan, batches)), TaskContext.get()
        if task.attemptNumber() == 0:
            Path(marks, f"failed-{task.partitionId()}").touch()
            raise OSError("the executor is lost")
        yield from receipts

    monkeypatch.setattr(fileset.spark._build, "write", write_then_fail_once)
    assert build(spark.range(1000), "c.fs", key="id", partitions=2)["rows"] == 1000
    assert len(list(Path().glob("failed-*"))) == len(list(Path("c.fs").glob("*.partition"))) == 2
    fileset.update("c.fs", {"id": [1000]})
    assert sorted(row["id"] for row in rows_of("c.fs")) == list(range(1001))


def test_a_broken_rule_raises_our_error_and_publishes_nothing(spark, way):
    assert build(spark.range(1), "c.fs", key="id", partitions=3)["rows"] == 1
    twice = spark.range(0, 100, 1, 2).selectExpr("if(id = 60, 3, id) id")
    places = "(?s)row 4 of Spark partition 0 and row 11 of Spark partition 1.*max:COL$"
    with pytest.raises(fileset.DuplicateKeyError, match=places):
        build(twice, "c.fs", key="id", partitions=1)
    late = spark.range(0, 20_000, 1, 1).selectExpr("if(id = 19000, 'x', string(id)) id")
    with pytest.raises(fileset.BadValueError, match='"x"'):
        build(late, "c.fs", key="id:int")
    with pytest.raises(fileset.GuardError):
        build(spark.range(0), "c.fs", key="id")
    assert rows_of("c.fs") == [{"id": 0}]
    assert fileset.build({"id": [5]}, "c.fs", key="id")["generation"] == 2


def test_each_of_sparks_types_comes_back_as_it_went_in(spark, way):
    values = [
        *["true", "1Y", "-1S", "1", "1.5F", "double('inf')", "'é'", "X'00FF'", "date'0001-01-01'"],
        *(f"cast(-1.5 as decimal({digits}, 2))" for digits in [9, 18, 38]),
        *["timestamp'9999-12-30 23:59:59.999999'", "timestamp_ntz'1850-01-01'"],
        "interval '-1 2:03:04.5' day to second",
        "array(array('a', null), null, array())",
        "map('k', named_struct('a', if(id = 2, null, array(1, null)), 'b', nullif(id, 2)), 'none', null)",
    ]
    columns = (f"if(id = 1, null, {value}) c{place}" for place, value in enumerate(values))
    source = spark.range(0, 3, 1, 1).selectExpr("id", *columns)
    build(source, "c.fs", key="id", partitions=1)
    assert (
        fileset.spark.enrich(spark.range(0, 3, 1, 1), "c.fs").toArrow().to_pylist()
        == source.toArrow().to_pylist()
    )
