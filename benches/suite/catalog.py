"""Every workload by name, with its target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

from .bench import Bench
from .contest import Contest
from .matrix import files as matrix_files
from .matrix import jvm, ordered, rows, stage, upkeep
from .matrix import library as matrix_library
from .matrix import spark as matrix_spark
from .matrix.shapes import SHAPES, Shape
from .workloads import building, engines, files, get, library, memory, spark, stores, updating


@dataclass(frozen=True)
class Workload:
    make: Callable[[Bench], Contest]
    target: float | None = 2
    """The wanted ratio of the best peer's time to ours."""
    what: str = ""
    """Sizes are reference rows × input rows."""


def python(shape: Shape) -> Callable[[Bench], Contest]:
    return partial(matrix_library.stream, shape)


HEADLINES = {
    "stream": Workload(library.stream, 4, "Python, Arrow stream, integer key, 20M × 20M"),
    "stream-text": Workload(library.stream_text, 6, "Python, Arrow stream, text key, 20M × 20M"),
    "micro-batch": Workload(library.micro_batch, 4, "Python, one batch, 20M × 65,536"),
    "get": Workload(get.get, 4, "Rust, one key after another, 20M"),
    "small": Workload(python(Shape(20_000, 12_000_000, columns=4)), 2, "Python, 20,000 × 12M"),
    "medium": Workload(python(Shape(400_000, 12_000_000, columns=4)), 2, "Python, 400,000 × 12M"),
    "composite": Workload(
        python(Shape(1_000_000, 6_000_000, key="composite", columns=3, wordy=True)),
        2,
        "Python, composite key, 125 bytes of text a row, 1M × 6M",
    ),
    "groups": Workload(
        python(Shape(3_000_000, 400_000, columns=4, copies=30)),
        2,
        "Python, 30 rows a key, 3M × 400,000",
    ),
    "ranges": Workload(
        partial(ordered.ranges, 400_000, 6_000_000, None),
        2,
        "Python, ranges with no key, 400,000 × 6M",
    ),
    "networks": Workload(ordered.nested_networks, 2, "Python, nested IPv4 networks, 400,000 × 6M"),
    "as-of": Workload(library.as_of, 3, "Python, as-of, 10,000 keys, unsorted, 5M × 5M"),
    "csv": Workload(files.csv, 4, "CSV to CSV, 3M × 3M"),
    "plain": Workload(files.plain, 2, "CSV from the plain file, load included, 3M × 3M"),
    "sparse": Workload(files.sparse, 20, "CSV to CSV, each side from its files, 20M × 100k"),
    "parquet": Workload(files.parquet, 2.5, "Parquet to Parquet, 20M × 20M"),
    "build": Workload(building.build, 4, "Build from Parquet, 20M, synced"),
    "get-process": Workload(rows.process, 1, "`fileset get` as a whole process, 2M"),
}

OTHERS = {
    "tpch": Workload(files.tpch, 2, "TPC-H lineitem, 6M, against orders and part, Parquet"),
    "star": Workload(files.star, 2, "TPC-H lineitem, 6M, through five lookups, CSV"),
    "sparse-loaded": Workload(files.sparse_loaded, 2, "As `sparse`, beside peers already loaded"),
    "sparse-unpacked": Workload(files.unpacked, None, "As `sparse`, after `tar` unpacked it"),
    "sparse-warmed": Workload(
        partial(files.unpacked, warmed=True), 20, "As `sparse`, after `tar` and `fileset warm`"
    ),
    "spark": Workload(spark.spark, 2, "Spark, a micro-batch, 20M × 100k"),
    "spark-join": Workload(
        partial(engines.spark_query, 20_000_000), 3, "Spark, a query on Parquet, 20M × 20M"
    ),
    "spark-small": Workload(
        partial(engines.spark_query, 20_000), 1, "The same beside a broadcast join, 20,000 × 20M"
    ),
    "polars-lazy": Workload(
        partial(engines.polars_lazy, 20_000_000), 1, "Polars, lazy, filtered afterwards, 20M × 20M"
    ),
    "polars-small": Workload(partial(engines.polars_lazy, 20_000), 1, "The same, 20,000 × 20M"),
    "duckdb": Workload(engines.duckdb_function, 4, "DuckDB, a SQL function, 20M × 100k"),
    "update": Workload(updating.update, 30, "Update 10,000 of 20M rows"),
    "updated-probe": Workload(updating.updated_probe, 1 / 1.2, "A dense probe after that update"),
    "capped": Workload(
        memory.capped, 3, "As `parquet`, with 256 MiB of buffers and all of the page cache"
    ),
    "capped-build": Workload(building.capped_build, None, "As `build`, with `--memory 256M`"),
    "cold": Workload(memory.cold, 3, "CSV to CSV, 20M × 20k, from a cold cache"),
}

# These need about 40 GB of disk, and the last two take most of the machine's memory.
LARGE = {
    "large-build": Workload(building.large_build, 1 / 1.5, "Build 200M rows, with `--memory 1G`"),
    "large-sparse": Workload(memory.large_sparse, 2, "CSV to CSV, 200M × 100k, cold, 3 GiB free"),
    "large-dense": Workload(memory.large_dense, 2, "Parquet, 200M × 20M, cold, 3 GiB free"),
}

STORES = {
    "store-sparse": Workload(partial(stores.cold, 100), 10, "From S3, no cache, 20M × 100"),
    "store-dense": Workload(partial(stores.cold, stores.ROWS), 1.5, "The same, 20M × 20M"),
    "store-warm": Workload(partial(stores.warm, stores.ROWS), 1 / 1.1, "Cached, 20M × 20M"),
    "store-warm-100k": Workload(partial(stores.warm, 100_000), 1 / 1.1, "Cached, 20M × 100k"),
    "store-warm-100": Workload(partial(stores.warm, 100), 1 / 1.1, "Cached, 20M × 100"),
}

FORMATS = ["csv", "jsonl", "parquet", "arrow"]
MATRIX = {
    **{f"csv:{name}": Workload(partial(matrix_files.prepared, it)) for name, it in SHAPES.items()},
    **{f"python:{name}": Workload(python(shape)) for name, shape in SHAPES.items()},
    **{
        f"format:{'-'.join(pair)}": Workload(partial(matrix_files.prepared, Shape(), formats=pair))
        for pair in [*product(FORMATS, FORMATS), ("csv.gz", "csv")]
    },
    **{f"plain:{name}": Workload(partial(matrix_files.plain, name), 1.3) for name in FORMATS[:3]},
    "frame:polars": Workload(matrix_library.polars_frame),
    "frame:pandas": Workload(matrix_library.pandas_frame),
    "c:stream": Workload(matrix_library.c_stream),
    "spark:batch": Workload(matrix_spark.batch),
    "spark:build": Workload(matrix_spark.build, 1),
    "row:python": Workload(rows.python),
    "row:c": Workload(rows.c),
    "row:java": Workload(jvm.row, 1 / 1.5),
    "flink": Workload(jvm.flink, 10),
    "ordered:range": Workload(partial(ordered.ranges, 1_000_000, 2_000_000, 5)),
    "ordered:band": Workload(partial(ordered.ranges, 1_000_000, 2_000_000, None)),
    "ordered:network": Workload(ordered.networks),
    **{f"build:{it}": Workload(partial(upkeep.build, it)) for it in ["csv", "csv.gz", "jsonl"]},
    "upkeep:dump": Workload(upkeep.dump),
    "upkeep:verify": Workload(upkeep.verify),
    "upkeep:diff": Workload(upkeep.diff),
    "stage:nested": Workload(stage.nested),
    "stage:nested-cost": Workload(partial(stage.nested, beside_top_level=True), 1 / 1.2),
    "stage:let": Workload(stage.let),
    "stage:otherwise": Workload(stage.otherwise),
    "stage:prefix": Workload(stage.prefix),
    "stage:ip": Workload(stage.ip_ranges),
    "stage:forward": Workload(partial(stage.direction, "forward")),
    "stage:nearest": Workload(partial(stage.direction, "nearest")),
    "stage:drop-hits": Workload(stage.drop_hits),
    "stage:diff": Workload(stage.diff),
    "stage:mint": Workload(stage.mint),
}

GROUPS = {
    "headlines": HEADLINES,
    "others": OTHERS,
    "stores": STORES,
    "large": LARGE,
    "matrix": MATRIX,
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
