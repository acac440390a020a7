"""Ctrl-C at the very end of a turn does not shut other threads out for good."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from symdp.numeric import turns


def open_to_others():
    def attempt():
        if taken := turns._lock.acquire(blocking=False):
            turns._lock.release()
        return taken

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(attempt).result()


@pytest.fixture(autouse=True)
def _interrupted(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(turns, "_lock", threading.RLock())
    with monkeypatch.context() as patch:
        patch.setattr(turns, "suppress", interrupt)
        with pytest.raises(KeyboardInterrupt), turns.turn():
            pass


def test_the_next_turn_gives_back_the_hold_that_was_left():
    with turns.turn():
        assert not open_to_others()
    assert open_to_others()


def test_so_does_waiting_for_other_threads():
    with turns.out_of_turn():
        assert open_to_others()
