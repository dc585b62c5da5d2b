"""Enrich streams from hash-indexed, memory-mapped reference tables.

    fileset.build("customers.parquet", "customers.fs", key="id")
    customers = fileset.open("customers.fs")
    customers.get(42)
    customers.probe(orders, on="customer=id", select=["name"])

Options have the names and meanings of the command's flags, with `_` for `-`.
"""

import atexit
import importlib
from types import ModuleType

from . import _native
from ._change import build, compact, follow, rollback, unfollow, update
from ._errors import (
    BadValueError,
    DamagedError,
    DatabaseError,
    DuplicateKeyError,
    Error,
    GuardError,
    IoError,
    LockedError,
    MissError,
    NotFoundError,
    RuleError,
    TableError,
    UsageError,
    VersionError,
)
from ._fileset import Fileset, Lookup, open, probe, stage
from ._native import Batch
from ._stage import Stage, open_job
from ._stream import Stream

__version__ = _native.VERSION

__all__ = [
    "BadValueError",
    "Batch",
    "DamagedError",
    "DatabaseError",
    "DuplicateKeyError",
    "Error",
    "Fileset",
    "GuardError",
    "IoError",
    "LockedError",
    "Lookup",
    "MissError",
    "NotFoundError",
    "RuleError",
    "Stage",
    "Stream",
    "TableError",
    "UsageError",
    "VersionError",
    "build",
    "compact",
    "follow",
    "open",
    "open_job",
    "probe",
    "rollback",
    "stage",
    "unfollow",
    "update",
]

atexit.register(_native.shut_down)


def __getattr__(name: str) -> ModuleType:
    """Imports `fileset.spark` or `fileset.duckdb`, and with it the engine, on first use."""
    if name in ("duckdb", "spark"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
