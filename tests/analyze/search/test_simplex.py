from itertools import combinations

import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from provenet.analyze.search.simplex import Inequality, find_point, value_at
from provenet.core.deadline import Deadline


def holds(inequalities, point):
    values = [value_at(each.row, point) for each in inequalities]
    return all(value < 0 if each.strict else value <= 0 for value, each in zip(values, inequalities, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_centre_of_all_vertices_on_degenerate_systems(seed):
    rng, outcomes = np.random.default_rng(seed), set()
    walls = [Inequality([fmpq(a), fmpq(b), fmpq(-1)]) for a, b in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    for _ in range(100):
        system = [Inequality(list(map(fmpq, row)), rng.random() < 0.3) for row in rng.integers(-1, 2, (4, 3)).tolist()]
        closed, vertices = [each._replace(strict=False) for each in system + walls], []
        for first, second in combinations(closed, 2):
            matrix = fmpq_mat([first.row[:2], second.row[:2]])
            if matrix.det() and holds(closed, x := matrix.solve(-fmpq_mat([first.row[2:], second.row[2:]])).entries()):
                vertices.append(x)
        solvable = bool(vertices) and holds(system, [sum(side) / len(vertices) for side in zip(*vertices, strict=True)])
        point = find_point(system, [fmpq(-1)] * 2, [fmpq(1)] * 2, Deadline())
        assert (point is not None) == solvable
        assert point is None or holds(system + walls, point)
        outcomes.add(solvable)
    assert outcomes == {True, False}
