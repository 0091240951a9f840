"""Rounding a program to floats and decimals loses no point, and the encodings allow no other."""

import random

import pytest
from exporters.solved import ExactProgram, band
from flint import fmpq

from provenet import LimitError
from provenet.blocks.polyline import Polyline
from provenet.exporters.milp.files import lp_lines
from provenet.exporters.milp.pieces import Knots
from provenet.exporters.milp.program import Program, combination


def written(program, names, folder):
    (path := folder / "f.lp").write_text("\n".join(lp_lines(program, names, [])) + "\n")
    return path


@pytest.mark.parametrize("as_floats", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_a_rounded_equation_keeps_its_exact_solutions_and_its_width(seed, as_floats, tmp_path):
    rng, program = random.Random(seed), Program()
    ends = [sorted(rng.uniform(-1, 1) * 10 ** rng.randint(-3, 4) for _ in "ab") for _ in "xz"]
    weights = [fmpq(rng.randint(-99, 99) or 1, 7) * fmpq(10) ** rng.randint(-12, 5) for _ in "xzc"]
    inputs = [program.add_input(*each) for each in ends]
    total = combination(zip(weights, inputs, strict=False), weights[2])
    width = program.add_output(program.held(total))
    exact = ExactProgram(written(program, "xzy", tmp_path), as_floats)
    assert width <= total.magnitude * fmpq(1, 10**8)
    for x in (inputs[0].low, inputs[0].high):
        for z in (inputs[1].low, (inputs[1].low + 2 * inputs[1].high) / 3):
            y = weights[0] * x + weights[1] * z + weights[2]
            assert exact.holds({"x": x, "z": z, "y": y})
            assert not any(exact.holds({"x": x, "z": z, "y": y + sign * width * fmpq(101, 100)}) for sign in (1, -1))


def test_a_term_too_small_for_a_float_still_counts(tmp_path):
    program, tiny = Program(), fmpq(1, 2**700)
    x, z = program.add_input(0.0, 2.0**-700), program.add_input(0.0, 1.0)
    program.add_output(combination([(tiny, x), (fmpq(1), z)]))
    assert ExactProgram(written(program, "xzy", tmp_path)).holds({"x": tiny, "z": 0, "y": tiny * tiny})


@pytest.mark.parametrize("pieces", [1, 2, 3, 5, 8, 11])
def test_a_polyline_takes_logarithmically_many_binaries_and_is_exact(pieces, tmp_path):
    program = Program()
    x = program.add_input(0.0, float(pieces))
    line = Polyline(x.low, x.high, fmpq(0), fmpq(1), {fmpq(k): fmpq(2 * (-1) ** k) for k in range(1, pieces)})
    program.add_output(Knots(program, x, line.corners()[0]).value_of(line))
    assert 2 ** (program.binaries - 1) < pieces <= 2**program.binaries
    path = written(program, "xy", tmp_path)
    for k in range(pieces):
        assert band(path, "y", {"x": k + 0.25}) == pytest.approx([0.75 if k % 2 else 0.25] * 2, abs=1e-9)


def test_numbers_that_solvers_refuse_are_refused():
    with pytest.raises(LimitError, match="change the units"):
        Program().add_input(0.0, 1e21)
