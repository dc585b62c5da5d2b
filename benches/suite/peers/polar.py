"""Polars."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa

from ..contest import Job
from ..join import Lookup, csv_columns, format_of, integer_columns

LOADED = "hashing and joining, from a frame in memory"


def scan(path: Path, lookups: Sequence[Lookup]) -> pl.LazyFrame:
    match format_of(path):
        case "parquet":
            return pl.scan_parquet(path)
        case "jsonl":
            return pl.scan_ndjson(path)
        case "arrow":
            return pl.scan_ipc(path)
    integers = integer_columns(lookups)
    types = {name: pl.Int64 if name in integers else pl.String for name in csv_columns(path)}
    return pl.scan_csv(path, schema=pl.Schema(types))


def references(lookups: Sequence[Lookup], preload: bool) -> list[pl.LazyFrame]:
    frames = [
        scan(each.reference, lookups).select(each.key, *each.also, *each.select) for each in lookups
    ]
    return [frame.collect().rechunk().lazy() for frame in frames] if preload else frames


def join(
    rows: pl.LazyFrame, lookups: Sequence[Lookup], frames: Sequence[pl.LazyFrame]
) -> pl.LazyFrame:
    for lookup, frame in zip(lookups, frames, strict=True):
        probed = pl.col(lookup.on).str.to_lowercase() if lookup.nocase else lookup.on
        rows = rows.join(
            frame, left_on=[probed, *lookup.also], right_on=[lookup.key, *lookup.also], how="left"
        )
    return rows


def write(rows: pl.LazyFrame, output: Path) -> Path:
    match format_of(output):
        case "csv":
            rows.sink_csv(output, maintain_order=False)
        case "jsonl":
            rows.sink_ndjson(output, maintain_order=False)
        case "arrow":
            rows.sink_ipc(output, compression="uncompressed", maintain_order=False)
        case _:
            rows.sink_parquet(output, compression="snappy", maintain_order=False)
    return output


@contextmanager
def files(
    source: Path, lookups: Sequence[Lookup], output: Path, preload: bool = True
) -> Iterator[Job]:
    frames = references(lookups, preload)
    yield Job(
        lambda: write(join(scan(source, lookups), lookups, frames), output),
        timed=LOADED if preload else "reading the reference, and the join",
    )


@contextmanager
def arrow(tables: Sequence[pa.Table], lookup: Lookup) -> Iterator[Job]:
    """One query for each table. Input and output stay in Polars' own form."""
    frames = references([lookup], preload=True)
    inputs = [pl.DataFrame(table).lazy() for table in tables]

    def run() -> Iterator[object]:
        for rows in inputs:
            yield from join(rows, [lookup], frames).collect_batches(maintain_order=False)

    yield Job(run, timed=LOADED)
