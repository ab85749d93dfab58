import subprocess
import sys

import pytest

from jetd.scorers.onboard.router.cache import IndexCache

ROWS = {b"key %d" % number: b"value %03d " % number * 50 for number in range(200)}


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "route.sqlite"
    store = IndexCache(file)
    store.write(ROWS)
    store.close()
    return file


def is_usable(store):
    """Return whether the cache works. Only the write that meets a fault is lost."""
    store.write({b"first": b"1"})
    store.write({b"second": b"2"})
    return store.read([b"second"]) == {b"second": b"2"}


def test_rows_outlive_the_process_and_a_late_write(path):
    store = IndexCache(path)
    store.close()
    assert is_usable(store)
    assert IndexCache(path).read(list(ROWS)) == ROWS


def test_the_oldest_rows_go_first(tmp_path):
    store = IndexCache(tmp_path / "route.sqlite", max_rows=10)
    store.write(ROWS)
    assert store.read(list(ROWS)).keys() == set(list(ROWS)[-10:])


def test_a_flipped_byte_loses_only_its_row(path):
    path.write_bytes(path.read_bytes().replace(b"value 007", b"valve 007", 1))
    assert IndexCache(path).read(list(ROWS)) == {key: value for key, value in ROWS.items() if key != b"key 7"}


@pytest.mark.parametrize(
    "damage", [lambda data: b"junk" * 999, lambda data: data[:5000], lambda data: data[:4096] + bytes(len(data))]
)
def test_a_corrupt_file_is_replaced(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    store = IndexCache(path)
    assert store.read(list(ROWS)) == {}
    assert is_usable(store)
    assert IndexCache(path).read([b"second"])


def test_a_file_deleted_while_open_comes_back(path):
    store = IndexCache(path)
    store.read(list(ROWS))
    path.unlink()
    assert is_usable(store)
    assert IndexCache(path).read([b"second"])


def test_memory_serves_where_no_file_can_be_made(path):
    assert is_usable(IndexCache(path / "under a file" / "route.sqlite"))


def run_against(path, code):
    setup = "import os, pathlib, resource, sys; from jetd.scorers.onboard.router.cache import IndexCache\n"
    store = "store = IndexCache(pathlib.Path(sys.argv[1]))\n"
    return subprocess.run([sys.executable, "-c", setup + store + code, path], capture_output=True).returncode


def test_memory_serves_on_a_full_disk_and_the_file_stays_whole(path):
    code = f"""
resource.setrlimit(resource.RLIMIT_FSIZE, ({path.stat().st_size},) * 2)
for key in (b"a", b"b", b"c"):
    store.write({{key: bytes(100_000)}})
assert store.read([b"c"])
"""
    assert run_against(path, code) == 0
    assert IndexCache(path).read(list(ROWS)) == ROWS


def test_a_process_killed_in_a_write_leaves_the_earlier_rows(path):
    code = """
with store._transaction() as connection:
    connection.execute("UPDATE entries SET value = zeroblob(50000)")
    os.kill(os.getpid(), 9)
"""
    assert run_against(path, code) == -9
    assert IndexCache(path).read(list(ROWS)) == ROWS
