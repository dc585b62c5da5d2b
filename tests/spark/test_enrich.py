import datetime as dt
import gc
import shutil
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fileset
import pyarrow as pa
import pytest
from fileset.spark import enrich
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

pytestmark = pytest.mark.usefixtures("way")
TASK_FAILURES = (PySparkException, Py4JJavaError)


def publish(*names, **options):
    fileset.build({"id": list(range(len(names))), "name": list(names)}, "c.fs", key="id", **options)


def names(df):
    return [row.name for row in df.collect()]


def test_it_equals_sparks_join_with_no_exchange(spark, way):
    reference = spark.range(0, 30_000, 3).selectExpr("id", "concat('n', id) name", "id / 4 score")
    fileset.build(reference.toArrow(), "c.fs", key="id")
    orders = spark.range(0, 50_000, 1, 3).selectExpr("id n", "int(nullif(id * 7 % 40000, 21)) who")
    enriched = enrich(orders, "c.fs", on="who=id")
    joined = orders.join(reference, orders.who == reference.id, "left").drop("id").orderBy("n")
    assert enriched.toArrow().to_pydict() == joined.toArrow().to_pydict()
    plan = enriched._jdf.queryExecution().executedPlan().toString()
    assert "Exchange" not in plan
    assert ("MapInArrow" in plan) == (way == "python_workers")


def test_a_frame_of_old_rejects_keeps_its_columns(spark):
    publish("a")
    rejects = spark.range(1).selectExpr("id", "9 _row", "'c' _lookup", "'miss' _reason")
    assert [tuple(row) for row in enrich(rejects, "c.fs").collect()] == [(0, 9, "c", "miss", "a")]


def test_types_that_spark_lacks_keep_their_values(spark):
    noon, token = dt.datetime(2024, 3, 1, 12), UUID(int=5)
    cases = {
        "big": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "coded": (pa.array(["a"]).dictionary_encode(), "a"),
        "view": (pa.array(["b"], pa.string_view()), "b"),
        "naive": (pa.array([noon], pa.timestamp("s")), noon),
        "zoned": (pa.array([noon], pa.timestamp("ns", "+02:00")), noon.replace(tzinfo=dt.UTC)),
        "clock": (pa.array([noon.time()], pa.time32("s")), "12:00:00"),
        "token": (pa.array([token.bytes], pa.uuid()), str(token)),
        "price": (pa.array([Decimal("1.50")], pa.decimal32(5, 2)), Decimal("1.50")),
        "bytes": (pa.array([[1, 200]], pa.large_list(pa.uint8())), [1, 200]),
        "place": (pa.array([{"x": 9}], pa.struct({"x": pa.uint32()})), {"x": 9}),
    }
    columns = {name: given for name, (given, _) in cases.items()}
    fileset.build(pa.table({"id": [0], **columns}), "c.fs", key="id")
    hit, miss = enrich(spark.range(0, 2, 1, 1), "c.fs").drop("id").toArrow().to_pylist()
    assert hit == {name: wanted for name, (_, wanted) in cases.items()}
    assert miss == dict.fromkeys(cases)

    fileset.build(pa.table({"id": [0], "t": pa.array([1], pa.timestamp("ns"))}), "c.fs", key="id")
    with pytest.raises(TASK_FAILURES, match="column ['\"]t['\"]"):
        enrich(spark.range(1), "c.fs").collect()


def test_the_driver_picks_the_generation(spark):
    ids = spark.range(0, 2, 1, 2)
    publish("a", "b")
    planned = enrich(ids, "c.fs")
    publish("c", "d")
    assert names(planned) == ["a", "b"]
    assert names(enrich(ids, "c.fs")) == ["c", "d"]

    shutil.rmtree("c.fs")
    publish("e", "f")
    assert names(enrich(ids, "c.fs")) == ["e", "f"]


def test_a_querys_generation_outlasts_the_builds_that_would_remove_it(spark):
    publish("a", "b")
    planned = enrich(spark.range(0, 2, 1, 2), "c.fs").select("name")
    gc.collect()
    spark._jvm.System.gc()
    for _ in range(3):
        publish("c", "d", keep=1)
    assert names(planned) == ["a", "b"]

    lost = enrich(spark.range(1), "c.fs")
    shutil.rmtree("c.fs")
    with pytest.raises(TASK_FAILURES, match="every executor must see the fileset"):
        lost.collect()


def test_an_archive_serves_without_a_shared_path(spark, way):
    publish("a", "b")
    spark.sparkContext.addArchive(shutil.make_archive(way, "zip", "c.fs") + f"#{way}")
    enriched = enrich(spark.range(0, 2, 1, 2), "c.fs", executor_path=way)
    shutil.rmtree("c.fs")
    assert names(enriched) == ["a", "b"]


def test_a_callable_gets_each_batchs_misses_at_once(spark):
    def fetch(keys):
        return [{"id": key, "name": f"one of {len(keys)}"} for key in keys["id"]]

    publish("a")
    rows = spark.range(0, 400, 1, 2).selectExpr("id % 5 id", "'mine' NAME")
    enriched = enrich(rows, "c.fs", fallback=fetch)
    assert enriched.columns == ["id", "NAME", "name_right"]
    assert {row.name_right for row in enriched.collect()} == {"a", "one of 4"}


def test_a_plain_file_serves_as_the_reference(spark):
    Path("c.csv").write_text("id,name\n1,x\n1,y\n")
    enriched = enrich(spark.range(3), "c.csv", on="id", on_duplicate="all", on_miss="drop")
    assert names(enriched) == ["x", "y"]


def test_mistakes_are_found_on_the_driver(spark):
    publish("a")
    with pytest.raises(fileset.UsageError, match="custmer"):
        enrich(spark.range(1), "c.fs", on="custmer=id")
    with pytest.raises(fileset.UsageError, match="source_column"):
        enrich(spark.range(1), "c.fs", rejects="rejects.csv")
    with pytest.raises(fileset.NotFoundError):
        enrich(spark.range(1), "none.fs")


def test_alternatives_are_pinned_too(spark):
    publish("a")
    fileset.build({"id": [1], "name": ["old"]}, "d.fs", key="id")
    planned = enrich(spark.range(3), "c.fs", otherwise=[{"reference": "d.fs"}])
    fileset.build({"id": [1], "name": ["new"]}, "d.fs", key="id")
    assert names(planned) == ["a", "old", None]
