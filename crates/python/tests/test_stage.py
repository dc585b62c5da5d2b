"""Computed keys, alternatives, surrogate keys and returned rejects."""

import fileset
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ORDERS = {"order": ["a", "b", "c"], "id": ["9", "1", "x"]}


@pytest.fixture
def members(tmp_path):
    fileset.build({"id": [1, 2], "sk": [101, 102]}, tmp_path / "members.fs", key="id")
    return fileset.open(tmp_path / "members.fs")


@pytest.mark.parametrize("kind", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame])
def test_rejects_come_back_as_the_kind_that_was_given(members, kind):
    rows, rejects = members.probe(kind(ORDERS), rejects=True)
    assert type(rows) is type(rejects) is type(kind(ORDERS))
    rows, rejects = (
        pa.table(it.collect() if kind is pl.LazyFrame else it) for it in (rows, rejects)
    )
    assert rows.to_pylist() == [{"order": "b", "id": "1", "sk": 101}]
    assert rejects.column_names == ["order", "id", "_row", "_lookup", "_reason"]
    assert rejects["_row"].to_pylist() == [1, 3]


def test_pandas_rejects_keep_their_index_and_may_be_none(members):
    frame = pd.DataFrame(ORDERS, index=[10, 20, 30])
    rows, rejects = members.probe(frame, rejects=True)
    assert (list(rows.index), list(rejects.index)) == ([20], [10, 30])
    assert rejects["_reason"][10] == "miss"
    _, none = members.probe(frame[1:2], rejects=True)
    assert (len(none), list(none.columns)) == (0, list(rejects.columns))


def test_rejects_are_never_dropped_for_want_of_a_place(members):
    stage = fileset.stage(fileset.Lookup(members, on_miss="reject"))
    assert stage.probe(pa.table(ORDERS), rejects=True)[1].num_rows == 2
    with pytest.raises(fileset.UsageError, match="needs --rejects"):
        stage.probe(pa.table(ORDERS))


def test_nested_and_computed_keys_with_an_alternative(members, tmp_path):
    (tmp_path / "codes.csv").write_text("AB;7\n")
    read = {"no_header": True, "select": "column2", "on": "code=column1"}
    found = members.probe(
        pa.table({"user": [{"id": 2, "code": "ab"}, {"id": 5, "code": "ab"}, None]}),
        on="user.id",
        let={"code": "upper(user.code)"},
        otherwise=[{"reference": tmp_path / "codes.csv", **read}],
    )
    assert (found.column_names, found["sk"].to_pylist()) == (["user", "sk"], [102, 7, None])


def test_a_handle_mints_in_the_current_generation(members):
    for ids, numbers in [([5, 1, 5], [103, 101, 103]), ([6, 5], [104, 103])]:
        assert members.probe(pl.DataFrame({"id": ids}), mint="sk")["sk"].to_list() == numbers
    assert members.reload()
    assert members.get(6) == {"id": 6, "sk": 104}
