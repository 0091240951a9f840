import numpy as np
from devices.chosen import DEVICE

from provenet.numerics.branch_and_bound import Frontier
from provenet.numerics.devices.device import CPU, Device, device_of, host


def test_parts_stay_on_the_device_and_leave_the_frontier_in_the_order_of_numpy():
    rng, orders = np.random.default_rng(0), []
    batches = [{"priority": rng.random(9), "depth": rng.integers(3, size=9), "x": rng.random((9, 2))} for _ in range(6)]
    for device in (Device(DEVICE), CPU):
        frontier, popped = Frontier(batches[0], capacity=15), []
        for batch in batches[1:]:
            frontier.push(device.put(batch))
            popped.append(frontier.pop(4)["x"])
        assert all(device_of(each) == device for each in popped)
        orders.append(np.vstack(host(popped)))
    assert np.array_equal(*orders)
