"""tests/scenarios.toml through the command, Python, Polars, DuckDB and each kind of C call.

FILESET_LIB names the C library.
"""

import ctypes as c
import json
import os
import sqlite3
import subprocess
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import UUID

import duckdb
import fileset
import polars as pl
import pyarrow as pa
import pytest
from command import BINARY, ROOT

TESTS = Path(__file__).parents[1]
LIBRARY = Path(
    os.environ.get("FILESET_LIB", ROOT / "target" / "debug" / "libfileset.so")
).absolute()
SCENARIOS = tomllib.loads((TESTS / "scenarios.toml").read_text())
BROKEN_RULES = {100: "DuplicateKey", 101: "BadValue", 102: "Miss", 103: "Guard"}


class BrokenRule(Exception):
    """Its arguments are the kind, where the front end tells it, and the message."""


def cells(csv):
    return [[cell or None for cell in line.split(",")] for line in csv.splitlines()]


def arrow(csv, types=()):
    """The last columns have `types`, or else all are text."""
    names, *rows = cells(csv)
    types = [pa.string()] * (len(names) - len(types)) + list(types)

    def column(place, wanted):
        texts = [row[place] for row in rows]
        if wanted == pa.uuid():
            return pa.array([text and UUID(text).bytes for text in texts], wanted)
        return pa.array(texts, pa.string()).cast(wanted)

    return pa.table([column(*each) for each in enumerate(types)], names)


def check_arrow(result, scenario):
    added = result.schema.types[len(cells(scenario["input"])[0]) :]
    assert list(map(str, added)) == scenario.get("types", ["string"] * len(added))
    assert result.to_pylist() == arrow(scenario["output"], added).to_pylist()


def command(scenario):
    def run(options, *arguments):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        done = subprocess.run([BINARY, *arguments, *flags], capture_output=True, check=False)
        if done.returncode == 1:
            raise BrokenRule(None, done.stderr.decode())
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run(scenario["build"], "build", "reference.csv", "-o", "r.fs")
    output = run(scenario["probe"], "probe", "r.fs", "input.csv")
    assert output == scenario["output"]


@contextmanager
def built_in_python(scenario):
    try:
        fileset.build(arrow(scenario["reference"]), "r.fs", **scenario["build"])
        yield fileset.open("r.fs")
    except fileset.RuleError as error:
        raise BrokenRule(type(error).__name__.removesuffix("Error"), str(error)) from None


def python(scenario):
    with built_in_python(scenario) as reference:
        check_arrow(reference.probe(arrow(scenario["input"]), **scenario["probe"]), scenario)


def polars_lazy(scenario):
    with built_in_python(scenario) as reference:
        rows = pl.LazyFrame(arrow(scenario["input"]))
        result = reference.probe(rows, **scenario["probe"]).collect().to_arrow()
    # Polars has one type of text, and keeps a UUID as bytes.
    plain = {pa.large_string(): pa.string(), pa.large_binary(): pa.uuid()}
    plain = [(it.name, plain.get(it.type, it.type)) for it in result.schema]
    check_arrow(result.cast(pa.schema(plain)), scenario)


def duckdb_function(scenario):
    rows, options = cells(scenario["input"])[1:], scenario["probe"]
    with built_in_python(scenario) as reference, duckdb.connect() as db:
        db.sql("SET arrow_lossless_conversion = true")
        stage = fileset.duckdb.register(db, "look_up", reference, all=True, **options)
        arguments = ", ".join(f'"{name}"' for name in stage._open().input_names)
        db.register("input", arrow(scenario["input"]))
        try:
            found = db.sql(f"SELECT look_up({arguments}) FROM input").to_arrow_table().column(0)
        except duckdb.InvalidInputException as error:
            raise BrokenRule(None, str(error)) from None
    types = [{pa.bool8(): pa.bool_()}.get(it.type, it.type) for it in found.type.value_type]
    expected = [list(row.values()) for row in arrow(scenario["output"], types).to_pylist()]
    # Here a miss gives no row, unless an option gives it values.
    misses = [] if "source_column" in options else scenario.get("misses", [])
    result = [
        row + list(it.values())
        for row, matches in zip(rows, found.to_pylist(), strict=True)
        for it in matches
    ]
    kept = [row for number, row in enumerate(expected, 1) if number not in misses]
    assert result == kept


class Value(c.Structure):
    _fields_ = [("text", c.c_char_p), ("length", c.c_size_t)]


class Rows(c.Structure):
    _fields_ = [("rows", c.c_size_t), ("columns", c.c_size_t), ("values", c.POINTER(Value))]


def function(name, result):
    return c.CFUNCTYPE(result)((f"fileset_{name}", c.CDLL(str(LIBRARY))))


def call(name, *arguments):
    texts = (json.dumps(each) if isinstance(each, dict) else each for each in arguments)
    status = function(name, c.c_int)(*(it.encode() if isinstance(it, str) else it for it in texts))
    message = function("error", c.c_char_p)().decode()
    if status in BROKEN_RULES:
        raise BrokenRule(BROKEN_RULES[status], message)
    assert status == 0, message


@contextmanager
def opened(name, close, *arguments):
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    try:
        yield handle
    finally:
        function(close, None)(handle)


def strings(texts):
    array = (c.c_char_p * len(texts))(*(text and text.encode() for text in texts))
    return array, c.c_size_t(len(texts))


def get(cursor, values, at=None):
    found = Rows()
    call("get", cursor, *strings(values), at, c.byref(found))
    texts = [
        each.text and each.text.decode() for each in found.values[: found.rows * found.columns]
    ]
    return [texts[row * found.columns :][: found.columns] for row in range(found.rows)]


def exported(csv):
    stream = (c.c_void_p * 5)()
    arrow(csv).to_reader()._export_to_c(c.addressof(stream))
    return stream


def c_streams(scenario):
    call("build_arrow", exported(scenario["reference"]), "r.fs", scenario["build"], None)
    stream, run = exported(scenario["input"]), c.c_void_p()
    with opened("open", "close", "r.fs", scenario["probe"]) as stage:
        call("probe", stage, stream, stream, c.byref(run))
    try:
        result = pa.RecordBatchReader._import_from_c(c.addressof(stream)).read_all()
    finally:
        call("finish", run, None)
    check_arrow(result, scenario)


def c_stage_cursor(scenario):
    call("build", "reference.csv", "r.fs", scenario["build"], None)
    names, *rows = cells(scenario["input"])
    with (
        opened("open", "close", "r.fs", scenario["probe"]) as stage,
        opened("stage_cursor", "cursor_close", stage, *strings(names)) as cursor,
    ):
        result = [row + added for row in rows for added in get(cursor, row)]
    assert result == cells(scenario["output"])[1:]


def c_key_cursor(scenario):
    call("build", "reference.csv", "r.fs", scenario["build"], None)
    (names, *rows), options = cells(scenario["input"]), dict(scenario["probe"])
    on = [item.partition("=")[0] for item in options.pop("on", "").split(",") if item]
    at, result = options.pop("at", None), []
    with opened("cursor_open", "cursor_close", "r.fs", options) as cursor:
        for row in rows:
            named = dict(zip(names, row, strict=True))
            matches = get(cursor, [named[name] for name in on], named.get(at))
            result += [row + added for added in matches]
    # Here a miss gives no row, unless it has a default.
    expected = enumerate(cells(scenario["output"])[1:], 1)
    assert result == [row for number, row in expected if number not in scenario.get("misses", [])]


CASES = [
    pytest.param(front_end, scenario, id=f"{front_end.__name__}-{name}")
    for front_end in [
        command,
        python,
        polars_lazy,
        duckdb_function,
        c_streams,
        c_stage_cursor,
        c_key_cursor,
    ]
    for name, scenario in SCENARIOS.items()
    # A key's values alone leave no column for `when` to test, or for `let` to read.
    if not (front_end is c_key_cursor and {"when", "let"} & set(scenario["probe"]))
    # A function sees rows in no order, and refuses to number them.
    if not (front_end is duckdb_function and "mint" in scenario["probe"])
]


@pytest.mark.parametrize(("front_end", "scenario"), CASES)
def test_scenario(front_end, scenario):
    for name in ["reference", "input"]:
        Path(f"{name}.csv").write_text(scenario[name])
    with closing(sqlite3.connect("database.db")) as database:
        database.executescript(scenario.get("database", ""))
    if "error" not in scenario:
        return front_end(scenario)
    with pytest.raises(BrokenRule) as raised:
        front_end(scenario)
    (kind, message), (wanted_kind, words) = raised.value.args, scenario["error"]
    assert kind in (wanted_kind, None)
    assert words in message
