"""The Hessian of the empirical risk, as an operator (Petersen and Zech, Proposition 12.5)."""

import copy
from dataclasses import replace
from itertools import count as counter

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress, silent
from provenet.core.warn import warn
from provenet.learn.kernels.tiles import MEMORY, spare_values
from provenet.learn.landscapes.critical import Classification, classified
from provenet.learn.landscapes.lanczos import Operator, Search, allowed_residuals, basis_size
from provenet.learn.landscapes.narrowing import Narrowed
from provenet.learn.landscapes.products import Products
from provenet.learn.landscapes.spectra import Eigenvalues, SpectralDensity, sampled_density
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.initialisation import generator
from provenet.learn.training.parameters import Parameters
from provenet.network.network import Network
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats

# The matrix is always formed up to the first size, and up to the second where a search is slow: near zero.
_DENSE = 400
_MOST_DENSE = 2000
_MOST_NODES = 1_000_000
_MOST_STEPS = 5000
_CURE = "ask for a few eigenvalues, freeze layers"


class Hessian:
    """The Hessian of the mean loss by the free parameters of `model`, in the order of `Parameters`.

    `H @ v` costs about two gradients, and no matrix is formed unless one is asked for. `kinks` counts the neuron
    values that lie exactly on a kink. There the risk has no Hessian, and this is that of one adjacent piece.

    >>> H = Hessian(Network.from_arrays([([[1.0]], [0.0])]), x=[-2, 2], y=[-2, 2])
    >>> H.eigenvalues(2).values.tolist(), H.classify().kind
    ([8.0, 2.0], 'minimum')
    """

    def __init__(
        self,
        model: Network | Parameters,
        x: ArrayLike,
        y: ArrayLike,
        loss: str = "square",
        *,
        memory: float = MEMORY,
        progress: Progress | None = None,
    ) -> None:
        risk = Risk(model, x, y, loss)
        if not risk.parameters.size:
            raise ProvenetError("every parameter is frozen, so there is no Hessian")
        spare_values(0, memory, "the Hessian")
        # Later products must not see what the caller does to the data in the meantime.
        risk.x, risk.y = risk.x.copy(), risk.y.copy()
        self.size, self._parts = risk.parameters.size, (True, True)
        self._memory, self._progress = memory, progress or silent
        with np.errstate(all="ignore"):
            self._products = Products(risk)
            self.kinks = self._products.kinks
        if self.kinks:
            message = f"{self.kinks:,} neuron value(s) lie exactly on a kink; this is the Hessian on one side of it"
            warn(message)

    def __matmul__(self, vectors: ArrayLike) -> Floats:
        """The product with a vector, or with each column of a matrix."""
        v = real_array(vectors, "the vector").astype(np.float64, copy=False)
        if v.ndim not in (1, 2) or len(v) != self.size or not v.size or not np.isfinite(v).all():
            raise ProvenetError(f"the Hessian multiplies finite vectors of length {self.size}, not shape {v.shape}")
        product = self._operator("Multiplying")
        return product(v) if v.ndim == 1 else np.stack([product(column) for column in v.T], axis=1)

    def split(self) -> tuple["Hessian", "Hessian"]:
        """(H_0, H_1), whose sum is H. For the square loss H_0 = (2/m) J'J and H_1 = (2/m) sum_i e_i Hess Phi(x_i).

        H_0 is positive semidefinite and free of the targets, and H_1 is linear in the errors e_i. For cross-entropy,
        H_0 is the generalised Gauss-Newton matrix.
        """
        self._require_whole("split")
        first, second = copy.copy(self), copy.copy(self)
        first._parts, second._parts = (True, False), (False, True)
        return first, second

    def matrix(self) -> Floats:
        """All entries, from one product for each parameter."""
        spare_values(2 * self.size**2, self._memory, f"the Hessian of {self.size:,} parameters as a matrix", _CURE)
        product, H = self._operator("Forming the Hessian"), np.eye(self.size)
        for row in H:
            row[:] = product(row) / 2
        return H + H.T

    def eigenvalues(
        self, count: int = 5, *, smallest: bool = False, tolerance: float = 1e-6, products: int = 2000, seed: int = 0
    ) -> Eigenvalues:
        """The `count` largest eigenvalues, falling, or the smallest, rising; with multiplicity and sign.

        The search ends when each residual is within `tolerance` times its eigenvalue, or times a thousandth of the
        Hessian's norm if that is more. After about `products` products it warns and gives what it has.
        """
        if whole_number(count, "count", least=1) > self.size:
            raise ProvenetError(f"the Hessian has only {self.size} eigenvalue(s), not {count}")
        whole_number(products, "products", least=1)
        _require_tolerance(tolerance)
        sign, random = -1 if smallest else 1, generator(seed)
        if self.size <= max(_DENSE, 2 * basis_size(count)):
            return self._ends(count)[not smallest]
        found = self._searched(count, sign, tolerance, products, random)
        if not found.converged and self.size <= min(products, _MOST_DENSE):
            return self._ends(count)[not smallest]
        if not found.converged:
            worst = found.residuals.max()
            message = f"the search did not end in {products:,} products (residuals up to {worst:.2g}); allow more"
            warn(message)
        return found

    def density(self, *, probes: int = 8, steps: int = 64, seed: int = 0) -> SpectralDensity:
        """The distribution of all eigenvalues, from `steps` Lanczos steps at each of `probes` random vectors.

        If the matrix takes no more products than that, it is diagonalised instead.
        """
        nodes = whole_number(probes, "probes", least=1) * whole_number(steps, "steps", least=1)
        if nodes > _MOST_NODES or steps > _MOST_STEPS:
            raise LimitError(f"a density takes at most {_MOST_STEPS:,} steps, and {_MOST_NODES:,} over all probes")
        random = generator(seed)
        if self.size <= min(nodes, _MOST_DENSE):
            values = np.linalg.eigvalsh(self.matrix()).astype(np.float64)
            return SpectralDensity(values, np.full(self.size, 1 / self.size), self.size, "dense")
        return sampled_density(self._operator("Sampling the spectrum"), self.size, probes, steps, random)

    def classify(self, *, tolerance: float = 1e-6, products: int = 2000, seed: int = 0) -> Classification:
        """Minimum, saddle or degenerate, if the gradient's norm is within `tolerance` times the Hessian's."""
        self._require_whole("classify")
        _require_tolerance(tolerance)
        whole_number(products, "products", least=1)
        random = generator(seed)
        if self.size <= _MOST_DENSE:
            bottom, top = self._ends(1)
        else:
            bottom, top = (self._searched(1, sign, 1e-6, products, random) for sign in (-1, 1))
        slope = float(np.linalg.norm(self._products.risk.gradient(self._products.w)))
        return classified(slope, bottom, top, self.kinks, tolerance)

    def _ends(self, count: int) -> tuple[Eigenvalues, Eigenvalues]:
        spare_values(5 * self.size**2, self._memory, f"diagonalising a Hessian of {self.size:,} parameters", _CURE)
        vectors = np.linalg.eigh(self.matrix())[1].T
        bottom = self._measured(vectors[:count], -1, True, "dense")
        return bottom, self._measured(vectors[-count:], 1, True, "dense")

    def _searched(
        self, count: int, sign: int, tolerance: float, products: int, random: np.random.Generator
    ) -> Eigenvalues:
        held = (basis_size(count) + 6 * count + 25) * self.size
        spare_values(held, self._memory, f"a search for {count:,} of {self.size:,} eigenvalues", _CURE)
        narrow = None if self.kinks else Narrowed.of(self._products, least=2 * basis_size(count))
        operators: list[Products | Narrowed] = [narrow, self._products] if narrow else [self._products]
        for operator in operators:
            product = self._operator("Searching for eigenvalues", operator, sign)
            search = Search(product, operator.size, tolerance, products, random)
            vectors, ended = search.largest(count)
            found = self._measured(
                narrow.lifted(vectors) if narrow and operator is narrow else vectors, sign, ended, "lanczos"
            )
            # What the narrowing leaves out has the eigenvalue zero.
            if sign * found.values[-1] >= -1e-12 * search.norm:
                break
        # A later copy inherits a little from the residuals of those found before it.
        small = found.residuals <= count * allowed_residuals(found.values, search.norm, tolerance)
        return replace(found, converged=ended and bool(small.all()))

    def _measured(self, vectors: Floats, sign: int, converged: bool, method: str) -> Eigenvalues:
        product, values, residuals = self._operator("Checking the residuals"), [], []
        for v in vectors:
            image = product(v)
            values.append(v @ image)
            residuals.append(np.linalg.norm(image - values[-1] * v))
        order = np.argsort(-sign * np.array(values), kind="stable")
        vectors = vectors[order]
        # A sign is chosen, so that vectors from different seeds can be compared.
        vectors *= np.sign([v[np.argmax(np.abs(v))] for v in vectors])[:, None]
        return Eigenvalues(np.array(values)[order], np.array(residuals)[order], vectors, converged, method)

    def _operator(self, activity: str, products: Products | Narrowed | None = None, sign: int = 1) -> Operator:
        done = counter(1)

        def product(v: Floats) -> Floats:
            self._progress(f"{activity}: product {next(done):,}")
            with np.errstate(all="ignore"):
                image = (products or self._products)(v, *self._parts)
                if not np.isfinite(image @ image):
                    raise ProvenetError("the Hessian overflows float64; scale down the data or the weights")
            return image if sign > 0 else -image

        return product

    def _require_whole(self, action: str) -> None:
        if not all(self._parts):
            raise ProvenetError(f"{action} the whole Hessian, not one of its two parts")

    def __repr__(self) -> str:
        part = "" if all(self._parts) else f", part=H{self._parts.index(True)}"
        return f"Hessian(size={self.size}{part})"


def _require_tolerance(tolerance: float) -> None:
    if not 0 < finite_number(tolerance, "tolerance") < 1:
        raise ProvenetError(f"tolerance must lie between 0 and 1, not {tolerance!r}")
