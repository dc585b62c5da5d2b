"""Rejects of typed input give what their rows would have, whatever format kept them."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from command import run
from pyarrow import feather

MOMENTS = [dt.datetime(2024, 10, 27, 0, 30, 0, 5000), dt.datetime(1, 1, 2)]
SPANS = [dt.timedelta(0), dt.timedelta(days=-3, milliseconds=5), dt.timedelta(seconds=90)]
TEXTS = ["", " 007 ", 'a,"b"\r\n\tü', "null", "{}"]
PLACE = pa.struct([("id", pa.binary()), ("tags", pa.list_(pa.string())), ("at", pa.date32())])
COLUMNS = [
    (pa.bool_(), [True, False]),
    (pa.int8(), [-128, 0]),
    (pa.uint64(), [2**64 - 1]),
    (pa.float32(), [0.1, float("inf"), 1e-45]),
    (pa.float64(), [-0.0, 1e300, 5e-324, float("-inf"), float("nan"), 1 / 3]),
    (pa.decimal128(38, 10), [Decimal("-1.5")]),
    (pa.decimal256(60, 0), [Decimal(10**55)]),
    (pa.string(), TEXTS),
    (pa.large_string(), TEXTS),
    (pa.string_view(), TEXTS),
    (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    (pa.binary(), [b"", b"\0\xff"]),
    (pa.binary(16), [b"0123456789abcdef"]),
    (pa.uuid(), [uuid.UUID(int=7).bytes]),
    (pa.json_(), ['{"a":[1]}', '"text"', "1.10"]),
    (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
    (pa.date64(), [dt.date(1969, 12, 31)]),
    (pa.time32("s"), [dt.time(23, 59, 59)]),
    (pa.time64("ns"), [1, 86_399_999_999_999]),
    (pa.timestamp("ms"), MOMENTS),
    (pa.timestamp("ns", "UTC"), [-1, 2**62]),
    (pa.timestamp("us", "Europe/Berlin"), [MOMENTS[0], dt.datetime(1950, 1, 1)]),
    (pa.duration("ms"), SPANS),
    (pa.duration("ns"), [-1, 2**62]),
    (pa.month_day_nano_interval(), [(0, 0, 0), (14, -2, 3_600_000_000_005), (0, 0, -5)]),
    (pa.null(), []),
    (pa.list_(pa.int32()), [[], [1, None]]),
    (pa.large_list(pa.list_(pa.float64())), [[[float("inf")], None]]),
    (pa.list_(pa.string(), 2), [["]", None]]),
    (pa.map_(pa.int32(), pa.string()), [[], [(1, "a"), (2, None)]]),
    (PLACE, [{"id": b"\xab", "tags": TEXTS, "at": dt.date(2024, 3, 1)}, {}]),
]


def probe(*arguments, **options):
    run("probe", "ref.csv", "--key", "k", *arguments, text=False, **options)


@pytest.mark.parametrize("name", ["r.csv", "r.tsv.gz", "r.jsonl", "r.json"])
def test_text_rejects_come_back_in_their_types(name):
    rows = {"k": pa.array([9] * 7)}
    for at, (kind, values) in enumerate(COLUMNS):
        padded = values + [None] * (7 - len(values))
        stored = getattr(kind, "storage_type", kind)
        rows[f"c{at}"] = pa.array(padded, stored).cast(kind)
    feather.write_feather(pa.table(rows), "in.arrow")
    Path("ref.csv").write_text("k,v\n1,a\n")
    probe("in.arrow", "--rejects", name, "-o", "none.arrow")
    Path("ref.csv").write_text("k,v\n9,z\n")
    probe("in.arrow", "-o", "first.arrow")
    probe(name, "-o", "named.arrow")
    probe("-o", "piped.arrow", input=Path(name).read_bytes())

    first = feather.read_table("first.arrow")
    for output in ("named.arrow", "piped.arrow"):
        again = feather.read_table(output)
        assert again.schema == first.schema
        for ours, wanted in zip(again.columns, first.columns, strict=True):
            # A NaN equals nothing, and dictionaries may differ in their order.
            assert ours.equals(wanted) or repr(ours.to_pylist()) == repr(wanted.to_pylist())
