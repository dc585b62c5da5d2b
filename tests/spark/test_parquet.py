"""Each type that Spark writes as Parquet, read back equal by Spark after it has passed through a
probe, and through a fileset.

FILESET_BIN names the binary to test.
"""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

TARGET = Path(__file__).parents[2] / "target"
BINARY = Path(os.environ.get("FILESET_BIN", TARGET / "release" / "fileset")).absolute()
POINT = "X'0101000000000000000000F03F0000000000000040'"
VALUES = [
    *["true", "1Y", "1S", "1", "1L", "1.5F", "double('nan')", "'é'", "X'00FF'"],
    *(f"cast(-1.5 as decimal({digits}, 2))" for digits in [9, 18, 38]),
    *(
        f"{kind}'{day}'"
        for kind in ["date", "timestamp", "timestamp_ntz"]
        for day in ["0001-01-01", "1000-03-01", "1582-10-04", "1850-01-01", "9999-12-31"]
    ),
    "timestamp'9999-12-31 23:59:59.999999'",
    "time'10:00:00.5'",
    "interval '-1-2' year to month",
    "interval '-1 2:03:04.5' day to second",
    "interval '3' day",
    """parse_json('{"a": [1, "b"]}')""",
    f"st_geomfromwkb({POINT})",
    f"st_geogfromwkb({POINT})",
    "array(timestamp'0001-01-01', null)",
    "map(date'1000-01-01', interval '1' month)",
    "named_struct('a', array(interval '2' hour), 'b', timestamp'9999-12-31')",
]
LEGACY = {
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
}
MICROS = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}
SETTINGS = {
    "default": {},
    "legacy": LEGACY | {"spark.sql.parquet.writeLegacyFormat": "true"},
    "legacy micros": LEGACY | MICROS | {"spark.sql.session.timeZone": "America/Los_Angeles"},
}


def fileset(*arguments):
    done = subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def configured(spark, settings):
    before = {name: spark.conf.get(name) for name in settings}
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        yield
    finally:
        for name, value in before.items():
            spark.conf.set(name, value)


def read(spark, path):
    """The types of all but the ids, and the values as Spark shows them."""
    frame = spark.read.parquet(str(Path(path).absolute())).orderBy("id").drop("id")

    def shown(field):
        is_spatial = field.dataType.typeName().startswith("geo")
        return F.expr(f"st_asbinary({field.name})") if is_spatial else F.col(field.name)

    texts = [shown(field).cast("string").alias(field.name) for field in frame.schema]
    return frame.schema.fields, [row.asDict() for row in frame.select(texts).collect()]


def assert_read_back(spark, frame):
    frame.coalesce(1).write.parquet(str(Path("in").absolute()))
    Path("ids.csv").write_text("id\n1\n2\n")
    Path("tags.csv").write_text("id,tag\n1,a\n2,b\n")
    fileset("probe", "tags.csv", "in", "--key", "id:int", "-o", "probed.parquet")
    fileset("build", "in", "--key", "id", "-o", "stored.fs")
    fileset("probe", "stored.fs", "ids.csv", "-o", "stored.parquet")
    fields, rows = read(spark, "in")
    assert read(spark, "stored.parquet") == (fields, rows)
    probed_fields, probed_rows = read(spark, "probed.parquet")
    assert probed_fields[:-1] == fields
    assert probed_rows == [row | {"tag": tag} for row, tag in zip(rows, "ab", strict=True)]


@pytest.mark.parametrize("settings", SETTINGS)
def test_spark_reads_back_each_type(spark, settings):
    columns = [f"if(id = 1, {value}, null) as c{number}" for number, value in enumerate(VALUES)]
    with configured(spark, SETTINGS[settings] | {"spark.sql.timeType.enabled": "true"}):
        assert_read_back(spark, spark.range(1, 3).selectExpr("id", *columns))


def test_spark_reads_back_vectors_and_comments(spark):
    rows = [(1, Vectors.dense(1, 2), "a"), (2, Vectors.sparse(2, {1: 3}), None)]
    frame = spark.createDataFrame(rows, ["id", "features", "note"])
    assert_read_back(spark, frame.withMetadata("note", {"comment": "free text"}))


def test_the_legacy_calendar_gives_the_dates_that_were_meant(spark):
    values = ["id", "date'0001-01-01' d", "timestamp'1582-10-04 12:00:00' t"]
    with configured(spark, LEGACY | {"spark.sql.session.timeZone": "UTC"}):
        spark.range(1).selectExpr(values).write.parquet(str(Path("in").absolute()))
    fileset("build", "in", "--key", "id", "-o", "stored.fs")
    assert fileset("dump", "stored.fs") == "id,d,t\n0,0001-01-01,1582-10-04T12:00:00Z\n"
