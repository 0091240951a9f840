"""Relaxed greedy selection from a convex hull (Jones; Barron), the constructive side of Lemma 8.3."""

import numpy as np

from provenet.numerics.array_types import Floats

_STEPS_PER_NEURON = 40


def select(features: Floats, values: Floats, count: int, mass: float) -> Floats:
    """Weights a with at most `count` nonzero and sum |a| <= mass, for which features @ a is near values.

    Step n moves towards the best corner of the hull, which alone comes within O(mass^2 / n) of the least mean square
    error in it. Where changing one weight gains more and stays in the hull, that is done instead.
    """
    gram, wanted = features.T @ features, features.T @ values
    norms = np.maximum(gram.diagonal(), 1e-12 * gram.diagonal().max() + 1e-300)
    a, fitted = np.zeros((2, len(gram)))  # fitted = gram @ a
    for _ in range(_STEPS_PER_NEURON * count):
        pull = wanted - fitted
        allowed = a != 0 if np.count_nonzero(a) >= count else np.ones(len(a), bool)

        j = np.abs(pull * allowed).argmax()
        corner = np.copysign(mass, pull[j])
        slope, curvature = corner * pull[j] - a @ pull, corner**2 * norms[j] - 2 * corner * fitted[j] + a @ fitted
        share = min(max(slope / curvature, 0.0), 1.0) if curvature > 0 else 0.0

        limit = np.maximum(mass - np.abs(a).sum(), 0) + np.abs(a)
        moves = (np.clip(a + pull / norms, -limit, limit) - a) * allowed
        gains = moves * (2 * pull - moves * norms)
        if gains[i := gains.argmax()] >= share * (2 * slope - share * curvature):
            a[i] += moves[i]
            fitted += moves[i] * gram[i]
        elif allowed[j]:
            a, fitted = (1 - share) * a, (1 - share) * fitted + share * corner * gram[j]
            a[j] += share * corner
    return a
