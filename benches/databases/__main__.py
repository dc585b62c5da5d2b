"""The command line."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
from suite import data, ours
from suite.bench import Bench, remove
from suite.contest import Job, fastest
from suite.digest import Digest, digest

from . import load, peers
from .delay import delayed

REFERENCE_ROWS = 5_000_000
KEYS = 50_000
ADDED_ROUND_TRIP_SECONDS = 0.001
LOADERS = {
    "postgres": load.postgres,
    "sqlite": load.sqlite,
    "mysql": load.mysql,
    "mariadb": load.mysql,
    "mongodb": load.mongodb,
    # Through PostgreSQL's driver, to the same table.
    "odbc": load.postgres,
}
BATCH_SIZES = ["1", "20", "50", "1000", "default"]


@dataclass(frozen=True)
class Workload:
    bench: Bench
    table: str
    keys: Path
    expected: Digest
    hits: int
    repeat: int

    def baseline(self, url: str) -> float:
        ids = duckdb.read_csv(str(self.keys)).project("id").fetchall()
        command = [os.environ["FILESET_BASELINE"], url, self.table]
        lines = "".join(f"{key}\n" for (key,) in ids)
        times: list[float] = []
        while len(times) < self.repeat and sum(times) < 20:
            done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
            seconds, hits = done.stdout.split()
            if int(hits) != self.hits:
                sys.exit(f"the baseline found {hits} keys, not {self.hits}")
            times.append(float(seconds))
        return min(times)

    def probe(self, url: str, batch_size: str) -> float:
        flags = ["--table", self.table, "--on", "id", "--select", ",".join(data.VALUES)]
        flags += [] if batch_size == "default" else ["--batch-size", batch_size]
        run = ours.probe(self.bench, self.bench.output / "out.csv", url, self.keys, *flags)
        seconds, output = fastest(Job(run), 1 if batch_size == "1" else self.repeat)
        if output is None or digest(output, data.ENRICHED) != self.expected:
            sys.exit(f"the rows at batch size {batch_size} differ from DuckDB's join")
        return seconds

    def row(self, name: str, url: str, batch_sizes: Sequence[str]) -> None:
        # The first run brings the pages into the server's cache, for both sides.
        self.probe(url, "default")
        baseline = self.baseline(url)
        times = [self.probe(url, batch_size) for batch_size in batch_sizes]
        cells = [f"{seconds:.3f} s" for seconds in [baseline, *times]]
        print("|", " | ".join([name, *cells, f"{baseline / times[-1]:.1f}x"]), "|", flush=True)

    def extract(self, name: str, url: str) -> None:
        """Times a build beside each peer. They take turns, so that a busy moment hits them alike."""
        output, rows = self.bench.output / "extract.fs", self.bench.rows(REFERENCE_ROWS)

        def build() -> int:
            self.bench.fileset("build", url, "--table", self.table, "--key", "id", "-o", output)
            return rows

        has_peers = name in ["postgres", "mysql", "mariadb"]
        readers = {"fileset": build, **(peers.readers(url, self.table) if has_peers else {})}
        best = dict.fromkeys(readers, float("inf"))
        for _ in range(self.repeat):
            remove(output)
            for reader, read in readers.items():
                start = time.perf_counter()
                if read() != rows:
                    sys.exit(f"{reader} did not read {rows} rows")
                best[reader] = min(best[reader], time.perf_counter() - start)
        info = load.output_of(str(self.bench.binary), "info", str(output), "--json")
        if json.loads(info)["rows"] != rows:
            sys.exit(f"the fileset does not have {rows} rows")
        times = (f"{reader} {seconds:.2f} s" for reader, seconds in best.items())
        print(f"{name}:", "; ".join(times), flush=True)


def prepare(bench: Bench, repeat: int) -> tuple[Workload, Path]:
    reference = data.reference(bench, REFERENCE_ROWS, "csv")
    keys = data.probes(bench, REFERENCE_ROWS, KEYS, "csv")
    query = f"""SELECT k.*, {", ".join(data.VALUES)}
        FROM {data.literal(keys)} k LEFT JOIN {data.literal(reference)} USING (id) ORDER BY n"""
    joined = data.table(bench, f"joined-{keys.name}", query)
    [(hits,)] = duckdb.read_csv(str(joined)).aggregate("count(name)").fetchall()
    table = f"reference_{bench.seed}_{bench.rows(REFERENCE_ROWS)}"
    return Workload(bench, table, keys, digest(joined, data.ENRICHED), hits, repeat), reference


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benches/databases/run",
        description=f"Looks up {KEYS:,} keys among {REFERENCE_ROWS:,} rows, as a whole process.",
    )
    default_data = Path(__file__).parents[2] / "target" / "bench-data"
    parser.add_argument("databases", nargs="*", metavar="DATABASE", help=", ".join(LOADERS))
    parser.add_argument("--sweep", action="store_true", help="at each of several batch sizes")
    parser.add_argument("--delay", action="store_true", help="with 1 ms more on each round trip")
    parser.add_argument("--extract", action="store_true", help="time a build, beside the peers")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every row count")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, default=default_data, help="kept between runs")
    parser.add_argument("--repeat", type=int, default=5, help="runs of each; the fastest counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.databases) - set(LOADERS):
        parser.error(f"no database is named {', '.join(sorted(unknown))}")
    if arguments.delay and {"sqlite", "odbc"} & set(arguments.databases or LOADERS):
        parser.error("--delay takes postgres, mysql, mariadb or mongodb")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="fileset-bench-", dir="/dev/shm") as output:
        bench = Bench(
            binary=Path(os.environ["FILESET_BIN"]).absolute(),
            data=arguments.data.absolute() / f"seed-{arguments.seed}",
            output=Path(output),
            scale=arguments.scale,
            seed=arguments.seed,
            hit_rate=0.9,
            keep_filesets=False,
        )
        workload, reference = prepare(bench, arguments.repeat)
        urls = {name: os.environ.get(f"FILESET_TEST_{name.upper()}", "") for name in LOADERS}
        urls["sqlite"] = f"sqlite:{reference.with_suffix('.db')}"
        batch_sizes = BATCH_SIZES if arguments.sweep else BATCH_SIZES[-1:]
        if not arguments.extract:
            print("| Database | A query a key |", " | ".join(batch_sizes), "| Ratio |")
        for name in arguments.databases or LOADERS:
            url = urls[name]
            LOADERS[name](urls["postgres"] if name == "odbc" else url, workload.table, reference)
            if arguments.extract:
                workload.extract(name, url)
            elif arguments.delay:
                port = urlsplit(url).port or 0
                with delayed(port, ADDED_ROUND_TRIP_SECONDS) as proxy:
                    workload.row(name, url.replace(f":{port}/", f":{proxy}/"), batch_sizes)
            else:
                workload.row(name, url, batch_sizes)


main()
