import time
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def processor_time(monkeypatch):
    """A fit's time limit must not be reached because the machine is busy."""
    monkeypatch.setattr("provenet.core.deadline.CLOCK", SimpleNamespace(now=time.process_time))
