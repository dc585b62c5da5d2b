"""ClickHouse, through chdb, with each reference's hash table built beforehand where it can be."""

# mypy: allow-untyped-calls

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
from chdb.session import Session

from ..contest import Job
from ..data import literal
from ..join import Lookup, csv_columns, format_of, integer_columns

NO_KEY = 2**64 - 1
FORMATS = {"csv": "CSVWithNames", "jsonl": "JSONEachRow", "parquet": "Parquet", "arrow": "Arrow"}
SETTINGS = {
    "format_csv_null_representation": "",
    "output_format_parquet_compression_method": "snappy",
    "output_format_arrow_compression_method": "none",
    "schema_inference_make_columns_nullable": "0",
    "input_format_csv_trim_whitespaces": "0",
    "join_use_nulls": "1",
    "session_timezone": "UTC",
}
LOADED = "lookups in a table that was hashed beforehand"


@contextmanager
def connect(*lookups: Lookup) -> Iterator[Session]:
    # Nullable columns are slower, so only those that have nulls are declared so.
    hints = ", ".join(f"{name} Nullable(String)" for each in lookups for name in each.nullable)
    with closing(Session()) as session:
        for name, value in (SETTINGS | {"schema_inference_hints": hints}).items():
            session.query(f"SET {name} = {literal(value)}")
        yield session


def scan(path: Path, lookups: Sequence[Lookup] = ()) -> str:
    if format_of(path) != "csv":
        return f"file({literal(path)}, {FORMATS[format_of(path)]})"
    integers = integer_columns(lookups)
    types = (f"{name} {'UInt64' if name in integers else 'String'}" for name in csv_columns(path))
    return f"file({literal(path)}, CSVWithNames, '{', '.join(types)}')"


def dictionary(session: Session, name: str, rows: str, key: str, layout: str) -> None:
    session.query(f"CREATE TABLE {name}_rows ENGINE = Memory AS {rows}")
    described = session.query(f"DESCRIBE {name}_rows", "ArrowTable").to_pylist()
    columns = ", ".join(f"{column['name']} {column['type']}" for column in described)
    session.query(
        f"CREATE DICTIONARY {name} ({columns}) PRIMARY KEY {key} "
        f"SOURCE(CLICKHOUSE(TABLE '{name}_rows')) LIFETIME(0) {layout}"
    )
    session.query(f"SYSTEM RELOAD DICTIONARY {name}")
    session.query(f"TRUNCATE TABLE {name}_rows")


def layout_of(session: Session, lookup: Lookup, rows: str) -> str:
    """Dense integer keys can index an array, with no hashing."""
    if lookup.text_key or lookup.also:
        return "COMPLEX_KEY_HASHED_ARRAY()"
    extent = session.query(f"SELECT max({lookup.key}), count() FROM ({rows})", "CSV")
    largest, count = map(int, str(extent).split(","))
    return f"FLAT(MAX_ARRAY_SIZE {largest + 1})" if largest < 8 * count else "HASHED_ARRAY()"


def load(session: Session, lookups: Sequence[Lookup]) -> None:
    for at, lookup in enumerate(lookups):
        key = lookup.key if lookup.text_key else f"toUInt64({lookup.key}) AS {lookup.key}"
        columns = ", ".join([key, *lookup.also, *lookup.select])
        rows = f"SELECT {columns} FROM {scan(lookup.reference, lookups)}"
        if lookup.several:
            # A dictionary holds one row a key.
            engine = f"Join(ALL, LEFT, {lookup.key}) SETTINGS join_use_nulls = 1, persistent = 0"
            session.query(f"CREATE TABLE r{at} ENGINE = {engine} AS {rows}")
        else:
            parts = ", ".join([lookup.key, *lookup.also])
            dictionary(
                session, f"r{at}", rows, parts, f"LAYOUT({layout_of(session, lookup, rows)})"
            )


def query(source: str, lookups: Sequence[Lookup]) -> str:
    columns, joins = ["source.*"], ""
    for at, lookup in enumerate(lookups):
        key = f"lower({lookup.on})" if lookup.nocase else lookup.on
        # A chained key is nullable, which dictGetOrNull refuses.
        if lookup.several:
            key = f"ifNull(toUInt64(source.{lookup.on}), {NO_KEY})"
            joins += f" ALL LEFT JOIN r{at} ON {key} = r{at}.{lookup.key}"
            columns += lookup.select
            continue
        key = key if lookup.text_key else f"ifNull(toUInt64({key}), {NO_KEY})"
        key = f"tuple({', '.join([key, *lookup.also])})" if lookup.text_key or lookup.also else key
        # One call finds all of a row's values, and ClickHouse evaluates a repeated call once.
        found = f"dictGetOrNull('r{at}', tuple({', '.join(map(literal, lookup.select))}), {key})"
        found = found if len(lookup.select) > 1 else f"tuple({found})"
        columns += [f"{found}.{place} AS {name}" for place, name in enumerate(lookup.select, 1)]
    return f"SELECT {', '.join(columns)} FROM {source} AS source{joins}"


def write(session: Session, rows: str, output: Path) -> Path:
    layout = FORMATS[format_of(output)]
    session.query(f"INSERT INTO FUNCTION file({literal(output)}, {layout}) {rows}")
    return output


@contextmanager
def files(source: Path, lookups: Sequence[Lookup], output: Path) -> Iterator[Job]:
    with connect(*lookups) as session:
        load(session, lookups)
        rows = query(scan(source, lookups), lookups)
        yield Job(lambda: write(session, rows, output), timed=LOADED)


@contextmanager
def plain(source: Path, lookup: Lookup, output: Path, sparse: bool = False) -> Iterator[Job]:
    """A hash join with the reference file. If the input is sparse, only its keys are hashed."""
    probes, reference = scan(source, [lookup]), scan(lookup.reference, [lookup])
    wanted = f"WHERE {lookup.key} IN (SELECT {lookup.on} FROM {probes})" if sparse else ""
    key = lookup.key if lookup.text_key else f"toUInt64({lookup.key})"
    rows = f"""
        SELECT source.*, {", ".join(lookup.select)} FROM {probes} AS source LEFT ANY JOIN (
            SELECT {key} AS joined_key, {", ".join(lookup.select)} FROM {reference} {wanted}
        ) AS reference ON {"" if lookup.text_key else "toUInt64"}(source.{lookup.on}) = joined_key"""
    with connect(lookup) as session:
        yield Job(lambda: write(session, rows, output), timed="reading the reference, and the join")


def each_table(session: Session, tables: Sequence[pa.Table], rows: str) -> Job:
    """Runs a query of `Python(_probes)` on each table."""

    def run() -> Iterator[object]:
        # The query finds this variable by its name.
        for _probes in tables:
            yield session.query(rows, "ArrowTable")

    return Job(run, timed=LOADED)


@contextmanager
def arrow(tables: Sequence[pa.Table], lookup: Lookup) -> Iterator[Job]:
    with connect(lookup) as session:
        load(session, [lookup])
        yield each_table(session, tables, query("Python(_probes)", [lookup]))


@contextmanager
def ranges(table: pa.Table, reference: str, key: str, point: str, value: str) -> Iterator[Job]:
    """`reference` is a query for `id`, `first`, `last` and the value. Both ends are covered."""
    with connect() as session:
        dictionary(
            session, "r", reference, "id", "LAYOUT(RANGE_HASHED()) RANGE(MIN first MAX last)"
        )
        found = f"dictGetOrNull('r', '{value}', toUInt64({key}), {point})"
        yield each_table(session, [table], f"SELECT *, {found} AS {value} FROM Python(_probes)")


@contextmanager
def networks(table: pa.Table, reference: Path) -> Iterator[Job]:
    with connect() as session:
        rows = f"SELECT network, value FROM {scan(reference)}"
        dictionary(session, "r", rows, "network", "LAYOUT(IP_TRIE())")
        # A trie holds no nulls, and `dictGetOrNull` would search it twice.
        found = "nullIf(dictGetOrDefault('r', 'value', toIPv4(assumeNotNull(address)), -1), -1)"
        yield each_table(session, [table], f"SELECT *, {found} AS value FROM Python(_probes)")
