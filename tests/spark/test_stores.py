"""A fileset in S3, which executors write and read with no folder in common."""

import os
from uuid import uuid4

import fileset
import pytest
from fileset.spark import build, enrich

pytestmark = pytest.mark.skipif(
    "FILESET_TEST_S3_PORT" not in os.environ, reason="it needs `tools/stores run`"
)


def test_executors_build_and_probe_a_fileset_in_a_store(spark, way):
    url = f"s3://test/{uuid4()}.fs"
    rows = spark.range(0, 30_000, 1, 2).selectExpr("id", "concat('v', id) v")
    assert build(rows, url, key="id")["rows"] == 30_000
    fileset.update(url, {"id": [7], "v": ["new"]})
    for step in (9973, 3):
        keys = range(7, 40_000, step)
        found = enrich(spark.range(keys.start, keys.stop, step, 2), url).collect()
        expected = {key: f"v{key}" if key < 30_000 else None for key in keys} | {7: "new"}
        assert sorted(map(tuple, found)) == list(expected.items())
    fileset.open(url).verify()
