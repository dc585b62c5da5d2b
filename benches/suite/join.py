"""A description of lookups that every entrant can run."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .data import VALUES


@dataclass(frozen=True)
class Lookup:
    reference: Path
    on: str = "id"
    key: str = "id"
    select: Sequence[str] = tuple(VALUES)
    key_type: str = "int"
    """As in `--key`. To a peer, any other type is text, and under `nocase` the keys are lower case."""
    also: Sequence[str] = ()
    """Further parts of the key: text columns with the same name on both sides."""
    several: bool = False
    nullable: Sequence[str] = ()
    """The selected text columns that have nulls."""

    @property
    def text_key(self) -> bool:
        return self.key_type != "int"

    @property
    def nocase(self) -> bool:
        return self.key_type.endswith("nocase")

    @property
    def key_spec(self) -> str:
        return ",".join([f"{self.key}:{self.key_type}", *self.also])

    @property
    def on_spec(self) -> str:
        return ",".join([f"{self.on}={self.key}", *self.also])

    @property
    def build_options(self) -> list[str]:
        return ["--on-duplicate", "all"] if self.several else []


def format_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lstrip(".")


def csv_columns(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return str(next(lines)).strip().split(",")


def integer_columns(lookups: Sequence[Lookup]) -> set[str]:
    """What a peer parses in a CSV file. It is quickest if it carries the rest as text."""
    return {name for each in lookups if not each.text_key for name in (each.on, each.key)}
