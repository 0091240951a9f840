"""Upper bounds on the operator norms of matrices, with rounding accounted for."""

import math
from functools import reduce
from operator import add

import numpy as np
from flint import arb

from provenet.analyze.bounds.loops import PAD
from provenet.graph.node import Node
from provenet.graph.operations import PiecewiseLinearOperation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import gamma, up

# Past this, a singular value decomposition takes more than a few seconds.
_MOST_ENTRIES = 2_500_000
# Entries times the shorter side that a decomposition gets through in a second, and in no time to speak of.
_WORK_PER_SECOND = 1e9
_LITTLE_WORK = 2e8


def matrix_norms(matrices: Floats, norm: float) -> Floats:
    """For each matrix of a stack. The bound still holds if every entry is off by a few roundings."""
    error = gamma(2 * max(matrices.shape[-2:]) + 16)
    finite = np.isfinite(np.abs(matrices).max(axis=(-2, -1)))
    matrices = np.where(finite[..., None, None], matrices, 0)
    bounds = _spectral(matrices, error) if norm == 2 else _largest_sum(matrices, -2 if norm == 1 else -1)
    return np.where(finite & np.isfinite(bounds), bounds * (1 + error) + PAD, np.inf)


def _largest_sum(matrices: Floats, axis: int) -> Floats:
    return np.abs(matrices).sum(axis=axis).max(axis=-1)


def _spectral(matrices: Floats, error: float) -> Floats:
    """LAPACK proposes M = U S V. Whatever these are, |M| <= |U| |S| |V| + |M - U S V|, and |U|^2 = |U^T U|."""
    u, s, v = np.linalg.svd(matrices, full_matrices=False)
    k = s.shape[-1]
    stretches = []
    for factor in (np.swapaxes(u, -2, -1), v):
        gram = factor @ np.swapaxes(factor, -2, -1)
        stretches.append(np.sqrt(_largest_sum(gram, -1) * (1 + 2 * k * error)))
    product = stretches[0] * np.abs(s).max(axis=-1) * stretches[1]
    residual = np.abs(matrices - (u * s[..., None, :]) @ v)
    residual = np.sqrt(_largest_sum(residual, -1)) * np.sqrt(_largest_sum(residual, -2))
    return (product + residual) * (1 + 4 * k * error)


def node_norm(node: Node, steepest: Floats, moving: Floats, norm: float, seconds: float = math.inf) -> float:
    """A Lipschitz constant of a node, given a bound on each term's slope, and a 1 for each input that moves."""
    if isinstance(node, PiecewiseLinearOperation):
        # A value moves no further than its operands together, so only an input that is read twice can gain.
        picks = node.operands.to_csr()
        reads = (
            reduce(add, (picks[start : start + node.outputs] for start in range(0, picks.shape[0], node.outputs))) > 0
        )
        most = int((reads.sum(axis=0) * moving).max())
        return up(arb(most) ** arb(1 / norm)) if most else 0.0
    own = _scaled_norm(node, steepest, moving, norm, seconds)
    return own if node.width == node.outputs else up(own * arb(node.width // node.outputs) ** arb(1 - 1 / norm))


def _scaled_norm(node: Node, after: Floats, before: Floats, norm: float, seconds: float) -> float:
    """A bound for diag(after) W diag(before), where both scalings are at least zero."""
    entries = node.width * node.inputs
    if entries <= _MOST_ENTRIES and entries * min(node.weight.shape) <= max(_LITTLE_WORK, seconds * _WORK_PER_SECOND):
        return float(matrix_norms(after[:, None] * node.weight.to_dense() * before, norm))
    rows = (after * node.magnitudes.apply(before[None])).max() + PAD
    columns = (before * node.pull_back_magnitudes(after[None])).max() + PAD
    bound = {1: columns, 2: math.sqrt(rows) * math.sqrt(columns), math.inf: rows}[norm]
    return float(np.nan_to_num(bound, nan=np.inf, posinf=np.inf)) * (1 + gamma(max(node.weight.shape) + 16))
