"""Files that pyarrow, Polars and DuckDB write, passed through the command and read back by them."""

import datetime as dt
import subprocess
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import BINARY

MOMENT = dt.datetime(2024, 2, 29, 18, 0, 1)
VALUES = {
    "float": (pa.float64(), 0.1),
    "unsigned": (pa.uint64(), 2**64 - 1),
    "decimal": (pa.decimal128(30, 4), Decimal("-12345678901234567890.1230")),
    "text": (pa.large_string(), 'a,"b"\né'),
    "empty": (pa.string(), ""),
    "binary": (pa.binary(), b"\x00\xff"),
    "date": (pa.date32(), MOMENT.date()),
    "date64": (pa.date64(), MOMENT.date()),
    "time": (pa.time32("s"), MOMENT.time()),
    "seconds": (pa.timestamp("s"), MOMENT),
    "zoned": (pa.timestamp("ns", "Asia/Tokyo"), MOMENT),
    "duration": (pa.duration("ms"), dt.timedelta(days=1)),
    "list": (pa.list_(pa.timestamp("s")), [MOMENT, None]),
    "struct": (pa.struct([("a", pa.int8()), ("b", pa.string())]), {"a": 1, "b": None}),
    "map": (pa.map_(pa.string(), pa.int32()), [("k", 1)]),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), "word"),
    "uuid": (pa.uuid(), uuid.UUID(int=7).bytes),
}
TABLE = pa.table(
    {"id": [1, 2]} | {name: pa.array([value, None], kind) for name, (kind, value) in VALUES.items()}
)


def write_ipc(opener, compression):
    def write(table, path):
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with opener(path, table.schema, options=options) as writer:
            writer.write(table)

    return write


WRITERS = {
    "snappy.parquet": pq.write_table,
    "zstd.parquet": lambda table, path: pq.write_table(
        table, path, compression="zstd", data_page_version="2.0", write_page_checksum=True
    ),
    "lz4.feather": write_ipc(pa.ipc.new_file, "lz4"),
    "zstd.arrows": write_ipc(pa.ipc.new_stream, "zstd"),
}
READERS = {
    "out.parquet": pq.read_table,
    "out.arrow": lambda path: pa.ipc.open_file(path).read_all(),
    "out.arrows": lambda path: pa.ipc.open_stream(path).read_all(),
}


@pytest.fixture
def probe(tmp_path):
    reference = tmp_path / "reference.csv"
    reference.write_text("id,found\n1,yes\n")

    def run(name, output):
        command = [BINARY, "probe", reference, tmp_path / name, "--on", "id", "--quiet"]
        subprocess.run([*command, "-o", tmp_path / output], check=True)
        return tmp_path / output

    return run


@pytest.mark.parametrize("output", READERS)
@pytest.mark.parametrize("name", WRITERS)
def test_pyarrow_reads_back_what_it_wrote(probe, tmp_path, name, output):
    WRITERS[name](TABLE, tmp_path / name)
    result = READERS[output](probe(name, output))
    result.validate(full=True)
    assert result.to_pydict() == TABLE.to_pydict() | {"found": ["yes", None]}


def test_pyarrow_and_polars_read_dictionaries_that_differed_by_row_group(probe, tmp_path):
    words = [f"word {row // 1000}" for row in range(300_000)]
    schema = pa.schema([("id", pa.int64()), ("word", pa.dictionary(pa.int32(), pa.string()))])
    with pq.ParquetWriter(tmp_path / "in.parquet", schema) as writer:
        for start in range(0, len(words), 100_000):
            part = {"id": range(100_000), "word": words[start : start + 100_000]}
            writer.write(pa.table(part, schema))
    output = probe("in.parquet", "out.arrow")
    assert READERS["out.arrow"](output)["word"].to_pylist() == words
    assert pl.read_ipc(output)["word"].to_list() == words


@pytest.mark.parametrize("output", ["out.parquet", "out.csv.gz", "out.jsonl.zst", "out.json"])
def test_duckdb_reads_back_what_it_wrote_and_can_filter_it(probe, tmp_path, output):
    rows = """select range as id, 'name ' || range as name, range / 8 as share,
              date '2024-01-01' + range::int % 999 as day from range(150000)"""
    duckdb.sql(rows).write_parquet(str(tmp_path / "in.parquet"))
    written = f"select * exclude found from '{probe('in.parquet', output)}'"
    assert duckdb.sql(written).fetchall() == duckdb.sql(rows).fetchall()
    for name in ["name 0", "name 99999"]:
        assert len(duckdb.sql(f"{written} where name = '{name}'").fetchall()) == 1
