"""What has changed: a table against a fileset, a key's history, and as-of directions."""

import datetime as dt

import fileset
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TODAY = {"id": [7, 9], "name": ["Acme", "Hooli"], "limit": [1, 2]}


def changes(keys):
    return sorted(tuple(row.values()) for row in pa.table(keys).to_pylist())


@pytest.mark.parametrize("kind", ["csv", "parquet", "path", "table", "frame"])
def test_diff_takes_a_file_or_a_table(customers, tmp_path, kind):
    pl.DataFrame(TODAY).write_csv("today.csv")
    pq.write_table(pa.table(TODAY), "today.parquet")
    new = {
        "csv": "today.csv",
        "parquet": "today.parquet",
        "path": tmp_path / "today.csv",
        "table": pa.table(TODAY),
        "frame": pl.DataFrame(TODAY),
    }[kind]
    columns, keys = customers.diff(new)
    assert (columns, changes(keys)) == ([], [(7, "changed"), (9, "added"), (42, "removed")])
    _, rows = customers.diff(new, compare=["name"], rows=True)
    assert changes(rows) == [(9, "Hooli", 2, "added"), (42, "Globex", 5, "removed")]


def test_diff_of_a_file_tells_a_lost_column_and_refuses_a_repeated_key(customers, tmp_path):
    (tmp_path / "today.csv").write_text("id;name\n007;Acme\n42;Globex\n")
    columns, keys = customers.diff("today.csv")
    assert (columns, changes(keys)) == (['the column "limit" was removed'], [])
    with pytest.raises(fileset.DuplicateKeyError, match="duplicate key"):
        customers.diff({"id": [7, 7], "name": ["Acme", "Acme"]})


def day(number):
    return dt.date(2024, 3, number)


@pytest.fixture
def rates():
    rows = {"currency": ["GBP", "EUR", "GBP"], "day": [day(20), day(1), day(10)], "rate": [3, 1, 2]}
    fileset.build(pa.table(rows), "rates.fs", key="currency", as_of="day")
    return fileset.open("rates.fs")


@pytest.mark.parametrize("options", [{}, {"direction": "forward"}, {"tolerance": "1d"}])
def test_with_no_point_get_all_gives_the_history_in_order(rates, options):
    fileset.update("rates.fs", {"currency": ["GBP"], "day": [day(15)], "rate": [9]})
    updated = fileset.open("rates.fs", **options)
    history = [(row["day"], row["rate"]) for row in updated.get_all("GBP")]
    assert history == [(day(10), 2), (day(15), 9), (day(20), 3)]
    assert (len(rates.get_all("GBP")), updated.get_all("USD")) == (2, [])


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ("backward", [None, 2, 2, 2, 3]),
        ("forward", [2, 2, 3, 3, None]),
        ("nearest", [2, 2, 2, 3, 3]),
    ],
)
def test_a_direction_serves_probe_and_get(rates, direction, expected):
    days = [day(it) for it in (9, 10, 15, 16, 21)]
    sales = pa.table({"currency": ["GBP"] * 5, "day": days})
    assert rates.probe(sales, direction=direction)["rate"].to_pylist() == expected
    looking = fileset.open("rates.fs", direction=direction)
    found = [looking.get("GBP", at=it) for it in days]
    assert [row and row["rate"] for row in found] == expected


def test_a_direction_needs_as_of_rows(customers, orders):
    with pytest.raises(fileset.UsageError, match="as-of"):
        customers.probe(orders, direction="forward")


def test_a_function_cannot_be_the_fallback_of_a_lookup_that_mints(customers, orders):
    with pytest.raises(fileset.UsageError, match="which numbers a function holds"):
        customers.probe(orders, mint="limit", fallback=lambda keys: TODAY)
