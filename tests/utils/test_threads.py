"""Tests for pausing worker threads during painting."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stockmap.utils import threads
from stockmap.utils.threads import make_pausable, pause_workers, yield_to_gui


def test_pause_blocks_workers_but_not_main_thread(monkeypatch):
    monkeypatch.setattr(threads, "_PAUSE_TIMEOUT_S", 600)
    with ThreadPoolExecutor(1) as pool:
        with pause_workers():
            future = pool.submit(list, yield_to_gui("abc"))
            assert list(yield_to_gui("abc")) == ["a", "b", "c"]
            with pytest.raises(TimeoutError):
                future.result(0.05)
        assert future.result(30) == ["a", "b", "c"]


def test_function_wrapped_on_main_thread_does_not_pause(monkeypatch):
    monkeypatch.setattr(threads, "_PAUSE_TIMEOUT_S", 600)
    with ThreadPoolExecutor(1) as pool, pause_workers():
        assert pool.submit(make_pausable(abs), -1).result(30) == 1


def test_pause_timeout_prevents_deadlock():
    with ThreadPoolExecutor(1) as pool, pause_workers():
        assert pool.submit(list, yield_to_gui("ab")).result(30) == ["a", "b"]
