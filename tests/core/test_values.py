import json
import math

import pytest

from provenet import Box, Certificate, ProvenetError
from provenet.core.certificate import certificate_from_json, certificate_to_json
from provenet.core.traversal import post_order


@pytest.mark.parametrize(
    ("lower", "upper", "message"),
    [((1.0,), (0.0,), "reversed"), ((0.0,), (math.inf,), "finite"), ((math.nan,), (1.0,), "finite"), ((), (), "each")],
)
def test_a_box_refuses_bad_sides(lower, upper, message):
    with pytest.raises(ProvenetError, match=message):
        Box(lower, upper, ("x",))


def test_a_certificate_survives_json_bit_for_bit():
    box = Box((0.1, -5e-324), (math.pi, 1e150), ("x", "y"))
    full = Certificate(
        quantity="q", lower=1 / 3, upper=2 / 3, basis="proved", domain=box, assumptions=("a",), witness=(0.7, 0.0)
    )
    for certificate in (full, Certificate(quantity="q", lower=0.0, upper=1.0, basis="measured", rounding=1e-300)):
        assert certificate_from_json(json.loads(json.dumps(certificate_to_json(certificate)))) == certificate


def test_a_certificate_needs_a_known_basis():
    with pytest.raises(ProvenetError, match="basis"):
        Certificate(quantity="q", lower=0.0, upper=1.0, basis="obvious")


def test_the_walk_visits_shared_nodes_once_at_any_depth():
    assert post_order([20_000], lambda n: [n - 1, n - 1] if n else []) == list(range(20_001))
