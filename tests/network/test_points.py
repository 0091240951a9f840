from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import provenet as pn

NET = replace(pn.Network.from_arrays([([[1, -10]], [0])]), input_names=("speed", "mass"))
SWAPPED = pd.DataFrame({"note": ["a", "b"], "Mass": [1.0, 2.0], "speed": [50.0, 50.0]})


def test_a_data_frame_meets_a_network_by_name():
    assert NET(SWAPPED).tolist() == [[40], [30]]
    assert NET(SWAPPED.iloc[0]).tolist() == [40]
    assert pn.network.evaluate_exactly(NET, SWAPPED.iloc[1]) == (30,)
    found = pn.bounds(NET, around=SWAPPED, radius=0.125)
    assert found.lower[0, 0] <= 40 - 1.375 and 40 + 1.375 <= found.upper[0, 0] < 42
    lowest, highest = pn.regions(NET, segment=SWAPPED).range()[0]
    assert lowest.lower <= 30 <= lowest.upper and highest.lower <= 40 <= highest.upper


def test_kernels_take_a_data_frame_by_name():
    plain = [[50, 1], [50, 2]]
    assert np.array_equal(pn.learn.empirical_ntk(NET, SWAPPED, plain), pn.learn.empirical_ntk(NET, plain, plain))


def test_a_frame_with_only_some_of_the_names_is_refused():
    with pytest.raises(pn.ProvenetError, match="no column 'speed'"):
        NET(pd.DataFrame({"mass": [1.0], "velocity": [50.0]}))


def test_a_frame_with_none_of_the_names_is_an_array():
    assert NET(pd.DataFrame([[50.0, 1.0]])).tolist() == [[40]]
