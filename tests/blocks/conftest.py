import pytest

from provenet.numerics.environment import working_precision


@pytest.fixture(autouse=True)
def _arb_precision():
    with working_precision():
        yield
