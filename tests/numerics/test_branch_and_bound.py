import time

import numpy as np
import pytest

from provenet.core.deadline import Deadline, TimeUp
from provenet.numerics import branch_and_bound
from provenet.numerics.branch_and_bound import BranchAndBound, Frontier, halve, select


def parabola(gap):
    """A search for the minimum of x^2 - x on [0, 1], which is -1/4. The cuts are dyadic, so nothing is rounded."""
    search = BranchAndBound({"lower": np.array([[0.0]]), "upper": np.array([[1.0]])})

    def step(parts):
        assert search.bound <= -0.25
        parts["priority"] = (parts["lower"] ** 2 - parts["upper"])[:, 0]
        parts = search.close(parts, parts["priority"] >= -0.25 - gap)
        return halve(parts, parts["upper"] - parts["lower"])

    return search, step


@pytest.mark.parametrize(("batch", "threads"), [(1, None), (16, 1), (16, 3)])
def test_the_bound_holds_at_all_times_and_closes_in(batch, threads):
    search, step = parabola(1e-3)
    search.run(step, batch=batch, threads=threads)
    assert search.frontier.count == 0
    assert -0.251 <= search.bound <= -0.25


def test_a_search_that_is_stopped_and_resumed_takes_the_same_course():
    (whole, step), (resumed, other) = parabola(1e-3), parabola(1e-3)
    whole.run(step)
    resumed.run(other, done=lambda: resumed.examined >= 10)
    assert resumed.examined == 10
    assert resumed.bound < whole.bound
    resumed.run(other)
    assert (resumed.examined, resumed.bound) == (whole.examined, whole.bound)


def test_parts_under_way_are_open_again_when_time_is_up(monkeypatch):
    (search, step), lines = parabola(-1), []

    def progress(line):
        lines.append(line)
        if len(lines) == 5:
            monkeypatch.setattr(Deadline, "remaining", 0)

    deadline = Deadline(progress=progress)
    with pytest.raises(TimeUp):
        search.run(step, batch=2, deadline=deadline, status=lambda: f"{search.examined}")
    assert lines == ["0", "1", "3", "5", "7"]
    left = search.frontier.pop(100)
    assert (left["upper"] - left["lower"]).sum() == 1


def test_the_lowest_priority_goes_first_and_of_equal_ones_the_newest():
    priority = np.array([np.inf, 1, 0, 1, 1, np.inf, np.nan])
    frontier = Frontier({"priority": priority, "depth": np.arange(7)}, capacity=100)
    assert [frontier.pop(count)["depth"].tolist() for count in (2, 1, 1, 1, 5)] == [[2, 4], [3], [1], [5], [0, 6]]


def test_a_priority_that_is_no_number_bounds_nothing():
    search = BranchAndBound({"priority": np.array([1.0, np.nan])})
    assert search.bound == -np.inf
    search.run(lambda parts: search.close(parts, np.ones(1, bool)))
    assert search.bound == -np.inf


def test_the_frontier_stops_growing_at_its_cap(monkeypatch):
    monkeypatch.setattr(branch_and_bound, "MEMORY_BYTES", 1600)
    search, counts = BranchAndBound({"priority": np.zeros(1)}), []

    def step(parts):
        counts.append(search.frontier.count)
        depth = parts["depth"][parts["depth"] < 13].repeat(2) + 1
        return {"priority": depth.astype(float), "depth": depth}

    search.run(step, batch=8, threads=1)
    assert search.frontier.count == 0
    assert 100 < max(counts) <= 100 + 8 * 13


def test_a_failure_outside_a_step_stops_the_other_thread(monkeypatch):
    search = BranchAndBound({"priority": np.zeros(1)})

    def full(parts):
        raise MemoryError

    monkeypatch.setattr(search.frontier, "push", full)
    with pytest.raises(MemoryError):
        search.run(lambda parts: time.sleep(0.05), batch=8, threads=2)


def test_a_very_deep_search_adds_one_part_for_each_level_past_three_times_the_cap():
    frontier = Frontier({"priority": np.zeros(1), "depth": np.zeros(1, int)}, capacity=100)
    for _ in range(200):
        frontier.push(select(parts := frontier.pop(50), np.arange(len(parts["depth"])).repeat(2)))
    assert 300 <= frontier.count <= 300 + 200


def test_no_part_is_lost_when_the_frontier_cannot_grow(monkeypatch):
    search, step = parabola(1e-3)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(search.frontier, "push", lambda parts: bytearray(2**60))
        search.run(step)
    search.run(step)
    assert -0.251 <= search.bound <= -0.25
