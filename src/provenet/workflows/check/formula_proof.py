"""The certificate of a compiled formula, derived again from its trace and its weights."""

from provenet.compiler.certify import certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.statement import state
from provenet.compiler.trace import trace_from_json
from provenet.compiler.witness import attained_error
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.progress import Progress
from provenet.core.proof import Proof
from provenet.formula.domain import require_defined
from provenet.formula.inputs import one_step_inside
from provenet.formula.parser import parse
from provenet.network.network import Network
from provenet.numerics.environment import working_precision


def derive(network: Network, progress: Progress) -> Certificate:
    assert network.proof is not None
    with working_precision():
        return _replay(network, network.proof, Enclosures(progress))


def _replay(network: Network, proof: Proof, enclosures: Enclosures) -> Certificate:
    trace, box, witness = trace_from_json(proof.trace), proof.certificate.domain, proof.certificate.witness
    if box is None or box.names != network.input_names:
        raise CheckError("the inputs of the network are not the variables of its certificate")
    if witness is None or not all(a <= x <= b for a, x, b in zip(box.lower, witness, box.upper, strict=True)):
        raise CheckError("the point at which the error is said to be attained lies outside the box")
    formula = parse(trace.formula, box.names)
    caveats = require_defined(formula.conditions, box, one_step_inside(box, proof.precision), enclosures.progress)
    expected, bounds = certify(trace, formula, box, proof.precision, enclosures)
    if len(expected.layers) != len(network.layers):
        raise CheckError(f"the network has depth {network.depth}, but its proof is about one of depth {expected.depth}")
    for index, (theirs, ours) in enumerate(zip(network.layers, expected.layers, strict=True)):
        if theirs != ours:
            raise CheckError(f"the weights of layer {index} are not those that the proof is about")
    return state(
        trace, bounds, box, proof.precision, caveats, witness, attained_error(network, formula.outputs, witness)
    )
