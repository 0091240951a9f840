import runpy
from pathlib import Path

import numpy as np
from exporters.compiled import Library, needs_gcc


@needs_gcc
def test_the_firmware_gives_the_dew_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "firmware.py"))
    code, rows = found["code"], np.loadtxt("dew.csv", delimiter=",", skiprows=1)
    whole = np.ldexp(rows[:, :2], code.input_bits)
    dew = np.ldexp(Library(code).fixed(whole)[:, 0].astype(float), -code.output_bits[0])
    assert abs(dew - rows[:, 2]).max() <= code.error.upper <= 0.1 and code.error.basis == "proved"
    assert code.data_bytes < 1000
    # Magnus's formula gives 10.107 there.
    assert abs(found["reading"] - 10.107) <= code.between.upper + 0.005
