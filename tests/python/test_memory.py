"""The heap stays within --memory, for data several times larger. Needs a release build."""

import os
import resource
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import pytest
from command import BINARY

ROWS = 2_000_000
ALLOCATOR_MIB = 48
LIMITS = ["prlimit", f"--data={192 << 20}", "--nofile=1024"]
BOUNDED = ["--memory", "64M", "--threads", "2"]


def fileset(folder, *arguments, limited=True, **options):
    command = [*LIMITS, BINARY, *arguments, *BOUNDED] if limited else [BINARY, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr.decode()


def measure(folder, memory, *arguments, threads=64):
    """The exit status, the messages, and the most MiB that the process had beside mapped files."""
    command = [BINARY, *arguments, "--memory", f"{memory}MiB", "--threads", str(threads)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        peak = 0
        while process.poll() is None:
            with suppress(IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(status.split("RssAnon:")[1].split()[0]) >> 10)
            time.sleep(0.002)
        return process.returncode, process.stderr.read(), peak


def assert_bounded(folder, memory, *arguments, status=0, **options):
    actual, messages, peak = measure(folder, memory, *arguments, **options)
    assert actual == status, messages
    assert 0 < peak <= memory * 5 // 4 + ALLOCATOR_MIB


def assert_refused(folder, memory, *arguments):
    status, messages, peak = measure(folder, memory, *arguments)
    assert (status, "--memory" in messages) == (2, True), messages
    assert peak <= memory + ALLOCATOR_MIB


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


def write_job(folder, count, lines):
    lookup = '[[lookup]]\non = "id"\nname = "l{0}"\nselect = "v:v{0}"\n' + lines + "\n"
    (folder / "job.toml").write_text("".join(map(lookup.format, range(count))))


@pytest.fixture
def small(tmp_path):
    """One reference as a file, a fileset and a database, and an input that asks for all of it."""
    rows = "SELECT i AS id, repeat(md5(i::TEXT), 4) AS v FROM range(20000) t(i)"
    write(tmp_path / "ref.csv", rows)
    write(tmp_path / "in.csv", "SELECT i AS id FROM range(20000) t(i)")
    fileset(tmp_path, "build", "ref.csv", "-o", "ref.fs", "--key", "id:int")
    with closing(sqlite3.connect(tmp_path / "ref.db")) as database, database:
        database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
        database.executemany("INSERT INTO t VALUES (?, ?)", duckdb.sql(rows).fetchall())
    return tmp_path


@pytest.mark.parametrize(
    ("lines", "flags"),
    [
        ('reference = "ref.fs"', []),
        ('reference = "ref.fs"', ["--paging", "swept"]),
        ('reference = "ref.csv"', []),
    ],
    ids=["filesets", "swept", "files"],
)
def test_fifty_lookups_share_the_memory(small, lines, flags):
    write_job(small, 50, lines)
    assert_bounded(small, 32, "probe", "--job", "job.toml", "in.csv", "-o", "out.parquet", *flags)
    right = "v0 = repeat(md5(id::TEXT), 4) AND v49 = v0"
    counts = f"SELECT count(*), count_if({right}) FROM '{small}/out.parquet'"
    assert duckdb.sql(counts).fetchall() == [(20000, 20000)]


def test_a_job_costs_in_proportion_to_its_plain_references(small):
    def seconds(count):
        write_job(small, count, 'reference = "ref.csv"')
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert_bounded(small, 32, "probe", "--job", "job.toml", "one.csv", threads=1)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    (small / "one.csv").write_text("id\n1\n")
    assert seconds(120) < 16 * seconds(15) + 0.3


def test_caches_larger_than_the_memory_are_refused(small):
    lookup = ["sqlite:ref.db", "in.csv", "--table", "t", "--on", "id"]
    assert_refused(small, 32, "probe", *lookup, "--cache-size", "30MiB")


@pytest.mark.parametrize("memory", [16, 128])
@pytest.mark.parametrize(
    "command",
    [
        "probe ref.fs in.csv",
        "probe ref.fs in.csv --format parquet",
        "probe ref.fs in.csv --paging swept",
        "build ref.csv -o threads.fs --key id:int",
        "dump ref.fs",
        "diff ref.fs ref.fs",
        "diff ref.fs ref.csv",
        "verify ref.fs",
    ],
)
def test_sixty_four_threads_share_the_memory(folder, command, memory):
    assert_bounded(folder, memory, *command.split())


def test_ranges_with_no_key_change_in_bounded_memory(tmp_path):
    write(
        tmp_path / "ref.csv", f"SELECT i * 10 AS f, f + 10 AS t, 'x' AS v FROM range({ROWS}) t(i)"
    )
    (tmp_path / "one.csv").write_text("f,t,v\n50,60,new\n")
    assert_bounded(tmp_path, 16, "build", "ref.csv", "-o", "r.fs", "--range", "f:int,t")
    assert_bounded(tmp_path, 16, "update", "r.fs", "one.csv")
    assert_bounded(tmp_path, 16, "diff", "r.fs@1", "r.fs", status=1)
    assert_bounded(tmp_path, 16, "dump", "r.fs")
    assert_bounded(tmp_path, 16, "compact", "r.fs")


@pytest.mark.parametrize(
    "matching",
    [
        "--key k:int --on-duplicate all",
        "--key k:int --as-of id:int",
        "--key k:int --range id:int,id --range-end inclusive",
        "--range id:int,id --range-end inclusive",
    ],
)
def test_a_table_that_cannot_be_sifted_is_compared_in_bounded_memory(folder, matching):
    fileset(folder, "build", "ref.csv", "-o", "whole.fs", *matching.split(), limited=False)
    assert_bounded(folder, 16, "diff", "whole.fs", "ref.csv")


def test_saved_keys_take_no_memory(tmp_path):
    with closing(sqlite3.connect(tmp_path / "all.db")) as database, database:
        database.execute("CREATE TABLE t (id TEXT PRIMARY KEY, v) WITHOUT ROWID")
        database.executemany(
            "INSERT INTO t VALUES (?, 1)", ((f"{n:0200}",) for n in range(400_000))
        )
    write(
        tmp_path / "in.csv", "SELECT lpad((i % 400000)::TEXT, 200, '0') id FROM range(450000) t(i)"
    )
    lookup = ["sqlite:all.db", "in.csv", "--table", "t", "--on", "id", "--key", "id:text"]
    assert_bounded(tmp_path, 16, "probe", *lookup, "--save-fetched", "saved.csv")
    assert (tmp_path / "saved.csv").read_text().count("\n") == 1 + 400_000


def test_huge_rows_of_a_fileset_take_turns_or_are_refused(tmp_path):
    (tmp_path / "ref.csv").write_text("id,v\n1," + "x" * (10 << 20) + "\n")
    (tmp_path / "in.csv").write_text("id,w\n" + f"1,{'w' * 300_000}\n" * 40)
    fileset(tmp_path, "build", "ref.csv", "-o", "ref.fs", "--key", "id", limited=False)
    assert_bounded(tmp_path, 128, "probe", "ref.fs", "in.csv")
    assert_refused(tmp_path, 16, "probe", "ref.fs", "in.csv")
    assert_bounded(tmp_path, 16, "probe", "ref.fs", "in.csv", "--select", "id")


def test_huge_rows_of_an_input_take_turns(small):
    (small / "in.csv").write_text("id,w\n" + f"1,{'w' * 7_000_000}\n" * 30)
    assert_bounded(small, 128, "probe", "ref.fs", "in.csv", "--format", "jsonl")
