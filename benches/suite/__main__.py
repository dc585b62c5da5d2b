"""The command line."""

import argparse
import fnmatch
import os
import sys
import tempfile
import textwrap
from pathlib import Path

from . import report
from .bench import Bench
from .catalog import GROUPS, WORKLOADS
from .contest import OURS, Result, enter
from .digest import check_itself


def named(pattern: str) -> list[str]:
    return list(GROUPS.get(pattern) or fnmatch.filter(WORKLOADS, pattern))


def listing() -> str:
    lines = []
    for group, workloads in GROUPS.items():
        lines += ["", f"{group}:"]
        lines += [f"  {name:<17}{each.what}" for name, each in workloads.items() if each.what]
        bare = " ".join(name for name, each in workloads.items() if not each.what)
        lines += [f"  {line}" for line in textwrap.wrap(bare, 96, break_on_hyphens=False)]
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benches/run", epilog=listing(), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    default_data = Path(__file__).parents[2] / "target" / "bench-data"
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        default=["headlines"],
        help="a name, a group, or a pattern such as 'python:*' (default: headlines)",
    )
    add("--skip", action="append", default=[], metavar="WORKLOAD", help="leave these out")
    add("--scale", type=float, default=1.0, help="multiplies every row count")
    add("--seed", type=int, default=1)
    add("--hit-rate", type=float, default=0.9, help="share of keys that hit")
    add("--data", type=Path, default=default_data, help="keeps data, filesets and results")
    add("--repeat", type=int, default=3, help="tries of each; the fastest counts")
    add("--keep-filesets", action="store_true", help="even from an older binary")
    add("--results", type=Path, help="the JSON file to add results to (default: one in --data)")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--only-ours", action="store_true", help="compare with the saved peers; save nothing")
    mode("--report", action="store_true", help="run nothing; print the saved results")
    arguments = parser.parse_intermixed_args()
    if unknown := [each for each in arguments.workloads + arguments.skip if not named(each)]:
        parser.error(f"no workload is named {', '.join(unknown)}")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    arguments.data = arguments.data.absolute() / f"seed-{arguments.seed}"
    default_results = arguments.data / f"results-{arguments.scale}-{arguments.hit_rate}.json"
    arguments.results = arguments.results or default_results
    return arguments


def hold(name: str, arguments: argparse.Namespace) -> Result:
    workload = WORKLOADS[name]
    with tempfile.TemporaryDirectory(prefix="fileset-bench-", dir="/dev/shm") as output:
        bench = Bench(
            binary=Path(os.environ["FILESET_BIN"]).absolute(),
            data=arguments.data,
            output=Path(output),
            scale=arguments.scale,
            seed=arguments.seed,
            hit_rate=arguments.hit_rate,
            keep_filesets=arguments.keep_filesets,
        )
        contest = workload.make(bench)
        result = Result(workload.what, workload.target, contest.size_target, {})
        for entrant in [OURS] if arguments.only_ours else contest.entrants:
            result.entries[entrant] = enter(contest, entrant, arguments.repeat)
            print(f"{name}: {report.line(entrant, result.entries[entrant])}", flush=True)
    return result


def main() -> int:
    arguments = parse_arguments()
    skipped = {name for pattern in arguments.skip for name in named(pattern)}
    names = [name for each in arguments.workloads for name in named(each) if name not in skipped]
    saved = report.load(arguments.results)
    check_itself()
    results: dict[str, Result] = {}
    for name in names:
        if arguments.report:
            if name in saved:
                results[name] = saved[name]
                for entrant, entry in saved[name].entries.items():
                    print(f"{name}: {report.line(entrant, entry)}")
        elif arguments.only_ours:
            results[name] = hold(name, arguments)
            results[name].entries |= saved[name].peers if name in saved else {}
        else:
            results[name] = saved[name] = hold(name, arguments)
            report.save(saved, arguments.results)
    report.print_table(results)
    if arguments.only_ours:
        print("\nAny peers are from an earlier run, so these ratios are only a guide.")
    return 1 if any(result.faults for result in results.values()) else 0


sys.exit(main())
