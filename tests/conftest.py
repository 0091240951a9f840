import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data. Tests that need it are skipped without it."""
    folder = os.environ.get("PROVENET_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PROVENET_DATA does not name a folder of reference data")
    return Path(folder)


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """What a command prints must not depend on how busy the machine is."""
    monkeypatch.setattr("provenet.cli.terminal._SECONDS_BETWEEN_LINES", float("inf"))


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts background jobs with SIGINT ignored, and the commands under test would leave it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def uncompiled(monkeypatch):
    """Sets how many seconds a family of loops may run in Python, as in a command's own process."""

    def allow(allowance, seconds=1e9):
        monkeypatch.setattr(allowance, "one_job", True)
        monkeypatch.setattr(allowance, "seconds", seconds)

    return allow
