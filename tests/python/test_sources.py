"""Patterns, archives, fixed-width text and Avro, as other programs write them."""

import datetime as dt
import io
import json
import random
import subprocess
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from command import BINARY, run


@pytest.fixture(autouse=True)
def small_tables(in_scratch_folder):
    Path("ref.csv").write_text("id,found\n1,yes\n")


def probed(*arguments):
    run("probe", "ref.csv", *arguments, "--on", "id", "-o", "out.parquet")
    return pq.read_table("out.parquet").drop_columns("found")


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_partitions_of_unlike_columns_are_read_as_duckdb_reads_them(extension):
    day = "['a b', 'x/y=%', NULL][i % 3 + 1] AS day"
    for name, columns in [("old", "i::TEXT AS a"), ("new", "'b,' || i AS b, i::TEXT AS a")]:
        rows = f"SELECT {columns}, i::TEXT AS id, {day} FROM range(50) t(i)"
        options = (
            f"FORMAT {extension}, PARTITION_BY day, FILENAME_PATTERN '{name}', OVERWRITE_OR_IGNORE"
        )
        duckdb.sql(f"COPY ({rows}) TO 't' ({options})")
    pattern = f"t/*/*.{extension}"
    text = ", all_varchar = true" if extension == "csv" else ""
    theirs = f"read_{extension}('{pattern}', union_by_name = true, hive_partitioning = true{text})"
    expected = duckdb.sql(f"SELECT a, b, id, day FROM {theirs} ORDER BY ALL").fetchall()
    assert len(expected) == 100
    for output in ["out.parquet", "out.csv", "out.json"]:
        run("probe", "ref.csv", pattern, "--on", "id", "--union-by-name", "-o", output)
        ours = f"SELECT a::TEXT, b, id::TEXT, day FROM '{output}' ORDER BY ALL"
        assert duckdb.sql(ours).fetchall() == expected, output


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_that_was_written_to_a_pipe(method):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    text, pipe = "id\n" + "".join(f"{row}\n" for row in range(200_000)), Pipe()
    with (
        zipfile.ZipFile(pipe, "w", method) as archive,
        archive.open("é.csv", "w", force_zip64=True) as member,
    ):
        member.write(text.encode())
    Path("in.zip").write_bytes(pipe.getvalue())
    arguments = ["probe", "ref.csv", "--on", "id", "--on-hit", "drop"]
    expected = text.replace("\n1\n", "\n")
    assert run(*arguments, "in.zip").stdout == expected
    assert run(*arguments, input=pipe.getvalue(), text=False).stdout == expected.encode()


def test_what_is_not_read_is_refused_by_name():
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.write("ref.csv")
    pyarrow.orc.write_table(pa.table({"id": [1]}), "part-0")
    duckdb.connect("in.db").execute("CREATE TABLE t AS SELECT 1 AS id").close()
    pd.DataFrame({"id": [1]}).to_stata("in.dta")
    pd.DataFrame({"id": [1]}).to_pickle("in.pkl")
    names = {"in.zip": "Deflate", "part-0": "ORC", "in.db": "DuckDB", "in.dta": ".dta file"}
    for name, word in (names | {"in.pkl": ".pkl file"}).items():
        assert word in run("probe", "ref.csv", name, "--on", "id", status=2).stderr


def test_fixed_width_text_is_read_as_pandas_reads_it():
    chance = random.Random(1)

    def word(most):
        return "".join(chance.choices('abé,"東', k=chance.randint(0, most)))

    lines = [f"{row:06}{word(9):9}{word(3):3}\n" for row in range(5000)]
    Path("in.dat").write_text("".join(lines))
    theirs = pd.read_fwf("in.dat", widths=[6, 9, 3], names=["id", "a", "b"], dtype=str)
    ours = probed("in.dat", "--widths", "id:6,a:9,b:3")
    assert ours.to_pylist() == pa.Table.from_pandas(theirs).to_pylist()


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


MOMENT = dt.datetime(2024, 2, 29, 18, 0, 1, 250_000)
POINT = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "int"}]}
AVRO_VALUES = {
    "flag": ("boolean", True),
    "float": ("float", 0.5),
    "double": ("double", 0.1),
    "text": ("string", "é\n"),
    "bytes": ("bytes", b"\0\xff"),
    "fixed": ({"type": "fixed", "name": "pair", "size": 2}, b"ab"),
    "enum": ({"type": "enum", "name": "suit", "symbols": ["A", "B"]}, "B"),
    "list": ({"type": "array", "items": ["null", "long"]}, [1, None]),
    "record": (POINT, {"x": 1}),
    "again": ("point", {"x": 2}),
    "decimal": (logical("bytes", "decimal", precision=30, scale=2), Decimal("-1.50")),
    "uuid": (logical("string", "uuid"), uuid.UUID(int=7)),
    "uuids": ({"type": "array", "items": logical("string", "uuid")}, [uuid.UUID(int=8)]),
    "date": (logical("int", "date"), MOMENT.date()),
    "time": (logical("long", "time-micros"), MOMENT.time()),
    "instant": (logical("long", "timestamp-millis"), MOMENT.replace(tzinfo=dt.UTC)),
    "local": (logical("long", "local-timestamp-micros"), MOMENT),
    "map": ({"type": "map", "values": "int"}, {"k": 1}),
}


def write_avro(path, fields, rows, **options):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, rows, **options)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2"])
def test_avro_keeps_every_type(codec):
    fields = {"id": "long"} | {name: ["null", kind] for name, (kind, _) in AVRO_VALUES.items()}
    values = {name: value for name, (_, value) in AVRO_VALUES.items()}
    rows = [{"id": row} | (values if row % 3 else dict.fromkeys(values)) for row in range(3000)]
    write_avro("in.avro", fields, rows, codec=codec, sync_interval=2000)
    assert probed("in.avro").to_pylist(maps_as_pydicts="strict") == rows
    run("build", "-", "-o", "r.fs", "--key", "id", input=Path("in.avro").read_bytes(), text=False)
    found = json.loads(run("get", "r.fs", "2999", "--format", "jsonl").stdout)
    assert (found["uuid"], found["enum"]) == (str(values["uuid"]), "B")


def test_avro_joins_parquet_and_leaves_as_csv():
    write_avro("t/day=1/a.avro", {"id": "int", "v": ["long", "string"]}, [{"id": 1, "v": "x"}])
    assert run("probe", "ref.csv", "t", "--on", "id").stdout.splitlines()[0] == "id,v,day,found"
    write_avro("t/day=1/a.avro", {"id": "int", "v": "string"}, [{"id": 1, "v": "x"}])
    Path("t/day=2").mkdir()
    pq.write_table(pa.table({"v": ["y"], "id": [2]}), "t/day=2/b.parquet")
    assert (
        run("probe", "ref.csv", "t", "--on", "id").stdout == "id,v,day,found\n1,x,1,yes\n2,y,2,\n"
    )
    refused = run("probe", "ref.csv", "t", "--on", "id", "--format", "avro", status=2)
    assert "not written" in refused.stderr


@pytest.mark.parametrize("name", ["in.zip", "fixed.zip", "in.avro"])
def test_a_table_that_inflates_far_past_the_memory_is_streamed(name):
    text, rows, options = "x" * 1000, 300_000, []
    if name == "in.avro":
        records = ({"id": 1, "text": text} for _ in range(rows))
        write_avro(name, {"id": "int", "text": "string"}, records, codec="zstandard")
    else:
        options = ["--widths", "id:1,:1,text:1000"] if name == "fixed.zip" else []
        with (
            zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("a.txt", "w") as member,
        ):
            member.write(b"" if options else b"id,text\n")
            member.writelines(f"1,{text}\n".encode() * 1000 for _ in range(rows // 1000))
    limited = ["prlimit", f"--data={192 << 20}", BINARY, "probe", "ref.csv", name, "--on", "id"]
    bounded = ["--memory", "64M", "--threads", "2", "--stats", "stats.json"]
    subprocess.run([*limited, *bounded, *options], stdout=subprocess.DEVNULL, check=True)
    assert json.loads(Path("stats.json").read_text())["rows_out"] == rows
