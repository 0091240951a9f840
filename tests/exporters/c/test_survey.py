"""The rounding of a layer whose weights are stored in a narrower type."""

import numpy as np

from provenet.exporters.c.survey import as_stored
from provenet.network import Layer
from provenet.network.rounding import FLOAT32, of_layer


def test_a_weight_that_is_stored_as_zero_takes_nothing_off_the_others_rounding():
    layer, stored = (Layer([[0.3, 0.7, last]], [0.1], "identity") for last in (1e-60, 0.0))
    own = of_layer(stored, FLOAT32)
    rounding = as_stored(own, layer, stored, None)
    assert np.all(rounding.factor - rounding.per_term >= own.factor)
