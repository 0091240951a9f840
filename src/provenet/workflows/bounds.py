"""Proved bounds on the outputs of a network or a formula, over boxes and balls."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.coverage import arithmetic_of, coverage_of, exclusions_of
from provenet.analyze.bounds.domains import Domains, balls, boxes
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_outputs
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.extremes.formulas import formula_ends
from provenet.analyze.extremes.networks import network_ends
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Basis, Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.notebook import html_table
from provenet.core.options import (
    Arithmetic,
    norm_name,
    positive,
    read_arithmetic,
    read_method,
    read_norm,
    read_seconds,
    read_threads,
    whole_number,
)
from provenet.core.printing import format_exact, format_outward
from provenet.core.progress import Progress
from provenet.core.text import first_few
from provenet.formats.model_files import Model, as_model
from provenet.formula.parser import FormulaSource
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import batch_size
from provenet.numerics.devices.device import DeviceName, read_device
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.boxes import analysed_on, input_names, limits_for, network_boxes, points_for
from provenet.workflows.extremes import close_in, domain_of, is_formula, read_formula

_METHODS = (*METHOD_STEPS, "branch")
_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Bounds:
    """`lower <= outputs <= upper` on the whole domain, in the arithmetic that `covers` names.

    The arrays have the shape (outputs,), or (domains, outputs) for a batch. Where the bounds or the model's own
    precision may overflow, they are infinite.

    The method "branch" fills in the rest. In exact arithmetic, each output is at most `least` at its row of `argmin`,
    and at least `greatest` at its row of `argmax`. `stopped` says why a bound is further than the gap from that value,
    and is None if none is. `branches` counts the parts that were bounded.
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
    output_names: tuple[str, ...] = field(repr=False)
    least: Floats | None = None
    greatest: Floats | None = None
    argmin: Floats | None = None
    argmax: Floats | None = None
    branches: int | None = None
    stopped: str | None = None

    def __repr__(self) -> str:
        # NumPy's usual eight digits would round a bound inward.
        with np.printoptions(floatmode="unique"):
            values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
            shown = ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)
        return f"Bounds({shown})"

    def _repr_html_(self) -> str:
        header = ["", "at least", "at most", *["lowest point found", "highest point found"] * (self.argmin is not None)]
        rows = []
        for index in np.ndindex(self.lower.shape):
            *domain, output = index
            name = self.output_names[output] if self.output_names else f"{self._noun} {output}"
            ends = format_outward(self.lower.item(index), self.upper.item(index), digits=9)
            points = [each[index] for each in (self.argmin, self.argmax) if each is not None]
            places = [first_few(list(map(format_exact, point)), 6) for point in points]
            rows.append((f"{name} on domain {domain[0]}" if domain else name, *ends, *places))
        remarks = [("method", self.method), ("covers", self.covers), ("stopped", self.stopped or "")]
        remarks += [("caveat", text) for text in self.assumptions]
        return html_table(f"Bounds, {self.basis}", rows, header) + html_table("", remarks)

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
    model: "Model | FormulaSource",
    /,
    on: Ranges | ArrayLike | None = None,
    *,
    method: str | None = None,
    gap: float | None = None,
    timeout: float | None = None,
    around: ArrayLike | None = None,
    radius: ArrayLike | None = None,
    norm: float | str = "inf",
    combine: ArrayLike | None = None,
    arithmetic: Arithmetic = "model",
    threads: int | None = None,
    device: "DeviceName | None" = None,
    progress: Progress | None = None,
) -> Bounds:
    """Enclose the outputs on the box `on`, or on each box of an array of shape (boxes, inputs, 2).

    With `around` and `radius`, the domains are the balls of the `norm` around those points, cut to `on` if that is
    given. `method` is "intervals" (Algorithm 2), "crown" (the default), "optimised" (CROWN with tuned slopes) or
    "branch", each tighter and slower than the one before. `combine` is a matrix whose rows weigh the outputs, such as
    the margin [[1, -1]]; bounding those directly is tighter than combining bounds. With `device`, such as "cuda", they
    are found there.

    "branch" is the default with a `gap` or a `timeout`, and for a formula in place of the model. It splits the box
    until each bound is within `gap` of a value that the output takes, and gives the points at which it does. Without
    a `gap`, that is 1% of the output's range, or a millionth for a formula. If `timeout` (60 seconds) or rounding ends
    it first, there is a warning and a wider enclosure.

    For a model that runs in floats, the bounds hold in its own precision too, unless `arithmetic` is "exact".

    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> [bounds(absolute, on=(-1, 1), method=method).upper.round(9) for method in ("intervals", "crown")]
    [array([2.]), array([1.])]
    >>> found = bounds("x^4 - x", on={"x": (-1, 1)}, gap=1e-9)
    >>> found.lower.round(7), found.argmin.round(3)
    (array([-0.4724704]), array([[0.63]]))
    """
    device, arithmetic, formula = read_device(device), read_arithmetic(arithmetic), is_formula(model)
    searches = formula or any(option is not None for option in (gap, timeout, threads))
    method = read_method(("branch" if searches else "crown") if method is None else method, _METHODS)
    if searches and method != "branch":
        given = "a formula needs" if formula else "a gap, a time limit and threads go with"
        raise ProvenetError(f'{given} `method="branch"`, not {method}')
    if method == "branch" and (device.uses_torch or (around is not None and read_norm(norm) != np.inf)):
        raise ProvenetError('`method="branch"` runs on the processor, and takes boxes or balls of the max norm')
    gap, cores = None if gap is None else positive(gap, "the gap"), read_threads(threads)
    deadline = Deadline(read_seconds(_SECONDS if timeout is None else timeout), progress)
    if formula:
        if any(option is not None for option in (around, radius, combine)) or _is_batch(on):
            raise ProvenetError(
                "a formula takes one box; balls, batches of boxes and combined outputs go with a network"
            )
        return _of_formula(cast(FormulaSource, model), on, gap, deadline, cores)

    network = as_model(cast(Model, model))
    domains, inner, names, single = _domains(network, on, around, radius, read_norm(norm))
    network = analysed_on(network, domains.lower, domains.upper)
    rows = np.eye(network.outputs) if combine is None else np.atleast_2d(frozen_parameters(combine, "combine"))
    if rows.ndim != 2 or rows.shape[1] != network.outputs or not len(rows):
        raise ProvenetError(f"combine needs rows of {network.outputs} weights, one for each output, not {rows.shape}")
    graph = graph_of(network, device, arithmetic)
    noun, outputs = ("output", network.output_names) if combine is None else ("combination", ())
    about: dict[str, Any] = {"_domains": domains, "_names": names, "_noun": noun, "output_names": tuple(outputs or ())}
    about |= {"assumptions": assumptions_of(graph), "covers": coverage_of(graph)}
    about |= {"_arithmetic": arithmetic_of(graph), "_exclusions": exclusions_of(graph)}
    if method != "branch":
        lower, upper = _without_splitting(graph, domains, rows, METHOD_STEPS[method], deadline.progress)
        return Bounds(lower[0] if single else lower, upper[0] if single else upper, method, "proved", **about)
    found = close_in(partial(network_ends, graph, rows, gap, cores), domains, inner, single, deadline)
    return Bounds(method=method, basis="proved", **about, **found._asdict())


def _of_formula(source: FormulaSource, on: Any, gap: float | None, deadline: Deadline, threads: int) -> Bounds:
    formula = read_formula(source, on, deadline.progress)
    outer, inner = domain_of(formula.outer), domain_of(formula.inner)
    found = close_in(partial(formula_ends, formula.function, gap, threads), outer, inner, True, deadline)
    return Bounds(
        method="branch",
        basis="proved",
        assumptions=formula.assumptions,
        covers="the formula over the real numbers",
        _arithmetic="over the real numbers",
        _exclusions=(),
        _domains=outer,
        _names=formula.outer.names,
        _noun="output",
        output_names=formula.names,
        **found._asdict(),
    )


@np.errstate(all="ignore")
def _without_splitting(
    graph: Graph, domains: Domains, rows: Floats, steps: int | None, progress: Progress
) -> tuple[Floats, Floats]:
    rows = np.vstack([rows, -rows])
    size = batch_size(graph.neurons + graph.inputs + rows.size, graph.device)
    least = np.empty((len(domains), len(rows)))
    for start in range(0, len(domains), size):
        progress(f"Bounding domain {start + 1:,} of {len(domains):,}")
        part = domains[start : start + size]
        each = np.arange(len(part)).repeat(len(rows))
        weights, total = np.tile(rows, (len(part), 1)), np.zeros(len(each))
        found = graph.device.run(bound_outputs, graph, part, weights, each, total, steps=steps)
        least[start : start + size] = found.reshape(len(part), -1)
    lower, negated = np.split(least, 2, axis=-1)
    return lower, -negated


@np.errstate(over="ignore")
def _domains(
    network: Network | GraphModel, on: Any, around: Any, radius: Any, norm: float
) -> tuple[Domains, Domains, tuple[str, ...], bool]:
    """The domains, boxes for points within them, the inputs' names, and whether there is one that is no batch."""
    if (around is None) != (radius is None):
        raise ProvenetError("a ball needs both `around` and `radius`")
    names = input_names(network)
    if around is not None:
        within = limits_for(on, network)
        points, single = points_for(around, network, within)
        radii = frozen_parameters(radius, "the radius")
        if single and radii.ndim == 1:
            points, single = points.repeat(len(radii), axis=0), False
        if radii.shape not in ((), (len(points),)) or (radii < 0).any():
            raise ProvenetError(f"give one radius, or one for each of the {len(points):,} points, and none negative")
        outer = balls(points, np.broadcast_to(radii, len(points)).copy(), norm, within)
        inner = (np.nextafter(np.nextafter(end, points), points) for end in (outer.lower, outer.upper))
        return outer, boxes(*inner), names, single
    if _is_batch(on):
        ends = frozen_parameters(on, "the boxes")
        if ends.shape[1:] != (network.inputs, 2) or (ends[..., 0] > ends[..., 1]).any():
            raise ProvenetError(f"a batch of boxes has the shape (boxes, {network.inputs}, 2), with lower ends first")
        outer = boxes(ends[..., 0], ends[..., 1])
        return outer, outer, names, False
    box, inside = network_boxes(on, network)
    return domain_of(box), domain_of(inside), box.names, True


def _is_batch(on: Any) -> bool:
    for _ in range(3):
        if not isinstance(on, list | tuple | np.ndarray) or getattr(on, "ndim", 1) == 0 or not len(on):
            return False
        on = on[0]
    return True
