"""Delimited text as Python's csv module writes it, with and without an escape character."""

import csv
import json
import random
import subprocess

import pytest
from command import BINARY

ESCAPE = ["--escape", "\\"]


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    ("dialect", "flags"),
    [
        ({}, ["--quote", '"']),
        ({"escapechar": "\\"}, ESCAPE),
        ({"escapechar": "\\", "doublequote": False}, ESCAPE),
        ({"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}, ESCAPE),
        ({"escapechar": "\\", "quoting": csv.QUOTE_NONE}, [*ESCAPE, "--quote", "none"]),
        ({"escapechar": "!", "quotechar": "'"}, ["--escape", "!", "--quote", "'"]),
    ],
)
def test_values_come_back_as_they_were_written(tmp_path, delimiter, dialect, flags):
    chance = random.Random(12)
    alphabet = "aNnt\\\\\\!\"', \t\n"

    def value():
        return "".join(chance.choices(alphabet, k=chance.randint(0, 6)))

    rows = [{"a": value(), "id": str(number), "b": value()} for number in range(40_000)]
    path, reference = tmp_path / "in.txt", tmp_path / "ref.csv"
    reference.write_text("id\n0\n")
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter, lineterminator="\n", **dialect)
        writer.writeheader()
        writer.writerows(rows)

    probe = [BINARY, "probe", reference, path, "--on", "id", *flags, "--format"]
    found = json.loads(subprocess.check_output([*probe, "json"]))
    assert [{name: text or "" for name, text in row.items()} for row in found] == rows
    passed = subprocess.check_output([*probe, "csv"], text=True)
    assert list(csv.DictReader(passed.splitlines(keepends=True))) == rows
