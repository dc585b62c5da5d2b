"""The shell examples of the manual, and of the first release's, print what their pages show.

A page's `console` blocks run in order, in one shell and one empty folder. A page shows each
command's standard output and, if it fails, its message. `...` stands for a part of a line that varies.
FILESET_BIN names the binary to test.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("FILESET_BIN", ROOT / "target" / "release" / "fileset")).absolute()
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("formats/*.md")])
FIRST_RELEASE = sorted(Path(__file__).with_name("first_release").glob("*.md"))
# A page whose commands mention the first needs the variable, which tools/servers, tools/stores or
# the caller sets. So no example can reach a real account.
NEEDS = {
    "SHOP_URL": "FILESET_TEST_POSTGRES",
    "s3://": "FILESET_TEST_S3_PORT",
    "$FILESET_JAR": "FILESET_JAR",
    "$FILESET_LIB": "FILESET_LIB",
    "$FILESET_EXAMPLES": "FILESET_EXAMPLES",
}
EXAMPLE = re.compile(
    r"""^\$\ (?P<command>
        (?:.*[\\|]\n)*  # lines that go on
        (?:.*<<'?(?P<end>[A-Z]+)'?.*\n(?:.*\n)*?(?P=end)|.*)  # the last, with any here-document
    )\n(?P<shown>(?:(?!\$\ ).*\n)*)""",
    re.MULTILINE | re.VERBOSE,
)


def examples(page):
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(it["command"], it["shown"]) for block in blocks for it in EXAMPLE.finditer(block)]


def run(commands, folder):
    """Yields each command's status, and what a page would show of it."""
    for name in ["bin", "work"]:
        (folder / name).mkdir()
    (folder / "bin" / "fileset").symlink_to(BINARY)
    script = "set -o pipefail\n" + "".join(
        f"{{ {command}\n}} >{folder}/{n}.out 2>{folder}/{n}.err; echo $? >{folder}/{n}.status\n"
        for n, command in enumerate(commands)
    )
    variables = os.environ | {
        "PATH": f"{folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CHECKOUT": str(ROOT),
        "SHOP_URL": os.environ.get("FILESET_TEST_POSTGRES", ""),
        "BUCKET": "test",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "LC_ALL": "C.UTF-8",
    }
    # Unlike Python's own time limit, this also ends what a page has started in the background.
    shell = ["timeout", "300", "bash", "-c", script]
    subprocess.run(shell, cwd=folder / "work", env=variables, stdin=subprocess.DEVNULL, check=True)
    for n in range(len(commands)):
        out, err, status = ((folder / f"{n}.{it}").read_text() for it in ["out", "err", "status"])
        yield int(status), out + (err if int(status) else "")


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [it for it in MANUAL + FIRST_RELEASE if examples(it)], ids=name)
def test_every_example_prints_what_its_page_shows(page, tmp_path):
    commands, outputs = zip(*examples(page), strict=True)
    assert len(commands) == len(re.findall(r"^\$ ", page.read_text(), re.MULTILINE))
    for mention, variable in NEEDS.items():
        if mention in "".join(commands) and not os.environ.get(variable):
            pytest.skip(f"it needs {variable}")
    for command, shown, (status, got) in zip(
        commands, outputs, run(commands, tmp_path), strict=True
    ):
        if not re.fullmatch(".*".join(map(re.escape, shown.split("..."))), got):
            assert got == shown, command
        assert status == 0 or "fileset: " in shown, command


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]
            assert anchor in anchors, f"{path}#{anchor}"
