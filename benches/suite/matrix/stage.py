"""The stage's features through the command, file to file, beside peers with the reference loaded."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from .. import data, ours
from ..bench import Bench, link, scratch
from ..contest import OURS, Contest, Entrant, Job
from ..join import Lookup
from ..peers import duck, polar
from . import ordered, upkeep
from .ordered import COMPARED
from .shapes import Shape

ROWS = 2_000_000
VALUE = "below(i, 4, 1000000) AS value"
PREFIX_LENGTHS = range(8, 3, -1)


def table(bench: Bench, name: str, columns: str, rows: int = ROWS, rest: str = "") -> Path:
    query = f"SELECT {columns} FROM range({bench.rows(rows)}) AS numbers(i) {rest}"
    return data.table(bench, f"stage-{bench.rows(rows)}-{name}", query)


def output_for(bench: Bench, source: Path) -> Path:
    return bench.output / ("out.jsonl" if source.suffix == ".jsonl" else "out.csv")


def probing(bench: Bench, source: Path, fileset: Callable[[], Path], *flags: str) -> Entrant:
    @contextmanager
    def entrant() -> Iterator[Job]:
        run = ours.probe(bench, output_for(bench, source), fileset(), source, *flags)
        yield Job(run, timed=ours.PROCESS)

    return entrant


def peers(
    bench: Bench,
    source: Path,
    reference: Path,
    query: str,
    join: Callable[[pl.LazyFrame, pl.LazyFrame], pl.LazyFrame],
    integers: Sequence[str] = ("id",),
) -> dict[str, Entrant]:
    """`query` reads `source` and `r`, and `join` is given the same two."""
    output = output_for(bench, source)
    parsed = [Lookup(reference, name, name) for name in integers]

    @contextmanager
    def duckdb() -> Iterator[Job]:
        with duck.planned(sparse=False) as connection:
            connection.execute(f"CREATE TABLE r AS FROM {duck.scan(reference, [])}")
            connection.execute(f"CREATE VIEW source AS FROM {duck.scan(source, parsed)}")

            def run() -> Path:
                connection.execute(f"COPY ({query}) TO {data.literal(output)}")
                return output

            yield Job(run, timed=duck.LOADED)

    @contextmanager
    def polars() -> Iterator[Job]:
        loaded = pl.read_parquet(reference).rechunk().lazy()
        rows = join(polar.scan(source, parsed), loaded)
        yield Job(lambda: polar.write(rows, output), timed=polar.LOADED)

    return {"DuckDB": duckdb, "Polars": polars}


def nested(bench: Bench, beside_top_level: bool = False) -> Contest:
    """JSON Lines whose rows have the same key twice: as `id`, and as `customer.id`."""
    shape = Shape()
    lookup, flat = shape.lookup(bench, "parquet"), shape.input(bench, "parquet")
    query = f"SELECT *, {{id: id, channel: 'web ' || n % 7}} AS customer FROM {data.literal(flat)}"
    source = data.table(bench, f"nested-{flat.stem}.jsonl", query)
    values = ",".join(lookup.select)

    def fileset(on: str) -> Entrant:
        built = partial(ours.built, bench, lookup)
        return probing(bench, source, built, "--on", f"{on}=id", "--select", values)

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        keyed = rows.with_columns(key=pl.col("customer").struct.field("id"))
        return keyed.join(r, left_on="key", right_on="id", how="left").drop("key")

    query = f"SELECT source.*, {values} FROM source LEFT JOIN r ON source.customer.id = r.id"
    others: Mapping[str, Entrant] = (
        {"top-level": fileset("id")}
        if beside_top_level
        else peers(bench, source, lookup.reference, query, join)
    )
    return Contest(shape.compared, {OURS: fileset("customer.id"), **others})


def let(bench: Bench) -> Contest:
    """A timestamp finds its day's row, among 100 days for each key."""
    day = "DATE '2024-01-01' + (i % 100)::INTEGER AS day"
    reference = table(bench, "days.parquet", f"i // 100 AS id, {day}, {VALUE}")
    happened = "TIMESTAMP '2024-01-01' + to_seconds(below(i, 6, 111 * 86400)) AS happened"
    columns = f"i AS n, below(i, 5, {bench.rows(ROWS // 100)}) AS id, {happened}"
    source = table(bench, "moments.csv", columns)
    query = """
        SELECT source.*, value
        FROM source LEFT JOIN r ON source.id = r.id AND happened::DATE = day"""

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        day = pl.col("happened").str.to_datetime("%Y-%m-%d %H:%M:%S", cache=False).dt.date()
        return rows.with_columns(day=day).join(r, on=["id", "day"], how="left").drop("day")

    built = partial(bench.built, reference, "id,day")
    fileset = probing(bench, source, built, "--let", "day=date(happened)", "--select", "value")
    return Contest(COMPARED, {OURS: fileset, **peers(bench, source, reference, query, join)})


def otherwise(bench: Bench) -> Contest:
    """70% of the rows hit by `id`, and 90% of the rest by `email`."""
    count = bench.rows(ROWS)

    def email(number: str) -> str:
        return f"printf('%x@mail.example.org', noise({number}, 0)) AS email"

    reference = table(bench, "members.parquet", f"i AS id, {email('i')}, {VALUE}")
    columns = f"below(i, 5, {count * 10 // 7}) AS id, {email(f'below(i, 6, {count * 10 // 9})')}"
    source = table(bench, "visits.csv", f"i AS n, {columns}")

    @contextmanager
    def fileset() -> Iterator[Job]:
        by_id, by_email = (json.dumps(str(bench.built(reference, it))) for it in ("id", "email"))
        job = bench.output / "job.toml"
        job.write_text(
            f'[[lookup]]\nreference = {by_id}\nselect = "value"\n'
            f"[[lookup.otherwise]]\nreference = {by_email}\n"
        )
        run = ours.probe(bench, output_for(bench, source), "--job", job, source)
        yield Job(run, timed=ours.PROCESS)

    # A null key spares the second join the rows that the first one found.
    query = """
        SELECT source.*, coalesce(r.value, other.value) AS value
        FROM source LEFT JOIN r ON source.id = r.id
        LEFT JOIN r AS other ON CASE WHEN r.id IS NULL THEN source.email END = other.email"""

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        first = rows.join(r.drop("email"), on="id", how="left")
        missed = first.with_columns(key=pl.when(pl.col("value").is_null()).then("email"))
        both = missed.join(r.select(key="email", other="value"), on="key", how="left")
        return both.with_columns(value=pl.coalesce("value", "other")).drop("key", "other")

    return Contest(COMPARED, {OURS: fileset, **peers(bench, source, reference, query, join)})


def prefix(bench: Bench) -> Contest:
    """Phone numbers among up to 400,000 prefixes. The peers join once for each length."""

    def phone(number: str) -> str:
        return f"(100000000000 + below({number}, 2, 900000000000))::VARCHAR"

    length = "CASE WHEN below(i, 3, 100) = 0 THEN 4 ELSE 5 + below(i, 5, 4) END"
    columns = f"left({phone('i')}, {length}) AS number, min(i) AS value"
    reference = table(bench, "prefixes.parquet", columns, 400_000, "GROUP BY ALL ORDER BY value")
    called = phone(f"below(i, 6, {bench.rows(500_000)})")
    source = table(bench, "calls.csv", f"i AS n, {called} AS number")
    joins = " ".join(
        f"LEFT JOIN (FROM r WHERE strlen(number) = {it}) AS r{it} "
        f"ON left(source.number, {it}) = r{it}.number"
        for it in PREFIX_LENGTHS
    )
    longest = ", ".join(f"r{it}.value" for it in PREFIX_LENGTHS)
    query = f"SELECT source.*, coalesce({longest}) AS value FROM source {joins}"

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        for length in PREFIX_LENGTHS:
            of_length = r.filter(pl.col("number").str.len_bytes() == length).collect().lazy()
            rows = rows.with_columns(key=pl.col("number").str.head(length)).join(
                of_length.rename({"number": "key", "value": f"v{length}"}), on="key", how="left"
            )
        return rows.select("n", "number", value=pl.coalesce(f"v{it}" for it in PREFIX_LENGTHS))

    built = partial(bench.built, reference, "number:prefix")
    fileset = probing(bench, source, built, "--select", "value")
    return Contest(COMPARED, {OURS: fileset, **peers(bench, source, reference, query, join)})


def ip_ranges(bench: Bench) -> Contest:
    """1M ranges of IPv4 addresses. The peers hold their bounds as sorted numbers."""
    count, dotted = bench.rows(1_000_000), ordered.dotted
    columns = f"""
        i * 4000 AS low, low + 3200 + below(i, 2, 800) AS high, {VALUE},
        {dotted("low")} AS first, {dotted("high")} AS past"""
    reference = table(bench, "blocks.parquet", columns, 1_000_000)
    address = dotted(f"below(i, 6, {count * 4000})")
    source = table(bench, "addresses.csv", f"i AS n, {address} AS address")
    query = f"""
        SELECT n, address, CASE WHEN point < high THEN value END AS value
        FROM ({ordered.numbered("source")}) ASOF LEFT JOIN r ON point >= low"""

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        points = rows.with_columns(point=ordered.address_number()).sort("point")
        latest = points.join_asof(r, left_on="point", right_on="low", check_sortedness=False)
        value = pl.when(pl.col("point") < pl.col("high")).then("value")
        return latest.select("n", "address", value=value)

    built = partial(bench.built, reference, "", "--range", "first:ip,past", "--select", "value")
    fileset = probing(bench, source, built, "--at", "address", "--select", "value")
    return Contest(COMPARED, {OURS: fileset, **peers(bench, source, reference, query, join)})


def direction(way: Literal["forward", "nearest"], bench: Bench) -> Contest:
    """200 rows a key. Starts are multiples of 4 and points are odd, so no two are equally near."""
    keys = bench.rows(ROWS // 200)
    columns = f"i % {keys} AS id, (i // {keys} * 1000 + below(i, 2, 1000)) * 4 AS since, {VALUE}"
    reference = table(bench, "readings.parquet", columns, rest="ORDER BY since")
    columns = f"i AS n, below(i, 5, {keys}) AS id, below(i, 6, 400000) * 2 + 1 AS point"
    source = table(bench, "points.csv", columns)
    after = "source ASOF LEFT JOIN r ON source.id = r.id AND point <= r.since"
    query = f"SELECT source.*, value FROM {after}"
    if way == "nearest":
        query = f"""
            SELECT source.*, CASE WHEN r.since IS NULL OR point - earlier.since < r.since - point
                THEN earlier.value ELSE r.value END AS value
            FROM {after}
            ASOF LEFT JOIN r AS earlier ON source.id = earlier.id AND point >= earlier.since"""

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        found = rows.sort("point").join_asof(
            r, left_on="point", right_on="since", by="id", strategy=way, check_sortedness=False
        )
        return found.drop("since")

    built = partial(bench.built, reference, "id", "--as-of", "since")
    flags = ["--at", "point", "--direction", way, "--select", "value"]
    others = peers(bench, source, reference, query, join, ["id", "point"])
    return Contest(COMPARED, {OURS: probing(bench, source, built, *flags), **others})


def drop_hits(bench: Bench) -> Contest:
    lookup, source = Shape().lookup(bench, "parquet"), Shape().input(bench, "csv")

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        return rows.join(r.select("id"), on="id", how="anti")

    fileset = probing(bench, source, partial(ours.built, bench, lookup), "--on-hit", "drop")
    others = peers(bench, source, lookup.reference, "FROM source ANTI JOIN r USING (id)", join)
    return Contest({"n": "BIGINT", "id": "BIGINT", "amount": "DOUBLE"}, {OURS: fileset, **others})


def diff(bench: Bench) -> Contest:
    """A fileset of 5M rows against a Parquet file."""
    old, new = upkeep.versions(bench)
    output = output_for(bench, new.reference)

    @contextmanager
    def fileset() -> Iterator[Job]:
        path = ours.built(bench, old)

        def run() -> Path:
            bench.fileset("diff", path, new.reference, "-o", output, status=1)
            return output

        yield Job(run, timed=ours.PROCESS)

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        differ = pl.any_horizontal(pl.col(it).ne_missing(pl.col(f"{it}_new")) for it in old.select)
        added, removed = pl.col("id").is_null(), pl.col("id_new").is_null()
        change = pl.when(added).then(pl.lit("added")).when(removed).then(pl.lit("removed"))
        both = r.join(rows, on="id", how="full", suffix="_new").filter(differ)
        return both.select(pl.coalesce("id", "id_new"), _change=change.otherwise(pl.lit("changed")))

    others = peers(bench, new.reference, old.reference, upkeep.changes("r", "source"), join)
    return Contest({"id": "BIGINT", "_change": "VARCHAR"}, {OURS: fileset, **others}, order=None)


def mint(bench: Bench) -> Contest:
    """1% of the rows bring new keys. We sync their numbers to disk, and the peers store none."""
    count = bench.rows(ROWS)
    reference = table(bench, "numbered.parquet", "1000 + i AS id, i + 1 AS value")
    source = Shape(hit_percent=99).input(bench, "csv")

    @contextmanager
    def fileset() -> Iterator[Job]:
        built, flags = bench.built(reference, "id"), ["--mint", "value", "--select", "value"]
        with (
            scratch(bench.data / "timed.fs") as path,
            probing(bench, source, lambda: path, *flags)() as job,
        ):
            yield replace(job, before=lambda: link(built, path))

    query = f"""
        WITH found AS MATERIALIZED (SELECT source.*, value FROM source LEFT JOIN r USING (id)),
            new AS (
                SELECT id, {count} + row_number() OVER (ORDER BY min(n)) AS value
                FROM found WHERE value IS NULL GROUP BY id)
        SELECT found.* REPLACE (coalesce(found.value, new.value) AS value)
        FROM found LEFT JOIN new USING (id)"""

    def join(rows: pl.LazyFrame, r: pl.LazyFrame) -> pl.LazyFrame:
        found = rows.join(r, on="id", how="left").cache()
        first = found.filter(pl.col("value").is_null()).group_by("id").agg(pl.min("n"))
        new = first.select("id", new=pl.col("n").rank("ordinal").cast(pl.Int64) + count)
        both = found.join(new, on="id", how="left")
        return both.with_columns(value=pl.coalesce("value", "new")).drop("new")

    others = peers(bench, source, reference, query, join, ["id", "n"])
    return Contest(COMPARED, {OURS: fileset, **others})
