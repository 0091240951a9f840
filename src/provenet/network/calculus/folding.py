"""The sawtooth, and the square and product made from it (Yarotsky; Petersen and Zech, 6.5 and 7.1 to 7.4).

All weights are dyadic and stored without rounding. The errors are those of exact arithmetic.
"""

from fractions import Fraction

import numpy as np

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.core.options import whole_number
from provenet.network.activations import IDENTITY, RELU
from provenet.network.calculus.combination import linear_combination
from provenet.network.calculus.composition import compose
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.calculus.trees import binary_tree
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.weights.matrices import Sparse


def sawtooth(folds: int, pieces: int = 2) -> Network:
    """The n-fold composition h_n of a zigzag with p `pieces` on [0, 1] (Lemma 6.5, Exercise 6.15).

    For p = 2 the zigzag is the hat relu(2x) - relu(4x - 2). h_n is 0 at even and 1 at odd multiples of p^-n, and
    affine in between. Depth n, width p, size (n - 1)(p^2 + p - 1) + 3p - 1, which is 5n for the hat. Each fold uses up
    log2 p bits of a float64 input, so beyond about 50 bits only `evaluate_exactly` says anything.

    >>> sawtooth(2)([0.125, 0.25, 0.5]).ravel()
    array([0.5, 1. , 0. ])
    >>> sawtooth(4, pieces=3)
    Network(inputs=1, outputs=1, depth=4, width=3, size=41)
    """
    n, p = whole_number(folds, "folds", least=1), whole_number(pieces, "pieces", least=2)
    require_within_limits((n - 1) * (p * p + p - 1) + 3 * p - 1, depth=n)
    j = np.arange(p)
    slopes, biases, signs = np.where(j, 2 * p, p)[:, None], -2 * j, (-1) ** j[None]
    folded = [Layer(Sparse(slopes * signs), biases, RELU)] * (n - 1) if n > 1 else []
    return Network([Layer(Sparse(slopes), biases, RELU), *folded, Layer(Sparse(signs), None, IDENTITY)])


def square(folds: int) -> Network:
    """The interpolant s_n = x - sum of h_j / 4^j of x^2 at the multiples of 2^-n in [0, 1] (Proposition 7.1).

    On [0, 1], 0 <= s_n(x) - x^2 <= `square_error(n)`. Depth n, width at most 3, size 7n - 2.

    >>> square(10)
    Network(inputs=1, outputs=1, depth=10, width=3, size=68)
    """
    n = _checked_folds(folds)
    # Layer j holds a = h_{j-1}, b = relu(a - 1/2) and, from j = 2, c = s_{j-2}; then h_j = 2a - 4b.
    # Subtracting each h_j one layer late reads it from one neuron instead of two.
    arrays = [(Sparse([[1], [1]]), [0, -0.5])]
    if n == 1:
        return Network.from_arrays([*arrays, (Sparse([[0.5, 1]]), [0])])
    arrays.append((Sparse([[2, -4], [2, -4], [1, 0]]), [0, -0.5, 0]))
    arrays += [(Sparse([[2, -4, 0], [2, -4, 0], [-(4.0 ** (1 - j)), 0, 1]]), [0, -0.5, 0]) for j in range(2, n)]
    return Network.from_arrays([*arrays, (Sparse([[-6 * 4.0**-n, 4 * 4.0**-n, 1]]), [0])])


def square_error(folds: int) -> Fraction:
    """The largest error of `square(folds)` on [0, 1]: 4^-(n+1), attained midway between knots.

    This is half the bound of Lemma 7.2.

    >>> square_error(3)
    Fraction(1, 256)
    """
    return Fraction(1, 4 ** (_checked_folds(folds) + 1))


def product(folds: int, factors: int = 2) -> Network:
    """The product of numbers in [-1, 1], within `product_error(folds, factors)` (Lemma 7.3, Proposition 7.4).

    Two factors give s_n(|x + y| / 2) - s_n(|x - y| / 2), with depth n + 1, width at most 6 and size 14n + 8.
    m factors give a tree of those, with depth (n + 1) ceil(log2 m) and size at most m (16n + 22). In exact
    arithmetic the values lie in [-1, 1], and are 0 if a factor is.

    >>> product(folds=4, factors=3)([0.5, -0.5, 0.25])
    array([-0.0625])
    """
    n, m = _checked_folds(folds), whole_number(factors, "factors", least=2)
    require_within_limits(m * (16 * n + 22), depth=(n + 1) * (m - 1).bit_length())
    halved_moduli = Network.from_arrays(
        [(Sparse([[1, 1], [-1, -1], [1, -1], [-1, 1]]), None), (Sparse([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]), None)]
    )
    difference_of_squares = linear_combination([square(n)] * 2, [1, -1], shared_inputs=False)
    return binary_tree(compose(difference_of_squares, halved_moduli), m)


def product_error(folds: int, factors: int = 2) -> Fraction:
    """A bound on the error of `product(folds, factors)` on [-1, 1]^m: (m - 1) 4^-(n+1), attained for m = 2.

    The two squares err on the same side, so their errors do not add. The m - 1 products of the tree pass an error
    on without enlarging it, as every value lies in [-1, 1].

    >>> product_error(folds=4, factors=3)
    Fraction(1, 512)
    """
    return (whole_number(factors, "factors", least=2) - 1) * square_error(folds)


def _checked_folds(folds: int) -> int:
    n = whole_number(folds, "folds", least=1)
    if n > limits.SQUARE_FOLDS:
        raise LimitError(
            f"the limit is {limits.SQUARE_FOLDS} folds, near which the weights 4^-folds leave the range of float64; "
            "25 folds already reach its precision"
        )
    return n
