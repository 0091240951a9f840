"""Requests that no network can meet: a jump, or a shape that the formula lacks. Samples show them, by their place."""

from typing import NamedTuple

import numpy as np

from provenet.compiler.plan.univariate.shaped import nearest_of_shape
from provenet.compiler.request import Request
from provenet.core.printing import format_down
from provenet.core.tolerance import Tolerance
from provenet.formula.jumps import largest_jump
from provenet.formula.sampling import sample

_POINTS = 4097


class Obstacle(NamedTuple):
    """Any network is off by `factor` times the tolerance."""

    reason: str
    factor: float


def find_obstacle(request: Request, tolerance: Tolerance) -> Obstacle | None:
    found = [_lack_of_shape(request, tolerance, output) for output in {shape.output for shape in request.shapes}]
    if jump := largest_jump(request.formula.outputs, request.box, tolerance.allowed, request.where):
        found.append(Obstacle(jump.described(request.box, request.names[jump.output]), jump.share))
    # On one side of the formula, a network has half the room.
    worst = max(filter(None, found), key=lambda obstacle: obstacle.factor, default=Obstacle("", 0.0))
    factor = worst.factor * (2 if request.side else 1)
    return Obstacle(worst.reason + ", or twice that on one side" * bool(request.side), factor) if factor > 1 else None


def _lack_of_shape(request: Request, tolerance: Tolerance, output: int) -> Obstacle | None:
    box, shapes = request.box, [shape for shape in request.shapes if shape.output == output]
    x = np.unique(np.linspace(box.lower[0], box.upper[0], _POINTS))
    y = sample([request.formula.outputs[output]], x[:, None])[:, 0]
    if request.where is not None or len(x) < 3 or not np.abs(y).max() < 1e150:
        return None
    lack = nearest_of_shape(x, y, shapes)[1]
    if not lack.max() > 1e-13 * np.abs(y).max():
        return None
    words, name = " and ".join(shape.word for shape in shapes), box.names[0]
    reason = (
        f"{request.names[output]} is not {words} in {name} around {name} = {x[lack.argmax()]:.4g}, "
        f"and a network that is would be off by {float(format_down(lack.max())):g} or more"
    )
    return Obstacle(reason, lack.max() / (tolerance.absolute[output] + tolerance.relative[output] * np.abs(y).max()))
