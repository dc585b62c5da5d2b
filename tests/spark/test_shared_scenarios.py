"""tests/scenarios.toml through Spark."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import fileset
import pyarrow as pa
import pytest
from fileset.spark import build, enrich
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

SCENARIOS = tomllib.loads((Path(__file__).parents[1] / "scenarios.toml").read_text())
SPARKS_TYPES = {"extension<arrow.uuid>": "string"}


def cells(csv):
    return [[cell or None for cell in line.split(",")] for line in csv.splitlines()]


def frame(spark, csv):
    """All text, in one partition, with no Python worker."""
    names, *rows = cells(csv)
    texts = [[f"'{cell}'" if cell else "string(null)" for cell in row] for row in rows]
    values = ", ".join(f"({', '.join(row)})" for row in texts)
    query = (
        f"VALUES {values}" if rows else f"SELECT {', '.join(['string(null)'] * len(names))} LIMIT 0"
    )
    return spark.sql(query).toDF(*names).coalesce(1)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_scenario(spark, way, scenario):
    def run():
        build(frame(spark, scenario["reference"]), "r.fs", partitions=1, **scenario["build"])
        return enrich(frame(spark, scenario["input"]), "r.fs", **scenario["probe"]).toArrow()

    with closing(sqlite3.connect("database.db")) as database:
        database.executescript(scenario.get("database", ""))
    words = "tasks have none" if "mint" in scenario["probe"] else scenario.get("error", [""])[-1]
    if words:
        with pytest.raises((fileset.Error, PySparkException, Py4JJavaError)) as raised:
            run()
        assert words in str(raised.value)
        return

    result, (names, *rows) = run(), cells(scenario["output"])
    added = result.schema.types[len(cells(scenario["input"])[0]) :]
    types = scenario.get("types", ["string"] * len(added))
    assert list(map(str, added)) == [SPARKS_TYPES.get(name, name) for name in types]
    texts = pa.table([pa.array(column, pa.string()) for column in zip(*rows, strict=True)], names)
    assert (
        result.to_pylist()
        == texts.cast(pa.schema(zip(names, result.schema.types, strict=True))).to_pylist()
    )
