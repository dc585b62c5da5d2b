"""One key at a time."""

import datetime as dt
import ipaddress
import uuid
from decimal import Decimal

import fileset
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

MOMENT = dt.datetime(2024, 3, 4, 5, 6, 7, 8, tzinfo=dt.UTC)


def test_a_hit_is_a_dict_and_a_miss_is_none(customers):
    for key in [42, "042", 42.0, Decimal("42.00"), np.int8(42), np.float32(42)]:
        assert customers.get(key) == {"id": 42, "name": "Globex", "limit": 5}
    for key in [5, 42.5, None, float("nan"), pd.NA, 2**200]:
        assert customers.get(key) is None


def test_a_bad_key_is_an_error_and_not_a_miss(customers):
    with pytest.raises(fileset.BadValueError, match="forty"):
        customers.get("forty")
    with pytest.raises(fileset.UsageError, match="takes 1"):
        customers.get(1, 2)
    for key in [[42], object(), pd.Series([42])]:
        with pytest.raises(TypeError):
            customers.get(key)


def test_values_are_those_that_pyarrow_gives():
    columns = [
        pa.array([True, None]),
        pa.array([2**64 - 1, None], pa.uint64()),
        pa.array([1.5, None], pa.float32()),
        pa.array([Decimal("-1.50"), None]),
        pa.array([Decimal("1" * 50), None]),
        pa.array([MOMENT.date(), None]),
        pa.array([MOMENT.date(), None], pa.date64()),
        pa.array([MOMENT.time(), None]),
        pa.array([MOMENT.replace(year=1900, tzinfo=None), None]),
        *(pa.array([MOMENT, None], pa.timestamp("ns", zone)) for zone in ["Asia/Tokyo", "-03:30"]),
        pa.array([dt.timedelta(seconds=-90), None], pa.duration("ms")),
        pa.array([b"\xff", None]),
        pa.array([uuid.UUID(int=5).bytes, None], pa.uuid()),
        pa.array(["a", None]).dictionary_encode(),
        pa.array([[{"at": MOMENT, "tags": ["x", None]}], None]),
        pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
    ]
    table = pa.table({"id": [0, 1]} | {f"c{at}": column for at, column in enumerate(columns)})
    fileset.build(table, "r.fs", key="id")
    reference = fileset.open("r.fs")
    assert [reference.get(0), reference.get(1)] == table.to_pylist()
    assert pa.table(reference.dump()).sort_by("id").to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("key_type", "text", "value"),
    [
        ("date", "4 Mar 2024", MOMENT.date()),
        ("timestamp", "2024-03-04T06:06:07.000008+01:00", MOMENT),
        ("timestamp", "2024-03-04", np.datetime64("2024-03-04T00:00:00", "ns")),
        ("decimal", "1200", Decimal("1.2E+3")),
        ("uuid", "0" * 31 + "5", uuid.UUID(int=5)),
        ("cidr", "192.0.2.0/24", ipaddress.ip_address("192.0.2.9")),
        ("bool", "yes", True),
        ("bytes", "ab", b"ab"),
    ],
)
def test_python_values_serve_as_keys(key_type, text, value):
    fileset.build({"k": [text]}, "r.fs", key=f"k:{key_type}")
    assert fileset.open("r.fs").get(value) == {"k": text}


def test_a_decimal_mark_applies_to_text_alone():
    fileset.build({"k": [1.234, 1234.0]}, "r.fs", key="k")
    reference = fileset.open("r.fs", decimal_mark=",")
    assert (reference.get("1.234"), reference.get(Decimal("1.234"))) == ({"k": 1234}, {"k": 1.234})


def test_get_all_gives_every_match_of_a_composite_key():
    rows = [{"a": "x", "b": 1, "v": v} for v in "pq"]
    fileset.build(rows, "r.fs", key=["a:nocase", "b"], on_duplicate="all")
    reference = fileset.open("r.fs")
    assert (reference.get_all("X", 1), reference.get("x", 1)) == (rows, rows[0])


def test_as_of_takes_a_point_and_a_tolerance():
    fileset.build({"day": ["2024-03-01"], "rate": [1.5]}, "r.fs", as_of="day:date")
    rates = fileset.open("r.fs", tolerance=dt.timedelta(days=3))
    assert rates.get(at=dt.date(2024, 3, 4)) == {"day": "2024-03-01", "rate": 1.5}
    assert rates.get(at=dt.date(2024, 3, 5)) is None
    assert fileset.open("r.fs").get(at="2030-01-01")["rate"] == 1.5


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([1], pa.timestamp("ns")), "1970-01-01T00:00:00.000000001"),
        (pa.array([1], pa.timestamp("ns", "UTC")), "1970-01-01T00:00:00.000000001Z"),
        (pa.array([1], pa.time64("ns")), "00:00:00.000000001"),
        (pa.array([86_400], pa.time32("s")), "24:00:00"),
        (pa.array([1], pa.duration("ns")), "PT0.000000001S"),
        (pa.array([2**63 - 1], pa.timestamp("us")), "infinity"),
        (pa.array([1 - 2**31], pa.date32()), "-infinity"),
    ],
)
def test_a_value_that_python_cannot_hold_comes_whole_as_text(column, text):
    fileset.build(pa.table({"id": [1], "v": column}), "times.fs", key="id")
    assert fileset.open("times.fs").get(1)["v"] == text
