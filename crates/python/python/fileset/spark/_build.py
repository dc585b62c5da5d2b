"""A build: executors write hash ranges on a shared path, and only the driver publishes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from os import PathLike

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import monotonically_increasing_id
from pyspark.sql.types import IntegerType, StructField, StructType

from .. import _native
from .._errors import Error, UsageError, of_kind
from .._options import Report, StrPath, anchored, report, to_json
from . import _jvm

SAMPLE_ROWS = 16_384
PARTITIONS_PER_CORE = 2
PARTITION, ORDER = "_fileset_partition", "_fileset_order"
RECEIPTS = "number int, receipt string"
ROW_BITS = 33
"""`monotonically_increasing_id` has the row in these bits, and its Spark partition above them."""


def build(
    df: DataFrame, path: StrPath, *, partitions: int | None = None, **options: object
) -> Report:
    """Builds a fileset, or its next generation, in a folder that every node can write to.

    The options are those of `fileset build`; `memory` and `threads` are each task's.
    `partitions` is the number of tasks that write, rounded up to a power of two, up to 256.
    Returns the counts of rows and keys. After a failure the old generation is still current.
    """
    if jar := _jvm.calls_of(df):
        options["partitions"] = partitions
        # The driver's JVM may have another working folder.
        if isinstance(stats := options.get("stats"), str | PathLike) and stats != "-":
            options["stats"] = anchored(stats)
        return report(_jvm.call(jar.build, df, anchored(path), options))

    if df.isStreaming:
        raise UsageError("a stream has no end to build at; build or update in foreachBatch")
    if partitions is None:
        partitions = PARTITIONS_PER_CORE * df.sparkSession.sparkContext.defaultParallelism
    if partitions < 1:
        raise UsageError("partitions must be at least 1")
    threads = int(df.sparkSession.conf.get("spark.task.cpus", None) or 1)
    text = to_json({"threads": threads, **options})
    sample = df.limit(SAMPLE_ROWS).toArrow()
    shared = _native.SharedBuild(sample, "Spark", anchored(path), min(partitions, 256), text)
    with closing(shared):
        plan = _native.BuildPlan(shared.plan)
        try:
            receipts = write_partitions(df, shared.plan, plan.partitions)
        except PySparkException as failure:
            if (own := own_error(failure)) is None:
                raise
            raise own from failure
        no_rows = sample.slice(0, 0).append_column(ORDER, pa.array([], pa.int64()))
        for number in set(range(plan.partitions)) - set(receipts):
            receipts[number] = plan.write_partition(number, no_rows)
        return report(shared.publish(list(receipts.values())))


def write_partitions(df: DataFrame, plan: bytes, count: int) -> dict[int, str]:
    """The receipt of each partition that has rows. Spark takes one attempt's result for each."""
    numbered = df.select("*", monotonically_increasing_id().alias(ORDER))
    schema = StructType([StructField(PARTITION, IntegerType()), *numbered.schema.fields])
    routed = numbered.mapInArrow(partial(route, plan, labels(df.sparkSession, count)), schema)
    written = routed.repartition(count, PARTITION).mapInArrow(partial(write, plan), RECEIPTS)
    return dict(written.collect())


def labels(session: SparkSession, count: int) -> list[int]:
    """For each task, a number that Spark's own hash sends to it."""
    numbers = session.range(0, 64 * count, 1, 1).selectExpr(
        "int(id)", f"pmod(hash(int(id)), {count})"
    )
    by_task = {task: label for label, task in numbers.collect()}
    return [by_task[task] for task in range(count)]


def route(
    plan: bytes, labels: list[int], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    router, choices = _native.BuildPlan(plan), pa.array(labels, pa.int32())
    for batch in batches:
        numbers = pa.record_batch(router.partition_of(batch)).column(0)
        yield batch.add_column(0, PARTITION, choices.take(numbers))


def write(plan: bytes, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each attempt writes a file of its own name, which counts only once its receipt is published."""
    batches = (batch for batch in batches if batch.num_rows)
    if (first := next(batches, None)) is None:
        return
    own = _native.BuildPlan(plan)
    (number,) = own.partition_of(first.slice(0, 1))["partition"]
    rows = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
    receipt = own.write_partition(number, rows)
    yield pa.record_batch({"number": pa.array([number], pa.int32()), "receipt": [receipt]})


def own_error(failure: PySparkException) -> Error | None:
    """What a task raised, if it is one of ours. Spark passes on only the traceback's text."""
    # A message may have several lines, but no blank one.
    found = re.search(r"^fileset\._errors\.(\w*)Error: (.*(?:\n.+)*)", str(failure), re.MULTILINE)
    if found is None:
        return None

    def place(numbered: re.Match[str]) -> str:
        partition, row = divmod(int(numbered[1]), 1 << ROW_BITS)
        return f"row {row + 1} of Spark partition {partition}"

    # A place among shuffled rows means nothing to the caller.
    message = re.sub(r"^the source, row \d+", "the source", found[2])
    return of_kind(found[1], re.sub(r"the row numbered (\d+)", place, message))
