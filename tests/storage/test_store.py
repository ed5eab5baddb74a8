import errno
import pickle
import shutil
import subprocess
import sys
import threading
from itertools import count

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from nextclose.errors import InputError, NextcloseError
from nextclose.storage import store as module
from nextclose.storage.schemas import FOLDERS, public_schema
from nextclose.storage.store import Store

FILES = ["data/a.parquet", "data/b.parquet", "other/c.parquet"]


def write_all(store, version):
    with store.locked(), store.transaction() as transaction:
        for path in FILES:
            transaction.write(path, pa.table({"version": [version]}))


def versions(store):
    return {store.read(path)["version"][0].as_py() for path in FILES}


@pytest.mark.parametrize("folder", FOLDERS)
def test_an_empty_folder_opens_with_its_columns(store, folder):
    names = public_schema(folder).names
    assert list(pd.read_parquet(store.root / folder)) == names
    assert duckdb.sql(f"from '{store.root / folder}/*.parquet'").columns == names


def test_what_is_no_store_is_refused_untouched(tmp_path):
    with pytest.raises(InputError, match="no store at"):
        Store.open(tmp_path / "absent")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        Store.open(tmp_path, create=True)
    with pytest.raises(InputError, match="is a file"):
        Store.open(tmp_path / "notes.txt", create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "nextclose-store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Store.open(tmp_path, create=True)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_damaged_file_is_named(store):
    (store.root / "runs/2024-01.parquet").write_text("not Parquet")
    with pytest.raises(NextcloseError, match=r"2024-01\.parquet is damaged"):
        store.read("runs/2024-01.parquet")


def test_a_store_pickles_while_locked(store):
    with store.locked():
        assert pickle.loads(pickle.dumps(store)) == store


def test_a_kill_at_any_step_leaves_all_or_nothing(store, tmp_path, monkeypatch):
    """A copy of the folder, taken at a step, is what a kill at that step would leave."""
    write_all(store, 1)
    copies = []

    def copying(step):
        def run(*args, **kwargs):
            copies.append(shutil.copytree(store.root, tmp_path / f"copy{len(copies)}"))
            return step(*args, **kwargs)

        return run

    with monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace"):
            patch.setattr(module.os, name, copying(getattr(module.os, name)))
        write_all(store, 2)
    assert any(len(versions(Store(copy))) == 2 for copy in copies)
    found = [versions(Store.open(copy)) for copy in copies]
    assert found == [{1}] * found.count({1}) + [{2}] * found.count({2})
    assert found[0] == {1} and found[-1] == {2}
    for copy in copies:
        with Store.open(copy).locked():
            assert not list(copy.glob(".work/*"))


def test_the_folder_that_readers_list_outlasts_a_clear_up(store):
    (store.root / ".work/left-by-a-kill").mkdir()
    with store.locked():
        assert list((store.root / ".work").iterdir()) == []


def test_a_full_disk_changes_nothing(store, monkeypatch):
    write_all(store, 1)
    calls, write = count(), module.pq.write_table

    def fill_up(*args, **kwargs):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*args, **kwargs)

    monkeypatch.setattr(module.pq, "write_table", fill_up)
    with pytest.raises(OSError, match="No space"):
        write_all(store, 2)
    assert versions(store) == {1} and not list(store.root.glob(".work/*"))
    write_all(store, 3)
    assert versions(store) == {3}


def test_the_lock_lets_a_nested_run_pass_and_makes_another_thread_wait(store):
    order, waiting = [], threading.Event()

    def other_run():
        with Store.open(store.root).locked(say=lambda message: waiting.set()):
            order.append("other")

    with store.locked():
        with Store.open(store.root).locked(say=pytest.fail):
            order.append("nested")
        thread = threading.Thread(target=other_run)
        thread.start()
        assert waiting.wait(10)
        order.append("outer")
    thread.join()
    assert order == ["nested", "outer", "other"]


def test_the_lock_dies_with_its_process(store):
    code = (
        "import sys; from nextclose.storage.store import Store\n"
        "with Store.open(sys.argv[1]).locked(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, store.root], **pipes) as holder:
        holder.stdout.readline()
        with store.locked(say=lambda message: holder.kill()):
            assert holder.wait() == -9
