"""Directions, address ranges, prefixes and diff, against DuckDB, on seeded random tables."""

import datetime as dt
import ipaddress
import json
import random
import subprocess
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import BINARY

PAGING = ["resident", "whole", "advised", "swept"]
KEYS = ["a", "é", "日本", "Straße", "🍰", None]


class Folder:
    """Tables that both the command and DuckDB can read."""

    def __init__(self, path):
        self.path, self.duck = path, duckdb.connect()

    def put(self, name, rows, **types):
        columns = {
            it: pa.array([row[at] for row in rows], types[it]) for at, it in enumerate(types)
        }
        pq.write_table(pa.table(columns), self.path / f"{name}.parquet")
        self.duck.register(name, pa.table(columns))

    def run(self, line, statuses=(0,)):
        done = subprocess.run(
            [BINARY, *line.split()], cwd=self.path, capture_output=True, text=True, check=False
        )
        assert done.returncode in statuses, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def agrees(self, flags, query):
        """The query gives each input row's number `n` with the `v` of each of its matches."""
        rows = self.run(f"probe ref.fs probes.parquet --select v --format jsonl {flags}")
        found = sorted((row["n"], row["v"]) for row in rows if row["v"] is not None)
        assert found == sorted(self.duck.sql(query).fetchall()), flags
        assert found

    def generations(self, rng, draw, flags, sizes, **types):
        """Builds `ref` from rows of a key, a place and `v`, and updates it. Yields after each step."""
        rows = []
        for step, size in enumerate(sizes):
            new = [(*draw(), 1_000_000 * step + at) for at in range(size)]
            if "all" not in flags:
                new = list({row[:2]: row for row in new}.values())
            self.put("new", new, **types)
            gone = rng.sample(rows, min(size, len(rows) // 3))
            self.put("gone", gone, **types)
            if step == 0:
                self.run(f"build new.parquet -o ref.fs {flags}")
            else:
                self.run("update ref.fs new.parquet --delete gone.parquet")
            replaced = {row[:2] for row in gone + new}
            rows = [row for row in rows if row[:2] not in replaced] + new
            self.put("ref", rows, **types)
            yield step


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def or_null(rng, value):
    return None if rng.random() < 0.03 else value


START = dt.datetime(2024, 1, 1)
POINTS = {
    "int": (pa.int64(), lambda n: n - 99, "p.t - r.t", "3", "3"),
    "decimal": (pa.decimal128(9, 2), lambda n: Decimal(n - 99) / 4, "p.t - r.t", "0.75", "0.75"),
    "timestamp": (
        pa.timestamp("us"),
        lambda n: START + dt.timedelta(hours=n),
        "epoch(p.t - r.t)",
        "3h",
        "3 * 3600",
    ),
}


@pytest.mark.parametrize("policy", ["error", "all"])
@pytest.mark.parametrize(
    ("kind", "keyed"), [("int", True), ("decimal", True), ("timestamp", True), ("int", False)]
)
def test_each_direction_agrees_through_updates(folder, kind, keyed, policy):
    rng, (arrow, point, distance, span, reach) = random.Random(f"{kind}{policy}"), POINTS[kind]

    def draw():
        return rng.choice(KEYS) if keyed else "a", or_null(rng, point(rng.randrange(600)))

    types = {"k": pa.string(), "t": arrow}
    probes = [(*draw(), n) for n in range(1500)] + [("unknown" if keyed else "a", point(5), -1)]
    folder.put("probes", probes, **types, n=pa.int64())
    flags = f"{'--key k' if keyed else ''} --as-of t --on-duplicate {policy}"
    for step in folder.generations(rng, draw, flags, [300, 12, 4, 2], **types, v=pa.int64()):
        for turn, (direction, side) in enumerate(
            [("backward", "r.t <= p.t"), ("forward", "r.t >= p.t"), ("nearest", "gap >= 0")]
        ):
            for tolerance, within in [("", "true"), (f"--tolerance {span}", f"gap <= {reach}")]:
                folder.agrees(
                    f"--direction {direction} {tolerance} --paging {PAGING[(step + turn) % 4]}",
                    f"""select n, v from (
                        select n, v, abs({distance}) as gap
                        from probes p join ref r on p.k = r.k where {side}
                        qualify rank() over (partition by n order by gap, r.t) = 1
                    ) where {within}""",
                )


def test_directions_cross_the_partitions_of_a_long_series(folder):
    rng = random.Random(5)
    types = {"k": pa.string(), "t": pa.int64()}
    folder.put("probes", [("a", n - 9, n) for n in range(250_000)], **types, n=pa.int64())

    def draw():
        return "a", 2 * rng.randrange(120_000)

    flags = "--as-of t --memory 32M"
    for _ in folder.generations(rng, draw, flags, [200_000, 300], **types, v=pa.int64()):
        query = "select n, v from probes p asof join ref r on p.t <= r.t"
        folder.agrees("--direction forward", query)


@pytest.mark.parametrize("policy", ["error", "all"])
@pytest.mark.parametrize("keyed", [True, False])
def test_prefixes_agree_through_updates(folder, keyed, policy):
    rng = random.Random(f"{keyed}{policy}")
    pieces = ["4", "44", "é", "è", "日", "早", "🍰", "/a/long/folder/name/"]

    def draw(most=4):
        text = "".join(rng.choices(pieces, k=rng.randint(1, most)))
        return rng.choice(KEYS) if keyed else "a", or_null(rng, text)

    types = {"k": pa.string(), "p": pa.string()}
    folder.put("probes", [(*draw(7), n) for n in range(3000)], **types, n=pa.int64())
    flags = f"--key {'k,' if keyed else ''}p:prefix --on-duplicate {policy}"
    for step in folder.generations(rng, draw, flags, [600, 30, 10, 3], **types, v=pa.int64()):
        folder.agrees(
            f"--paging {PAGING[step]}",
            """select n, v from probes p join ref r on p.k = r.k and starts_with(p.p, r.p)
            qualify rank() over (partition by n order by length(r.p) desc) = 1""",
        )


@pytest.mark.parametrize("end", ["inclusive", "exclusive"])
@pytest.mark.parametrize("keyed", [True, False])
def test_address_ranges_agree(folder, keyed, end):
    rng = random.Random(f"{keyed}{end}")
    bases = [(4, 0), (4, 0x0A0000F0), (4, 2**32 - 40), (6, 0), (6, 0x0A0000F0)]
    bases += [(6, (0xFFFF << 32) - 40), (6, 1 << 48), (6, 0x20010DB8 << 96), (6, 2**128 - 40)]

    def address():
        """One of its spellings, and text that sorts as SQL's addresses do: by family, then number."""
        family, number = rng.choice(bases)
        number += rng.randrange(40)
        if family == 4:
            text = rng.choice(["", "", "::ffff:"]) + str(ipaddress.IPv4Address(number))
        else:
            parsed = ipaddress.IPv6Address(number)
            text = rng.choice([parsed.compressed, parsed.exploded.upper()])
        return f"{family}{number:032x}", text

    def row(v):
        low, high = sorted([address(), address()])
        low, high = (or_null(rng, bound) or (None, None) for bound in (low, high))
        return rng.choice(KEYS) if keyed else "a", *low, *high, v

    texts = dict.fromkeys(["k", "first", "lo", "last", "hi"], pa.string())
    folder.put("ref", [row(v) for v in range(60)], **texts, v=pa.int64())
    probes = [
        (rng.choice(KEYS) if keyed else "a", *(or_null(rng, address()) or (None, None)), n)
        for n in range(1000)
    ]
    folder.put("probes", probes, k=pa.string(), place=pa.string(), a=pa.string(), n=pa.int64())
    flags = f"{'--key k' if keyed else ''} --range lo:ip,hi --range-end {end} --on-duplicate all"
    folder.run(f"build ref.parquet -o ref.fs {flags}")
    folder.agrees(
        "--at a",
        f"""select n, v from probes p join ref r on p.k = r.k
        where place >= coalesce("first", '')
        and place {"<=" if end == "inclusive" else "<"} coalesce("last", '9')""",
    )


def test_a_diff_against_a_file_agrees(folder):
    rng = random.Random(9)
    types = {"k": pa.string(), "v": pa.string(), "w": pa.int64()}
    for name in ("old", "new"):
        keys = [f"é{n}" for n in rng.sample(range(3000), 2500)]
        folder.put(name, [(k, rng.choice(KEYS[-2:]), rng.randrange(2)) for k in keys], **types)
    folder.run("build old.parquet -o ref.fs --key k")
    for flags, compared in [("", "{0}.v, {0}.w"), ("--compare v", "{0}.v, 0")]:
        rows = folder.run(f"diff ref.fs new.parquet --rows --format jsonl {flags}", [1])
        expected = folder.duck.sql(
            f"""select *, 'added' from "new" anti join "old" using (k)
            union all select *, 'removed' from "old" anti join "new" using (k)
            union all select n.*, 'changed' from "new" n join "old" o using (k)
            where ({compared.format("n")}) is distinct from ({compared.format("o")})"""
        )
        assert sorted(tuple(row.values()) for row in rows) == sorted(expected.fetchall())
