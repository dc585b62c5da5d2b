"""The command under test. FILESET_BIN names it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("FILESET_BIN", ROOT / "target" / "release" / "fileset")).absolute()


def run(*arguments, status=0, text=True, **options):
    command = [BINARY, *arguments]
    done = subprocess.run(command, capture_output=True, text=text, check=False, **options)
    assert done.returncode == status, done.stderr
    return done
