"""The independent reader, tools/read_fileset, on the golden filesets."""

import json
import runpy
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "formats" / "golden"
TOOL = ROOT / "tools" / "read_fileset"
READER = runpy.run_path(str(TOOL))


def cases(version):
    return sorted(f"{version}/{path.stem}" for path in GOLDEN.glob(f"{version}/*.arrow"))


@cache
def opened(case):
    return READER["open_fileset"](str(GOLDEN / case.replace("@", ".fs@")))


def marks(case):
    """For each layer, every mark of its slots."""
    return [
        {slot.marks for part in layer for run in part.all_runs() for slot in run.slots}
        for layer in opened(case).layers
    ]


@pytest.mark.parametrize("case", cases(1) + cases(2))
def test_rows_and_lookups_equal_the_source(case):
    fileset, expected = opened(case), pa.ipc.open_file(GOLDEN / f"{case}.arrow").read_all()
    rows = expected.to_pylist()
    assert fileset.schema.types == expected.schema.types
    # repr tells -0.0 from 0.0, and 1 from True.
    assert repr(sorted(fileset.rows(), key=lambda row: row["n"])) == repr(rows)
    if fileset.root["version"] == 1:
        return
    numbered = {row["n"]: row for row in rows}
    for lookup in json.loads((GOLDEN / f"{case}.json").read_text()):
        found = fileset.get(lookup["key"], lookup["at"])
        assert found == [numbered[n] for n in lookup["rows"]], lookup


@pytest.mark.parametrize(("version", "key_types"), [(1, 9), (2, 12)])
def test_the_golden_filesets_match_in_every_way(version, key_types):
    roots = [opened(case).root for case in cases(version)]
    assert {root["version"] for root in roots} == {version}
    assert {part["type"] for root in roots for part in root["key"]} == set(range(1, key_types + 1))
    assert {part["rules"] for root in roots for part in root["key"]} == set(range(5))
    assert {root["matching"] for root in roots} == set(range(4))
    assert {root["on_duplicate"] for root in roots} == set(range(6))
    key, few, many, *_ = opened(f"{version}/codings@2").root["codings"]
    assert key["key_part"] and 0 < len(few["word_ends"]) <= 127 < len(many["word_ends"])
    assert len(opened(f"{version}/partitions@1").root["layers"][0]["partitions"]) > 1
    for shape in ("single", "group", "ordered"):
        [top] = opened(f"{version}/layers-{shape}@3").root["layers"][1]["partitions"]
        assert top["keys"] > top["rows"] > 0


def test_the_golden_filesets_use_every_part_of_format_1():
    assert opened("1/codings@2").root["codings"][3]["symbols"]
    assert opened("1/overflow@1").root["layers"][0]["partitions"][0]["overflow_buckets"] > 1
    far = opened("1/far@1")
    partition = READER["Format1Partition"](*next(far.files(far.root["layers"][0])))
    assert b"\xff\xff" in partition.bucket(0)[24:56]


def test_the_golden_filesets_use_every_part_of_format_2():
    profiles = [layer["profile"] for case in cases(2) for layer in opened(case).root["layers"]]
    # Ends of four bytes take thousands of columns.
    assert {profile["end_bytes"] for profile in profiles} == {1, 2}
    for flag in ("nulls", "sames"):
        assert {field[flag] for profile in profiles for field in profile["fields"]} == {1, 2, 3}
    [[heap]] = opened("2/heap@1").layers
    assert heap.profile["has_heap"] and heap.profile["slot_bytes"] < len("rare" * 25)
    for case in ("2/crowded@1", "2/crowded-group@1"):
        placed, crowded, _ = opened(case).layers[0][0].line(0)
        assert placed and crowded
    assert len(opened("2/tree@1").layers[0][0].find(b"").slots) > 16 * 16
    tombstone, copy, idle, followed = 1, 2, 4, 8
    assert opened("2/fences@1").root["layers"][0]["fences"]
    assert (
        opened("2/fences@1").layers[0][1].find(b"").slots[1].first
        < (opened("2/fences@1").root["layers"][0]["fences"][0])
    )
    assert idle in marks("2/history-last@1")[0]
    assert {tombstone, copy} <= marks("2/patch-last@3")[1]
    assert copy | followed in marks("2/patch-all@3")[1]
    assert copy in marks("2/patch-as-of@3")[1]
    assert len(opened("2/widened@2").layers) == 2


@pytest.mark.parametrize("name", ["1/as-of", "2/as-of"])
def test_the_reader_notices_a_change_to_any_byte(tmp_path, name):
    folder = shutil.copytree(GOLDEN / f"{name}.fs", tmp_path / "copy.fs")
    for path in folder.iterdir():
        sound = path.read_bytes()
        for at, byte in enumerate(sound):
            path.write_bytes(sound[:at] + bytes([byte ^ 1]) + sound[at + 1 :])
            with pytest.raises(READER["Damage"]):
                READER["open_fileset"](str(folder)).rows()
        path.write_bytes(sound)


def test_a_lookup_checks_what_it_reads_without_the_digest(tmp_path):
    folder = shutil.copytree(GOLDEN / "2" / "key-bool.fs", tmp_path / "copy.fs")
    [path] = folder.glob("*.partition")
    sound = path.read_bytes()
    # The line, and the one slot.
    for at in (*range(64), *range(192, len(sound) - 64)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        with pytest.raises(READER["Damage"]):
            READER["open_fileset"](str(folder)).get(["true"])


def test_the_command_reads_the_current_generation():
    command = [sys.executable, TOOL, GOLDEN / "2" / "rolled-back.fs", "1"]
    assert subprocess.check_output(command) == b'{"k": 1, "n": 0}\n'
