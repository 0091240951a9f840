"""The claim of a theorem's construction, which is derived again from its formula and its stored recipe."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.construct.claims.formula import FormulaClaim
from provenet.core.box import numbered_names
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.progress import Progress
from provenet.network.network import Network

if TYPE_CHECKING:
    from provenet.construct.smooth.recipe import Proved, Recipe
    from provenet.construct.targets.target import Target

# For each method, the module whose `prove` turns its recipe into weights and bounds.
_MODULES = {
    "analytic": "provenet.construct.smooth.relu.analytic",
    "b_spline": "provenet.construct.smooth.splines.cardinal",
    "cached": "provenet.construct.smooth.relu.cached",
    "grid": "provenet.construct.smooth.relu.grid",
    "identity": "provenet.construct.smooth.quotients.identity",
    "monomial": "provenet.construct.smooth.quotients.monomial",
    "shallow": "provenet.construct.smooth.shallow.universal",
    "spline": "provenet.construct.smooth.splines.spline",
    "taylor": "provenet.construct.smooth.relu.taylor",
}

# A citation claims nothing, so its words may change between releases.
_CITATION = re.compile(r" \([A-Za-z ]+, [A-Z][a-z]+ [0-9.]+\)")


class TheoremClaim(FormulaClaim):
    kind = "theorem"

    @classmethod
    def save(
        cls,
        target: "Target",
        recipe: dict[str, Any],
        proved: "Proved",
        certificate: Certificate,
        summary: list[list[str]],
    ) -> Network:
        names, stem = target.box.names, "f"
        while any(name.lower().rstrip("0123456789") == stem for name in names):
            stem += "_"
        network = replace(proved.network, input_names=names, output_names=numbered_names(stem, proved.network.outputs))
        entries = {"formula": None if target.expression is None else target.name, "side": None}
        return cls._saved(network, certificate, summary, entries | recipe)

    def _derive(self, progress: Progress) -> Certificate:
        """It keeps as much headroom as the stated certificate leaves, and no more."""
        # Evaluating a network asks for its claim too, and should not wait for these to load.
        from provenet.construct.smooth.recipe import recipe_from_json
        from provenet.construct.smooth.statement import attained, state, stated_parts, summary
        from provenet.construct.targets.target import FormulaTarget, require_sides

        if self._trace["method"] not in _MODULES:
            raise FileFormatError("the proof is of a method that needs a newer provenet")
        if self._trace["formula"] is None:
            raise FileFormatError(
                "this network was built for a Python function, which is not stored with it, so nothing can be derived "
                "again; its certificate rests on the assumptions that it names"
            )
        stated, box = self.proof.certificate, self.box
        witness = self._witness_in(box)
        require_sides(box)
        f, recipe = FormulaTarget(str(self.formula), box, box), recipe_from_json(self._trace)
        with np.errstate(all="ignore"):
            proved = prover(recipe.method)(f, recipe, progress)
        self._require_layers(proved.network.layers)
        (formula, (label, method), *more), (our_formula, _) = self._trace["summary"], summary(f, proved)
        if formula != our_formula:
            raise CheckError("the summary speaks of another formula than the proof")
        if more or label != "method" or not _say_the_same(method, proved.description) or self.side is not None:
            raise CheckError("the summary says more, or something else, than the proof")
        least, claimed = (proved.approximation, proved.rounding), (stated.approximation, stated.rounding)
        parts = zip(least, stated_parts(proved), claimed, strict=True)
        approximation, rounding = (max(low, min(roomy, claim or 0.0)) for low, roomy, claim in parts)
        if not np.isfinite([*least, approximation, rounding]).all():
            raise CheckError("no bound follows from the stored proof")
        derived = state(
            f, proved, approximation, rounding, witness, attained(f, self.network, witness, proved.rounding)
        )
        if not _say_the_same(stated.method, derived.method):
            raise CheckError("the certificate speaks of another method than its proof")
        return derived


def prover(method: str) -> "Callable[[Target, Recipe, Progress], Proved]":
    return import_module(_MODULES[method]).prove  # type: ignore[no-any-return]


def _say_the_same(stored: str, ours: str) -> bool:
    return _CITATION.sub("", stored, count=1) == _CITATION.sub("", ours, count=1)
