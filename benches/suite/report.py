"""Results, as a JSON file and as a Markdown table."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from .contest import OURS, Entry, Result

TIMES = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]
SIZES = [("MB", 1e6), ("kB", 1e3), ("B", 1.0)]


def load(path: Path) -> dict[str, Result]:
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {
        name: Result(**it | {"entries": {who: Entry(**e) for who, e in it["entries"].items()}})
        for name, it in saved.items()
    }


def save(results: Mapping[str, Result], path: Path) -> None:
    """One line for each workload."""
    lines = (f'"{name}": {json.dumps(asdict(result))}' for name, result in results.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def print_table(results: Mapping[str, Result]) -> None:
    print("\n| Workload | What | Ours | Best peer | Ratio | Target |\n|---|---|---|---|---|---|")
    for name, result in results.items():
        print(f"| `{name}` | {' | '.join(cells(result))} |")
    print("\nRatios in bold miss their targets. The line of each entrant says what was timed.")
    for name, result in results.items():
        for fault in result.faults:
            print(f"WRONG {name}: {fault}")
        if result.too_large:
            print(f"TOO LARGE {name}: we wrote over {result.size_target} times the least of a peer")


def cells(result: Result) -> list[str]:
    ours = result.entries[OURS]
    peers = [(entry.seconds, name) for name, entry in result.peers.items() if entry.seconds]
    peer = ratio = ""
    if peers:
        seconds, name = min(peers)
        peer = f"{name} {figures(result.entries[name])}"
        if ours.seconds and not result.faults:
            times = seconds / ours.seconds
            ratio = f"{times:.{0 if times >= 10 else 1 if times >= 1 else 2}f}×"
            ratio = f"**{ratio}**" if times < (result.target or 0) or result.too_large else ratio
    target = f"{result.target:.2g}×" if result.target else ""
    return [result.what, figures(ours), peer, "WRONG" if result.faults else ratio, target]


def line(entrant: str, entry: Entry) -> str:
    return f"{entrant} {figures(entry)}" + (f" ({entry.timed})" if entry.timed else "")


def figures(entry: Entry) -> str:
    if entry.seconds is None:
        return "failed"
    size = f", {scaled(entry.bytes_written, SIZES)}" if entry.bytes_written else ""
    return scaled(entry.seconds, TIMES) + size


def scaled(amount: float, units: list[tuple[str, float]]) -> str:
    unit, size = next((each for each in units if amount >= each[1]), units[-1])
    amount /= size
    return f"{amount:,.{0 if amount >= 100 else 1 if amount >= 10 else 2}f} {unit}"
