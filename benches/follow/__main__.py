"""The command line, and each measurement."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .table import FILESET, MARKS_A_SECOND, SOURCE, Site, running, sql, watching

CHANGES_A_SECOND = 1000
HOT_KEYS = 50_000
# A follower writes the base again once the layers above it are this part of it, but not at its start.
TIDY_SHARE = 1 / 64
SECONDS_BEFORE_TIDYING = 5
# It frees the old base in this time.
SECONDS_OF_FREEING = 4


def timed(*command: str | Path) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def info(site: Site) -> Any:
    return json.loads(subprocess.check_output([FILESET, "info", "--json", site.fileset]))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


def catch_up(site: Site, options: argparse.Namespace) -> None:
    timed(*site.follow("--once"))
    site.change_in_bulk(options.backlog)
    stats = site.folder / "stats.json"
    seconds = timed(*site.follow("--once", "--stats", stats))
    changes = json.loads(stats.read_text())["changes"]
    print(f"catching up: {changes:,} changes in {seconds:.2f} s, {changes / seconds:,.0f} a second")


def spread(delays: list[float]) -> str:
    cuts = statistics.quantiles(delays, n=100)
    return (
        f"median {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms,"
        f" worst {max(delays) * 1000:.0f} ms, over {len(delays):,} marks"
    )


def delay(site: Site, options: argparse.Namespace) -> None:
    timed(*site.follow("--once"))
    stats = site.folder / "stats.json"
    with (
        running(*site.follow("--stats", stats)) as follower,
        watching(site) as watch,
        site.writing(CHANGES_A_SECOND - MARKS_A_SECOND, site.rows),
    ):
        started = time.monotonic()
        delays = watch.mark(lambda seconds: seconds < options.seconds)
        busy, seconds = cpu_seconds(follower.pid), time.monotonic() - started
    counts = json.loads(stats.read_text())
    print(
        f"commit to probe: {spread(delays)}, at {counts['changes'] / seconds:,.0f} changes and"
        f" {counts['generations'] / seconds:.1f} generations a second;"
        f" the follower took {busy / seconds:.0%} of a core"
    )


def change_a_share(site: Site, share: float) -> None:
    """Leaves so many of the rows in upper layers."""
    timed(*site.follow("--once"))
    timed(FILESET, "compact", "-q", site.fileset)
    sql(f"UPDATE followed SET score = score + 1 WHERE id BETWEEN 1 AND {int(site.rows * share)}")
    timed(*site.follow("--once"))


def rewrite(site: Site, _: argparse.Namespace) -> None:
    """The delay from the start of a merge of the whole base until the old one has been freed."""
    change_a_share(site, 1.2 * TIDY_SHARE)
    base = max(site.fileset.glob("*.partition"), key=lambda file: file.stat().st_size)
    merge_seconds = 0.0

    def goes_on(seconds: float) -> bool:
        nonlocal merge_seconds
        merge_seconds = seconds if base.exists() else merge_seconds
        return seconds < min(merge_seconds + SECONDS_OF_FREEING, 120)

    begins = time.monotonic() + SECONDS_BEFORE_TIDYING
    with (
        running(*site.follow()),
        watching(site) as watch,
        site.writing(CHANGES_A_SECOND - MARKS_A_SECOND, site.rows),
    ):
        time.sleep(max(0, begins - time.monotonic()))
        delays = watch.mark(goes_on)
    if base.exists() or not merge_seconds:
        raise SystemExit("the base was not merged while the marks were made")
    print(f"commit to probe, while the base is merged in {merge_seconds:.1f} s: {spread(delays)}")


def probe(site: Site, options: argparse.Namespace) -> None:
    """The same probe of a still copy and of the followed fileset, in turns, under the same writers."""
    keys, still = site.folder / "keys.arrows", site.folder / "still.fs"
    # Nine in ten are hits.
    random_keys = (
        f"SELECT (hashint4(n) & 2147483647)::int8 % {site.rows * 10 // 9} AS id, n"
        f" FROM (SELECT generate_series(1, {site.rows // 4})) AS numbers(n)"
    )
    if not keys.exists():
        held = site.folder / "keys.fs"
        timed(FILESET, "build", "-q", SOURCE[0], "--query", random_keys, "--key=n", "-o", held)
        timed(FILESET, "dump", "-q", held, "-o", keys)
    if not still.exists():
        timed(FILESET, "build", "-q", *SOURCE, "--key=id", "-o", still)
    change_a_share(site, options.upper_share)
    # Both then have the same size of page, whatever memory was free when they were written.
    for fileset in [still, site.fileset]:
        timed(FILESET, "warm", "-q", fileset)

    def best(fileset: Path, threads: str) -> float:
        flags = ["-q", "--reload", "--format=arrows", f"--threads={threads}"]
        return min(timed(FILESET, "probe", fileset, *[keys] * 4, *flags) for _ in range(3))

    for threads in ["1", "2"]:
        idle = best(still, threads)
        with site.writing(CHANGES_A_SECOND, site.rows):
            alone = best(still, threads)
            with running(*site.follow()):
                with watching(site):
                    pass
                followed = best(site.fileset, threads)
        print(
            f"probe of {site.rows:,} keys, --threads {threads}: {followed:.2f} s while it follows,"
            f" with {options.upper_share:.1%} of the keys in upper layers;"
            f" {alone / followed:.0%} of its speed on a fresh"
            f" build beside the same writers ({alone:.2f} s), and {idle / followed:.0%} of that"
            f" on an idle machine ({idle:.2f} s)"
        )


def footprint(pid: int) -> str:
    process = Path(f"/proc/{pid}")
    [heap_kib] = re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())
    descriptors = len(list((process / "fd").iterdir()))
    mappings = len((process / "maps").read_text().splitlines())
    return f"{int(heap_kib) / 1024:.0f} MiB | {descriptors} | {mappings}"


def disk(site: Site) -> str:
    sizes = []
    for file in site.fileset.iterdir():
        with suppress(FileNotFoundError):
            sizes.append(file.stat().st_size)
    return f"{sum(sizes) / 1e6:,.0f} MB | {len(sizes)}"


def soak(site: Site, options: argparse.Namespace) -> None:
    """Publishes as fast as it can. The changes keep to some keys, so that the rows need no more room."""
    timed(*site.follow("--once"))
    stats, first = site.folder / "stats.json", info(site)["generation"]
    print("| Generations | Follower's heap | Descriptors | Mappings", end=" ")
    print("| Probe's heap | Descriptors | Mappings | Disk | Files |")
    with (
        running(*site.follow("--interval=0s", "--stats", stats)) as follower,
        watching(site) as watch,
        site.writing(CHANGES_A_SECOND, min(HOT_KEYS, site.rows)),
    ):
        for fifth in range(1, 6):
            # A merge takes a number or two of its own.
            while (count := info(site)["generation"] - first) < options.generations * fifth / 4.9:
                time.sleep(0.5)
            cells = [footprint(follower.pid), footprint(watch.probe.pid), disk(site)]
            print(f"| {count:,} |", " | ".join(cells), "|", flush=True)
    counts = json.loads(stats.read_text())
    print(f"{counts['generations']:,} generations in {counts['duration_seconds']:.0f} s")


def check(site: Site, _: argparse.Namespace) -> None:
    timed(*site.follow("--once"))
    timed(FILESET, "diff", "--quiet", site.fileset, *SOURCE)
    print("the fileset equals the table")


def main() -> None:
    steps = {step.__name__: step for step in [catch_up, delay, probe, soak, rewrite, check]}
    parser = argparse.ArgumentParser("benches/follow/run")
    parser.add_argument("steps", nargs="*", help=f"of {', '.join(steps)} [default: all]")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--backlog", type=int, default=500_000, help="the changes to catch up on")
    parser.add_argument("--seconds", type=float, default=60, help="how long to measure the delay")
    parser.add_argument(
        "--upper-share",
        type=float,
        default=0.9 * TIDY_SHARE,
        help="the keys in upper layers for `probe` [default: nearly as many as a follower allows]",
    )
    parser.add_argument("--generations", type=int, default=20_000, help="how many to soak for")
    parser.add_argument("--data", type=Path, help="a folder on a disk, to keep between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        site = Site(options.data or Path(scratch), options.rows)
        site.folder.mkdir(parents=True, exist_ok=True)
        site.load()
        if not site.fileset.exists():
            print(f"first build of {site.rows:,} rows: {timed(*site.follow('--once')):.1f} s")
        try:
            for name in options.steps or steps:
                steps[name](site, options)
        finally:
            if not options.data:
                timed(FILESET, "unfollow", "--quiet", "--wait=1m", site.fileset, SOURCE[0])
                sql("DROP TABLE followed")


main()
