"""An update of 10,000 rows: its cost, and the speed of probes afterwards."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import data, ours
from ..bench import Bench, link, scratch
from ..contest import OURS, Contest, Job
from ..join import Lookup
from .building import SAMPLE_ROWS

ROWS = 20_000_000
CHANGED_ROWS = 10_000


def changed(bench: Bench) -> tuple[Path, Path]:
    """The changed rows, and the whole reference with those changes."""
    reference = data.literal(data.reference(bench, ROWS, "parquet"))
    rows = f"""
        SELECT * EXCLUDE (file_row_number), file_row_number % {ROWS // CHANGED_ROWS} = 0 AS chosen
        FROM read_parquet({reference}, file_row_number = true)"""
    whole = f"SELECT * EXCLUDE (chosen) REPLACE (score + chosen::INTEGER AS score) FROM ({rows})"
    return (
        data.table(bench, f"changes-{bench.rows(ROWS)}.parquet", f"{whole} WHERE chosen"),
        data.table(bench, f"changed-{bench.rows(ROWS)}.parquet", whole),
    )


def update(bench: Bench) -> Contest:
    """Beside a rebuild."""
    lookup = Lookup(data.reference(bench, ROWS, "parquet"))
    sample, (changes, whole) = data.probes(bench, ROWS, SAMPLE_ROWS, "csv"), changed(bench)
    path = bench.data / "timed.fs"

    @contextmanager
    def writer(*arguments: str | Path) -> Iterator[Job]:
        built = ours.built(bench, lookup)
        with scratch(path):
            yield Job(
                lambda: bench.fileset(*arguments),
                before=lambda: link(built, path),
                result=ours.probe(
                    bench, bench.output / "out.csv", path, sample, *ours.flags(lookup)
                ),
            )

    entrants = {
        OURS: lambda: writer("update", path, changes),
        "rebuild": lambda: writer("build", whole, "-o", path, "--key", "id"),
    }
    return Contest(data.ENRICHED, entrants)


def updated_probe(bench: Bench) -> Contest:
    """Parquet to Arrow IPC, 20M x 20M, beside the same before the update."""
    lookup = Lookup(data.reference(bench, ROWS, "parquet"), select=["name", "segment", "joined"])
    source = data.probes(bench, ROWS, ROWS, "parquet")

    @contextmanager
    def probing(changes: Path | None) -> Iterator[Job]:
        with scratch(bench.data / "timed.fs") as path:
            link(ours.built(bench, lookup), path)
            if changes:
                bench.fileset("update", path, changes)
            # Output that is thrown away, in the cheapest format, leaves the lookups most of the time.
            flags = [*ours.flags(lookup), "--format", "arrows", "-o", os.devnull]
            sample = data.probes(bench, ROWS, SAMPLE_ROWS, "csv")
            yield Job(
                lambda: bench.fileset("probe", path, source, *flags),
                result=ours.probe(
                    bench, bench.output / "out.csv", path, sample, *ours.flags(lookup)
                ),
            )

    entrants = {OURS: lambda: probing(changed(bench)[0]), "before": lambda: probing(None)}
    columns = {name: kind for name, kind in data.ENRICHED.items() if name != "score"}
    return Contest(columns, entrants)
