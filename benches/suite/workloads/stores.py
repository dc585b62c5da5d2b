"""A fileset in S3, beside Polars on Parquet there. The store is MinIO, with 20 ms added to each request."""

import atexit
import os
import subprocess
import timeit
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import polars as pl
import pyarrow.fs

from .. import data, ours
from ..bench import Bench, remove, scratch
from ..contest import OURS, Contest, Job
from ..join import Lookup
from ..peers import polar

ROWS = 20_000_000
FILESET = "s3://test/reference.fs"
PARQUET = "test/reference.parquet"
DELAY_SECONDS = 0.02


def set_delay(seconds: float) -> list[int]:
    """Returns the size of each reply since the last call."""
    url = f"{os.environ['AWS_ENDPOINT_URL']}/_proxy?delay={seconds}"
    with urllib.request.urlopen(url) as log:
        return [int(line.split()[-2]) for line in log]


@cache
def fill_store(binary: Path, lookup_file: Path, key: str) -> int:
    """Starts the store, for as long as this process lives. Returns the fileset's size."""
    tool = Path(__file__).parents[3] / "tools" / "stores"
    tell = "env | grep ^AWS_; echo; cat"
    command: list[str | Path] = [tool, "run", "--only", "s3", "--rules", "", "sh", "-c", tell]
    store = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(store.communicate)
    assert store.stdout
    variables = dict(line.strip().split("=", 1) for line in iter(store.stdout.readline, "\n"))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ |= variables | {"AWS_ALLOW_HTTP": "true", "AWS_EC2_METADATA_DISABLED": "true"}
    s3 = pyarrow.fs.S3FileSystem(
        endpoint_override=variables["AWS_ENDPOINT_URL"], region=variables["AWS_REGION"]
    )
    pyarrow.fs.copy_files(str(lookup_file), PARQUET, destination_filesystem=s3)
    build: list[str | Path] = [binary, "-q", "build", lookup_file, "-o", FILESET, "--key", key]
    subprocess.run([*build, "--disk-cache", "0"], check=True)
    files = s3.get_file_info(pyarrow.fs.FileSelector(FILESET.removeprefix("s3://")))
    return sum(file.size for file in files)


def pointer_seconds(bench: Bench) -> float:
    """What a process takes to ask for a pointer: one that finds none in the store, less one on disk."""

    def fastest(place: str | Path) -> float:
        return min(
            timeit.repeat(lambda: bench.fileset("info", place, status=2), number=1, repeat=20)
        )

    set_delay(0)
    seconds = fastest("s3://test/absent.fs") - fastest(bench.output / "absent.fs")
    if len(set_delay(0)) != 20:
        raise RuntimeError("more was timed than the pointer's request")
    return max(seconds, 0)


@contextmanager
def remote(bench: Bench, source: Path, lookup: Lookup, is_warm: bool) -> Iterator[Job]:
    size = fill_store(bench.binary, lookup.reference, lookup.key_spec)
    output = bench.output / f"out{source.suffix}"
    with scratch(bench.data / "timed-cache") as folder:
        os.environ["FILESET_CACHE"] = str(folder)
        run = ours.probe(bench, output, FILESET, source, *ours.flags(lookup))
        remove(folder)
        set_delay(0)
        run()
        replies = set_delay(0 if is_warm else DELAY_SECONDS)
        if is_warm:
            os.sync()
            apart = pointer_seconds(bench)
            timed = f"{ours.PROCESS}, cached, less {apart * 1e3:.2f} ms for the pointer's request"
            yield Job(run, timed=timed, apart_seconds=apart)
        else:
            fetched = (
                f"{len(replies)} requests for {sum(replies) / size:.2%} of {size / 1e6:.0f} MB"
            )
            yield Job(run, lambda: remove(folder), timed=f"{ours.PROCESS}, no cache; {fetched}")


@contextmanager
def local(bench: Bench, source: Path, lookup: Lookup) -> Iterator[Job]:
    """The same command, on a fileset that is on the disk."""
    output, fileset = bench.output / f"out{source.suffix}", ours.built(bench, lookup)
    run = ours.probe(bench, output, fileset, source, *ours.flags(lookup))
    run()
    os.sync()
    yield Job(run, timed=ours.PROCESS)


@contextmanager
def polars(bench: Bench, source: Path, lookup: Lookup, is_sparse: bool) -> Iterator[Job]:
    fill_store(bench.binary, lookup.reference, lookup.key_spec)
    set_delay(DELAY_SECONDS)

    def run() -> Path:
        rows = polar.scan(source, [lookup])
        frame = pl.scan_parquet(f"s3://{PARQUET}").select(lookup.key, *lookup.select)
        if is_sparse:
            keys = rows.select(lookup.on).collect().to_series().to_list()
            frame = frame.filter(pl.col(lookup.key).is_in(keys))
        return polar.write(
            polar.join(rows, [lookup], [frame]), bench.output / f"out{source.suffix}"
        )

    yield Job(run, timed="reading the reference, and the join")


def tables(bench: Bench, keys: int) -> tuple[Path, Lookup]:
    source = data.probes(bench, ROWS, keys, "parquet" if keys == ROWS else "csv")
    return source, Lookup(data.reference(bench, ROWS, "parquet"))


def cold(keys: int, bench: Bench) -> Contest:
    source, lookup = tables(bench, keys)
    entrants = {
        OURS: lambda: remote(bench, source, lookup, is_warm=False),
        "Polars": lambda: polars(bench, source, lookup, is_sparse=keys < ROWS),
    }
    return Contest(data.ENRICHED, entrants)


def warm(keys: int, bench: Bench) -> Contest:
    source, lookup = tables(bench, keys)
    entrants = {
        OURS: lambda: remote(bench, source, lookup, is_warm=True),
        "local": lambda: local(bench, source, lookup),
    }
    return Contest(data.ENRICHED, entrants)
