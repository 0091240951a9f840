"""The calls that intervals alone show to have finite outputs on all of a statement's box."""

import numpy as np

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.statements.subject import Subject
from provenet.core.deadline import Deadline
from provenet.formula.rational import enclose_exactly
from provenet.formula.statements.calls import Call
from provenet.graph.operations import SmoothOperation
from provenet.numerics.rounding import down, exact, up


@np.errstate(all="ignore")
def finite_values(subject: Subject, deadline: Deadline) -> set[int]:
    """The variables that stand for them. Layers in exact arithmetic have a value whatever their arguments are."""
    sides, found = {k: (side.low, side.high) for k, side in enumerate(subject.variables.sides)}, set[int]()
    calls = {step: at for step, at in subject.calls.places.items() if isinstance(step, Call) and len(step.jet) == 1}
    for call, places in calls.items():
        graph = subject.graph(call)
        if not (graph.precisions or any(isinstance(node, SmoothOperation) for node in graph.nodes)):
            found.update(places)
    if len(found) == sum(map(len, calls.values())):
        return found
    for call, places in calls.items():
        deadline.check()
        args = [ends for each in call.jet[0] if (ends := enclose_exactly(each, sides))]
        if len(args) == len(call.jet[0]):
            box = boxes(np.array([down(low) for low, _ in args]), np.array([up(high) for _, high in args]))
            last = propagate(subject.graph(call), box, steps=None, deadline=deadline)[-1]
            if np.isfinite(last.slack + (last.upper - last.lower)).all():
                ranges = zip(places, last.lower[0].tolist(), last.upper[0].tolist(), strict=True)
                sides.update({k: (exact(low), exact(high)) for k, low, high in ranges})
    return found | sides.keys()
