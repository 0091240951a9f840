import numpy as np
import pytest

from provenet.network import Conv, Dense, Sparse
from provenet.network.weights.supernodes import supernodes

RNG = np.random.default_rng(0)
WEIGHTS = [
    Conv(RNG.normal(size=(4, 2, 3, 2)), (4, 7, 6), strides=(2, 1), padding=(1, 0, 2, 1), dilations=(1, 2), groups=2),
    Conv(RNG.normal(size=(2, 3, 3)) * [0, 1, 0], (3, 5), padding=1),
    Conv(np.zeros((1, 1, 2)), (1, 3)),
    Dense(RNG.normal(size=(70, 3))),
    Sparse(RNG.normal(size=(9, 30)) * (RNG.random((9, 30)) < 0.05)),
]


@pytest.mark.parametrize("weight", WEIGHTS, ids=repr)
def test_the_groups_hold_each_row_and_each_entry_once(weight):
    groups, matrix = supernodes(weight), np.zeros((weight.shape[0] + 1, weight.shape[1] + 1))
    for members, start, stop, block in zip(
        groups.members, groups.starts, groups.starts[1:], groups.blocks, strict=False
    ):
        entries = groups.entries[block : block + (stop - start) * len(members)].reshape(-1, len(members))
        np.add.at(matrix, (members[None], groups.columns[start:stop, None]), entries)
    assert np.array_equal(matrix[:-1, :-1], weight.to_dense())
    assert sorted(groups.members[groups.members >= 0]) == list(range(weight.shape[0]))
    assert np.array_equal(weight.pattern().to_dense(), weight.to_dense() != 0)
