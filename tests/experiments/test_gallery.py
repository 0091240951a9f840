import json
import runpy
import shutil
from pathlib import Path

import pytest
from PIL import Image

from provenet.experiments.experiment import Claim

ROOT = Path(__file__).parents[2]
GALLERY = runpy.run_path(str(ROOT / "scripts" / "gallery.py"))


def update(folder, **claim):
    shutil.copy(ROOT / "docs" / "gallery.md", folder)
    Image.new("RGB", (4, 4)).save(folder / "square.png")
    claims = [{"claim": "It is so", "holds": False, "printed": "1", "obtained": "2"} | claim]
    (folder / "results.json").write_text(json.dumps({"experiments": [{"name": "square", "claims": claims}]}))
    GALLERY["main"](folder / "results.json", folder)
    return [GALLERY["sections_of"](docs / "gallery.md") for docs in (ROOT / "docs", folder)]


def test_a_run_of_one_experiment_changes_only_its_section(tmp_path):
    before, after = update(tmp_path)
    assert [name for name in before if before[name] != after[name]] == ["square"]
    assert after["square"].endswith("- It is so. *Printed:* 1. *Obtained:* 2. **Does not hold.**\n")


def test_a_statement_in_several_settings_stands_once():
    claims = [
        Claim("With ReLU, it falls", True, "1", "2"),
        Claim("It rises, for most seeds", True, "nothing", "3"),
        Claim("With tanh, it falls", False, "1", "4"),
        Claim("It ends, for most seeds", True, "5", "6"),
    ]
    assert list(GALLERY["items"](claims)) == [
        "- It falls. *Printed:* 1.",
        "    - With ReLU. *Obtained:* 2.",
        "    - With tanh. *Obtained:* 4. **Does not hold.**",
        "- It rises, for most seeds. *Obtained:* 3.",
        "- It ends, for most seeds. *Printed:* 5. *Obtained:* 6.",
    ]


def test_a_fault_is_not_published_as_a_finding(tmp_path):
    with pytest.raises(SystemExit, match="fails in square"):
        update(tmp_path, guaranteed=True)
