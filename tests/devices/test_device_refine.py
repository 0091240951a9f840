import numpy as np
import pytest
from analyze.reference import in_box, random_network
from analyze.search.test_refine import assert_encloses, refined
from devices.chosen import DEVICE

from provenet.analyze.search.refine import looseness


@pytest.mark.usefixtures("strict")
def test_refinement_is_sound_and_gains_on_a_device():
    network = random_network(5, [4, 8, 5, 1])
    first, root = refined(network, 1, DEVICE)
    assert_encloses(network, root, in_box(0, -np.ones(4), np.ones(4), 20_000))
    assert looseness(root[1]) < looseness(first[1])
