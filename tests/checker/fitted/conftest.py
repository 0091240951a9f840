import functools

import numpy as np
import pytest
from checker.fitted.fits import fitted
from flint import ctx


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A fresh copy of one of the fits, by its name."""
    build = functools.cache(lambda name: fitted(name, tmp_path_factory.mktemp("fit")))
    return lambda name: build(name).copy()


@pytest.fixture
def as_in_a_check():
    with ctx.workprec(256), np.errstate(all="ignore"):
        yield
