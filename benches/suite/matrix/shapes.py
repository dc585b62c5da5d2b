"""References and inputs that each differ in one way from a plain one."""

import gzip
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .. import data, ours
from ..bench import Bench, link, scratch
from ..join import Lookup
from ..names import GIVEN, SURNAME_ENDS, SURNAME_STARTS

KEYS = {
    "int": ("int", "1000 + k"),
    "uuid": ("uuid", "md5(k::VARCHAR)::UUID::VARCHAR"),
    "long": (
        "text",
        "'https://shop.example.com/catalogue/' || md5(k::VARCHAR) || '/reviews?item=' || k",
    ),
    "composite": ("int", "k // 8"),
    "nocase": ("text:nocase", "printf('%x@mail.example.org', noise(k, 0))"),
}
"""For each kind of key: its type, and its value for the number k."""

GIVEN_NAME, TOWN_START = data.one_of(GIVEN.split(), 2), data.one_of(SURNAME_STARTS.split(), 3)
VALUES = [
    ("VARCHAR", f"lower({GIVEN_NAME}) || '.' || below(i, 4, 100000) || '@example.com'"),
    ("INTEGER", "below(i, 5, 1000000)::INTEGER"),
    ("VARCHAR", f"{TOWN_START} || {data.one_of(SURNAME_ENDS.split(), 6)}"),
    ("DOUBLE", "below(i, 7, 100000000) / 1000"),
    ("VARCHAR", "CASE WHEN below(i, 8, 4) > 0 THEN printf('+%d', below(i, 12, 10000000000)) END"),
    ("TIMESTAMP", "make_timestamp(below(i, 13, 1700000000) * 1000000)"),
]
"""Columns take these in turn: an address, a count, a town, an amount, a phone number, a time."""
WORDY = [
    (
        "VARCHAR",
        f"left(concat_ws(' ', {', '.join(data.one_of(GIVEN.split(), 2 + at) for at in range(length // 4 + 1))}), {length})",
    )
    for length in (20, 35, 70)
]
"""Three texts, of 125 bytes in all."""


@dataclass(frozen=True)
class Shape:
    reference_rows: int = 2_000_000
    rows: int = 2_000_000
    key: str = "int"
    columns: int = len(VALUES)
    hit_percent: int = 90
    skewed: bool = False
    wordy: bool = False
    copies: int = 1
    """Rows for each key."""
    layers: int = 0
    """Updates of 1% of the rows each, which leave their values as they were."""

    @property
    def values(self) -> dict[str, tuple[str, str]]:
        kinds = WORDY if self.wordy else VALUES
        return {f"v{at}": each for at, each in enumerate(islice(cycle(kinds), self.columns))}

    @property
    def compared(self) -> dict[str, str]:
        return {"n": "BIGINT", "id": "VARCHAR", **{name: it[0] for name, it in self.values.items()}}

    @property
    def sparse(self) -> bool:
        return self.rows < self.reference_rows

    def keys(self, probed: bool) -> str:
        key = KEYS[self.key][1]
        if self.key == "nocase" and probed:
            key = f"CASE WHEN i % 2 = 0 THEN upper({key}) ELSE {key} END"
        return f"{key} AS id" + (", 'plant ' || k % 8 AS site" if self.key == "composite" else "")

    def lookup(self, bench: Bench, extension: str) -> Lookup:
        rows = bench.rows(self.reference_rows)
        values = [
            f"{value.replace('(i, ', f'(i + {at * rows}, ')} AS {name}"
            for at, (name, (_, value)) in enumerate(self.values.items())
        ]
        query = f"""
            SELECT {self.keys(probed=False)}, {", ".join(values)}
            FROM (SELECT i, i // {self.copies} AS k FROM range({rows}) AS numbers(i))"""
        name = f"shape-{rows}-{self.key}-{self.columns}-{self.copies}" + "-wordy" * self.wordy
        return Lookup(
            table(bench, name, extension, query),
            select=list(self.values),
            key_type=KEYS[self.key][0],
            also=["site"] if self.key == "composite" else [],
            several=self.copies > 1,
            nullable=[name for name, (_, value) in self.values.items() if value.startswith("CASE")],
        )

    def input(self, bench: Bench, extension: str) -> Path:
        keys, rows = bench.rows(self.reference_rows // self.copies), bench.rows(self.rows)
        # Skewed, each power of ten of the keys gets an equal share of the rows, as in Zipf's law.
        zipf = f"pow({keys}, below(i, 10, 1000000) / 1000000)::BIGINT * 7919 % {keys}"
        picked = zipf if self.skewed else f"below(i, 10, {keys})"
        query = f"""
            SELECT i AS n, {self.keys(probed=True)}, below(i, 9, 100000) / 100 AS amount
            FROM (
                SELECT i, {picked} + {keys} * (below(i, 11, 100) >= {self.hit_percent})::INT AS k
                FROM range({rows}) AS numbers(i))"""
        name = f"probes-{keys}-{rows}-{self.key}-{self.hit_percent}-{self.skewed}"
        return table(bench, name, extension, query)

    @contextmanager
    def fileset(self, bench: Bench, lookup: Lookup) -> Iterator[Path]:
        with scratch(bench.data / "timed.fs") as path:
            link(ours.built(bench, lookup), path)
            for layer in range(self.layers):
                rows = f"FROM {data.literal(self.lookup(bench, 'parquet').reference)}"
                query = f"{rows} WHERE id % 100 = {layer}"
                name = f"layer-{layer}-{lookup.reference.name}"
                bench.fileset("update", path, data.table(bench, name, query))
            yield path


def table(bench: Bench, name: str, extension: str, query: str) -> Path:
    def compress(path: Path) -> None:
        with table(bench, name, "csv", query).open("rb") as plain, gzip.open(path, "wb", 6) as out:
            shutil.copyfileobj(plain, out)

    def convert(path: Path) -> None:
        rows = pq.read_table(table(bench, name, "parquet", query))
        with pa.ipc.new_file(path, rows.schema) as out:
            out.write_table(rows)

    if make := {"csv.gz": compress, "arrow": convert}.get(extension):
        return data.cached(bench.data / f"{name}.{extension}", make)
    return data.table(bench, f"{name}.{extension}", query)


SHAPES = {
    "plain": Shape(),
    "1k-by-1k": Shape(reference_rows=1000, rows=1000),
    "1k": Shape(reference_rows=1000, rows=5_000_000),
    "100k": Shape(reference_rows=100_000, rows=5_000_000),
    "20m": Shape(reference_rows=20_000_000),
    "10-rows": Shape(reference_rows=20_000_000, rows=10),
    "1-column": Shape(columns=1),
    "100-columns": Shape(reference_rows=200_000, rows=400_000, columns=100),
    "uuid": Shape(key="uuid"),
    "long-key": Shape(key="long"),
    "composite": Shape(key="composite"),
    "nocase": Shape(key="nocase"),
    "1%-hit": Shape(hit_percent=1),
    "100%-hit": Shape(hit_percent=100),
    "skewed": Shape(skewed=True),
    "duplicates": Shape(rows=200_000, copies=20),
    "layers": Shape(layers=4),
}
