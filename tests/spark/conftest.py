"""A cluster for the tests. FILESET_JAR names the jar; set it to nothing for a session without."""

import os
import sys
from pathlib import Path

import fileset.spark
import pyspark
import pytest
from pyspark.sql import SparkSession

JAR = os.environ.get("FILESET_JAR", Path(__file__).parents[2] / "target" / "fileset.jar")
JAR = JAR and str(Path(JAR).resolve(strict=True))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executors, each a process of its own."""
    scratch = tmp_path_factory.mktemp("spark")
    # A local cluster keeps its executors' folders under SPARK_HOME.
    home = scratch / "home"
    home.mkdir()
    for name in ["bin", "jars", "python"]:
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.local.dir": str(scratch),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.task.maxFailures": "3",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if JAR:
        settings["spark.jars"] = JAR
    with (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config(map=settings)
        .getOrCreate() as session
    ):
        session.sparkContext.setLogLevel("OFF")
        yield session


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def jar():
    if not JAR:
        pytest.skip("the session has no jar")
    return JAR


@pytest.fixture
def python_workers(monkeypatch):
    if JAR:
        monkeypatch.setattr(fileset.spark._jvm, "calls_of", lambda df: None)


@pytest.fixture(params=["jar", "python_workers"])
def way(request):
    """Runs a test in the JVM, and again in Python's workers."""
    request.getfixturevalue(request.param)
    return request.param
