"""A fileset as a SQL function."""

import datetime as dt
from pathlib import Path

import duckdb
import fileset
import pytest
from fileset.duckdb import register, unregister


@pytest.fixture
def db():
    with duckdb.connect() as connection:
        yield connection


def test_it_equals_duckdbs_own_join(db):
    db.sql("""CREATE TABLE r AS SELECT range * 3 AS id, 'n' || range AS name, [range] AS tags,
        {'x': range / 4} AS place, (range / 8)::DECIMAL(9, 3) AS price FROM range(20000)""")
    db.sql("CREATE TABLE o AS SELECT nullif(range * 7 % 70000, 21)::INT AS who FROM range(300000)")
    fileset.build(db.table("r").to_arrow_table(), "r.fs", key="id")
    register(db, "customer", "r.fs")
    ours = "SELECT o.rowid, unnest(customer(who)), customer(who) IS NULL FROM o"
    joined = "SELECT o.rowid, r.* EXCLUDE (id), id IS NULL FROM o LEFT JOIN r ON who = id"
    assert db.sql(ours).types == db.sql(joined).types
    assert db.sql(f"SELECT count(*) FROM ({ours})").fetchall() == [(300_000,)]
    assert db.sql(f"{ours} EXCEPT {joined}").fetchall() == []


def test_a_key_may_have_any_type_that_spells_it(db, customers):
    register(db, "customer", customers, select="name")
    keys = ["7", "7::UTINYINT", "7::HUGEINT", "7.0", "7::DOUBLE", "'007'", "7.5", "NULL"]
    (found,) = db.sql("SELECT " + ", ".join(f"customer({key}).name" for key in keys)).fetchall()
    assert found == ("Acme",) * 6 + (None, None)
    with pytest.raises(duckdb.Error, match='"seven"'):
        db.sql("SELECT customer('seven')").fetchall()
    with pytest.raises(duckdb.BinderException):
        db.sql("SELECT customer(1, 2)")


@pytest.mark.parametrize("lossless", [False, True])
def test_no_key_is_taken_for_another_on_its_way_to_arrow(db, lossless):
    keys = [
        *(f"({number})::HUGEINT" for number in (-1, 10**37)),
        *(f"{number}::UHUGEINT" for number in (5, 2**127, 2**128 - 1)),
        *(f"'{10**50}'::BIGNUM", "'0101'::BIT", "true", "'b'::ENUM('a', 'b')", "6::VARIANT"),
        *("TIME '10:00:00'", "TIMETZ '10:00:00+02'", "union_value(n := 7)"),
        "UUID '80000000-0000-0000-0000-000000000001'",
    ]
    (texts,) = db.sql("SELECT " + ", ".join(f"({key})::VARCHAR" for key in keys)).fetchall()
    fileset.build({"id": texts, "v": keys}, "r.fs", key="id")
    fileset.build({"n": [-1, 5], "b": [b"x", b"x"], "v": [1, 2]}, "pairs.fs", key="n,b")
    register(db, "f", "r.fs")
    register(db, "pair", "pairs.fs")
    db.execute(f"SET arrow_lossless_conversion = {lossless}")
    for key in keys:
        assert db.sql(f"SELECT f({key}).v").fetchall() == [(key,)]
    numbers = f"(VALUES (5::UHUGEINT), (NULL), ({2**128 - 1}::UHUGEINT)) AS t(n)"
    assert db.sql(f"SELECT pair(n, 'x'::BLOB).v FROM {numbers}").fetchall() == [
        (2,),
        (None,),
        (None,),
    ]
    with pytest.raises(duckdb.Error, match="(?i)interval"):
        db.sql("SELECT f(to_hours(3000000))").fetchall()


def test_another_cursor_refuses_only_what_may_be_garbled(db):
    fileset.build({"id": [-1], "v": ["unknown"]}, "r.fs", key="id")
    register(db, "f", "r.fs")
    other = db.cursor()
    assert other.execute("SELECT f(?).v", [-1]).fetchall() == [("unknown",)]
    for key in (f"{2**128 - 1}::UHUGEINT", "'01'::BIT", "TIMETZ '10:00:00+02'"):
        with pytest.raises(duckdb.Error, match="this cursor"):
            other.sql(f"SELECT f({key})").fetchall()


def test_a_function_can_be_replaced_and_removed(db, customers):
    register(db, "f", customers, select="id")
    register(db, "f", customers, select="name")
    db.execute("CREATE VIEW v AS SELECT f(7)")
    assert db.cursor().sql("FROM v").fetchall() == [({"name": "Acme"},)]
    unregister(db, "f")
    with pytest.raises(duckdb.CatalogException):
        db.sql("SELECT f(7)")


def test_a_database_file_keeps_nothing_of_the_function(customers):
    duckdb.connect("kept.db").close()
    with duckdb.connect("kept.db", read_only=True) as db:
        register(db, "The customer", customers)
        assert db.execute('SELECT "The customer"(?).name', [7]).fetchall() == [("Acme",)]


def test_the_keys_parts_come_first_and_then_the_point(db):
    days = [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]
    rows = {"day": days, "b": [1, 1], "a": ["x", "x"], "rate": [1.5, 2.5]}
    fileset.build(rows, "r.fs", key="a,b", as_of="day:date")
    register(db, "rate", "r.fs", select="rate")
    query = "SELECT rate('x', 1, DATE '2024-01-31').rate, rate('x', 1, '2023-01-01')"
    assert db.sql(query).fetchall() == [(1.5, None)]
    Path("bands.csv").write_text("low,high,band\n0,10,small\n")
    register(db, "band", "bands.csv", range="low:int,high:int", select="band", default="band=big")
    assert db.sql("SELECT band(9).band, band(10).band").fetchall() == [("small", "big")]


def test_a_key_column_can_be_selected_under_its_own_name(db, customers):
    register(db, "customer", customers, select="id,name")
    assert db.sql("SELECT customer('07')").fetchall() == [({"id": 7, "name": "Acme"},)]


def test_a_fileset_of_keys_alone_tells_members(db):
    fileset.build({"id": [1]}, "r.fs", key="id")
    register(db, "member", "r.fs")
    assert db.sql("SELECT member(1) IS NULL, member(2) IS NULL").fetchall() == [(False, True)]


def test_several_matches_are_a_list_or_an_error(db):
    fileset.build({"id": [1, 2, 1], "v": ["a", "b", "c"]}, "r.fs", key="id", on_duplicate="all")
    register(db, "one", "r.fs")
    register(db, "every", "r.fs", all=True)
    assert db.sql("SELECT one(2).v, every(1), every(3)").fetchall() == [
        ("b", [{"v": "a"}, {"v": "c"}], [])
    ]
    with pytest.raises(duckdb.Error, match="all=True"):
        db.sql("SELECT one(1)").fetchall()


def test_the_generation_stays_until_it_is_told_to_move(db, customers):
    stage = register(db, "customer", "customers.fs")
    register(db, "newest", "customers.fs", reload=True)
    db.sql("PREPARE both_names AS SELECT customer(7).name, newest(7).name")
    fileset.update("customers.fs", {"id": [7], "name": ["New"], "limit": [0]})
    assert db.sql("EXECUTE both_names").fetchall() == [("Acme", "New")]
    assert stage.reload()
    assert db.sql("SELECT customer(7).name").fetchall() == [("New",)]


def test_misses_go_to_the_fallback_together(db, customers):
    def fetch(keys):
        return [{"id": key, "name": f"one of {len(keys)}"} for key in keys["id"]]

    register(db, "customer", "customers.fs", select="name", fallback=fetch)
    names = db.sql("SELECT DISTINCT customer(range).name FROM range(10) ORDER BY 1").fetchall()
    assert names == [("Acme",), ("one of 9",)]


@pytest.mark.parametrize(
    "options",
    [
        {"rejects": "no.csv"},
        {"max_miss_rate": 5},
        {"mint": "limit"},
        {"on_hit": "drop"},
        {"let": {"id": "1"}},
    ],
)
def test_options_that_a_function_cannot_honour_are_refused(db, customers, options):
    with pytest.raises(fileset.UsageError, match="whole input|input order|IS NULL|no argument"):
        register(db, "customer", "customers.fs", **options)
