"""The settings of one run, and the fileset command."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    binary: Path
    data: Path
    output: Path
    """A memory-backed folder for timed output."""
    scale: float
    seed: int
    hit_rate: float
    keep_filesets: bool

    def rows(self, at_full_scale: int) -> int:
        return max(1, round(at_full_scale * self.scale))

    def fileset(self, *arguments: str | Path, under: Sequence[str] = (), status: int = 0) -> None:
        """Runs the command, perhaps under another such as prlimit."""
        done = subprocess.run([*under, self.binary, *arguments], capture_output=True, check=False)
        if done.returncode != status:
            raise RuntimeError(f"fileset exited with {done.returncode}: {done.stderr.decode()}")

    def built(self, source: Path, key: str, *options: str) -> Path:
        """A fileset of `source`, made again whenever the binary has changed."""
        path = source.with_name(f"{source.name}.{key.partition(':')[0]}.fs")
        is_current = path.exists() and (
            self.keep_filesets or path.stat().st_mtime > self.binary.stat().st_mtime
        )
        if not is_current:
            remove(path)
            self.fileset("build", source, "-o", path, *(["--key", key] if key else []), *options)
        return path


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    try:
        yield path
    finally:
        remove(path)


def link(fileset: Path, copy: Path) -> None:
    """Published files never change, so a copy can share them, and their cached pages."""
    remove(copy)
    shutil.copytree(fileset, copy, copy_function=os.link)


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in files_of(path))


def files_of(path: Path) -> list[Path]:
    return sorted(file for file in [path, *path.rglob("*")] if file.is_file())
