"""What only the jar gives: a node in Spark's plan, its metrics, SQL, Java and Scala."""

import json
import os
import subprocess
from pathlib import Path

import fileset
import pyspark
import pytest
from fileset.spark import enrich
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

pytestmark = pytest.mark.usefixtures("jar")


@pytest.fixture
def customers():
    fileset.build({"id": [0, 1], "name": ["a", "b"]}, "c.fs", key="id")
    return os.path.abspath("c.fs")


@pytest.fixture(scope="module")
def orders(spark, tmp_path_factory):
    """Parquet, which Spark scans in columns."""
    path = str(tmp_path_factory.mktemp("orders") / "rows")
    spark.range(0, 20_000, 1, 2).selectExpr(
        "id n",
        "nullif(id * 7 % 1300, 21) who",
        "if(id % 5 = 0, null, named_struct('id', string(id % 1300), 'tags', array(id))) user",
        "map(id, decimal(id)) prices",
        "parse_json(string(id)) extra",
    ).write.parquet(path)
    return spark.read.parquet(path)


def lookup_node(df):
    node = df._jdf.queryExecution().executedPlan()
    while node.nodeName() != "FilesetLookup":
        node = node.children().head()
    return node


def rows_of(df):
    return sorted(df.select(F.to_json(F.struct("*"))).toArrow().column(0).to_pylist())


@pytest.mark.parametrize("in_columns", [True, False])
@pytest.mark.parametrize(
    ("how", "options"), [("left", {}), ("inner", {"on_miss": "drop"}), ("anti", {"on_hit": "drop"})]
)
def test_dropped_and_repeated_rows_equal_sparks_join(spark, orders, in_columns, how, options):
    reference = spark.range(1500).selectExpr("id % 1000 id", "concat('n', id) name")
    fileset.build(reference.toArrow(), "c.fs", key="id", on_duplicate="all")
    rows = orders.drop("extra") if in_columns else orders.filter("n % 9 > 0")
    enriched = enrich(rows, "c.fs", on="who=id", **options)
    assert lookup_node(enriched).supportsColumnar() == in_columns
    assert rows_of(enriched) == rows_of(
        rows.join(reference, rows.who == reference.id, how).drop("id")
    )


def test_filters_and_projections_reach_the_scan_and_metrics_count_the_rest(orders, customers):
    enriched = enrich(orders, customers, on="user.id=id", when="who!=7")
    query = enriched.filter("n < 10").select("n", "name")
    assert [row.name for row in query.collect()] == [None] * 10
    node = lookup_node(query)
    assert "LessThan(n,10)" in node.toString()
    assert "prices" not in node.toString()
    names = ["numOutputRows", "hits", "misses", "skipped"]
    assert [node.longMetric(name).value() for name in names] == [10, 0, 9, 1]

    query = enrich(orders, customers, on="user.id=id").select("name")
    assert sum(row.name == "b" for row in query.collect()) == 16
    assert [lookup_node(query).longMetric(name).value() for name in names] == [
        20_000,
        16,
        19_984,
        0,
    ]


def test_no_filter_hides_a_miss_that_fails(spark, customers):
    with pytest.raises(Py4JJavaError, match='no match for id = "2"'):
        enrich(spark.range(3), customers, on_miss="fail").filter("id < 2").count()


def test_the_result_serves_as_any_frame_does(spark, customers):
    enriched = enrich(spark.range(0, 3, 1, 2), customers)
    assert enriched.join(enriched, "name").count() == 2
    assert rows_of(enriched.cache().groupBy("name").count().select("count")) == ['{"count":1}'] * 3
    enriched.unpersist()
    constant = enrich(enriched.withColumn("one", F.lit(1)), customers, on="one=id")
    assert [row.name_right for row in constant.collect()] == ["b"] * 3


def test_a_plan_shows_no_password(spark, customers):
    fallback = {"fallback": "sqlite:c.db", "query": "SELECT 5 AS id, 'secret' AS name"}
    Path("c.db").touch()
    explained = enrich(spark.range(1), customers, **fallback)._jdf.queryExecution().toString()
    assert f"{customers}@1" in explained
    assert "secret" not in explained


def test_sql_has_a_table_function(spark, customers):
    fileset.build({"id": [2], "name": ["other"]}, "d.fs", key="id")
    spark.range(4).toDF("who").createOrReplaceTempView("orders")
    query = f"""
        SELECT who, label FROM fileset_enrich(TABLE(orders), '{customers}', on => 'who=id',
            select => array('name:label'), on_miss => 'drop', threads => 1, reload => false,
            otherwise => array(map('reference', '{os.path.abspath("d.fs")}', 'on', 'who=id')))
        WHERE who > 0"""
    assert [tuple(row) for row in spark.sql(query).collect()] == [(1, "b"), (2, "other")]
    for arguments in ["'c.fs'", "TABLE(orders), 'c.fs', 'who'", "TABLE(orders), string(rand())"]:
        with pytest.raises(Exception, match="write fileset_enrich"):
            spark.sql(f"SELECT * FROM fileset_enrich({arguments})")


def test_java_and_scala_give_options_as_their_own_maps(spark):
    calls, path = spark._jvm.fileset.spark.SparkFilesets, os.path.abspath("c.fs")
    source = spark.range(2).selectExpr("id", "id + 10 v")
    assert json.loads(calls.build(source._jdf, path, {"key": "id", "partitions": 1}))["rows"] == 2
    utilities = spark._jvm.PythonUtils
    options = utilities.toScalaMap({"select": utilities.toSeq(["v:w"]), "on_miss": "drop"})
    enriched = DataFrame(calls.enrich(spark.range(3)._jdf, path, options), spark)
    assert [row.w for row in enriched.collect()] == [10, 11]


def test_the_manuals_java_and_scala_compile(jar):
    manual = (Path(__file__).parents[2] / "docs" / "spark.md").read_text()
    classes = f"{jar}:" + ":".join(map(str, Path(pyspark.__file__).with_name("jars").iterdir()))
    frames = "org.apache.spark.sql.Dataset<org.apache.spark.sql.Row>"
    java, scala = (manual.split(f"```{it}\n")[1].split("```")[0] for it in ["java", "scala"])
    imports, _, body = java.partition("\n\n")
    Path("A.java").write_text(
        f"{imports} class A {{ void a({frames} customers, {frames} orders) {{ {body} }} }}"
    )
    Path("b.scala").write_text(
        f"class B(customers: org.apache.spark.sql.DataFrame, orders: org.apache.spark.sql.DataFrame) {{ {scala} }}"
    )
    subprocess.run(["javac", "-proc:none", "-cp", classes, "A.java"], check=True)
    scalac = ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "scala.tools.nsc.Main"]
    subprocess.run([*scalac, "-usejavacp", "b.scala"], check=True)
