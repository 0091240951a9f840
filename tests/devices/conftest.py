import pytest


@pytest.fixture
def strict(monkeypatch):
    """Holds this thread to the rules of a GPU, with a GPU's batches, and requires that PyTorch did some work."""
    pytest.importorskip("torch")
    from devices.chosen import DEVICE
    from devices.strict import Strict

    from provenet.analyze.bounds.array_loops import loops_for
    from provenet.numerics.devices.device import Device, read_device

    monkeypatch.setattr(Device, "accelerated", property(lambda device: device.uses_torch))
    with Strict() as mode:
        loops_for(read_device(DEVICE).xp.ones(1))
        # Each call probes the device, which is no work.
        monkeypatch.setattr("provenet.numerics.devices.torch_arrays.require_float64", lambda *_: None)
        mode.multiplications = mode.waits = 0
        yield mode
    assert mode.multiplications
