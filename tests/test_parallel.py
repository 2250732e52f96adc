import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from ctcheck.errors import InputError, Interrupted
from ctcheck.parallel import map_keeping_finished, ordered_map


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = multiprocessing.Event()

    def work(item):
        if item == 0:
            assert second_done.wait(30)
        second_done.set()
        return item, os.getpid()

    items, processes = zip(*ordered_map(work, [0, 1], jobs=2), strict=True)
    assert items == (0, 1)
    assert len({*processes, os.getpid()}) == 3


def test_one_job_stays_in_this_process():
    assert set(ordered_map(lambda _: os.getpid(), range(3), jobs=1)) == {os.getpid()}


def test_an_error_arrives_whole_and_ends_the_other_workers():
    def work(item):
        if item == 0:
            raise InputError("cause and cure")
        time.sleep(3600)

    with pytest.raises(InputError, match="cause and cure"):
        list(ordered_map(work, range(4), jobs=2))
    assert not multiprocessing.active_children()


def die_on_odd_items(item):
    return os.kill(os.getpid(), signal.SIGKILL) if item % 2 else item


def test_a_killed_worker_costs_only_its_item():
    results = map_keeping_finished(die_on_odd_items, range(7), 2, lambda item, reason: reason)
    assert results[::2] == [0, 2, 4, 6]
    assert all("was killed" in reason for reason in results[1::2])
    with pytest.raises(InputError, match="fewer --jobs"):
        list(ordered_map(die_on_odd_items, range(3), jobs=2))


def test_ctrl_c_keeps_results_that_finished_out_of_order():
    def interrupt(done, result):
        if done == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted) as caught:
        map_keeping_finished(lambda item: time.sleep(item) or item, [3600, 0, 0, 3600], 2, lambda *_: None, interrupt)
    assert caught.value.results == [None, 0, 0, None]
    assert not multiprocessing.active_children()


def test_workers_end_when_the_parent_is_killed():
    script = """if True:
        import os, time
        from ctcheck.parallel import ordered_map
        list(ordered_map(lambda _: (os.write(1, b"started\\n"), time.sleep(100)), range(2), jobs=2))"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes only when no worker holds it
