"""The Triton kernels against the compiled loops. With TRITON_INTERPRET=1 they also run without a card."""

import os
import subprocess
import sys

import numpy as np
import pytest
from devices.chosen import DEVICE, ON_CUDA, needs_cuda

from provenet.analyze.bounds import array_loops, loops
from provenet.numerics.devices.device import Device, host

TORCH = Device(DEVICE)


@pytest.fixture(params=["arrays", "triton"])
def form(request):
    if request.param == "arrays":
        return array_loops
    if not ON_CUDA and not os.environ.get("TRITON_INTERPRET"):
        pytest.skip("there is no CUDA device")
    return pytest.importorskip("provenet.analyze.bounds.triton_loops")


def assert_same(form, name, *arguments):
    ours, theirs = TORCH.put(arguments), [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    with np.errstate(all="ignore"):
        getattr(form, name)(*ours)
    getattr(loops, name)(*theirs)
    for one, other in zip(host(ours), theirs, strict=True):
        finite = np.isfinite(other)
        assert np.array_equal(np.isfinite(one), finite)
        np.testing.assert_allclose(np.asarray(one)[finite], np.asarray(other)[finite], rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(("count", "width", "choices"), [(70, 1, 3), (67, 13, 7), (11, 130, 3), (5, 600, 7), (0, 4, 3)])
def test_each_loop_gives_the_numbers_of_the_compiled_one(form, count, width, choices):
    rng = np.random.default_rng(0)
    rows, z, result = rng.normal(size=(3, count, width))
    rows[rng.random(rows.shape) < 0.1], rows[:1, 0] = 0, np.inf
    (lower, upper), slack = np.sort(rng.normal(size=(2, 4, width)), axis=0), rng.random((4, width))
    lines, bias, total = rng.normal(size=(4, 2, choices, 2, width)), rng.normal(size=width), rng.normal(size=count)
    parameters, moments = rng.random((count, 3, width)), rng.random((count, 2, 3, width))
    parameters[:, 2] = rng.choice([-0.3, 0, 0.4], (count, width))
    domain_of, split = rng.integers(4, size=count), rng.random((4, width)) < 0.5

    assert_same(form, "kink_lines", lower, upper, rng.choice([0, 0.1, 1, -1, 3], width), 0.01, lines[:, :, :3].copy())
    assert_same(form, "substitute", rows, domain_of, lines, bias, slack, total)
    assert_same(form, "box_minimum", rows, domain_of, lower, upper, 0.01, total)
    assert_same(form, "substitute_chosen", rows, domain_of, lines, bias, slack, lower, upper, parameters, result, total)
    rows[:1, 0] = 1
    assert_same(form, "ascend", rows, domain_of, lines, lower, upper, split, z, parameters, moments, 0.3, 0.9)


def test_subnormals_are_kept_and_views_are_written_to(form):
    xp = TORCH.xp
    rows, lines, total = xp.full((3, 8), 5e-324), xp.full((1, 2, 3, 2, 4), 3.0), xp.zeros((3, 2))
    form.substitute(rows[:, ::2], xp.zeros(3, int), lines, xp.zeros(4), xp.zeros((1, 4)), total[:, 0])
    assert host(rows).tolist() == [[1.5e-323, 5e-324] * 4] * 3 and host(total).tolist() == [[6e-323, 0]] * 3


@needs_cuda
def test_a_card_uses_triton_and_does_without_it_if_there_is_no_compiler(tmp_path):
    assert array_loops.loops_for(TORCH.xp.ones(1)).__name__.endswith("triton_loops")
    script = """
import provenet as pn
absolute = pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
print(pn.bounds(absolute, (-1, 1), device="cuda").upper.round(9))
"""
    environment = os.environ | {"CC": str(tmp_path / "absent"), "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.stdout == "[1.]\n" and "slower without Triton" in done.stderr
