"""`--let` against DuckDB, on seeded random rows."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import run

ROWS = 1500
ASCII = "aaabB-, \t01_"
LETTERS = ASCII + "éÉßİıǅᾳΣς日本😀٣\u0301\u00a0\u3000"
REPEATED_HOUR = int(dt.datetime(2024, 10, 27, tzinfo=dt.UTC).timestamp()) // 3600
"""Paris has this hour twice, and DuckDB truncates the first to the second, which is later."""
PARTS = "microsecond millisecond second minute hour day week month quarter year decade century"

TEXT = [
    *("s || m || 'é'", "upper(s)", "lower(s)", "coalesce(s, m, '-')", "nullif(s, m)"),
    *("substr(s, i)", "substr(s, i, j)", "substr(s, 2, 3)", "substring(s from 2 for 1)"),
    *("left(s, 3)", "left(s, 0)", "right(s, 3)", "right(s, 0)", "substr(s, 4)", "substr(s, 1, 0)"),
    *("substr(s, -3, 2)", "substr(s, 0, 2)", "substr(s, 3, -2)", "left(s, -2)", "'é' || s"),
    *("left(s, i)", "right(s, i)", "lpad(s, i, m || '0')", "lpad(s, 8, '0')"),
    *("trim(s)", "ltrim(s)", "rtrim(s)", "trim(s, m)", "ltrim(s, 'a0')", "rtrim(s, m)"),
    *("trim(leading 'a' from s)", "replace(s, m, 'xé')", "replace(s, 'aa', m)"),
    *("split_part(s, m, i)", "split_part(s, ',', 2)", "split_part(s, 'aa', -1)"),
    *(r"regexp_extract(s, '\w+')", r"regexp_extract(s, '(\d)|([^\sa]+)', 2)"),
    *(r"regexp_extract(s, '\D.', 0)", "regexp_extract(s, 'É|b+', 0, 'i')"),
    *("upper(null)", "s || null", "coalesce(null, s)", "nullif(s, null)", "'it''s'"),
    *("upper(u.name) || u.at.n", "lower(trim(left(coalesce(nullif(s, ''), m), 4)))"),
]
NUMBERS = [
    *("cast(f as int)", "cast(n as bigint)", "n::decimal(9, 1)", "cast(f as decimal(12, 2))"),
    *("cast(i as double)", "cast(n as double)", "cast(i as boolean)", "cast(n as boolean)"),
    *("i || '/' || n || '/' || b", "cast(f as text)", "cast(wide as text)", "cast(b as int)"),
    *("coalesce(i, j, -1)", "coalesce(i, n)", "coalesce(f, i)", "nullif(i, j)", "nullif(i, 1.0)"),
    *("cast(cast(i as text) as int)", "cast(cast(n as text) as decimal(9, 3))", "-2.50", "true"),
]
TIMES = [
    *("date(t)", "date(z)", "date(t::text)", "cast(d as timestamp)", "cast(z as timestamp)"),
    *("cast(t as time)", "t::time::text", "t::text", "z::text", "d || ''", "t::text::timestamp"),
    *("date(d::text)", "d::text::timestamp", "date_trunc('hour', t::text::timestamp)"),
    *("epoch_ms(t)", "epoch_ms(z)", "epoch_ms(d)", "epoch_ms(millis)", "coalesce(t, d)"),
    *("coalesce(d, date '2000-01-01')", "nullif(date_trunc('year', d), '2024-01-01')"),
    *(f"date_trunc('{part}', {column})" for part in PARTS.split() for column in "tzd"),
]


def rows(seed, letters):
    rng = random.Random(seed)

    def column(make, kind):
        return pa.array([None if rng.random() < 0.1 else make() for _ in range(ROWS)], kind)

    def text(most):
        return lambda: "".join(rng.choices(letters, k=rng.randint(0, most)))

    def between(limit):
        return lambda: rng.randint(-limit, limit)

    def member():
        return {"name": text(3)(), "at": rng.choice([None, {"n": None}, {"n": between(9)()}])}

    def recent():
        micros = rng.randint(1_700_000_000 * 10**6, 1_740_000_000 * 10**6)
        return recent() if micros // (3600 * 10**6) == REPEATED_HOUR else micros

    def day():
        return dt.date(2024, 1, 1) + dt.timedelta(between(30_000)() // rng.choice([1, 50]))

    inner = pa.struct([("n", pa.int64())])
    return pa.table(
        {
            "id": range(ROWS),
            "s": column(text(10), rng.choice([pa.string(), pa.large_string()])),
            "m": column(text(2), pa.string()),
            "i": column(between(12), pa.int32()),
            "j": column(between(12), pa.int64()),
            "f": column(lambda: between(4000)() / 8, pa.float64()),
            "wide": column(lambda: rng.random() * 10.0 ** between(25)(), pa.float64()),
            "n": column(lambda: Decimal(between(999)() * 5).scaleb(-2), pa.decimal128(7, 2)),
            "b": column(lambda: rng.random() < 0.5, pa.bool_()),
            "d": column(day, pa.date32()),
            "t": column(between(4 * 10**15), pa.timestamp("us")),
            "z": column(recent, pa.timestamp("us", "UTC")),
            "millis": column(between(4 * 10**12), pa.int64()),
            "u": column(member, pa.struct([("name", pa.string()), ("at", inner)])),
        }
    )


def check(table, expressions, zone=None):
    pq.write_table(table, "in.parquet")
    flags = [f"--let=e{at}={text}" for at, text in enumerate(expressions)]
    flags += [f"--timezone={zone}"] if zone else []
    run("build", "in.parquet", "-o", "r.fs", "--key", "id", "--select", "id", *flags)
    run("dump", "r.fs", "-o", "out.parquet")
    with duckdb.connect() as duck:
        duck.execute(f"SET TimeZone = '{zone or 'UTC'}'")
        duck.execute("CREATE TABLE own AS FROM 'out.parquet'")
        for at, text in enumerate(expressions):
            wrong = duck.execute(
                f"""SELECT id, e{at}::text, ({text})::text FROM 'in.parquet' LEFT JOIN own USING (id)
                WHERE e{at} IS DISTINCT FROM ({text})
                OR typeof({text}) != '"NULL"'
                    AND (typeof(e{at}) = 'VARCHAR') != (typeof({text}) = 'VARCHAR')
                LIMIT 3"""
            ).fetchall()
            assert wrong == [], (text, table.slice(wrong[0][0], 1).to_pylist())


@pytest.mark.parametrize(("seed", "letters"), [(1, ASCII), (2, LETTERS), (3, LETTERS)])
def test_text_functions(seed, letters):
    check(rows(seed, letters), TEXT)


def test_numbers():
    check(rows(4, ASCII), NUMBERS)


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Asia/Kolkata"])
def test_dates_and_times(zone):
    check(rows(5, ASCII), TIMES, zone)


def test_every_letter_of_the_main_scripts_changes_case_as_in_duckdb():
    codes = [*range(1, 0x180), *range(0x370, 0x590), *range(0x1E00, 0x2000), *range(0xFB00, 0xFB18)]
    check(pa.table({"id": codes, "s": list(map(chr, codes))}), ["upper(s)", "lower(s)", "trim(s)"])
