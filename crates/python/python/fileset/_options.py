"""Options, in the form that the native module takes."""

import datetime as dt
import json
import os
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

StrPath = str | os.PathLike[str]
Report = dict[str, Any]


def to_json(options: Mapping[str, object]) -> str:
    return json.dumps(options, default=spell)


def report(text: str) -> Report:
    parsed: Report = json.loads(text)
    return parsed


def spell(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, dt.timedelta):
        return f"{value // dt.timedelta(microseconds=1)}us"
    if isinstance(value, dt.date | dt.time | dt.tzinfo | Decimal | UUID):
        return str(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    raise TypeError(f"an option cannot be of type {type(value).__name__}")


def quoted(name: str) -> str:
    """A name as SQL and the list options take it, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def anchored(path: StrPath) -> str:
    """A path that means the same after `chdir`, or in another process. A URL stays as it is."""
    text = os.fspath(path)
    is_url = "://" in text or text.startswith(("sqlite:", "odbc:", "jdbc:", "env:"))
    return text if is_url else os.path.join(os.getcwd(), text)
