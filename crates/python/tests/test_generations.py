"""Updates, reloading and pinning."""

import os
import pickle
import shutil
import subprocess
import threading

import fileset
import pyarrow as pa
import pytest


def rename(name):
    return fileset.update("customers.fs", [{"id": 7, "name": name, "limit": 0}])


def names(reference):
    return reference.get(7)["name"], reference.probe(pa.table({"id": [7]}))["name"][0].as_py()


def test_a_handle_moves_only_when_asked(customers):
    following = fileset.open("customers.fs", reload=True)
    pinned = fileset.open(f"customers.fs@{customers.generation}")
    stage = fileset.stage(fileset.Lookup(customers))
    assert names(customers) == names(following) == ("Acme", "Acme")

    rename("New")
    assert (names(customers), names(following)) == (("Acme", "Acme"), ("New", "New"))
    assert [customers.reload(), customers.reload(), pinned.reload()] == [True, False, False]
    assert (names(customers), names(pinned)) == (("New", "New"), ("Acme", "Acme"))
    assert stage.reload()
    assert stage.probe(fileset.Batch({"id": [7]}))["name"] == ["New"]


def test_changes_can_be_compared_compacted_and_rolled_back(customers):
    report = fileset.update("customers.fs", delete={"id": [42]})
    newer = fileset.open("customers.fs")
    assert (report["rows"], len(newer), newer.get(42)) == (1, 1, None)
    columns, keys = customers.diff(newer)
    assert (columns, pa.table(keys).to_pylist()) == ([], [{"id": 42, "_change": "removed"}])
    assert fileset.rollback("customers.fs") == customers.generation
    assert fileset.compact("customers.fs")["rows"] == 2


def test_a_pickle_opens_the_same_generation_while_it_is_kept(customers, monkeypatch):
    handle, stage = pickle.dumps(customers), pickle.dumps(fileset.stage(fileset.Lookup(customers)))
    pinned = pickle.dumps(fileset.open(f"customers.fs@{customers.generation}"))
    rename("New")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("/")
        restored = pickle.loads(handle)
        assert names(restored) == ("Acme", "Acme")
        assert pickle.loads(stage).probe(fileset.Batch({"id": [7]}))["name"] == ["Acme"]
        assert restored.reload()
        assert names(restored) == ("New", "New")

    rename("Newer")
    assert names(pickle.loads(handle)) == ("Newer", "Newer")
    with pytest.raises(FileNotFoundError):
        pickle.loads(pinned)


def test_a_failed_build_leaves_the_old_generation(customers):
    with pytest.raises(fileset.DuplicateKeyError, match="row 1.*row 2"):
        fileset.build({"id": [1, 1]}, "customers.fs", key="id")
    assert not customers.reload()


def test_damage_is_found(customers):
    customers.verify()
    largest = max(customers.path.rglob("*"), key=lambda file: file.stat().st_size)
    largest.chmod(0o600)
    with largest.open("r+b") as file:
        first = file.read(1)[0]
        file.seek(0)
        file.write(bytes([first ^ 1]))
    with pytest.raises(fileset.DamagedError):
        fileset.open("customers.fs").verify()


def test_info_and_explain_are_dicts(customers):
    assert customers.info()["key"] == ["id:int"]
    assert customers.explain({"who": [5, 5, 7]}, on="who")["misses"] == 2


def test_a_reload_tells_of_another_fileset_with_the_same_generation(customers, tmp_path):
    fileset.build([{"id": 7, "name": "Other"}], "other.fs", key="id")
    (tmp_path / "customers.fs").rename("aside.fs")
    (tmp_path / "other.fs").rename("customers.fs")
    assert customers.reload()
    assert customers.get(7)["name"] == "Other"


def test_a_reloading_handle_outlasts_a_fileset_that_is_being_replaced(customers, orders):
    following = fileset.open("customers.fs", reload=True)
    shutil.rmtree("customers.fs")
    assert following.get(7)["name"] == following.probe(orders)["name"][3].as_py() == "Acme"
    with pytest.raises(fileset.NotFoundError):
        following.reload()


@pytest.mark.parametrize("change", [fileset.compact, fileset.rollback])
def test_a_writer_can_wait_for_another(customers, orders, change):
    fileset.update("customers.fs", delete={"id": [7]})
    other = fileset._native.SharedBuild(orders, "rows", "customers.fs", 1, '{"key": "n"}')
    with pytest.raises(fileset.LockedError):
        change("customers.fs")
    threading.Timer(0.1, other.close).start()
    assert change("customers.fs", wait="30s")


@pytest.mark.skipif("FILESET_TEST_POSTGRES" not in os.environ, reason="needs tools/servers")
def test_a_table_is_followed():
    url = os.environ["FILESET_TEST_POSTGRES"]

    def run(sql):
        subprocess.run(["psql", "--quiet", "--command", sql, url], check=True)

    run(
        "CREATE TABLE from_python (id int PRIMARY KEY, v text); INSERT INTO from_python VALUES (1, 'a')"
    )
    fileset.follow("f.fs", url, table="from_python", once=True)
    run("UPDATE from_python SET v = 'b'")
    fileset.follow("f.fs", url, table="from_python", once=True)
    assert fileset.open("f.fs").get(1) == {"id": 1, "v": "b"}
    dropped = [each.rpartition(" ")[0] for each in fileset.unfollow("f.fs", url)]
    assert dropped == ["the replication slot", "the publication", "the event trigger"]
    run("DROP TABLE from_python")
