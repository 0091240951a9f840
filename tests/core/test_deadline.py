import traceback

import numba
import pytest
from analyze.reference import random_network
from numba.core import event

import provenet as pn
from provenet.analyze.search import decide, screening
from provenet.core import clock
from provenet.core.deadline import Deadline, TimeUp
from provenet.formats.vnnlib.read import parse_vnnlib
from provenet.numerics.jit import load_numba

ABSOLUTE = pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
DECLARED = "(declare-const X_0 Real) (declare-const Y_0 Real)"
EITHER_SIDE = "(assert (<= -1 X_0 1))" + "".join(f"(assert (or (> Y_0 {k}) (< Y_0 -{k})))" for k in range(2, 12))


@pytest.fixture
def now(monkeypatch):
    """The time, which passes only when the test says so."""
    seconds = [0.0]
    monkeypatch.setattr(clock, "monotonic", lambda: seconds[0])
    monkeypatch.setattr(clock.CLOCK, "_state", (0.0, None))
    return seconds


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_compiling_does_not_count(now):
    deadline, left = Deadline(10), []

    class Slow(event.Listener):
        def on_start(self, _):
            now[0] += 100
            left.append(deadline.remaining)

        on_end = on_start

    now[0] += 1
    with event.install_listener("numba:compile", Slow()):
        assert load_numba().njit(lambda x: x + 1)(1) == 2
    now[0] += 2
    assert set(left) == {9} and (deadline.remaining, deadline.elapsed) == (7, 3)


def test_multiplying_out_is_watched():
    looks = []
    parse_vnnlib(DECLARED + EITHER_SIDE, watch=lambda: looks.append(1))
    assert len(looks) > 2**10


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_time_may_run_out_at_any_look(monkeypatch):
    text = f"{DECLARED} (assert (or (<= -1 X_0 0) (<= 0 X_0 1))) (assert (or (> Y_0 1) (< 1 Y_0 X_0)))"
    places, allowed = [], None

    def check(self):
        places.append(tuple((frame.f_code, line) for frame, line in traceback.walk_stack(None)))
        if allowed is not None and len(places) > allowed:
            raise TimeUp

    monkeypatch.setattr(Deadline, "check", check)
    assert pn.verify(ABSOLUTE, text).result == "unsat"
    # The first and the last look from each place; an attack makes hundreds from one.
    last = {place: look for look, place in enumerate(places)}
    looks = sorted({*last.values(), *map(places.index, last)})
    assert len(looks) > 20
    for allowed in looks:  # noqa: B007 - `check` reads it
        places.clear()
        assert pn.verify(ABSOLUTE, text).result == "timeout"


def strips(levels):
    parts = (f"(and (<= {k} X_0 {k + 1}) (>= Y_0 {level}))" for k, level in enumerate(levels))
    return f"{DECLARED} (assert (or {' '.join(parts)}))"


def test_boxes_that_bounds_rule_out_are_not_attacked(monkeypatch):
    monkeypatch.setattr(decide, "attack", lambda *_: pytest.fail("attacked"))
    verdict = pn.verify(ABSOLUTE, strips(k + 1.001 for k in range(600)))
    assert (verdict.result, verdict.method) == ("unsat", "linear bounds")


@pytest.mark.parametrize("hit", [0, 300, 599])
def test_each_box_is_bounded_with_its_own_clauses(hit):
    assert pn.verify(ABSOLUTE, strips(k + 1 + 0.001 * (k != hit) for k in range(600))).witness == (hit + 1,)


@pytest.mark.parametrize("hit", [0, 9, 20])
def test_no_clause_is_lost_between_the_pieces_of_a_case(monkeypatch, hit):
    monkeypatch.setattr(screening, "_INEQUALITIES_AT_ONCE", 8)
    network = random_network(0, [1, 8, 8, 1])
    y = network([0.5]).item()
    bands = " ".join(f"(<= {y + 1000 * (k - hit) - 0.01} Y_0 {y + 1000 * (k - hit) + 0.01})" for k in range(21))
    assert pn.verify(network, f"{DECLARED} (assert (<= -1 X_0 1)) (assert (or {bands}))").result == "sat"
