"""fileset as an entrant: a new process or handle each run, keeping order and checking checksums."""

import importlib
import json
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from .bench import Bench
from .contest import Job
from .join import Lookup

BATCH_ROWS = 65_536
PROCESS = "a whole process"
FIRST_CALL = "a fresh handle's first call, with its page faults"


def jar() -> str:
    """The one that FILESET_JAR names, or else this checkout's, newly built."""
    build = Path(__file__).parents[2] / "crates/java/build"
    path = os.environ.get("FILESET_JAR") or subprocess.check_output(build, text=True).strip()
    return str(Path(path).resolve(strict=True))


def flags(lookup: Lookup) -> list[str]:
    return ["--on", lookup.on_spec, "--select", ",".join(lookup.select)]


def built(bench: Bench, lookup: Lookup) -> Path:
    return bench.built(lookup.reference, lookup.key_spec, *lookup.build_options)


def probe(
    bench: Bench, output: Path, *arguments: str | Path, under: Sequence[str] = ()
) -> Callable[[], Path]:
    def run() -> Path:
        bench.fileset("probe", *arguments, "-o", output, under=under)
        return output

    return run


@contextmanager
def files(bench: Bench, source: Path, lookups: Sequence[Lookup], output: Path) -> Iterator[Job]:
    """Probes filesets that were built beforehand."""
    job = bench.output / "job.toml"
    with job.open("w") as lines:
        for lookup in lookups:
            reference = built(bench, lookup)
            lines.write(f"[[lookup]]\nreference = {json.dumps(str(reference))}\n")
            lines.write(f'on = "{lookup.on_spec}"\n')
            lines.write(f"select = {json.dumps(list(lookup.select))}\n")
    yield Job(probe(bench, output, "--job", job, source), timed=PROCESS)


@contextmanager
def plain(bench: Bench, source: Path, lookup: Lookup, output: Path) -> Iterator[Job]:
    """Loads the reference file within the run."""
    options = ["--key", lookup.key_spec, *lookup.build_options, *flags(lookup)]
    yield Job(probe(bench, output, lookup.reference, source, *options), timed=PROCESS)


@contextmanager
def first_calls(
    path: Path, inputs: Sequence[Any], call: Callable[[Any, Any], Iterator[object]]
) -> Iterator[Job]:
    """Calls with a Python handle and an input. Each input has a new handle in each run."""
    # Imported here so that the other workloads need no binding.
    library = importlib.import_module("fileset")
    handles: list[Any] = []

    def reopen() -> None:
        handles.clear()
        handles.extend(library.open(path) for _ in inputs)

    def run() -> Iterator[object]:
        for handle, rows in zip(handles, inputs, strict=True):
            yield from call(handle, rows)

    yield Job(run, reopen, timed=FIRST_CALL)


def python(
    path: Path, tables: Sequence[pa.Table], **options: object
) -> AbstractContextManager[Job]:
    """A table of more than one batch goes as a stream."""

    def call(handle: Any, table: pa.Table) -> Iterator[object]:
        if len(table) > BATCH_ROWS:
            yield from pa.RecordBatchReader.from_stream(handle.probe(table.to_reader(), **options))
        else:
            yield handle.probe(table, **options)

    return first_calls(path, tables, call)
