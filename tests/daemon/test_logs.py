from jetd import paths
from tests.support.environment import wait_until


def size_of(log):
    """Between being set aside and opened afresh, a log is briefly missing."""
    try:
        return log.stat().st_size
    except FileNotFoundError:
        return 0


def test_a_full_log_is_set_aside_and_only_one_such_is_kept(home, start_daemon):
    logs = [paths.get_log_dir() / "daemon.log", paths.get_scoring_log()]
    paths.get_log_dir().mkdir()
    for log in logs:
        log.write_bytes(b"\n" * 4 * 2**20)
        log.with_name(f"{log.name}.1").write_text("older")
    start_daemon().client.route("Check the weather.")
    wait_until(lambda: all(0 < size_of(log) < 2**20 for log in logs))
    assert not any(file.read_bytes() == b"older" for file in paths.get_log_dir().iterdir())
