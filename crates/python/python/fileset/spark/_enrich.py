"""Enrichment: each task probes the fileset itself, so no row is shuffled or broadcast."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from .._errors import NotFoundError, UsageError
from .._fileset import Fileset
from .._options import StrPath, anchored
from .._recipe import Fallback, make_stage, split_fallback
from .._stage import Stage
from ._types import to_field, to_spark

STAGES_KEPT = 16
WHOLE_INPUT_OPTIONS = ("rejects", "max_miss_rate", "save_fetched", "stats")


@dataclass(frozen=True)
class Recipe:
    """What a worker opens. Tasks with equal recipes share a mapping, connections and a cache."""

    reference: str
    options: str
    identity: object
    """Tells apart what the path and the options do not."""
    fallback: Fallback | None = field(compare=False)


@lru_cache(STAGES_KEPT)
def stage_of(recipe: Recipe) -> Stage:
    return make_stage(recipe.reference, recipe.options, recipe.fallback)


def enrich(
    df: DataFrame, reference: StrPath, *, executor_path: str | None = None, **options: Any
) -> DataFrame:
    """Adds the looked-up columns to a batch or streaming DataFrame.

    The options are those of `fileset probe`, such as `on="customer=id"` and `fallback=URL`.
    Every task uses the generation that is current at this call, or with `reload=True` the newest.
    `executor_path` is where the executors see the fileset, if not at the driver's path.
    """
    if options.get("mint") is not None:
        raise UsageError(
            "mint numbers keys in input order, and tasks have none; "
            "mint the distinct keys on the driver first"
        )
    for name in WHOLE_INPUT_OPTIONS:
        if options.get(name) is not None:
            raise UsageError(
                f"{name} needs the whole input, and a task sees a part; "
                "add source_column, and filter or count by it"
            )
    path, conf = anchored(reference), df.sparkSession.conf
    options = {"threads": int(conf.get("spark.task.cpus", None) or 1), **options}
    recipe, pin = choose(path, options)

    no_rows = pa.RecordBatch.from_pylist([], to_arrow_schema(df.schema, timezone="UTC"))
    # A stage of its own, so that the driver keeps no connection open.
    added = list(stage_of.__wrapped__(recipe).probe(no_rows).schema)[len(df.columns) :]
    names = distinct(df.columns, [column.name for column in added])
    fields = [to_field(name, column.type) for name, column in zip(names, added, strict=True)]
    if executor_path is not None:
        recipe = replace(recipe, reference=executor_path + pin)
    task = Task(recipe, added, names, is_pinned=bool(pin))
    return df.mapInArrow(task.run, StructType([*df.schema.fields, *fields]))


def choose(path: str, options: dict[str, Any]) -> tuple[Recipe, str]:
    """What every task is to open, and the `@GENERATION` that ends its path, if any."""
    if isinstance(url := options.get("fallback"), str):
        options = {"connections": 1, **options, "fallback": anchored_url(url)}
    elif not os.path.isabs(path):
        options = {"connections": 1, **options}
    text, fallback = split_fallback(options)
    try:
        current = Fileset(path) if os.path.isabs(path) else None
    except NotFoundError:
        if not os.path.exists(path):
            raise
        current = None
    if current is None:
        # A plain file may have changed since the last call.
        return Recipe(anchored_url(path), text, uuid4(), fallback), ""

    # A fileset that is deleted and built again numbers its generations from 1 again.
    manifest = (current.path / f"g{current.generation}.manifest").stat()
    identity = uuid4() if fallback else (manifest.st_ino, manifest.st_mtime_ns)
    follows = options.get("reload") and os.path.exists(path)
    pin = "" if follows else f"@{current.generation}"
    return Recipe(f"{current.path}{pin}", text, identity, fallback), pin


def anchored_url(url: str) -> str:
    """An executor has another working folder, so a SQLite file needs its whole path."""
    scheme, _, path = url.partition(":")
    return f"sqlite:{anchored(path.removeprefix('//'))}" if scheme.lower() == "sqlite" else url


def distinct(taken: Iterable[str], added: Iterable[str]) -> list[str]:
    """Spark ignores case in names, so those that differ only in case need the suffix too."""
    used, names = {name.lower() for name in taken}, []
    for name in added:
        candidates = ({0: name, 1: f"{name}_right"}.get(n, f"{name}_right{n}") for n in count())
        names.append(next(each for each in candidates if each.lower() not in used))
        used.add(names[-1].lower())
    return names


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    added: list[pa.Field]
    names: list[str]
    is_pinned: bool

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            rows, width = self.probe(batch), batch.num_columns
            if list(rows.schema)[width:] != self.added:
                raise UsageError(
                    f"the columns of {self.recipe.reference!r} are no longer those that "
                    "the query was planned with; call enrich again"
                )
            added = map(to_spark, self.names, rows.columns[width:])
            columns, names = [*rows.columns[:width], *added], [*batch.schema.names, *self.names]
            yield pa.RecordBatch.from_arrays(columns, names)

    def probe(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            return stage_of(self.recipe).probe(batch)
        except NotFoundError as error:
            hint = "every executor must see the fileset at this path, or at executor_path"
            if self.is_pinned:
                hint += "; if the generation is gone, use reload=True or build with a larger keep"
            raise NotFoundError(f"{error}; {hint}") from None
