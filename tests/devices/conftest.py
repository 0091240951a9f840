import pytest


@pytest.fixture
def strict(monkeypatch):
    """Holds this thread to the rules of a GPU, with a GPU's batches, and requires that PyTorch did some work."""
    pytest.importorskip("torch")
    from devices.strict import DEVICE, Strict

    from provenet.numerics.devices.device import Device, read_device

    monkeypatch.setattr(Device, "accelerated", property(lambda device: device.uses_torch))
    with Strict() as mode:
        read_device(DEVICE)
        # Each call probes the device, which is no work.
        monkeypatch.setattr("provenet.numerics.devices.torch_arrays.require_float64", lambda *_: None)
        mode.multiplications = mode.waits = 0
        yield mode
    assert mode.multiplications
