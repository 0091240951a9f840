"""VNN-COMP's general graphs load in few steps, and give what onnxruntime gives."""

import gzip

import numpy as np
import onnx
import pytest
from formats.onnx.foreign.test_rounding import LEVELS, in_onnxruntime

from provenet.formats.model_files import as_model

MOST_STEPS = {
    "lsnc/onnx/quadrotor2d_output": 50,
    "ml4acopf/onnx/14_ieee_ml4acopf-linear-residual": 70,
    "nn4sys_pensieve/onnx/pensieve_big_parallel": 35,
    "nn4sys_mscn/onnx/mscn_128d": 25,
    "cgan/onnx/cGAN_imgSz32_nCh_1_transposedConvPadding_1": 14,
    "cgan/onnx/cGAN_imgSz32_nCh_3_upsample": 14,
    "traffic_signs/onnx/3_30_30_QConv_16_3_QConv_32_2_Dense_43_ep_30": 10,
    "vit/onnx/pgd_2_3_16": 30,
}


@pytest.mark.parametrize("name", MOST_STEPS)
def test_a_family_loads(name, data):
    path = data / "vnncomp-graphs" / f"{name}.onnx.gz"
    if not path.exists():
        pytest.skip("the reference data has no vnncomp-graphs")
    model = as_model(path)
    x = np.random.default_rng(0).uniform(0.1, 1, (2, model.inputs))
    expected = in_onnxruntime(onnx.load_from_string(gzip.decompress(path.read_bytes())), x, LEVELS.ORT_ENABLE_ALL)
    assert np.abs(model(x) - expected).max() <= 1e-4 * np.abs(expected).max()
    assert len(model.origin.steps) <= MOST_STEPS[name]
