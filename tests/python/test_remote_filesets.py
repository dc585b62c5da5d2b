"""A fileset on a web server, from Python: across a fork, a pickle, and with no thread left behind."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import time

import fileset
import pyarrow as pa
import pytest

ROWS = 300_000


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("FILESET_CACHE", str(tmp_path / "cache"))
    keys = pa.array(range(ROWS))
    rows = pa.table({"k": keys, "v": [f"{key * 7919:040}" for key in range(ROWS)]})
    fileset.build(rows, tmp_path / "ref.fs", key="k")
    # It has no ranges, which must work too.
    command = [sys.executable, "-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline().split()[5])}/ref.fs"
        server.kill()


def check(handle, keys):
    found = pa.table(handle.probe(pa.table({"k": keys})))
    assert found["v"].to_pylist() == [f"{key * 7919:040}" for key in keys]


def test_a_handle_goes_on_fetching_in_a_forked_child_and_in_its_parent(url):
    handle = fileset.open(url)
    check(handle, [1])
    child = multiprocessing.get_context("fork").Process(target=check, args=(handle, [2, 3]))
    child.start()
    check(handle, [4, 5])
    child.join(60)
    assert child.exitcode == 0
    check(pickle.loads(pickle.dumps(handle)), [6])


def test_no_thread_outlives_a_fetch(url):
    before = set(os.listdir("/proc/self/task"))
    handle = fileset.open(url)
    check(handle, list(range(0, ROWS, 10)))
    deadline = time.monotonic() + 5
    while set(os.listdir("/proc/self/task")) - before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_handle_keeps_its_url_and_a_pickle_its_generation(url, tmp_path):
    handle = fileset.open(f"{url}?sig=secret")
    assert handle.path == url
    assert url in repr(handle) and "secret" not in repr(handle)
    pickled = pickle.dumps(handle)
    fileset.update(tmp_path / "ref.fs", pa.table({"k": [1], "v": ["new"]}))
    check(pickle.loads(pickled), [1])
