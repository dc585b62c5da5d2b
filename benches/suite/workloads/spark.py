"""One micro-batch of a running Structured Streaming query, from Parquet to Parquet."""

import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow.parquet as pq

from .. import data, ours
from ..bench import Bench
from ..contest import OURS, Contest, Job

MICRO_BATCH_ROWS = 100_000


@contextmanager
def local_session() -> Iterator[Any]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    cores = len(os.sched_getaffinity(0))
    settings = {
        "spark.jars": ours.jar(),
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.sql.shuffle.partitions": str(cores),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    # Imported here so that the other workloads need no Spark.
    builder = importlib.import_module("pyspark.sql").SparkSession.builder
    with builder.master(f"local[{cores}]").config(map=settings).getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        yield session


@contextmanager
def micro_batches(bench: Bench, rows: Path, enrich: Callable[[Any], Any]) -> Iterator[Job]:
    with tempfile.TemporaryDirectory(dir=bench.output) as scratch, local_session() as session:
        inbox, output = Path(scratch, "in"), Path(scratch, "out")
        inbox.mkdir()
        stream = session.readStream.schema(session.read.parquet(str(rows)).schema)
        writer = enrich(stream.parquet(str(inbox))).writeStream
        query = writer.start(str(output), "parquet", checkpointLocation=f"{scratch}/checkpoint")

        def before() -> None:
            for file in output.glob("*.parquet"):
                file.unlink()
            shutil.copy(rows, f"{scratch}/next")

        def run() -> None:
            Path(scratch, "next").rename(inbox / f"{uuid4()}.parquet")
            # The call can return on a look at the folder that came just before the file did.
            while not any(output.glob("*.parquet")):
                query.processAllAvailable()

        def result() -> Iterator[object]:
            return map(pq.read_table, sorted(output.glob("*.parquet")))

        for _ in range(3):  # Warms the JVM, and fills any cache.
            before()
            run()
        yield Job(run, before, result, output, "one micro-batch of a warm query")
        query.stop()


def spark(bench: Bench) -> Contest:
    """Beside a stream-static join."""
    reference = data.reference(bench, 20_000_000, "parquet")
    rows = data.probes(bench, 20_000_000, MICRO_BATCH_ROWS, "parquet")

    def ours(stream: Any) -> Any:
        enrich = importlib.import_module("fileset.spark").enrich
        return enrich(stream, bench.built(reference, "id:int"), select=list(data.VALUES))

    def static(stream: Any) -> Any:
        return stream.sparkSession.read.parquet(str(reference)).select("id", *data.VALUES)

    def sorted_cache(stream: Any) -> Any:
        prepared = static(stream).repartition("id").sortWithinPartitions("id").cache()
        return stream.join(prepared, "id", "left")

    def hashed_stream(stream: Any) -> Any:
        prepared = static(stream).repartition("id").cache()
        return stream.hint("shuffle_hash").join(prepared, "id", "left")

    entrants = {
        OURS: lambda: micro_batches(bench, rows, ours),
        "Spark, sorted cache": lambda: micro_batches(bench, rows, sorted_cache),
        "Spark, hash join": lambda: micro_batches(bench, rows, hashed_stream),
    }
    return Contest(data.ENRICHED, entrants)
