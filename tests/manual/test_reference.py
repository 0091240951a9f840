"""The reference pages are what the code says today."""

import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = re.findall(r"(?m)^::: (\S+)$", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"))


def test_the_command_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run `python scripts/reference.py`"


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_has_an_entry_with_a_description(name):
    module = import_module(name)
    for thing in (getattr(module, each) for each in module.__all__):
        if inspect.ismodule(thing):
            assert thing.__name__ in MODULES
        else:
            # A dataclass without a description is given its signature as one.
            assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}("), thing


def test_the_reference_starts_at_the_top():
    assert MODULES[0] == "provenet"
