"""The device of these tests: a CUDA card where there is one, and otherwise PyTorch on the processor."""

import pytest

torch = pytest.importorskip("torch")
ON_CUDA = torch.cuda.is_available()
DEVICE = "cuda:0" if ON_CUDA else "torch:cpu"
needs_cuda = pytest.mark.skipif(not ON_CUDA, reason="there is no CUDA device")
