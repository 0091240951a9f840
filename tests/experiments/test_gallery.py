import json
import runpy
import shutil
from pathlib import Path

import pytest
from PIL import Image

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
    assert after["square"].endswith("| It is so | 1 | 2 | **does not hold** |\n")


def test_a_fault_is_not_published_as_a_finding(tmp_path):
    with pytest.raises(SystemExit, match="fails in square"):
        update(tmp_path, guaranteed=True)
