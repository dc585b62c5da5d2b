"""The CSV reader against csv-spectrum, Max Ogden's test files (BSD-2-Clause), fetched from npm."""

import json
import shutil
import subprocess

import pytest
from command import BINARY

# location_coordinates is left out: its expected values are not those of its CSV file.
CASES = [
    "comma_in_quotes",
    "empty",
    "empty_crlf",
    "escaped_quotes",
    "json",
    "newlines",
    "newlines_crlf",
    "quotes_and_newlines",
    "simple",
    "simple_crlf",
    "utf8",
]


@pytest.fixture(scope="module")
def spectrum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csv-spectrum")
    subprocess.run(["npm", "pack", "--silent", "csv-spectrum@2.0.0"], cwd=folder, check=True)
    [archive] = folder.glob("*.tgz")
    shutil.unpack_archive(archive, folder, filter="data")
    return folder / "package"


def records(*arguments):
    output = subprocess.check_output([BINARY, *arguments, "--format", "json"])
    return [{name: value or "" for name, value in row.items()} for row in json.loads(output)]


@pytest.mark.parametrize("case", CASES)
def test_a_case_reads_as_expected_as_source_and_as_input(spectrum, case, tmp_path):
    path = spectrum / "csvs" / f"{case}.csv"
    expected = json.loads((spectrum / "json" / f"{case}.json").read_text(encoding="utf-8"))
    key = next(iter(expected[0]))
    fileset = tmp_path / "case.fs"
    subprocess.run([BINARY, "build", path, "-o", fileset, "--key", key], check=True)

    dumped = records("dump", fileset)
    assert sorted(dumped, key=json.dumps) == sorted(expected, key=json.dumps)
    probed = records("probe", fileset, path)
    assert [{name: row[name] for name in expected[0]} for row in probed] == expected
