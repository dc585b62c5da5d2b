"""Each Parquet type that DuckDB, pyarrow and pandas write, read back equal by its writer after it
has passed through a probe, and through a fileset."""

import datetime as dt
import json
import struct
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import run

UUID = "0f8fad5b-0000-4000-8000-00000000abcd"
MOMENT = dt.datetime(2024, 2, 29, 18, 0, 1)
FIRST, LAST = dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999_999)


@pytest.fixture(autouse=True)
def small_tables(in_scratch_folder):
    Path("ids.csv").write_text("id\n1\n2\n")
    Path("tags.csv").write_text("id,tag\n1,a\n2,b\n")


def fileset(*arguments):
    return run(*arguments).stdout


def as_csv(source):
    return fileset("probe", "ids.csv", source, "--key", "id:int", "--format", "csv").splitlines()


def passed(source="in.parquet"):
    """The rows of `source`, whose ids are 1 and 2, as a probe's input and as a fileset's columns."""
    fileset("probe", "tags.csv", source, "--key", "id:int", "-o", "probed.parquet")
    fileset("build", source, "--key", "id", "-o", "stored.fs")
    fileset("probe", "stored.fs", "ids.csv", "-o", "stored.parquet")
    fileset("probe", "tags.csv", "stored.parquet", "--key", "id:int", "-o", "twice.parquet")
    return ["probed.parquet", "stored.parquet", "twice.parquet"]


DUCKDB_VALUES = [
    "true",
    *(f"127::{sign}{size}int" for sign in ["", "u"] for size in ["tiny", "small", "big"]),
    "2147483647::uinteger",
    "18446744073709551615::ubigint",
    "'nan'::float",
    "'-inf'::double",
    *(f"-1.5::decimal({digits}, 2)" for digits in [4, 9, 18, 38]),
    "'é'",
    r"'\x00\xff'::blob",
    "'a'::enum('a', 'b')",
    f"'{UUID}'::uuid",
    """'{"a": [1, 2.50]}'::json""",
    *(
        f"'{value}'::{kind}"
        for kind in ["date", "timestamp", "timestamptz", "timestamp_ms"]
        for value in ["0001-01-01", "9999-12-31", "infinity", "-infinity"]
    ),
    "'2024-02-29 18:00:00.123456789'::timestamp_ns",
    "time '24:00:00'",
    "timetz '10:00:00+02'",
    "'10:00:00.123456789'::time_ns",
    "interval '14 months 3 days 1000 hours 0.005 seconds'",
    "'POINT(1 2)'::geometry",
    "{'a': 1, 'b': [true]}::variant",
    "null",
    "[[1, null], [], null]",
    f"['{UUID}'::uuid]",
    "{'j': '[]'::json, 'i': [interval 1 year]}",
    f"map {{'{UUID}'::uuid: interval 2 months}}",
]


@pytest.mark.parametrize(
    "options", ["", ", parquet_version v2, compression zstd, geoparquet_version 'V2'"]
)
def test_duckdb_reads_back_each_type(options):
    columns = ", ".join(
        f"case when id = 1 then {value} end as c{number}"
        for number, value in enumerate(DUCKDB_VALUES)
    )
    rows = f"select id, {columns} from range(1, 3) t(id)"
    duckdb.sql(f"copy ({rows}) to 'in.parquet' (format parquet{options})")

    def read(path):
        shown = "typeof(columns('^c')), columns('^c')::text"
        return duckdb.sql(f"select {shown} from '{path}'").fetchall()

    for path in passed():
        assert read(path) == read("in.parquet"), path


def test_duckdb_types_are_text_and_keys_by_their_meaning():
    values = f"'{UUID}'::uuid u, '{{\"a\":1}}'::json j, interval 14 months i, date 'infinity' d"
    duckdb.sql(f"copy (select {values}) to 'in.parquet'")
    row = json.loads(
        fileset("probe", "in.parquet", "in.parquet", "--key", "u", "--format", "jsonl")
    )
    assert (row["u"], row["j"], row["d"]) == (UUID, {"a": 1}, "infinity")
    assert duckdb.sql(f"select interval '{row['i']}' = interval 14 months").fetchall() == [(True,)]
    Path("keys.csv").write_text(f"u\n{UUID.upper()}\n")
    found = fileset("probe", "in.parquet", "keys.csv", "--key", "u", "--select", "d")
    assert found.splitlines()[1] == f"{UUID.upper()},infinity"


class Geometry(pa.ExtensionType):
    def __init__(self, description):
        self.description = description
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps(self.description).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(json.loads(serialized))


POINT = struct.pack("<BIdd", 1, 1, 1.0, 2.0)
UNITS = ["s", "ms", "us", "ns"]
PYARROW_VALUES = [
    (pa.null(), None),
    (pa.bool_(), True),
    *((f"{sign}int{bits}", 127) for sign in ["", "u"] for bits in [8, 16, 32, 64]),
    *((f"float{bits}", 1.5) for bits in [16, 32, 64]),
    (pa.decimal32(5, 2), Decimal("-1.50")),
    (pa.decimal64(15, 2), Decimal("-1.50")),
    (pa.decimal128(38, 2), Decimal("-1.50")),
    (pa.decimal256(76, 2), Decimal(10**70)),
    *((kind, "é") for kind in [pa.string(), pa.large_string(), pa.string_view()]),
    *((kind, b"\0\xff") for kind in [pa.binary(), pa.large_binary(), pa.binary(2)]),
    (pa.binary(12), b"twelve bytes"),
    (pa.uuid(), uuid.UUID(UUID).bytes),
    (pa.json_(), '{"a": 1}'),
    *((kind, LAST.date()) for kind in [pa.date32(), pa.date64()]),
    *((f"time{32 if unit in UNITS[:2] else 64}[{unit}]", MOMENT.time()) for unit in UNITS),
    *((pa.timestamp(unit, zone), MOMENT) for unit in UNITS for zone in [None, "Asia/Tokyo"]),
    (pa.timestamp("us"), LAST),
    *((pa.duration(unit), dt.timedelta(days=-1)) for unit in UNITS),
    (pa.dictionary(pa.int8(), pa.string()), "word"),
    (pa.list_(pa.timestamp("s", "Europe/Paris")), [MOMENT, None]),
    (pa.large_list(pa.date64()), [MOMENT.date()]),
    (pa.list_(pa.int8(), 2), [1, 2]),
    (pa.map_(pa.string(), pa.time32("s")), [("k", MOMENT.time())]),
    (pa.struct([("a", pa.int8()), ("t", pa.timestamp("us"))]), {"a": None, "t": FIRST}),
    (Geometry({}), POINT),
    (Geometry({"crs": "EPSG:3857"}), POINT),
    (Geometry({"crs": "OGC:CRS84", "edges": "spherical"}), POINT),
]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"store_schema": False},
        {"use_deprecated_int96_timestamps": True},
        {"data_page_version": "2.0", "use_dictionary": False, "store_decimal_as_integer": True},
    ],
    ids=str,
)
def test_pyarrow_reads_back_each_type(options):
    columns = {
        f"c{number}": pa.array([value, None], kind)
        for number, (kind, value) in enumerate(PYARROW_VALUES)
    }
    table = pa.table({"id": [1, 2]} | columns)
    pq.write_table(table, "in.parquet", **options)
    # pyarrow wraps an INT96 around, so the same rows without one say what is right.
    pq.write_table(table, "plain.parquet", **options | {"use_deprecated_int96_timestamps": False})
    expected = pq.read_table("plain.parquet")

    def logical_types(path):
        leaves = (leaf for leaf in pq.ParquetFile(path).schema if leaf.name not in ["id", "tag"])
        return [leaf.logical_type.to_json() for leaf in leaves]

    for path in passed():
        result = pq.read_table(path)
        for name in columns:
            assert result[name].equals(expected[name]), (path, result[name].type)
        assert logical_types(path) == logical_types("plain.parquet")


def test_int96_of_an_unknown_writer_keeps_its_years_or_its_nanoseconds():
    fine = pa.array([1_000_000_000_000_000_001, 0], pa.timestamp("ns"))
    table = pa.table({"id": [1, 2], "far": [FIRST, LAST], "fine": fine})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert as_csv("in.parquet")[1:] == [
        "1,0001-01-01T00:00:00,2001-09-09T01:46:40.000000001",
        "2,9999-12-31T23:59:59.999999,1970-01-01T00:00:00",
    ]


def test_types_that_parquet_stores_otherwise_come_back_and_suit_other_readers():
    table = pa.table(
        {
            "id": [1, 2],
            "seconds": pa.array([MOMENT, None], pa.timestamp("s", "Asia/Tokyo")),
            "time": pa.array([MOMENT.time(), None], pa.time32("s")),
            "date": pa.array([MOMENT.date(), None], pa.date64()),
            "runs": pa.RunEndEncodedArray.from_arrays(pa.array([2], pa.int16()), ["a"]),
        }
    )
    with pa.ipc.new_file("in.arrow", table.schema) as writer:
        writer.write(table)
    fileset("probe", "ids.csv", "in.arrow", "--key", "id:int", "-o", "out.parquet")
    fileset("probe", "ids.csv", "out.parquet", "--key", "id:int", "-o", "out.arrow")
    assert pa.ipc.open_file("out.arrow").read_all().equals(table)
    assert pq.read_table("out.parquet").to_pydict() == table.to_pydict()
    plain = pl.read_parquet("out.parquet").to_arrow().to_pydict()
    assert plain | {"date": None} == table.to_pydict() | {"date": None}
    assert str(plain["date"][0]).startswith("2024-02-29")


@pytest.mark.parametrize("name", ["in.parquet", "in.feather"])
def test_a_pandas_index_held_in_metadata_is_a_column(name):
    index = pd.RangeIndex(3, 0, -1, name="id")
    frame = pd.DataFrame({"n": pd.array([2**60 + 1, None, 5], "Int64")}, index)
    (frame.to_parquet if name == "in.parquet" else frame.to_feather)(name)
    assert as_csv(name) == ["n,id", f"{2**60 + 1},3", ",2", "5,1"]
    assert fileset("probe", name, "ids.csv", "--key", "id").splitlines() == ["id,n", "1,5", "2,"]
    fileset("probe", "ids.csv", name, "--key", "id:int", "--on-miss", "drop", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.loc[[2, 1]])


def test_the_index_of_a_whole_frame_is_not_given_to_a_part_of_it():
    frame = pd.DataFrame({"id": [9, 1, 2]}, pd.RangeIndex(3, name="n"))
    pq.write_table(pa.Table.from_pandas(frame).slice(1), "in.parquet")
    assert as_csv("in.parquet") == ["id", "1", "2"]


def test_geoparquet_follows_a_renamed_column_without_its_old_bounds():
    duckdb.sql("copy (select 1 id, 'POINT(1 2)'::geometry g) to 'in.parquet'")
    fileset(
        "probe", "in.parquet", "ids.csv", "--key", "id", "--select", "g:at", "-o", "out.parquet"
    )
    described = json.loads(pq.read_metadata("out.parquet").metadata[b"geo"])
    assert described["primary_column"] == "at"
    assert described["columns"] == {"at": {"encoding": "WKB", "geometry_types": []}}


def test_geometry_in_another_reference_system_is_refused():
    Path("in").mkdir()
    for number, crs in enumerate(["EPSG:3857", "EPSG:3857", "EPSG:2154"]):
        table = pa.table({"id": [number], "g": pa.array([POINT], Geometry({"crs": crs}))})
        pq.write_table(table, f"in/{number}.parquet")
    with pytest.raises(AssertionError, match=r"2\.parquet.*another reference system"):
        as_csv("in")
