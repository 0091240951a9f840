"""Which program stands for a model: that of its formula, of its mesh, or of its neurons."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from provenet.analyze.bounds.coverage import arithmetic_of, exclusions_of
from provenet.blocks.forms import ZERO
from provenet.compiler.allowance import find_allowance
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.compiler.identities import rewritten
from provenet.compiler.joining import joined
from provenet.compiler.reading import read_formula
from provenet.construct.claims.formula import CompiledClaim, FormulaClaim
from provenet.core.box import Box
from provenet.core.certificate import Basis
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.text import shortened
from provenet.core.tolerance import OutputError, Tolerance
from provenet.exporters.c.code import Target
from provenet.exporters.c.survey import survey_graph
from provenet.exporters.milp.formula import add_formula
from provenet.exporters.milp.mesh import add_mesh
from provenet.exporters.milp.neurons import add_network
from provenet.exporters.milp.program import Program, Value
from provenet.exporters.milp.separation import separated
from provenet.exporters.milp.steps import Steps
from provenet.exporters.milp.widening import around
from provenet.fit.claim import FitClaim
from provenet.formula.enclosure import has_cases
from provenet.formula.expression import Expr, nodes
from provenet.graph.builder import graph_of
from provenet.network import Network
from provenet.network.calculus.lowering import without_pooling
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Unbounded
from provenet.numerics.rounding import exact, up
from provenet.workflows.export.subject import Subject

# No band is made narrower than this share of an output's size, which is far inside any solver's tolerances.
_FINEST = 1e-10
# A formula of more steps than this is rewritten only if it fails as it stands.
_MANY_STEPS = 200
# The runtime's functions play no part in a program.
_OF_RUNTIME = "the runtime computes "


@dataclass(frozen=True)
class Formulation:
    """The `program` contains the graph of the `source`, in a band with these `half_widths` along the outputs."""

    program: Program
    half_widths: tuple[float, ...]
    source: str
    method: str
    basis: Basis = "proved"
    assumptions: tuple[str, ...] = ()


def formulate(subject: Subject, progress: Progress) -> Formulation:
    obstacle = ""
    if (where := formula_conditions(subject)) is not None:
        try:
            with working_precision(), np.errstate(all="ignore"):
                return _of_formula(subject, where, progress)
        except (CannotCompile, LimitError) as error:
            obstacle = f"{str(error).partition('; ')[0]}, and "
    if subject.mesh is not None:
        return _of_mesh(subject)
    plain = without_pooling(subject.network.exact())
    bent = (layer for layer in plain.layers if not layer.identity.all())
    if smooth := [layer.activation.name for layer in bent if layer.activation.negative_slope is None]:
        cure = 'build it with `activation="relu"`' if subject.error else "train it with ReLUs or leaky ReLUs"
        raise ProvenetError(f"{obstacle}a linear program cannot hold the network's {smooth[0]} neurons; {cure}")
    return _of_neurons(subject, plain, progress)


def formula_conditions(subject: Subject) -> tuple[str, ...] | None:
    """The `where` of a network that was built from a formula, and None for any other, or for an equation's root."""
    if isinstance(claim := subject.claim, FitClaim):
        return claim.statement.where if claim.statement.unknowns is None else None
    return claim.where if isinstance(claim, CompiledClaim) else None


def _start(box: Box) -> tuple[Program, list[Value]]:
    program = Program()
    return program, list(map(program.add_input, box.lower, box.upper))


def _finished(program: Program, outputs: Sequence[Value]) -> tuple[float, ...]:
    return tuple(up(program.add_output(value) / 2) for value in outputs)


def _of_formula(subject: Subject, where: tuple[str, ...], progress: Progress) -> Formulation:
    """It is proved anew from the formula. Of the network, only the size of its error counts."""
    claim, box, enclosures = subject.claim, subject.box, Enclosures(progress)
    assert isinstance(claim, FormulaClaim) and claim.proof.certificate.domain is not None
    reading = read_formula(claim.formula, where, claim.proof.certificate.domain, claim.proof.precision, progress)
    outputs, (_, upper, absolute, relative) = reading.formula.outputs, zip(*subject.outputs, strict=True)
    errors = find_allowance(Tolerance(absolute, relative), outputs, box, enclosures).errors
    widths = np.minimum(errors, upper) * (1 if subject.side else 2)
    jumps = np.zeros(len(outputs))
    if has_cases(nodes(*outputs)):
        outputs, jumps = _without_cases(outputs, widths, box, enclosures)

    found: list[Formulation] = []
    failure: ProvenetError = LimitError("a part of the formula comes too close to a pole to be enclosed in float64")
    for form in _equal_forms(outputs, box):
        try:
            steps = Steps(form, box, enclosures)
            floors = _FINEST * np.abs(steps.output_spans).max(axis=1)
            if any((widths < floors) & np.greater(relative, 0)):
                raise LimitError("the formula spans too many decades for `rtol=` without a larger `tol=`")
            program, inputs = _start(box)
            values = add_formula(program, inputs, steps, np.maximum(widths - 2 * jumps, floors).tolist())
            values = [
                program.widened(v, jump, jump) for v, jump in zip(values, map(exact, jumps.tolist()), strict=True)
            ]
            method = "the formula's blocks, each in a band that ball arithmetic proves"
            found.append(Formulation(program, _finished(program, values), "the formula", method))
        except (CannotCompile, LimitError) as error:
            failure = error
        except Unbounded:
            continue
        if found and len(steps.spans) > _MANY_STEPS:
            break
    if not found:
        raise failure
    best = min(found, key=lambda each: (any(np.greater(each.half_widths, widths / 2)), each.program.binaries))
    return replace(best, assumptions=reading.caveats)


def _without_cases(
    outputs: tuple[Expr, ...], widths: Floats, box: Box, enclosures: Enclosures
) -> tuple[tuple[Expr, ...], Floats]:
    """Continuous outputs and their distances from the formula's, if its cases meet closely enough."""
    parts = [part for output in outputs if (part := joined(output, box)) is not None]
    if len(parts) == len(outputs):
        jumps = np.array([
            0.0 - enclosures.least(-part.slack, box, lambda bound, best, w=width: best - bound <= w / 1000)  # type: ignore[misc]
            for part, width in zip(parts, widths, strict=True)
        ]).clip(min=0)  # fmt: skip
        if all(2 * jumps <= widths):
            return tuple(part.continuous for part in parts), jumps
    return outputs, np.zeros(len(outputs))


def _equal_forms(outputs: tuple[Expr, ...], box: Box) -> Iterator[tuple[Expr, ...]]:
    yield outputs
    for rewrite in (separated, lambda output: rewritten(output, ["monomials"], box)):
        with suppress(LimitError):
            if (form := tuple(map(rewrite, outputs))) != outputs:
                yield form


def _of_mesh(subject: Subject) -> Formulation:
    assert subject.mesh is not None
    program, inputs = _start(subject.box)
    outputs, drift = add_mesh(program, inputs, subject.mesh, subject.box)
    moved = f"rounding lets the outputs be those of a point within {format_up(up(drift))} of the inputs"
    source, method = "the interpolant on the mesh", "a weight for each node of each cell"
    return Formulation(program, _finished(program, outputs), source, method, assumptions=(moved,) * (drift > ZERO))


def _of_neurons(subject: Subject, plain: Network, progress: Progress) -> Formulation:
    """`plain` is the same function as the subject's network, without any pooling."""
    network, error, side = subject.network, subject.error, subject.side
    errors: Sequence[OutputError] = subject.outputs
    if error is None:
        graph = graph_of(network, arithmetic="model")
        reach = np.zeros(network.outputs)
        if graph.precisions:
            reach = survey_graph(graph, Target(subject.box, "float64", False, progress)).distance.errors.max(axis=1)
        if not np.isfinite(reach).all():
            raise ProvenetError("the model itself may overflow on this box; narrow `on=`")
        errors = [OutputError("", each, each, 0.0) for each in reach.tolist()]
        source, assumptions = f"the model, {arithmetic_of(graph)}", (*network.caveats, *exclusions_of(graph))
    else:
        source = f"what the network is compared with in {shortened(error.quantity, 300)}"
        assumptions = tuple(text for text in error.assumptions if not text.startswith(_OF_RUNTIME))
        if subject.between is not None and subject.between[0].basis != "measured":
            uppers = np.maximum(subject.between[1], [each.upper for each in errors]).tolist()
            errors, side = [OutputError("", each, each, 0.0) for each in uppers], None
            source = "the rows and their interpolant"
        elif error.quantity.startswith("max"):
            assumptions = (*assumptions, "between those points, nothing is proved of the source")
    program, inputs = _start(subject.box)
    values = add_network(program, inputs, plain, subject.box, progress)
    outputs = [around(program, value, each, side) for value, each in zip(values, errors, strict=True)]
    method = "the network's neurons with proved bounds on their sums, widened by its error"
    basis = "proved" if error is None else error.basis
    return Formulation(program, _finished(program, outputs), source, method, basis, assumptions)
