"""The robust classifier of Theorem 16.12, with one output for each class."""

import math

import numpy as np
from flint import fmpq

from provenet.construct.claims.claim import Findings
from provenet.construct.tables.claim import TableClaim, describe
from provenet.construct.tables.lipschitz.distances import steepest_pairs
from provenet.construct.tables.lipschitz.envelopes import (
    CONSTANT,
    reconstruction_layers,
    reconstruction_rounding,
    require_room,
)
from provenet.construct.tables.rows import bounding_box, distinct, require_moderate
from provenet.core.certificate import Certificate, certificate_to_json
from provenet.core.errors import CheckError, ProvenetError
from provenet.core.printing import format_down
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.network import Layer, Network
from provenet.numerics.rounding import down, exact, up


def classify(table: Data, progress: Progress) -> Network:
    assert table.classes is not None
    if len(table.classes) < 2:
        raise ProvenetError(f"{table.source}: every row has the class {table.classes[0]!r}; a classifier needs two")
    require_moderate(table)
    data = distinct(table)
    layers, certificate, radius = _construct(data, progress)
    summary = describe(table, "robust classifier: the largest output names the class of the nearest row")
    entries = {"classes": list(table.classes), "radius": radius}
    return ClassifierClaim._saved_with_rows(layers, data, certificate, summary, entries, data.classes)


class ClassifierClaim(TableClaim):
    kind = "classifier"
    rows_in_weights = True
    classifies = True

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self._trace["classes"])

    def _derive(self, progress: Progress) -> Certificate:
        trace, data = self._trace, self.rows()
        classes = data.classes or ()
        if data.targets.shape[1] != 1 or len(classes) < 2 or set(data.targets[:, 0]) != set(range(len(classes))):
            raise CheckError("the stored classes are malformed")
        layers, certificate, radius = _construct(distinct(data), progress)
        self._require_network(layers, classes)
        if not (0 <= trace["radius"][0] <= radius[0] and radius[1] <= trace["radius"][1]):
            raise CheckError(f"the stated radius {trace['radius'][0]!r} does not follow; {radius[0]!r} can be proved")
        return certificate

    @property
    def radius(self) -> Certificate:
        """No classifier reaches `upper`: there the two closest rows of different classes meet."""
        lower, upper = self._trace["radius"]
        return Certificate(
            quantity="the 1-norm distance up to which every row keeps its class",
            lower=lower,
            upper=upper,
            basis="proved",
            method="Theorem 16.12, less the rounding of float64 evaluation",
        )

    def findings(self) -> Findings:
        trace, inputs, radius = self._trace, self.network.inputs, self.radius
        lower = radius.lower
        euclidean = down(exact(lower) / exact(math.nextafter(math.sqrt(inputs), math.inf)))
        others = f" ({format_down(euclidean)} Euclidean, {format_down(down(exact(lower) / inputs))} in each input)"
        claim = f"every point within {format_down(lower)} of a row in the 1-norm{others * (inputs > 1)} gets its class"
        lines = [("classes", listed(trace["classes"])), ("radius", f"{claim}, proved")]
        return self._beside_conditions(
            lines, {"classes": list(trace["classes"]), "radius": certificate_to_json(radius)}
        )


def _construct(data: Data, progress: Progress) -> tuple[list[Layer], Certificate, list[float]]:
    """Output c is Theorem 9.6 for +1 on class c and -1 elsewhere. Within 1/M of a row, only its own is positive."""
    x, count = data.inputs, len(data.classes or ())
    require_room(data, count)
    ((constant, i, j),) = steepest_pairs(x, data.targets, progress, labels=True)
    signs, constants = np.where(data.targets == np.arange(count), 1.0, -1.0), np.full(count, constant)
    rounding = reconstruction_rounding(x, signs, constants, beyond=2 / constant) if constant <= CONSTANT else math.inf
    if not rounding < 0.5:
        first, second = sorted((data.rows[i], data.rows[j]))
        raise ProvenetError(
            f"{data.source}: rows {first} and {second} differ in class, but lie too close together for float64 to "
            "tell them apart across the whole table; keep one, or rescale the columns"
        )
    gap = sum((abs(exact(a) - exact(b)) for a, b in zip(x[i].tolist(), x[j].tolist(), strict=True)), fmpq(0))
    # Strictly inside, so that the ball may be closed.
    radius = [math.nextafter(down((1 - exact(rounding)) / exact(constant)), 0), up(gap / 2)]
    certificate = Certificate(
        quantity=f"max |network - t| over the {counted(len(x), 'distinct row')}, "
        "where t is 1 for the row's class and -1 for the others",
        lower=0.0,
        upper=rounding,
        basis="proved",
        domain=bounding_box(x, data.input_names),
        method="Theorem 9.6, and a bound on the rounding of float64 evaluation",
        approximation=0.0,
        rounding=rounding,
    )
    progress("Laying out the network")
    return reconstruction_layers(x, signs, constants), certificate, radius
