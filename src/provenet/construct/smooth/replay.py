"""Derive the certificate of one of these networks again, from its formula and its stored recipe."""

import re
from collections.abc import Callable

import numpy as np

from provenet.construct.smooth.analytic import prove as prove_analytic
from provenet.construct.smooth.cached import prove as prove_cached
from provenet.construct.smooth.cardinal import prove as prove_b_spline
from provenet.construct.smooth.grid import prove as prove_grid
from provenet.construct.smooth.identity import prove as prove_identity
from provenet.construct.smooth.monomial import prove as prove_monomial
from provenet.construct.smooth.recipe import Proved, Recipe, recipe_from_json
from provenet.construct.smooth.shallow import prove as prove_shallow
from provenet.construct.smooth.spline import prove as prove_spline
from provenet.construct.smooth.statement import VERSION, attained, state, stated_parts, summary
from provenet.construct.smooth.taylor import prove as prove_taylor
from provenet.construct.target import FormulaTarget, Target, require_sides
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.progress import Progress, silent
from provenet.network.network import Network

_PROOFS: dict[str, Callable[[Target, Recipe, Progress], Proved]] = {
    "analytic": prove_analytic,
    "b_spline": prove_b_spline,
    "cached": prove_cached,
    "grid": prove_grid,
    "identity": prove_identity,
    "monomial": prove_monomial,
    "shallow": prove_shallow,
    "spline": prove_spline,
    "taylor": prove_taylor,
}

# A citation claims nothing, so its words may change between releases.
_CITATION = re.compile(r" \([A-Za-z ]+, [A-Z][a-z]+ [0-9.]+\)")


def derive(network: Network, progress: Progress | None = None) -> Certificate:
    """What follows for these weights. It keeps as much headroom as the stated certificate leaves, and no more.

    Raises `CheckError` if the weights are not those of the recipe, or if the target was a Python function.
    """
    proof = network.proof
    if proof is None or proof.precision != "float64":
        raise CheckError("the proof of this construction is one for float64")
    trace, stated = proof.trace, proof.certificate
    if trace["version"] > VERSION or trace["method"] not in _PROOFS:
        raise FileFormatError("the proof is of a version or method that needs a newer provenet")
    if trace["formula"] is None:
        raise FileFormatError(
            "this network was built for a Python function, which is not stored with it, so nothing can be derived "
            "again; its certificate rests on the assumptions that it names"
        )
    box, witness = stated.domain, stated.witness
    if box is None or box.names != network.input_names:
        raise CheckError("the inputs of the network are not the variables of its certificate")
    if witness is None or not all(a <= x <= b for a, x, b in zip(box.lower, witness, box.upper, strict=True)):
        raise CheckError("the point at which the error is said to be attained lies outside the box")
    require_sides(box)
    f, recipe = FormulaTarget(str(trace["formula"]), box, box), recipe_from_json(trace)
    with np.errstate(all="ignore"):
        proved = _PROOFS[recipe.method](f, recipe, progress or silent)
    if proved.network.depth != network.depth:
        raise CheckError(f"the network has depth {network.depth}, but its proof is about depth {proved.network.depth}")
    for index, (theirs, ours) in enumerate(zip(network.layers, proved.network.layers, strict=True)):
        if theirs != ours:
            raise CheckError(f"the weights of layer {index} are not those that the proof is about")
    (formula, (label, method), *more), (our_formula, _) = trace["summary"], summary(f, proved)
    if formula != our_formula:
        raise CheckError("the summary speaks of another formula than the proof")
    if more or label != "method" or not _say_the_same(method, proved.description) or trace["side"] is not None:
        raise CheckError("the summary says more, or something else, than the proof")
    least, claimed = (proved.approximation, proved.rounding), (stated.approximation, stated.rounding)
    parts = zip(least, stated_parts(proved), claimed, strict=True)
    approximation, rounding = (max(low, min(roomy, claim or 0.0)) for low, roomy, claim in parts)
    if not np.isfinite([*least, approximation, rounding]).all():
        raise CheckError("no bound follows from the stored proof")
    derived = state(f, proved, approximation, rounding, witness, attained(f, network, witness, proved.rounding))
    if not _say_the_same(stated.method, derived.method):
        raise CheckError("the certificate speaks of another method than its proof")
    return derived


def _say_the_same(stored: str, ours: str) -> bool:
    return _CITATION.sub("", stored, count=1) == _CITATION.sub("", ours, count=1)
