"""The methods for tables, on arrays. In messages, rows are counted from 0."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.construct.tables import shallow
from provenet.construct.tables.band import Band
from provenet.construct.tables.lipschitz import classifier, reconstruction
from provenet.construct.tables.pieces.fit import fit
from provenet.core.box import numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.options import positive
from provenet.core.progress import silent
from provenet.core.table import Data
from provenet.core.tolerance import read_tolerances
from provenet.network import Network
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic


@proof_arithmetic()
def fit_pieces(x: ArrayLike, y: ArrayLike, tol: float, *, shape: str | Iterable[str] | None = None) -> Network:
    """The continuous piecewise-linear function with the fewest pieces that is within `tol` of every (x, y).

    It stays as close to the straight lines between neighbouring points. The knots are free, and x may be unsorted
    and repeat. `shape` is "increasing", "decreasing" or "monotone", "convex" or "concave", or one of each.
    If nothing fits, `ToleranceError.attainable` is a tolerance that works.

    >>> net = fit_pieces([0, 1, 2, 3, 4, 5], [3, 1, 0, 1, 3, 5], tol=0.1, shape="convex")
    >>> net.width, net.certificate.upper <= 0.1
    (4, True)
    """
    data = _rows(x, y)
    return fit(
        data, Band(read_tolerances(positive(tol, "the tolerance"), None, data.target_names)), shape, "float64", silent
    )


@proof_arithmetic()
def reconstruct_lipschitz(
    x: ArrayLike, y: ArrayLike, constant: float | None = None, *, envelopes: bool = False
) -> Network:
    """The interpolant with the least worst-case error among functions of a Lipschitz `constant` in the 1-norm.

    This is Theorem 9.6. The default constant is the least that the rows allow. The certificate encloses the
    worst-case error on the rows' bounding box. With `envelopes`, the lower and the upper envelope are outputs too.

    >>> net = reconstruct_lipschitz([0, 2], [1, 2], constant=1, envelopes=True)
    >>> net([1.0]).round(9).ravel(), net.certificate.basis
    (array([1.5, 1. , 2. ]), 'assumed')
    """
    return reconstruction.reconstruct(_rows(x, y), constant, envelopes, silent)


@proof_arithmetic()
def robust_classifier(x: ArrayLike, labels: ArrayLike) -> tuple[Network, float]:
    """A network with one output for each of the sorted labels, and its radius (Theorem 16.12).

    Within the radius of a row in the 1-norm, the output of that row's label is proved to be the only positive one.
    The radius is half the least distance between rows of different labels, less rounding.

    >>> net, radius = robust_classifier([[0, 0], [3, 1]], ["cat", "dog"])
    >>> net.output_names, round(radius, 9)
    (('cat', 'dog'), 2.0)
    """
    try:
        classes, indices = np.unique(given := np.asarray(labels), return_inverse=True)
    except (TypeError, ValueError) as error:
        raise ProvenetError("the labels must be a list of numbers or a list of texts") from error
    if given.shape[1:] not in ((), (1,)) or any(label is None or label != label for label in classes.tolist()):
        raise ProvenetError("each row needs one label, and NaN or None is none")
    network = classifier.classify(_rows(x, indices, tuple(map(str, classes.tolist()))), silent)
    return network, classifier.ClassifierClaim(network).radius.lower


@proof_arithmetic()
def interpolate_shallow(x: ArrayLike, y: ArrayLike, *, activation: str = "relu") -> Network:
    """One hidden layer of n neurons through n + 1 distinct rows (Theorem 9.3), with its proved error at the rows.

    >>> net = interpolate_shallow([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], activation="tanh")
    >>> net.width, net.certificate.upper < 1e-11
    (3, True)
    """
    return shallow.interpolate(_rows(x, y), activation, silent)


def _rows(x: ArrayLike, y: ArrayLike, classes: tuple[str, ...] | None = None) -> Data:
    inputs, targets = _matrix(x, "x"), _matrix(y, "y")
    if len(inputs) != len(targets):
        raise ProvenetError(f"there are {len(inputs):,} rows of inputs but {len(targets):,} of targets")
    input_names, target_names = numbered_names("x", inputs.shape[1]), numbered_names("y", targets.shape[1])
    return Data("the data", inputs, input_names, targets, target_names, classes, range(len(inputs)))


def _matrix(values: Any, name: str) -> Floats:
    if np.ma.is_masked(values):
        raise ProvenetError(f"{name} has masked entries; leave those rows out")
    array = real_array(values, name)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ProvenetError(f"{name} must have shape (rows,) or (rows, columns), and some rows; not {array.shape}")
    return array.astype(np.float64).reshape(len(array), -1)
