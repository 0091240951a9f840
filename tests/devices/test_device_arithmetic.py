"""What the proofs ask of a device's arithmetic, against exact rationals and mpmath."""

import mpmath
import numpy as np
import pytest
from analyze.bounds.test_rounding import exact
from devices.chosen import DEVICE, needs_cuda, torch
from scipy import sparse

from provenet.analyze.bounds.curves import ULPS
from provenet.network import Conv, Dense, Sparse
from provenet.numerics.devices.device import Device, read_device
from provenet.numerics.rounding import gamma

TORCH = Device(DEVICE)


def weights(rng, shape):
    """Each kind, with whole numbers from 1 to 7."""
    entries = rng.integers(1, 8, shape).astype(float)
    conv = Conv(rng.integers(1, 8, (8, 8, 3, 3)).astype(float), (8, 12, 12), padding=1)
    return [Dense(entries), Sparse(sparse.csr_array(entries * (rng.random(shape) < 0.1))), conv, conv.transpose()]


def applied(weight, x):
    return TORCH.run(weight.apply, x)


@pytest.fixture(params=["highest", "medium"])
def any_precision_of_float32(request):
    """Programs that train often allow TF32 for the whole process."""
    torch.set_float32_matmul_precision(request.param)
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.usefixtures("any_precision_of_float32")
@pytest.mark.parametrize("points", [1, 3, 700])
@pytest.mark.parametrize("unit", [1.0, 5e-324])
def test_products_that_need_no_rounding_are_exact_also_among_subnormals(points, unit):
    """The sizes reach different routines of cuBLAS. Any narrower type, FFT or Winograd's method would round these."""
    rng = np.random.default_rng(0)
    for weight in weights(rng, (130, 260)):
        whole = rng.integers(-(2**40), 2**40, (points, weight.shape[1]))
        expected = (weight.to_csr().astype(np.int64) @ whole.T).T
        assert np.array_equal(applied(weight, whole * unit), expected * unit)


@pytest.mark.parametrize("points", [1, 700])
def test_a_sum_errs_by_no_more_than_gamma_of_its_own_terms(points):
    """Emulation by integers scales whole rows, and would lose small terms beside huge entries that meet zeros."""
    rng = np.random.default_rng(1)
    scales = 10.0 ** rng.uniform(-100, 100, 150)
    matrix, x = rng.normal(size=(140, 150)) / scales, rng.normal(size=(points, 150)) * scales
    terms = exact(matrix[:20]) * exact(x[-1])
    for weight in (Dense(matrix), Sparse(sparse.csr_array(matrix))):
        errors = abs(exact(applied(weight, x)[-1, :20]) - terms.sum(axis=1))
        assert (errors <= exact(np.array([gamma(150)])) * abs(terms).sum(axis=1)).all()


@pytest.mark.parametrize("points", [1, 700])
def test_an_infinity_is_never_lost_in_a_product(points):
    rng = np.random.default_rng(2)
    for weight in weights(rng, (130, 260)):
        x = np.ones((points, weight.shape[1]))
        x[-1, 5] = np.inf
        assert not np.isfinite(applied(weight, x)[-1, weight.to_csr()[:, [5]].nonzero()[0]]).any()
    assert np.isnan(applied(Dense(np.zeros((130, 260))), np.full((points, 260), np.inf))).all()


def test_the_basic_operations_give_the_bits_of_ieee_754():
    rng, xp = np.random.default_rng(3), TORCH.xp
    special = [0.0, 5e-324, -5e-324, 3e-308, 1.0, -1.0, 1.7e308, np.inf, -np.inf, np.nan]
    values = np.concatenate([special, rng.normal(size=150) * 10.0 ** rng.uniform(-323, 300, 150), rng.normal(size=50)])
    a, b = (each.ravel() for each in np.meshgrid(values, values))

    def results(xp, a, b):
        ends = [xp.nextafter(a, np.inf), xp.nextafter(a, -np.inf), xp.maximum(a, b), xp.minimum(a, 0.0)]
        pairs = xp.stack([a, b], axis=1)
        extremes = [xp.max(pairs, axis=1), xp.min(pairs, axis=1), xp.clip(a, b, 1.0)]
        return xp.stack([a + b, a - b, a * b, a / b, a / 2, a * 2.0**-500, *ends, *extremes])

    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(TORCH.run(lambda *ab: results(xp, *ab), a, b), results(np, a, b))


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erf", "erfc", "atan", "sin", "cos", "sqrt"])
def test_elementary_functions_are_well_within_the_trusted_ulps(name):
    rng = np.random.default_rng(4)
    x = np.concatenate([rng.normal(size=150) * 5, rng.choice([-1, 1], 150) * 10.0 ** rng.uniform(-30, 2.8, 150)])
    x = abs(x) if name in ("log", "log1p", "sqrt") else x
    with mpmath.workprec(120):
        for point, value in zip(x.tolist(), TORCH.run(getattr(torch, name), x).tolist(), strict=True):
            assert abs(value - getattr(mpmath, name)(point)) <= ULPS / 2 * mpmath.mpf(np.spacing(abs(value)))


@needs_cuda
def test_a_card_that_is_told_to_emulate_float64_is_refused(monkeypatch):
    monkeypatch.setenv("CUBLAS_EMULATE_DOUBLE_PRECISION", "1")
    with pytest.raises(Exception, match="would emulate float64"):
        read_device(DEVICE)
