"""Enrichment: each task probes the fileset itself, so no row is shuffled or broadcast."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from .._errors import NotFoundError, UsageError
from .._fileset import Fileset
from .._options import StrPath, anchored
from .._recipe import Fallback, make_stage, split_fallback
from .._stage import Stage
from . import _jvm
from ._types import to_field, to_spark

STAGES_KEPT = 16
GENERATIONS_HELD = 16
"""On the driver, where Python cannot see when Spark has done with a plan."""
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
    path, session = anchored_url(os.fspath(reference)), df.sparkSession
    options = anchored_options(options)
    if (jar := _jvm.calls_of(df)) and not callable(options.get("fallback")):
        options["executor_path"] = executor_path
        return DataFrame(_jvm.call(jar.enrich, df, path, options), session)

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
    options = {"threads": int(session.conf.get("spark.task.cpus", None) or 1), **options}
    recipe, pin = choose(path, options)

    no_rows = no_rows_of(df)
    # A stage of its own, so that the driver keeps no connection open.
    added = list(probe_whole(stage_of.__wrapped__(recipe), no_rows).schema)[len(df.columns) :]
    names = distinct(df.columns, [column.name for column in added])
    fields = [to_field(name, column.type) for name, column in zip(names, added, strict=True)]
    if executor_path is not None:
        recipe = replace(recipe, reference=executor_path + pin)
    task = Task(recipe, added, names, is_pinned=bool(pin))
    return df.mapInArrow(task.run, StructType([*df.schema.fields, *fields]))


def probe_whole(stage: Stage, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Keeps every column. A batch that ended as rejects do would lose its last ones."""
    if not any(name.startswith("_reason") for name in batch.schema.names):
        return stage.probe(batch)
    padded = batch.append_column("_fileset_end", pa.nulls(batch.num_rows))
    return stage.probe(padded).remove_column(batch.num_columns)


def no_rows_of(df: DataFrame) -> pa.RecordBatch:
    """PySpark's own conversion of a schema is private, and changes between releases."""
    schema = df.sparkSession.createDataFrame([], df.schema).limit(0).toArrow().schema
    return pa.RecordBatch.from_pylist([], schema)


def choose(path: str, options: dict[str, Any]) -> tuple[Recipe, str]:
    """What every task is to open, and the `@GENERATION` that ends its path, if any."""
    if isinstance(options.get("fallback"), str) or not os.path.isabs(path):
        options = {"connections": 1, **options}
    follows = bool(options.get("reload"))
    reference, pin, identity = generation_of(path, follows)
    identities, others = [identity], []
    for other in options.get("otherwise") or []:
        if isinstance(other, dict) and "reference" in other:
            own, own_pin, identity = generation_of(
                other["reference"], follows or bool(other.get("reload"))
            )
            other = {**other, "reference": own + own_pin}
            identities.append(identity)
        others.append(other)
    text, fallback = split_fallback({**options, "otherwise": others or None})
    return Recipe(reference + pin, text, uuid4() if fallback else tuple(identities), fallback), pin


def generation_of(path: str, follows: bool) -> tuple[str, str, object]:
    """The path, the `@GENERATION` that pins it, and what tells its rows from others there."""
    is_local = os.path.isabs(path)
    try:
        current = Fileset(path)
    except (NotFoundError, UsageError):
        if is_local and not os.path.exists(path):
            raise
        # A database, or a plain file, which may have changed since the last call.
        return path, "", uuid4()

    # A fileset that is deleted and built again numbers its generations from 1 again.
    identity: object
    if is_local:
        manifest = os.stat(os.path.join(current.path, f"g{current.generation}.manifest"))
        folder, identity = str(current.path), (manifest.st_ino, manifest.st_mtime_ns)
    else:
        folder, info = re.sub(r"@-?\d+$", "", path), current.info()
        identity = info["loaded_at"], info["bytes"]
    if follows and (os.path.exists(path) or folder == path):
        return folder, "", identity
    pin = f"@{current.generation}"
    hold(folder + pin, identity)
    return folder, pin, identity


@lru_cache(GENERATIONS_HELD)
def hold(pinned: str, identity: object) -> Fileset:
    """No writer removes a generation that is open by its number."""
    return Fileset(pinned)


def anchored_options(given: dict[str, Any]) -> dict[str, Any]:
    """An executor has another working folder, and so may the driver's JVM."""
    options = dict(given)
    for name in ("fallback", "reference"):
        if isinstance(options.get(name), str | os.PathLike):
            options[name] = anchored_url(os.fspath(options[name]))
    if isinstance(others := options.get("otherwise"), list | tuple):
        options["otherwise"] = [
            anchored_options(it) if isinstance(it, dict) else it for it in others
        ]
    return options


def anchored_url(url: str) -> str:
    """As `anchored`, and a SQLite file gets its whole path too."""
    scheme, _, path = url.partition(":")
    if scheme.lower() == "sqlite":
        return f"sqlite:{anchored(path.removeprefix('//'))}"
    return anchored(url)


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
                    "the reference's columns are no longer those that "
                    "the query was planned with; call enrich again"
                )
            added = map(to_spark, self.names, rows.columns[width:])
            columns, names = [*rows.columns[:width], *added], [*batch.schema.names, *self.names]
            yield pa.RecordBatch.from_arrays(columns, names)

    def probe(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            return probe_whole(stage_of(self.recipe), batch)
        except NotFoundError as error:
            hint = "every executor must see the fileset at this path, or at executor_path"
            if self.is_pinned:
                hint += "; if the generation is gone, use reload=True or build with a larger keep"
            raise NotFoundError(f"{error}; {hint}") from None
