"""How provenet spells a network in ONNX. The writer and the reader work from this and from `onnx_steps`."""

from provenet.core.proof import Proof
from provenet.operators.spelling import TO_FLOAT32, Attributes
from provenet.operators.table import ACTIVATIONS

# The first opset in which ReduceSum has its present form, and the IR version that came with it.
OPSET = 13
IR_VERSION = 7

# Defaults are written out because OMLT looks them up without a fallback.
GEMM = {"alpha": 1.0, "beta": 1.0, "transB": 1}
ALONG_NEURONS = {"axis": 1}
ROW_SUM = {"keepdims": 0}
ROW_SUM_AXES = [2]
ROW_MAX: Attributes = {"axes": (2,), "keepdims": 0}
# A zero after the last input stands for all of a convolution's padding.
ONE_MORE_COLUMN = [0, 0, 0, 1]


def covered_activations(proof: Proof) -> set[str]:
    """Those whose spelling a proof covers. Two never round, and the proofs of splines and fits allow for their own."""
    kind = proof.trace.get("kind")
    if kind in ("fit", "table-fit", "function-fit"):
        return {"identity", "relu", "isru", "sqrt", "square", "tanh"}
    is_spline = kind == "theorem" and proof.trace.get("method") in ("spline", "b_spline")
    return {"identity", "relu", "relu_power"} if is_spline else {"identity", "relu"}


def runs_in_float32(name: str) -> bool:
    return any(step.attributes == TO_FLOAT32 for step in ACTIVATIONS[name].onnx_steps)
