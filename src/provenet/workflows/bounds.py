"""Proved bounds on a network's outputs over boxes and balls."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.coverage import arithmetic_of, coverage_of, exclusions_of
from provenet.analyze.bounds.domains import Domains, balls, boxes
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_outputs
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Basis, Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic, norm_name, read_arithmetic, read_method, read_norm, whole_number
from provenet.core.progress import Progress
from provenet.formats.model_files import Model, as_model
from provenet.graph.builder import graph_of
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import batch_size
from provenet.numerics.devices.device import DeviceName, read_device
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.boxes import analysed_on, input_names, limits_for, network_box, points_for


@dataclass(frozen=True, eq=False)
class Bounds:
    """`lower <= outputs <= upper` on the whole domain, in the arithmetic that `covers` names.

    The arrays have the shape (outputs,), or (domains, outputs) for a batch. Where the bounds or the model's own
    precision may overflow, they are infinite.
    """

    lower: Floats
    upper: Floats
    method: str
    basis: Basis
    assumptions: tuple[str, ...]
    covers: str
    _arithmetic: str = field(repr=False)
    _exclusions: tuple[str, ...] = field(repr=False)
    _domains: Domains = field(repr=False)
    _names: tuple[str, ...] = field(repr=False)
    _noun: str = field(repr=False)

    def __repr__(self) -> str:
        # NumPy's usual eight digits would round a bound inward.
        with np.printoptions(floatmode="unique"):
            shown = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"Bounds({shown})"

    def certificate(self, output: int = 0, domain: int = 0) -> Certificate:
        """The claim about one output on one domain."""
        for name, index, count in ((self._noun, output, self.lower.shape[-1]), ("domain", domain, len(self._domains))):
            if whole_number(index, f"the {name}", least=0) >= count:
                raise ProvenetError(f"there is no {name} {index}; they are numbered from 0 to {count - 1}")
        on, where = self._domains[[domain]], ""
        if on.radius is not None:
            where = f", within {float(on.radius[0])!r} of point {domain} in the {norm_name(on.norm)}"
        return Certificate(
            quantity=f"{self._noun} {output}, {self._arithmetic}{where}",
            lower=float(np.atleast_2d(self.lower)[domain, output]),
            upper=float(np.atleast_2d(self.upper)[domain, output]),
            basis=self.basis,
            domain=Box(tuple(on.lower[0].tolist()), tuple(on.upper[0].tolist()), self._names),
            assumptions=(*self.assumptions, *self._exclusions),
            method=self.method,
        )


@proof_arithmetic()
def bounds(
    model: Model,
    /,
    on: Ranges | ArrayLike | None = None,
    *,
    method: str = "crown",
    around: ArrayLike | None = None,
    radius: ArrayLike | None = None,
    norm: float | str = "inf",
    combine: ArrayLike | None = None,
    arithmetic: Arithmetic = "model",
    device: "DeviceName | None" = None,
    progress: Progress | None = None,
) -> Bounds:
    """Enclose the outputs on the box `on`, or on each box of an array of shape (boxes, inputs, 2).

    With `around` and `radius`, the domains are the balls of the `norm` around those points, cut to `on` if that is
    given. `method` is "intervals" (Algorithm 2), "crown" or "optimised" (CROWN with tuned slopes), each tighter and
    slower than the one before. `combine` is a matrix whose rows weigh the outputs, such as the margin [[1, -1]];
    bounding those directly is tighter than combining bounds. With `device`, such as "cuda", they are found there.

    For a model that runs in floats, the bounds hold in its own precision too, unless `arithmetic` is "exact".

    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> [bounds(absolute, on=(-1, 1), method=method).upper.round(9) for method in ("intervals", "crown")]
    [array([2.]), array([1.])]
    """
    device = read_device(device)
    network, method = as_model(model), read_method(method, tuple(METHOD_STEPS))
    domains, single = _domains(network, on, around, radius, read_norm(norm))
    network = analysed_on(network, domains.lower, domains.upper)
    rows = np.eye(network.outputs) if combine is None else np.atleast_2d(frozen_parameters(combine, "combine"))
    if rows.ndim != 2 or rows.shape[1] != network.outputs or not len(rows):
        raise ProvenetError(f"combine needs rows of {network.outputs} weights, one for each output, not {rows.shape}")
    graph = graph_of(network, device, read_arithmetic(arithmetic))
    deadline, rows = Deadline(progress=progress), np.vstack([rows, -rows])
    size = batch_size(graph.neurons + network.inputs + rows.size, device)
    least = np.empty((len(domains), len(rows)))
    for start in range(0, len(domains), size):
        deadline.progress(f"Bounding domain {start + 1:,} of {len(domains):,}")
        part = domains[start : start + size]
        domain_of = np.arange(len(part)).repeat(len(rows))
        weights, total = np.tile(rows, (len(part), 1)), np.zeros(len(domain_of))
        with np.errstate(all="ignore"):
            found = device.run(bound_outputs, graph, part, weights, domain_of, total, steps=METHOD_STEPS[method])
        least[start : start + size] = found.reshape(len(part), -1)
    lower, negated = np.split(least[0] if single else least, 2, axis=-1)
    noun = "output" if combine is None else "combination"
    grounds = assumptions_of(graph), coverage_of(graph), arithmetic_of(graph), exclusions_of(graph)
    return Bounds(lower, -negated, method, "proved", *grounds, domains, input_names(network), noun)


@np.errstate(over="ignore")
def _domains(network: Network | GraphModel, on: Any, around: Any, radius: Any, norm: float) -> tuple[Domains, bool]:
    """The domains, and whether there is one that was not given as a batch."""
    if (around is None) != (radius is None):
        raise ProvenetError("a ball needs both `around` and `radius`")
    if around is not None:
        within = limits_for(on, network)
        points, single = points_for(around, network, within)
        radii = frozen_parameters(radius, "the radius")
        if single and radii.ndim == 1:
            points, single = points.repeat(len(radii), axis=0), False
        if radii.shape not in ((), (len(points),)) or (radii < 0).any():
            raise ProvenetError(f"give one radius, or one for each of the {len(points):,} points, and none negative")
        return balls(points, np.broadcast_to(radii, len(points)).copy(), norm, within), single
    if _is_batch(on):
        ends = frozen_parameters(on, "the boxes")
        if ends.shape[1:] != (network.inputs, 2) or (ends[..., 0] > ends[..., 1]).any():
            raise ProvenetError(f"a batch of boxes has the shape (boxes, {network.inputs}, 2), with lower ends first")
        return boxes(ends[..., 0], ends[..., 1]), False
    box = network_box(on, network)
    return boxes(box.lower, box.upper), True


def _is_batch(on: Any) -> bool:
    for _ in range(3):
        if not isinstance(on, list | tuple | np.ndarray) or getattr(on, "ndim", 1) == 0 or not len(on):
            return False
        on = on[0]
    return True
