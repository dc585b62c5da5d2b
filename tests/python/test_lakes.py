"""Delta tables that delta-rs writes or that follow the protocol by hand, and the Iceberg recipe."""

import datetime as dt
import json
import re
import struct
import subprocess
import sys
import uuid
import zlib
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import ROOT, run
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyiceberg.catalog import load_catalog

MOMENT = dt.datetime(2024, 2, 29, 18, 0, 1)


@pytest.fixture(autouse=True)
def small_tables(in_scratch_folder):
    Path("ref.csv").write_text("id,found\n1,yes\n")


def ours(table="t"):
    run("probe", "ref.csv", table, "--on", "id", "-o", "out.parquet")
    return pq.read_table("out.parquet").drop_columns("found")


def theirs():
    rows = QueryBuilder().register("t", DeltaTable("t")).execute("SELECT * FROM t").read_all()
    return pa.table(rows)


def rows_of(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def test_each_version_of_a_changing_table_is_read_as_delta_rs_reads_it():
    def rows(ids, **more):
        partitions = {
            "text": [["a b/c=%é", None, "x"][row % 3] for row in ids],
            "day": [MOMENT.date() if row % 2 else None for row in ids],
            "at": [MOMENT.replace(tzinfo=dt.UTC) for _ in ids],
            "flag": [row > 50 for row in ids],
            "number": pa.array([-(row % 2) for row in ids], pa.int16()),
        }
        values = {
            "price": pa.array([Decimal(row) / 4 for row in ids], pa.decimal128(12, 2)),
            "local": [MOMENT for _ in ids],
            "nested": [{"a": [row, None], "b": b"\xff"} for row in ids],
            "map": pa.array([[("k", row)] for row in ids], pa.map_(pa.string(), pa.int64())),
        }
        return pa.table({"id": ids} | partitions | values | more)

    by = ["text", "day", "at", "flag", "number"]
    added = rows(range(100, 110), added=list("abcdefghij"))
    for change in [
        lambda: write_deltalake("t", rows(range(100)), partition_by=by),
        lambda: DeltaTable("t").delete("id % 7 = 0"),
        lambda: DeltaTable("t").create_checkpoint(),
        lambda: write_deltalake("t", added, mode="append", schema_mode="merge"),
        lambda: DeltaTable("t").update({"added": "'new'"}, predicate="id < 5"),
        lambda: DeltaTable("t").optimize.compact(),
        lambda: DeltaTable("t").delete(),
    ]:
        change()
        table = ours()
        assert rows_of(table) == rows_of(theirs())
        assert table.column_names == [field.name for field in DeltaTable("t").schema().fields]
    assert table.num_rows == 0


def test_if_changed_goes_by_the_version():
    def build():
        run("build", "t", "-o", "r.fs", "--key", "id", "--on-duplicate", "last", "--if-changed")
        return json.loads(run("info", "r.fs", "--json").stdout)["generation"]

    write_deltalake("t", pa.table({"id": [1], "v": ["old"]}))
    assert build() == 1
    next(Path("t").glob("*.parquet")).touch()
    DeltaTable("t").create_checkpoint()
    assert build() == 1
    write_deltalake("t", pa.table({"id": [1], "v": ["new"]}), mode="append")
    assert "changed since" in run("info", "r.fs").stdout
    assert (build(), run("get", "r.fs", "1").stdout) == (2, "id,v\n1,new\n")
    assert run("probe", "t", "ref.csv", "--on", "id", "--on-duplicate", "first").stdout.endswith(
        "old\n"
    )


def test_a_part_of_a_table_or_a_table_that_lacks_a_file_is_refused():
    write_deltalake("lake/t", pa.table({"id": [1, 2], "day": [1, 2]}), partition_by=["day"])
    assert ours("lake/*").num_rows == 2
    for part in ["lake", "lake/t/day=1", "lake/t/*/*.parquet"]:
        assert "own folder" in run("probe", "ref.csv", part, "--on", "id", status=2).stderr
    file = next(Path("lake/t/day=2").iterdir())
    for damage in [lambda: file.write_bytes(b""), file.unlink]:
        damage()
        assert file.name in run("probe", "ref.csv", "lake/t", "--on", "id", status=2).stderr


def commit(*actions):
    log = Path("t/_delta_log")
    log.mkdir(parents=True, exist_ok=True)
    version = len(list(log.iterdir()))
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def column(name, kind, number=None):
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"c{number}"}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping if number else {}}


def record(*columns):
    return {"type": "struct", "fields": columns}


def metadata(schema, partitions=(), **configuration):
    described = {"schemaString": json.dumps(schema), "partitionColumns": partitions}
    parquet = {"id": str(uuid.UUID(int=1)), "format": {"provider": "parquet", "options": {}}}
    return {"metaData": parquet | described | {"configuration": configuration}}


def add(name, table=None, partitions=None, **more):
    Path("t").mkdir(exist_ok=True)
    if table is not None:
        pq.write_table(table, f"t/{name}", row_group_size=30_000)
    file = {"path": name, "size": Path("t", name).stat().st_size, "modificationTime": 1}
    rows = json.dumps({"numRecords": pq.read_metadata(f"t/{name}").num_rows})
    return {
        "add": file
        | {"partitionValues": partitions or {}, "dataChange": True, "stats": rows}
        | more
    }


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_follow_renames_drops_and_widening(mode):
    def stored(number, kind):
        # By number, the names in a file count for nothing.
        name = f"c{number}" if mode == "name" else f"c{number + 1}"
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})

    def schema(*columns):
        settings = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"}
        return metadata(record(*columns, column("day", "date", 6)), ["day"], **settings)

    def items(*columns):
        return {"type": "array", "elementType": record(*columns), "containsNull": True}

    inner = stored(4, pa.int32())
    fields = [
        stored(1, pa.int32()),
        stored(2, pa.string()),
        stored(3, pa.list_(pa.struct([inner]))),
    ]
    rows = pa.table([[1, 2], ["a", "b"], [[{inner.name: 7}, None], None]], schema=pa.schema(fields))
    first = [column("id", "integer", 1), column("v", "string", 2)]
    commit(
        protocol("columnMapping", "typeWidening"),
        schema(*first, column("list", items(column("x", "integer", 4)), 3)),
        add("a.parquet", rows, {"c6": "2024-02-29"}),
    )
    renamed = column("renamed", items(column("new", "string", 8), column("y", "long", 4)), 3)
    commit(schema(renamed, column("id", "long", 1), column("v", "string", 7)))
    table, day = ours(), MOMENT.date()
    assert table.schema.field("id").type == pa.int64()
    assert table.to_pylist() == [
        {"renamed": [{"new": None, "y": 7}, None], "id": 1, "v": None, "day": day},
        {"renamed": None, "id": 2, "v": None, "day": day},
    ]


def z85(data):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(f">{-(-len(data) // 4)}I", data + bytes(-len(data) % 4))
    return "".join(digits[word // 85**place % 85] for word in words for place in range(4, -1, -1))


def roaring(rows):
    """A portable bitmap of array containers, after Delta's magic number."""
    groups = {
        high: [row & 0xFFFF for row in rows if row >> 16 == high]
        for high in sorted({row >> 16 for row in rows})
    }
    head, offsets, body = struct.pack("<II", 12346, len(groups)), b"", b""
    for high, lows in groups.items():
        head += struct.pack("<HH", high, len(lows) - 1)
        offsets += struct.pack("<I", 8 + 8 * len(groups) + len(body))
        body += struct.pack(f"<{len(lows)}H", *lows)
    return struct.pack("<IQI", 1681511377, 1, 0) + head + offsets + body


def test_deletion_vectors_drop_their_rows():
    gone, name = [0, 29_999, 30_000, *range(65_530, 65_540), 99_999], uuid.UUID(int=5)
    bitmap, small = roaring(gone), roaring([0, 1])
    in_file = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1}
    in_file |= {"sizeInBytes": len(bitmap), "cardinality": len(gone)}
    inline = {"storageType": "i", "pathOrInlineDv": z85(small)}
    inline |= {"sizeInBytes": len(small), "cardinality": 2}
    commit(
        protocol("deletionVectors"),
        metadata(record(column("id", "long"))),
        add("a.parquet", pa.table({"id": range(100_000)})),
        add("b.parquet", pa.table({"id": [-1, -2]}), deletionVector=inline),
    )
    commit(
        {"remove": {"path": "a.parquet", "dataChange": True}},
        add("a.parquet", deletionVector=in_file),
    )
    vector = Path(f"t/deletion_vector_{name}.bin")
    framed = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    vector.write_bytes(framed)
    expected = sorted(set(range(100_000)) - set(gone))
    assert ours()["id"].to_pylist() == sorted(theirs()["id"].to_pylist()) == expected

    for damage in [lambda: vector.write_bytes(framed[:-6] + b"\1\1" + framed[-4:]), vector.unlink]:
        damage()
        assert "deletion vector" in run("build", "t", "-o", "r.fs", "--key", "id", status=2).stderr


def test_an_unknown_feature_or_a_file_in_another_store_is_refused():
    file = add("a.parquet", pa.table({"id": [1]}))
    commit(protocol(), metadata(record(column("id", "long"))), file)
    assert ours().num_rows == 1
    commit({"add": file["add"] | {"path": "http://127.0.0.1:1/a.parquet?sig=secret"}})
    message = run("probe", "ref.csv", "t", "--on", "id", status=2).stderr
    assert "another store" in message
    assert "secret" not in message
    commit(protocol("fromTheFuture"))
    assert "fromTheFuture" in run("probe", "ref.csv", "t", "--on", "id", status=2).stderr


def test_iceberg_is_refused_with_a_recipe_that_works(tmp_path, monkeypatch):
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/lake"}
    catalog = load_catalog("default", **settings)
    catalog.create_namespace("shop")
    rows = pa.table({"id": [1, 2, 3], "name": ["a", "b", "c"]})
    table = catalog.create_table("shop.customers", rows.schema)
    table.append(rows)
    table.delete("id = 2")
    folder = table.location().removeprefix("file://")
    for part in [folder, f"{folder}/data/*", table.metadata_location.removeprefix("file://")]:
        message = run("build", part, "-o", "r.fs", "--key", "id", status=2).stderr
        assert '"Iceberg" in docs/parquet.md' in message

    section = (ROOT / "docs" / "parquet.md").read_text().split("\n## Iceberg\n")[1]
    for name, value in settings.items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__DEFAULT__{name.upper()}", value)
    recipe = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", recipe], check=True)
    assert sorted(run("dump", "customers.fs").stdout.split()) == ["1,a", "3,c", "id,name"]
