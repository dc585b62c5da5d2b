"""Lazy frames: what Polars may move past a lookup, and what it may not."""

import json
import random
from pathlib import Path

import fileset
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

ROWS = 350_000
"""Several of Polars' batches."""


@pytest.fixture
def many():
    return pl.LazyFrame({"n": range(ROWS), "id": [7, 1] * (ROWS // 2)})


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("on_duplicate", ["first", "all"])
@pytest.mark.parametrize(
    ("how", "options"), [("left", {}), ("inner", {"on_miss": "drop"}), ("anti", {"on_hit": "drop"})]
)
def test_it_equals_polars_own_join(engine, on_duplicate, how, options):
    draw = random.Random(1)
    ids = [draw.randrange(900) for _ in range(1000)]
    reference = pl.DataFrame({"id": ids, "v": range(1000), "n": [f"n{it}" for it in ids]})
    reference = reference.with_columns(
        tags=pl.concat_list("id", "v"),
        kind=pl.col("n").cast(pl.Categorical),
        none=pl.lit(None, str),
    )
    fileset.build(reference, "r.fs", key="id", on_duplicate=on_duplicate)
    if on_duplicate == "first":
        reference = reference.unique("id", keep="first")
    who = [draw.choice([None, *draw.sample(range(1200), 3)]) for _ in range(5000)]
    rows = pl.LazyFrame({"n": range(5000), "who": who})
    ours = fileset.probe("r.fs", rows, on="who=id", **options)
    joined = rows.join(
        reference.lazy(), left_on="who", right_on="id", how=how, maintain_order="left_right"
    )
    for query in [
        lambda it: it,
        lambda it: it.filter(pl.col("n") % 3 == 0).slice(5, 100),
        lambda it: it.select(pl.len()),
        lambda it: it.filter(pl.nth(0) < 0),
    ]:
        assert_frame_equal(query(ours).collect(engine=engine), query(joined).collect())


@pytest.mark.parametrize("options", [{}, {"on_miss": "drop"}])
@pytest.mark.parametrize("on_duplicate", ["first", "all"])
def test_filters_and_projections_reach_the_scan(options, on_duplicate):
    def fetch(keys):
        asked.extend(keys["id"])

    asked = []
    fileset.build({"id": [7], "name": ["Acme"]}, "c.fs", key="id", on_duplicate=on_duplicate)
    pl.DataFrame({"n": range(100), "id": range(100), "unused": "x"}).write_parquet("in.parquet")
    lazy = fileset.probe("c.fs", pl.scan_parquet("in.parquet"), fallback=fetch, **options)
    query = lazy.filter(pl.col("n").is_between(6, 8), pl.col("name") == "Acme").select("n")
    assert "PROJECT 2/3 COLUMNS" in query.explain()
    assert query.collect().rows() == [(7,)]
    assert sorted(asked) == [6, 8]


def test_no_filter_hides_a_miss_that_fails(customers, many):
    with pytest.raises(fileset.MissError):
        customers.probe(many, on_miss="fail").filter(pl.col("id") == 7).select("n").collect()


def test_wrong_names_are_found_at_the_call(customers, many):
    with pytest.raises(fileset.UsageError, match='"custmer".*"n", "id"'):
        customers.probe(many, on="custmer=id")


def test_keys_may_be_nested_computed_or_looked_up(customers):
    fileset.build({"name": ["ACME"], "city": ["Oslo"]}, "cities.fs", key="name")
    stage = fileset.stage(
        fileset.Lookup(customers, on="user.id=id", select="name"),
        fileset.Lookup("cities.fs", let={"loud": "upper(name_right)"}, on="loud=name"),
    )
    rows = pl.DataFrame({"^name$": 1, "name": "x", "user": [{"id": 7}, {"id": 42}, None]})
    assert stage.probe(rows.lazy()).collect()["city"].to_list() == ["Oslo", None, None]
    assert_frame_equal(stage.probe(rows.lazy()).collect(), stage.probe(rows))


@pytest.mark.parametrize(
    "query",
    [
        lambda it: it.head(2),
        lambda it: it.filter(pl.col("n") < 50).head(2),
        lambda it: it.filter(pl.col("n") < 4).select("name"),
    ],
)
def test_counts_and_files_are_those_of_the_whole_input(customers, many, query):
    stats = {}
    lazy = customers.probe(many, stats=stats, rejects="no.csv")
    assert (stats, Path("no.csv").exists()) == ({}, False)
    assert query(lazy).collect()["name"].to_list() == ["Acme", "Acme"]
    assert (stats["rows_in"], stats["rows_rejected"]) == (ROWS, ROWS // 2)
    assert pl.read_csv("no.csv")["_row"].to_list() == list(range(2, ROWS + 1, 2))
    assert query(customers.probe(many, stats="stats.json")).collect().height >= 2
    assert json.loads(Path("stats.json").read_text())["rows_in"] == ROWS


def test_a_guard_fails_a_query_that_wants_few_rows(customers, many):
    with pytest.raises(fileset.GuardError):
        customers.probe(many, max_miss_rate=49).filter(pl.col("n") < 50).head(1).collect()


@pytest.mark.parametrize("is_lazy", [True, False])
def test_a_failed_probe_leaves_the_earlier_rejects_file(customers, many, is_lazy):
    Path("no.csv").write_text("earlier")
    last_fails = fileset.stage(
        fileset.Lookup(customers, rejects="no.csv"),
        fileset.Lookup(customers, on="n=id", when=f"n={ROWS - 2}", on_miss="fail"),
    )
    with pytest.raises(fileset.MissError):
        last_fails.probe(many if is_lazy else many.collect()).lazy().collect()
    assert Path("no.csv").read_text() == "earlier"


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_integers_of_128_bits_match_and_pass_through(customers, kind):
    rows = kind({"id": [7, 2**127 - 1]}, {"id": pl.Int128})
    kept, rejects = (it.lazy().collect() for it in customers.probe(rows, rejects=True))
    assert (kept["id"].dtype, kept["name"][0], rejects["id"][0]) == (pl.Int128, "Acme", 2**127 - 1)
    assert customers.probe(rows).lazy().collect()["name"].to_list() == ["Acme", None]


def test_a_type_that_polars_lacks_is_an_error(many):
    fileset.build(pa.table({"id": [1], "v": pa.nulls(1, pa.decimal256(50, 0))}), "r.fs", key="id")
    with pytest.raises(fileset.TableError, match="leave it out with select"):
        fileset.probe("r.fs", many)


def test_returned_rejects_can_be_read_many_times(customers, many):
    stats = {}
    rows, rejects = customers.probe(many, rejects=True, stats=stats)
    assert stats["rows_rejected"] == ROWS // 2
    for lazy, wanted in zip((rows, rejects), customers.probe(many.collect(), rejects=True)):
        assert_frame_equal(lazy.collect(), wanted)
        assert_frame_equal(
            pl.concat([lazy, lazy.head(1)]).collect(), pl.concat([wanted, wanted[0]])
        )
    assert [it.collect().height for it in customers.probe(many.clear(), rejects=True)] == [0, 0]


@pytest.mark.parametrize("options", ["stats={}", "rejects='no.parquet'", "rejects=True"])
def test_memory_is_bounded(customers, python, options):
    """The input is 800 MB."""
    printed = python(f"""
        import polars as pl
        from polars.io.plugins import register_io_source

        def batches(*_):
            for _ in range(200):
                rows = pl.select(n=pl.int_range(4000))
                yield rows.select(id=(pl.col("n") % 5 > 0) * 7, text=pl.col("n").cast(str).str.zfill(1000))

        source = register_io_source(batches, schema=next(batches()).schema)
        lazy = fileset.probe("customers.fs", source, {options})
        lazy = lazy[0] if isinstance(lazy, tuple) else lazy
        print(lazy.select(pl.col("name").count()).collect().item())
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """).split()
    assert int(printed[0]) == 640_000
    assert int(printed[1]) < 500_000
