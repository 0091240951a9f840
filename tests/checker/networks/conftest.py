import functools

import pytest
from checker.networks.forgery import Forgery
from flint import ctx


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A fresh copy of one of the compiled networks, by its name."""
    build = functools.cache(lambda name: Forgery.compiled(name, tmp_path_factory.mktemp("built")))
    return lambda name: build(name).copy()


@pytest.fixture
def precise():
    with ctx.workprec(256):
        yield
