import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import config

from spotlane import InputError
from spotlane.kernels import in_chunks, kernel
from spotlane.threads import thread_count


def double(number):
    return 2 * number


def test_a_kernel_runs_where_no_cache_can_be_written_and_says_that_it_compiles(monkeypatch, caplog):
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")  # finds no folder
    monkeypatch.setattr(double, "__module__", "spotlane.kernels")
    with caplog.at_level(logging.INFO, "spotlane"):
        assert kernel(double)(21) == 42
    assert "Compiling" in caplog.text


@given(st.integers(0, 500))
def test_chunks_cover_the_range_and_do_not_depend_on_the_threads(monkeypatch, count):
    chunks = []
    for threads in ("1", "3"):
        monkeypatch.setenv("SPOTLANE_THREADS", threads)
        chunks.append(in_chunks(range, count))
    assert chunks[0] == chunks[1]
    assert [number for chunk in chunks[0] for number in chunk] == list(range(count))


def test_a_thread_count_that_makes_no_sense_is_refused(monkeypatch):
    monkeypatch.setenv("SPOTLANE_THREADS", "all")
    with pytest.raises(InputError, match="SPOTLANE_THREADS"):
        thread_count()
