"""Each kind of table, in and out."""

import datetime as dt
import json
from pathlib import Path

import duckdb
import fileset
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

NAMES = ["Globex", None, None, "Acme"]


def test_pyarrow_tables_and_batches_come_back_in_kind(customers, orders):
    for data in [orders, orders.to_batches()[0], orders.slice(1), orders.slice(0, 0)]:
        result = customers.probe(data, select="name")
        assert type(result) is type(data)
        assert result.select(["n", "id"]) == data
        assert result["name"].to_pylist() == [NAMES[n] for n in data["n"].to_pylist()]


def test_input_columns_are_not_copied(customers, orders):
    def address(table):
        return table["n"].chunk(0).buffers()[1].address

    assert address(customers.probe(orders)) == address(orders)


def test_a_polars_frame_keeps_its_types(customers, orders):
    frame = pl.DataFrame(orders).with_columns(
        text=pl.col("n").cast(pl.String),
        grade=pl.lit("b", pl.Enum(["a", "b"])),
        kind=pl.lit("x", pl.Categorical),
        items=pl.concat_list("n", "id"),
        nothing=None,
        no_items=pl.lit([], pl.List(pl.Null)),
    )
    result = customers.probe(frame, select="name")
    assert result.equals(frame.with_columns(name=pl.Series(NAMES)))
    assert result.drop("name").schema == frame.schema


def test_a_lazy_frame_stays_lazy(customers, orders):
    lazy = customers.probe(pl.DataFrame(orders).lazy(), select="name", on_miss="fail")
    assert lazy.collect_schema().names() == ["n", "id", "name"]
    with pytest.raises(fileset.MissError):
        lazy.collect()
    lazy = customers.probe(pl.DataFrame(orders).lazy(), on_miss="drop")
    for engine in ["in-memory", "streaming"]:
        assert lazy.slice(1).select("name").collect(engine=engine).rows() == [("Acme",)]


def test_a_guard_judges_a_lazy_frame_as_a_whole(customers):
    lazy = pl.LazyFrame({"id": [7] * 300_000 + [1] * 300_000})
    assert len(customers.probe(lazy, max_miss_rate=50).collect(engine="streaming")) == 600_000


def test_a_pandas_frame_keeps_its_index_and_types(customers):
    frame = pd.DataFrame({"id": [42, 5, None, 7], 3: [{1}, "a", None, 2.5]}, index=list("wxxz"))
    result = customers.probe(frame)
    pd.testing.assert_frame_equal(result[["id", 3]], frame)
    assert result["limit"].tolist() == [5, pd.NA, pd.NA, 2**60 + 1]
    assert customers.probe(frame, on_miss="drop")["name"].to_dict() == {"w": "Globex", "z": "Acme"}
    assert list(frame.columns) == ["id", 3]


def test_pandas_rejects_hold_only_the_frames_columns(customers):
    result = customers.probe(pd.DataFrame({"id": [5, 7]}), select="name", rejects="no.csv")
    assert result.to_dict("list") == {"id": [7], "name": ["Acme"]}
    assert Path("no.csv").read_text().splitlines()[0] == "id,_row,_lookup,_reason"


def test_pandas_rejects_can_be_tried_again_with_a_rejects_file(customers):
    frame = pd.DataFrame({"id": [5, 7]})
    _, rejects = customers.probe(frame, rejects=True, on_malformed="reject")
    assert list(rejects) == ["id", "_row", "_lookup", "_reason"]
    result = customers.probe(rejects.assign(id=42), rejects="no.csv")
    assert result.to_dict("list") == {"id": [42], "name": ["Globex"], "limit": [5]}


def test_duckdb_feeds_a_stream_and_reads_one(customers):
    with duckdb.connect() as source, duckdb.connect() as sink:
        sink.register("enriched", customers.probe(source.sql("FROM range(500000) AS t(id)")))
        assert sink.sql("SELECT count(*), max(name) FROM enriched").fetchall() == [
            (500_000, "Globex")
        ]


def test_what_duckdb_would_garble_arrives_as_text():
    fileset.build({"id": [-1], "v": ["wrong"]}, "r.fs", key="id")
    texts = {"id": str(2**128 - 1), "at": "10:00:00+02", "bits": "101", "v": None}
    with duckdb.connect() as db:
        rows = db.sql(
            "SELECT {id}::UHUGEINT id, '{at}'::TIMETZ AS \"at\", '{bits}'::BIT bits".format(**texts)
        )
        assert pa.table(fileset.probe("r.fs", rows)).to_pylist() == [texts]


def test_polars_objects_never_pass_for_their_addresses(customers):
    frame = pl.DataFrame({"id": [7], "thing": pl.Series([object()], dtype=pl.Object)})
    for rows, options in [(frame, {}), (frame.lazy(), {"rejects": True})]:
        with pytest.raises(fileset.TableError, match='"thing" holds Python objects'):
            customers.probe(rows, **options)


def test_a_stream_is_lazy_and_is_read_once(customers, orders):
    drawn = []

    def batches():
        for batch in orders.to_batches(1):
            drawn.append(batch)
            yield batch

    stream = customers.probe(pa.RecordBatchReader.from_batches(orders.schema, batches()))
    assert pa.schema(stream).names == ["n", "id", "name", "limit"]
    assert (drawn, stream.stats) == ([], None)
    assert pa.table(stream)["name"].to_pylist() == NAMES
    assert stream.stats["lookups"][0]["hits"] == 2
    for read in [pa.table, list]:
        with pytest.raises(fileset.UsageError, match="has been read"):
            read(stream)


def test_a_stream_that_fails_does_not_pass_for_a_short_one(customers, orders):
    def batches():
        yield from orders.to_batches()
        raise RuntimeError("the source broke")

    stream = customers.probe(pa.RecordBatchReader.from_batches(orders.schema, batches()))
    reader = pa.RecordBatchReader.from_stream(stream)
    for _ in range(2):
        with pytest.raises(pa.ArrowException, match="the source broke"):
            reader.read_all()


def test_a_closed_stream_leaves_no_side_file(customers, orders):
    stream = customers.probe(orders.to_reader(), rejects="no.csv")
    stream.close()
    with pytest.raises(fileset.UsageError):
        list(stream)
    assert not Path("no.csv").exists()


def test_malformed_arrow_is_an_error(customers):
    offsets = pa.array([0, 2], pa.int32()).buffers()[1]
    text = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(b"\xff\xfe")])
    with pytest.raises(fileset.TableError, match='"id" is malformed'):
        customers.probe(pa.table({"id": text}))


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.to_reader,
        pa.Table.to_pylist,
        pa.Table.to_pydict,
        pyarrow.dataset.dataset,
        lambda table: table.to_pandas().set_index("id"),
        pl.DataFrame,
        lambda table: pl.DataFrame(table).lazy(),
        duckdb.from_arrow,
    ],
)
def test_any_table_is_a_source(convert):
    report = fileset.build(convert(pa.table({"id": [1, 2], "v": ["a", None]})), "r.fs", key="id")
    assert report["rows"] == 2
    assert [fileset.open("r.fs").get(n) for n in (1, 2)] == [
        {"id": 1, "v": "a"},
        {"id": 2, "v": None},
    ]


def test_files_go_in_and_out(customers):
    Path("in.csv").write_text("id;x\n042;a\n5;b\n")
    assert [batch["name"] for batch in customers.probe("in.csv")] == [["Globex", None]]
    stats = customers.probe(Path("in.csv"), select="name", output="out.jsonl", stats="stats.json")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["name"] == "Globex"
    assert stats == json.loads(Path("stats.json").read_text())


def test_no_other_package_is_needed(python):
    printed = python("""
        import sys
        sys.modules.update(dict.fromkeys(["pyarrow", "polars", "pandas", "numpy", "duckdb"]))
        import datetime
        fileset.build([{"id": 1, "day": datetime.date(2024, 3, 4)}], "r.fs", key="id", type="day:date")
        days = fileset.open("r.fs", fallback=lambda keys: [{"id": 2, "day": "2025-01-01"}])
        print(*(days.get(n)["day"].year for n in (1, 2)), [len(b) for b in days.probe({"id": [1, 3]})])
    """)
    assert printed == "2024 2025 [2]\n"


def test_what_is_not_a_table_is_refused(customers):
    with pytest.raises(TypeError, match="not a table"):
        customers.probe(dt.date(2024, 1, 1))


def test_an_enum_stays_one_until_it_meets_another_value(tmp_path):
    def rows(ids, values):
        return pl.DataFrame({"id": ids, "size": pl.Series(values, dtype=pl.Enum(values))})

    def sizes(**options):
        return fileset.open(tmp_path).probe(pl.DataFrame({"id": [2, 3]}), **options)["size"]

    fileset.build(rows([1, 2], ["small", "large"]), tmp_path, key="id")
    assert sizes().dtype == pl.Enum(["small", "large"])
    assert sizes(default={"size": "unknown"}).to_list() == ["large", "unknown"]
    assert sizes(fallback=lambda _: [{"id": 3, "size": "odd"}]).to_list() == ["large", "odd"]
    fileset.update(tmp_path, rows([3], ["huge"]))
    assert sizes().to_list() == ["large", "huge"]


def test_an_ordered_categorical_stays_ordered(tmp_path):
    sizes = pd.Categorical(["large", "small"], categories=["small", "large"], ordered=True)
    fileset.build(pd.DataFrame({"id": [1, 2], "size": sizes}), tmp_path, key="id")
    assert fileset.open(tmp_path).probe(pd.DataFrame({"id": [1, 2]}))["size"].max() == "large"


def test_a_nested_enum_takes_later_values(tmp_path):
    def rows(key, size):
        enum = pl.Enum([size])
        schema = {"id": pl.Int64, "sizes": pl.List(enum), "box": pl.Struct({"size": enum})}
        return pl.DataFrame({"id": [key], "sizes": [[size]], "box": [{"size": size}]}, schema)

    fileset.build(rows(1, "small"), tmp_path, key="id")
    fileset.update(tmp_path, rows(2, "huge"))
    assert fileset.open(tmp_path).probe(pl.DataFrame({"id": [1, 2]})).rows() == [
        (1, ["small"], {"size": "small"}),
        (2, ["huge"], {"size": "huge"}),
    ]
