"""File to file, with everything in memory."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import data, ours
from ..bench import Bench, files_of, remove, scratch
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..peers import click, duck, polar


def prepared(
    bench: Bench,
    source: Path,
    lookups: Sequence[Lookup],
    columns: Mapping[str, str] = data.ENRICHED,
    sparse: bool = False,
) -> Contest:
    output = bench.output / f"out{source.suffix}"
    entrants = {
        OURS: lambda: ours.files(bench, source, lookups, output),
        "DuckDB": lambda: duck.files(source, lookups, output, sparse=sparse),
        "Polars": lambda: polar.files(source, lookups, output),
        "ClickHouse": lambda: click.files(source, lookups, output),
    }
    return Contest(columns, entrants)


def csv(bench: Bench) -> Contest:
    lookup = Lookup(data.reference(bench, 3_000_000, "csv"))
    return prepared(bench, data.probes(bench, 3_000_000, 3_000_000, "csv"), [lookup])


def plain(bench: Bench) -> Contest:
    lookup = Lookup(data.reference(bench, 3_000_000, "csv"))
    return unprepared(bench, data.probes(bench, 3_000_000, 3_000_000, "csv"), lookup, data.ENRICHED)


def unprepared(bench: Bench, source: Path, lookup: Lookup, columns: Mapping[str, str]) -> Contest:
    """Each side loads the reference file within its time."""
    output = bench.output / f"out{source.suffix}"
    entrants = {
        OURS: lambda: ours.plain(bench, source, lookup, output),
        "DuckDB": lambda: duck.files(source, [lookup], output, preload=False),
        "Polars": lambda: polar.files(source, [lookup], output, preload=False),
        "ClickHouse": lambda: click.plain(source, lookup, output),
    }
    return Contest(columns, entrants)


def sparse_tables(bench: Bench) -> tuple[Path, Lookup]:
    lookup = Lookup(data.reference(bench, 20_000_000, "parquet"))
    return data.probes(bench, 20_000_000, 100_000, "csv"), lookup


def sparse(bench: Bench) -> Contest:
    (source, lookup), output = sparse_tables(bench), bench.output / "out.csv"
    entrants = {
        OURS: lambda: ours.files(bench, source, [lookup], output),
        "DuckDB": lambda: duck.from_database(source, lookup, output),
        "Polars": lambda: polar.files(source, [lookup], output, preload=False),
        "ClickHouse": lambda: click.plain(source, lookup, output, sparse=True),
    }
    return Contest(data.ENRICHED, entrants)


def sparse_loaded(bench: Bench) -> Contest:
    source, lookup = sparse_tables(bench)
    return prepared(bench, source, [lookup], sparse=True)


def unpacked(bench: Bench, warmed: bool = False) -> Contest:
    """`tar` writes in small pieces, so the page cache holds its files in small pages."""
    source, lookup = sparse_tables(bench)

    @contextmanager
    def fileset() -> Iterator[Job]:
        with scratch(bench.data / "timed.fs") as path:
            remove(path)
            path.mkdir()
            pack: list[str | Path] = ["tar", "-cC", ours.built(bench, lookup), "."]
            with subprocess.Popen(pack, stdout=subprocess.PIPE) as packing:
                subprocess.run(["tar", "-xC", path], stdin=packing.stdout, check=True)
            subprocess.run(["sync", *files_of(path)], check=True)
            if warmed:
                bench.fileset("warm", path)
            run = ours.probe(bench, bench.output / "out.csv", path, source, *ours.flags(lookup))
            yield Job(run, timed=ours.PROCESS)

    return Contest(data.ENRICHED, {**sparse(bench).entrants, OURS: fileset})


def parquet(bench: Bench) -> Contest:
    """Every side writes Snappy."""
    lookup = Lookup(data.reference(bench, 20_000_000, "parquet"))
    contest = prepared(bench, data.probes(bench, 20_000_000, 20_000_000, "parquet"), [lookup])
    return replace(contest, size_target=1.05)


def line_items(bench: Bench, source: Path, lookups: Sequence[Lookup]) -> Contest:
    columns = polar.scan(source, []).collect_schema().names()
    columns += [name for lookup in lookups for name in lookup.select]
    contest = prepared(bench, source, lookups, dict.fromkeys(columns, "VARCHAR"))
    return replace(contest, order="l_orderkey::BIGINT * 8 + l_linenumber::BIGINT")


def tpch(bench: Bench) -> Contest:
    tables = data.tpch(bench, "parquet")
    of_orders = ["o_custkey", "o_totalprice", "o_orderdate", "o_orderpriority"]
    lookups = [
        Lookup(tables / "orders.parquet", "l_orderkey", "o_orderkey", of_orders),
        Lookup(tables / "part.parquet", "l_partkey", "p_partkey", ["p_name", "p_brand", "p_size"]),
    ]
    return line_items(bench, tables / "lineitem.parquet", lookups)


def star(bench: Bench) -> Contest:
    """Two of the five lookups are chained."""
    tables = data.tpch(bench, "csv")
    lookups = [
        Lookup(tables / "orders.csv", "l_orderkey", "o_orderkey", ["o_custkey", "o_orderdate"]),
        Lookup(tables / "customer.csv", "o_custkey", "c_custkey", ["c_name", "c_mktsegment"]),
        Lookup(tables / "part.csv", "l_partkey", "p_partkey", ["p_brand", "p_type"]),
        Lookup(tables / "supplier.csv", "l_suppkey", "s_suppkey", ["s_name", "s_nationkey"]),
        Lookup(tables / "nation.csv", "s_nationkey", "n_nationkey", ["n_name"]),
    ]
    return line_items(bench, tables / "lineitem.csv", lookups)
