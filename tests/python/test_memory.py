"""The heap stays within --memory, for data several times larger. Needs a release build."""

import os
import subprocess
from pathlib import Path

import duckdb
import pytest

TARGET = Path(__file__).parents[2] / "target"
BINARY = Path(os.environ.get("FILESET_BIN", TARGET / "release" / "fileset")).absolute()
ROWS = 2_000_000
LIMITS = ["prlimit", f"--data={192 << 20}", "--nofile=1024"]
BOUNDED = ["--memory", "64M", "--threads", "2"]


def fileset(folder, *arguments, limited=True, **options):
    command = [*LIMITS, BINARY, *arguments, *BOUNDED] if limited else [BINARY, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr.decode()


def write(path, query):
    duckdb.sql(f"COPY ({query}) TO '{path}'")


def digest(path, columns):
    """The rows, and a sum that depends on their order."""
    rows = f"SELECT row_number() OVER () AS place, * FROM read_csv('{path}', all_varchar = true)"
    return duckdb.sql(f"SELECT count(*), sum(hash(place, {columns})) FROM ({rows})").fetchall()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    noise = "md5(i::TEXT) || sha256(i::TEXT)"
    skewed = "CASE WHEN i % 2 = 0 THEN 0 ELSE i END"
    write(
        folder / "ref.csv", f"SELECT i AS id, {skewed} AS k, {noise} AS v FROM range({ROWS}) t(i)"
    )
    wanted = f"SELECT n, n * 7919 % {ROWS + ROWS // 10} AS i FROM range({ROWS}) t(n)"
    write(folder / "in.csv", f"SELECT n, i AS id FROM ({wanted}) ORDER BY n")
    joined = f"SELECT n, i AS id, CASE WHEN i < {ROWS} THEN {noise} END AS v FROM ({wanted})"
    write(folder / "expected.csv", f"{joined} ORDER BY n")
    with subprocess.Popen(["cat", folder / "ref.csv"], stdout=subprocess.PIPE) as pipe:
        fileset(folder, "build", "-o", "ref.fs", "--key", "id:int", stdin=pipe.stdout)
    return folder


def assert_joined(folder, reference, *flags, **options):
    arguments = ["probe", reference, "in.csv", "--select", "v", "-o", "out.csv", *flags]
    fileset(folder, *arguments, **options)
    assert digest(folder / "out.csv", "n, id, v") == digest(folder / "expected.csv", "n, id, v")


def test_a_probe_needs_no_temporary_folder(folder):
    assert_joined(folder, "ref.fs", env={"TMPDIR": "/nonexistent", "PATH": os.environ["PATH"]})


def test_keys_in_hash_order_build_in_bounded_memory(folder):
    fileset(folder, "dump", "ref.fs", "-o", "dumped.csv")
    fileset(folder, "build", "dumped.csv", "-o", "again.fs", "--key", "id:int")
    assert_joined(folder, "again.fs")


def test_a_large_plain_reference_leaves_nothing_behind(folder, tmp_path):
    assert_joined(folder, "ref.csv", "--key", "id:int", env=os.environ | {"TMPDIR": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []


def test_a_sweep_gives_the_same_rows(folder):
    # A heap that may take all of the machine leaves no page cache, so the fileset is swept.
    assert_joined(folder, "ref.fs", "--memory", "1000TB", limited=False)


def test_one_key_with_half_the_rows_fans_out_in_bounded_memory(folder):
    fileset(folder, "build", "ref.csv", "-o", "all.fs", "--key", "k", "--on-duplicate", "all")
    fileset(folder, "probe", "all.fs", "-o", "out.csv", input=b"k\n0\n0\n")
    evens = f"SELECT i AS id FROM range(2) a(turn), range(0, {ROWS}, 2) t(i) ORDER BY turn, i"
    write(folder / "evens.csv", evens)
    assert digest(folder / "out.csv", "id") == digest(folder / "evens.csv", "id")


def test_ranges_with_no_key_build_in_bounded_memory(folder):
    fileset(folder, "build", "ref.csv", "-o", "as-of.fs", "--as-of", "id:int")
    assert_joined(folder, "as-of.fs", "--at", "id", "--tolerance", "0")


def test_wide_rows_build_and_probe_in_bounded_memory(tmp_path):
    wide = "SELECT i AS id, repeat(md5(i::TEXT), 8000) AS v FROM range(1000) t(i)"
    write(tmp_path / "wide.csv", wide)
    write(tmp_path / "in.csv", "SELECT i AS id FROM range(1000) t(i)")
    fileset(tmp_path, "build", "wide.csv", "-o", "wide.fs", "--key", "id")
    fileset(tmp_path, "probe", "wide.fs", "in.csv", "-o", "out.csv")
    assert digest(tmp_path / "out.csv", "id, v") == digest(tmp_path / "wide.csv", "id, v")


def test_many_small_parquet_files_need_few_descriptors_and_make_one_row_group(tmp_path):
    write(tmp_path / "one.parquet", "SELECT 1 AS id, 'a' AS v")
    (tmp_path / "in").mkdir()
    for number in range(3000):
        os.link(tmp_path / "one.parquet", tmp_path / "in" / f"{number}.parquet")
    fileset(tmp_path, "build", "in", "-o", "a.fs", "--key", "id", "--on-duplicate", "first")
    fileset(tmp_path, "probe", "a.fs", "in", "-o", "out.parquet")
    counts = f"SELECT num_rows, num_row_groups FROM parquet_file_metadata('{tmp_path}/out.parquet')"
    assert duckdb.sql(counts).fetchall() == [(3000, 1)]


def test_long_values_after_short_ones_are_read_from_parquet_in_bounded_memory(tmp_path):
    value = "CASE WHEN i < 1000 THEN 'a' ELSE repeat('x', 8000) END"
    write(tmp_path / "in.parquet", f"SELECT i AS id, {value} AS v FROM range(60000) t(i)")
    write(tmp_path / "ref.csv", "SELECT 1 AS id")
    fileset(tmp_path, "probe", "ref.csv", "in.parquet", "--key", "id:int", "-o", "out.parquet")
    lengths = duckdb.sql(f"SELECT sum(length(v)) FROM '{tmp_path}/out.parquet'")
    assert lengths.fetchall() == [(1000 + 59_000 * 8000,)]
