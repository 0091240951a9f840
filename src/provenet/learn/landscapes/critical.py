"""The second-derivative test, at a point that is critical only up to a tolerance (Petersen and Zech, section 12.3)."""

import math
from dataclasses import dataclass, field

from provenet.learn.landscapes.spectra import Eigenvalues
from provenet.numerics.array_types import Floats


@dataclass(frozen=True, eq=False)
class Classification:
    """`kind` is "minimum", "saddle", "maximum" or "degenerate"; or "not critical", "kink" or "undecided".

    It is measured, not proved, and `reason` says on what it rests. `direction` belongs to the `smallest` eigenvalue,
    and so leads down from a saddle. Eigenvalues within `threshold` of zero count as zero.
    """

    kind: str
    reason: str
    gradient_norm: float
    smallest: float
    largest: float
    threshold: float
    direction: Floats = field(repr=False)

    def __str__(self) -> str:
        return f"{self.kind} (measured): {self.reason}"


def classified(slope: float, bottom: Eigenvalues, top: Eigenvalues, kinks: int, tolerance: float) -> Classification:
    low, high, residual = float(bottom.values[0]), float(top.values[0]), float(bottom.residuals[0])
    norm = max(abs(low), abs(high))
    # The critical point is about slope / |eigenvalue| away. If the Hessian changes by its norm over a unit distance,
    # an eigenvalue below this root may have another sign there (the condition of Newton and Kantorovich).
    zero = max(math.sqrt(2 * slope) * math.sqrt(norm), 1e-12 * norm)
    found = f"the eigenvalues run from {low:.3g} to {high:.3g}, and those within {zero:.2g} count as zero"
    if kinks:
        kind, reason = "kink", f"{kinks:,} neuron value(s) lie exactly on a kink, where the risk has no Hessian"
    elif slope > tolerance * norm:
        kind, reason = "not critical", f"the gradient has norm {slope:.3g}, above {tolerance:g} times the Hessian's"
    elif low < -zero:
        kind, reason = "maximum" if high + top.residuals[0] < -zero else "saddle", found
    elif low - residual > zero and bottom.converged:
        kind, reason = "minimum", found
    elif low <= zero:
        kind, reason = "degenerate", f"{found}, so second derivatives do not decide"
    else:
        kind, reason = "undecided", f"the least eigenvalue found, {low:.3g}, still has a residual of {residual:.2g}"
    if bottom.method != "dense" and kind in ("minimum", "degenerate"):
        reason += "; a Lanczos search from a random start found no lower one"
    return Classification(kind, reason, slope, low, high, zero, bottom.vectors[0])
