"""libfileset, called through ctypes."""

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from .. import ours
from ..bench import Bench
from ..contest import Job

ArrowArrayStream = ctypes.c_void_p * 5


def library_path(bench: Bench) -> Path:
    return bench.binary.with_name("libfileset.so")


@contextmanager
def probes(bench: Bench, path: Path, rows: pa.Table, **options: object) -> Iterator[Job]:
    library, stage = ctypes.CDLL(str(library_path(bench))), ctypes.c_void_p()
    library.fileset_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status != 0:
            raise RuntimeError(library.fileset_error().decode())

    def run() -> Iterator[object]:
        stream = ArrowArrayStream()
        rows.to_reader()._export_to_c(ctypes.addressof(stream))
        check(library.fileset_probe(stage, stream, stream, None))
        yield from pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def reopen() -> None:
        if stage:
            library.fileset_close(stage)
        check(library.fileset_open(bytes(path), json.dumps(options).encode(), ctypes.byref(stage)))

    yield Job(run, reopen, timed=ours.FIRST_CALL)
    library.fileset_close(stage)
